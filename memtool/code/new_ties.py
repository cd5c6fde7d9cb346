"""Giving ties the fingerprint of their code as it is now."""

import os
from collections.abc import Sequence
from dataclasses import replace

from memtool.code.fingerprint import MOST_TWINS, Fingerprint
from memtool.code.probes import probe
from memtool.code.search import MOST_BY_WORDS, Search
from memtool.code.ties import FRESH, Tie
from memtool.code.tokens import related_suffixes
from memtool.code.tree import Tree, blob_name
from memtool.errors import UsageError


def make(tree: Tree, ties: Sequence[Tie]) -> list[Tie]:
    """A fingerprint also names the files that have the same code already, so that none passes for a move."""
    prints = {tie: known for tie in ties if (known := _fingerprint(tree, tie))}
    if followed := {tie: known for tie, known in prints.items() if known.probes}:
        texts = [tree.text(tie.path) for tie in followed if len(followed) <= MOST_BY_WORDS]
        search = Search(tree, followed, texts)
        for path in tree.ending_in(related_suffixes(tie.path for tie in followed)):
            for tie, code in search.candidates(path):
                if (known := prints[tie]).probes and code.copies(known.size, known.digest):
                    prints[tie] = _with_twin(known, path)
    return [replace(tie, fingerprint=str(prints.get(tie, ""))) for tie in ties]


def _with_twin(known: Fingerprint, path: str) -> Fingerprint:
    if len(known.twins) == MOST_TWINS:  # such common code is not followed into other files
        return replace(known, probes=(), twins=())
    return replace(known, twins=(*known.twins, probe(os.fsencode(path))))


def _fingerprint(tree: Tree, tie: Tie) -> Fingerprint | None:
    """None for a whole file or folder."""
    if not tree.is_inside(tie.path):
        raise UsageError(f"{tie.path} is not in the working tree of {tree.top}")
    if not tree.status(tie.path):
        raise UsageError(f"there is no file {tie.path} in {tree.top}")
    if tie.start is None or tie.end is None:
        return None
    if tree.is_ignored(tie.path):  # a short secret could be guessed from its hash
        raise UsageError(f"git ignores {tie.path}, so it may hold secrets; tie all of it, without lines")
    if not (code := tree.code(tie.path)):
        raise UsageError(f"{tie.path} is not a text file of at most 4 MB; tie all of it, without lines")
    count = code.text.removesuffix("\n").count("\n") + 1
    if not 1 <= tie.start <= tie.end <= count:
        raise UsageError(f"{tie.path} has lines 1-{count}, so {tie.start}-{tie.end} is no range in it")
    if not (known := code.fingerprint(tie.start, tie.end, blob_name(code.text))):
        raise UsageError(f"{tie.at(FRESH)} is blank")
    return known
