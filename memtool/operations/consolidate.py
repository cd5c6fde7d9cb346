"""`consolidate`: archive what has faded, merge what is said twice, and report what a person must judge."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from memtool import policy, write
from memtool.errors import ConflictError, MemtoolError
from memtool.git import commits, log
from memtool.git.repository import GitError
from memtool.notes import lifecycle, parse
from memtool.notes.blocks import find_blocks
from memtool.notes.edits import edit
from memtool.notes.likeness import MOST_ADDED, same_claim
from memtool.notes.names import clean_tags
from memtool.notes.note import Note
from memtool.notes.parse import parse_note
from memtool.notes.wording import Wording
from memtool.operations import pairs
from memtool.operations.edges import EDGES, with_edge
from memtool.operations.lookup import Sources, wikilink
from memtool.operations.pairs import Pair
from memtool.recall import usage
from memtool.recall.usage import Decay
from memtool.workspace import UPKEEP, Workspace
from memtool.write import Change

if TYPE_CHECKING:
    from memtool.index.snapshot import Snapshot


MERGE_ABOVE = 0.85
POINTER = "merged_into"
# On a note that took over another's wording. It says things twice, so only a person merges it again.
GROWN = "merged_from"
_BOOKKEEPING = {
    *("title", "tags", "tag", "aliases", "alias", "created", "updated", "date", "modified", "id", "source"),
    *(
        "confidence",
        "importance",
        "protected",
        "lifecycle",
        "memory",
        "fingerprint",
        policy.SAVED_BY,
        parse.KEY,
    ),
}
_NOT_INHERITED = ("supersedes", "superseded_by", POINTER, GROWN)


@dataclass(frozen=True)
class Merge:
    kept: str
    archived: str
    similarity: float


def find_groups(
    snapshot: "Snapshot", sources: Sources, notes: Sequence[Note], distinct: set[str]
) -> Iterator[tuple[Note, list[tuple[Note, float]]]]:
    """Each keeper with the notes that it absorbs. `notes` are of one scope, the strongest first.

    No pair is left among the keepers that could be merged, so a second run finds nothing.
    """
    if (vectors := snapshot.vectors(notes)) is not None:  # most notes need not even be read
        notes = [notes[row] for row in pairs.crowded(vectors, MERGE_ABOVE)]
    wordings = [sources.wording(note) for note in notes]
    index = _Index(wordings)
    for position, keeper in enumerate(notes):
        if not index.take(position):
            continue
        absorbed, fullest = [], wordings[position]
        for other in index.candidates(position):
            note, wording = notes[other], wordings[other]
            if not same_claim(wordings[position], wording) or _keys_differ(keeper, note):
                continue
            if not (fullest.covers(wording) or fullest is wordings[position]):
                continue  # "my laptop" and "your laptop" cannot both join "the laptop"
            similarity = pairs.similarity(snapshot, sources, keeper, note)
            if similarity > MERGE_ABOVE and pairs.pair_id(sources, keeper, note) not in distinct:
                index.take(other)
                absorbed.append((note, round(min(similarity, 1), 3)))
                fullest = fullest if fullest.covers(wording) else wording
        if absorbed:
            yield keeper, absorbed


class _Index:
    """Finds texts that differ only by a few added words, without comparing all with all.

    The rarest word of the shorter text must be among the few rarest of the longer.
    """

    def __init__(self, wordings: Sequence[Wording]) -> None:
        frequency = Counter(key for wording in wordings for key in wording.vocabulary)
        self._wordings = wordings
        self._rarest = [
            sorted(wording.vocabulary, key=lambda key: (frequency[key], key))[: MOST_ADDED + 1]
            for wording in wordings
        ]
        self._left = set(range(len(wordings)))
        self._by_rarest: dict[str, list[int]] = defaultdict(list)
        self._by_rare: dict[str, list[int]] = defaultdict(list)
        for position, keys in enumerate(self._rarest):
            for rank, key in enumerate(keys):
                (self._by_rare if rank else self._by_rarest)[key].append(position)

    def take(self, position: int) -> bool:
        was_left = position in self._left
        self._left.discard(position)
        return was_left

    def candidates(self, position: int) -> list[int]:
        keys, mine = self._rarest[position], self._wordings[position].vocabulary
        found = {other for key in keys for other in self._by_rarest[key]}
        found.update(self._by_rare[keys[0]] if keys else ())
        return sorted(
            other
            for other in found & self._left
            if mine.issuperset(self._rarest[other]) or all(key in self._wordings[other].keys for key in keys)
        )


def _keys_differ(one: Note, other: Note) -> bool:
    """Frontmatter makes claims too: `port: 8080`, or a date of expiry."""
    links = {link.key for link in (*one.links, *other.links)}
    shared = one.fields.keys() & other.fields.keys() - _BOOKKEEPING - links
    return one.expires != other.expires or any(one.fields[key] != other.fields[key] for key in shared)


def merge(
    snapshot: "Snapshot",
    sources: Sources,
    keeper: Note,
    others: Sequence[Note],
    rewritten: bytes | None = None,
) -> list[Change]:
    """The keeper gains the others' tags and links, and what only they say, unless it was `rewritten`."""
    links, added = list(_inherited(snapshot, keeper, others)), list[str]()
    for other in others if rewritten is None else ():
        if unsaid := _unsaid(sources, keeper, other, added):
            added += unsaid
            links.append((GROWN, other.path))
    before = sources.data(keeper)
    after = edit(rewritten or before, keeper.path, assign=_tags(keeper, others), append="\n\n".join(added))
    for key, path in links:
        after = with_edge(after, keeper.path, key, path, snapshot.files)
    link = wikilink(snapshot.files, keeper.path)
    archived = [
        Change(other.path, data := sources.data(other), lifecycle.apply(other.path, data, "merge", link))
        for other in others
    ]
    return [Change(keeper.path, before, after), *archived]


def _tags(keeper: Note, others: Sequence[Note]) -> dict[str, object]:
    joined = clean_tags([tag for note in (keeper, *others) for tag in note.tags])
    return {"tags": joined} if len(joined) > len(keeper.tags) else {}


def _unsaid(sources: Sources, keeper: Note, other: Note, added: Sequence[str]) -> list[str]:
    """The paragraphs of `other`, and its title, that say something the keeper does not."""
    title, text = sources.title_and_text(other)
    lines = text.split("\n")
    said = [sources.wording(keeper), *map(Wording, added)]
    if any(wording.covers(sources.wording(other)) for wording in said):
        return []
    paragraphs = ["\n".join(lines[b.start : b.end]).rstrip() for b in find_blocks(text) if not b.nested]
    unsaid = [p for p in paragraphs if not any(wording.covers(Wording(p)) for wording in said)]
    known = {key for wording in (*said, Wording(text)) for key in wording.keys}
    return [title, *unsaid] if Wording(title).vocabulary - known else unsaid or paragraphs


def _inherited(snapshot: "Snapshot", keeper: Note, others: Sequence[Note]) -> Iterator[tuple[str, str]]:
    """Keys and paths. A typed edge keeps its key between notes of one type; any other link is `related`."""
    inside = {note.id for note in (keeper, *others)}
    linked = {edge.target for edge in snapshot.edges_from(keeper)}
    for other in others:
        for edge in snapshot.edges_from(other):
            key = edge.key if edge.key in EDGES and other.type == keeper.type else "related"
            is_new = edge.target not in inside and (key != "related" or edge.target not in linked)
            if is_new and edge.key not in _NOT_INHERITED and (target := snapshot.get(edge.target)):
                yield key, target.path


FADED_BELOW = 0.3
OLD_AFTER = timedelta(days=180)
_EDITS_MATTER_FOR = timedelta(days=330)  # even a confidence of 1 has faded by then
_OPERATION = "consolidate"
_MERGING_OPERATIONS = (_OPERATION, "review")


@dataclass(frozen=True)
class Faded:
    id: str
    confidence: float


@dataclass(frozen=True)
class Consolidated:
    merged: tuple[Merge, ...]
    archived: tuple[Faded, ...]
    stale_rules: tuple[str, ...]  # a suggestion: a rule leaves only by a person's decision
    duplicates: tuple[Pair, ...]
    contradictions: tuple[Pair, ...]
    commit: str | None
    dry_run: bool


class _Plan:
    """It is made without the lock, which a large vault would hold for long; the write checks every file."""

    def __init__(self, ws: Workspace, snapshot: "Snapshot") -> None:
        self.ws, self.snapshot = ws, snapshot
        self.sources, self.decay = Sources(ws), Decay(ws, snapshot)
        self.changes: list[Change] = []
        self.gone: set[str] = set()  # paths

    def archive_faded(self, notes: Sequence[Note]) -> Iterator[Faded]:
        now = self.ws.clock()
        old = [n for n in notes if now - (n.created or n.changed) > OLD_AFTER and self._faded(n)]
        edited = _edits(self.ws, old) if old else {}
        for note in old:
            if faded := self._faded(note, edited.get(note.path)):
                with self._editing(note):
                    before = self.sources.data(note)
                    after = lifecycle.apply(note.path, before, "fade")
                    self._add([Change(note.path, before, after)], [note], [note])
                    yield faded

    def _faded(self, note: Note, edited: datetime | None = None) -> Faded | None:
        confidence = self.decay.confidence(note, edited)
        return Faded(note.id, confidence) if confidence is not None and confidence < FADED_BELOW else None

    def merge_duplicates(self, notes: Sequence[Note]) -> Iterator[Merge]:
        distinct = pairs.dismissed(self.ws)
        unmerged = _unmerged(self.ws, notes)
        mergeable = [note for note in notes if GROWN not in note.fields and note.path not in unmerged]
        for scope in pairs.by_scope(self.ws, self.sources, mergeable):
            scope.sort(key=self._strength)
            for keeper, absorbed in find_groups(self.snapshot, self.sources, scope, distinct):
                others = [note for note, _ in absorbed]
                with self._editing(keeper):
                    self._add(merge(self.snapshot, self.sources, keeper, others), [keeper, *others], others)
                    yield from (Merge(keeper.id, note.id, similarity) for note, similarity in absorbed)

    def _strength(self, note: Note) -> tuple[bool, float, datetime]:
        """A person's words first, then the surest, then the oldest. To state no confidence is to be sure."""
        confidence = self.decay.confidence(note)
        is_agents = policy.saved_by(self.ws, note) is not None
        return is_agents, -(2 if confidence is None else confidence), note.created or note.changed

    def _add(self, planned: list[Change], touched: Sequence[Note], gone: Sequence[Note]) -> None:
        for note in touched:
            if os.path.islink(self.ws.root / note.path):
                raise MemtoolError(f"{note.path} is a link to another file")
            now = parse_note(note.path, self.sources.data(note)).note
            if any(now.text(key) != note.text(key) for key in ("confidence", "protected", "lifecycle")):
                raise ConflictError(f"{note.path} has just changed")
        self.changes += planned
        self.gone.update(note.path for note in gone)

    @contextmanager
    def _editing(self, note: Note) -> Iterator[None]:
        """One note that cannot be edited does not hold up the rest."""
        try:
            yield
        except MemtoolError as error:
            self.ws.reporter.notice(f"left {note.id} alone: {error}")

    def remaining(self, notes: Sequence[Note]) -> list[Note]:
        return [note for note in notes if note.path not in self.gone]


def consolidate_consolidation(
    ws: Workspace, stale_rules: Callable[[Workspace], list[str]], dry_run: bool
) -> Consolidated:
    plan = _Plan(ws, ws.snapshot())
    plan.snapshot.edges()  # every note's degree in one pass
    notes = pairs.living(plan.snapshot, ws.clock())
    unprotected = [n for n in notes if not plan.decay.is_protected(n) and plan.sources.is_all_visible(n)]
    archived = tuple(plan.archive_faded(plan.remaining(unprotected)))
    merged = tuple(plan.merge_duplicates(plan.remaining(unprotected)))
    reported = pairs.find_pairs(ws, plan.snapshot, plan.sources, plan.remaining(notes))
    message = f"Consolidate: merge {len(merged)}, archive {len(archived)}"
    with write.lock(ws):
        receipt = write.save(
            ws,
            [*plan.changes, *usage.flush(ws)],
            operation=_OPERATION if plan.changes else "usage",
            message=message if plan.changes else "Share recall counts",
            automatic=ws.actor == UPKEEP or not plan.changes,
            dry_run=dry_run,
        )
    return Consolidated(
        merged,
        archived,
        tuple(stale_rules(ws)),
        tuple(pair for pair in reported if not pair.difference),
        tuple(pair for pair in reported if pair.difference),
        receipt.commit,
        dry_run,
    )


def _unmerged(ws: Workspace, notes: Sequence[Note]) -> set[str]:
    """The paths of active notes that were once merged away. Somebody wanted them back, so they stay.

    The history tells, since every clone has it, whatever it was that reversed the merge.
    """
    repository, active, found = ws.repository, {note.path for note in notes}, set[str]()
    if len(active) < 2 or not repository.exists or not repository.status().head:
        return found
    everything = ("HEAD", *repository.pathspecs())
    operations = [f"--grep=^{commits.OPERATION}: {name}$" for name in _MERGING_OPERATIONS]
    merges = log.read(repository, "--basic-regexp", "--full-history", *operations, *everything)
    moves = log.read(repository, "--diff-filter=R", *everything)[::-1] if merges else []
    for event in merges:
        for change in (change for change in event.changes if change.action == "edited"):
            path = change.path
            for move in (move for later in moves if later.moment >= event.moment for move in later.changes):
                path = move.path if move.previous == path else path
            if path in active and path not in found:
                data = repository.run("cat-file", "blob", f"{event.commit}:{repository.prefix}{change.path}")
                if parse_note(path, data).note.text(POINTER):
                    found.add(path)
    return found


def _edits(ws: Workspace, notes: Sequence[Note]) -> dict[str, datetime]:
    """When notes were last edited, by git. An editor does not renew `updated`, and a clone resets mtimes."""
    repository, found = ws.repository, dict[str, datetime]()
    if not repository.exists:  # then only the files' own times can tell
        return {note.path: datetime.fromtimestamp(max(note.modified, 0), UTC) for note in notes}
    with suppress(GitError):
        status = repository.status()
        found = {edit.path: ws.clock() for edit in status.edits if edit.committed}
        since = f"--since={(ws.clock() - _EDITS_MATTER_FOR).isoformat(timespec='seconds')}"
        for event in log.read(repository, since, "HEAD", *repository.pathspecs()) if status.head else ():
            for change in event.changes if event.operation != _OPERATION else ():
                if change.action in ("edited", "moved"):
                    found.setdefault(change.path, event.moment)
    return found


def consolidate(ws: Workspace, *, dry_run: bool = False) -> "Consolidated":
    """Archive what has faded, merge duplicates and share recall counts, in one commit."""
    from memtool.learning.rules import stale_rules

    return consolidate_consolidation(ws, stale_rules, dry_run)
