"""The MCP reference memory server's JSON lines: entities, and relations between them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from memtool.exchange.origin import Origin
from memtool.exchange.records import BadRecordError, Draft, LeftOut, Place, Relation, Skip
from memtool.exchange.rows import Row, converted, has_keys, json_rows


def is_mcp_memory(origin: Origin) -> bool:
    names = origin.named() if origin.is_file else [name for name in origin.members if name == "memory.jsonl"]
    return any(has_keys(origin.head(name), "entity_type|relation_type|observations") for name in names)


def read_mcp_memory(origin: Origin) -> Iterator[Draft | Skip | LeftOut]:
    """Relations come after the entities but are written into them, so the file is read twice."""
    names = origin.named("memory.jsonl", "memory.json")
    relations: dict[str, dict[Relation, Place]] = defaultdict(dict)
    for row in json_rows(origin, names):
        for part in _parts(row) if isinstance(row, Row) else ():
            if (start := part.word("from")) and (end := part.word("to")):
                relation = Relation(part.word("relationType") or "related", _entity_source(end), end)
                relations[_entity_source(start)][relation] = part.place
    seen = set()
    for record in converted(converted(json_rows(origin, names), _parts), _entity):
        if isinstance(record, Draft):
            seen.add(record.source)
            record = replace(record, relations=list(relations.get(record.source, ())))
        yield record
    for source in sorted(relations.keys() - seen):
        for place in relations[source].values():
            yield place.skip("this relation starts at an entity that is not in the file")


def _entity_source(name: str) -> str:
    return f"mcp-memory:{name}"


def _parts(row: Row) -> list[Row]:
    """The row, or the contents of a whole graph as the server's `read_graph` tool prints it."""
    is_graph = any(isinstance(row.get(key), list) for key in ("entities", "relations"))
    return row.rows("entities", "relations") if is_graph and not row.get("name") else [row]


def _entity(row: Row) -> Iterator[Draft | LeftOut]:
    kind = row.text("type").lower() or ("relation" if row.get("from", "to") else "entity")
    if kind == "relation":
        row.need("from")
        row.need("to")
        return
    if kind != "entity" or row.get("type", "entityType", "observations") is None:
        raise BadRecordError("it is neither an entity nor a relation")
    name = " ".join(row.need("name").split())
    said = [item.text("content", "text") for item in row.rows("observations")] or row.texts("observations")
    yield LeftOut("observation", "no text", said.count(""))
    text = "\n".join("- " + observation.replace("\n", "\n  ") for observation in said if observation)
    fields = {"type": row.word("entityType").lower() or "concept", "tags": row.tags("tags"), **row.dates()}
    yield Draft(row.place, _entity_source(name), text, name, fields=fields)
