"""The JSON lines of the MCP reference memory server: entities, and relations between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, Place, Relation, Skip
from memtool.exchange.rows import Row, converted, has_keys, json_rows

EXPECTED = "the MCP memory server's file: JSON lines whose `type` is entity or relation"
SCOPE = "mcp-memory"


def recognise(origin: Origin) -> bool:
    names = origin.named() if origin.is_file else [name for name in origin.members if name == "memory.jsonl"]
    return any(has_keys(origin.head(name), "entity_type|relation_type|observations") for name in names)


def read(origin: Origin) -> Iterator[Draft | Skip]:
    """Relations come after the entities but are written into them, so the file is read twice."""
    names = origin.named("memory.jsonl", "memory.json")
    relations: dict[str, dict[Relation, Place]] = defaultdict(dict)
    for row in json_rows(origin, names):
        for part in _parts(row) if isinstance(row, Row) else ():
            if (start := part.word("from")) and (end := part.word("to")):
                relation = Relation(part.word("relationType") or "related", _source(end), end)
                relations[_source(start)][relation] = part.place
    seen = set()
    for record in converted(converted(json_rows(origin, names), _parts), _entity):
        if isinstance(record, Draft):
            seen.add(record.source)
            record = replace(record, relations=list(relations.get(record.source, ())))
        yield record
    for source in sorted(relations.keys() - seen):
        for place in relations[source].values():
            yield place.skip("this relation starts at an entity that is not in the file")


def _source(name: str) -> str:
    return f"mcp-memory:{name}"


def _parts(row: Row) -> list[Row]:
    """The row, or the contents of a whole graph as the server's `read_graph` tool prints it."""
    lists = [found for key in ("entities", "relations") if isinstance(found := row.get(key), list)]
    inner = [replace(row, values=item if isinstance(item, dict) else {}) for items in lists for item in items]
    return inner if lists else [row]


def _entity(row: Row) -> Iterator[Draft]:
    kind = row.text("type").lower() or ("relation" if row.get("from", "to") else "entity")
    if kind == "relation":
        row.need("from")
        row.need("to")
        return
    if kind != "entity" or row.get("type", "entityType", "observations") is None:
        raise BadRecordError("it is neither an entity nor a relation")
    name = " ".join(row.need("name").split())
    text = "\n".join("- " + observation.replace("\n", "\n  ") for observation in row.texts("observations"))
    fields = {"type": row.word("entityType").lower() or "concept"}
    yield Draft(row.place, _source(name), text, name, fields=fields)
