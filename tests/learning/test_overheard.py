"""What hooks overhear stays on this machine until a person accepts it."""

import json
import os
import sys
import time
from pathlib import Path

import pytest

from memtool import MemtoolError, Vault, locations
from memtool.agents import hooks
from memtool.learning import spool
from memtool.learning.overheard import store

SAID = "No, use the zanzibar account, not the old one"
ERROR = "curl: (22) The requested URL returned error: 401 quokka"
OLD = "---\ntitle: No, use pnpm, not npm\ntype: correction\nlifecycle: pending\n---\nNo, use pnpm, not npm\n"


@pytest.fixture
def state(folder):
    return Path(locations.state_folder(str(folder)))


@pytest.fixture
def request_for(folder):
    def spooled(event, **fields):
        request = spool.SEPARATOR.join(
            [event, "", "", str(time.time() + 600), json.dumps(fields, default=str)]
        )
        spool.add(str(folder), request)
        return request

    return spooled


@pytest.fixture
def hook(folder, request_for):
    return lambda event, **fields: hooks.answer(Vault(folder, offline=True), request_for(event, **fields))


@pytest.fixture
def pushed(vault, git, tmp_path):
    """Sync, and return all that the remote has ever held: names, contents and messages."""
    git("init", "-q", "--bare", remote := tmp_path / "remote.git")
    git("remote", "add", "origin", remote)

    def sync():
        vault.sync()
        return git("log", "--all", "--patch", cwd=remote).lower()

    return sync


def test_the_remote_gets_nothing_overheard_but_the_approved_text(
    vault, hook, pushed, repository, transcript, state
):
    shop, before = repository("shop"), pushed()
    talk = transcript(("assistant", "I logged in as wombat."))
    for session in "abcde":
        hook("prompt", session_id=session, cwd=shop, prompt=SAID, transcript_path=talk)
        command = {"command": "curl -u admin:pw https://example.com/narwhal"}
        hook("tool-failure", session_id=session, cwd=shop, tool_name="Bash", tool_input=command, error=ERROR)
        hook("session-end", session_id=session, cwd=shop)
    said, failed = vault.corrections("all")
    assert (said.count, said.context, failed.count) == (5, "I logged in as wombat.", 3)
    assert "admin:[redacted]" in failed.context
    vault.ignore_correction(failed.id)
    (draft,) = vault.rules()
    vault.edit_rule(draft.id, "Use the service account.")
    assert pushed() == before
    assert sys.platform == "win32" or (state / "overheard.json").stat().st_mode & 0o777 == 0o600

    with pytest.raises(MemtoolError, match="changed since you read it"):
        vault.approve_rule(draft.id, expected=draft.hash)
    rule = vault.approve_rule(draft.id).rule
    assert (rule.id, rule.sources) == ("projects/shop/rules/use-the-service-account", (said.id,))
    assert vault.rules() == (rule,) == (vault.rule(draft.id),)
    assert "Use the service account." in hook("session-start", cwd=shop)
    history = pushed()
    assert "use the service account" in history
    assert not [word for word in ("zanzibar", "wombat", "narwhal", "quokka") if word in history]


def test_review_decides_a_proposal_and_undo_puts_it_back(vault):
    draft = vault.promote_correction(vault.observe_prompt(SAID).id)
    (item,) = vault.review("rule")
    assert (item.note, item.text, vault.review_counts().rules) == (draft.id, draft.text, 1)
    vault.review_accept(item.id)
    assert ([rule.text for rule in vault.approved_rules()], vault.review("rule")) == ([draft.text], [])
    vault.undo()
    assert (vault.rules(), vault.approved_rules()) == ((draft,), ())
    vault.review_reject(item.id)
    assert (vault.review_counts().rules, vault.rule(draft.id).status) == (0, "rejected")


def test_undo_after_a_decision_without_a_commit_spares_the_command_before(vault):
    kept = vault.remember("The kiln takes nine hours.").id
    id = vault.ignore_correction(vault.observe_prompt(SAID).id).id
    with pytest.raises(MemtoolError, match="corrections reopen"):
        vault.undo()
    vault.reopen_overheard(id)
    assert (vault.show(kept).id, vault.correction(id).status) == (kept, "pending")


def test_deleting_a_correction_erases_its_words_from_this_machine(person, state):
    id = person.observe_prompt(SAID).id
    person.promote_correction(id)
    person.delete_correction(id)
    assert "zanzibar" not in (state / "overheard.json").read_text()


def test_an_agent_reads_only_the_users_words_in_its_own_project(agent_in, person, repository):
    shop, blog = repository("shop"), repository("blog")
    id = agent_in(shop).observe_prompt(SAID, "I logged in as wombat.").id
    for session in "abc":
        agent_in(shop).observe_error("Bash", "curl example.com", ERROR, session)
    person.promote_correction(id)
    assert [(item.text, item.context) for item in agent_in(shop).corrections("all")] == [(SAID, "")]
    assert agent_in(blog).corrections("all") == agent_in(shop).rules() == ()
    assert not agent_in(shop).review("rule")
    with pytest.raises(MemtoolError, match="no correction"):
        agent_in(blog).correction(id)


def test_two_repositories_of_one_name_keep_their_corrections_apart(agent_in, person, repository, tmp_path):
    (tmp_path / "other").mkdir()
    shop, namesake = repository("shop"), repository("other/shop")
    first = agent_in(shop).observe_prompt(SAID)
    assert agent_in(namesake).corrections() == ()
    assert agent_in(namesake).observe_prompt(SAID).id != first.id
    pnpm = agent_in(namesake).observe_prompt("No, use pnpm, not npm")
    Vault(person.path, cwd=shop).remember("Prices are kept in cents.")
    assert [item.id for item in agent_in(shop).corrections()] == [first.id]
    person.approve_rule(person.promote_correction(pnpm.id).id)
    assert [len(agent_in(place).approved_rules()) for place in (shop, namesake)] == [0, 1]


def test_a_correction_stored_in_the_vault_is_counted_here_and_can_be_decided(agent_in, person, write, folder):
    write("corrections/pnpm-1a2b.md", OLD)
    write("corrections/yarn-3c4d.md", OLD.replace("use pnpm, not npm", "indent with tabs"))
    person.ignore_correction("yarn-3c4d")
    assert agent_in().observe_prompt("No, indent with tabs") is None
    for _ in range(4):
        agent_in().observe_prompt("No, use pnpm, not npm")
    assert [(item.path, item.count) for item in person.corrections()] == [("corrections/pnpm-1a2b.md", 5)]
    assert (folder / "corrections/pnpm-1a2b.md").read_text() == OLD
    rule = person.approve_rule(person.rules()[0].id).rule
    assert "[[pnpm-1a2b]]" in (folder / rule.path).read_text()


def test_a_rule_from_another_machine_is_not_proposed_again(agent_in, person, approved):
    approved("rules/packages", "Always use pnpm, not npm.")
    for _ in range(5):
        agent_in().observe_prompt("No, use pnpm, not npm")
    assert [rule.id for rule in person.rules()] == ["rules/packages"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("run the migrations before deploying", "run the migrations after deploying"),
        ("use port 8080 for staging", "use port 9090 for staging"),
        ("use tabs instead of spaces", "use spaces instead of tabs"),
        ("always squash the commits", "never squash the commits"),
    ],
)
def test_opposites_never_count_together(agent_in, person, one, other):
    for text in (one, *[other] * 4):
        agent_in().observe_prompt(f"No, {text}")
    assert [item.count for item in person.corrections()] == [4, 1]
    assert [(item.text.lower(), len(item.quotes)) for item in person.review()] == [(other, 1), (one, 1)]


def test_a_vaguer_correction_does_not_join_two_opposites(agent_in, person):
    for when in (" before deploying", " after deploying") * 2:
        agent_in().observe_prompt(f"No, run the database migrations{when}")
    agent_in().observe_prompt("No, run the database migrations")
    sides = [
        {word in quote for quote in item.quotes} for item in person.review() for word in ("before", "after")
    ]
    assert sum(True in side for side in sides) == len(person.review()) == 2


def test_a_hook_with_no_time_at_all_loses_no_correction(vault, cli, folder, home, transcript):
    (config := home / ".config/memtool").mkdir(parents=True, exist_ok=True)
    (config / "config.toml").write_text("[hooks]\nbudget_seconds = 0.001\n")
    talk = transcript(("assistant", "I used the old one."))
    payload = json.dumps({"session_id": "s", "prompt": SAID, "transcript_path": str(talk)})
    cli("hook", "prompt", "--vault", folder, input=payload)
    assert len(spool.waiting(str(folder))) == 1
    transcript(("assistant", "I used the old one."), ("user", SAID), ("assistant", "Anything else?"))
    assert [(item.text, item.context) for item in vault.corrections()] == [(SAID, "I used the old one.")]
    assert not spool.waiting(str(folder))


def test_an_event_that_is_handled_twice_counts_once(person, folder, request_for):
    request_for("prompt", prompt=SAID)
    file = Path(*spool.waiting(str(folder)))
    request = file.read_bytes()
    person.observe_spooled()
    file.write_bytes(request)  # as if killed before deleting it
    spool.add(str(folder), "no request")
    assert [item.count for item in person.corrections()] == [1]
    assert not spool.waiting(str(folder))


def test_a_captured_turn_has_no_hidden_span_and_no_password(hook, configure, folder):
    configure(capture_all="true")
    hidden = (
        "<private>wombat</private> %%quokka%% <!-- narwhal --> <persisted-output>gecko</persisted-output>"
    )
    pasted = "export DB_PASSWORD=swordfish; mysql -pmarlin\n\n    <private>emu</private>"
    prompt = f"Why does it fail? {hidden} {pasted}"
    reply = f"The import failed on a byte order mark. {hidden} I now skip it, and all the tests pass again."
    hook("prompt", session_id="s", prompt=prompt)
    hook("stop", session_id="s", last_assistant_message=reply)
    (journal,) = (file.read_text() for file in folder.glob("journal/*.md"))
    assert "DB_PASSWORD=[redacted]" in journal
    assert "all the tests pass" in journal
    secrets = ("wombat", "quokka", "narwhal", "gecko", "swordfish", "marlin", "emu")
    assert not [word for word in secrets if word in journal]


def test_refusing_a_token_prints_no_part_of_it(vault):
    token = "ghp_" + "aB3dE6" * 6
    with pytest.raises(MemtoolError, match="credential") as refusal:
        vault.remember(token)
    assert token[4:12].lower() not in str(refusal.value).lower()


def test_a_damaged_store_is_set_aside_and_not_overwritten(person, state, notices):
    person.observe_prompt(SAID)
    os.truncate(state / "overheard.json", 150)
    assert person.observe_prompt("No, use pnpm, not npm").count == 1
    assert [file.stat().st_size for file in state.glob("overheard-damaged-*")] == [150]


def test_the_oldest_undecided_corrections_make_room(person, clock, monkeypatch):
    monkeypatch.setattr(store, "_MOST_UNDECIDED", 2)
    person.ignore_correction(person.observe_prompt("No, use tabs").id)
    for tool in ("pnpm", "ruff", "pytest"):
        clock.advance(1)
        person.observe_prompt(f"No, use {tool}")
    assert [item.text[8:] for item in person.corrections("all")] == ["pytest", "ruff", "tabs"]
