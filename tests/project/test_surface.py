"""Released names keep working, and the command reference says what the parsers do."""

import os

from memtool import Vault
from memtool.cli.app import COMMANDS
from tests.project import reference, surface

REGENERATING = bool(os.environ.get("REGENERATE_CONTRACTS"))
REMEDY = "run `python -m tests.project.regenerate` and commit the result"
# They are programs of their own, or concern a terminal or an agent's settings rather than a vault.
WITHOUT_METHOD = surface.NOT_TOURED | {"completion", "install", "uninstall", "dashboard"}


def test_the_command_reference_is_current():
    if REGENERATING:
        reference.FILE.write_bytes(reference.render().encode())
    assert reference.FILE.read_text("utf-8") == reference.render(), f"docs/commands.md is stale: {REMEDY}"


def test_no_released_name_is_gone_and_every_new_one_is_recorded(home):
    present, pinned = surface.gather(home), surface.read()
    if REGENERATING:
        pinned |= {subject: names | pinned.get(subject, set()) for subject, names in present.items()}
        surface.FILE.write_bytes(surface.render(pinned).encode())
    gone, new = surface.lacking(pinned, present), surface.lacking(present, pinned)
    assert not gone, "\n".join(["released names are gone; keep them working beside the new ones:", *gone])
    assert not new, "\n".join([f"these names will be a promise; if they are right, {REMEDY}:", *new])


def test_the_json_of_every_reporting_command_is_pinned():
    toured = {line.partition(":")[0].split()[0] for line in surface.TOUR.splitlines()}
    assert toured == COMMANDS.keys() - surface.NOT_TOURED


def test_a_command_and_its_method_share_a_name():
    methods = {"import_notes" if name == "import" else name for name in COMMANDS.keys() - WITHOUT_METHOD}
    assert methods <= set(dir(Vault)) - surface.internal_methods()
