import shutil
import subprocess
import sys

import pytest

from memtool import Vault
from memtool.recall.checkouts import address


@pytest.fixture
def repository(tmp_path, git):
    def make(name, remote=None, *, commit=True):
        top = tmp_path / name
        top.mkdir(parents=True)
        git("init", cwd=top)
        if commit:
            git("commit", "--allow-empty", "-m", name, cwd=top)
        if remote:
            git("remote", "add", "origin", remote, cwd=top)
        return top

    return make


@pytest.fixture
def at(folder):
    return lambda cwd: Vault(folder, cwd=cwd)


@pytest.mark.parametrize("remote", [None, "git@example.com:team/shop.git"])
def test_a_project_is_its_repository_and_not_its_folder(repository, at, git, tmp_path, remote):
    shop = repository("one/shop", remote)
    saved = at(shop).remember("Deploy the storefront from the release branch")
    (shop / "api").mkdir()
    git("worktree", "add", tmp_path / "feature", cwd=shop)
    git("clone", shop, tmp_path / "elsewhere", cwd=shop)
    shutil.copytree(shop, tmp_path / "copy")
    for cwd in (shop / "api", tmp_path / "feature", tmp_path / "elsewhere", tmp_path / "copy"):
        results = at(cwd).recall("deploy storefront")
        assert (results.scope, [hit.id for hit in results]) == ("projects/shop", [saved.id])
    namesake = at(repository("two/shop", remote and "git@example.com:others/shop.git"))
    results = namesake.recall("deploy storefront")
    assert [hit.id for hit in results] == [saved.id] and results.scope != "projects/shop"
    assert namesake.scope().scope.startswith("projects/shop-")
    assert namesake.scope().scope == namesake.jot("Mine").scope
    assert at(shop).scope().scope == "projects/shop"
    assert git("status", "--porcelain", cwd=shop) == ""


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/Shop.git",
        "ssh://git@example.com:2222/team/shop.git",
        "https://example.com/team/shop/",
        "https://me:p@ss@example.com/team/shop.git?token=abc",
        "git+https://www.example.com/team/shop",
    ],
)
def test_spellings_of_a_remote_are_one(url):
    assert address(url) == "example.com/team/shop"


@pytest.mark.parametrize("url", ["/srv/shop.git", "../shop", "file:///srv/shop", "C:\\code\\shop"])
def test_a_local_remote_is_no_address(url):
    assert address(url) == ""


def test_a_record_holds_no_password_and_is_written_once(repository, at, contents):
    shop = at(repository("checkout", "https://me:hunter2@example.com/team/shop.git"))
    assert shop.scope().scope == "projects/shop" and contents() == {}
    shop.jot("One")
    shop.jot("Two")
    (record,) = [data for path, data in contents().items() if path.startswith(".memtool/projects/")]
    assert b'"example.com/team/shop"' in record and b"hunter2" not in record


def test_a_project_keeps_its_scope_as_it_gains_a_commit_and_a_remote(repository, at, git):
    top = repository("shop", commit=False)
    scopes = [at(top).jot("Empty").scope]
    git("commit", "--allow-empty", "-m", "First", cwd=top)
    scopes.append(at(top).jot("Committed").scope)
    git("remote", "add", "origin", "git@example.com:team/store.git", cwd=top)
    scopes.append(at(top).jot("Published").scope)
    scopes.append(at(repository("clone", "https://example.com/team/store")).jot("Cloned").scope)
    assert scopes == ["projects/shop"] * 4


def test_two_remotes_with_one_first_commit_are_two_projects(repository, at, git, tmp_path):
    one = repository("one", "git@example.com:a/shop")
    other = shutil.copytree(one, tmp_path / "other")
    git("remote", "set-url", "origin", "git@example.com:b/shop", cwd=other)
    assert at(one).jot("One").scope != at(other).jot("Other").scope


def test_namesakes_recorded_on_two_machines_part_after_a_sync(repository, at, folder, tmp_path, notices):
    one, other = repository("one", "git@example.com:a/shop"), repository("other", "git@example.com:b/shop")
    (tmp_path / "laptop").mkdir()
    assert at(one).jot("One").scope == Vault(tmp_path / "laptop", cwd=other).jot("Other").scope
    shutil.copytree(tmp_path / "laptop/.memtool", folder / ".memtool", dirs_exist_ok=True)
    scopes = [at(top).jot("Again").scope for top in (one, other, one, other)]
    assert scopes[0] == scopes[2] == "projects/shop" != scopes[1] == scopes[3]

    Vault(folder, cwd=one, reporter=notices).scope()
    assert notices.lines == []
    Vault(folder, cwd=other, reporter=notices).scope()
    (notice,) = notices.lines
    assert f"`memtool move ID {scopes[1]}/`" in notice
    (folder / notice.rpartition("delete ")[2]).unlink()
    assert Vault(folder, cwd=other, reporter=notices).scope().scope == scopes[1]
    assert notices.lines == [notice]


def test_git_config_overrides_the_name(repository, at, git):
    top = repository("fork", "git@example.com:me/fork")
    git("config", "memtool.project", "shop", cwd=top)
    assert at(top).jot("Words").scope == "projects/shop"
    git("config", "memtool.project", "../out", cwd=top)
    assert list(at(top).recall("nothing")) == []


def test_global_opts_out(repository, at):
    assert at(repository("shop")).jot("Words", global_=True).path.startswith("journal/")


def test_the_vault_the_home_folder_and_a_plain_folder_are_no_projects(vault, at, folder, home, git, tmp_path):
    git("init", cwd=home)
    assert [at(cwd).scope().scope for cwd in (folder, home, tmp_path, tmp_path / "gone", None)] == [None] * 5


def test_a_damaged_record_is_passed_over(repository, at, write):
    for number, text in enumerate(["{", "[]", '{"scope": "../out", "remote": "example.com/a/shop"}']):
        write(f".memtool/projects/{number}.json", text)
    assert at(repository("shop", "git@example.com:a/shop")).jot("Words").scope == "projects/shop"


def test_the_active_scope_wins_until_it_is_cleared(repository, cli):
    top = repository("shop")
    cli("scope", "recipes/", cwd=top)
    assert cli("jot", "Words", "--json", cwd=top).data["scope"] == "recipes"
    cleared = cli("scope", "--clear", "--json", cwd=top).data
    assert cleared == {"scope": "projects/shop", "active": None, "project": "projects/shop"}
    cli("scope", "../out", code=2)


@pytest.mark.parametrize("remote", [None, "git@example.com:a/shop"])
def test_finding_a_known_project_runs_no_git(repository, at, folder, remote):
    top = repository("shop", remote)
    at(top).jot("Words")
    script = (
        "import sys; from memtool import Vault; print(Vault(sys.argv[1], cwd=sys.argv[2]).scope().scope,"
        "*{'git', 'yaml', 'subprocess'} & set(sys.modules))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", script, folder, top], text=True) == "projects/shop\n"
    )
