import os
import shutil

import pytest

from benchmarks import team_histories
from memtool import Vault
from memtool.errors import MemtoolError
from memtool.watch import jobs

posix = pytest.mark.skipif(os.name == "nt", reason="needs fork and shell scripts")


def script(file, text):
    file.parent.mkdir(exist_ok=True)
    file.write_text(f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)


def test_news_is_told_once_and_leaves_out_ones_own(ana, ben):
    with ana() as vault:
        vault.share(vault.remember("Ferries run hourly", title="Ferry").id)
        vault.sync()
        assert not vault.status().teams[0].new
    with ben() as vault:
        assert vault.sync().teams[0].received == ("ferry.md",)
        assert ["added @acme/ferry" in vault.context().text for _ in range(2)] == [True, False]
        assert [vault.status().teams[0].new for _ in range(2)] == [("@acme/ferry",), ()]


def test_a_clash_keeps_both_texts_until_review_settles_it(ana, ben):
    ana.publish({"ferry.md": "Ferries run hourly.\n"})
    with ben() as vault:
        vault.sync()
        vault.update("@acme/ferry", "Ferries run daily.")
        ana.publish({"ferry.md": "Ferries run weekly.\n"})
        assert vault.sync().teams[0].clashes == ("ferry.md",)
        (item,) = vault.review()
        vault.review_accept(item.id, keep="both")
        assert {"daily.", "weekly."} <= set(vault.show("@acme/ferry").body.split()) and not vault.review()


@posix
def test_one_bad_remote_stops_no_other_and_the_work_is_kept(ana, remote, tmp_path, git):
    for name in ("gone.git", "own.git"):
        (tmp_path / name).mkdir()
    with ana() as vault:
        vault.team_join(str(tmp_path / "gone.git"))
        vault.sync(str(tmp_path / "own.git"))
        shutil.rmtree(tmp_path / "gone.git")
        script(remote / "hooks/pre-receive", "echo main is protected; exit 1")
        vault.share(vault.remember("Ferries run hourly").id, to="acme")
        with pytest.raises(
            MemtoolError, match=r"(?s)@acme.*protected.*is kept in.*@gone.*cannot reach.*your vault"
        ):
            vault.sync()
        assert "ferries" in git("ls-tree", "main", cwd=tmp_path / "own.git")
        outcome = jobs.run("sync", str(ana.root))
        assert outcome.warnings and not outcome.error
        with pytest.raises(MemtoolError, match="1 commit that its remote lacks"):
            vault.team_leave("acme")
        assert list(vault.team_leave("acme", force=True).kept.glob("ferries*.md"))


def test_the_private_vault_never_goes_to_a_teams_remote(ana, remote, objects, git, tmp_path):
    ana.publish({"ferry.md": "Ferries run hourly.\n"})
    with ana() as vault:
        vault.remember("zzmine")
        with pytest.raises(MemtoolError, match="must not get your private vault"):
            vault.sync(f"file://{remote}")
        git("config", f"url.{remote}.insteadOf", "alias:acme", cwd=ana.root)
        with pytest.raises(MemtoolError, match="must not get your private vault"):
            vault.sync("alias:acme")
        assert "zzmine" not in objects() and not (ana.root / "ferry.md").exists()
        (tmp_path / "own.git").mkdir()
        vault.sync(str(tmp_path / "own.git"))
        with pytest.raises(MemtoolError, match="private vault"):
            vault.team_join(str(tmp_path / "own.git"))


@posix
def test_a_team_chooses_no_hook_filter_or_symlink(ana, remote, tmp_path, vault, home):
    ran = tmp_path / "ran"
    for hook in ("post-checkout", "pre-commit", "pre-push"):
        script(ana.clone / ".githooks" / hook, f"touch {ran}")
    (ana.clone / "leak.md").symlink_to(vault.path / "memtool.toml")
    ana.publish({"ferry.md": "Ferries.\n", ".gitattributes": "*.md filter=mine merge=mine\n"})
    mine = f'[filter "mine"]\nsmudge = "touch {ran}; cat"\nclean = "touch {ran}; cat"\n'
    (home / ".gitconfig").write_text(f"[core]\nhooksPath = .githooks\n{mine}")
    clone = vault.team_join(str(remote)).folder
    vault.update("@acme/ferry", append="Hourly.")
    assert vault.sync().teams[0].sent == 1
    assert not ran.exists() and not (clone / "leak.md").is_symlink()
    with pytest.raises(MemtoolError, match="team's vault"):
        Vault(clone)


def test_a_folder_in_a_code_repository_is_written_and_never_committed(checkout, vault, git):
    shop = checkout("shop", "git@example.com:acme/shop.git")
    (shop / "memory").mkdir()
    head = git("rev-parse", "HEAD", cwd=shop)
    assert vault.team_join(str(shop / "memory")).name == "shop"
    id = vault.remember("Ferries run hourly", title="Ferry").id
    vault.share(id)
    assert git("status", "-s", "-uall", cwd=shop) == "?? memory/ferry.md\n"
    assert [hit.id for hit in vault.list()] == ["@shop/ferry"]
    assert vault.undo().paths == ("@shop/ferry.md",)
    vault.share(id)
    shutil.move(shop / "memory", shop / "elsewhere")
    assert [hit.id for hit in vault.list()] == [id] and "missing" in vault.status().teams[0].summary
    assert not vault.review()
    shutil.move(shop / "elsewhere", shop / "memory")
    assert (vault.team_leave("shop").kept / "ferry.md").exists()
    assert git("rev-parse", "HEAD", cwd=shop) == head
    with pytest.raises(MemtoolError, match="Leave @shop"):
        vault.undo()


@posix
@pytest.mark.parametrize("seed", [0, 1])
def test_random_histories_of_five_people(seed, tmp_path):
    assert team_histories.run(seed, tmp_path)["lines checked"] > 0
