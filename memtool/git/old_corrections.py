"""What the hooks of 0.1.0 overheard and wrote into the vault. Any that git lacks must stay out of it."""

import re

from memtool.git.repository import Repository

# 0.1.0 ended a correction's name with four hex digits. An imported one may end so too, but has a `source`.
_CORRECTION = re.compile(r"(?:^|/)corrections/[^/]+-[0-9a-f]{4}\.md$")
_PROPOSED_FROM = re.compile(r'(?m)^based_on: \[.*-[0-9a-f]{4}\]\]"')
_HEADER = re.compile(r"(?s)---\r?\n.*?\n---")
PATHSPECS = (":(glob)**/corrections/*", ":(glob)**/rules/*")
REASON = (
    "memtool 0.1.0 overheard it, and nobody has accepted it; "
    "`memtool forget --delete` it, or commit it with git"
)


def may_be_unpushed(repository: Repository) -> bool:
    """Whether a commit that no remote holds touches a folder in which 0.1.0 put them."""
    unpushed = ("--ignore-missing", "HEAD", "--not", "--remotes")
    return bool(repository.run("rev-list", "-1", "--full-history", *unpushed, "--", *PATHSPECS))


def is_overheard(path: str, text: str) -> bool:
    """Whether a file is such a correction, or a rule proposed from one and never approved."""
    if not ("corrections/" in path or "rules/" in path) or not (header := _HEADER.match(text)):
        return False
    keys = dict(re.findall(r"(?m)^(\w+): (\S*)", header[0]))
    if "source" in keys or "memory" in keys:
        return False
    if keys.get("type") == "rule":
        return "approved" not in keys and _PROPOSED_FROM.search(header[0]) is not None
    return keys.get("type") == "correction" and "trigger" in keys and _CORRECTION.search(path) is not None
