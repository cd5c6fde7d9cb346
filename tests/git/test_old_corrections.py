"""Corrections that 0.1.0 wrote into the vault and had not committed when it was upgraded."""

import json

import pytest

NAME = "no-use-password-swordfish42-33f8"
CORRECTION, RULE = f"projects/shop/corrections/{NAME}.md", "projects/shop/rules/use-swordfish42.md"
RECORD = ".memtool/projects/shop-8501ff0a82.json"


def as_left_by_the_first_release(clone, *, queued):
    header = "title: No, use password swordfish42\ntype: correction\nlifecycle: pending\ntrigger: user\n"
    clone.save(CORRECTION, f"---\n{header}session: s1\n---\nNo, use password swordfish42\n")
    clone.save(RULE, f'---\ntype: rule\nlifecycle: pending\nbased_on: ["[[{NAME}]]"]\n---\nUse swordfish42\n')
    clone.save(RECORD, "{}")
    intent = {"operation": "correction", "message": f"Record the correction {NAME}", "actor": "agent:claude"}
    intent |= {"time": "2026-03-01T09:00:00+00:00", "automatic": True, "undoes": ""}
    entry = {"paths": [RECORD, CORRECTION], "intent": intent, "batched": True, "allow_secrets": False}
    if queued:
        (clone.ws.state / "pending.json").write_text(json.dumps([entry]))


@pytest.mark.parametrize("queued", [True, False])
def test_they_stay_out_of_git_until_the_user_decides(a, remote, queued):
    as_left_by_the_first_release(a, queued=queued)
    a.save("corrections/proofs-2024.md", "---\ntype: correction\n---\nA note of the user's own.\n")
    a.vault.commit_batched()
    assert {held.path for held in a.vault.sync(str(remote)).held} == {CORRECTION, RULE}
    assert {RECORD, "corrections/proofs-2024.md"} <= a.tracked()
    a.vault.reject_rule(RULE)
    a.vault.update(CORRECTION, append="Said in haste.")
    a.vault.sync()
    assert "swordfish" not in a.git("log", "--all", "--patch")
    a.vault.forget([CORRECTION, RULE], delete=True)
    assert not a.vault.sync().held
    assert "swordfish" not in a.git("log", "--all", "--patch")


def test_approving_the_rule_commits_it(a):
    as_left_by_the_first_release(a, queued=True)
    a.vault.approve_rule(RULE)
    assert RULE in a.tracked()
    assert CORRECTION not in a.tracked()
