"""The one set of filters that every command selects notes with."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TypedDict

import numpy as np

from memtool.errors import UsageError
from memtool.index.batch import Array, label
from memtool.index.columns import Columns
from memtool.notes.dates import parse_moment
from memtool.notes.names import clean_tags, fold
from memtool.notes.note import LIFECYCLES, Note
from memtool.notes.tags import writable
from memtool.workspace import Workspace

STATES = (*LIFECYCLES[1:], "expired", "dormant")


class Filters(TypedDict, total=False):
    type: str | Sequence[str] | None  # any of these
    tags: str | Sequence[str] | None  # all of these; `ops` also matches `ops/deploy`
    scope: str | None  # this folder and those below it
    skill: str | None
    code: str | None  # memories tied to this file or folder of the current repository, and rules for it
    where: Mapping[str, str | None] | None  # frontmatter keys with a value, or with any for None
    since: str | datetime | None
    until: str | datetime | None
    include: str | Sequence[str] | None  # archived, superseded, expired, pending, rejected, dormant, or all


def select(ws: Workspace, filters: Filters) -> list[Note]:
    """The notes and journal entries that pass the filters, in the order of their paths."""
    columns = ws.snapshot().columns
    chosen = matching(ws, columns, filters)
    return [columns.note(row) for row in columns.rows[chosen[columns.rows]].tolist()]


def matching(ws: Workspace, columns: Columns, filters: Filters) -> Array:
    """As `passing`, with the filter `code`, which needs a look at the current repository."""
    chosen = passing(columns, filters, ws.clock())
    if path := filters.get("code"):
        from memtool.recall.code import rows_about

        chosen &= np.isin(np.arange(len(chosen)), rows_about(ws, columns, path))
    return chosen


def passing(columns: Columns, filters: Filters, now: datetime, *, reviewed_only: bool = False) -> Array:
    """For each note row, whether it is live and passes."""
    if unknown := set(filters) - set(Filters.__annotations__):
        raise UsageError(f"there is no filter {min(unknown)!r}; use {', '.join(Filters.__annotations__)}")
    where = {key.strip().lower(): value for key, value in (filters.get("where") or {}).items()}
    if skill := filters.get("skill"):
        where["skill"] = skill
    included = _included(
        [*_items(filters.get("include")), *({fold(str(where.get("lifecycle")))} & {*STATES})]
    )
    shown = np.array([state == "active" or state in included for state in LIFECYCLES])
    chosen: Array = columns.live & (shown[columns["lifecycle"]] if included else columns["lifecycle"] == 0)
    if "expired" not in included:
        chosen &= ~(columns.memories & (columns["expires"] <= now.timestamp()))
    if columns.teams and "dormant" not in included:
        chosen &= ~columns.sharing[0]
    if reviewed_only:
        chosen &= ~columns["withheld"]
    if types := _items(filters.get("type")):
        chosen &= _with_any(columns, (label("key", "type", each) for each in types))
    for tag in clean_tags(filters.get("tags")):
        chosen &= _with_any(columns, {label("tag", fold(each).strip("/")) for each in (tag, writable(tag))})
    for key, value in where.items():
        parts = () if value is None else (fold(str(value).strip()),)
        chosen &= _with_any(columns, [label("key", key, *parts)])
    if scope := filters.get("scope"):
        chosen &= in_scope(columns, scope)
    if since := filters.get("since"):
        chosen &= columns.changed >= parse_moment(since, now).timestamp()
    if until := filters.get("until"):
        chosen &= columns.changed <= parse_moment(until, now, end=True).timestamp()
    return chosen


def in_scope(columns: Columns, scope: str) -> Array:
    """For each note row, whether it lies in a folder or below it."""
    prefix = "".join(
        f"{fold(part)}/" for part in scope.replace("\\", "/").split("/") if part not in ("", ".")
    )
    if (key := ("scope", prefix)) not in columns.memo:
        inside = np.zeros(len(columns.paths) + 1, bool)  # the last is for outdated rows
        for folder, files in columns.folders():
            inside[files] = any(
                fold(each).startswith(prefix) for each in (f"{folder}/", columns.paths[files.start])
            )
        columns.memo[key] = inside[columns.file_of]
    found: Array = columns.memo[key]
    return found


def _items(value: str | Iterable[str] | None) -> list[str]:
    joined = value if isinstance(value, str) else ",".join(value or ())
    return [fold(item.strip()) for item in joined.split(",") if item.strip()]


def _included(states: list[str]) -> set[str]:
    if unknown := set(states) - {*STATES, "all", "active"}:
        raise UsageError(f"cannot include {min(unknown)!r}; choose from {', '.join(STATES)} or all")
    return set(STATES if "all" in states else states)


def _with_any(columns: Columns, labels: Iterable[int]) -> Array:
    found = np.zeros(len(columns.live), bool)
    for each in labels:
        found[columns.having(each)] = True
    return found
