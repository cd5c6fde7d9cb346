"""Copying a rule into an AGENTS.md, where every agent and every colleague reads it."""

import difflib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from memtool import files, policy, teams, write
from memtool.errors import MemtoolError, NotFoundError
from memtool.learning.rules import agents_md, reading
from memtool.learning.rules.agents_md import Step
from memtool.learning.rules.reading import Rule
from memtool.notes import edits, lifecycle
from memtool.notes.parse import parse_note
from memtool.operations import lookup
from memtool.recall.checkouts import find_checkout
from memtool.recall.projects import project_of, project_scope
from memtool.text import read_text
from memtool.workspace import Workspace
from memtool.write import Change


@dataclass(frozen=True)
class Promotion:
    rule: Rule
    file: str
    diff: str  # empty if the file already said so
    dry_run: bool
    commit: str | None = None


def promote_rule(
    ws: Workspace,
    id: str,
    file: str | os.PathLike[str] | None = None,
    *,
    remove: bool = False,
    revert: bool = False,
    dry_run: bool = False,
) -> Promotion:
    """Write an approved rule into a marked block of `file`: by default, the repository's AGENTS.md.

    `revert` puts the item back as it was before the last promotion or removal.
    """
    policy.require_person(ws, "promote a rule")
    with write.lock(ws), ws.one_scan():
        rule = reading.rule(ws, id)
        if not rule.path or not (rule.in_force or remove or revert):
            raise MemtoolError(f"{rule.id} is {rule.status}; only an approved rule can be promoted")
        if teams.split(ws.settings.teams, rule.path)[0]:
            raise MemtoolError(f"{rule.id} is a team's rule; only one of your own can be promoted")
        if rule.paths and not (remove or revert):
            raise MemtoolError(f"{rule.id} has `paths`, but AGENTS.md would apply it to every file")
        target = _target(ws, rule, file)
        step = _reversed(_last_step(ws, rule, target)) if revert else _new_step(ws, rule, target, remove)
        before, after = _versions(step)
        if not dry_run and after != before:
            files.write_atomically(target, after)
            step = replace(step, commit=_note_in_rule(ws, rule, step, before))
            agents_md.log(ws, step)
        old, new = read_text(before).splitlines(), read_text(after).splitlines()
        diff = "\n".join(difflib.unified_diff(old, new, step.file, step.file, lineterm=""))
        return Promotion(reading.rule(ws, rule.id), step.file, diff, dry_run, step.commit)


def follow_undo(ws: Workspace, commit: str) -> None:
    """If the commit that `undo` has reversed was a promotion, reverse it in the AGENTS.md too."""
    with write.lock(ws):
        for step in [_reversed(step) for step in agents_md.steps(ws) if step.commit == commit]:
            try:
                files.write_atomically(Path(step.file), _versions(step)[1])
            except (MemtoolError, OSError) as error:
                ws.reporter.notice(f"the promotion of {step.id} is not undone: {error}")
            else:
                agents_md.log(ws, step)
                ws.reporter.notice(f"{step.id} is as it was before in {step.file}")


def _new_step(ws: Workspace, rule: Rule, target: Path, remove: bool) -> Step:
    parsed = parse_note(rule.path, lookup.read(ws, rule.path))
    if not remove and policy.is_private(ws, rule.path):
        raise MemtoolError(f"{rule.id} is private, and every agent reads {target}; nothing was changed")
    with _naming(target):
        old = agents_md.find_item(ws, read_text(files.read_if_present(target) or b""), parsed.note)
    if remove and old is None:
        known = "".join(f"; it is in {copy.file}, which --file can name" for copy in rule.copies)
        raise NotFoundError(f"{target} does not hold {rule.id}, so nothing was removed{known}")
    return Step(str(target), rule.id, old, None if remove else agents_md.item_for(parsed), None)


def _last_step(ws: Workspace, rule: Rule, target: Path) -> Step:
    for step in reversed(agents_md.steps(ws)):
        if step.file == str(target) and step.id == rule.id:
            return step
    raise NotFoundError(f"this machine has not promoted {rule.id} to {target}; nothing was changed")


def _reversed(step: Step) -> Step:
    return Step(step.file, step.id, step.after, step.before, None)


@contextmanager
def _naming(file: Path | str) -> Iterator[None]:
    try:
        yield
    except MemtoolError as error:
        raise MemtoolError(f"{file}: {error}") from None


def _versions(step: Step) -> tuple[bytes, bytes]:
    """The file now, and after the step."""

    def change(text: str) -> str:
        with _naming(step.file):
            return agents_md.with_item(text, step.before, step.after)

    before = files.read_if_present(Path(step.file)) or b""
    return before, edits.transform(before, step.file, change)


def _note_in_rule(ws: Workspace, rule: Rule, step: Step, earlier: bytes) -> str | None:
    """Record the step in the rule's note, which tells other machines and gives `undo` a commit.

    If that fails, the file gets its `earlier` text back.
    """
    keys: dict[str, object] = {"promoted": Path(step.file).name, "promoted_as": rule.id}
    keys["promoted_at"] = ws.clock()
    if step.after is None:
        remains = any(copy.file != step.file for copy in rule.copies)
        keys = {"promoted_at": ws.clock()} if remains else dict.fromkeys(keys)
    message = f"{'Promote' if step.after else 'Take back'} the rule {rule.id}"
    try:
        data = lookup.read(ws, rule.path)
        change = Change(rule.path, data, lifecycle.with_keys(rule.path, data, keys))
        return write.save(ws, [change], operation="rules", message=message).commit
    except MemtoolError:
        files.write_atomically(Path(step.file), earlier)
        raise


def _target(ws: Workspace, rule: Rule, file: str | os.PathLike[str] | None) -> Path:
    """The file to write, with its links resolved."""
    here = ws.cwd or Path.cwd()
    if file:
        target = here / Path(file).expanduser()
        return (target / agents_md.FILE if target.is_dir() else target).resolve()
    if not (checkout := find_checkout(os.path.realpath(here))) or not (scope := project_scope(ws)):
        raise MemtoolError(f"{here} is not in a code repository; go to one, or name the file with --file")
    if rule.project not in (None, project_of(scope)) and not any(copy.here for copy in rule.copies):
        raise MemtoolError(f"{rule.id} is a rule of {rule.project}, but this is {scope}; or pass --file")
    target = Path(checkout.top, agents_md.FILE)
    if not target.resolve().is_relative_to(checkout.top):  # a repository may be cloned from anyone
        raise MemtoolError(f"{target} is a link that leads outside the repository; name it with --file")
    return target.resolve()
