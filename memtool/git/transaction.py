"""Changing several files as one, safe against a kill.

Before the vault is touched, the plan and each file's old and new text are saved in the state folder. New
texts are then staged beside their files, the plan is marked ready, and the files are renamed into place.
Whoever finds the plan of a killed process can therefore finish it or take it back.
"""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from memtool import files
from memtool.errors import ConflictError, Reporter
from memtool.git.commits import Intent
from memtool.git.pending import PendingCommit
from memtool.locations import make_private

FOLDER = "unfinished"  # in the state folder; it exists only while a write is under way
_PLAN, _TEXTS = "plan.json", "texts"
_READY, _REVERSING = "ready", "reversing"  # empty files that mark the phase
_MANY = 64  # from this many files on, they are staged by threads and progress is shown

_Span = Sequence[int] | None  # a text's offset and length in the file of texts; None if there is no file


@dataclass(frozen=True)
class Change:
    path: str  # relative to the vault, with forward slashes
    before: bytes | None  # None: it must not exist
    after: bytes | None  # None: delete it


class Step(NamedTuple):
    path: str
    before: _Span
    after: _Span
    source: str | None = None  # the old path, in a move that changes only letter case where that is ignored


class Transaction(NamedTuple):
    root: Path
    folder: Path
    commit: PendingCommit  # the commit that ends it
    steps: Sequence[Step]
    refusal: str = ""  # why it cannot be undone

    @property
    def intent(self) -> Intent:
        return self.commit.intent

    @classmethod
    def load(cls, root: Path, folder: Path) -> "Transaction | None":
        """None if the plan was never completely written."""
        try:
            plan = json.loads((folder / _PLAN).read_bytes())
            steps = [Step(*step) for step in plan["steps"]]
            return cls(root, folder, PendingCommit.from_json(plan["commit"]), steps, plan["refusal"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    @classmethod
    def begin(
        cls,
        root: Path,
        folder: Path,
        commit: PendingCommit,
        changes: Sequence[Change],
        case_moves: Mapping[str, str],
    ) -> "Transaction":
        """Save the plan. `case_moves` maps a new path to the old one that differs only in letter case."""
        make_private(folder)
        path = ""
        try:
            with open(folder / _TEXTS, "wb") as texts:

                def put(data: bytes | None) -> _Span:
                    return None if data is None else (texts.tell(), texts.write(data))

                steps = {}
                for change in changes:
                    path = change.path
                    steps[path] = Step(path, put(change.before), put(change.after))
                    texts.flush()
                os.fsync(texts.fileno())
            for new, old in case_moves.items():
                steps[new] = steps[new]._replace(before=steps.pop(old).before, source=old)
            begun = cls(root, folder, commit, sorted(steps.values(), key=lambda step: step.after is None))
            begun.save()
        except BaseException as error:
            discard(folder)
            if isinstance(error, OSError) and not error.filename:  # name the note that did not fit
                error.filename = str(root / path)
            raise
        return begun

    def save(self) -> None:
        plan = {"commit": self.commit.to_json(), "steps": self.steps, "refusal": self.refusal}
        files.write_json(self.folder / _PLAN, plan)

    def emptied(self, refusal: str) -> "Transaction":
        """Drop the texts, and keep only what the command was and why it cannot be undone."""
        empty = self._replace(steps=(), refusal=refusal)
        empty.save()
        (self.folder / _TEXTS).unlink(missing_ok=True)
        return empty

    def text(self, span: _Span) -> bytes | None:
        if span is None:
            return None
        with open(self.folder / _TEXTS, "rb") as texts:
            texts.seek(span[0])
            return texts.read(span[1])

    def apply(self, reporter: Reporter) -> None:
        """Everything that can run out of space happens first; then the renames; deletions come last."""
        self._stage_all(reporter)
        self._mark(_READY)
        for number, step in enumerate(self.steps):
            if not self._place(number, step, self.text(step.before)):  # an editor takes no notice of our lock
                raise conflict(step.path, is_new=step.before is None)
        self._tidy()

    def roll_back(self) -> None:
        """Put back each file that is still as this write left it."""
        if self._is_marked(_READY):
            self._mark(_REVERSING)
            self._remove_staged()
            for number, step in reversed(list(enumerate(self.steps))):
                self._stage(number, self.text(step.before) if self._holds(step, step.after) else None)
                self._place(number, Step(step.path, step.after, step.before), self.text(step.after))
                if step.source and (self.root / step.path).exists():
                    os.rename(self.root / step.path, self.root / step.source)
        self._tidy()

    def resume(self, reporter: Reporter) -> bool:
        """End the write of a killed process. True if it was finished, False if it was rolled back.

        It is finished, unless a file that it had yet to change has been edited since. If files on both
        sides of the kill have been edited, neither way is clean: it is finished by merging.
        """
        if self._is_marked(_READY) and not self._is_marked(_REVERSING):
            placed = [step for number, step in enumerate(self.steps) if self._is_placed(number, step)]
            done = {step.path for step in placed}
            waiting = {number: step for number, step in enumerate(self.steps) if step.path not in done}
            clear = all(self._holds(step, step.before) for step in waiting.values())
            edited = [step for step in placed if not self._holds(step, step.after)]
            # Someone has taken part of it back, as with `git restore`.
            taken_back = bool(waiting) and any(self._holds(step, step.before) for step in edited)
            if (clear and not taken_back) or not all(self._holds(step, step.before) for step in edited):
                for number, step in waiting.items():
                    self._merge_in(number, step, reporter)
                self._tidy()
                return True
        self.roll_back()
        return False

    def _merge_in(self, number: int, step: Step, reporter: Reporter) -> None:
        from memtool.git import merge_text, merge_trees

        before, after = self.text(step.before), self.text(step.after)
        while (found := files.read_if_present(self.root / step.path)) != after:
            wanted = after
            if found != before:
                if found is None or after is None:
                    reporter.notice("a file that an interrupted command had yet to change is left as edited")
                    return
                merged = merge_text.merge(step.path, before, found, after)
                if merged.other is not None:
                    merge_trees.save_copy(self.root, step.path, merged.other)
                    reporter.notice("an interrupted command clashed with an edit; see `memtool review`")
                wanted = merged.data
            self._stage(number, wanted)
            if self._place(number, step, found):
                return

    def _staged(self, number: int) -> Path:
        name = f".{self.intent.command}-{number}{files.TEMPORARY_SUFFIX}"
        return (self.root / self.steps[number].path).with_name(name)

    def _stage(self, number: int, data: bytes | None) -> None:
        if data is not None:
            files.stage(self.root / self.steps[number].path, data, temporary=self._staged(number))

    def _stage_all(self, reporter: Reporter) -> None:
        def stage(number: int) -> None:
            self._stage(number, self.text(self.steps[number].after))

        total = len(self.steps)
        if total < _MANY:
            for number in range(total):
                stage(number)
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(8) as pool:  # the time goes in waiting for the disk, which can overlap
            for count, _ in enumerate(pool.map(stage, range(total)), 1):
                if count % _MANY == 0 or count == total:
                    reporter.progress("Writing", count, total)

    def _place(self, number: int, step: Step, expected: bytes | None) -> bool:
        """Rename the staged text into place, or delete the file. False if it is not as expected."""
        file = self.root / step.path
        if step.source:
            os.rename(self.root / step.source, file)
        if _read(file) != expected:
            return False
        if step.after is None:
            files.remove(file)
        elif self._staged(number).exists():
            files.replace(self._staged(number), file)
        else:
            return False
        return True

    def _is_placed(self, number: int, step: Step) -> bool:
        if step.after is None:
            return not os.path.lexists(self.root / step.path)
        return not self._staged(number).exists()

    def _holds(self, step: Step, span: _Span) -> bool:
        return _read(self.root / step.path) == self.text(span)

    def _mark(self, phase: str) -> None:
        (self.folder / phase).touch()
        files.sync_folder(self.folder)

    def _is_marked(self, phase: str) -> bool:
        return (self.folder / phase).exists()

    def _remove_staged(self) -> None:
        for number in range(len(self.steps)):
            if os.path.lexists(staged := self._staged(number)):
                staged.unlink()

    def _tidy(self) -> None:
        self._remove_staged()
        for folder in {(self.root / step.path).parent for step in self.steps}:
            files.sync_folder(folder)
            remove_empty_folders(self.root, folder)


def _read(file: Path) -> bytes | Path | None:
    """A file's bytes. A folder that has taken its place is equal to no text."""
    return file if file.is_dir() else files.read_if_present(file)


def discard(folder: Path) -> None:
    with suppress(FileNotFoundError):
        (folder / _PLAN).unlink()  # first, so that what remains is never taken for a plan
    shutil.rmtree(folder, ignore_errors=True)


def conflict(path: str, *, is_new: bool) -> ConflictError:
    cause = "already exists" if is_new else "has changed since it was read"
    return ConflictError(f"{path} {cause}; nothing was changed")


def remove_empty_folders(root: Path, folder: Path) -> None:
    """Remove a folder that has been left empty, and those above it, as git does."""
    with suppress(OSError):
        while folder != root and folder != Path.cwd():
            folder.rmdir()
            folder = folder.parent
