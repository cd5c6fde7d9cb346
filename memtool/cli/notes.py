"""init, remember, show, edit, update, move and forget."""

import argparse
import os
import posixpath
import shlex
import stat
from collections.abc import Sequence
from typing import TYPE_CHECKING

from memtool import locations
from memtool.cli.options import add_filters, count, filters_from
from memtool.cli.terminal import Terminal, at_most, needs_approval, section
from memtool.errors import ConflictError, UsageError
from memtool.notes.note import LOW_CONFIDENCE

if TYPE_CHECKING:
    from memtool.operations.create import Remembered
    from memtool.operations.show import Linked, Shown
    from memtool.operations.update import Updated

_ID = "a note's id, file name, alias or title"
_SHOWN_LINKS = 25


def configure_init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a new or existing folder (~/memories)")
    parser.add_argument("--starter", action="store_true", help="add notes on how to keep good memories")
    parser.add_argument("--from", dest="source", metavar="URL", help="clone the vault from this git remote")
    parser.epilog = """examples:
  memtool init --starter
  memtool init ~/Documents/Obsidian
  memtool init --from git@example.com:me/memories.git"""


def run_init(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.vault import Vault

    vault = Vault.init(args.path or args.vault, starter=args.starter, source=args.source, reporter=terminal)
    lines, quoted = [f"{vault.path} is a vault."], shlex.quote(str(vault.path))
    example = 'recall "what is worth saving"' if args.starter else 'remember "Something worth keeping"'
    if args.source:
        example = "list"
    if locations.default_is_vacant():
        vault.config("vault", str(vault.path))
        lines = [f"{vault.path} is a vault, and your default one."]
    elif locations.find_vault(enclosing=False) != str(vault.path):
        lines.append(f"To make it your default: memtool config set vault {quoted}")
        example += f" --vault {quoted}"
    terminal.report({"path": vault.path}, *lines, f"Try: memtool {example}")


def configure_remember(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("text", nargs="*", metavar="TEXT", help="the note; without it, standard input or your editor")
    add("--title", help="by default the first sentence")
    add("--type", help="fact, decision, insight, pattern, preference, experience, rule, or any other word")
    add("--tags", "--tag", action="append", metavar="A,B", help="tags, separated by commas")
    add("--scope", metavar="FOLDER", help="where it goes; by default the current project")
    add("--global", dest="global_", action="store_true", help="not in the current project")
    add("--skill", metavar="NAME", help="the skill or tool that it is about")
    add("--edit", action="store_true", help="finish it in your editor, on the type's template")
    _add_write_options(parser)
    add = parser.add_argument_group("trust").add_argument
    add("--confidence", metavar="LEVEL", help="0 to 1, or high, medium, low; it fades while unused")
    add("--importance", metavar="LEVEL", help="0 to 1, or high, medium, low")
    add("--source", help="where it comes from")
    add("--related", action="append", metavar="ID", help="link it to this note")
    add("--supersedes", action="append", metavar="ID", help="it replaces this note, which leaves recall")
    add("--protected", action="store_true", help="never let it fade, merge or be archived")
    add("--expires", metavar="DATE", help="when it leaves recall: 2027-03-01, or 30d from now")
    parser.epilog = """examples:
  memtool remember "Deploy from the release branch, never main" --type decision --tags deploy,ci
  memtool remember "Staging listens on 9090" --supersedes staging-listens-on-8080
  git log -1 --format=%B | memtool remember --title "Why the cache went"
  memtool remember --type experience --skill docker"""


def _add_write_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", metavar="KEY=VALUE", help="a frontmatter key; [a, b] is a list"
    )
    _add_allow_secrets(parser)


def _add_allow_secrets(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--allow-secrets", action="store_true", help="save what looks like a credential")


def run_remember(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.notes.values import assignments

    vault = terminal.vault()
    keys = ("title", "type", "skill", "confidence", "importance", "source", "expires", "protected")
    fields = assignments(args.set or ()) | {key: getattr(args, key) for key in keys if getattr(args, key)}
    if args.tags:
        fields["tags"] = ",".join(args.tags)

    def save(text: str, fields: dict[str, object]) -> "Remembered":
        return vault.remember(
            text,
            fields=fields,
            scope=args.scope,
            global_=args.global_,
            related=args.related,
            supersedes=args.supersedes,
            allow_secrets=args.allow_secrets,
        )

    text = " ".join(args.text)
    if args.edit or not (args.text or _has_input()):
        from memtool.cli.editor import editing
        from memtool.operations.templates import finished

        draft = vault.draft(text, fields)
        with editing(terminal, draft) as typed:
            saved = save(finished(typed, draft), {})
    else:
        saved = save(terminal.read_input() if args.text in ([], ["-"]) else text, fields)
    terminal.report(saved, f"Saved {saved.id}", *(f"It supersedes {old}" for old in saved.superseded))
    for other in saved.similar:
        terminal.notice(f"this is similar to {other.id} ({other.similarity:.0%}): {other.title}")
    if saved.type == "rule":
        terminal.notice(needs_approval(saved.id))
    elif saved.lifecycle == "pending":
        terminal.notice("it is not recalled until a person accepts it in `memtool review`")


def _has_input() -> bool:
    """Whether standard input is a pipe or a file, and not a terminal or nothing."""
    try:
        return not stat.S_ISCHR(os.fstat(0).st_mode)
    except OSError:
        return False


def configure_show(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=f"{_ID}; ID#Heading is one section")
    parser.add_argument("--section", metavar="HEADING", help="only what is under this heading, or a ^block")
    parser.add_argument("--at", metavar="WHEN", help="as it was at a commit or a date")
    parser.add_argument("--raw", action="store_true", help="only the file's text, or the section's")
    parser.epilog = """examples:
  memtool show rollback-steps
  memtool show projects/shop/deploy --section Why
  memtool show rollback-steps --at 2026-03-01 --raw"""


def run_show(args: argparse.Namespace, terminal: Terminal) -> None:
    note = terminal.vault().show(args.id, section=args.section, at=args.at)
    if not args.raw:
        body = note.body.strip("\n").removeprefix(f"# {note.title}\n").strip("\n")
        terminal.report(note, *_heading(note, terminal), "", body, *_links(note, terminal))
        return
    text = note.content if note.section is None and note.id == note.path[:-3] else note.body
    if terminal.wants_json or terminal.out.isatty():
        terminal.report(note, text.removesuffix("\n"))
    else:
        terminal.out.write(text)


def _heading(note: "Shown", terminal: Terminal) -> list[str]:
    facts = [f"{note.path}:{note.line}", note.type, *(f"#{tag}" for tag in note.tags)]
    warnings = []
    if note.confidence is not None and note.confidence < LOW_CONFIDENCE:
        warnings.append(f"low confidence: {note.confidence:g}")
    elif note.confidence is not None:
        facts.append(f"confidence {note.confidence:g}")
    if note.superseded_by:
        warnings.append(f"superseded by {note.superseded_by}")
    elif note.lifecycle != "active":
        warnings.append(note.lifecycle)
    if note.awaits_review:
        warnings.append("captured automatically, not reviewed")
    shown = {"title", "type", "tags", "confidence", "lifecycle", *(link.key for link in note.links)}
    others = (
        f"{key}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in note.fields.items()
        if key not in shown and value
    )
    return [
        terminal.paint(note.title, "bold"),
        *(terminal.paint(line, "dim") for line in ["  ".join(filter(None, facts)), *others]),
        *(terminal.paint(warning, "yellow") for warning in warnings),
    ]


def _links(note: "Shown", terminal: Terminal) -> list[str]:
    def listed(heading: str, links: Sequence["Linked"]) -> list[str]:
        lines = [terminal.paint(link.id, "cyan") + (link.key and f" ({link.key})") for link in links]
        shown = at_most(_SHOWN_LINKS, lines, "; `memtool neighbors` lists them")
        return section(terminal.paint(heading, "bold"), shown)

    return [*listed("Links", note.links), *listed("Backlinks", note.backlinks)]


def configure_edit(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=_ID)
    _add_allow_secrets(parser)
    parser.epilog = """examples:
  memtool edit rollback-steps
  EDITOR="code --wait" memtool edit projects/shop/deploy"""


def run_edit(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.cli.editor import editing

    vault = terminal.vault()
    note = vault.show(args.id)
    with editing(terminal, note.content, posixpath.basename(note.path)) as typed:
        if note.content.strip() and not typed.strip():
            raise UsageError("the text is empty, so nothing was changed; `memtool forget` retires a note")
        expected = None if typed == note.content else note.version
        current = vault.show(note.path).content if expected is None else typed
        try:
            result = vault.update(
                note.path, content=current, expected=expected, allow_secrets=args.allow_secrets
            )
        except ConflictError:
            raise ConflictError(
                f"{note.path} was changed by something else while you edited it, so your edit was not "
                f"saved; run `memtool edit {shlex.quote(note.id)}` again and copy your text in"
            ) from None
    _report_update(result, terminal)


def configure_update(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", metavar="ID", help=_ID)
    add("text", nargs="?", metavar="TEXT", help="a new text in place of the old; - reads standard input")
    add("--append", nargs="?", const=True, metavar="TEXT", help="add the text at the end instead")
    add("--unset", action="append", metavar="KEY", help="remove a frontmatter key")
    _add_write_options(parser)
    add("--expected", metavar="VERSION", help="only if it is still this `version` of `show --json`")
    parser.epilog = """examples:
  memtool update staging-port "Staging listens on 9090"
  memtool update rollback-steps --append "- Tell support afterwards"
  memtool update rollback-steps --set tags=deploy,ops --set status=checked --unset expires"""


def run_update(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.notes.values import assignments
    from memtool.operations.edges import EDGES

    text, append, assign = args.text, args.append, assignments(args.set or ())
    if append is True:
        text, append = None, "-" if text is None and _has_input() else text or ""
    text, append = (terminal.read_input() if given == "-" else given for given in (text, append))
    result = terminal.vault().update(
        args.id,
        text,
        append=append,
        set=assign,
        unset=args.unset,
        expected=args.expected,
        allow_secrets=args.allow_secrets,
    )
    _report_update(result, terminal)
    for key, value in assign.items():
        if key.lower() in EDGES and "[[" not in str(value):
            terminal.notice(f"{key} holds no [[link]], so it is not an edge; `memtool link` makes one")


def _report_update(result: "Updated", terminal: Terminal) -> None:
    terminal.report(result, f"Updated {result.id}" if result.changed else f"{result.id} is unchanged")


def configure_move(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help=_ID)
    parser.add_argument("destination", metavar="TO", help="its new id, or a scope that ends with /")
    parser.add_argument("--dry-run", action="store_true", help="show what would change")
    parser.epilog = """examples:
  memtool move deploy projects/shop/deploy-from-release
  memtool move rollback-steps runbooks/ --dry-run"""


def run_move(args: argparse.Namespace, terminal: Terminal) -> None:
    moved = terminal.vault().move(args.id, args.destination, dry_run=args.dry_run)
    verb, rewrote = ("Would move", "would rewrite") if moved.dry_run else ("Moved", "rewrote")
    lines = (f"  {rewrote} links in {other}" for other in moved.relinked)
    terminal.report(moved, f"{verb} {moved.previous} to {moved.id}", *lines)


def configure_forget(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("ids", nargs="*", metavar="ID", help=f"{_ID}; without one, the filters choose")
    add("--delete", action="store_true", help="remove the files; git history keeps their text")
    add("--older-than", type=count, metavar="DAYS", help="notes last written more than this many days ago")
    add("--dry-run", action="store_true", help="show what would be forgotten")
    add("--yes", "-y", action="store_true", help="delete what the filters choose without asking")
    add_filters(parser)
    parser.epilog = """examples:
  memtool forget staging-port
  memtool forget scratch --delete
  memtool forget --scope projects/old-site --older-than 180 --dry-run"""


def run_forget(args: argparse.Namespace, terminal: Terminal) -> None:
    vault, filters = terminal.vault(), filters_from(args)
    ids, older_than = args.ids, args.older_than
    if args.delete and not (ids or args.yes or args.dry_run):
        ids = vault.forget(delete=True, older_than=older_than, dry_run=True, **filters).ids
        if ids:
            terminal.notice("these would be deleted:\n  " + "\n  ".join(ids))
            if not terminal.confirm(f"Delete {len(ids)}?"):
                terminal.notice("nothing was changed")
                return
            filters, older_than = {}, None  # just those that were shown
    result = vault.forget(ids, delete=args.delete, older_than=older_than, dry_run=args.dry_run, **filters)
    action = "delete" if result.deleted else "archive"
    verb = f"Would {action}" if result.dry_run else f"{action.capitalize()}d"
    lines = [f"{verb} {id_}" for id_ in result.ids] or [f"Nothing to {action}"]
    terminal.report(result, *lines, *(f"Kept {kept.id}: {kept.reason}" for kept in result.kept))
