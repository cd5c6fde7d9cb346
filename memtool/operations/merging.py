"""Merging notes that make the same claim: finding them, and writing the one that is kept."""

from collections.abc import Iterator, Sequence

from memtool import policy
from memtool.index.snapshot import Snapshot
from memtool.notes import lifecycle, titles
from memtool.notes.blocks import find_blocks
from memtool.notes.edits import edit
from memtool.notes.likeness import same_claim
from memtool.notes.names import clean_tags
from memtool.notes.note import Note
from memtool.notes.wording import Wording
from memtool.operations import pairs
from memtool.operations.disputes import pair_id
from memtool.operations.edges import EDGES, with_edge
from memtool.operations.lookup import wikilink
from memtool.operations.texts import NoteTexts
from memtool.write import Change

MERGE_ABOVE = 0.85
MERGED_INTO = "merged_into"
# On a note that took over another's wording. It says things twice, so only a person merges it again.
MERGED_FROM = "merged_from"
# Keys that say nothing about a note's subject, so two notes may differ in them and still be merged.
_BOOKKEEPING = {
    *("title", "tags", "tag", "aliases", "alias", "created", "updated", "date", "modified", "id", "source"),
    *("confidence", "importance", "protected", "lifecycle", "memory", "fingerprint"),
    *(policy.SAVED_BY, titles.CHECKSUM_KEY),
}
_NOT_INHERITED = ("supersedes", "superseded_by", MERGED_INTO, MERGED_FROM)


def find_groups(
    snapshot: Snapshot, texts: NoteTexts, notes: Sequence[Note], distinct: set[str]
) -> Iterator[tuple[Note, list[tuple[Note, float]]]]:
    """Each keeper with the notes that it absorbs. `notes` may make one claim; the strongest is first.

    No pair is left among the keepers that could be merged, so a second run finds nothing.
    """
    left = list(notes)
    while left:
        keeper, absorbed = left.pop(0), []
        fullest = own = texts.wording(keeper)
        for note in left.copy():
            wording = texts.wording(note)
            if not same_claim(own, wording) or _keys_differ(keeper, note):
                continue
            if not (fullest.covers(wording) or fullest is own):
                continue  # "my laptop" and "your laptop" cannot both join "the laptop"
            similarity = pairs.similarity(snapshot, texts, keeper, note)
            if similarity > MERGE_ABOVE and pair_id(texts, keeper, note) not in distinct:
                left.remove(note)
                absorbed.append((note, round(min(similarity, 1), 3)))
                fullest = fullest if fullest.covers(wording) else wording
        if absorbed:
            yield keeper, absorbed


def merge(
    snapshot: Snapshot,
    texts: NoteTexts,
    keeper: Note,
    others: Sequence[Note],
    rewritten: bytes | None = None,
) -> list[Change]:
    """The keeper gains the others' tags and links, and what only they say, unless it was `rewritten`."""
    links, added = list(_inherited(snapshot, keeper, others)), list[str]()
    for other in others if rewritten is None else ():
        if unsaid := _unsaid(texts, keeper, other, added):
            added += unsaid
            links.append((MERGED_FROM, other.path))
    before = texts.data(keeper)
    after = edit(rewritten or before, keeper.path, assign=_tags(keeper, others), append="\n\n".join(added))
    for key, path in links:
        after = with_edge(after, keeper.path, key, path, snapshot.files)
    link = wikilink(snapshot.files, keeper.path)
    archived = [
        Change(other.path, data := texts.data(other), lifecycle.apply(other.path, data, "merge", link))
        for other in others
    ]
    return [Change(keeper.path, before, after), *archived]


def _keys_differ(keeper: Note, other: Note) -> bool:
    """Frontmatter makes claims too, such as `port: 8080`, a tie to code or a date of expiry."""
    links = {link.key for link in (*keeper.links, *other.links)}
    claims = other.fields.keys() - _BOOKKEEPING - links - ({"type"} - keeper.fields.keys())
    return keeper.expires != other.expires or any(
        keeper.fields.get(key, "") != other.fields[key] for key in claims
    )


def _tags(keeper: Note, others: Sequence[Note]) -> dict[str, object]:
    joined = clean_tags([tag for note in (keeper, *others) for tag in note.tags])
    return {"tags": joined} if len(joined) > len(keeper.tags) else {}


def _unsaid(texts: NoteTexts, keeper: Note, other: Note, added: Sequence[str]) -> list[str]:
    """The paragraphs of `other`, and its title, that say something the keeper does not."""
    title, text = texts.title_and_text(other)
    lines = text.split("\n")
    said = [texts.wording(keeper), *map(Wording, added)]
    if any(wording.covers(texts.wording(other)) for wording in said):
        return []
    paragraphs = ["\n".join(lines[b.start : b.end]).rstrip() for b in find_blocks(text) if not b.nested]
    unsaid = [p for p in paragraphs if not any(wording.covers(Wording(p)) for wording in said)]
    known = {key for wording in (*said, Wording(text)) for key in wording.keys}
    return [title, *unsaid] if Wording(title).vocabulary - known else unsaid or paragraphs


def _inherited(snapshot: Snapshot, keeper: Note, others: Sequence[Note]) -> Iterator[tuple[str, str]]:
    """Keys and paths. A typed edge keeps its key between notes of one type; any other link is `related`."""
    inside = {note.id for note in (keeper, *others)}
    linked = {edge.target for edge in snapshot.edges_from(keeper)}
    for other in others:
        for edge in snapshot.edges_from(other):
            key = edge.key if edge.key in EDGES and other.type == keeper.type else "related"
            is_new = edge.target not in inside and (key != "related" or edge.target not in linked)
            if is_new and edge.key not in _NOT_INHERITED and (target := snapshot.get(edge.target)):
                yield key, target.path
