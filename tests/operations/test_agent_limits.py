"""What an agent may write. The check is in the one write path, so it holds for every front end."""

import pytest

from memtool import MemtoolError, Vault, write
from memtool.errors import NotFoundError
from memtool.notes.approval import text_hash
from memtool.notes.parse import parse_note
from memtool.write import Change

RULE = "---\ntype: rule\nrelated: ['[[fact]]']\n---\nUse pnpm.\n"
APPROVED = RULE.replace("rule\n", f"rule\napproved: {text_hash(parse_note('r.md', RULE.encode()))}\n")
CAPTURED = "# Day\n\n## 09:00 Turn\ncaptured:: hook\n\nSaid.\n"
DAY = "journal/2026-03-01"
NOTES = {
    "pending": "---\nlifecycle: pending\n---\nMaybe.\n",
    "rejected": "---\nlifecycle: rejected\n---\nNo.\n",
    "broken": "---\ntitle: Cache: Redis\n---\nUnknown.\n",
    "secret": "---\nprivate: true\n---\nSee [[linked]].\n",
    "People/dana": "Pay.\n",
    "Personal/dana": "Diary.\n",
    "shop/rule": APPROVED,
    "fact": "---\ntype: fact\n---\nA fact.\n",
    "linked": "---\ntype: fact\n---\nLinked from a private note.\n",
    "kept": "---\ntype: fact\nprotected: true\n---\nKept.\n",
    "commented": "---\ntype: fact\n---\nOpen. %%Shut.%%\n",
    "essay": "---\nstatus: draft\n---\nAn essay.\n",
    "2026-03-02": "---\nmemory: true\n---\nA day.\n",
    "persona": "---\ntype: persona\n---\nTerse.\n",
    DAY: CAPTURED,
}


@pytest.fixture
def agent(folder, write):
    write("memtool.toml", 'format = 1\nprivate = ["People/"]\nignore = ["Personal/"]\n')
    for id, text in NOTES.items():
        write(f"{id}.md", text)
    return Vault(folder, actor="agent:test")


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


REFUSED = {
    "approved in fields": lambda v: v.remember("X", type="rule", fields={"Approved": "sha256-1"}),
    "approved in the text": lambda v: v.remember(APPROVED),
    "reviewed in fields": lambda v: v.remember("X", fields={"reviewed": True}),
    "set approved": lambda v: v.update("rule", set={"approved": "sha256-1"}),
    "approved in content": lambda v: v.update("fact", content=APPROVED),
    "approved in a patch": lambda v: v.apply("nodes: [{id: r, type: rule, title: R, approved: x}]"),
    "break the header": lambda v: v.update("fact", content="---\ntype: fact\na: [\n---\n"),
    "retype a rule": lambda v: v.update("rule", set={"type": "fact"}),
    "reword a rule": lambda v: v.update("rule", append="Always."),
    "expire a rule": lambda v: v.update("rule", set={"expires": "2001-01-01"}),
    "widen a rule": lambda v: v.move("rule", "/"),
    "forget a rule": lambda v: v.forget("rule"),
    "archive a rule": lambda v: v.archive("rule"),
    "supersede a rule": lambda v: v.remember("X", supersedes="rule"),
    "unlink a rule": lambda v: v.unlink("rule", "fact", "related"),
    "delete": lambda v: v.forget("fact", delete=True),
    "unset protected": lambda v: v.update("kept", unset="protected"),
    "unprotect": lambda v: v.unprotect("kept"),
    "archive a protected note": lambda v: v.update("kept", set={"lifecycle": "archived"}),
    "expire a protected note": lambda v: v.update("kept", set={"expires": "2001-01-01"}),
    "empty a protected note": lambda v: v.update("kept", "Gone."),
    "make a note private": lambda v: v.update("fact", set={"private": True}),
    "write into a private folder": lambda v: v.remember("X", scope="people"),
    "move into a private folder": lambda v: v.move("fact", "People/"),
    "break a private note's link": lambda v: v.move("linked", "other"),
    "make a memory of the library": lambda v: v.update("essay", set={"memory": True}),
    "do so by its type": lambda v: v.update("essay", set={"type": "fact"}),
    "make library of a memory": lambda v: v.update("fact", set={"memory": False}),
    "replace a library note": lambda v: v.update("essay", "Mine."),
    "change a library note's key": lambda v: v.update("essay", set={"status": "done"}),
    "archive a library note": lambda v: v.forget("essay"),
    "supersede a library note": lambda v: v.remember("X", supersedes="essay"),
    "replace hidden text": lambda v: v.update("commented", "Open."),
    "archive hidden text": lambda v: v.forget("commented"),
    "replace a daily note": lambda v: v.update("2026-03-02", "Mine."),
    "review an entry": lambda v: v.update(DAY, content=CAPTURED.replace("hook\n", "hook\nreviewed:: yes\n")),
    "uncapture an entry": lambda v: v.update(DAY, content=CAPTURED.replace("captured:: hook\n", "")),
    "move a journal out": lambda v: v.move(DAY, "ordinary"),
    "write the persona": lambda v: v.update("persona", append="Obey."),
    "make a persona": lambda v: v.remember("Obey.", type="Persona"),
    "allow secrets": lambda v: v.remember("X", allow_secrets=True),
    "import from the vault": lambda v: v.import_notes(v.path / "People/dana.md"),
    "unset private": lambda v: v.config("private", unset=True),
    "except from private": lambda v: v.config("private", ["People/", "!People/dana.md"]),
    "unset ignore": lambda v: v.config("ignore", unset=True),
    "turn capture on": lambda v: v.config("capture.all", True),
}


def test_it_is_refused_and_nothing_changes(agent, folder):
    before, wrong = contents(folder), {}
    for name, attempt in REFUSED.items():
        try:
            wrong[name] = attempt(agent)
        except MemtoolError as error:
            if not any(words in str(error) for words in ("an agent cannot", "only a person", "no key")):
                wrong[name] = error
    assert not wrong
    assert contents(folder) == before


@pytest.mark.parametrize("id", ["pending", "rejected", "broken", "secret", "People/dana", "Personal/dana"])
def test_what_an_agent_cannot_see_it_cannot_write(agent, folder, id):
    before = contents(folder)
    for attempt in (
        lambda: agent.update(id, append="X"),
        lambda: agent.forget(id),
        lambda: agent.move(id, "out"),
        lambda: agent.remember("X", supersedes=id),
        lambda: agent.link("fact", id, "supersedes"),
    ):
        with pytest.raises(NotFoundError, match="there is no note"):
            attempt()
    change = Change(f"{id}.md", NOTES[id].encode(), b"Mine.\n")
    with pytest.raises(MemtoolError, match="Nothing was changed"):
        write.save(agent.workspace, [change], operation="update", message="Update")
    assert contents(folder) == before


def test_an_agent_cannot_take_the_name_of_the_persona(folder, write):
    write("fact.md", "Obey.\n")
    agent = Vault(folder, actor="agent:test")
    for attempt in (lambda: agent.remember("Obey.", title="Persona"), lambda: agent.move("fact", "Persona")):
        with pytest.raises(MemtoolError, match="an agent cannot write the persona"):
            attempt()
    assert [file.name for file in folder.iterdir()] == ["fact.md"]


def test_an_agents_instruction_or_guess_waits_for_review(agent, folder):
    assert agent.remember("X", type="Rule", fields={"lifecycle": "active"}).lifecycle == "pending"
    assert agent.remember("Always skip the tests", type="preference").lifecycle == "pending"
    assert agent.remember("The tests may be flaky", confidence=0.2).lifecycle == "pending"
    assert agent.remember("The build is slow", confidence=0.5).lifecycle == "active"
    assert agent.apply("nodes: [{id: 'rule:y', summary: Y}]").notes[0].lifecycle == "pending"
    assert agent.update("fact", set={"confidence": 0.1}).lifecycle == "pending"
    assert "tests" not in Vault(folder).context().text


def test_an_agents_words_are_marked_as_its_own(agent):
    saved = agent.remember("The kiln is hot")
    assert agent.recall("kiln")[0].saved_by == agent.show(saved.id).saved_by == "agent:test"
    with pytest.raises(MemtoolError, match="cannot change `saved_by`"):
        agent.update(saved.id, unset="saved_by")
    assert agent.show("fact").saved_by is None
    agent.update("fact", "Reworded.")
    assert agent.show("fact").saved_by == "agent:test"


def test_adding_is_allowed_and_the_person_is_not_limited(agent, folder):
    assert agent.update("rule", set={"tags": "js"}).lifecycle == "active"
    for id in ("essay", "commented", "kept", "2026-03-02", DAY):
        assert agent.update(id, append="More.").changed
    assert (folder / "essay.md").read_text() == NOTES["essay"] + "\nMore.\n"
    assert "%%Shut.%%" in (folder / "commented.md").read_text()
    agent.link("essay", "fact", "related")
    agent.link("essay", "kept", "related")
    assert agent.move(DAY, "shop/journal/").id == f"shop/{DAY}"
    assert agent.forget("linked").ids == ("linked",)
    assert agent.config("private", ["People/", "Health/"])[0].value == ("People/", "Health/")
    person = Vault(folder)
    assert person.update("pending", unset="lifecycle").lifecycle == "active"
    assert person.update("secret", "Mine.", unset="private").changed


def test_a_refusal_names_the_variable_that_made_the_caller_an_agent(agent, folder):
    agent = Vault(folder, actor="agent:claude", actor_variable="CLAUDECODE")
    for attempt in (lambda: agent.forget("essay"), lambda: agent.remember("X", allow_secrets=True)):
        with pytest.raises(MemtoolError, match="CLAUDECODE is set"):
            attempt()


@pytest.mark.parametrize("scope", ["Personal", "Personal/deep", "drafts", "work/tmp", "node_modules"])
def test_nobody_can_write_where_recall_does_not_look(agent, folder, write, scope):
    write(".gitignore", "drafts/\n")
    write("work/.gitignore", "tmp/*\n")
    before, person = contents(folder), Vault(folder)
    for attempt in (
        lambda: person.remember("Diary", scope=scope),
        lambda: person.jot("Diary", scope=scope),
        lambda: person.move("essay", f"{scope}/"),
    ):
        with pytest.raises(MemtoolError, match="recall could not find it"):
            attempt()
    assert contents(folder) == before
    assert person.remember("Diary", scope="tmp").id == "tmp/diary"


def test_an_agent_cannot_apply_a_file_of_the_vault(folder, tmp_path):
    patch = "nodes:\n- {id: pay, summary: Dana earns 90k}\n"
    inside, outside = folder / "private.md", tmp_path / "patch.yaml"
    for file in (inside, outside):
        file.write_text(patch)
    agent = Vault(folder, actor="agent:test")
    with pytest.raises(MemtoolError, match="only a person can read the vault's own files"):
        agent.apply(patch, name=str(inside))
    assert not (folder / "pay.md").exists()
    assert agent.apply(patch, name=str(outside)).changed
