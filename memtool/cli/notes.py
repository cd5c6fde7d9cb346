"""remember, show, edit, update, move and forget."""

import posixpath
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import NOTE_HELP, allow_secrets, argument, command, count, filter_options, flag
from memtool.cli.terminal import Terminal, at_most, needs_approval, section
from memtool.code.ties import DOUBTFUL
from memtool.errors import ConflictError, UsageError
from memtool.notes.note import LOW_CONFIDENCE, note_id

if TYPE_CHECKING:
    from memtool.operations.show import Linked, Shown
    from memtool.operations.update import Updated

_SHOWN_LINKS = 25
_IN_THE_HEADING = ("shared_as", "title", "type", "tags", "confidence", "lifecycle")
_FIELD_OPTIONS = ("title", "type", "skill", "confidence", "importance", "source", "expires", "protected")
_set_option = argument(
    "--set", action="append", metavar="KEY=VALUE", help="a frontmatter key; [a, b] is a list"
)
_code_option = argument(
    "--code",
    action="append",
    metavar="PATH[:START-END]",
    help="tie it to this code, so that it is marked when the code changes",
)


@command("remember")
@argument("text", nargs="*", metavar="TEXT", help="the note; without it, standard input or your editor")
@argument("--title", help="by default the first sentence")
@argument("--type", help="fact, decision, insight, pattern, preference, experience, rule, or any other word")
@argument("--tags", "--tag", action="append", metavar="A,B", help="tags, separated by commas")
@argument("--scope", metavar="FOLDER", help="where it goes; by default the current project")
@flag("--global", "not in the current project", dest="global_")
@argument("--skill", metavar="NAME", help="the skill or tool that it is about")
@flag("--edit", "finish it in your editor, on the type's template")
@_code_option
@_set_option
@allow_secrets
@argument(
    "--confidence",
    metavar="LEVEL",
    help="0 to 1, or high, medium, low; it fades while unused",
    heading="trust",
)
@argument("--importance", metavar="LEVEL", help="0 to 1, or high, medium, low", heading="trust")
@argument("--source", help="where it comes from", heading="trust")
@argument(
    "--quote", metavar="TEXT", help="the user's own words that an instruction rests on", heading="trust"
)
@argument("--related", action="append", metavar="ID", help="link it to this note", heading="trust")
@argument(
    "--supersedes",
    action="append",
    metavar="ID",
    help="it replaces this note, which leaves recall",
    heading="trust",
)
@flag("--protected", "never let it fade, merge or be archived", heading="trust")
@argument(
    "--expires", metavar="DATE", help="when it leaves recall: 2027-03-01, or 30d from now", heading="trust"
)
def remember(
    terminal: Terminal,
    text: list[str],
    tags: list[str] | None,
    set: list[str] | None,
    edit: bool,
    **options: Any,
) -> None:
    """Save a new note.

    examples:
      memtool remember "Deploy from the release branch, never main" --type decision --tags deploy,ci
      memtool remember "Staging listens on 9090" --supersedes staging-listens-on-8080
      git log -1 --format=%B | memtool remember --title "Why the cache went"
      memtool remember "Refunds are idempotent" --code src/pay.py:40-62
      memtool remember --type experience --skill docker
    """
    from memtool.notes.values import assignments
    from memtool.operations.create import find_saved

    vault = terminal.vault()
    # As fields, these options also fill the header of a draft in the editor.
    given = {key: options.pop(key) for key in _FIELD_OPTIONS} | {"tags": ",".join(tags or ())}
    fields = assignments(set or ()) | {key: value for key, value in given.items() if value}
    if edit or not (text or terminal.has_input):
        from memtool.cli.editor import editing
        from memtool.operations.templates import finished

        draft = vault.draft(" ".join(text), fields)
        with editing(terminal, draft) as typed:
            saved = vault.remember(finished(typed, draft), **options)
    else:
        body = terminal.read_input() if text in ([], ["-"]) else " ".join(text)
        found = find_saved(vault.workspace, *terminal.left_to_watcher) if terminal.left_to_watcher else None
        saved = found or vault.remember(body, fields=fields, **options)
    if not saved.path:
        effect = "the quote is not whole sentences lately typed here, so nothing applies yet"
        if saved.quoted:
            effect = "agents in this project get the quote now"
        terminal.report(saved, f"Kept {saved.id} on this machine for `memtool review`; {effect}")
        return
    terminal.report(saved, f"Saved {saved.id}", *(f"It supersedes {old}" for old in saved.superseded))
    for other in saved.similar:
        if not other.difference:
            terminal.notice(f"this is similar to {other.id} ({other.similarity:.0%}): {other.title}")
            continue
        terminal.notice(f"this disagrees with {other.id} ({other.difference}): {other.title}")
        if saved.lifecycle != "active" or not terminal.interactive or terminal.wants_json:
            command = shlex.join(["memtool", "link", saved.id, other.id, "--as", "supersedes"])
            vault_option = f" --vault {shlex.quote(str(vault.path))}" if terminal.vault_path else ""
            terminal.notice(f"if it replaces that note: {command}{vault_option}")
        elif terminal.confirm("Supersede that note?"):
            vault.link(saved.id, other.id, "supersedes")
            terminal.say(f"It supersedes {other.id}")
    if saved.type == "rule":
        terminal.notice(needs_approval(saved.id))
    elif saved.lifecycle == "pending":
        terminal.notice("it is not recalled until a person accepts it in `memtool review`")


@command("show")
@argument("id", metavar="ID", help=f"{NOTE_HELP}; ID#Heading is one section")
@argument("--section", metavar="HEADING", help="only what is under this heading, or a ^block")
@argument("--at", metavar="WHEN", help="as it was at a commit or a date")
@flag("--raw", "only the file's text, or the section's")
def show(terminal: Terminal, raw: bool, **options: Any) -> None:
    """Print a note or one section, with its links.

    examples:
      memtool show rollback-steps
      memtool show projects/shop/deploy --section Why
      memtool show rollback-steps --at 2026-03-01 --raw
    """
    note = terminal.vault().show(**options)
    if not raw:
        body = note.body.strip("\n").removeprefix(f"# {note.title}\n").strip("\n")
        terminal.report(note, *_heading(note, terminal), "", body, *_links(note, terminal))
        return
    text = note.content if note.section is None and note.id == note_id(note.path) else note.body
    if terminal.wants_json or terminal.out.isatty():
        terminal.report(note, text.removesuffix("\n"))
    else:
        terminal.out.write(text)


def _heading(note: "Shown", terminal: Terminal) -> list[str]:
    facts = [f"{note.path}:{note.line}", note.type, *(f"#{tag}" for tag in note.tags)]
    facts += [f"changed by {note.changed_by}"] if note.changed_by else []
    warnings = [f"dormant: recall gives {copy}" for copy in note.shared_as]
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
    shown = {*_IN_THE_HEADING, *(link.key for link in note.links)}
    if note.code:
        shown.add("code")
        warnings += [f"code {place.state}: {place}" for place in note.code if place.state in DOUBTFUL]
    ties = (f"code: {place} ({place.state})" for place in note.code if place.state not in DOUBTFUL)
    others = (
        f"{key}: {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for key, value in note.fields.items()
        if key not in shown and value
    )
    return [
        terminal.paint(note.title, "bold"),
        *(terminal.paint(line, "dim") for line in ["  ".join(filter(None, facts)), *others, *ties]),
        *(terminal.paint(warning, "yellow") for warning in warnings),
    ]


def _links(note: "Shown", terminal: Terminal) -> list[str]:
    def listed(heading: str, links: Sequence["Linked"]) -> list[str]:
        lines = [terminal.paint(link.id, "cyan") + (link.key and f" ({link.key})") for link in links]
        shown = at_most(_SHOWN_LINKS, lines, "; `memtool neighbors` lists them")
        return section(terminal.paint(heading, "bold"), shown)

    return [*listed("Links", note.links), *listed("Backlinks", note.backlinks)]


@command("edit")
@argument("id", metavar="ID", help=NOTE_HELP)
@allow_secrets
def edit(terminal: Terminal, id: str, **options: Any) -> None:
    """Open a note in your editor.

    examples:
      memtool edit rollback-steps
      EDITOR="code --wait" memtool edit projects/shop/deploy
    """
    from memtool.cli.editor import editing

    vault = terminal.vault()
    note = vault.show(id)
    with editing(terminal, note.content, posixpath.basename(note.path)) as typed:
        if note.content.strip() and not typed.strip():
            raise UsageError("the text is empty, so nothing was changed; `memtool forget` retires a note")
        expected = None if typed == note.content else note.version
        current = vault.show(note.path).content if expected is None else typed
        try:
            result = vault.update(note.path, content=current, expected=expected, **options)
        except ConflictError:
            raise ConflictError(
                f"{note.path} was changed by something else while you edited it, so your edit was not "
                f"saved; run `memtool edit {shlex.quote(note.id)}` again and copy your text in"
            ) from None
    _report_update(result, terminal)


@command("update")
@argument("id", metavar="ID", help=NOTE_HELP)
@argument("text", nargs="?", metavar="TEXT", help="a new text in place of the old; - reads standard input")
@argument("--append", nargs="?", const=True, metavar="TEXT", help="add the text at the end instead")
@argument("--unset", action="append", metavar="KEY", help="remove a frontmatter key")
@_code_option
@_set_option
@allow_secrets
@argument("--expected", metavar="VERSION", help="only if it is still this `version` of `show --json`")
def update(
    terminal: Terminal,
    id: str,
    text: str | None,
    append: str | bool | None,
    set: list[str] | None,
    **options: Any,
) -> None:
    """Change a note's text or keys.

    examples:
      memtool update staging-port "Staging listens on 9090"
      memtool update rollback-steps --append "- Tell support afterwards"
      memtool update rollback-steps --set tags=deploy,ops --set status=checked --unset expires
    """
    from memtool.notes.values import assignments
    from memtool.operations.edges import EDGES

    assign = assignments(set or ())
    if append is True:  # a bare --append takes the text argument, or else a pipe
        append = "-" if text is None and terminal.has_input else text or ""
        text = None
    addition = terminal.text_or_input(append) if isinstance(append, str) else None
    result = terminal.vault().update(id, terminal.text_or_input(text), append=addition, set=assign, **options)
    _report_update(result, terminal)
    for key, value in assign.items():
        if key.lower() in EDGES and "[[" not in str(value):
            terminal.notice(f"{key} holds no [[link]], so it is not an edge; `memtool link` makes one")


def _report_update(result: "Updated", terminal: Terminal) -> None:
    terminal.report(result, f"Updated {result.id}" if result.changed else f"{result.id} is unchanged")


@command("move")
@argument("id", metavar="ID", help=NOTE_HELP)
@argument("destination", metavar="TO", help="its new id, or a scope that ends with /")
@flag("--dry-run", "show what would change")
def move(terminal: Terminal, id: str, destination: str, **options: Any) -> None:
    """Rename a note, an attachment or a folder, and rewrite the links to it.

    examples:
      memtool move deploy projects/shop/deploy-from-release
      memtool move rollback-steps runbooks/ --dry-run
      memtool move til/zsh shell/zsh
    """
    moved = terminal.vault().move(id, destination, **options)
    verb, rewrote = ("Would move", "would rewrite") if moved.dry_run else ("Moved", "rewrote")
    lines = (f"  {rewrote} links in {other}" for other in moved.relinked)
    terminal.report(moved, f"{verb} {moved.previous} to {moved.id}", *lines)


@command("forget")
@argument("ids", nargs="*", metavar="ID", help=f"{NOTE_HELP}; without one, the filters choose")
@flag("--delete", "remove the files; git history keeps their text")
@argument("--older-than", type=count, metavar="DAYS", help="notes last written more than this many days ago")
@flag("--dry-run", "show what would be forgotten")
@flag("--yes -y", "delete what the filters choose without asking")
@filter_options
def forget(
    terminal: Terminal, ids: list[str], delete: bool, dry_run: bool, yes: bool, **filters: Any
) -> None:
    """Archive notes, or delete them.

    examples:
      memtool forget staging-port
      memtool forget scratch --delete
      memtool forget --scope projects/old-site --older-than 180 --dry-run
    """
    vault = terminal.vault()
    if delete and not (ids or yes or dry_run):
        ids = list(vault.forget(delete=True, dry_run=True, **filters).ids)
        if ids:
            terminal.notice("these would be deleted:\n  " + "\n  ".join(ids))
            if not terminal.confirm(f"Delete {len(ids)}?"):
                terminal.notice("nothing was changed")
                return
            filters = {}  # just those that were shown
    result = vault.forget(ids, delete=delete, dry_run=dry_run, **filters)
    action = "delete" if result.deleted else "archive"
    verb = f"Would {action}" if result.dry_run else f"{action.capitalize()}d"
    lines = [f"{verb} {id_}" for id_ in result.ids] or [f"Nothing to {action}"]
    terminal.report(result, *lines, *(f"Kept {kept.id}: {kept.reason}" for kept in result.kept))
