"""What is wrong with a vault's repository and its sync, for `doctor`."""

import re
import shlex
from collections.abc import Iterator

from memtool.git import checkout, driver, hand_edits, remotes
from memtool.git.formats import split_fields
from memtool.git.process import GitError
from memtool.git.repository import Repository
from memtool.git.screening import has_conflict_markers, is_per_machine
from memtool.notes.note import Problem
from memtool.operations import backup, clashes
from memtool.workspace import Workspace


def git_problems(ws: Workspace) -> list[Problem]:
    """Problems of the vault as a whole have the path `.git`."""
    problems = [
        Problem(clash.path, 0, "clash", f"{clash.summary}; settle it with `memtool review`")
        for clash in clashes.clashes(ws)
    ]
    if ws.repository.unmanaged():  # a choice, which `status` reports
        return problems
    try:
        problems.extend(_repository_problems(ws))
    except GitError as error:
        problems.append(Problem(".git", 0, "git", str(error)))
    return list(dict.fromkeys(problems))


def _repository_problems(ws: Workspace) -> Iterator[Problem]:
    repository = ws.repository
    if reason := repository.obstacle():
        yield Problem(".git", 0, "git", reason)
    status, config, known = repository.status(), repository.config(), backup.last_attempts(ws.state)
    for path in status.unresolved:
        yield Problem(path, _marker_line(ws, path) or 0, "conflict", _explain_conflict(repository, path))
    for held in hand_edits.sort_edits(repository, status)[1]:
        line = re.match(r"line (\d+)", held.reason)
        yield Problem(held.path, int(line[1]) if line else 0, held.kind, f"not committed: {held.reason}")
    if checkout.is_interrupted(repository):
        yield Problem(".git", 0, "git", "a sync was interrupted; `memtool sync` finishes it")
    if known.error:
        yield Problem(".git", 0, "sync", f"the last sync failed: {known.error}")
    for path in _paths(repository, "ls-files", "-z"):
        if is_per_machine(path):
            remedy = f"run `git rm --cached {shlex.quote(path)}` and commit"
            yield Problem(path, 0, "tracked", f"this belongs to one machine, but git tracks it; {remedy}")
    explained = {*status.unresolved, *(edit.path for edit in status.edits)}
    for path in _paths(repository, "grep", "-lzI", "--full-name", "--no-color", "-e", "^>>>>>>> "):
        if path not in explained and (number := _marker_line(ws, path)):
            yield Problem(path, number, "conflict", "git's conflict markers were committed; edit them out")
    if remotes.find_upstream(config, status.branch or "") and not driver.works(config):
        remedy = "`memtool init` or `memtool sync` sets it up"
        yield Problem(
            ".git", 0, "driver", f"with no merge driver, `git pull` merges notes as plain text; {remedy}"
        )


def _paths(repository: Repository, *command: str) -> list[str]:
    names = split_fields(repository.attempt(*command, *repository.pathspecs()).output)
    return [name.removeprefix(repository.prefix) for name in names]


def _marker_line(ws: Workspace, path: str) -> int | None:
    text = clashes.text_of(ws.root, path) or ""
    found = re.search(r"(?m)^<{7} ", text)
    return text.count("\n", 0, found.start()) + 1 if found and has_conflict_markers(text) else None


def _explain_conflict(repository: Repository, path: str) -> str:
    entries = split_fields(repository.run("ls-files", "--unmerged", "-z", *repository.pathspecs([path])))
    stages = {entry.split("\t")[0][-1] for entry in entries}
    cause = (
        "changed on both sides"
        if {"2", "3"} <= stages
        else "deleted or moved on one side, changed on the other"
    )
    return (
        f"git stopped because this was {cause}. Edit it, `git add` it and continue; "
        "or abort, and `memtool sync` will keep both texts"
    )
