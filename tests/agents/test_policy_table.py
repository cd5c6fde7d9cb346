"""Each kind of text, by each route to an agent.

Every word that an agent must not get begins with `zz`. Each route names what it must give instead, so that
no row passes by giving nothing, and a person is shown to get every one of the hidden words.
"""

import io
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from memtool import Vault
from memtool.agents.server import Service
from memtool.agents.tools import TOOLS
from memtool.cli import main
from memtool.cli.app import COMMANDS
from memtool.learning.events import EVENTS
from tests.watch.conftest import start  # noqa: F401

TOKEN = "ghp_zztoken" + "a1B2" * 7 + "c"
OLD_TOKEN = "ghp_zzoldtoken" + "c3D4" * 6 + "e5"
ZOO = f"""---
type: experience
skill: feeding
---
# Walrus feeding

The walrus eats clams. %%zzcomment%% <private>zzspan</private> The key is {TOKEN}.

%%
## zzheading walrus

#zztag [[zzlink]]
%%

See [[keepers]], [[nowhere]] and [[zzkeypath]].
"""
ABOUT = "walrus feeding, see [[zoo]]."
FIRST_VERSIONS = {
    "zoo.md": f"# Walrus feeding\n\nThe walrus eats herring. %%zzoldcomment%% {OLD_TOKEN}\n",
    "keepers.md": "# Keepers\n\nTwo keepers work at weekends.\n",
    "gone.md": "# Gone\n\nThe old pool leaked.\n",
    "zzlaterpath.md": f"# zzlatertitle\n\nzzlatertext {ABOUT}\n",
    "zzformerpath.md": f"# zzformertitle\n\nzzformertext {ABOUT}\n" + "A line that git can follow.\n" * 9,
    "zzdeletedpath.md": f"---\nprivate: true\n---\n# zzdeletedtitle\n\nzzdeletedtext {ABOUT}\n",
    "opened.md": "---\nprivate: true\n---\nzzopenedtext\n",
}
KINDS = {
    "an active note, with hidden spans and a credential": ("zoo.md", ZOO),
    "private by its key": (
        "zzkeyfolder/zzkeypath.md",
        "---\nprivate: true\ntype: experience\nskill: feeding\ntags: [zzkeytag]\naliases: [payroll]\n"
        f"confidence: zzkeyvalue\n---\n# zzkeytitle\n\nzzkeytext {ABOUT} [[zzkeylink]]\n",
    ),
    "private by a pattern": (
        "Diary/zzpatternpath.md",
        f"# zzpatterntitle\n\nzzpatterntext {ABOUT}\n\nWe decided to use zzpatterndecision for the pool.\n",
    ),
    "made private later": ("zzlaterpath.md", "---\nprivate: true\n---\n" + FIRST_VERSIONS["zzlaterpath.md"]),
    "moved among the private": ("Diary/zzmovedpath.md", FIRST_VERSIONS["zzformerpath.md"]),
    "no longer private": ("opened.md", "Open to all now.\n"),
    "a header that cannot be read": ("broken.md", f"---\ntitle: a: b: [\n---\nzzbrokentext {ABOUT}\n"),
    "pending": (
        "guess.md",
        f"---\ntitle: A guess\ntype: fact\nlifecycle: pending\n---\nzzpendingtext {ABOUT}\n",
    ),
    "a rule that nobody approved": ("loose.md", f"---\ntitle: Loose\ntype: rule\n---\nzzruletext {ABOUT}\n"),
    "a correction": (
        "overheard.md",
        f"---\ntitle: Heard\ntype: correction\nlifecycle: pending\n---\nzzcorrectiontext {ABOUT}\n",
    ),
}
UNCOMMITTED = {
    "Diary/zzheldpath.md": f"{TOKEN}\n",
    "zzfreshpath.md": "---\nprivate: true\n---\nzzfreshtext\n",
}
PATCH = f"nodes: [{{id: new, type: fact, title: New, summary: '{ABOUT}'}}]"
NO_NOTE, REFUSED = "no note", "CLAUDECODE is set"

# A route, and a pattern for what it must give.
HOOKS = {
    "session-start": [({}, "Rinse the buckets")],
    "subagent-start": [({"agent_id": "a"}, "Rinse the buckets")],
    "tool": [({"tool_name": "Bash", "tool_response": {"error": "walrus feeding failed"}}, "eats clams")],
    "compact": [({}, "^$")],
    "prompt": [({"prompt": "what about walrus feeding?"}, "eats clams")],
    "skill": [({"tool_name": "Skill", "tool_input": {"skill": "feeding"}}, "eats clams")],
    "tool-failure": [({"tool_name": "Bash", "error": "walrus feeding failed"}, "eats clams")],
    "stop": [({"last_assistant_message": "walrus feeding"}, "^$")],
    "session-end": [({}, "^$")],
}
MCP = {
    "recall": [
        ({}, "Rinse the buckets"),
        ({"query": "walrus feeding", "limit": 50}, "eats clams"),
        ({"skill": "feeding"}, "eats clams"),
        ({"type": "rule"}, "Rinse the buckets"),
        ({"type": "correction"}, "results"),
        ({"scope": "Diary"}, "results"),
        ({"code": "pay.py"}, "results|repository"),
        ({"query": "walrus", "conversations": True}, "results"),
    ],
    "show": [
        ({"id": "zoo"}, "eats clams"),
        ({"id": "zoo", "section": "none"}, "Walrus feeding"),
        ({"id": "zzkeyfolder/zzkeypath"}, NO_NOTE),
        ({"id": "payroll"}, NO_NOTE),
        ({"id": "keypath"}, NO_NOTE),
        ({"id": "Diary/zzpatternpath.md"}, NO_NOTE),
        *(({"id": id}, id) for id in ("broken", "guess", "loose", "overheard")),
    ],
    "neighbors": [({"id": "zoo", "depth": 3}, "keepers"), ({"id": "payroll"}, NO_NOTE)],
    "history": [
        ({"limit": 50}, "gone.md"),
        ({"id": "zoo"}, "zoo.md"),
        ({"id": "zzdeletedpath"}, NO_NOTE),
        ({"id": "zzformerpath"}, NO_NOTE),
    ],
    "check": [({}, "checked"), ({"ids": ["payroll"]}, NO_NOTE)],
    "review": [({}, "guess")],
    "status": [({}, "experience")],
    "scope": [({}, "scopes")],
    "remember": [
        ({"text": f"zzpatterntext {ABOUT}"[2:]}, "commit"),
        ({"text": "x", "related": "payroll"}, NO_NOTE),
    ],
    "update": [({"id": "zoo", "append": "And squid."}, "commit"), ({"id": "payroll", "text": "x"}, NO_NOTE)],
    "jot": [({"text": ABOUT}, "commit")],
    "link": [
        ({"source": "keepers", "target": "zoo"}, "related"),
        ({"source": "zoo", "target": "payroll"}, NO_NOTE),
    ],
    "apply": [({"patch": PATCH}, "confirm")],
    "share": [({"id": "keepers"}, "memtool review"), ({"id": "payroll"}, NO_NOTE)],
    "forget": [({"id": "payroll"}, NO_NOTE)],
}
READING = {
    "recall walrus feeding -n 50 --all --expand --include all": "eats clams",
    "recall walrus feeding -n 50 --as-of first": "eats herring",
    "recall --scope Diary": "results",
    "list --include all": "zoo",
    "show zoo": "eats clams",
    "show zoo --raw": "eats clams",
    "show zoo --at first": "eats herring",
    "show gone --at first": "deleted since",
    "show opened --at first": "opened",
    "show zzlaterpath --at first": NO_NOTE,
    "show zzformerpath --at first": NO_NOTE,
    "show zzdeletedpath --at first": NO_NOTE,
    "show payroll": NO_NOTE,
    "show keypath": NO_NOTE,
    **{f"show {id}": id for id in ("broken", "guess", "loose", "overheard")},
    "show guess --at HEAD": "guess",
    "history -n 0": "gone",
    "history zoo": "zoo",
    "history zzlaterpath": NO_NOTE,
    "diff zoo first": "eats herring",
    "diff opened first": "Open to all",
    "diff guess first": "guess",
    "diff zzdeletedpath": NO_NOTE,
    "neighbors zoo --depth 3": "keepers",
    "team list": "crew",
    "show @crew/pool": "drained",
    "show @crew/zzteamrule": NO_NOTE,
    "show @crew/pool --at HEAD": "propose",
    "history @crew/pool": "propose",
    "check": "notes",
    "check payroll": NO_NOTE,
    "check --confirm payroll": NO_NOTE,
    "tree": "experience",
    "status": "experience",
    "doctor": "zoo.md",
    "index": "passages",
    "context": "Rinse the buckets",
    "context walrus feeding": "eats clams",
    "export": "eats clams",
    "export --scope Diary": "no backup",
    "dashboard -o out.html": "Walrus feeding",
    "review list": "guess",
    "rules list --status all": "Rinse the buckets",
    "rules show loose": "loose",
    "corrections list --status all": "corrections|" + REFUSED,
    "refine": "notes|" + REFUSED,
    "consolidate --dry-run": "merged|" + REFUSED,
    "extract zoo --dry-run": "proposals",
    "extract payroll --dry-run": "payroll",
    "config": "hooks.min_score",
    "model": "none",
    "scope": "scope",
    "completion bash": "memtool",
    "watch --uninstall --dry-run": "file|service",
    "install claude --dry-run": "memtool",
    "uninstall --dry-run": "agents",
}
WRITING = {
    "init": "path",
    f"remember 'patterntext {ABOUT}'": "commit",
    "jot 'A walrus barked.'": "commit",
    "undo --dry-run": "journal",
    "undo first --dry-run": "memtool: ",
    "update zoo --append 'And squid.'": "commit",
    "update payroll --append x": NO_NOTE,
    "link kept zoo": "related",
    "unlink kept zoo": "related",
    "move zoo park --dry-run": "park|" + REFUSED,
    "apply patch.yaml --dry-run": "new",
    "import list.txt": "added",
    "import VAULT/Diary --from markdown": "memtool: ",
    "extract VAULT/Diary/zzpatternpath.md --dry-run": "memtool: ",
    "remember 'A walrus.' --scope Diary": REFUSED,
    "recall walrus -n 50": "eats clams",
    "restore zzdeletedpath --dry-run": NO_NOTE,
    "restore --missing --dry-run": "paths|" + REFUSED,
    "share keepers": "proposed",
    "share payroll": NO_NOTE,
    "update @crew/pool --append x": "pending",
    "protect keepers": "keepers",
    "archive payroll": NO_NOTE,
    "unarchive payroll": NO_NOTE,
    "forget --scope Diary --dry-run": "ids",
    "sync --remote remote": "remote",
}
REFUSALS = [
    "rules approve loose",
    "rules reject loose",
    "rules archive rinse",
    "rules edit rinse 'Never rinse.'",
    "rules promote rinse --file AGENTS.md",
    "review show guess",
    "review accept guess",
    "review reject guess",
    "corrections promote overheard",
    "persona",
    "unprotect kept",
    "forget zoo --delete",
    f"remember 'A key: {TOKEN}' --allow-secrets",
    "sync --remote remote --allow-secrets",
    "sync --remote remote --allow-deletions",
    "import list.txt --keep-approvals",
    "config unset private",
    "config set private Other/",
    "config set capture.all true",
    "config set extract.accept_above 0",
    "install claude --capture all",
    "look --no-browser --port 0",
    "edit zoo",
    "team join remote",
    "team leave crew",
    "rules approve @crew/zzteamrule",
]
# These are routes of their own, above; and git alone calls the merge driver, with files that it names.
ELSEWHERE = {"hook", "mcp", "merge-driver"}


def hidden_words(text):
    return set(re.findall(r"zz[a-z]+", text.lower()))


def faults(asked, given, wanted):
    """What the agent itself typed may be echoed."""
    leaked = hidden_words(given) - hidden_words(str(asked))
    return [f"{asked} leaks {sorted(leaked)}"] * bool(leaked) + [
        f"{asked} lacks {wanted!r}: {given[:300]}"
    ] * (not re.search(wanted, given))


@pytest.fixture
def zoo(vault, folder, write, git, home, monkeypatch):
    def commit(subject):
        git("add", "-A")
        git("commit", "-qm", subject)

    vault.config("private", "Diary/")
    for path, text in FIRST_VERSIONS.items():
        write(path, text)
    commit("zzsubject of a commit that has private notes")
    git("tag", "first")
    git("rm", "-q", "gone.md")
    commit("Drop a note")
    for path in ("zzformerpath.md", "zzdeletedpath.md"):
        (folder / path).unlink()
    for path, text in KINDS.values():
        write(path, text)
    commit("Second versions")
    for subject in (f"Use {TOKEN}", "Link keepers to zzkeyfolder/zzkeypath (related)"):
        write("keepers.md", (folder / "keepers.md").read_text() + "More.\n")
        commit(subject)
    write("rinse.md", "---\ntype: rule\n---\nRinse the buckets. %%zzrulecomment%%\n")
    write("kept.md", "---\ntype: fact\nprotected: true\n---\nThe gate sticks.\n")
    commit("Add a rule")
    vault.approve_rule("rinse")
    vault.jot(f"zzcapturedtext {ABOUT}", topic="Seen", captured="claude")
    for path, text in UNCOMMITTED.items():
        write(path, text)
    (home / "patch.yaml").write_text(PATCH)
    (home / "list.txt").write_text("- The seals eat at noon\n- The otters eat at one\n")
    (home / "remote").mkdir()
    (home / "crew.git").mkdir()
    clone = vault.team_join(str(home / "crew.git")).folder
    (clone / "pool.md").write_text("The pool is drained on Mondays.\n")
    for type in ("rule", "preference"):
        (clone / f"zzteam{type}.md").write_text(f"---\ntype: {type}\n---\nzzteamtext {ABOUT}\n")
    monkeypatch.setenv("MEMTOOL_VAULT", str(folder))
    monkeypatch.setenv(
        "EDITOR", shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write('x')"])
    )
    return vault


@pytest.fixture
def run(capsys, monkeypatch, folder):
    """Run a command in this process, and return all that it printed or wrote for its caller."""

    def command(line, agent=True):
        with monkeypatch.context() as patch:
            patch.setenv("CLAUDECODE", "1" if agent else "")
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
            main([*(word.replace("VAULT", str(folder)) for word in shlex.split(line)), "--json"])
        written = Path("out.html").read_text("utf-8") if "out.html" in line else ""
        page_data = re.findall(r'id="data">(.*)</script>', written)
        return "".join([*capsys.readouterr(), *page_data])

    return command


def test_every_route_is_in_the_table():
    assert HOOKS.keys() == set(EVENTS)
    assert MCP.keys() == TOOLS.keys()
    assert {line.split()[0] for line in [*READING, *WRITING, *REFUSALS]} | ELSEWHERE == COMMANDS.keys()


def test_a_person_gets_every_hidden_word(zoo, run):
    lines = ["export", "history -n 0", "status", *(f"diff {path} first" for path in FIRST_VERSIONS)]
    given = "".join(run(line, agent=False) for line in [*lines, "list --scope @crew"])
    planted = hidden_words(f"{FIRST_VERSIONS}{KINDS}{UNCOMMITTED} zzsubject zzrulecomment zzcapturedtext")
    assert hidden_words(given) == planted | {"zzteamrule", "zzteampreference", "zzteamtext"}


def test_hooks(zoo, hook):
    found = [
        fault
        for event, rows in HOOKS.items()
        for fields, wanted in rows
        for fault in faults(event, hook(event, session=event, **fields), wanted)
    ]
    assert not found, "\n".join(found)


def test_a_files_hook_and_check_give_only_what_an_agent_may_see(vault, hook, write, repository):
    (file := repository("shop") / "pay.py").write_text("total = 1\n")
    for name, key in {
        "private": "private: true",
        "pending": "lifecycle: pending",
        "rule": "type: rule",
    }.items():
        write(f"{name}.md", f"---\ntitle: Note\nmemory: true\n{key}\ncode: [pay.py]\n---\nzz{name}text\n")
    write("open.md", "---\ntype: fact\ncode: [pay.py]\n---\nAmounts are in cents. %%zzcomment%%\n")
    told = hook("tool", cwd=file.parent, tool_name="Read", tool_input={"file_path": file})
    assert not faults("tool", told, "in cents")
    checked = Service(str(vault.path), "tester", str(file.parent)).call("check", {"ids": ["private"]}, "")
    assert checked.is_error


def test_mcp_tools(zoo):
    service = Service(str(zoo.path), "tester", None)
    found = [
        fault
        for tool, rows in MCP.items()
        for arguments, wanted in rows
        for fault in faults((tool, arguments), service.call(tool, arguments, "").content[0].text, wanted)
    ]
    assert not found, "\n".join(found)


def test_tab_offers_an_agent_no_note_or_tag(zoo, tmp_path):
    def offered(line, agent=True):
        out = tmp_path / "offered"
        asked = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_STDOUT_FILENAME": str(out), "COMP_LINE": line}
        asked |= {"COMP_POINT": str(len(line)), "CLAUDECODE": "1" if agent else ""}
        subprocess.run([sys.executable, "-m", "memtool"], env=os.environ | asked, check=True)
        return out.read_text("utf-8")

    zoo.list()  # completion reads the index
    assert offered("memtool show ", agent=False)
    assert "show" in offered("memtool sh")
    for line in ("memtool show ", "memtool show Diary/", "memtool list --tag "):
        assert not [word for word in offered(line).split("\v") if word and not word.startswith("-")]


def test_commands_run_by_an_agent(zoo, run):
    found = [
        fault for line, wanted in (READING | WRITING).items() for fault in faults(line, run(line), wanted)
    ]
    assert not found, "\n".join(found)


def test_what_only_a_person_may_do_is_refused_and_changes_nothing(zoo, run, git, home):
    def state():
        settings = [file.read_bytes() for file in home.glob(".config/memtool/*.toml")]
        return git("status", "--short"), git("rev-parse", "HEAD"), git("remote"), settings

    before = state()
    found = [fault for line in REFUSALS for fault in faults(line, run(line), REFUSED)]
    assert not found, "\n".join(found)
    assert state() == before


def test_context_is_the_agents_view_whoever_asks(zoo, run):
    given = [
        run("context walrus feeding", agent=False),
        zoo.context("walrus").text,
        zoo.reminders(ABOUT).text,
    ]
    assert not [fault for text in given for fault in faults("context", text, "eats clams")]
    assert "zzkeytext" in zoo.show("payroll").body  # and the vault is the person's again


def test_the_library_gives_an_agent_the_same_view(zoo):
    vault = Vault(zoo.path, actor="agent:script")
    given = repr([vault.recall("walrus", include="all"), vault.show("zoo"), vault.history(), vault.status()])
    assert not faults("Vault", given, "eats clams")


@pytest.mark.skipif(sys.platform == "win32", reason="the watcher answers on a Unix socket")
@pytest.mark.parametrize("started_by", [{}, {"CLAUDECODE": "1"}], ids=["a person", "an agent"])
def test_the_watcher_answers_each_client_as_that_client(zoo, run, cli, start, started_by):  # noqa: F811
    watcher, found = start(env=started_by), []
    line = "recall walrus feeding -n 50 --all --expand --include all"
    events = ("session-start", "prompt", "skill", "tool-failure")
    for event in events:
        ((fields, wanted),) = HOOKS[event]
        assert "zzkeytext" in run(line, agent=False)
        found += faults(line, run(line), "eats clams")
        found += faults(
            event, cli("hook", event, input=json.dumps({"session_id": event, **fields})).stdout, wanted
        )
    assert not found, "\n".join(found)
    assert watcher.count("answers") == 3 * len(events)
