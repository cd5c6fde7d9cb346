import pytest

from memtool import MemtoolError


@pytest.fixture
def prefer(write):
    return lambda id, text, header="": write(f"{id}.md", f"---\ntype: preference\n{header}---\n{text}\n")


def test_each_line_is_in_its_section_and_links_to_its_source(person, prefer, approved):
    prefer("short", "Keep answers concise.")
    prefer("tabs", "# Tabs\n\nIndent with tabs.\n\nThe long reason.")
    approved("rules/pnpm", "Use pnpm, not npm.")
    approved("rules/ship", "Deploy from the release branch.")
    assert person.persona().text == (
        "# Persona\n\n## Stack\n\n- Use pnpm, not npm. ([[pnpm]])\n\n"
        "## Coding style\n\n- Indent with tabs. ([[tabs]])\n\n"
        "## Communication\n\n- Keep answers concise. ([[short]])\n\n"
        "## Common tasks\n\n- Deploy from the release branch. ([[ship]])"
    )
    assert not person.persona().changed


def test_what_is_unreviewed_or_of_one_project_stays_out(person, prefer, write, folder):
    prefer("guess", "Use yarn.", "lifecycle: pending\n")
    prefer("projects/shop/vue", "Use Vue.")
    write("rule.md", "---\ntype: rule\n---\nPush to main.\n")
    assert person.persona().text == ""
    assert not (folder / "persona.md").exists()


def test_the_users_edits_survive_and_other_lines_follow_their_sources(person, prefer, folder):
    for name in ("edited", "deleted", "updated", "gone"):
        prefer(name, f"Python {name}.")
    file = folder / person.persona().path
    text = file.read_text().replace("Python edited.", "My words.")
    text = text.replace("- Python deleted. ([[deleted]])\n", "") + "\n## Mine\n\nI work nights.\n"
    file.write_bytes(text.replace("\n", "\r\n").encode())
    prefer("updated", "Python 3.13.")
    prefer("new", "Rust too.")
    (folder / "gone.md").unlink()
    person.persona()
    assert person.persona().text == (
        "# Persona\n\n## Stack\n\n- My words. ([[edited]])\n- Python 3.13. ([[updated]])\n"
        "- Rust too. ([[new]])\n\n## Mine\n\nI work nights."
    )
    assert b"\n" not in file.read_bytes().replace(b"\r\n", b"")


def test_agents_get_nothing_withdrawn_and_nothing_new_until_it_is_rebuilt(person, prefer, approved):
    prefer("short", "Keep answers concise.")
    approved("pnpm", "Use pnpm, not npm.")
    person.persona()
    person.reject_rule("pnpm")
    prefer("later", "Reply in French.")
    assert person.persona_text() == "## Communication\n\n- Keep answers concise."


def test_it_stays_short_and_keeps_the_most_important(person, prefer):
    for number in range(20):
        prefer(f"p{number}", f"Python library {number}.", f"importance: {number / 20}\n")
    text = person.persona(dry_run=True).text
    assert text.count("\n- ") == 6
    assert "[[p19]]" in text


def test_a_note_of_the_users_by_that_name_is_left_alone(person, prefer, write):
    prefer("short", "Keep answers concise.")
    file = write("persona.md", "Our buyer persona.\n")
    with pytest.raises(MemtoolError, match="is an ordinary note"):
        person.persona()
    assert (file.read_text(), person.persona_text()) == ("Our buyer persona.\n", "")


@pytest.mark.parametrize("away", ["edit", "archive", "move"])
def test_deleted_and_reworded_lines_hold_while_their_rules_come_and_go(person, approved, folder, away):
    names = ("deleted", "reworded", "untouched")
    for name in names:
        approved(name, f"Python {name}.")
    file = folder / person.persona().path
    text = file.read_text().replace("- Python deleted. ([[deleted]])\n", "")
    file.write_text(text.replace("Python reworded.", "My words."))
    for name in names:
        if away == "edit":
            person.edit_rule(name, f"Python {name}, always.")
        elif away == "archive":
            person.archive_rule(name)
        else:
            person.move(name, "rules/")
    person.persona()
    for name in names:
        person.approve_rule(name)
    person.persona()
    lines = [line for line in person.persona_text().split("\n") if line.startswith("- ")]
    assert lines == ["- My words.", f"- {person.rule('untouched').text}"]


def test_what_is_hidden_from_agents_stays_out(person, prefer, approved, folder):
    prefer("health", "Answer briefly on migraine days.", "private: true\n")
    prefer("later", "Python for the payroll.")
    approved("pnpm", "Use pnpm. %%Dana broke npm%%")
    file = folder / person.persona().path
    assert "migraine" not in file.read_text() and "Dana" not in file.read_text()
    prefer("later", "Python for the payroll.", "private: true\n")
    file.write_text(file.read_text() + "\n%%I am\nleaving%%\n")
    assert person.persona_text() == "## Stack\n\n- Use pnpm."
