"""cognitive-memory's folder: `<domain>/<id>.json`, and `_archive/<id>.json`."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from memtool.exchange.origin import Origin
from memtool.exchange.records import Draft, Skip
from memtool.exchange.rows import Row, converted, has_keys, json_rows
from memtool.notes.names import slug

_ARCHIVE = "_archive"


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
