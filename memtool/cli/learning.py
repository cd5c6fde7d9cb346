"""corrections, rules, persona and extract."""

import argparse
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from memtool.cli.terminal import Terminal, counted, needs_approval
from memtool.errors import UsageError
from memtool.learning.results import CORRECTION_STATUSES, RULE_STATUSES, Correction, Rule

if TYPE_CHECKING:
    from memtool.learning.results import Overlap

_Action = Callable[[argparse.Namespace, Terminal], None]
_COLORS = {"pending": "yellow", "proposed": "yellow", "changed": "yellow", "approved": "green"}


def configure_corrections(parser: argparse.ArgumentParser) -> None:
    _add_action(
        parser, _CORRECTION_ACTIONS, "correction", "promote: the rule's wording, if not the correction's"
    )
    parser.add_argument(
        "--status", choices=(*CORRECTION_STATUSES, "all"), help="list: these, not the pending"
    )
    parser.add_argument(
        "--global", action="store_true", dest="global_", help="promote: a rule for every project"
    )
    parser.epilog = """The hooks record corrections; five alike become a proposed rule by themselves.
Both stay on this machine, outside the vault, until you approve the rule.

examples:
  memtool corrections
  memtool corrections promote no-use-pnpm-not-npm-3fa9 "Install packages with pnpm."
  memtool corrections ignore thats-wrong-81c2"""


def configure_rules(parser: argparse.ArgumentParser) -> None:
    _add_action(parser, _RULE_ACTIONS, "rule", "edit: the new text; without it, your editor opens")
    parser.add_argument("--status", choices=(*RULE_STATUSES, "all"), help="list: only these")
    parser.add_argument("--file", metavar="PATH", help="promote: this file, not the repository's AGENTS.md")
    parser.add_argument("--remove", action="store_true", help="promote: take the rule out of the file again")
    parser.add_argument("--dry-run", action="store_true", help="promote: only show the change")
    parser.epilog = """Only approved rules reach an agent. Write your own with `memtool remember --type rule`.

examples:
  memtool rules
  memtool rules show use-pnpm-not-npm
  memtool rules approve use-pnpm-not-npm
  memtool rules promote use-pnpm-not-npm --dry-run"""


def _add_action(
    parser: argparse.ArgumentParser, actions: Mapping[str, _Action], noun: str, text: str
) -> None:
    parser.add_argument("action", nargs="?", default="list", choices=actions, help="the default is list")
    parser.add_argument("id", nargs="?", metavar="ID", help=f"a {noun}'s id, file name or title")
    parser.add_argument("text", nargs="?", metavar="TEXT", help=text)


def run_corrections(args: argparse.Namespace, terminal: Terminal) -> None:
    _check(args, "corrections", text="promote", global_="promote", status="list")
    _CORRECTION_ACTIONS[args.action](args, terminal)


def run_rules(args: argparse.Namespace, terminal: Terminal) -> None:
    _check(args, "rules", text="edit", status="list", file="promote", remove="promote", dry_run="promote")
    _RULE_ACTIONS[args.action](args, terminal)


def _check(args: argparse.Namespace, command: str, **owners: str) -> None:
    """Refuse what the action would ignore: `approve --dry-run` must not approve."""
    if (args.action == "list") != (args.id is None):
        need = "takes no id" if args.id is not None else f"needs an id; `memtool {command}` lists them"
        raise UsageError(f"`{command} {args.action}` {need}")
    for name, owner in owners.items():
        if getattr(args, name) and args.action != owner:
            option = "a text" if name == "text" else "--" + name.strip("_").replace("_", "-")
            raise UsageError(f"{option} goes only with `{command} {owner}`")


def _status(terminal: Terminal, status: str) -> str:
    return terminal.paint(f"{status:<9}", _COLORS.get(status, "dim"))


def _brief(terminal: Terminal, text: str) -> str:
    text = re.sub(r"\A# (.+)\n+(?=.)", r"\1: ", text)
    line, room = " ".join(text.split()), max(terminal.width - 11, 60)
    return " " * 10 + (line if len(line) <= room else line[: room - 1] + "…")


def _correction_lines(terminal: Terminal, item: Correction) -> list[str]:
    facts = terminal.paint(
        f"{counted(item.count, 'time')}, last {item.last_seen.astimezone():%Y-%m-%d}", "dim"
    )
    return [f"{_status(terminal, item.status)} {item.id}  {facts}", _brief(terminal, item.text)]


def _list_corrections(args: argparse.Namespace, terminal: Terminal) -> None:
    found = terminal.vault().corrections(args.status or "pending")
    terminal.report({"corrections": found}, *(x for item in found for x in _correction_lines(terminal, item)))
    if not found and not terminal.wants_json:
        terminal.notice(f"no {args.status or 'pending'} corrections".replace("all ", ""))


def _show_correction(args: argparse.Namespace, terminal: Terminal) -> None:
    item = terminal.vault().correction(args.id)
    lines = [_correction_lines(terminal, item)[0], "", item.text]
    if item.context:
        lines += ["", terminal.paint("What went wrong", "bold"), item.context]
    terminal.report(item, *lines, *(["", f"It led to the rule {item.rule}"] if item.rule else []))


def _promote_correction(args: argparse.Namespace, terminal: Terminal) -> None:
    rule = terminal.vault().promote_correction(args.id, args.text, global_=args.global_)
    terminal.report(rule, *_rule_lines(terminal, rule))
    terminal.notice(needs_approval(rule.id))


def _ignore_correction(args: argparse.Namespace, terminal: Terminal) -> None:
    item = terminal.vault().ignore_correction(args.id)
    terminal.report(item, f"Ignored {item.id}")


def _reopen_correction(args: argparse.Namespace, terminal: Terminal) -> None:
    vault = terminal.vault()
    vault.reopen_overheard(id := vault.correction(args.id).id)
    terminal.report(vault.correction(id), f"Reopened {id}")


def _delete_correction(args: argparse.Namespace, terminal: Terminal) -> None:
    item = terminal.vault().delete_correction(args.id)
    terminal.report(item, f"Deleted {item.id} from this machine")


def _rule_lines(terminal: Terminal, rule: Rule) -> list[str]:
    facts = [counted(rule.hits, "hit")] if rule.in_force or rule.hits else []
    facts += [counted(len(rule.sources), "source")] if rule.sources else []
    facts += ["often hit: consider `rules promote`"] if rule.suggest_promotion else []
    facts += ["no hit in 90 days: consider `rules archive`"] if rule.suggest_archiving else []
    facts += [] if rule.path else ["only on this machine"]
    head = f"{_status(terminal, rule.status)} {rule.id}  {terminal.paint(', '.join(facts), 'dim')}"
    stale = "has a text that is not in force; `rules promote` updates it, and `--remove` takes it out"
    copies = [f"in {copy.file}" if copy.current else f"{copy.file} {stale}" for copy in rule.copies]
    return [head.rstrip(), _brief(terminal, rule.text), *(f"{'':<10}{line}" for line in copies)]


def _list_rules(args: argparse.Namespace, terminal: Terminal) -> None:
    found = terminal.vault().rules(args.status)
    terminal.report({"rules": found}, *(line for rule in found for line in _rule_lines(terminal, rule)))
    if not found and not terminal.wants_json:
        terminal.notice(f"no {args.status or 'all'} rules".replace("all ", ""))


def _show_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    vault = terminal.vault()
    rule = vault.rule(args.id)
    lines = [
        _rule_lines(terminal, rule)[0],
        f"{'':<10}applies in {rule.project or 'every project'}",
        "",
        rule.text,
    ]
    corrections = {item.id: item for item in vault.corrections("all") if item.id in rule.sources}
    lines += ["", terminal.paint("Sources", "bold")] if rule.sources else []
    for id in rule.sources:
        lines += _correction_lines(terminal, corrections[id]) if id in corrections else [f"{'':<10}{id}"]
    terminal.report(rule, *lines)
    _warn(terminal, vault.rule_overlaps(rule.id))


def _warn(terminal: Terminal, overlaps: "tuple[Overlap, ...]") -> None:
    for other in overlaps:
        text = _brief(terminal, other.text).strip()
        terminal.notice(f"it overlaps {other.id} ({other.similarity:.0%} of their words): {text}")


def _edit_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.cli.editor import editing

    vault = terminal.vault()
    if args.text is not None:
        rule = vault.edit_rule(args.id, terminal.read_input() if args.text == "-" else args.text)
    else:
        rule = vault.rule(args.id)
        with editing(terminal, (rule.body or rule.text) + "\n", "rule.md") as text:
            rule = vault.edit_rule(rule.id, text, expected=rule.hash)
    terminal.report(rule, *_rule_lines(terminal, rule))
    if rule.awaits_review:
        terminal.notice(needs_approval(rule.id))


def _approve_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    approval = terminal.vault().approve_rule(args.id)
    rule = approval.rule
    head = f"Approved {rule.id}, for {rule.project or 'every project'}:"
    terminal.report(approval, head, rule.text, *(f"Superseded {id}" for id in approval.superseded))
    _warn(terminal, approval.overlaps)


def _reject_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    rule = terminal.vault().reject_rule(args.id)
    terminal.report(rule, f"Rejected {rule.id}")


def _archive_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    rule = terminal.vault().archive_rule(args.id)
    terminal.report(rule, f"Archived {rule.id}")


def _promote_rule(args: argparse.Namespace, terminal: Terminal) -> None:
    done = terminal.vault().promote_rule(args.id, args.file, remove=args.remove, dry_run=args.dry_run)
    terminal.report(done, done.diff or f"{done.file} needs no change")


_CORRECTION_ACTIONS: dict[str, _Action] = {
    "list": _list_corrections,
    "show": _show_correction,
    "promote": _promote_correction,
    "ignore": _ignore_correction,
    "reopen": _reopen_correction,
    "delete": _delete_correction,
}
_RULE_ACTIONS: dict[str, _Action] = {
    "list": _list_rules,
    "show": _show_rule,
    "edit": _edit_rule,
    "approve": _approve_rule,
    "reject": _reject_rule,
    "archive": _archive_rule,
    "promote": _promote_rule,
}


def configure_persona(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="print it without saving it")
    parser.epilog = """Edit persona.md as you like: building it again keeps your changes.

examples:
  memtool remember --type preference --global "Keep answers short."
  memtool persona
  memtool edit persona"""


def run_persona(args: argparse.Namespace, terminal: Terminal) -> None:
    persona = terminal.vault().persona(dry_run=args.dry_run)
    terminal.report(persona, *filter(None, [persona.text]))
    if not persona.text:
        terminal.notice("nothing to build it from: no preference or approved rule outside the projects")
    elif persona.changed and not args.dry_run:
        terminal.notice(f"saved {persona.path}")


def configure_extract(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", nargs="?", metavar="FILE", help="a file, a note or - for stdin; else new journal entries"
    )
    parser.add_argument("--scope", metavar="FOLDER", help="where the memories go")
    parser.add_argument("--patterns", action="store_true", help="do not ask the configured model")
    parser.add_argument("--dry-run", action="store_true", help="show what would be proposed")
    parser.epilog = """examples:
  memtool extract
  memtool extract meeting.md --dry-run
  memtool config set extract.model ollama:qwen3 && memtool extract conversation.jsonl"""


def run_extract(args: argparse.Namespace, terminal: Terminal) -> None:
    source, text = (None, terminal.read_input()) if args.source == "-" else (args.source, None)
    done = terminal.vault().extract(
        source, text=text, scope=args.scope, patterns=args.patterns, dry_run=args.dry_run
    )
    lines = []
    for item in done.proposals:
        facts = [item.type, *["sensitive"] * item.sensitive, *(f"replaces {id}" for id in item.supersedes)]
        lines.append(f"{_status(terminal, item.status)} {item.id}  {terminal.paint(', '.join(facts), 'dim')}")
        lines.append(_brief(terminal, item.text.replace("**", "")))
    summary = f"{len(done.proposals)} new, {done.known} already known, by {done.method}."
    if args.dry_run:
        summary += " Nothing was saved."
    elif any(item.status == "pending" for item in done.proposals):
        summary += " Decide on them with `memtool review`."
    terminal.report(done, *lines, summary)
