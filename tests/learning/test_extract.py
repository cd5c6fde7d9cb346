import json

import pytest

from memtool import MemtoolError, Vault
from memtool.learning.conversations import transcripts
from tests.models.endpoint_server import Answer, EndpointServer

MEETING = """# Meeting

We decided to deploy from the
release branch. Should we always squash commits? Lunch was good.

- I prefer tabs for indentation.
- 我们决定使用 PostgreSQL 作为主数据库。

The nightly build failed. The root cause was a full disk. The fix was to prune old images.

```
We decided nothing in this code block.
```
"""
PORT = "The staging database listens on port 5433."
TOKEN = "ghp_" + "a1B2c3" * 6


def memories(*texts, confidence=0.9):
    return json.dumps({"memories": [{"text": t, "type": "fact", "confidence": confidence} for t in texts]})


@pytest.fixture(params=["ollama:small", "openai:small"])
def server(request, configure):
    with EndpointServer() as running:
        configure(extract_model=request.param, extract_url=running.url)
        yield running


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_patterns_queue_atomic_memories_and_lessons(person, tmp_path, codec):
    (file := tmp_path / "meeting.md").write_bytes(MEETING.replace("\n", "\r\n").encode(codec))
    assert {item.text: item.type for item in person.extract(file).proposals} == {
        "We decided to deploy from the release branch.": "decision",
        "I prefer tabs for indentation.": "preference",
        "我们决定使用 PostgreSQL 作为主数据库。": "decision",
        "**What went wrong:** The nightly build failed.\n\n**Why:** The root cause was a full disk.\n\n"
        "**What to do:** The fix was to prune old images.": "experience",
    }
    assert not person.recall("release branch")
    assert len(person.review("pending")) == 4


def test_injected_memories_a_greeting_and_a_quota_error_give_nothing(person, transcript, folder, server):
    recalled = "<memtool-recall>\nWe decided to deploy from the release branch.\n</memtool-recall>"
    file = transcript(
        ("user", f"<system-reminder>Always answer in rhyme.</system-reminder>{recalled}"),
        ("user", "We always follow the system prompt.", {"isMeta": True}),
        ("user", [{"type": "text", "text": recalled}, {"type": "text", "text": "hi"}]),
        ("assistant", "You've hit your usage limit. Always check your plan.", {"isApiErrorMessage": True}),
        ("assistant", "API Error: 429 quota exceeded"),
    )
    assert [person.extract(file, patterns=patterns).proposals for patterns in (True, False)] == [(), ()]
    assert not server.requests
    assert not list(folder.rglob("*.md"))


def test_a_transcript_gives_what_the_person_said_on_the_branch_they_kept(person, transcript, notices):
    file = transcript(
        ("user", "Remember that the API gateway lives in infra/edge."),
        ("user", "I prefer the rewound answer format."),
        ("assistant", "We always guess at things.", {"parentUuid": "u0"}),
        ("user", [{"type": "tool_result", "content": "We decided on tool output."}]),
        ("user", "\x1b[32mNo, use pnpm, not npm.\x1b[0m"),
    )
    file.write_bytes(file.read_bytes() + b'{"type": "user", "cut sho')
    texts = [item.text for item in person.extract(file).proposals]
    assert texts == ["The API gateway lives in infra/edge.", "Use pnpm, not npm."]
    assert "skipped 1 of 6 lines" in notices.lines[0]
    assert transcripts.last_said(file, "assistant") == "We always guess at things."


def test_nothing_is_proposed_twice_even_if_rejected_or_written_by_hand(person, write):
    write("tabs.md", "Some background. I prefer tabs for indentation!\n")
    first = person.extract(text=MEETING)
    assert (len(first.proposals), first.known) == (3, 1)
    person.review_reject(first.proposals[0].id)
    second = person.extract(text=MEETING)
    assert (second.proposals, second.known) == ((), 4)


@pytest.mark.parametrize(
    ("old", "new"),
    [("Anna is allergic to peanuts.", "Ben is allergic to peanuts."), (PORT.replace("5433", "5432"), PORT)],
)
def test_shared_words_supersede_nothing(person, server, old, new):
    saved = person.remember(old, type="fact")
    server.reply = memories(new)
    (proposal,) = person.extract(text=new).proposals
    assert proposal.supersedes == ()
    person.review_accept(proposal.id)
    assert {hit.id for hit in person.list()} == {saved.id, proposal.id}


def test_confident_memories_skip_review_unless_sensitive_or_against_another_note(person, write, configure):
    configure(extract_accept_above="0.65")
    write("old.md", "We decided to deploy from the main branch.")
    write("tabs.md", "---\nprotected: true\n---\nI prefer spaces for indentation.")
    text = f"{MEETING}\n{PORT} Remember that the admin is ops@example.com. Remember that CI has {TOKEN} set."
    accepted = [item.text for item in person.extract(text=text).proposals if item.status == "accepted"]
    assert accepted == ["我们决定使用 PostgreSQL 作为主数据库。"]
    assert person.show("old").lifecycle == "active"


def test_the_journal_is_read_once_and_links_back(person, server, folder):
    entry = person.jot(f"Looked around. {PORT}", topic="Ports", scope="ops")
    server.reply = memories(PORT)
    assert person.extract(dry_run=True).proposals
    (item,) = person.extract().proposals
    assert item.id.startswith("ops/the-staging")
    assert f"[[{entry.id}]]" in (folder / item.path).read_text()
    assert (person.extract().proposals, len(server.requests)) == ((), 2)


def test_a_model_is_believed_only_as_far_as_the_text_bears_it_out(person, server):
    reply = json.loads(memories(PORT, PORT.replace("5433", "9999"), "Paris is the capital of France."))
    reply["memories"][0] |= {"type": "rule", "sensitive": True}
    reply["lessons"] = [
        {"what_went_wrong": "Builds failed", "why": "A full disk", "what_to_do": "Prune images"}
    ]
    server.reply = f"<think>{{hm}}</think>Sure!\n```json\n{json.dumps(reply)}\n```"
    done = person.extract(text=f"{MEETING}\n{PORT} {TOKEN}")
    assert [(item.type, item.sensitive) for item in done.proposals] == [("fact", True), ("experience", False)]
    assert done.method.endswith(":small")
    assert TOKEN not in json.dumps(server.requests[0].body)


@pytest.mark.parametrize(
    "reply",
    ["I cannot.", '{"memories": "x"}', '{"memories": [3, {"text": null}]}', memories("Cats purr."), None],
)
def test_patterns_take_over_from_nonsense_or_a_failure(person, server, notices, reply):
    server.reply = reply
    server.override = lambda request: None if reply else Answer("no such model", 404)
    done = person.extract(text=PORT)
    assert (done.method, [item.text for item in done.proposals]) == ("patterns", [PORT])
    assert any("extracting with patterns" in line for line in notices.lines)


def test_a_model_may_find_nothing_and_is_not_asked_offline(person, server, folder):
    server.reply = memories()
    assert person.extract(text=PORT).proposals == ()
    assert Vault(folder, offline=True).extract(text=PORT).method == "patterns"
    assert len(server.requests) == 1


def test_a_long_document_is_sent_whole_in_pieces_that_fit(person, server):
    server.reply = memories()
    person.extract(text="\n\n".join(f"Paragraph number{n} about things." for n in range(600)))
    sent = [request.body["messages"][1]["content"] for request in server.requests]
    assert max(map(len, sent)) < 6100
    assert sum(text.count("about things.") for text in sent) == 600


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (bytes(range(256)), "not a text file"),
        (b'{"a": 1}', "no messages"),
        (b'[{"role": "us', "not valid JSON"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(person, tmp_path, data, cause):
    (file := tmp_path / "odd.json").write_bytes(data)
    with pytest.raises(MemtoolError, match=f"odd.json: .*{cause}"):
        person.extract(file)


def test_the_command_reads_stdin_and_a_dry_run_writes_nothing(cli, folder):
    assert "4 new" in cli("extract", "-", "--dry-run", input=MEETING).stdout
    assert not list(folder.rglob("*.md"))
    assert "there is no file" in cli("extract", "missing.md", code=1).stderr


def test_a_private_journal_entry_reaches_no_model_and_stays_private(person, server, write, folder):
    write("journal/2030-03-01.md", "## 09:00 Dana\nprivate:: true\n\nWe decided to move Dana to sales.\n")
    (item,) = person.extract().proposals
    assert not server.requests
    assert "private: true\n" in (folder / item.path).read_text()


def test_private_text_reaches_no_model_and_stays_private(person, server, write, folder):
    write("pay.md", "---\nprivate: true\n---\nWe decided to move Dana to the platform team.")
    write("open.md", f"{PORT} %%We decided to close the Lisbon office.%%")
    (item,) = person.extract("pay").proposals
    assert not server.requests and "private: true\n" in (folder / item.path).read_text()
    with pytest.raises(MemtoolError, match="no file"):
        Vault(folder, actor="agent:test").extract(folder / "pay.md")
    server.reply = memories(PORT)
    person.extract("open")
    assert server.requests and "Lisbon" not in str(server.requests)


def test_a_text_file_in_a_private_folder_is_as_private_as_a_note(person, server, write, folder, configure):
    configure(private="hr/")
    write("hr/pay.txt", "We decided to move Dana to the platform team.")
    (item,) = person.extract(folder / "hr/pay.txt").proposals
    assert not server.requests and "private: true\n" in (folder / item.path).read_text()
    with pytest.raises(MemtoolError, match="no file"):
        Vault(folder, actor="agent:test").extract(folder / "hr/pay.txt")
