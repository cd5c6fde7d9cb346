"""The index follows the disk, whatever happens to either."""

import errno
import os
import random
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from memtool import Vault, files, locations
from memtool.index import build, reconcile, scanner, segment
from memtool.notes import terms
from tests.conftest import MEMTOOL
from tests.models.tiny import write_tiny_model

WORDS = ["car", "automobile", "doctor", "physician", "bread", "loaf", "kiln", "clay", "glaze", "cone"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs symlinks and signals")


def found(vault, query):
    return sorted(hit.id for hit in vault.recall(query, limit=100))


def cache(folder):
    return Path(locations.cache_folder(str(folder)))


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_results_equal_those_of_a_fresh_build(seed, write, folder, tmp_path, monkeypatch):
    write_tiny_model(tmp_path / "model", [WORDS[at : at + 2] for at in range(0, len(WORDS), 2)])
    monkeypatch.setenv("MEMTOOL_MODEL", str(tmp_path / "model") if seed else "none")
    monkeypatch.setattr(reconcile, "_SMALL", 3)
    monkeypatch.setattr(reconcile, "_LARGE", 12 if seed == 3 else 3000)
    monkeypatch.setattr(segment, "_FEW_TERMS", 100)  # so that segments come with and without a hash table
    chance, now = random.Random(seed), datetime(2030, 1, 1, tzinfo=UTC)

    def words(most):
        return " ".join(chance.choices(WORDS, k=chance.randint(1, most)))

    def path():
        name = chance.choice([*WORDS, "2026-01-01", "2026-01-02"])
        return f"{chance.choice(['', 'a/', 'a/journal/'])}{name}.md"

    def text():
        parts = (f"## 0{hour}:00 {words(2)}\n{words(30)} [[{words(1)}]] #{words(1)}\n" for hour in range(3))
        return chance.choice([words(5), "".join(parts), "---\na: b: c\n---\nkiln", "", b"\0\1\2\3" * 9])

    def answers(vault, queries):
        return [vault.recall(query, explain=True, count_use=False) for query in queries], vault.doctor()

    kept = Vault(folder, clock=lambda: now)
    for step in range(60):
        for _ in range(chance.randint(1, 4)):
            action, existing = chance.random(), sorted(folder.rglob("*.md"))
            if action < 0.65 or not existing:
                write(path(), text())
            elif action < 0.8:
                chance.choice(existing).unlink()
            elif action < 0.95:
                source = chance.choice(existing)
                target = folder / chance.choice([path(), f"b/{source.name}"])
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
            else:
                chance.choice(existing).touch()
        queries = [words(3), f'"{words(2)}"', ""]
        incremental = answers(chance.choice([kept, Vault(folder, clock=lambda: now)]), queries)
        if step % 6 == 5:
            with monkeypatch.context() as patch:
                patch.setenv("XDG_CACHE_HOME", str(tmp_path / f"fresh-{step}"))
                assert incremental == answers(Vault(folder, clock=lambda: now), queries)
    assert len(list(cache(folder).rglob("*.segment"))) <= (8 if seed == 3 else 5)


def test_an_edit_that_keeps_size_and_mtime_is_seen(write, folder):
    file, vault = write("a.md", "kiln"), Vault(folder)
    before = file.stat()
    assert found(vault, "kiln") == ["a"]
    file.write_text("clay")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (found(vault, "kiln"), found(vault, "clay")) == ([], ["a"])


def test_touched_and_moved_files_are_not_indexed_again(write, folder):
    write("x/a.md", "kiln")
    write("b.md", "clay")
    found(Vault(folder), "kiln")
    segments = set(cache(folder).rglob("*.segment"))
    (folder / "x").rename(folder / "y")
    (folder / "b.md").touch()
    assert found(Vault(folder), "kiln clay") == ["b", "y/a"]
    assert set(cache(folder).rglob("*.segment")) == segments


def test_ignored_hidden_and_editor_files_are_left_out(write, folder):
    skipped = ".obsidian/a.md .trash/a.md .a.md ~$a.md a.md~ a.md.swp"
    skipped += " node_modules/a.md build/a.md x/draft-1.md t/a.md"
    for path in [*skipped.split(), "x/draft-keep.md", "draft-2.md", "UPPER.MD"]:
        write(path, "kiln")
    write(".gitignore", "\ufeffbuild/\r\n!\r\n")
    write("x/.gitignore", "draft-*\n!draft-keep.md\n")
    write("memtool.toml", 'ignore = ["/t"]')
    assert found(Vault(folder), "kiln") == ["UPPER", "draft-2", "x/draft-keep"]
    write(".gitignore", "draft-2.md")
    assert found(Vault(folder), "kiln") == ["UPPER", "build/a", "x/draft-keep"]


@pytest.mark.parametrize("seed", range(10))
def test_ignore_rules_mean_what_they_mean_to_git(write, folder, seed):
    chance = random.Random(seed)
    folders, names = ["", "x/", "x/y/", "y/", "my box/"], ["a.md", "ab.md", "b.md", "#c.md", "d e.md"]
    for path in (above + name for above in folders for name in names):
        write(path, "kiln")
    rules = [
        "a*",
        "?.md",
        "/b.md",
        "x/y",
        "**/y/",
        "[ab].md",
        "\\#c.md",
        "#c.md",
        "d e.md  ",
        "my box/",
        "zzz",
    ]
    rules += ["x/*.md", "!ab.md", "!x/a.md", "*b.md", "y/**/a.md"]
    for above in ("", "x/"):
        write(f"{above}.gitignore", "\n".join(chance.sample(rules, 3)))
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard", "*.md"], cwd=folder)
    assert {note.path for note in Vault(folder).list(limit=0)} == set(listed.decode().split("\0")[:-1])


@posix
def test_bad_files_get_one_warning_each_and_the_rest_works(write, folder, tmp_path, notices):
    write("yaml.md", "---\nok: 1\ntitle: Cache: eviction\n---\nkiln")
    write("unclosed.md", "---\ntitle: x\nkiln")
    write("binary.md", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1kiln")
    write("huge.md", b"kiln " * 2_200_000)
    for name in ("utf-16", "utf-16-le", "utf-8-sig", "latin-1"):
        write(f"{name}.md", "---\r\ntags: [café]\r\n---\r\nkiln crème\r\n".encode(name))
    (tmp_path / "outside.md").write_text("kiln")
    (folder / "out.md").symlink_to(tmp_path / "outside.md")
    (folder / "loop.md").symlink_to("loop.md")
    (folder / "again").symlink_to(folder)
    os.mkfifo(folder / "pipe.md")
    before = {file: file.lstat().st_mtime_ns for file in folder.iterdir()}
    encoded = ["latin-1", "utf-16", "utf-16-le", "utf-8-sig"]
    for _ in range(2):
        assert found(Vault(folder, reporter=notices), "kiln") == sorted([*encoded, "unclosed", "yaml"])
    assert sorted(line.split(":")[0] for line in notices.lines) == [
        f"{name}.md" for name in ("binary", "huge", "loop", "out", "unclosed", "yaml")
    ]
    assert any(line.startswith("yaml.md:3: ") for line in notices.lines)
    assert {hit.id: hit.text for hit in Vault(folder).list(tags="café")} == dict.fromkeys(
        encoded, "kiln crème"
    )
    assert before == {file: file.lstat().st_mtime_ns for file in folder.iterdir()}


def test_an_unreadable_folder_is_not_taken_for_an_empty_one(write, folder, notices, monkeypatch):
    write("shut/a.md", "kiln")
    vault, scandir = Vault(folder, reporter=notices), os.scandir
    assert found(vault, "kiln") == ["shut/a"]

    def refusing(path):  # permissions do not stop root
        if "shut" in str(path):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    write("b.md", "kiln")
    assert found(vault, "kiln") == found(vault, "kiln") == ["b", "shut/a"]
    assert [line[:21] for line in notices.lines] == ["shut/: cannot be read"]


@pytest.mark.parametrize("target", ["*.segment", "manifest"])
@pytest.mark.parametrize("damage", ["halve", "scramble", "delete"])
def test_a_damaged_index_is_rebuilt(write, folder, cli, target, damage):
    write("a.md", "kiln")
    found(Vault(folder), "kiln")
    file = next(cache(folder).rglob(target))
    data = file.read_bytes()
    file.unlink()
    if damage != "delete":
        file.write_bytes(
            data[: len(data) // 2] if damage == "halve" else random.Random(0).randbytes(len(data))
        )
    assert cli("recall", "kiln", "--json").data["results"][0]["id"] == "a"
    assert cli("recall", "kiln").stderr == ""


def test_a_change_of_model_is_followed(write, folder, tmp_path, monkeypatch):
    write("a.md", "car")
    write("b.md", "bread")
    assert found(Vault(folder), "automobile") == []
    monkeypatch.setenv("MEMTOOL_MODEL", str(tmp_path / "model"))
    for meant, id in (("car", "a"), ("bread", "b")):
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        write_tiny_model(tmp_path / "model", [["automobile", meant], [({"car", "bread"} - {meant}).pop()]])
        assert Vault(folder).recall("automobile")[0].id == id


def test_answers_are_fresh_while_another_process_holds_the_index(write, folder, cli):
    write("a.md", "kiln")
    found(Vault(folder), "kiln")
    with files.locked(cache(folder) / "index.lock", 1):
        write("b.md", "kiln")
        assert len(cli("recall", "kiln", "--json").data["results"]) == 2
    assert found(Vault(folder), "kiln") == ["a", "b"]


@posix
def test_recall_works_when_the_disk_takes_no_more(write, folder):
    import resource

    write("a.md", "kiln")
    done = subprocess.run(
        [MEMTOOL, "recall", "kiln", "--paths", "--vault", folder],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert done.stdout.endswith("a.md\n")
    assert "index cannot be saved" in done.stderr


@posix
def test_killing_an_index_pass_loses_nothing(write, folder):
    for number in range(1500):
        write(f"{number}.md", f"# Note\n\nkiln n{number} " + "clay " * 200)
    process = subprocess.Popen([MEMTOOL, "index", "--vault", folder], stderr=subprocess.DEVNULL)
    while not any(cache(folder).rglob("manifest")) and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -9
    vault = Vault(folder)
    assert vault.list().total == 1500
    assert found(vault, "n1499") == ["1499"]


def test_the_hash_table_holds_every_term_and_no_other(write, folder, monkeypatch):
    monkeypatch.setattr(segment, "_FEW_TERMS", 0)
    # The first two have the same CRC-32.
    write("a.md", " ".join(["plumless buckeroo buckeroo 记忆", *(f"w{number}" for number in range(3000))]))
    (saved,) = Vault(folder).workspace.snapshot().columns.segments
    batch = saved.batch()
    for number, term in enumerate(batch.vocabulary):
        postings = saved.postings(term)
        assert postings.number == number
        assert postings.counts.sum() == (batch.lists["terms"].values == number).sum()
    assert not any(saved.postings(f"x{number}") for number in range(3000))


def test_searching_and_small_edits_do_not_import_whoosh(write, folder):
    write("a.md", "".join(f"## {n}\n\n{'kiln clay ' * 40}\n" for n in range(300)))
    Vault(folder).index()
    write("b.md", "kiln")
    script = "import sys, memtool; print(len(memtool.Vault(sys.argv[1]).recall('kiln')), *sys.modules)"
    count, *modules = subprocess.check_output([sys.executable, "-c", script, folder], text=True).split()
    assert count == "2"
    assert not {"whoosh", "urllib.request", "httpx2", "sqlite3"} & set(modules)


def test_an_index_built_on_several_cores_answers_the_same(folder, write, cli, tmp_path, monkeypatch):
    chance = random.Random(0)
    for number in range(400):  # enough text for three batches
        words = " ".join(f"w{chance.randrange(3000)}x" for _ in range(800))
        write(f"{number}.md", f"note{number}x {words}")
    query = "note3x note200x note399x w17x"
    found = cli("recall", query, "--json").data["results"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    monkeypatch.setattr(reconcile, "usable_cores", lambda: 1)
    alone = Vault(folder).recall(query)
    assert [(hit["id"], hit["score"]) for hit in found] == [(hit.id, hit.score) for hit in alone]
    assert {hit["id"] for hit in found[:3]} == {"3", "200", "399"}


def test_one_command_scans_once_whichever_snapshots_it_asks_for(write, folder, monkeypatch):
    write("a.md", "kiln")
    found(Vault(folder), "kiln")
    write("b.md", "kiln")
    ws, scans, scan = Vault(folder).workspace, [], scanner.scan
    monkeypatch.setattr(scanner, "scan", lambda *given: scans.append(given) or scan(*given))
    with ws.one_scan():
        assert ws.keeper.paths_if_far_behind(ws.settings) == []
        assert ws.keyword_snapshot().paths == ws.snapshot().paths == ["a.md", "b.md"]
    assert len(scans) == 1
    write("c.md", "kiln")
    assert ws.keyword_snapshot().paths == ["a.md", "b.md", "c.md"]


@pytest.mark.parametrize("seed", range(5))
def test_numbered_terms_are_those_of_each_word_in_order(seed):
    chance = random.Random(seed)
    chunks = [*WORDS, "Cars,", "the", "...", "fetchUserName", "ERR_CONN-42", "记忆力", "Café"]
    passages = [
        (" ".join(chance.choices(chunks, k=chance.randrange(5))), ["haus", "baum"][: chance.randint(0, seed)])
        for _ in range(20)
    ]
    rows, vocabulary = build._numbered_terms(passages)
    assert [[vocabulary[number] for number in rows.row(row)] for row in range(20)] == [
        [*map(terms.term, terms.split_words(text)), *stems] for text, stems in passages
    ]
