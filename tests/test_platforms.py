"""What macOS and Windows do differently, imitated at the system call."""

import errno
import json
import os
import sys
import time
import types
from pathlib import Path

import pytest

from memtool import MemtoolError, Vault, files, locations
from memtool.agents import hooks
from memtool.code import concerns
from memtool.errors import explain
from memtool.index import keeper
from memtool.learning import events
from memtool.watch import service
from tests.models.tiny import write_tiny_model

imitates_macos = pytest.mark.skipif(sys.platform == "win32", reason="macOS is imitated with POSIX calls")


@pytest.fixture
def platform(monkeypatch):
    """Change the system that one module believes it is on."""
    return lambda module, name: monkeypatch.setattr(module, "sys", types.SimpleNamespace(platform=name))


@pytest.fixture
def memories(home, monkeypatch):
    """`~/Memories`, on a disk that finds it under any letter case."""
    real = home.resolve() / "Memories"
    real.mkdir()

    def ignoring_case(call):
        def ask(path, *arguments, **options):
            is_it = isinstance(path, str | Path) and str(path).lower() == str(real).lower()
            return call(real if is_it else path, *arguments, **options)

        return ask

    for name in ("access", "lstat"):
        monkeypatch.setattr(os, name, ignoring_case(getattr(os, name)))
    return real


def test_every_spelling_of_a_vault_has_one_lock(memories):
    states = {Vault(name).workspace.state for name in (None, "~/memories", "~/MEMORIES", memories)}
    assert states == {Path(locations.state_folder(str(memories)))}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a disk that tells letter cases apart")
def test_folders_that_differ_in_case_stay_two_vaults(home):
    names = [str(home.resolve() / name) for name in ("notes", "NOTES", "Notes")]
    for name in names[:2]:
        os.mkdir(name)
    assert [locations.find_vault(name) for name in names] == names


@imitates_macos
@pytest.mark.parametrize("both_were_used", [False, True])
def test_state_kept_under_another_spelling_is_taken_over(memories, both_were_used):
    earlier = Path(locations.state_folder(str(memories.with_name("memories"))))
    state = Path(locations.state_folder(str(memories)))
    files.write_atomically(earlier / "rescued" / "note.md", b"unsaved text")
    files.write_atomically(earlier / "machine", b"first")
    if both_were_used:
        files.write_atomically(state / "machine", b"second")
    locations.find_vault("~/memories")
    assert (state / "rescued" / "note.md").read_bytes() == b"unsaved text"
    assert (state / "machine").read_bytes() == (b"second" if both_were_used else b"first")
    assert files.read_if_present(earlier / "machine") == (b"first" if both_were_used else None)


@imitates_macos
def test_a_launchd_agent_named_after_another_spelling_is_found(memories):
    earlier = service.install(memories, dry_run=True, platform="darwin")
    file = earlier.file.with_stem("memtool.watch.0123456789abcdef")
    files.write_atomically(file, earlier.text.encode())
    file.with_stem("memtool.watch.0").write_text("<?xml damaged")
    assert service.uninstall(memories, dry_run=True, platform="darwin").file == file
    assert service.uninstall(memories.parent, dry_run=True, platform="darwin").file != file


def test_an_edit_counts_as_a_change_where_ctime_is_the_time_of_creation(platform):
    platform(concerns, "win32")
    assert concerns.changed_at(types.SimpleNamespace(st_ctime_ns=1, st_mtime_ns=2)) == 2


@imitates_macos
@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_empties_the_drives_cache_around_a_rename(tmp_path, monkeypatch, platform, is_supported):
    file, seen = tmp_path / "note.md", []
    file.write_bytes(b"old")

    def fcntl(descriptor, command):
        if not is_supported:
            raise OSError(errno.ENOTSUP, "not supported")
        seen.append((command, file.read_bytes()))

    platform(files, "darwin")
    monkeypatch.setitem(sys.modules, "fcntl", types.SimpleNamespace(fcntl=fcntl, F_FULLFSYNC="full"))
    monkeypatch.setattr(os, "fsync", lambda descriptor: seen.append(("plain", file.read_bytes())))
    files.write_atomically(file, b"new")
    kind = "full" if is_supported else "plain"
    assert seen == [("plain", b"old"), (kind, b"old"), (kind, b"new")]


@pytest.fixture
def hold_open(monkeypatch, platform):
    """Refuse to replace or delete a file so many times, as Windows does while a program reads it."""

    def hold(file, times):
        refusals = iter(range(times))

        def refusing(call):
            def change(*paths, **options):
                if paths[-1] == file and next(refusals, None) is not None:
                    raise PermissionError(errno.EACCES, "Access is denied", str(paths[0]))
                return call(*paths, **options)

            return change

        for name in ("replace", "unlink"):
            monkeypatch.setattr(os, name, refusing(getattr(os, name)))
        platform(files, "win32")
        monkeypatch.setattr(files, "_try_lock", lambda descriptor: True)

    return hold


def test_windows_waits_for_the_reader_of_a_note(folder, write, hold_open):
    file, vault = write("tea.md", "Green.\n"), Vault(folder)
    hold_open(file, 3)
    vault.update("tea", "Black.")
    assert "Black." in file.read_text()
    hold_open(file, 3)
    vault.move("tea", "drinks/tea")
    assert not file.exists() and "Black." in (folder / "drinks" / "tea.md").read_text()


def test_a_file_that_stays_open_is_named_and_nothing_changes(folder, write, hold_open, monkeypatch):
    file = write("tea.md", "Green.\n")
    monkeypatch.setattr(files, "_IN_USE_SECONDS", 0)
    hold_open(file, 10**6)
    for change in (lambda: Vault(folder).move("tea", "coffee"), lambda: files.write_atomically(file, b"")):
        with pytest.raises((MemtoolError, OSError)) as raised:
            change()
        assert f"{file}: it is read-only, or open in another program" in explain(raised.value)
        assert [path.name for path in folder.iterdir() if path.is_file()] == ["tea.md"]
        assert file.read_text() == "Green.\n"


def test_a_hook_answers_without_reading_a_large_tokenizer(folder, write, tmp_path, monkeypatch):
    write("oven.md", "---\nmemory: true\n---\n# The small oven\n\nThe small oven runs twenty degrees hot.\n")
    write("kiln.md", "---\nmemory: true\n---\n# Kiln\n\nGlaze firing takes nine hours.\n")
    monkeypatch.setenv("MEMTOOL_MODEL", str(write_tiny_model(tmp_path / "model", [["oven"], ["kiln"]])))
    Vault(folder).index()
    monkeypatch.setattr(keeper, "_SLOW_TOKENIZER_BYTES", 0)
    monkeypatch.setattr(keeper, "require_tokenizers", lambda: pytest.fail("the model was used"))
    payload = json.dumps({"session_id": "s", "prompt": "how many degrees hot does the small oven run?"})
    request = events.SEPARATOR.join(["prompt", "claude", "", str(time.time() + 600), payload])
    assert "twenty degrees" in hooks.answer(Vault(folder, offline=True), request, is_cold=True)
