"""Released names keep working unless the changelog retires them, and the command reference is current."""

import os
import re

from memtool import Vault
from memtool.cli.app import COMMANDS
from tests.project import reference, surface

REGENERATING = bool(os.environ.get("REGENERATE_CONTRACTS"))
CHANGELOG = surface.CHECKOUT / "CHANGELOG.md"
REMEDY = "run `python -m tests.project.regenerate` and commit the result"
# They are programs of their own, concern a terminal or an agent's settings, or have a method a subcommand.
WITHOUT_METHOD = surface.NOT_TOURED | {"completion", "install", "uninstall", "dashboard", "team"}


def without_retired(pinned, present, changelog):
    """The pinned names, less those that are gone and that the changelog names in backticks."""
    named = {word for span in re.findall(r"`([^`]+)`", changelog) for word in re.findall(r"[\w-]+", span)}

    def is_named(name):
        return re.findall(r"[\w-]+", name)[-1] in named

    kept = {}
    for subject, names in pinned.items():
        if subject in present:
            kept[subject] = {name for name in names if name in present[subject] or not is_named(name)}
        elif not is_named(subject.removesuffix(" result")):
            kept[subject] = names
    return kept


def test_a_released_name_may_go_only_if_the_changelog_names_it():
    pinned = {"command tree": {"--deep", "--flat", "--json"}, "command old": {"--x"}, "command lost": {"--x"}}
    changelog = "`tree --deep` and `memtool old` are gone. Lost notes and --flat are no names."
    kept = without_retired(pinned, {"command tree": {"--json"}}, changelog)
    assert kept == {"command tree": {"--flat", "--json"}, "command lost": {"--x"}}


def test_the_command_reference_is_current():
    if REGENERATING:
        reference.FILE.write_bytes(reference.render().encode())
    assert reference.FILE.read_text("utf-8") == reference.render(), f"docs/commands.md is stale: {REMEDY}"


def test_no_released_name_is_gone_and_every_new_one_is_recorded(home):
    present, pinned = surface.gather(home), surface.read()
    if REGENERATING:
        pinned = without_retired(pinned, present, CHANGELOG.read_text("utf-8"))
        pinned |= {subject: names | pinned.get(subject, set()) for subject, names in present.items()}
        surface.FILE.write_bytes(surface.render(pinned).encode())
    gone, new = surface.lacking(pinned, present), surface.lacking(present, pinned)
    assert not gone, "\n".join(
        ["released names are gone; restore them, or retire them in CHANGELOG.md:", *gone]
    )
    assert not new, "\n".join([f"these names will be a promise; if they are right, {REMEDY}:", *new])


def test_the_json_of_every_reporting_command_is_pinned():
    toured = {line.partition(":")[0].split()[0] for line in surface.TOUR.splitlines()}
    assert toured == COMMANDS.keys() - surface.NOT_TOURED


def test_a_command_and_its_method_share_a_name():
    methods = {"import_notes" if name == "import" else name for name in COMMANDS.keys() - WITHOUT_METHOD}
    assert methods <= set(dir(Vault)) - surface.internal_methods()
