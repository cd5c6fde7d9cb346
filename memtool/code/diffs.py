"""How tied code differs from what it was. The vault holds no source text, so git must have the old."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff

from memtool.code.fingerprint import Code, Fingerprint
from memtool.code.ties import CHANGED, FRESH, Place, Tie
from memtool.code.tokens import language_of
from memtool.code.tree import Tree, blob_name


def diffs(tree: Tree, pairs: Sequence[tuple[Tie, Place]]) -> Iterator[str | None]:
    """A diff for each doubtful tie, or None if git does not have its code as it was."""
    prints = [Fingerprint.parse(tie.fingerprint) for tie, _ in pairs]
    blobs = tree.objects([known.blob if known else "0" for known in prints])
    for (tie, place), known, blob in zip(pairs, prints, blobs, strict=True):
        if not known or (old := _as_tied(tree, tie, known, blob)) is None:
            yield None
            continue
        text = tree.text(place.path) if place.state == CHANGED else None
        new = text.split("\n")[(place.start or 1) - 1 : place.end] if text else []
        lines = unified_diff(old, new, str(tie.at(FRESH)), str(place) if new else "gone", lineterm="")
        yield "\n".join(lines) or None


def _as_tied(tree: Tree, tie: Tie, known: Fingerprint, blob: str | None) -> list[str] | None:
    """The tied lines: from the very file that was tied, or else from any version that has them."""
    if tie.start is None:
        return None
    if blob is not None and blob_name(blob) == known.blob:
        return blob.split("\n")[tie.start - 1 : tie.end]
    for text in tree.versions(tie.path):
        code = Code(text, language_of(tie.path)).as_for(known)
        if span := code.unchanged(known, tie.start):
            start, end = code.lines(span)
            return text.split("\n")[start - 1 : end]
    return None
