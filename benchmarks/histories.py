"""Random histories of three clones, checked against a model of what people wrote.

    python benchmarks/histories.py --first 0 --count 1000

In each history the clones add, edit, move and delete notes, append to a journal, settle clashes and sync,
and run `move`, `import`, `consolidate`, `remember` and `undo`, in an order that the seed decides. Some syncs
and commands are killed with SIGKILL at a random step; during others an editor saves, another clone pushes,
or git cannot commit. These must hold:

- A killed write is whole or absent after the next command, and leaves no temporary file.
- `undo` reverses the last command, or refuses and changes nothing.
- "Synced" and "Backed up" are said only of what the remote holds.
- A write that was not committed says so.
- At the end the three trees are equal and committed, every note parses, and every line that someone wrote
  and nobody removed is in the working tree.

It needs `os.fork`, so it does not run on Windows.
"""

import argparse
import hashlib
import io
import itertools
import json
import os
import pickle
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from unittest import mock

import yaml

from memtool import Vault, write
from memtool.errors import ConflictError, MemtoolError, Reporter
from memtool.files import TEMPORARY_SUFFIX
from memtool.git import merge_trees
from memtool.git.transaction import Transaction
from memtool.operations import backup, clashes, init, sync
from memtool.operations.commit_edits import commit_edits
from memtool.operations.undo import AmbiguousUndoError
from memtool.settings import Settings
from memtool.workspace import Workspace

STEPS = 36
PERSON, AGENT = "person", "agent:codex"
NAMES = ["ferry.md", "plan.md", "tea/oolong.md", "tea/plan.md", "a [1] é.md"]
JOURNAL = "journal/2031-02-03.md"

_listeners: list[Callable[[str, tuple], None]] = []
_hooked = False


def _hear(event: str, arguments: tuple) -> None:
    is_step = _listeners and event in ("subprocess.Popen", "os.rename", "os.remove", "os.link")
    if is_step and threading.current_thread() is threading.main_thread():  # the others only read
        _listeners[-1](event, arguments)


@contextmanager
def at_step(number: int, action: Callable[[str, tuple], object]) -> Iterator[None]:
    """Run `action` just before the nth time that a process is started or a file is renamed or removed."""
    global _hooked
    if not _hooked:
        sys.addaudithook(_hear)
        _hooked = True
    steps = itertools.count(1)
    _listeners.append(lambda event, arguments: action(event, arguments) if next(steps) == number else None)
    try:
        yield
    finally:
        _listeners.pop()


def words(text: str) -> set[str]:
    """Each line, tag and value that the model writes holds one word that is used nowhere else."""
    return set(re.findall(r"\bw\d+\b", text))


def tree(root: Path) -> dict[str, bytes]:
    found = {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        found |= {Path(folder, n).relative_to(root).as_posix(): Path(folder, n).read_bytes() for n in names}
    return found


def git(folder: Path | str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=True).stdout


def blob_ids(files: dict[str, bytes]) -> dict[str, str]:
    return {path: hashlib.sha1(b"blob %d\0%b" % (len(raw), raw)).hexdigest() for path, raw in files.items()}


def committed(folder: Path | str, commit: str) -> dict[str, str]:
    entries = (line.split("\t") for line in git(folder, "ls-tree", "-rz", commit).decode().split("\0")[:-1])
    return {path: about.split()[2] for about, path in entries}


def words_in(files: dict[str, bytes]) -> set[str]:
    return words(b"\n".join(data for path, data in files.items() if path.endswith(".md")).decode())


def without(files: dict[str, bytes], paths: set[str]) -> dict[str, bytes]:
    return {path: data for path, data in files.items() if path not in paths}


def killed_at(step: int, action: Callable[[], object]) -> bool:
    """Run an action in a process that is killed at that step. False if it ended first."""
    if (child := os.fork()) == 0:
        try:
            with at_step(step, lambda *_: os.kill(os.getpid(), signal.SIGKILL)):
                action()
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL), "the process failed"
    return status != 0


class Heard(Reporter):
    def __init__(self) -> None:
        self.text = ""

    def notice(self, message: str) -> None:
        self.text += message + "\n"


@dataclass(frozen=True)
class Write:
    """What a command set out to change."""

    number: str
    actor: str
    changes: list[write.Change]

    def applied_to(self, files: dict[str, bytes]) -> dict[str, bytes]:
        result = files | {change.path: change.after for change in self.changes}
        return {path: data for path, data in result.items() if data is not None}

    def added_words(self) -> set[str]:
        pairs = (((change.after or b"").decode(), (change.before or b"").decode()) for change in self.changes)
        return {word for after, before in pairs for word in words(after) - words(before)}


@contextmanager
def watching_writes(hear: Callable[[Write], object]) -> Iterator[None]:
    """Tell of each deliberate write as it begins."""
    begin = Transaction.begin

    def watched(root, folder, commit, planned, case_moves):
        begun, intent = begin(root, folder, commit, planned, case_moves), commit.intent
        if not intent.automatic:
            copied = [write.Change(change.path, change.before, change.after) for change in planned]
            hear(Write(intent.command, intent.actor, copied))
        return begun

    with mock.patch.object(Transaction, "begin", watched):
        yield


class History:
    def __init__(self, seed: int, folder: Path) -> None:
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        self.written: set[str] = set()
        self.removed: set[str] = set()
        self.tally: Counter[str] = Counter()
        self.done: dict[Path, list[Write]] = {folder / name: [] for name in "abc"}  # what is left to undo
        self.told = folder / "write.pickle"  # how a process that will be killed tells of its write
        self.remote = str(folder / "remote.git")
        subprocess.run(["git", "init", "--quiet", "--bare", "--template=", self.remote], check=True)
        self.clones = [
            Workspace(folder / name, Settings(), Reporter(), lambda: datetime.now().astimezone())
            for name in "abc"
        ]
        first, second, third = self.clones
        for ws in (first, third):  # the third starts with a history of its own
            init.prepare(ws)
            self.add(ws)
        self.add(first)
        sync.sync(first, self.remote)
        init.clone(self.remote, second.root, Reporter(), interactive=False)
        sync.sync(third, self.remote)

    def word(self) -> str:
        self.written.add(word := f"w{next(self.numbers)}")
        return word

    def line(self) -> str:
        link = f" of [[{self.random.choice(NAMES[:4])[:-3]}]]" if self.random.random() < 0.4 else ""
        return f"Line {self.word()}{link} says {self.random.getrandbits(40):x}\n"

    def notes(self, ws: Workspace) -> list[str]:
        return sorted(path for path in tree(ws.root) if path.endswith(".md"))

    def save(self, ws: Workspace, path: str, text: str | None, editor: bool) -> None:
        """Write or delete a note, as an editor would or through memtool."""
        file = ws.root / path
        before = file.read_bytes() if file.exists() else None
        if not editor and self.random.random() < 0.25:
            change = write.Change(path, before, None if text is None else text.encode())
            try:
                with watching_writes(self.done[ws.root].append):
                    write.save(ws, [change], operation="update", message="Update")
            except ConflictError:  # the write first finished a killed sync, which changed this note
                self.written -= words(text or "") - words((before or b"").decode())
                return
        elif text is None:
            file.unlink()
        else:
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
        self.removed |= words((before or b"").decode()) - words(text or "")

    def add(self, ws: Workspace, editor: bool = False) -> None:
        if free := [name for name in NAMES if not (ws.root / name).exists()]:
            header = ""
            if self.random.random() < 0.8:
                header = f"---\ntags: [{self.word()}]\nstate: {self.word()}\n---\n"
            body = "".join(self.line() + "\n" * self.random.randrange(2) for _ in range(4))
            self.save(ws, self.random.choice(free), header + body, editor)

    def edit(self, ws: Workspace, editor: bool = False) -> None:
        if not (notes := self.notes(ws)):
            return
        path = self.random.choice(notes)
        lines = (ws.root / path).read_text().splitlines(keepends=True)
        start = lines.index("---\n", 1) + 1 if lines[:1] == ["---\n"] else 0
        at = self.random.randint(start, len(lines))
        kind = self.random.choice(["insert", "append", "replace", "replace", "cut", "tag", "state"])
        if kind == "tag" and start:
            lines[1] = re.sub(
                r"\[(w\d+, )?", lambda m: f"[{self.word()}, {self.random.choice([m[1] or '', ''])}", lines[1]
            )
        elif kind == "state" and start:
            lines[:start] = [
                re.sub(r"^state: .*", lambda _: f"state: {self.word()}", line) for line in lines[:start]
            ]
        elif kind == "append":
            lines.append(self.line())
        else:
            lines[at : at + (kind != "insert")] = [] if kind == "cut" else [self.line()]
        self.save(ws, path, "".join(lines), editor)

    def jot(self, ws: Workspace, editor: bool = False) -> None:
        file = ws.root / JOURNAL
        text = file.read_text() if file.exists() else "# 2031-02-03\n"
        self.save(ws, JOURNAL, f"{text}\n## 1{self.random.randrange(5)}:00 Topic\n{self.line()}", editor)

    def move(self, ws: Workspace) -> None:
        free = [name for name in [*NAMES, "old/moved.md", "moved.md"] if not (ws.root / name).exists()]
        if free and (notes := self.notes(ws)):
            target = ws.root / self.random.choice(free)
            target.parent.mkdir(exist_ok=True)
            (ws.root / self.random.choice(notes)).rename(target)

    def delete(self, ws: Workspace) -> None:
        if notes := self.notes(ws):
            self.save(ws, self.random.choice(notes), None, editor=False)

    def settle(self, ws: Workspace) -> None:
        with write.lock(ws):
            if found := clashes.clashes(ws):
                clash, keep = self.random.choice(found), self.random.choice(["ours", "theirs", "both"])
                dropped = {"ours": clash.theirs, "theirs": clash.ours}.get(keep) or ""
                if clash.kind == "deletion":  # the notice goes too, with whatever was written into it
                    dropped += (ws.root / clash.copy).read_text()
                with watching_writes(self.done[ws.root].append):
                    clashes.settle_clash(ws, clash.id, keep)
                self.removed |= words(dropped)

    def commit(self, ws: Workspace) -> None:
        assert commit_edits(ws).blocked is None

    def sync(self, ws: Workspace, disturbed: bool = False) -> None:
        result = sync.sync(ws, allow_deletions=True)
        assert not result.held, result.held
        assert result.commit
        held = self.on_remote(result.commit)
        assert disturbed or held == blob_ids(tree(ws.root)), "it said Synced, and the remote lacks something"
        self.tally["syncs"] += 1

    def on_remote(self, commit: str) -> dict[str, str]:
        assert git(self.remote, "for-each-ref", "--contains", commit), "the remote lacks the commit"
        return committed(self.remote, commit)

    def status(self, ws: Workspace) -> None:
        if backup.backup_state(ws).summary.startswith("Backed up"):
            held = self.on_remote(git(ws.root, "rev-parse", "HEAD").decode().strip())
            assert held == blob_ids(tree(ws.root)), "it said Backed up, and the remote lacks something"
            self.tally["backed up"] += 1

    def killed_sync(self, ws: Workspace) -> None:
        killed = killed_at(self.random.randint(1, 48), lambda: self.sync(ws))
        self.tally["killed syncs" if killed else "syncs"] += 1
        self.status(ws)

    def disturbed_sync(self, ws: Workspace) -> None:
        """An editor saves, or another clone syncs, in the middle of a sync."""

        def disturb(event: str, arguments: tuple) -> None:
            # No program can see a save that falls between its last look at a note and its next system call.
            if event != "subprocess.Popen" and any(str(name).endswith(".md") for name in arguments):
                return
            if self.random.random() < 0.3:
                other = self.random.choice([clone for clone in self.clones if clone is not ws])
                self.edit(other, editor=True)
                self.sync(other)
                self.tally["raced"] += 1
            else:
                for _ in range(3):
                    self.random.choice([self.edit, self.edit, self.jot, self.add])(ws, editor=True)
                self.tally["saved into"] += 1

        with at_step(self.random.randint(1, 36), disturb):
            self.sync(ws, disturbed=True)

    def choose_command(self, ws: Workspace) -> tuple[str, Callable[[Vault], object]]:
        """An actor and what it runs. Whatever the command needs is first saved as by an editor."""
        kind = self.random.choice(["move", "move", "import", "consolidate", "remember"])
        movable = [
            path for path in self.notes(ws) if path != JOURNAL and not merge_trees.parse_copy_name(path)
        ]
        if kind == "move" and movable:
            source, target = self.random.choice(movable), f"moved/{self.random.getrandbits(24):x}"
            return PERSON, lambda vault: vault.move(source, target)
        if kind == "import":
            rows = [{"memory": self.unwritten_line()} for _ in range(self.random.randint(2, 5))]
            export = json.dumps({"results": rows}).encode()
            return PERSON, lambda vault: vault.import_notes(io.BytesIO(export), format="mem0")
        if kind == "consolidate":
            for line in (self.line(), self.line()):
                for _ in range(2):
                    file = ws.root / f"fact-{self.random.getrandbits(24):x}.md"
                    file.write_text(f"---\ntype: fact\ntitle: Twin\nconfidence: 0.8\n---\n{line}")
            return PERSON, lambda vault: vault.consolidate()
        line, title = self.unwritten_line(), f"Fact {self.random.getrandbits(24):x}"
        return self.random.choice([PERSON, AGENT]), lambda vault: vault.remember(line, title=title)

    def unwritten_line(self) -> str:
        """Its word counts as written once a command has saved it."""
        return f"Fact {self.random.getrandbits(40):x} is that w{next(self.numbers)} holds"

    def ready(self, ws: Workspace) -> dict[str, bytes]:
        """The files, once any killed sync has been finished."""
        with write.lock(ws):
            return tree(ws.root)

    def account(self, before: dict[str, bytes], after: dict[str, bytes]) -> None:
        assert words_in(before) <= words_in(after), "a command dropped a line"
        self.written |= words_in(after)

    @contextmanager
    def hindered_git(self, ws: Workspace) -> Iterator[None]:
        """Now and then git is locked, refuses every commit, or ignores new notes."""
        hindrances = {"index.lock": "", "hooks/pre-commit": "#!/bin/sh\nexit 1\n", "info/exclude": "*.md\n"}
        if self.random.random() < 0.65:
            yield
            return
        name = self.random.choice(list(hindrances))
        (file := ws.root / ".git" / name).parent.mkdir(exist_ok=True)
        file.write_text(hindrances[name])
        file.chmod(0o755)
        os.utime(file, (0, 0))
        yield
        file.unlink()

    def run_aloud(self, ws: Workspace, actor: str, action: Callable[[Vault], object]) -> list[Write]:
        """Run a command to its end, and check that it tells of whatever it did not commit."""
        heard, writes = Heard(), list[Write]()
        with watching_writes(writes.append):
            try:
                action(Vault(ws.root, actor=actor, reporter=heard))
            except write.CommitError as error:
                heard.notice(str(error))
        if writes:
            on_disk, in_git = blob_ids(tree(ws.root)), committed(ws.root, "HEAD")
            if any(on_disk.get(change.path) != in_git.get(change.path) for change in writes[0].changes):
                assert "not committed" in heard.text, "a write was silently left uncommitted"
                self.tally["uncommitted"] += 1
        return writes

    def command(self, ws: Workspace) -> None:
        self.ready(ws)
        actor, action = self.choose_command(ws)
        before = tree(ws.root)
        with self.hindered_git(ws):
            self.done[ws.root] += self.run_aloud(ws, actor, action)
        self.account(before, tree(ws.root))
        self.tally["commands"] += 1

    def kill(self, ws: Workspace, actor: str, action: Callable[[Vault], object]) -> Write | None:
        """Kill a command at a random step of its write, and perhaps the next command too."""
        step = self.random.randint(1, 18)

        def arm(write: Write) -> None:
            self.told.write_bytes(pickle.dumps(write))
            steps = itertools.count(1)
            _listeners[-1] = lambda *_: next(steps) == step and os.kill(os.getpid(), signal.SIGKILL)

        def child() -> None:
            with watching_writes(arm), suppress(MemtoolError):
                action(Vault(ws.root, actor=actor))

        self.told.unlink(missing_ok=True)
        self.tally["killed commands"] += killed_at(0, child)
        if self.random.random() < 0.25:
            killed_at(self.random.randint(1, 6), lambda: Vault(ws.root))
        return pickle.loads(self.told.read_bytes()) if self.told.exists() else None

    def ended_whole(self, ws: Workspace, write: Write, before: dict[str, bytes], saves: int = 0) -> bool:
        """Let an editor save some of a killed write's notes, and a reading command find what is left."""
        present = [c.path for c in write.changes if c.path.endswith(".md") and (ws.root / c.path).exists()]
        edited, typed = set(self.random.sample(present, min(saves, len(present)))), set()
        for path in sorted(edited):
            with open(ws.root / path, "a") as file:
                file.write(line := self.line())
            typed |= words(line)
        Vault(ws.root)
        after = tree(ws.root)
        assert not [path for path in after if path.endswith(TEMPORARY_SUFFIX)], "temporary files are left"
        assert typed <= words_in(after), "an editor's save was overwritten"
        edited |= {
            path for path in after if path not in before and merge_trees.parse_copy_name(path) and saves > 1
        }
        absent, whole = without(before, edited), without(write.applied_to(before), edited)
        assert without(after, edited) in (absent, whole), "a killed write is half done"
        is_whole = without(after, edited) == whole
        self.tally["whole" if is_whole else "absent"] += 1
        return is_whole

    def killed_command(self, ws: Workspace) -> None:
        self.ready(ws)
        actor, action = self.choose_command(ws)
        before = tree(ws.root)
        if write := self.kill(ws, actor, action):
            self.ended_whole(ws, write, before, saves=self.random.choice([0, 0, 1, 2]))
            self.done[ws.root].append(write)
        self.account(before, tree(ws.root))
        if self.random.random() < 0.3:
            self.undo(ws)

    def undo(self, ws: Workspace) -> None:
        before, done = self.ready(ws), self.done[ws.root]
        actor = AGENT if self.random.random() < 0.15 else PERSON
        own = [write for write in done if actor in (PERSON, write.actor)]
        revision = None
        try:
            number = Vault(ws.root, actor=actor).undo(dry_run=True).undone.command
            assert own and number == own[-1].number, "undo chose another command than the last"
            assert len({write.actor for write in own}) == 1, "undo did not ask whose command was meant"
        except AmbiguousUndoError as doubt:
            last_of_each = {write.actor: write.number for write in own}
            assert {event.command for event in doubt.candidates} == set(last_of_each.values())
            chosen = self.random.choice(doubt.candidates)
            revision, number = chosen.commit, chosen.command
            self.tally["undos that asked"] += 1
        except MemtoolError:
            number = None
        if number is None or not self.try_undo(ws, actor, revision, before):
            assert tree(ws.root) == before, "an undo that was refused changed something"
            self.tally["undos refused"] += 1
            return
        done.remove(write := next(write for write in done if write.number == number))
        after = tree(ws.root)
        if all(before.get(change.path) == change.after for change in write.changes):
            back = all(after.get(change.path) == change.before for change in write.changes)
            assert back, "undo did not put back what the command had changed"
        changed = {path: data for path, data in before.items() if after.get(path) != data}
        gone = words_in(changed) - words_in({path: after.get(path, b"") for path in changed})
        assert words_in(before) - words_in(after) <= write.added_words(), "undo took more than the command"
        self.removed |= gone & write.added_words()
        self.tally["undone"] += 1

    def try_undo(self, ws: Workspace, actor: str, revision: str | None, before: dict[str, bytes]) -> bool:
        if self.random.random() < 0.25:
            write = self.kill(ws, actor, lambda vault: vault.undo(revision))
            return write is not None and self.ended_whole(ws, write, before)
        try:
            return bool(self.run_aloud(ws, actor, lambda vault: vault.undo(revision)))
        except MemtoolError:
            return False

    def play(self) -> None:
        weights = {
            self.edit: 12,
            self.add: 3,
            self.jot: 3,
            self.move: 2,
            self.delete: 2,
            self.settle: 1,
            self.commit: 1,
            self.sync: 2,
            self.killed_sync: 2,
            self.disturbed_sync: 2,
            self.status: 1,
            self.command: 3,
            self.killed_command: 3,
            self.undo: 3,
        }
        for action in self.random.choices(list(weights), list(weights.values()), k=STEPS):
            action(self.random.choice(self.clones))
        for ws in (*self.clones, *self.clones[:2]):
            self.sync(ws)
        self.status(self.clones[0])

    def check(self) -> None:
        first, *others = (tree(ws.root) for ws in self.clones)
        assert others == [first, first], "the trees differ"
        for ws in self.clones:
            assert not ws.repository.status().edits, "something is not committed"
        texts = {path: data.decode() for path, data in first.items() if path.endswith(".md")}
        for path, text in texts.items():
            assert not re.search(r"(?m)^(<{7}|={7}|>{7})", text), f"{path} holds conflict markers"
            if text.startswith("---\n"):
                header = text.split("---\n")[1]
                keys = re.findall(r"(?m)^(\w+):", header)
                assert list(yaml.safe_load(header) or {}) == keys, f"{path} has a broken header"
            assert text.count("---\n") == 2 * text.startswith("---\n"), f"{path} has a stray header"
        lost = self.written - self.removed - words("\n".join(texts.values()))
        assert not lost, f"lost: {sorted(lost)}"
        self.tally["clashes left"] += len(clashes.find_copies(self.clones[0]))
        self.tally["lines checked"] += len(self.written - self.removed)


def run(seed: int, folder: Path) -> Counter[str]:
    """Play and check one history in an empty folder."""
    history = History(seed, folder.resolve())
    history.play()
    history.check()
    return history.tally


def isolate(home: str) -> None:
    """Most of the time goes in starting git, which a short environment and no housekeeping make cheaper."""
    path = os.pathsep.join([os.path.dirname(shutil.which("git") or ""), os.defpath])
    temporary = tempfile.gettempdir()
    os.environ.clear()
    os.environ.update(HOME=home, PATH=path, TMPDIR=temporary, GIT_CONFIG_NOSYSTEM="1", GIT_TEMPLATE_DIR="")
    os.environ.update(MEMTOOL_MODEL="none", OPENBLAS_NUM_THREADS="1")
    Path(home, ".gitconfig").write_text("[receive]\nautogc = false\n[maintenance]\nauto = false\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000)
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for seed in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as folder:
            isolate(folder)
            try:
                total += run(seed, Path(folder)) + Counter(passed=1)
            except Exception:  # noqa: BLE001 - whatever it is, the other seeds should still run
                total["failed"] += 1
                print(f"seed {seed} FAILED\n{traceback.format_exc()}")
        print(f"through seed {seed}: {dict(sorted(total.items()))}", flush=True)
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
