"""`import`: read and check every record, then add the new ones in one commit."""

import os
import tempfile
from dataclasses import replace
from typing import IO

from memtool import changes, credentials, policy
from memtool.errors import MemtoolError
from memtool.exchange import ledger, sources
from memtool.exchange.admission import Options, admit
from memtool.exchange.origin import BadRecordError, Origin, open_origin
from memtool.exchange.planning import Item, make_plan
from memtool.exchange.records import Patch
from memtool.exchange.results import Imported, Skip
from memtool.exchange.spool import Spool
from memtool.notes.names import clean_scope
from memtool.workspace import Workspace

_IN_MEMORY = 16 * 2**20


def import_notes(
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
        with changes.lock(ws):  # only now, since reading may take minutes
            if patch:
                from memtool.exchange.patches import plan_patch

                plan = plan_patch(ws, patch, options)
            else:
                plan = make_plan(ws, items, spool)
            # Admission has screened every new file, but not what a journal held, nor a patch's result.
            screened = not patch and all(change.before is None for change in plan.changes)
            receipt = changes.write(
                ws,
                [*plan.changes, ledger.record(ws.root, format, plan.lines)] if plan.lines else [],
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
