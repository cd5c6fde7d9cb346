"""Tools that keep memories with edges between them.

- The MCP reference memory server's JSON lines: entities, and relations between them.
- cognitive-memory's folder: `<domain>/<id>.json`, and `_archive/<id>.json`.
- A memory-graph YAML patch, which is yielded as one record, since `apply` works out its changes.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, LeftOut, Patch, Place, Relation, Skip
from memtool.exchange.rows import Row, converted, each_file, has_keys, json_rows
from memtool.notes.names import slug

_ARCHIVE = "_archive"
_LISTS = re.compile(r"""^["']?(?:nodes|edges)["']?[ \t]*:""", re.IGNORECASE | re.MULTILINE)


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


def is_cognitive_memory(origin: Origin) -> bool:
    marks = "domain|related_to|recall_count"
    return any(
        has_keys(origin.head(name), "id", "content", marks) for name in islice(_cognitive_files(origin), 50)
    )


def read_cognitive_memory(origin: Origin) -> Iterator[Draft | Skip]:
    """A supersession may be recorded at either end, so all memories are read before any is given."""
    records = list(converted(json_rows(origin, _cognitive_files(origin)), _cognitive_memory))
    older, newer = defaultdict(list), defaultdict(list)
    for draft in (record for record in records if isinstance(record, Draft)):
        pairs = [(draft.source, old) for old in draft.links["supersedes"]]
        for new, old in [*pairs, *((new, draft.source) for new in draft.links["superseded_by"])]:
            older[new].append(old)
            newer[old].append(new)
    for record in records:
        if isinstance(record, Draft):
            links = {
                **record.links,
                "supersedes": older[record.source],
                "superseded_by": newer[record.source],
            }
            retired = newer[record.source] and not record.fields["lifecycle"]
            fields = {**record.fields, "lifecycle": "superseded"} if retired else record.fields
            record = replace(record, links=links, fields=fields)
        yield record


def _cognitive_files(origin: Origin) -> list[str]:
    """Folders and files that start with `_` are the tool's own, such as its keys and logs."""
    return [
        name
        for name in origin.named(".json")
        if origin.is_file or not any(part[0] == "_" and part != _ARCHIVE for part in name.split("/"))
    ]


def _cognitive_memory(row: Row) -> Iterator[Draft]:
    def sources(key: str) -> list[str]:
        return [f"cognitive-memory:{identifier}" for identifier in row.texts(key)]

    text = row.need("content")
    folder, name = posixpath.split(row.place.file)
    domain = row.word("archived_from", "domain") or folder.replace(_ARCHIVE, "")
    fields = {
        "type": row.word("type").lower() or "fact",
        "tags": row.tags("tags"),
        **row.dates(),
        "confidence": row.fraction("confidence"),
        "protected": row.flag("protected") or None,
        "lifecycle": "archived" if row.flag("archived") or _ARCHIVE in folder.split("/") else "",
        "original_source": row.word("source"),
    }
    links = {
        "related": sources("related_to") + sources("summarizes"),
        "supersedes": sources("supersedes"),
        "superseded_by": sources("superseded_by"),
        "merged_into": sources("merged_into"),
    }
    source = f"cognitive-memory:{row.word('id') or name.removesuffix('.json')}"
    yield Draft(row.place, source, text, "", slug(domain or "cognitive-memory"), fields, links)


def is_patch(origin: Origin) -> bool:
    if not origin.is_file:
        return False
    head = origin.head(origin.name)
    return bool(_LISTS.search(head)) or (
        head.startswith("{") and has_keys(head, "nodes", "id", "title|summary")
    )


def read_patch(origin: Origin) -> Iterator[Patch | Skip]:
    names = [origin.name] if origin.is_file else []
    return each_file(names, lambda name: [Patch(Place(name), origin.text(name))])
