"""`import`: read and check every record, then add the new ones in one commit."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import IO

from memtool import credentials, policy, settings, write
from memtool.errors import MemtoolError, Reporter
from memtool.exchange import ledger, sources
from memtool.exchange.admission import Admission, Item
from memtool.exchange.origin import Origin, open_origin
from memtool.exchange.patches import plan_patch
from memtool.exchange.planning import make_plan
from memtool.exchange.projects import ProjectScopes
from memtool.exchange.records import BadRecordError, Draft, Imported, LeftOut, Page, PatchFile, Record, Skip
from memtool.exchange.spool import Spool
from memtool.notes.names import clean_scope
from memtool.workspace import Workspace

_IN_MEMORY = 16 * 2**20


def import_notes(
    ws: Workspace,
    path: str | os.PathLike[str] | IO[bytes],
    *,
    format: str | None = None,
    scope: str | None = None,
    dry_run: bool = False,
    allow_secrets: bool = False,
    keep_approvals: bool = False,
) -> Imported:
    """Add the memories in a file, folder, zip archive or stream, in one commit. No note is replaced.

    `format` overrides recognition. `keep_approvals` trusts the approved rules of a memtool export
    that was made on another machine.
    """
    if allow_secrets:
        policy.require_person(ws, "allow secrets")
    if keep_approvals:
        policy.require_person(ws, "trust a rule's approval")
    if isinstance(path, str | os.PathLike):
        policy.check_source(ws, path)
    scope = clean_scope(scope or "")
    format = format and sources.named(format)
    with open_origin(path, ws.root, ws.reporter) as origin, tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
        if origin.is_blank:
            ws.reporter.notice(f"{origin.name} is empty")
        format, spool = format or sources.recognise(origin), Spool(file)
        folder = scope or sources.IMPORTERS[format].scope
        projects, admission = ProjectScopes(ws), Admission(ws, spool, allow_secrets, keep_approvals)
        private = _private_files(ws, origin)

        def admit(record: Record) -> Item:
            if isinstance(record, Page) and record.place.file in private:
                record = replace(record, is_private=True)
            record, place = (record, scope) if scope else projects.place(record, folder)
            return admission.admit(record, place)

        found = _read(origin, format, admit)
        with write.lock(ws):  # only now, since reading may take minutes
            if found.patch:
                plan = plan_patch(ws, found.patch, scope, folder, allow_secrets=allow_secrets)
            else:
                plan = make_plan(ws, found.items, spool)
            paths = tuple(change.path for change in plan.changes)
            changes = [*plan.changes, *projects.records(paths), ledger.new_file(ws.root, format, plan.lines)]
            # Admission has screened every new file, but not what a journal held, nor a patch's result.
            screened = not found.patch and all(change.before is None for change in plan.changes)
            receipt = write.save(
                ws,
                changes if plan.lines else [],
                operation="import",
                message=f"Import {origin.name} ({format}): {plan.added} added",
                allow_secrets=allow_secrets or screened,
                dry_run=dry_run,
            )
    for notice in [*plan.notices, *projects.notices(paths)]:
        ws.reporter.notice(notice)
    skips = [
        Skip(credentials.redact(s.file), s.line, credentials.redact(s.reason))
        for s in found.skips + plan.skips
    ]
    kept = (item.record for item in found.items if not item.is_skipped)
    turns = sum(record.turns for record in kept if isinstance(record, Draft))
    found.left_out["turn", "in a skipped conversation"] += found.turns - turns
    return Imported(
        format=format,
        added=plan.added,
        unchanged=plan.unchanged,
        skipped=len(skips),
        pending=plan.pending,
        skips=tuple(sorted(skips, key=lambda skip: (skip.file, skip.line))),
        paths=paths,
        commit=receipt.commit,
        dry_run=dry_run,
        turns=turns,
        left_out=tuple(
            LeftOut(*key, count) for key, count in sorted((found.left_out + plan.left_out).items())
        ),
    )


def _private_files(ws: Workspace, origin: Origin) -> set[str]:
    """The files that agents could not read in the vault that they come from. A team's has none."""
    root, place = origin.vault, origin.place
    if root is None or any(root.is_relative_to(team.root) for team in ws.settings.teams):
        return set()
    source = Workspace(root, settings.load(root, Reporter()), Reporter(), ws.clock)
    private = policy.private_paths(source, [place + name for name in origin.members])
    return {path.removeprefix(place) for path in private}


@dataclass
class _Found:
    items: list[Item] = field(default_factory=list)
    patch: PatchFile | None = None
    skips: list[Skip] = field(default_factory=list)
    left_out: Counter[tuple[str, str]] = field(default_factory=Counter)  # by kind and reason
    turns: int = 0  # of every conversation that was read, even if it is then skipped


def _read(origin: Origin, format: str, admit: Callable[[Record], Item]) -> _Found:
    importer, found = sources.IMPORTERS[format], _Found()
    skips, understood = found.skips, False
    for record in importer.read(origin):
        if isinstance(record, Skip):
            skips.append(record)
        elif isinstance(record, LeftOut):
            found.left_out[record.kind, record.reason] += record.count
        elif isinstance(record, PatchFile):
            return _Found(patch=record)
        else:
            understood = True
            found.turns += record.turns if isinstance(record, Draft) else 0
            try:
                found.items.append(admit(record))
            except BadRecordError as error:
                skips.append(record.place.skip(str(error)))
    if not understood and (skips or not (origin.is_blank or importer.recognise(origin))):
        detail = f" ({credentials.redact(str(skips[0]))})" if skips else ""
        raise MemtoolError(
            f"{origin.name}: nothing in it can be imported{detail}; expected {importer.expected}"
        )
    unread = [] if origin.is_file else origin.unread()
    if pages := [name for name in unread if name.lower().endswith(".md")]:
        others = f"{pages[0]} and {len(pages) - 1} more" if pages[1:] else pages[0]
        origin.reporter.notice(f"not part of {format}, so left out: {others}; `--from markdown` takes any")
    found.skips += origin.refused
    found.left_out["file", f"not part of {format}"] += len(unread)
    found.left_out["file", "hidden, or a dependency folder"] += origin.hidden
    return found
