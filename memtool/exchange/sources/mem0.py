"""A listing from mem0: `{"results": [...]}` or a bare list."""

import json
from collections.abc import Iterator

from memtool.exchange.origin import BadRecordError, Origin
from memtool.exchange.records import Draft, Skip, fingerprint
from memtool.exchange.rows import Row, converted, has_keys, json_rows, text_of
from memtool.notes.names import anchor

EXPECTED = "a mem0 listing: JSON records with `id` and `memory`"
SCOPE = "mem0"
_KEPT = ("user_id", "agent_id", "run_id", "actor_id", "role", "attributed_to")


def recognise(origin: Origin) -> bool:
    marks = "hash|user_id|agent_id|run_id|created_at|results"
    return origin.is_file and has_keys(origin.head(origin.name), "id", "memory", marks)


def read(origin: Origin) -> Iterator[Draft | Skip]:
    return converted(json_rows(origin, origin.named(".json", ".jsonl")), _memory)


def _memory(row: Row) -> Iterator[Draft]:
    text, metadata = row.need("memory"), row.inner("metadata")
    fields: dict[str, object] = {
        "type": "fact",
        "tags": list(dict.fromkeys([*row.tags("categories"), *row.tags("tags"), *metadata.tags("tags")])),
        "created": row.date("created_at"),
        "updated": row.date("updated_at"),
        "expires": row.date("expiration_date"),
        **{key: row.word(key) for key in _KEPT},
    }
    for key, value in sorted(metadata.values.items()):  # prefixed, since they may be called anything
        if key != "tags":
            fields[f"meta_{anchor(key[:60]).replace('-', '_')}"] = _flat(value)
    yield Draft(row.place, f"mem0:{row.word('id') or fingerprint(text)}", text, fields=fields)


def _flat(value: object) -> object:
    """Frontmatter stays flat, so anything but a scalar or a list of them is kept as JSON."""
    if isinstance(value, list) and all(isinstance(item, str | int | float) for item in value):
        return list(map(text_of, value))
    try:
        return text_of(json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value)
    except RecursionError:
        raise BadRecordError("its metadata is nested too deeply") from None
