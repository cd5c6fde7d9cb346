"""`share`: putting cleaned copies of private notes in a team's vault."""

import os
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from memtool import credentials, files, policy, teams, write
from memtool.errors import ConflictError, CredentialError, MemtoolError, UsageError
from memtool.git import kinds, merge_text
from memtool.notes import approval, team_approval
from memtool.notes.edits import compose, edit
from memtool.notes.names import Files, fold, slug
from memtool.notes.note import JOURNAL, Link, Note, note_id, note_name, strings
from memtool.notes.parse import Parsed, parse_note
from memtool.notes.project_records import Project, read_records
from memtool.operations import lookup, team_proposals
from memtool.operations.cleaning import Cleaner
from memtool.operations.new_paths import NewPaths
from memtool.recall import projects
from memtool.recall.teams import shared_as
from memtool.teams import SHARED_AS, Team
from memtool.text import is_binary, read_text
from memtool.workspace import Workspace
from memtool.write import Change

_BASES = 10  # so many sharings of one note can be undone, and the next still merge cleanly
_ATTACHMENTS = "attachments"
_NOT_BROUGHT = (".md", ".markdown", ".canvas", ".base")  # they hold or name other notes


@dataclass(frozen=True)
class Copy:
    source: str  # the original's id
    id: str
    content: str  # the whole file, as the team gets it
    left_out: tuple[str, ...]  # in words
    changed: bool  # False if the team has just this already


@dataclass(frozen=True)
class Shared:
    team: str
    notes: tuple[Copy, ...]
    attachments: tuple[str, ...]
    projects: tuple[str, ...]  # the repositories that the team's vault gets a record of
    version: str  # for `share(expected=...)`
    commit: str | None = None
    dry_run: bool = False
    proposed: bool = False  # an agent asked, so it waits in review


def share(
    ws: Workspace,
    ids: str | Sequence[str],
    *,
    to: str | None = None,
    dry_run: bool = False,
    expected: str | None = None,
) -> Shared:
    """Put cleaned copies of notes in a team's vault; the next `sync` sends them. An agent only proposes it.

    With `expected`, the `version` of a dry run, it raises ConflictError if anything else would leave.
    """
    team = teams.chosen(ws.settings.teams, to)
    other = ws.of_team(team)
    with write.lock(ws), write.lock(other), ws.one_scan():
        paths = list(dict.fromkeys(lookup.locate(ws, id) for id in strings(ids)))
        if not paths:
            raise UsageError("name the notes to share")
        originals = {path: _shareable(ws, path) for path in paths}
        if policy.is_agent(ws):
            for path in () if dry_run else paths:
                team_proposals.propose(ws, team_proposals.Proposal(team.name, path))
            return Shared(team.name, (), (), (), "", dry_run=dry_run, proposed=not dry_run)
        policy.require_person(ws, "share")
        plan = _Plan(ws, team, originals)
        result = plan.result()
        if expected is not None and expected != result.version:
            raise ConflictError("a note has changed since you saw what would leave; nothing was shared")
        message = f"Share {', '.join(note_id(path) for path in plan.places.values())}"
        write.save(other, plan.changes.values(), operation="share", message=message, dry_run=True)
        if dry_run:
            return replace(result, dry_run=True)
        # The word goes into the original first: alone, it does nothing.
        write.save(ws, plan.marked(), operation="share", message="Mark as shared", automatic=True)
        receipt = write.save(other, plan.changes.values(), operation="share", message=message)
        for path, copy in plan.copies.items():
            if plan.places[path] in receipt.paths:
                _keep_bases(other, plan.words[path], [*_bases(other, plan.words[path]), read_text(copy)])
        _approve_own_words(team, {plan.places[path]: copy for path, copy in plan.copies.items()})
        return replace(result, commit=receipt.commit)


def _approve_own_words(team: Team, copies: dict[str, bytes]) -> None:
    types = {path: parse_note(path, data).note.type for path, data in copies.items()}
    if instructions := [path for path in copies if types[path] in teams.NEED_APPROVAL]:
        mark = team_approval.Decisions.read(team).mark
        team_approval.decide(team, {mark(path, copies[path]): True for path in instructions})


def _shareable(ws: Workspace, path: str) -> bytes:
    data = lookup.read(ws, path)
    parsed = parse_note(path, data)
    note = parsed.note
    reasons = {
        "it is in a team's vault already": teams.split(ws.settings.teams, path)[0],
        "its frontmatter cannot be read": parsed.unreadable,
        "it is private": note.private or policy.is_out_of_reach(ws, path),
        f"it is {note.lifecycle}": note.lifecycle != "active",
        f"a {note.type} stays with you": note.type in (JOURNAL, "persona", "correction"),
        "you have not approved that rule": note.type == "rule" and not approval.is_approved(parsed),
        "it is not text": is_binary(read_text(data)),
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise MemtoolError(f"{note_id(path)} cannot be shared: {reason}. Nothing was shared")
    return data


class _Plan:
    """The changes to a team's vault that share some notes. Paths of originals are its keys."""

    def __init__(self, ws: Workspace, team: Team, originals: dict[str, bytes]) -> None:
        self._ws, self._team, self._other, self._originals = ws, team, ws.of_team(team), originals
        self._own, self._theirs = ws.snapshot(), self._other.snapshot()
        self._new_paths = NewPaths(team.root, self._theirs)
        self._parsed = {path: parse_note(path, data) for path, data in originals.items()}
        self._records = list(read_records(team.root).values())
        self._projects: list[str] = []
        self._brought: dict[str, str] = {}
        self.changes: dict[str, Change] = {}
        self.words = {path: self._word(parsed.note) for path, parsed in self._parsed.items()}
        self.places = {path: self._copy_of(self.words[path]) or self._place(path) for path in originals}
        self.copies: dict[str, bytes] = {}  # before they are merged with what teammates have written
        self._shown = tuple(map(self._copy, originals))

    def result(self) -> Shared:
        version = lookup.version_of(
            ascii([(c.path, c.before, c.after) for c in self.changes.values()]).encode()
        )
        return Shared(
            self._team.name, self._shown, tuple(self._brought.values()), tuple(self._projects), version
        )

    def marked(self) -> list[Change]:
        return [
            Change(path, data, edit(data, path, assign={SHARED_AS: self.words[path]}))
            for path, data in self._originals.items()
            if self._parsed[path].note.text(SHARED_AS) != self.words[path]
        ]

    def _word(self, note: Note) -> str:
        """A note that was duplicated in an editor has its model's word, and gets a new one."""
        word = note.text(SHARED_AS)
        if word.isascii() and word.isalnum() and len(word) < 40:
            copy = self._copy_of(word)
            if len(shared_as(self._own, word)) == 1 or (copy and note_name(copy) == note_name(note.path)):
                return word
        # A dry run must choose the same word, and the team must not be able to guess a path from it.
        if not (salt := files.read_if_present(self._ws.state / "share-salt")):
            files.write_atomically(self._ws.state / "share-salt", salt := os.urandom(16), 0o600)
        return "s" + lookup.version_of(salt + os.fsencode(note.path) + self._originals[note.path])[:12]

    def _copy_of(self, word: str) -> str | None:
        paths = (note.path for note in shared_as(self._theirs, word))
        return min((path for path in paths if ".clash-" not in path), default=None)

    def _place(self, path: str) -> str:
        """Its name is made from its cleaned title, and only a project's folder is kept."""
        parsed = self._parsed[path]
        fields, body = self._parts(parsed, self._cleaner(parsed, lambda link: None))
        title = parse_note(path, compose(fields, body)).note.title
        folder = self._project_folder(parsed.note.scope)
        return self._new_paths.take(
            posixpath.join(folder, "rules" if parsed.note.type == "rule" else ""), title
        )

    def _cleaner(self, parsed: Parsed, target: Callable[[Link], str | None]) -> Cleaner:
        return Cleaner(parsed.note, self._own.files.dialect, target, self._project_name)

    def _parts(self, parsed: Parsed, cleaner: Cleaner) -> tuple[dict[str, object], str]:
        origin = self._ws.origins().get(parsed.note.path)
        derived = bool(origin and origin.title and origin.title == parsed.note.text("title"))
        return cleaner.parts(read_text(self._originals[parsed.note.path]), derived_title=derived)

    def _project_name(self, name: str) -> str | None:
        """What a tie in the team's vault calls this project. None for a private one."""
        if policy.private_paths(self._ws, [f"{projects.PROJECTS}/{name}/"]):
            return None
        return self._project_folder(f"{projects.PROJECTS}/{name}").partition("/")[2]

    @cached_property
    def _own_projects(self) -> list[Project]:
        """The current project has no record while only notes outside its folder are tied to it."""
        recorded = list(read_records(self._ws.root).values())
        current = projects.current_project(self._ws, by_commit=True)
        is_new = current and all(fold(each.scope) != fold(current.scope) for each in recorded)
        return [*recorded, current] if current and is_new else recorded

    def _project_folder(self, scope: str) -> str:
        """The team's folder for the same repository. It is recorded there if it is new."""
        if not (folder := projects.project_folder(scope)):
            return ""
        own = [each for each in self._own_projects if fold(each.scope) == fold(folder)]
        own = sorted((each for each in own if each.remote or each.commit), key=lambda each: not each.remote)
        for known in self._records:
            if projects.project_folder(known.scope) == known.scope and any(map(known.is_same, own)):
                return known.scope
        if not own:
            return folder
        name = f"{projects.PROJECTS}/{slug(own[0].remote.rpartition('/')[2] or posixpath.basename(folder))}"
        if any(fold(known.scope) == fold(name) for known in self._records):
            name += f"-{lookup.version_of(own[0].key.encode())[:6]}"
        self._records.append(Project(name, own[0].remote, own[0].commit))
        first = own[0].commit and f"first commit {own[0].commit[:7]}"
        self._projects.append(f"{name} ({', '.join(filter(None, [own[0].remote, first]))})")
        self.changes |= {each.path: each for each in projects.add_record(self._other, self._records[-1])}
        return name

    def _copy(self, path: str) -> Copy:
        parsed, place = self._parsed[path], self.places[path]
        cleaner = self._cleaner(parsed, lambda link: self._target(link, path))
        fields, body = self._parts(parsed, cleaner)
        if not body.strip() and parsed.body.strip():
            raise MemtoolError(
                f"{note_id(path)} cannot be shared: all of its text is hidden. Nothing was shared"
            )
        fields |= {"memory": policy.is_memory(self._ws, parsed.note) or None, SHARED_AS: self.words[path]}
        after = self.copies[path] = compose(fields, body)
        if found := credentials.find(read_text(after)):
            raise CredentialError(
                f"{note_id(path)} cannot be shared: it holds a credential ({found[0].kind}). "
                "Nothing was shared"
            )
        if (before := files.read_if_present(files.inside(self._team.root, place))) is not None:
            base = next((text.encode() for text in _bases(self._other, self.words[path])[-1:]), None)
            if (merged := merge_text.merge_both(place, base, before, after)) is None:
                raise MemtoolError(
                    f"{self._team.prefix}{place} cannot be merged with {path}; edit it instead"
                )
            after = merged
        self.changes[place] = Change(place, before, after)
        id = self._team.prefix + note_id(place)
        return Copy(note_id(path), id, read_text(after), tuple(cleaner.left_out), before != after)

    @cached_property
    def _own_files(self) -> Files:
        return lookup.all_files(self._own, lookup.visible_files(self._ws.root))

    @cached_property
    def _team_files(self) -> Files:
        return Files({*self._theirs.paths, *self.places.values()})

    def _target(self, link: Link, source: str) -> str | None:
        """What a link in an original says in its copy; None if it leads to nothing that the team has."""
        found = self._own_files.resolve(link, source)
        if len(found) == 1:
            place = self._shared_place(found[0])
        else:
            named = [] if found else self._team_files.named(link.target.removeprefix(self._team.prefix))
            place = named[0] if len(named) == 1 else None
        if place is None:
            return None
        if link.markdown:
            return posixpath.relpath(place, posixpath.dirname(self.places[source]) or ".")
        return self._team_files.shortest(place) if place != note_id(place) else place

    def _shared_place(self, path: str) -> str | None:
        if path in self.places:
            return self.places[path]
        if note := self._own.get(note_id(path)):
            return self._copy_of(note.text(SHARED_AS))
        if path.lower().endswith(_NOT_BROUGHT) or not kinds.is_content(path):
            return None
        if os.path.islink(self._ws.root / path) or policy.is_out_of_reach(self._ws, path):
            return None
        if path not in self._brought:
            data, place = (self._ws.root / path).read_bytes(), f"{_ATTACHMENTS}/{posixpath.basename(path)}"
            if files.read_if_present(files.inside(self._team.root, place)) != data:
                if os.path.lexists(self._team.root / place) or place in self.changes:
                    stem, ending = posixpath.splitext(place)
                    place = f"{stem}-{lookup.version_of(data)[:8]}{ending}"
                self.changes[place] = Change(place, files.read_if_present(self._team.root / place), data)
            self._brought[path] = place
        return self._brought[path]


def _bases(other: Workspace, word: str) -> list[str]:
    """A note's copies as this machine shared them, oldest first. Sharing again merges from the last."""
    return files.read_json(other.state / "shared" / f"{slug(word)}.json", list) or []


def _keep_bases(other: Workspace, word: str, texts: list[str]) -> None:
    files.write_json(other.state / "shared" / f"{slug(word)}.json", texts[-_BASES:])


def follow_undo(ws: Workspace, other: Workspace, words: set[str]) -> None:
    """Once a sharing is undone, put each original back as it was, unless some team still has a copy."""
    for word in words:
        _keep_bases(other, word, _bases(other, word)[:-1])
    with write.lock(ws):
        own = ws.snapshot()
        others = [ws.of_team(team).snapshot() for team in ws.settings.teams if team.is_present]
        unused = [word for word in words if not any(shared_as(each, word) for each in others)]
        texts = {note.path: lookup.read(ws, note.path) for word in unused for note in shared_as(own, word)}
        wanted = [Change(path, data, edit(data, path, unset=[SHARED_AS])) for path, data in texts.items()]
        write.save(ws, wanted, operation="share", message="Mark as no longer shared", automatic=True)
