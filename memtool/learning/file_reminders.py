"""What an agent is given when it reads or edits a file: its rules, and the memories tied to it."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from memtool import locations, patterns
from memtool.code import concerns
from memtool.code.checker import probes_to_watch
from memtool.code.ties import Place, Tie, globs
from memtool.learning.presenting import (
    PASSAGE_TOKENS,
    RULE_TOKENS,
    Briefing,
    is_new,
    joined,
    mark,
    present,
    present_rules,
)
from memtool.learning.rules.reading import approved_rules
from memtool.notes.project_records import RECORDS
from memtool.recall import code, usage
from memtool.recall.filters import passing
from memtool.recall.results import Mark, hit
from memtool.workspace import Workspace

_MEMORY_TOKENS = 1500  # for one call; what does not fit comes with the next


def file_reminders(ws: Workspace, paths: Sequence[str], *, seen: Collection[str] = ()) -> Briefing:
    """The rules and memories for these files, which are absolute paths. Those among `seen` are left out."""
    parts: list[Briefing] = []
    for top, own in concerns.by_working_tree(tuple(paths)).items():
        with ws.request(cwd=top), ws.as_agent_sees(), ws.spanning():
            parts += _for_files(ws, top, own, {*seen, *(each for part in parts for each in part.marks)})
    return joined(*parts)


def _for_files(ws: Workspace, top: str, paths: list[str], seen: Collection[str]) -> list[Briefing]:
    started = time.time_ns() - concerns.CLOCK_TICK
    snapshot, at = ws.snapshot(), code.here(ws, code.HASTY)
    columns, active = snapshot.columns, passing(snapshot.columns, {}, ws.clock())
    rows = [row for row in code.rows_with(columns, code.KEY) if active[row]]
    notes = [columns.note(row) for row in rows]
    hits, tied_rules, all_pairs = [], set(), []
    for row, note, pairs in zip(rows, notes, code.checked(ws, notes, at), strict=True):
        ours = [
            pair
            for pair in pairs
            if at and at.owns(note, pair[0]) and at.checker.tree.is_inside(pair[0].path)
        ]
        all_pairs += ours
        if not any(place.covers(path) for _, place in ours for path in paths):
            continue
        if note.type == "rule":
            tied_rules.add(note.id)
        elif note.type not in ("persona", "correction"):
            marks = tuple(Mark(*doubt) for doubt in code.doubts_in([place for _, place in ours]))
            hits.append(replace(hit(ws, snapshot, row), marks=marks))
    hits.sort(key=lambda each: (bool(each.marks), -each.updated.timestamp()))
    memories = present((each for each in hits if is_new(each, seen)), _MEMORY_TOKENS, PASSAGE_TOKENS)
    usage.record(ws, memories.ids)
    rules = approved_rules(ws, with_paths=True)
    wanted = [
        rule
        for rule in rules
        if mark(rule.id) not in seen
        and (patterns.matching_paths(globs(rule.paths), paths) if rule.paths else rule.id in tied_rules)
    ]
    rule_globs = [glob for rule in rules for glob in globs(rule.paths) if not glob.startswith("!")]
    _leave_table(ws, top, started, all_pairs, rule_globs, at.checker.lost if at else [])
    return [present_rules(wanted, RULE_TOKENS), memories]


def _leave_table(
    ws: Workspace, top: str, started: int, pairs: list[tuple[Tie, Place]], rules: list[str], lost: list[Tie]
) -> None:
    """For `may_concern`. `rules` are the patterns of all that have `paths`."""
    vaults = [str(ws.root), *(str(team.root) for team in ws.settings.teams)]
    settings = [locations.config_file(), f"{ws.root}/{locations.OBSIDIAN_SETTINGS}", f"{top}/.git/config"]
    settings += [f"{vault}/{RECORDS}" for vault in vaults]
    settings += [str(team.decisions_file) for team in ws.settings.teams]
    concerns.record(
        vaults,
        top,
        started,
        places={place.path for _, place in pairs},
        globs=list(map(patterns.literals, rules)),
        lost=probes_to_watch(lost),
        code={f"{top}/{each.path}" for pair in pairs for each in pair},
        settings=settings,
    )
