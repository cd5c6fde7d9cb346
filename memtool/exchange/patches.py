"""Importing a memory-graph patch. `apply` refuses one with any fault; an import skips those items."""

import re
from collections.abc import Sequence
from dataclasses import replace

import yaml

from memtool import credentials
from memtool.errors import MemtoolError
from memtool.exchange import ledger, sources
from memtool.exchange.admission import credential_reason
from memtool.exchange.planning import Plan
from memtool.exchange.records import Patch, Skip, fingerprint
from memtool.operations import patch as patching
from memtool.operations.patch_format import read_patch
from memtool.workspace import Workspace


def plan_patch(ws: Workspace, patch: Patch, scope: str, *, allow_secrets: bool) -> Plan:
    """The caller holds the lock. The ledger has a line for each node, with the digest of all that applied."""
    name, text, imported = patch.place.file, patch.text, ledger.load(ws.root).values()
    plan, source = Plan(), f"memory-graph:{name}"
    found = [] if allow_secrets else credentials.find(text)
    text = _without(text, [(each.line, credential_reason(each)) for each in found], name, plan.skips) or text
    while True:
        digest = fingerprint(text)
        if earlier := [line for line in imported if line.digest == digest]:
            return replace(plan, unchanged=len(earlier), notices=list(ledger.absent(ws, earlier)))
        try:
            folder = scope or read_patch(text, name).scope or sources.IMPORTERS["memory-graph"].scope
            planned = patching.plan(ws, text, name=name, scope=folder, source=source)
            break
        except MemtoolError as error:
            if (rest := _without(text, _faults(error, name), name, plan.skips)) is None:
                if plan.skips and not _items(text):
                    return plan
                raise
            text = rest
    plan.changes = planned.changes
    new = [note for note in planned.notes if note.action == "create"]
    plan.added, plan.unchanged = len(new), len(planned.notes) - len(new)
    plan.pending = sum(note.lifecycle == "pending" for note in new)
    if planned.changes:
        ids = [note.id for note in planned.notes] or [planned.edges[0].source]
        plan.lines = [ledger.Line(f"{source}#{id}", digest, f"{id}.md") for id in ids]
    return plan


def _faults(error: MemtoolError, name: str) -> list[tuple[int, str]]:
    """The `name:line: reason` lines of apply's message. It lists only the first few, hence the loop."""
    return [(int(line), why) for line, why in re.findall(rf"\n  {re.escape(name)}:(\d+): (.*)", str(error))]


def _without(text: str, faults: Sequence[tuple[int, str]], name: str, skips: list[Skip]) -> str | None:
    """The patch with the items on these lines blanked out. None if there is a fault outside any item."""
    lines, items = text.split("\n"), _items(text) if faults else []
    item_at = {line + 1: item for item in items for line in item}
    if not faults or any(line not in item_at for line, _ in faults):
        return None
    for item, (line, reason) in {item_at[fault[0]]: fault for fault in reversed(faults)}.items():
        skips.append(Skip(name, line, reason))
        lines[item.start : item.stop] = [""] * len(item)
    return "\n".join(lines)


def _items(text: str) -> list[range]:
    """The lines, from 0, of each node and edge that is written as an item of a block list."""
    try:
        root = yaml.compose(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return []
    found: list[range] = []
    lines = text.split("\n")
    for _, items in root.value if isinstance(root, yaml.MappingNode) else ():
        if isinstance(items, yaml.SequenceNode) and not items.flow_style:
            dash, first = " " * items.start_mark.column + "-", items.start_mark.line
            end = len(lines) if items.end_mark.index >= len(text) else items.end_mark.line
            starts = [line for line in range(first, min(end, len(lines))) if lines[line].startswith(dash)]
            found += map(range, starts, [*starts[1:], end])
    return found
