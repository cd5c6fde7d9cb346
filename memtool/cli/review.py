"""`review`: one key for each item on a terminal, and subcommands for scripts."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from memtool.cli.declare import argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.errors import MemtoolError, UsageError
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.learning.review.decisions import Decision
    from memtool.learning.review.items import ReviewItem

_NOTHING = "Nothing awaits review."
_SINGLE_NOTE_KEYS = {"a": "accept", "e": "edit and accept", "r": "reject"}
_KEYS = {
    "pending": _SINGLE_NOTE_KEYS,
    "rule": _SINGLE_NOTE_KEYS,
    "captured": _SINGLE_NOTE_KEYS,
    "stale": {"a": "still true", "e": "edit and confirm", "r": "archive"},
    "duplicate": {"a": "merge into 1", "2": "merge into 2", "e": "edit and merge", "r": "keep both"},
    "contradiction": {"a": "1 is right", "2": "2 is right", "e": "edit 1 and keep it", "r": "keep both"},
    "clash": {"a": "keep 1", "2": "keep 2", "e": "edit", "r": "keep both"},
}
_ALWAYS = {"s": "skip", "q": "quit"}
_MANY = {"m": "accept many"}
_ALIASES = {"1": "a", " ": "s", "": "q", "\x04": "q", "\x03": "q"}
_ID_HELP = "an item's id from `review list`, or a pending note's name"
_ids = argument("ids", nargs="+", metavar="ID", help=_ID_HELP)
_kind = argument(
    "--kind", action="append", help="only clash, pending, rule, stale, contradiction, duplicate or captured"
)
_scope = argument("--scope", help="only what is in this folder or project; / for what is in no project")
_keep = argument(
    "--keep",
    choices=("first", "second", "both"),
    default="first",
    help="which side of a pair or clash to accept",
)
_text = argument("--text", help="accept it with this text instead; - reads standard input")


@command("review")
@_kind
@_scope
def review(terminal: Terminal, kind: list[str] | None, scope: str | None) -> None:
    """Go through what awaits your decision.

    On a terminal it asks about each item, best first. Elsewhere it lists them.

    examples:
      memtool review
      memtool review --scope shop
      memtool review accept --all --scope shop
      memtool review list --kind pending --json
      memtool review accept staging-listens-on-9090
      memtool review accept 3fa9c1d2e4-77b2e0aa10 --keep second
      memtool review reject 3fa9c1d2e4-77b2e0aa10      # of a pair, this keeps both
    """
    if not _can_ask(terminal):
        list_items(terminal, kind, scope)
    elif items := terminal.vault().review(kind, scope=scope or ""):
        _go_through(terminal, items)
    else:
        terminal.say(_NOTHING)


@command("review list")
@_kind
@_scope
def list_items(terminal: Terminal, kind: list[str] | None, scope: str | None) -> None:
    """List what awaits review, one item to a line."""
    items = terminal.vault().review(kind, scope=scope or "")
    terminal.report({"items": items}, *[_line(terminal, item) for item in items] or [_NOTHING])


@command("review show")
@_ids
def show_items(terminal: Terminal, ids: list[str]) -> None:
    """Print items in full."""
    items = [terminal.vault().review_item(id) for id in ids]
    terminal.report({"items": items}, "\n\n".join(_describe(terminal, item) for item in items))


@command("review accept")
@argument("ids", nargs="*", metavar="ID", help=_ID_HELP)
@flag("--all", "every waiting note and rule that is not sensitive and supersedes nothing", dest="every")
@_kind
@_scope
@_keep
@_text
def accept(
    terminal: Terminal,
    ids: list[str],
    every: bool,
    kind: list[str] | None,
    scope: str | None,
    keep: str,
    text: str | None,
) -> None:
    """Accept items."""
    if every == bool(ids) or (ids and (kind or scope)):
        raise UsageError("name the items, or give --all, which --kind and --scope narrow")
    if text is not None and len(ids) != 1:
        raise UsageError("--text goes with one item")
    if every:
        ids = _routine(terminal, terminal.vault().review(kind or ("pending", "rule"), scope=scope or ""))
    vault, text = terminal.vault(), terminal.text_or_input(text)
    _decide_each(terminal, ids, lambda item: vault.review_accept(item.id, keep=keep, text=text))


@command("review edit")
@_ids
@_keep
@_text
def edit(terminal: Terminal, ids: list[str], keep: str, text: str | None) -> None:
    """Accept items as you reword them in your editor."""
    if text is None:
        _decide_each(terminal, ids, lambda item: _edit(terminal, item, keep))
    else:
        accept(terminal, ids, False, None, None, keep, text)


@command("review reject")
@_ids
def reject(terminal: Terminal, ids: list[str]) -> None:
    """Reject items. Of a pair, this keeps both."""
    _decide_each(terminal, ids, lambda item: terminal.vault().review_reject(item.id))


@command("review reopen")
@argument("id", metavar="ID", help="what `review reject` named")
def reopen(terminal: Terminal, id: str) -> None:
    """Put back a rejected proposal that is only on this machine."""
    terminal.vault().reopen_overheard(id)
    terminal.report({"id": id}, f"Reopened {id}")


def _routine(terminal: Terminal, items: "list[ReviewItem]") -> list[str]:
    """The ids of those that may be accepted together. On a terminal, they are first shown and asked about."""
    chosen = [item for item in items if item.is_routine]
    if left := len(items) - len(chosen):
        terminal.notice(f"left out, as each needs a decision of its own: {counted(left, 'item')}")
    if not items:
        terminal.notice(_NOTHING)
    if chosen and _can_ask(terminal):
        terminal.say("\n\n".join(_describe(terminal, item) for item in chosen) + "\n")
        if _ask(terminal, {"y": f"accept these {len(chosen)}", "n": "no", "q": "quit"}) != "y":
            return []
    return [item.id for item in chosen]


def _can_ask(terminal: Terminal) -> bool:
    return not terminal.wants_json and terminal.interactive and terminal.out.isatty()


def _decide_each(
    terminal: Terminal, ids: list[str], decide: "Callable[[ReviewItem], Decision | None]"
) -> None:
    """A wrong id changes nothing. After a later error, what was decided is still reported."""
    items = {item.id: item for item in map(terminal.vault().review_item, ids)}
    decisions = []
    try:
        for item in items.values():
            if decision := decide(item):
                decisions.append(decision)
    finally:
        if decisions or not sys.exception():
            terminal.report({"decisions": decisions}, *map(_done, decisions))


def _done(decision: "Decision") -> str:
    return "\n".join([decision.outcome, *decision.effects])


def _line(terminal: Terminal, item: "ReviewItem") -> str:
    notes = f"{item.note}, {item.other}: " if item.similarity is not None else f"{item.note}: "
    about = ("" if item.kind == "clash" else notes) + item.summary + " [sensitive]" * item.sensitive
    return f"{terminal.paint(f'{item.id:<21}', 'dim')}  {item.kind:<13}  {about}"


def _describe(terminal: Terminal, item: "ReviewItem", position: str = "") -> str:
    lines = [f"{position}{terminal.paint(item.kind, 'cyan')}  {terminal.paint(item.summary, 'bold')}"]
    if item.sensitive:
        lines.append(terminal.paint("This looks sensitive: it may be personal or private.", "yellow"))
    is_pair = "2" in _KEYS[item.kind]
    lines += _side(terminal, "1  " * is_pair + item.note, item.title, item.fields, item.text)
    if is_pair and item.other:
        lines += _side(terminal, f"2  {item.other}", item.other_title, item.other_fields, item.other_text)
    if item.kind == "stale":
        lines += _side(terminal, "its code", None, {}, item.other_text)
    if item.quotes:
        lines += _side(terminal, "you said", None, {}, "\n".join(item.quotes[:5]))
    for old in item.supersedes:
        remark = " (protected: unprotect it first)" if old.protected else ""
        lines += _side(terminal, f"in place of {old.id}{remark}", old.title, {}, old.text)
    return "\n".join(lines)


def _side(
    terminal: Terminal, label: str, title: str | None, fields: dict[str, str], text: str | None
) -> list[str]:
    body = "(deleted, or not text)" if text is None else text.rstrip()
    shown = [terminal.paint(title, "bold")] if title and not body.lstrip("# ").startswith(title) else []
    shown += body.split("\n")
    if fields:
        shown.append(terminal.paint("; ".join(f"{key}: {value}" for key, value in fields.items()), "dim"))
    return ["", terminal.paint(label, "dim"), *(f"   {line}" for line in shown)]


def _go_through(terminal: Terminal, items: "list[ReviewItem]") -> None:
    decided: list[Decision] = []
    for number, listed in enumerate(items, 1):
        try:
            item = terminal.vault().review_item(listed.id) if decided else listed
        except MemtoolError:
            continue  # an earlier decision settled this one too
        terminal.say("\n" + _describe(terminal, item, f"[{number}/{len(items)}] ") + "\n")
        if _settle(terminal, item, items[number:], decided) == "q":
            break
    hint = " `memtool undo` reverses the last." if decided and decided[-1].commit else ""
    terminal.say(f"\nDecided {len(decided)} of {len(items)}.{hint}")


def _settle(
    terminal: Terminal, item: "ReviewItem", rest: "list[ReviewItem]", decided: "list[Decision]"
) -> str:
    """Ask until something is added to `decided` or passed over, and return that key."""
    vault, keys = terminal.vault(), _KEYS[item.kind] | (_MANY if rest and item.is_routine else {}) | _ALWAYS
    while True:
        key = _ask(terminal, keys)
        if key in _ALWAYS:
            return key
        try:
            if key == "m":
                for id in (many := _routine(terminal, [item, *rest])):
                    decided.append(vault.review_accept(id))
                    terminal.say(terminal.paint(_done(decided[-1]), "green"))
                if many:
                    return key
                continue
            if key == "e":
                decision = _edit(terminal, item, "first")
            elif key == "r":
                decision = vault.review_reject(item.id)
            else:
                decision = vault.review_accept(item.id, keep="first" if key == "a" else "second")
        except MemtoolError as error:
            terminal.notice(str(error))
            continue
        if decision:
            decided.append(decision)
            terminal.say(terminal.paint(_done(decision), "green"))
            return key


def _edit(terminal: Terminal, item: "ReviewItem", keep: str) -> "Decision | None":
    from memtool.cli.editor import editing

    texts = [item.text or "", item.other_text or ""]
    if keep == "second":
        texts.reverse()
    draft = ("\n\n".join(texts) if item.kind == "duplicate" else texts[0]).rstrip() + "\n"
    with editing(terminal, draft) as typed:
        if typed.strip() in ("", draft.strip()):
            terminal.notice("the text was not changed, so nothing is decided")
            return None
        return terminal.vault().review_accept(item.id, keep=keep, text=typed)


def _ask(terminal: Terminal, keys: dict[str, str]) -> str:
    with _single_keys() as read_key:
        terminal.say("  ".join(f"{terminal.paint(f'[{key}]', 'bold')} {text}" for key, text in keys.items()))
        terminal.out.flush()
        while True:
            pressed = read_key().lower()
            if (key := _ALIASES.get(pressed, pressed.strip())) in keys:
                return key


@contextmanager
def _single_keys() -> Iterator[Callable[[], str]]:
    """Read keys without Enter. What was typed ahead is dropped, so that nothing is decided unseen."""
    if sys.platform == "win32":
        import msvcrt

        yield msvcrt.getwch
    else:
        import termios
        import tty

        descriptor = sys.stdin.fileno()
        saved = termios.tcgetattr(descriptor)
        try:
            tty.setcbreak(descriptor, termios.TCSAFLUSH)
            yield lambda: os.read(descriptor, 64).decode(errors="replace")  # an arrow key is several bytes
        finally:
            termios.tcsetattr(descriptor, termios.TCSADRAIN, saved)
