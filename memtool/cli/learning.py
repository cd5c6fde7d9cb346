"""corrections, rules and persona."""

import re
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal, needs_approval
from memtool.learning import CORRECTION_STATUSES, RULE_STATUSES
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.learning.overheard.records import Correction
    from memtool.learning.rules.reading import Overlap, Rule


_correction_id = argument("id", metavar="ID", help="a correction's id, file name or title")
_rule_id = argument("id", metavar="ID", help="a rule's id, file name or title")
_COLORS = {"pending": "yellow", "proposed": "yellow", "changed": "yellow", "approved": "green"}


@command("corrections", default="list")
@argument("--status", choices=(*CORRECTION_STATUSES, "all"), help="these, not the pending")
def list_corrections(terminal: Terminal, status: str | None) -> None:
    """List, ignore or promote recorded corrections.

    The hooks record corrections; what one asks for also waits in `memtool review`.
    Both stay on this machine, outside the vault, until you approve the rule.

    examples:
      memtool corrections
      memtool corrections promote no-use-pnpm-not-npm-3fa9 "Install packages with pnpm."
      memtool corrections ignore thats-wrong-81c2
    """
    found = terminal.vault().corrections(status or "pending")
    lines = (line for item in found for line in _correction_lines(terminal, item))
    none = "no corrections" if status == "all" else f"no {status or 'pending'} corrections"
    terminal.report({"corrections": found}, *lines, otherwise=none)


@command("corrections show")
@_correction_id
def show_correction(terminal: Terminal, id: str) -> None:
    """Print a correction, with what went wrong."""
    item = terminal.vault().correction(id)
    lines = [_correction_lines(terminal, item)[0], "", item.text]
    if item.context:
        lines += ["", terminal.paint("What went wrong", "bold"), item.context]
    terminal.report(item, *lines, *(["", f"It led to the rule {item.rule}"] if item.rule else []))


@command("corrections promote")
@_correction_id
@argument("text", nargs="?", metavar="TEXT", help="the rule's wording, if not the correction's")
@flag("--global", "a rule for every project", dest="global_")
def promote_correction(terminal: Terminal, id: str, text: str | None, global_: bool) -> None:
    """Propose a rule from a correction."""
    rule = terminal.vault().promote_correction(id, text, global_=global_)
    terminal.report(rule, *_rule_lines(terminal, rule))
    terminal.notice(needs_approval(rule.id))


@command("corrections ignore")
@_correction_id
def ignore_correction(terminal: Terminal, id: str) -> None:
    """Keep a correction from becoming a rule."""
    item = terminal.vault().ignore_correction(id)
    terminal.report(item, f"Ignored {item.id}")


@command("corrections reopen")
@_correction_id
def reopen_correction(terminal: Terminal, id: str) -> None:
    """Make a correction pending again."""
    vault = terminal.vault()
    vault.reopen_overheard(id := vault.correction(id).id)
    terminal.report(vault.correction(id), f"Reopened {id}")


@command("corrections delete")
@_correction_id
def delete_correction(terminal: Terminal, id: str) -> None:
    """Delete a correction from this machine."""
    item = terminal.vault().delete_correction(id)
    terminal.report(item, f"Deleted {item.id} from this machine")


@command("rules", default="list")
@argument("--status", choices=(*RULE_STATUSES, "all"), help="only these")
def list_rules(terminal: Terminal, status: str | None) -> None:
    """List, approve and manage rules.

    Only approved rules reach an agent. Write your own with `memtool remember --type rule`.

    examples:
      memtool rules
      memtool rules show use-pnpm-not-npm
      memtool rules approve use-pnpm-not-npm
      memtool rules promote use-pnpm-not-npm --dry-run
    """
    found = terminal.vault().rules(status)
    lines = (line for rule in found for line in _rule_lines(terminal, rule))
    none = "no rules" if status in (None, "all") else f"no {status} rules"
    terminal.report({"rules": found}, *lines, otherwise=none)


@command("rules show")
@_rule_id
def show_rule(terminal: Terminal, id: str) -> None:
    """Print a rule, with its sources and the rules that it overlaps."""
    vault = terminal.vault()
    rule = vault.rule(id)
    lines = [
        _rule_lines(terminal, rule)[0],
        f"{'':<10}applies in {rule.project or 'every project'}",
        "",
        rule.text,
    ]
    corrections = {item.id: item for item in vault.corrections("all") if item.id in rule.sources}
    lines += ["", terminal.paint("Sources", "bold")] if rule.sources else []
    for source in rule.sources:
        known = corrections.get(source)
        lines += _correction_lines(terminal, known) if known else [f"{'':<10}{source}"]
    terminal.report(rule, *lines)
    _warn(terminal, vault.rule_overlaps(rule.id))


@command("rules edit")
@_rule_id
@argument("text", nargs="?", metavar="TEXT", help="the new text; without it, your editor opens")
def edit_rule(terminal: Terminal, id: str, text: str | None) -> None:
    """Reword a rule."""
    from memtool.cli.editor import editing

    vault = terminal.vault()
    if text is not None:
        rule = vault.edit_rule(id, terminal.read_input() if text == "-" else text)
    else:
        rule = vault.rule(id)
        with editing(terminal, (rule.body or rule.text) + "\n", "rule.md") as typed:
            rule = vault.edit_rule(rule.id, typed, expected=rule.hash)
    terminal.report(rule, *_rule_lines(terminal, rule))
    if rule.awaits_review:
        terminal.notice(needs_approval(rule.id))


@command("rules approve")
@_rule_id
def approve_rule(terminal: Terminal, id: str) -> None:
    """Put a rule in force."""
    approval = terminal.vault().approve_rule(id)
    rule = approval.rule
    head = f"Approved {rule.id}, for {rule.project or 'every project'}:"
    terminal.report(approval, head, rule.text, *(f"Superseded {id}" for id in approval.superseded))
    _warn(terminal, approval.overlaps)


@command("rules reject")
@_rule_id
def reject_rule(terminal: Terminal, id: str) -> None:
    """Turn a proposed rule down."""
    rule = terminal.vault().reject_rule(id)
    terminal.report(rule, f"Rejected {rule.id}")


@command("rules archive")
@_rule_id
def archive_rule(terminal: Terminal, id: str) -> None:
    """Withdraw a rule."""
    rule = terminal.vault().archive_rule(id)
    terminal.report(rule, f"Archived {rule.id}")


@command("rules promote")
@_rule_id
@argument("--file", metavar="PATH", help="this file, not the repository's AGENTS.md")
@flag("--remove", "take the rule out of the file again")
@flag("--dry-run", "only show the change")
def promote_rule(terminal: Terminal, id: str, file: str | None, **options: Any) -> None:
    """Copy a rule into an agent's instruction file."""
    done = terminal.vault().promote_rule(id, file, **options)
    terminal.report(done, done.diff or f"{done.file} needs no change")


@command("persona")
@flag("--dry-run", "print it without saving it")
def persona(terminal: Terminal, dry_run: bool) -> None:
    """Build a note that describes how you work.

    Edit persona.md as you like: building it again keeps your changes.

    examples:
      memtool remember --type preference --global "Keep answers short."
      memtool persona
      memtool edit persona
    """
    persona = terminal.vault().persona(dry_run=dry_run)
    terminal.report(persona, *filter(None, [persona.text]))
    if not persona.text:
        terminal.notice("nothing to build it from: no preference or approved rule outside the projects")
    elif persona.changed and not dry_run:
        terminal.notice(f"saved {persona.path}")


def _correction_lines(terminal: Terminal, item: "Correction") -> list[str]:
    facts = terminal.paint(
        f"{counted(item.count, 'time')}, last {item.last_seen.astimezone():%Y-%m-%d}", "dim"
    )
    return [f"{_status(terminal, item.status)} {item.id}  {facts}", _brief(terminal, item.text)]


def _rule_lines(terminal: Terminal, rule: "Rule") -> list[str]:
    facts = [counted(rule.hits, "hit")] if rule.in_force or rule.hits else []
    facts += [counted(len(rule.sources), "source")] if rule.sources else []
    facts += ["often hit: consider `rules promote`"] if rule.suggest_promotion else []
    facts += ["no hit in 90 days: consider `rules archive`"] if rule.suggest_archiving else []
    facts += [f"only with {', '.join(rule.paths)}"] if rule.paths else []
    facts += [] if rule.path else ["only on this machine"]
    head = f"{_status(terminal, rule.status)} {rule.id}  {terminal.paint(', '.join(facts), 'dim')}"
    stale = "has a text that is not in force; `rules promote` updates it, and `--remove` takes it out"
    copies = [f"in {copy.file}" if copy.current else f"{copy.file} {stale}" for copy in rule.copies]
    return [head.rstrip(), _brief(terminal, rule.text), *(f"{'':<10}{line}" for line in copies)]


def _warn(terminal: Terminal, overlaps: "tuple[Overlap, ...]") -> None:
    for other in overlaps:
        text = _brief(terminal, other.text).strip()
        terminal.notice(f"it overlaps {other.id} ({other.similarity:.0%} of their words): {text}")


def _status(terminal: Terminal, status: str) -> str:
    return terminal.paint(f"{status:<9}", _COLORS.get(status, "dim"))


def _brief(terminal: Terminal, text: str) -> str:
    """A text under its status, with a heading run into the first line."""
    return terminal.snippet(re.sub(r"\A# (.+)\n+(?=.)", r"\1: ", text), 10)
