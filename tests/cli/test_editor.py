"""remember, edit and apply through a real editor process."""

import re
import sys
from pathlib import Path

import pytest


@pytest.fixture
def editor(tmp_path):
    """The environment for an editor that runs some Python on `text` and saves the result."""

    def make(code, then=""):
        script = tmp_path / "my editor.py"
        lines = ["import sys, pathlib", "file = pathlib.Path(sys.argv[1])", "text = file.read_text()", code]
        script.write_text("\n".join([*lines, "file.write_text(text)", "print('noise')", then]))
        return {"EDITOR": f'"{sys.executable}" "{script}"'}

    return make


def kept(done):
    return Path(re.search(r"kept in (.*)", done.stderr)[1]).read_text()


def test_remember_drops_the_prompts_and_sections_that_were_left_alone(cli, folder, editor):
    typing = editor("text = text.replace('## Why\\n', '## Why\\nIt is faster. <!-- mine -->\\n')")
    saved = cli("remember", "Use pnpm.", "--type", "decision", "--edit", "--json", env=typing).data
    _, head, body = (folder / saved["path"]).read_text().split("---\n")
    assert re.fullmatch(
        r"type: decision\ntitle: Use pnpm\nauto_title: \w+\ncreated: \S+\nmemory: true\n", head
    )
    assert body == "Use pnpm.\n\n## Why\nIt is faster. <!-- mine -->\n"


def test_a_heading_of_the_template_is_not_the_title(cli, editor):
    typing = editor("text = text.replace('## Why\\n', '## Why\\nNpm is slow.\\n')")
    assert cli("remember", "--type", "decision", "--edit", "--json", env=typing).data["id"] == "npm-is-slow"


def test_an_untouched_template_saves_nothing(cli, folder, editor):
    assert "empty" in cli("remember", "--type", "skill", "--edit", env=editor(""), code=2).stderr
    assert not list(folder.iterdir())


def test_a_note_that_cannot_be_saved_is_kept(cli, editor):
    done = cli("remember", "--edit", "--related", "nothing", env=editor("text += 'Typed.'"), code=1)
    assert "Typed." in kept(done)


def test_edit_commits_and_keeps_line_endings(vault, cli, write, git, editor, home):
    file = write("a.md", "One.\r\n")
    assert cli("edit", "a", "--json", env=editor("text += 'Two.\\n'")).data["changed"]
    assert file.read_bytes() == b"One.\r\nTwo.\r\n"
    assert git("status", "--porcelain") == ""
    assert not list(home.rglob("drafts/*"))


def test_edit_loses_neither_text_when_the_note_changed_meanwhile(cli, write, editor):
    file = write("a.md", "One.\n")
    other = f"pathlib.Path({str(file)!r}).write_text('Theirs.')"
    done = cli("edit", "a", env=editor("text = 'Mine.'", other), code=1)
    assert (file.read_text(), kept(done)) == ("Theirs.", "Mine.")
    assert "run `memtool edit a` again" in done.stderr
    assert "unchanged" in cli("edit", "a", env=editor("", other.replace("Theirs", "Again"))).stdout
    assert file.read_text() == "Again."


def test_a_failed_editor_or_an_emptied_file_changes_nothing(cli, write, editor):
    file = write("a.md", "One.\n")
    assert kept(cli("edit", "a", env=editor("text = 'Mine.'", "sys.exit(3)"), code=1)) == "Mine."
    cli("edit", "a", env=editor("text = ''"), code=2)
    assert "no-such-editor" in cli("edit", "a", env={"EDITOR": "no-such-editor"}, code=1).stderr
    assert file.read_text() == "One.\n"


def test_nothing_waits_without_a_terminal(cli, write):
    write("a.md", "One.\n")
    assert "$EDITOR" in cli("edit", "a", code=2).stderr
    assert "no terminal" in cli("edit", "a", env={"EDITOR": "vim -n"}, code=2).stderr
    assert "empty" in cli("remember", env={"EDITOR": "vim"}, code=2).stderr


def test_apply_edits_a_copy_of_the_patch(cli, folder, tmp_path, editor):
    (patch := tmp_path / "p.yaml").write_text(text := "nodes: [{id: a, summary: Old.}]")
    cli("apply", patch, "--edit", "--yes", env=editor("text = text.replace('Old', 'New')"))
    assert (folder / "a.md").read_text().endswith("New.\n")
    assert patch.read_text() == text
