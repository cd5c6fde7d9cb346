"""`remember`: a new note, made on the template of its type."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

from memtool import policy, write
from memtool.errors import MemtoolError, UsageError
from memtool.files import read_if_present
from memtool.git import commits
from memtool.git.process import together
from memtool.index.forking import forked
from memtool.notes import header, titles, values
from memtool.notes.edits import compose, edit
from memtool.notes.names import Files, clean_scope
from memtool.notes.note import LARGEST_NOTE, Note, note_id, strings
from memtool.notes.parse import Parsed, parse_note
from memtool.operations import lookup, templates
from memtool.operations.new_paths import NewPaths
from memtool.operations.tying import tied
from memtool.recall.projects import claim_scope
from memtool.text import is_binary, plain
from memtool.workspace import Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot
    from memtool.recall.duplicates import Similar

_ORDER = ("title", "type", "tags", "created")  # the keys that open a new header


@dataclass(frozen=True)
class Remembered:
    id: str
    path: str
    title: str
    type: str
    lifecycle: str
    similar: tuple[Similar, ...]  # notes that say much the same, or disagree
    superseded: tuple[str, ...]
    commit: str | None
    quoted: bool = False  # its quote was verified, and agents in this project get that at once


def remember(
    ws: Workspace,
    text: str,
    *,
    title: str | None = None,
    type: str | None = None,
    tags: str | Sequence[str] | None = None,
    scope: str | None = None,
    skill: str | None = None,
    confidence: float | str | None = None,
    importance: float | str | None = None,
    source: str | None = None,
    related: str | Sequence[str] | None = None,
    protected: bool = False,
    expires: str | datetime | None = None,
    supersedes: str | Sequence[str] | None = None,
    quote: str | None = None,
    code: str | Sequence[str] | None = None,
    fields: Mapping[str, object] | None = None,
    global_: bool = False,
    allow_secrets: bool = False,
) -> Remembered:
    """Save a new note in `scope`, else in the current project; `global_` means the top of the vault.

    It never replaces a note. `fields` are further frontmatter keys. A rule is saved as pending.
    `code` ties it to `PATH` or `PATH:START-END` in the current repository; so does naming a file in `text`.
    With a `quote` of the user's words, an instruction waits on this machine, outside git.
    """
    if global_ and scope:
        raise UsageError("a note is either global or in a scope; give only one of them")
    options = {"title": title, "type": type, "tags": tags, "skill": skill, "source": source}
    trust = {"confidence": confidence, "importance": importance, "expires": expires}
    given = {**(fields or {}), "protected": True} if protected else dict(fields or {})
    given |= {key: value for key, value in (options | trust).items() if value not in (None, "")}
    data = new_note(ws, text, given)
    parsed = parse_note("note.md", data)
    if global_ or scope is not None:
        scope = clean_scope(scope or "")
    with ws.scanning_ahead(), ws.one_scan():
        snapshot, contradicted, find_repeated = _consult_index(ws, parsed, scope)
        linked = {"related": _paths(ws, related), "supersedes": _paths(ws, supersedes)}
    if quote and quote.strip():
        from memtool.learning.overheard.quotes import save_quoted

        if lesson := save_quoted(ws, parsed, quote, scope, linked["supersedes"]):
            kind, is_verified = lesson.fields["type"], bool(lesson.place)
            kept = Remembered(lesson.id, "", parsed.note.title, kind, "pending", (), (), None, is_verified)
            return _with_similar(kept, [*contradicted, *find_repeated()])
    # Finding repeats may need the encoder, which takes as long as the commit, so it is done meanwhile.
    with forked(find_repeated) as wait_for_repeated, write.lock(ws):
        note, changes, retired = _plan(ws, snapshot, parsed, data, scope, code, linked)
        replaced = tuple(note_id(change.path) for change in retired)
        saved = Remembered(note.id, note.path, note.title, note.type, note.lifecycle, (), replaced, None)
        ws.reporter.before_remembering(_with_similar(saved, contradicted), parsed.body)
        receipt, repeated = together(
            lambda: write.save(
                ws,
                [*changes, *retired],
                operation="remember",
                message=f"Remember {note.id}",
                allow_secrets=allow_secrets,
            ),
            wait_for_repeated,
        )
    if retired:
        from memtool.learning.rules import agents_md

        agents_md.warn_of_stale_copies(ws, retired)
    if note.memory is not False and note.expires and note.expires <= ws.clock():
        ws.reporter.notice(f"{note.id} has expired already, so recall will not show it")
    return _with_similar(replace(saved, commit=receipt.commit), [*contradicted, *repeated])


def _plan(
    ws: Workspace,
    snapshot: Snapshot | None,
    parsed: Parsed,
    data: bytes,
    scope: str | None,
    code: str | Sequence[str] | None,
    linked: Mapping[str, list[str]],
) -> tuple[Note, list[Change], list[Change]]:
    """The note as it will be saved, the changes that add it, and those that retire what it supersedes."""
    scope, claims = claim_scope(ws) if scope is None else (scope, [])
    path = NewPaths(ws.root, snapshot).take(scope, titles.for_file_name(parsed.note.title))
    data = tied(ws, path, None, data, code)
    note = parse_note(path, policy.as_saved(ws, path, None, data)).note
    retired = []
    if any(linked.values()):
        files = Files([*(snapshot or ws.snapshot()).paths, path])
        for key, paths in linked.items():
            if links := [lookup.wikilink(files, other) for other in paths]:
                data = edit(data, path, assign={key: [*parsed.note.values(key), *links]})
        if note.lifecycle not in policy.UNACCEPTED:  # otherwise they are retired when review accepts it
            retired = [superseding(ws, old, files, path) for old in linked["supersedes"]]
    return note, [Change(path, None, data), *claims], retired


def _with_similar(saved: Remembered, found: Sequence[Similar]) -> Remembered:
    """Each note is named once, and none that the new one supersedes."""
    first: dict[str, Similar] = {}
    for each in found:
        first.setdefault(each.id, each)
    return replace(saved, similar=tuple(each for each in first.values() if each.id not in saved.superseded))


def find_saved(ws: Workspace, expected: Mapping[str, Any], text: str) -> Remembered | None:
    """What another process saved after `Reporter.before_remembering`, if it got that far."""
    from memtool.recall.duplicates import Similar

    saved = Remembered(**{**expected, "similar": tuple(Similar(**each) for each in expected["similar"])})
    with write.lock(ws):  # waits for that process, or ends what it left unfinished
        data = read_if_present(ws.root / saved.path)
        if data is None or text.strip() not in parse_note(saved.path, data).body:
            return None
        found = ws.repository.attempt("rev-list", "-1", "HEAD", *ws.repository.pathspecs([saved.path]))
        if next(commits.differing_from_head(ws.repository, [saved.path]), None):
            ws.reporter.notice("saved, but not committed yet; `memtool status` says why")
            return saved
    return replace(saved, commit=found.output.decode().strip())


def draft(ws: Workspace, text: str = "", fields: Mapping[str, object] | None = None) -> str:
    """A new note on its type's template, with the prompts, for a person to finish."""
    now = ws.clock()
    given = {"title": "", "type": "note", "tags": ()} | values.checked(fields or {}, now)
    template, title = templates.load(ws, str(given["type"])), str(given["title"])
    merged = _with_defaults(ws, template, title, given)
    lines = [f"{header.render(k)}: {header.render(v) if v != '' else ''}" for k, v in merged.items()]
    return "\n".join(["---", *lines, "---", template.draft(text, title, now)])


def new_note(ws: Workspace, text: str, fields: Mapping[str, object], *, own_header: bool = True) -> bytes:
    """The bytes of a new note. With `own_header`, a text that has frontmatter is kept as it is."""
    text = plain(text).removeprefix("\ufeff").strip("\n").rstrip() + "\n"
    if len(text.encode()) > LARGEST_NOTE:
        raise MemtoolError("a note may hold at most 10 MB; split the text")
    if is_binary(text):
        raise UsageError("this is not text, so it cannot be a note")
    try:
        own = {key.lower(): value for key, value in header.read(text if own_header else "").items()}
    except header.HeaderError as error:
        raise UsageError(f"line {error.line} of the text: {error}") from None
    now, parts = ws.clock(), header.split(text) if own_header else header.Parts("", "", "", text)
    given = values.checked(fields, now)
    if not parts.body.strip() and not (given.get("title") or own.get("title")):
        raise UsageError("there is nothing to remember: the text is empty")
    known = own | given
    kind = (*strings(known.get("type")), "note")[0].lower()
    template = templates.load(ws, kind)
    title = (*strings(known.get("title")), titles.title_from(parts.body, template.sections))[0]
    automatic: dict[str, object] = {"type": kind, "created": now, "memory": True}
    if not known.get("title") and not parts.body.lstrip().startswith("# "):
        automatic = titles.derived_keys(title) | automatic
    if kind == "rule":
        given["lifecycle"] = "pending"
    if parts.head:
        missing = {key: value for key, value in automatic.items() if own.get(key) in (None, "")}
        return edit(text.encode(), "the text", assign=missing | given)
    merged = _with_defaults(ws, template, title, automatic | given)
    if len(compose(merged, "")) > header.LARGEST_HEADER:
        raise UsageError("frontmatter may hold at most 256 KB; put long values in the text")
    return compose(merged, template.around(text.rstrip(), title, now))


def _with_defaults(
    ws: Workspace, template: templates.Template, title: str, fields: Mapping[str, object]
) -> dict[str, object]:
    """The given keys, completed by the template's. The tags of both are kept."""
    offered = {key: value for key, value in template.defaults(title, ws.clock()).items() if value}
    defaults = values.checked({key: values.typed(value) for key, value in offered.items()}, ws.clock())
    merged = defaults | {key: value for key, value in fields.items() if value != "" or key not in defaults}
    if "tags" in defaults:
        merged["tags"] = tuple(dict.fromkeys([*strings(defaults["tags"]), *strings(fields.get("tags"))]))
    return {key: merged[key] for key in _ORDER if key in merged} | merged


def superseding(ws: Workspace, old: str, files: Files, new: str) -> Change:
    """The change that retires the note at the path `old` in favour of the one at `new`."""
    from memtool.notes import lifecycle

    before = lookup.read(ws, old)
    return Change(old, before, lifecycle.apply(old, before, "supersede", lookup.wikilink(files, new)))


def _consult_index(
    ws: Workspace, parsed: Parsed, scope: str | None
) -> tuple[Snapshot | None, list[Similar], Callable[[], list[Similar]]]:
    """The index, the memories that a new note contradicts, and a function that finds those it repeats.

    If the index fails, the note is saved without them.
    """
    from memtool.recall import duplicates

    try:
        own = with_teams = ws.keyword_snapshot()
        if ws.settings.teams:
            with ws.spanning():
                with_teams = ws.keyword_snapshot()
        contradicted = duplicates.contradicted(ws, with_teams, parsed, scope)
    except (MemtoolError, OSError) as error:
        ws.reporter.notice(f"could not look for similar notes: {error}")
        return None, [], list

    def repeated() -> list[Similar]:
        with suppress(MemtoolError, OSError):  # by now the note may be saved, so the command must not fail
            return duplicates.repeated(ws, with_teams, parsed)
        return []

    return own, contradicted, repeated


def _paths(ws: Workspace, names: str | Sequence[str] | None) -> list[str]:
    return list(dict.fromkeys(lookup.locate(ws, name) for name in strings(names)))
