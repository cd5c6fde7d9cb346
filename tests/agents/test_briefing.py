"""What a briefing says of rules and of who saved a note."""

import pytest

from memtool import Vault
from memtool.agents.server import Service
from memtool.cli import main

# The hash that 0.1.0 gives this rule, whose approvals must stay in force.
APPROVAL = "sha256-a4480779418ea55d1291a2c6cd18d02e"
TITLED_RULE = f"---\ntitle: Never run migrations\ntype: rule\napproved: {APPROVAL}\n---\nUnless asked\n"


def test_a_rule_is_told_with_its_title(vault, write, hook):
    write("r.md", TITLED_RULE)
    assert vault.rule("r").text == "Never run migrations: Unless asked"
    assert "- Never run migrations: Unless asked\n" in hook("session-start")


@pytest.mark.parametrize(
    "text",
    [
        "Use pnpm. It is faster.",
        "1. Read [the guide](https://example.com) and `lint` first",
        "# Migrations\n\nNever run them.",
        "Keep " + "very " * 30 + "short answers",
    ],
)
def test_a_title_that_only_repeats_the_rule_is_not_told_twice(vault, approve, text):
    assert vault.rule(approve(text)).text == text


def test_rules_do_not_wait_for_a_first_index(vault, write, hook):
    for number in range(600):
        write(f"library/{number}.md", f"Note {number}.\n")
    write("deep/down/r.md", TITLED_RULE.encode("utf-16"))
    write("changed.md", TITLED_RULE.replace("Unless asked", "Except on Fridays"))
    write("hidden.md", TITLED_RULE.replace("type:", "private: true\ntype:"))
    write("projects/other/r.md", TITLED_RULE)
    given = hook("session-start")
    assert given.count("Never run migrations") == 1
    assert "Unless asked" in given
    assert "memtool index" in given
    assert vault.index().changes  # the hook indexed nothing
    assert hook("session-start", session="later").split("\n\n")[0] == given.split("\n\n")[0]
    assert "memtool index" not in hook("session-start", session="last")


def test_an_agents_fact_is_marked_wherever_it_is_seen(vault, folder, hook, capsys):
    service = Service(str(folder), "codex", None)
    id = service.call(
        "remember", {"text": "The kiln is fired on Mondays.", "type": "fact"}, ""
    ).structured_content["id"]
    own = vault.remember("The oven is cleaned on Fridays.", type="fact").id

    def views(id, query):
        for command in (
            ["recall", query],
            ["show", id],
            ["list", "--where", f"title={vault.show(id).title}"],
        ):
            main([*command, "--vault", str(folder)])
            yield capsys.readouterr().out
        yield service.call("recall", {"query": query}, "").content[0].text
        yield service.call("show", {"id": id}, "").content[0].text
        yield hook("prompt", session=id, prompt=query)
        yield Vault(folder).context(query).text

    assert all("agent:codex" in view for view in views(id, "kiln fired")), list(views(id, "kiln fired"))
    assert all("oven" in view and "agent:" not in view for view in views(own, "oven cleaned"))
