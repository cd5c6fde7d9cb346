"""`import`: read and check every record, then add the new ones in one commit."""

import os
import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, TYPE_CHECKING

import yaml

from memtool import credentials, policy, write
from memtool.errors import MemtoolError
from memtool.exchange import planning, sources
from memtool.exchange.admission import Options, admit, credential_reason
from memtool.exchange.origin import BadRecordError, Origin, open_origin
from memtool.exchange.planning import Item, Plan, Spool, absent, make_plan
from memtool.exchange.records import Imported, Patch, Skip, fingerprint
from memtool.exchange.sources.memory_graph import SCOPE
from memtool.notes.names import clean_scope
from memtool.operations import patch as patching
from memtool.operations.patch_format import read_patch
from memtool.workspace import Workspace

if TYPE_CHECKING:
    from memtool.exchange.records import Imported


_IN_MEMORY = 16 * 2**20


def import_notes_importing(
    ws: Workspace, path: str | os.PathLike[str] | IO[bytes], format: str | None, options: Options
) -> Imported:
    if options.allow_secrets:
        policy.require_person(ws, "allow secrets")
    if options.keep_approvals:
        policy.require_person(ws, "trust a rule's approval")
    if isinstance(path, str | os.PathLike):
        policy.check_source(ws, path)
    options = replace(options, scope=clean_scope(options.scope))
    format = format and sources.named(format)
    with open_origin(path, ws.root, ws.reporter) as origin, tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        if origin.is_blank:
            ws.reporter.notice(f"{origin.name} is empty")
        format, spool = format or sources.recognise(origin), Spool(file)
        items, patch, skips = _read(origin, format, options, spool)
        with write.lock(ws):  # only now, since reading may take minutes
            plan = plan_patch(ws, patch, options) if patch else make_plan(ws, items, spool)
            # Admission has screened every new file, but not what a journal held, nor a patch's result.
            screened = not patch and all(change.before is None for change in plan.changes)
            receipt = write.save(
                ws,
                [*plan.changes, planning.record(ws.root, format, plan.lines)] if plan.lines else [],
                operation="import",
                message=f"Import {origin.name} ({format}): {plan.added} added",
                allow_secrets=options.allow_secrets or screened,
                dry_run=options.dry_run,
            )
    for notice in plan.notices:
        ws.reporter.notice(notice)
    skips = [
        Skip(credentials.redact(s.file), s.line, credentials.redact(s.reason)) for s in skips + plan.skips
    ]
    return Imported(
        format=format,
        added=plan.added,
        unchanged=plan.unchanged,
        skipped=len(skips),
        pending=plan.pending,
        skips=tuple(sorted(skips, key=lambda skip: (skip.file, skip.line))),
        paths=tuple(change.path for change in plan.changes),
        commit=receipt.commit,
        dry_run=options.dry_run,
    )


def _read(
    origin: Origin, format: str, options: Options, spool: Spool
) -> tuple[list[Item], Patch | None, list[Skip]]:
    importer = sources.IMPORTERS[format]
    items: list[Item] = []
    skips: list[Skip] = []
    understood = False
    for record in importer.read(origin):
        if isinstance(record, Skip):
            skips.append(record)
            continue
        if isinstance(record, Patch):
            return [], record, []
        understood = True
        try:
            items.append(Item.of(admit(record, options, importer.SCOPE), spool))
        except BadRecordError as error:
            skips.append(record.place.skip(str(error)))
    if not understood and (skips or not (origin.is_blank or importer.recognise(origin))):
        detail = f" ({credentials.redact(str(skips[0]))})" if skips else ""
        raise MemtoolError(
            f"{origin.name}: nothing in it can be imported{detail}; expected {importer.EXPECTED}"
        )
    if (unread := origin.unread(".md")) and not origin.is_file:
        others = f"{unread[0]} and {len(unread) - 1} more" if unread[1:] else unread[0]
        origin.reporter.notice(f"not part of {format}, so left out: {others}; `--from markdown` takes any")
    return items, None, [*origin.refused, *skips]


def plan_patch(ws: Workspace, patch: Patch, options: Options) -> Plan:
    """The caller holds the lock. The ledger has a line for each node, with the digest of all that applied."""
    name, text, imported = patch.place.file, patch.text, planning.load(ws.root).values()
    plan, source = Plan(), f"memory-graph:{name}"
    found = [] if options.allow_secrets else credentials.find(text)
    text = _without(text, [(each.line, credential_reason(each)) for each in found], name, plan.skips) or text
    while True:
        digest = fingerprint(text)
        if earlier := [line for line in imported if line.digest == digest]:
            return replace(plan, unchanged=len(earlier), notices=list(absent(ws, earlier)))
        try:
            scope = options.scope or read_patch(text, name).scope or SCOPE
            planned = patching.plan(ws, text, name=name, scope=scope, source=source)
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
        plan.lines = [planning.Line(f"{source}#{id}", digest, f"{id}.md") for id in ids]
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


def import_notes(
    ws: Workspace,
    path: str | os.PathLike[str] | IO[bytes],
    *,
    format: str | None = None,
    scope: str | None = None,
    dry_run: bool = False,
    allow_secrets: bool = False,
    keep_approvals: bool = False,
) -> "Imported":
    """Add the memories in a file, folder, zip archive or stream, in one commit. No note is replaced.

    `format` overrides recognition. `keep_approvals` trusts the approved rules of a memtool export
    that was made on another machine.
    """
    from memtool.exchange.admission import Options

    options = Options(scope or "", dry_run, allow_secrets, keep_approvals)
    return import_notes_importing(ws, path, format, options)
