"""Importing a memory-graph patch. `apply` refuses one with any fault; an import skips those items."""

from collections.abc import Iterable
from dataclasses import replace

from memtool.exchange.admission import refuse_credentials
from memtool.exchange.ledger import Ledger, Line
from memtool.exchange.planning import Plan
from memtool.exchange.records import PatchFile, Skip, fingerprint
from memtool.notes.names import fold
from memtool.notes.note import strings
from memtool.operations import patch as patching
from memtool.operations.patch_format import (
    Fault,
    Faults,
    Patch,
    PatchEdge,
    PatchError,
    PatchNode,
    read_patch,
    split_id,
)
from memtool.workspace import Workspace


def plan_patch(
    ws: Workspace, file: PatchFile, scope: str, default_scope: str, *, allow_secrets: bool
) -> Plan:
    """Plan the items that no import has brought, so that what was deleted stays so. Needs the lock."""
    name, imported, faults = file.place.file, Ledger(ws.root), Faults(file.place.file)
    patch = read_patch(file.text, name, faults.found)
    items: list[PatchNode | PatchEdge] = [*patch.nodes, *patch.edges]
    for item in [] if allow_secrets else items:
        with faults.at(item):
            refuse_credentials(_words(item))
    patch = _without(patch, (fault.item for fault in faults.found))
    whole = fingerprint(file.text)  # by which alone a ledger of 0.1.0 knows a patch
    if earlier := [line for line in imported if line.digest == whole]:
        plan = Plan(unchanged=len(patch.nodes), notices=imported.notices(earlier))
    else:
        plan = _plan_new(
            ws, replace(patch, scope=scope or patch.scope or default_scope), name, imported, faults.found
        )
    plan.skips = [Skip(name, fault.line, fault.message) for fault in faults.found]
    return plan


def _plan_new(ws: Workspace, patch: Patch, name: str, imported: Ledger, faults: list[Fault]) -> Plan:
    """Each round leaves out the items that cannot be applied, and adds the reasons to `faults`."""
    source = f"memory-graph:{name}"
    known = {node: line for node in patch.nodes if (line := imported.find(*_key(node)))}
    edges = tuple(edge for edge in patch.edges if not imported.find(*_key(edge)))
    ends = {fold(end) for edge in edges for end in (edge.source, edge.target)}
    rest = replace(
        patch, nodes=tuple(n for n in patch.nodes if n not in known or _names(n) & ends), edges=edges
    )
    while True:
        try:
            planned = patching.plan(ws, rest, name=name, source=source)
        except PatchError as error:
            faults += error.faults
            rest = _without(rest, (fault.item for fault in error.faults))
            continue
        pairs = list(zip(rest.nodes, planned.notes, strict=True))
        deleted = [
            node
            for node, note in pairs
            if note.action == "create" and (node in known or imported.has_source(f"{source}#{note.id}"))
        ]
        if not deleted:
            break
        names = {each for node in deleted for each in _names(node)}
        loose = [edge for edge in rest.edges if names & {fold(edge.source), fold(edge.target)}]
        faults += [Fault(edge.line, "this edge joins a note that was deleted") for edge in loose]
        rest = _without(rest, [*deleted, *loose])

    plan, snapshot = Plan(planned.changes, notices=imported.notices(known.values())), ws.snapshot()
    lines = [Line(*_key(edge), "") for edge in rest.edges]
    for node, note in ((node, note) for node, note in pairs if node not in known):
        present = snapshot.get(note.id)
        if present and not patching.contains(snapshot.text(present), node.summary):
            faults.append(
                Fault(node.line, f"{note.id} has other text; `memtool apply` adds this to it", node)
            )
            continue
        lines.append(Line(*_key(node), f"{note.id}.md"))
        if note.action == "create":
            plan.added += 1
            plan.pending += note.lifecycle == "pending"
    plan.unchanged = len(_without(patch, (fault.item for fault in faults)).nodes) - plan.added
    plan.lines = lines if plan.changes else []
    return plan


def _without(patch: Patch, items: Iterable[PatchNode | PatchEdge | None]) -> Patch:
    unwanted = set(items)
    nodes = tuple(node for node in patch.nodes if node not in unwanted)
    return replace(patch, nodes=nodes, edges=tuple(edge for edge in patch.edges if edge not in unwanted))


def _words(item: PatchNode | PatchEdge) -> str:
    if isinstance(item, PatchEdge):
        return f"{item.source}\n{item.target}"
    values = (text for value in item.fields.values() for text in strings(value))
    return "\n".join([item.id, item.type, item.summary, *values])


def _key(item: PatchNode | PatchEdge) -> tuple[str, str]:
    """What the ledger knows a node or an edge by, whichever patch it is in."""
    if isinstance(item, PatchNode):
        return f"memory-graph:{fold(item.id)}", fingerprint(f"{item.fields.get('title')} {item.summary}")
    return f"memory-graph:{fold(item.source)}", fingerprint(f"{item.key} {fold(item.target)}")


def _names(node: PatchNode) -> set[str]:
    """What an edge may call it."""
    return {fold(node.id), fold(split_id(node.id)[1])}
