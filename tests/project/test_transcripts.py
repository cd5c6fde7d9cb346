"""Every `console` block in the README and the docs is run, and must print what it shows.

- A page's blocks run in order, in one bash and one empty HOME, which the page calls /home/you. There is no
  model. A page that does not run `memtool init` itself starts with a new vault.
- A line that starts with `$ ` is a command, and the lines below it are its stdout and stderr together.
  It must exit with 0, or with another code if it ends in `# fails`.
- A block of any language with `file=PATH` after the language is saved there at that point.
- `...` stands for any text, or alone on a line for any lines. A date, a time, a hash of 8 to 12 digits and
  a score at the end of a line stand for any other.

An example that cannot be run like this is an `sh` block.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
PAGES = [*CHECKOUT.glob("*.md"), *sorted((CHECKOUT / "docs").glob("*.md"))]
VARYING = (r"\d{4}-\d\d-\d\d", r"\d\d[:-]\d\d", r"\b[0-9a-f]{8,12}\b", r"  [01]\.\d\d$")
END = "\x1e"  # the shell prints it around each exit code

pytestmark = pytest.mark.skipif(os.name == "nt" or not shutil.which("bash"), reason="needs a POSIX shell")


def steps_of(text):
    """Pairs of a command and the output shown for it."""
    for block in (token for token in MarkdownIt().parse(text) if token.type == "fence"):
        if file := re.search(r" file=(\S+)", block.info):
            path = shlex.quote(file[1])
            yield f'mkdir -p "$(dirname {path})" && printf %s {shlex.quote(block.content)} > {path}', ""
        elif block.info.strip() == "console":
            before, *steps = re.split(r"(?m)^\$ ", block.content)
            assert steps and not before, f"a console block starts with a command:\n{block.content}"
            yield from (step.split("\n", 1) for step in steps)


def pattern(shown):
    wildcards = {r"^\.\.\.\n": r"(?:.*\n)*", r"\.\.\.": ".*", **{form: form for form in VARYING}}
    parts = re.split(f"(?m)({'|'.join(wildcards)})", shown)
    for at in range(1, len(parts), 2):
        parts[at] = next(stands for form, stands in wildcards.items() if re.fullmatch(form, parts[at]))
    parts[::2] = map(re.escape, parts[::2])
    return re.compile("".join(parts), re.MULTILINE)


def differences(text, home):
    steps = list(steps_of(text))
    if not any(command.startswith("memtool init") for command, _ in steps):
        steps.insert(0, ("memtool init", "...\n"))
    script = "".join(f"{command}\nprintf '{END}%s{END}' $?\n" for command, _ in steps)
    printed = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script],
        cwd=home,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        timeout=600,
        check=False,
    ).stdout
    parts = printed.replace(str(home.resolve()), "/home/you").replace(str(home), "/home/you").split(END)
    assert len(parts) == 2 * len(steps) + 1, f"the shell ended early:\n{printed}"
    return [
        f"$ {command}\n--- shown\n{shown}--- printed, with exit code {code}\n{output}"
        for (command, shown), output, code in zip(steps, parts[:-1:2], parts[1::2], strict=True)
        if (code != "0") != command.endswith("# fails") or not pattern(shown).fullmatch(output)
    ]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```console" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_a_page_prints_what_it_shows(page, home):
    if found := differences(page.read_text("utf-8"), home):
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.parametrize(
    ("transcript", "is_right"),
    [
        ("$ echo 2031-01-02 09:30 0123abcd\n2026-12-25 14:05 61eaa096", True),
        ("$ seq 4\n1\n...\n4", True),
        ("$ seq 4\n1...4", False),
        ("$ echo Saved tea\nSaved t.a", False),
        ("$ echo today\n2026-12-25", False),
        ("$ echo more >&2", False),
        ("$ false | cat", False),
        ("$ false  # fails", True),
        ("$ true  # fails", False),
    ],
)
def test_only_the_stated_differences_pass(transcript, is_right, home):
    stand_in = "$ memtool() { :; }\n$ memtool init"
    assert (differences(f"```console\n{stand_in}\n{transcript}\n```\n", home) == []) == is_right
