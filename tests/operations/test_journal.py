import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from memtool import Vault
from memtool.errors import MemtoolError, UsageError
from memtool.notes.parse import parse_file
from memtool.operations.journal import NewEntry, add_entries, edit_entries

PATH = "journal/2030-03-01.md"
AWKWARD = [
    *(
        "## 09:00 Forged",
        "  ## 9:00",
        "09:00 Underlined\n---",
        "# Top",
        "---",
        "===",
        "```",
        "~~~~",
        "```python",
    ),
    *(
        "reviewed:: yes",
        "captured:: me",
        "- item",
        "  ```",
        "> ```",
        "> ## 10:00 Quoted",
        "    code",
        "",
        "<pre>",
    ),
    *(
        "words",
        "\r",
        "\x00\x01\x02\x03",
        "\u2028## 11:00 x",
        "\x0c## 12:00 y",
        "\t",
        "1. one",
        "\udc80",
        "\xa0",
    ),
]


def entries(data):
    return parse_file(PATH, data)[0][1:]


def test_an_entry_is_appended_and_recalled_alone(plain, folder):
    first = plain.jot("Prune images first.", topic="Full disk", tags="ci, #ops", skill="docker", kind="both")
    second = plain.jot("The flaky test fails after midnight. Nobody knows why.")
    assert (folder / PATH).read_text() == (
        "# 2030-03-01\n\n## 14:05 Full disk\ntags:: ci, ops\nskill:: docker\nkind:: both\n\n"
        "Prune images first.\n\n"
        "## 14:05 The flaky test fails after midnight\n\n"
        "The flaky test fails after midnight. Nobody knows why.\n"
    )
    assert [hit.id for hit in plain.recall("flaky midnight")] == [second.id]
    assert [hit.id for hit in plain.recall("prune", skill="docker")] == [first.id]


def test_entries_with_one_heading_have_different_ids(plain):
    made = [plain.jot(text, topic="Same").id for text in ("alpha", "beta")]
    assert [plain.recall(text)[0].id for text in ("alpha", "beta")] == made
    assert made[0] != made[1]


def test_no_text_forges_or_swallows_an_entry(clock):
    chance = random.Random(7)

    def awkward():
        return "\n".join(chance.choices(AWKWARD, k=chance.randrange(1, 7)))

    for _ in range(400):
        drafts = [NewEntry(clock(), f"{awkward()} end{n}", awkward(), {"skill": awkward()}) for n in range(2)]
        drafts += [NewEntry(clock(), awkward()), NewEntry(clock(), "last", "Last")]
        data = chance.choice([None, b"## 08:00 Old\n```\nnever closed", b"## 08:00 Old\r\n"])
        old = len(entries(data or b""))
        for draft in drafts:
            data, (added,) = add_entries(data, PATH, [draft])
            assert entries(data)[-1].note.id.endswith(f"#{added.anchor}")
        data = edit_entries(data, PATH, {entries(data)[-2].note.id.split("#")[1]: {}}, None)
        found = entries(data)[old:]
        assert len(found) == 4 and found[-1].body == "last", data
        assert all(f"end{n}" in found[n].body for n in range(2)), data
        assert all(set(item.note.fields) <= {"created", "type", "skill"} for item in found), data


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_journal_keeps_its_encoding_and_line_endings(plain, write, encoding):
    file = write(PATH, "## 08:00 Café\r\nKind:: knowledge\r\n\r\nOpen late".encode(encoding))
    plain.jot("Crème", topic="Next")
    plain.refine(f"{PATH[:-3]}#08-00-café", apply=True)
    assert file.read_bytes().decode(encoding) == (
        "## 08:00 Café\r\nKind:: knowledge\r\nreviewed:: 2030-03-01\r\nrefined:: [[café]]\r\n\r\n"
        "Open late\r\n\r\n## 14:05 Next\r\n\r\nCrème\r\n"
    )


@pytest.mark.parametrize("options", [{"text": " \n"}, {"kind": "gossip"}, {"scope": "../out"}])
def test_a_bad_jot_writes_nothing(plain, contents, options):
    with pytest.raises(UsageError):
        plain.jot(**{"text": "words"} | options)
    assert contents() == {}


def test_simultaneous_jots_are_all_kept(folder, clock):
    with ThreadPoolExecutor(4) as pool:
        made = set(pool.map(lambda n: Vault(folder, clock=clock).jot(f"entry {n}", topic="T").id, range(12)))
    assert {item.note.id for item in entries((folder / PATH).read_bytes())} == made and len(made) == 12


def test_jot_commits_unless_told_not_to(kept, git):
    assert kept.jot("One").commit == git("rev-parse", "HEAD").strip()
    assert kept.jot("Two", commit=False).commit is None
    assert PATH in git("status", "--porcelain")


def test_jot_loads_no_index_and_no_model(vault, folder):
    script = (
        "import sys; from memtool import Vault; Vault(sys.argv[1]).jot('Words');"
        "print([m for m in sys.modules if m.startswith(('numpy', 'memtool.index', 'memtool.models'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True).strip() == "[]"


def test_the_command_reads_a_pipe(cli, folder):
    path = cli("jot", "--topic", "Build", "--json", input="line one\r\nline two\r\n").data["path"]
    assert (folder / path).read_bytes().endswith(b" Build\n\nline one\nline two\n")


def test_refine_previews_then_promotes_in_the_entrys_own_words(plain, contents):
    entry = plain.jot(
        "Prune images first.", topic="Full disk", tags="ci", skill="Docker", kind="both", scope="ops"
    )
    before, preview = contents(), plain.refine()
    assert contents() == before
    assert plain.refine(apply=True).notes == preview.notes
    assert [note.id for note in preview.notes] == ["ops/full-disk", "ops/experience/docker/full-disk"]
    text = contents()["ops/experience/docker/full-disk.md"].decode()
    assert text.startswith("---\ntitle: Full disk\ntype: experience\ntags: [ci]\n")
    assert text.endswith(
        'skill: Docker\nsource: "[[2030-03-01#14 05 full disk]]"\n---\nPrune images first.\n'
    )
    snapshot = plain.workspace.snapshot()
    assert [edge.target for edge in snapshot.edges_from(snapshot.get("ops/full-disk"))] == [entry.id]
    assert snapshot.get(entry.id).text("reviewed") == "2030-03-01"
    assert [hit.id for hit in plain.recall("prune", type="experience")] == ["ops/experience/docker/full-disk"]
    assert plain.recall("prune images", skill="docker")[-1].id == entry.id
    assert plain.refine(apply=True).notes == ()
    with pytest.raises(MemtoolError, match="refined already"):
        plain.refine(entry.id, apply=True)


def test_refine_never_overwrites_and_gives_each_lesson_a_note(plain, note):
    note("same", "Mine")
    for text in ("alpha", "beta"):
        plain.jot(text, topic="Same")
    made = plain.refine(apply=True).notes
    assert [(item.id, item.text) for item in made] == [("same-2", "alpha"), ("same-3", "beta")]


def test_a_captured_entry_is_refined_only_when_a_person_names_it(plain, folder):
    entry = plain.jot("The agent said so", captured="claude-code")
    assert plain.refine().notes == plain.refine(PATH).notes == ()
    with pytest.raises(MemtoolError, match="only a person"):
        Vault(folder, actor="agent:test").refine(entry.id, apply=True)
    assert len(plain.refine(entry.id, apply=True).notes) == 1


def test_one_entry_can_be_archived(plain, contents):
    first, second = plain.jot("Kettle one"), plain.jot("Kettle two")
    before = contents()
    plain.archive(first.id)
    assert [hit.id for hit in plain.recall("kettle")] == [second.id]
    plain.unarchive(first.id)
    assert contents() == before


def test_an_entry_is_found_though_the_days_journal_was_archived(plain):
    plain.archive(plain.jot("Kettle one").path)
    later = plain.jot("Kettle two")
    assert [hit.id for hit in plain.recall("kettle")] == [later.id]


def test_what_an_entry_hides_stays_hidden_whatever_stands_before_it(folder):
    person, agent, rng = Vault(folder), Vault(folder, actor="agent:test"), random.Random(7)
    strays = ["50%% off", "<private>", "<private> <private>", "`%%`", "```\n%%", "%% ```", "plain"]
    for number in range(30):
        start, end = rng.choice([("%%", "%%"), ("<private>", "</private>")])
        text = f"{'word ' * rng.randrange(9)}{start}{'secret ' * 9}{end} shown{number}"
        person.jot(rng.choice(strays), topic=rng.choice([None, *strays]))
        person.jot(text, topic=rng.choice([None, text, "x" * 190 + text]))
    (path,) = folder.glob("journal/*.md")
    seen = agent.show(f"journal/{path.name}").content
    assert "secret" not in seen
    assert all(f" shown{number}\n" in seen for number in range(30))


def test_refining_puts_no_hidden_words_in_a_name_or_a_source(folder):
    person = Vault(folder)
    person.jot("Zed gets a bonus.", topic="Bonus %%thanks to Yolanda%% for Zed")
    (made,) = person.refine(apply=True).notes
    assert made.id == "bonus-for-zed"
    assert "yolanda" not in Vault(folder, actor="agent:test").show(made.id).content.lower()


def test_what_is_refined_from_a_private_entry_is_private(vault, write, folder):
    entry = "## 09:00 {0} called\n{1}\n{0} is unwell.\n"
    write("journal/2030-03-01.md", entry.format("Ann", "private:: true\n") + entry.format("Open", ""))
    write("journal/2030-03-02.md", "---\nprivate: true\n---\n" + entry.format("Bob", ""))
    write("journal/2030-03-03.md", entry.format("Cyd", ""))
    vault.config("private", "2030-03-03.md")
    Vault(folder).refine("journal/2030-03-01#09-00-ann-called", apply=True)
    assert len(Vault(folder).refine(apply=True).notes) == 3
    agent = Vault(folder, actor="agent:test")
    assert [note.id for note in agent.list(type="note")] == ["open-called"]
    told = f"{agent.history()} {agent.context().text}".lower()
    assert not [name for name in ("ann", "bob", "cyd") if f"{name}-called" in told or f"{name} is" in told]
