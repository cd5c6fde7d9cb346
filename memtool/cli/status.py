"""`index`, `status` and `doctor`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from memtool.cli.declare import command, flag
from memtool.cli.team import team_lines
from memtool.cli.terminal import Terminal, at_most, first_few
from memtool.errors import Collector
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.models.library import ModelInfo
    from memtool.operations.status import EncoderState, Status
    from memtool.operations.watcher import WatcherState


@command("index")
@flag("--rebuild", "discard the index and build it again")
def index(terminal: Terminal, rebuild: bool) -> None:
    """Bring the index up to date.

    Every command does this as needed, but only this one waits for the sentence encoder to read
    every passage. Ctrl-C loses nothing: it goes on from there the next time.

    examples:
      memtool index
      memtool index --rebuild
    """
    done = terminal.vault().index(rebuild=rebuild)
    size = f"{counted(done.notes, 'note')} in {counted(done.passages, 'passage')}"
    terminal.report(
        done, f"Indexed {size}{'' if done.model else ', by keyword only'}: {done.changes or 'no changes'}"
    )


@command("status")
def status(terminal: Terminal) -> None:
    """Show counts, model, index, watcher and backup.

    examples:
      memtool status
      memtool status --json | jq .backup.backed_up
    """
    status = terminal.vault().status()
    if status.watcher.running and not status.watcher.problem:
        from memtool.watch.client import why_unanswered

        status = replace(status, watcher=replace(status.watcher, problem=why_unanswered(str(status.vault))))
    rows = _status_rows(status).items()
    terminal.report(
        status, *(f"{terminal.paint(f'{name:<8}', 'bold')} {text}" for name, text in rows if text)
    )


def _status_rows(status: "Status") -> dict[str, str]:
    numbers, index, backup = status.statistics, status.index, status.backup
    states = [f"{count:,} {state}" for state, count in numbers.lifecycles.items() if state != "active"]
    notes = f"{status.notes:,}" + (f" ({', '.join(states)})" if states else "")
    notes += f", {counted(numbers.entries, 'journal entry', 'journal entries')}" if numbers.entries else ""
    types = [f"{count:,} {name or 'untyped'}" for name, count in numbers.types.items()]
    troubles = (
        f"; {counted(index.problems, 'file')} not fully read (`memtool doctor`)" if index.problems else ""
    )
    review = status.review
    kinds = {
        ("memory", "memories"): review.pending,
        ("rule", "rules"): review.rules,
        ("clash", "clashes"): review.clashes,
        ("stale memory", "stale memories"): review.stale,
        ("captured entry", "captured entries"): review.captured,
    }
    waiting = ", ".join(counted(count, *nouns) for nouns, count in kinds.items() if count)
    held = [f"{each.path}: {each.reason}" for each in (*backup.held, *backup.left_out)]
    return {
        "Vault": str(status.vault),
        "Scope": status.scope or "",
        "Notes": f"{notes}, {counted(numbers.links, 'link')}",
        "Types": first_few(types) if any(numbers.types) else "",
        "Model": model_line(status.model),
        "Index": f"{counted(index.passages, 'passage')}, {index.bytes / 1e6:,.1f} MB, up to date{troubles}",
        "Encoder": _encoder_line(status.encoder),
        "Watcher": _watcher_line(status.watcher),
        "Backup": backup.summary.replace(f": {held[0]}", "") if held else backup.summary,  # said just below
        "Held": _listed(held),
        "Clashes": _listed(list(backup.clashes)),
        "Teams": _listed([line for team in status.teams for line in team_lines(team)]),
        "Review": waiting and f"{waiting} (`memtool review`)",
    }


def _encoder_line(encoder: "EncoderState | None") -> str:
    if encoder is None or encoder.problem:
        return f"none: {encoder.problem}" if encoder else ""
    if encoder.encoded == encoder.passages:
        return f"{encoder.name}, every passage encoded"
    done = f"{encoder.encoded:,} of {counted(encoder.passages, 'passage')}"
    return f"{encoder.name}, {done} encoded (`memtool index` finishes them)"


def _listed(lines: list[str]) -> str:
    return f"\n{'':9}".join(at_most(10, lines))


def _watcher_line(watcher: "WatcherState") -> str:
    if not watcher.running:
        return "not running (`memtool watch`)"
    traits = [f"process {watcher.pid}", *["polling"] * watcher.polling, *["syncing"] * watcher.sync]
    lines = [f"running ({', '.join(traits)})"]
    lines += [f"it does not answer recall: {watcher.problem}"] if watcher.problem else []
    return _listed(lines + [f"it could not {job.name}: {job.error}" for job in watcher.jobs if job.error])


def model_line(model: "ModelInfo") -> str:
    if model.ready:
        return model.name + (f", {model.dimensions} dimensions" if model.dimensions else "")
    return f"none, so recall is by keyword only{f': {model.problem}' if model.problem else ''}"


@command("doctor")
@flag("--all", "list every problem, not only the first few of each kind", dest="all_")
@flag("--strict", "exit with 1 if there is any problem")
def doctor(terminal: Terminal, all_: bool, strict: bool) -> int:
    """List what is wrong with the vault.

    examples:
      memtool doctor
      vim -q <(memtool doctor --all)   in the vault's folder, step through the problems
      memtool doctor --strict          in CI
    """
    from memtool.operations.doctor import abridged

    # Its notices are not shown, since each is in the list too.
    problems = terminal.open(Collector(terminal)).doctor()
    shown, more = (problems, {}) if all_ else abridged(problems)
    lines = [f"{problem} {terminal.paint(f'[{problem.kind}]', 'dim')}" for problem in shown]
    lines += [f"and {count} more [{kind}]; `memtool doctor --all` lists them" for kind, count in more.items()]
    terminal.report({"problems": problems}, *lines or ["No problems found."])
    if problems and not terminal.wants_json:
        terminal.out.flush()
        terminal.notice(counted(len(problems), "problem"))
    return int(strict and bool(problems))
