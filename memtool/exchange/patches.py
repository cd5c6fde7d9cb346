"""Importing a memory-graph patch. `apply` refuses one with any fault; an import skips those items."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import yaml

from memtool import credentials
from memtool.errors import MemtoolError
from memtool.exchange import ledger, sources
from memtool.exchange.admission import credential_reason
from memtool.exchange.planning import Plan
from memtool.exchange.records import Patch, Skip, fingerprint
from memtool.notes.names import fold
from memtool.operations import patch as patching
from memtool.operations.patch_format import Patch as Graph
from memtool.operations.patch_format import PatchEdge, PatchNode, read_patch, split_id
from memtool.recall.usage import digest
from memtool.workspace import Workspace


def plan_patch(ws: Workspace, patch: Patch, scope: str, *, allow_secrets: bool) -> Plan:
    """The caller holds the lock."""
    name, text = patch.place.file, patch.text
    imported = {(digest(source), text): line for (source, text), line in ledger.load(ws.root).items()}
    skips: list[Skip] = []
    found = [] if allow_secrets else credentials.find(text)
    text = _without(text, [(each.line, credential_reason(each)) for each in found], name, skips) or text
    while True:
        try:
            graph = read_patch(text, name)
            whole = fingerprint(text)  # by which alone a ledger of 0.1.0 knows a patch
            if earlier := [line for line in imported.values() if line.digest == whole]:
                return Plan(unchanged=len(graph.nodes), skips=skips, notices=list(ledger.absent(ws, earlier)))
            folder = scope or graph.scope or sources.IMPORTERS["memory-graph"].scope
            plan = _plan_new(ws, graph, name, folder, imported)
            return replace(plan, skips=skips + plan.skips)
        except MemtoolError as error:
            if (rest := _without(text, _faults(error, name), name, skips)) is None:
                if skips and not _items(text):
                    return Plan(skips=skips)
                raise
            text = rest


def _plan_new(
    ws: Workspace, graph: Graph, name: str, folder: str, imported: Mapping[tuple[str, str], ledger.Line]
) -> Plan:
    """Apply the nodes and edges that no import has brought, so that what was deleted stays deleted."""
    source, earlier = f"memory-graph:{name}", {source for source, _ in imported}
    known = {node.id: imported[_key(node)] for node in graph.nodes if _key(node) in imported}
    edges = [edge for edge in graph.edges if _key(edge) not in imported]
    ends = {fold(end) for edge in edges for end in (edge.source, edge.target)}
    nodes = [node for node in graph.nodes if node.id not in known or _names(node) & ends]
    plan = Plan(notices=list(ledger.absent(ws, list(known.values()))))
    while True:
        rest = replace(graph, nodes=tuple(nodes), edges=tuple(edges))
        planned = patching.plan(ws, rest, name=name, scope=folder, source=source)
        pairs = list(zip(nodes, planned.notes, strict=True))
        gone = {
            node.id: _names(node)
            for node, note in pairs
            if note.action == "create" and (node.id in known or digest(f"{source}#{note.id}") in earlier)
        }
        if not gone:
            break
        names = {each for some in gone.values() for each in some}
        loose = {edge for edge in edges if names & {fold(edge.source), fold(edge.target)}}
        plan.skips += [Skip(name, edge.line, "this edge joins a note that was deleted") for edge in loose]
        nodes = [node for node in nodes if node.id not in gone]
        edges = [edge for edge in edges if edge not in loose]
    plan.changes, plan.unchanged, snapshot = planned.changes, len(graph.nodes), ws.snapshot()
    plan.lines = [ledger.Line(*_key(edge), "") for edge in edges]
    for node, note in ((node, note) for node, note in pairs if node.id not in known):
        present = snapshot.get(note.id)
        if present and " ".join(node.summary.split()) not in " ".join(snapshot.text(present).split()):
            plan.skips.append(
                Skip(name, node.line, f"{note.id} has other text; `memtool apply` adds this to it")
            )
            plan.unchanged -= 1
            continue
        plan.lines.append(ledger.Line(*_key(node), f"{note.id}.md"))
        if note.action == "create":
            plan.added, plan.unchanged = plan.added + 1, plan.unchanged - 1
            plan.pending += note.lifecycle == "pending"
    return plan if plan.changes else replace(plan, lines=[])


def _key(item: PatchNode | PatchEdge) -> tuple[str, str]:
    """What the ledger knows a node or an edge by, whichever patch it is in."""
    if isinstance(item, PatchNode):
        return digest(f"memory-graph:{fold(item.id)}"), fingerprint(
            f"{item.fields.get('title')} {item.summary}"
        )
    return digest(f"memory-graph:{fold(item.source)}"), fingerprint(f"{item.key} {fold(item.target)}")


def _names(node: PatchNode) -> set[str]:
    """What an edge may call it."""
    return {fold(node.id), fold(split_id(node.id)[1])}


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
