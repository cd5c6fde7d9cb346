"""What goes into git, and that only what the remote holds is called backed up."""

import json
import os
import subprocess
import sys

import pytest

from memtool import MemtoolError, Vault, policy
from memtool.git import process, screening
from memtool.operations import init
from memtool.recall import usage

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs shell scripts")


def sync(*clones):
    return [clone.vault.sync() for clone in clones][-1]


def everything_at(remote, clone):
    return clone.git("-C", remote, "log", "-p", "--all")


def words_at_head(clone):
    return clone.git("grep", "-h", "", "HEAD").lower() + " ".join(clone.tracked())


def test_only_notes_attachments_and_settings_are_committed_until_the_user_adds_more(machine, remote):
    a = machine("a", prepare=False)
    wanted = {"tea.md", "img/Map.PNG", "board.canvas", "scan.pdf", "vendor/acme.md", "empty/.gitkeep"}
    others = {".netrc", ".pgpass", ".envrc", "prod.env", "Passwords.csv", "vault.kdbx", "keys/id_rsa"}
    inside = {"app/node_modules/x/README.md", "app/node_modules/x/a.png", "py/pyvenv.cfg", "py/lib/NEWS.md"}
    for path in wanted | others | inside | {".aws/notes.md"}:
        a.save(path, "text\n" if path in wanted else "swordfish\n")
    init.prepare(a.ws)
    result = a.vault.sync(str(remote))
    assert "swordfish" not in everything_at(remote, a)
    assert wanted <= a.tracked()
    assert {held.path for held in result.held} == others | {"app/node_modules/", "py/", ".aws/"}
    assert a.vault.backup_state().summary.startswith("Not backed up (10 files held back)")

    a.git("add", "Passwords.csv")
    assert sync(a).committed == ("Passwords.csv",)
    a.save("Passwords.csv", "edited\n")
    assert sync(a).committed == ("Passwords.csv",)
    (a.root / "Passwords.csv").rename(a.root / "old.csv")
    assert set(sync(a).committed) == {"Passwords.csv", "old.csv"}
    assert a.git("diff", "--cached") == ""


@pytest.fixture
def code(machine, remote):
    """A clone of source code, with an edit that is not committed."""
    clone = machine("code", prepare=False)
    clone.git("init", "--initial-branch=main")
    clone.save("a.py", "print(1)\n")
    clone.save("README.md", "A program.\n")
    clone.git("add", ".")
    clone.git("commit", "-m", "Start")
    clone.git("remote", "add", "origin", remote)
    clone.git("push", "-u", "origin", "main")
    clone.save("a.py", "print('half done')\n")
    return clone


def test_a_clone_of_code_is_left_alone_until_the_user_opts_in(code, remote):
    head, config = code.git("rev-parse", "HEAD"), code.read(".git/config")
    init.prepare(code.ws)
    code.write("tea.md", "oolong\n")
    with pytest.raises(MemtoolError, match=r"source code.*git\.enclosing true"):
        sync(code)
    assert code.vault.commit_edits().blocked
    assert (code.git("rev-parse", "HEAD"), code.read(".git/config")) == (head, config)
    assert set(code.tree()) == {"a.py", "README.md", "tea.md", "memtool.toml"}
    code.vault.config("git.enclosing", True)
    code.open().sync()
    assert "oolong" in everything_at(remote, code)


def test_a_vault_does_not_turn_into_code_by_tracking_a_script(a, b, machine, remote):
    a.save("tidy.py", "print(1)\n")
    a.git("add", "tidy.py")
    sync(a)
    assert machine("c", remote).write("new.md", "text\n").commit


def test_a_new_remote_keeps_the_old_address(a, b, remote, tmp_path):
    a.git("config", "remote.origin.pushurl", remote)
    a.save("new.md", "only for the disk\n")
    for name in ("disk", "stick"):
        (tmp_path / name).mkdir()
        a.vault.sync(str(tmp_path / name))
        assert "only for the disk" in everything_at(tmp_path / name, a)
    assert "only for the disk" not in everything_at(remote, a)
    assert a.git("remote", "get-url", "origin-old").strip() == str(remote)
    assert a.git("remote", "get-url", "origin-old-2").strip() == str(tmp_path / "disk")
    assert str(remote) in a.notices


def test_a_push_that_lands_in_another_repository_is_no_sync(a, b, tmp_path):
    a.git("init", "--bare", tmp_path / "other.git")
    a.git("config", "remote.origin.pushurl", tmp_path / "other.git")
    a.save("new.md", "text\n")
    with pytest.raises(MemtoolError, match="does not hold the commit"):
        sync(a)
    assert not a.vault.backup_state().backed_up


def test_large_files_are_screened_to_their_end_and_lfs_lifts_the_size_limit(a, monkeypatch, token):
    a.save("big.svg", " " * (10 * 2**20 + 5000) + token)
    assert [held.kind for held in a.vault.commit_edits().held] == ["credential"]
    monkeypatch.setattr(screening, "LARGEST_FILE", 100)
    a.save("film.mp4", b"\0" * 200)
    a.save(".gitattributes", "*.mp4 filter=lfs\n")
    assert "film.mp4" not in a.vault.commit_edits().paths
    a.git("config", "filter.lfs.clean", "git hash-object --stdin")  # a pointer, as LFS would store
    assert a.vault.commit_edits().paths == ("film.mp4",)


@pytest.mark.parametrize("rules", [".git/info/exclude", "global", ".gitignore"])
def test_an_ignored_file_stays_here_when_one_of_its_name_arrives(a, b, remote, home, rules):
    if rules == "global":
        (home / "ignore").write_text("scratch.md\n")
        b.git("config", "core.excludesFile", home / "ignore")
    else:
        b.save(rules, "scratch.md\n")
    b.save("scratch.md", "shared\nswordfish\n")
    a.save("scratch.md", "shared\n")
    result = sync(a, b, b)
    a.save("scratch.md", "shared, and edited\n")
    sync(a, b, b)
    assert "swordfish" not in everything_at(remote, b)
    assert b.read("scratch.md") == "shared\nswordfish\n"
    assert [held.path for held in result.held] == ["scratch.md"]
    (b.root / "scratch.md").rename(home / "mine.md")
    assert sync(b, a, b).held == ()
    assert a.read("scratch.md") == b.read("scratch.md") == "shared, and edited\n"


def test_a_held_file_stays_here_when_one_of_its_name_arrives(a, b, remote):
    b.save("todo.txt", "swordfish\n")
    a.save("todo.txt", "milk\n")
    a.git("add", "todo.txt")
    sync(a, b, b)
    assert "swordfish" not in everything_at(remote, b)


@pytest.mark.parametrize("arrival", [".gitignore", "diary"])
def test_ignored_notes_stay_here_when_another_machine_lifts_the_rule_or_takes_the_name(a, b, remote, arrival):
    a.save(".gitignore", "diary/\n")
    sync(a, b)
    b.save("diary/monday.md", "swordfish\n")
    a.save(arrival, "# nothing\n")
    a.git("add", arrival)
    a.git("commit", "-m", "Change")
    (held,) = sync(a, b, b).held
    assert "swordfish" not in everything_at(remote, b)
    b.git("add", held.path)
    b.git("commit", "-m", "Share it")
    b.save(held.path, "edited\n")
    assert sync(b).committed == (held.path,)


def test_ignored_notes_are_named(a, b, cli):
    a.save(".gitignore", "diary/\n*.log\nbuild/\n")
    for path in ("diary/monday.md", "run.log", "build/out.bin"):
        a.save(path, "text\n")
    result = sync(a)
    assert [entry.path for entry in result.left_out] == ["diary/"]
    assert a.vault.backup_state().summary.endswith(", except diary/")
    done = cli("sync", "--vault", a.root)
    assert ", except diary/:" in done.stdout and "line 1 of .gitignore" in done.stderr
    a.save(".git/info/exclude", "scratch.md\n")  # recall finds this one
    a.save("scratch.md", "text\n")
    state = a.vault.backup_state()
    assert (state.backed_up, state.failing) == (False, False)
    assert state.summary.startswith("Not backed up") and "scratch.md" in state.summary


def test_a_sync_goes_by_the_ignore_rules_that_it_brought(a, b):
    a.save(".gitignore", "diary/\n")
    sync(a, b)
    b.save("diary/monday.md", "text\n")
    a.save(".gitignore", "diary/*.md\n")
    sync(a)
    assert [entry.path for entry in sync(b).left_out] == ["diary/monday.md"]


def test_a_note_in_a_submodule_is_held_until_the_submodules_own_remote_has_it(a, b, machine, tmp_path):
    (tmp_path / "team.git").mkdir()
    machine("team").vault.sync(str(tmp_path / "team.git"))
    a.git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "team.git", "team")
    a.git("commit", "-m", "Add the team")
    a.write("team/x.md", "text\n")
    for step in (("add", "."), ("commit", "-m", "x"), ("push",)):
        assert [held.path for held in sync(a).held] == ["team/"]
        assert a.vault.backup_state().summary.startswith("Not backed up")
        a.git("-C", "team", *step)
    assert a.vault.backup_state().summary.endswith(", except team/")
    assert sync(b).held == ()
    b.save("team/y.md", "in a submodule that is not checked out\n")
    assert [held.path for held in sync(b).held] == ["team/"]


def test_an_edit_that_git_was_told_to_overlook_is_named(a, b):
    a.git("update-index", "--assume-unchanged", "ferry.md")
    assert a.vault.backup_state().backed_up
    a.save("ferry.md", "edited\n")
    assert [held.path for held in sync(a).held] == ["ferry.md"]


@posix
def test_a_sync_whose_commit_lacks_the_files_fails(a, b):
    a.hook("pre-commit", "git rm -q --cached new.md")
    a.save("new.md", "text\n")
    with pytest.raises(MemtoolError, match="not synced"):
        sync(a)
    assert a.vault.backup_state().summary.startswith("Not backed up")


def test_reftable_is_asked_about_its_head(machine):
    a = machine("a", prepare=False)
    if subprocess.run(["git", "init", "-q", "--ref-format=reftable", a.root], check=False).returncode:
        pytest.skip("needs git 2.45")
    init.prepare(a.ws)
    assert a.write("one.md", "text\n").commit
    a.git("switch", "--detach")
    assert a.write("two.md", "text\n").commit is None
    assert "not on a branch" in a.notices
    a.git("switch", "-")
    assert a.vault.commit_edits().paths == ("two.md",)
    a.git("revert", "--no-commit", "HEAD")
    assert "revert is in progress" in a.vault.commit_edits().blocked


def test_a_sha256_vault_syncs_to_an_empty_folder(machine, tmp_path):
    a = machine("a", prepare=False)
    a.git("init", "--object-format=sha256")
    init.prepare(a.ws)
    (tmp_path / "disk").mkdir()
    a.vault.sync(str(tmp_path / "disk"))
    b = machine("b", tmp_path / "disk")
    b.save("two.md", "2\n")
    a.save("one.md", "1\nfrom a\n")
    b.save("one.md", "1\n")
    sync(a, b, a)
    assert a.tree() == b.tree()
    assert a.read("one.md") == "1\nfrom a\n"
    assert a.ws.repository.read_blobs(["HEAD:no such.md", "HEAD:two.md"]) == {"HEAD:two.md": b"2\n"}


@posix
def test_a_git_that_is_too_old_is_named(cli, tmp_path):
    (tmp_path / "git").write_text("#!/bin/sh\necho git version 2.25.1\n")
    (tmp_path / "git").chmod(0o755)
    errors = cli("init", env={"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}, code=1).stderr
    assert "git 2.25" in errors and "{}.{}".format(*process.OLDEST_GIT) in errors


def test_no_record_at_head_names_a_note_that_was_deleted_or_moved(a, b, tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/Biopsy.md").write_text("On Monday.\n")
    a.vault.import_notes(tmp_path / "old")
    a.save("divorce.md", "text\n")
    a.save("lawyer.md", "text\n")
    # As 0.1.0 wrote them, on a machine that is gone.
    rows = [{"id": id, "count": 2, "last": "2026-01-01T00:00:00Z"} for id in ("divorce", "lawyer", "ferry")]
    a.save(".memtool/usage/old.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    line = {"source": "markdown:divorce.md", "digest": "00", "path": "divorce.md"}
    a.save(".memtool/imports/markdown-00.jsonl", json.dumps(line) + "\n")
    a.vault.commit_edits()
    a.git("push")
    sync(b)
    usage.record(b.ws, ["divorce", "Biopsy", "ferry"])
    a.vault.forget(["divorce", "Biopsy"], delete=True)
    a.vault.move("lawyer", "contact")
    sync(a, b, a)
    assert not [word for word in ("divorce", "biopsy", "lawyer") if word in words_at_head(a)]
    assert (usage.totals(a.ws)["ferry"].count, usage.totals(b.ws)["contact"].count) == (3, 2)
    assert b.vault.import_notes(tmp_path / "old").added == 0


def test_obsidians_excluded_files_become_private_in_every_clone(machine, remote):
    a = machine("a", prepare=False)
    a.save("Journal/2024-01-05 pay.md", "text\n")
    a.save("Journal/plans.md", "text\n")
    filters = ["People/", "Draft [1]", "/salary/", r"/\d{4}-\d\d/", "/(/", 3]
    a.save(".obsidian/app.json", json.dumps({"userIgnoreFilters": filters}))
    init.prepare(a.ws)
    first = ("/People/", r"/Draft \[1\]*", "*salary*", "/Journal/2024-01-05 pay.md")
    assert a.ws.settings.private == first
    assert "/(/" in a.notices
    a.save(".obsidian/app.json", json.dumps({"userIgnoreFilters": ["Health/"]}))
    a.vault.sync(str(remote))
    hidden = ["people/Dana.md", "Draft [1] b.md", "hr/Salary 2024/x.md", "Health/knee.md"]
    shown = ["Journal/plans.md", "old/People/x.md", "Draft 1.md"]
    assert policy.private_paths(machine("b", remote).ws, hidden + shown) == set(hidden)
    assert sync(a).sent == 0


def test_an_agent_is_not_told_the_names_of_private_notes(a, b, token):
    a.vault.config("private", "People/")
    a.save("raise.md", "---\nprivate: true\n---\ntext\n")
    a.save("People/dana.md", token)
    a.save("public.md", "text\n")
    agent = a.open("agent:test")
    told = repr([agent.backup_state(), agent.sync(), agent.backup_state()])
    assert "public.md" in told and "dana" not in told and "raise" not in told
    assert "dana" in a.open().backup_state().summary
    with pytest.raises(MemtoolError, match="only a person"):
        agent.sync(allow_secrets=True)
    (a.root / "raise.md").unlink()
    assert "raise" not in repr([agent.backup_state(), agent.sync()])


@pytest.mark.parametrize("committed", [False, True])
def test_a_project_follows_its_folder(a, code, committed):
    vault = Vault(a.root, cwd=code.root, reporter=a.heard)
    old = a.root / vault.remember("Deploy on Fridays").id.rpartition("/")[0]
    old.rename(a.root / "projects/store")
    if committed:
        a.git("add", ".")
        a.git("commit", "-m", "Rename")
    assert vault.scope().scope == "projects/store"
    assert vault.remember("Tests need Docker").id == "projects/store/tests-need-docker"
    (record,) = (a.root / ".memtool/projects").iterdir()
    assert json.loads(record.read_text())["scope"] == "projects/store"


def test_a_project_folder_that_left_the_projects_is_reported(a, code):
    vault = Vault(a.root, cwd=code.root, reporter=a.heard)
    scope = vault.remember("Deploy on Fridays").id.rpartition("/")[0]
    (a.root / scope).rename(a.root / "store")
    assert vault.scope().scope == scope
    assert f"move store to {scope}" in a.notices


def test_a_project_does_not_follow_one_note_that_was_filed_elsewhere(a, code):
    vault = Vault(a.root, cwd=code.root, reporter=a.heard)
    saved = vault.remember("Deploy on Fridays")
    vault.move(saved.id, "runbooks/")
    assert (vault.scope().scope, a.notices) == (saved.id.rpartition("/")[0], "")


def test_a_renamed_project_folder_is_reported_in_a_vault_without_history(machine, code):
    a = machine("plain", prepare=False)
    vault = Vault(a.root, cwd=code.root, reporter=a.heard)
    scope = vault.remember("Deploy on Fridays").id.rpartition("/")[0]
    (a.root / scope).rename(a.root / "projects/store")
    assert vault.scope().scope == scope
    assert "git config memtool.project" in a.notices
    code.git("config", "memtool.project", "store")
    assert vault.scope().scope == "projects/store"


@pytest.mark.parametrize("shadowed", [False, True])
def test_a_note_that_is_kept_out_of_git_stays_out_when_it_is_moved(a, b, remote, shadowed):
    b.save(".git/info/exclude", "scratch.md\n")
    b.save("scratch.md", "My diary\n")
    if shadowed:
        a.save("scratch.md", "Shopping\n")
        sync(a, b)
    b.vault.move("scratch", "diary")
    assert [held.path for held in b.vault.sync().held] == ["diary.md"]
    assert "My diary" not in b.git("log", "--all", "--patch")
    assert ("scratch.md" in b.tracked()) == shadowed


def test_a_credential_in_a_path_is_refused_or_held(a, token):
    a.save("plain.md", "text\n")
    with pytest.raises(MemtoolError, match="path looks like a credential") as refusal:
        a.vault.move("plain", token)
    assert token not in str(refusal.value)
    a.save(f"{token}/note.md", "text\n")
    assert [held.kind for held in a.vault.commit_edits().held] == ["credential"]


@posix
def test_a_sync_fails_if_a_hook_commits_another_text_than_the_files(a, b):
    blob = "$(echo other | git hash-object -w --stdin)"
    a.hook("pre-commit", f"git update-index --cacheinfo 100644,{blob},new.md")
    a.save("new.md", "text\n")
    with pytest.raises(MemtoolError, match=r"left out new\.md"):
        a.vault.sync()


@posix
@pytest.mark.parametrize("hook", ["commit-msg", "post-commit"])
@pytest.mark.parametrize("folder", [".git/hooks", ".git/elsewhere"])
def test_any_commit_hook_runs_wherever_it_is_kept(a, hook, folder):
    a.hook(hook, "touch .git/ran")
    if folder != ".git/hooks":
        (a.root / ".git/hooks").rename(a.root / folder)
        a.git("config", "core.hooksPath", folder)
    assert a.write("one.md", "1\n").commit == a.git("rev-parse", "HEAD").strip()
    assert (a.root / ".git/ran").exists()
