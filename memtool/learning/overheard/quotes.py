"""Saving an instruction that an agent gives with a quote of the user's words."""

from collections.abc import Sequence
from dataclasses import replace

from memtool import credentials, policy
from memtool.errors import CredentialError, UsageError
from memtool.learning.overheard import drafts, store, typed
from memtool.learning.overheard.observe import observe_spooled
from memtool.learning.overheard.store import Item
from memtool.notes import values
from memtool.notes.note import note_id
from memtool.notes.parse import Parsed
from memtool.notes.titles import title_from
from memtool.recall.projects import current_scope
from memtool.serial import jsonable
from memtool.text import plain
from memtool.workspace import Workspace

_LONGEST = 1000  # characters of a quote
_KEPT_KEYS = ("tags", "skill", "confidence", "importance", "expires", "paths", "source")


def save_quoted(
    ws: Workspace, new: Parsed, quote: str, scope: str | None, supersedes: Sequence[str]
) -> Item | None:
    """Keep an instruction as a draft, which has a `place` if the quote is true. None for other notes.

    Nothing enters the vault, since an agent's wording is often the user's own.
    """
    type, text = "rule" if new.note.type == "note" else new.note.type, new.body.strip() or new.note.title
    if type not in policy.INSTRUCTIONS:
        _drop_noticed(ws, quote)
        ws.reporter.notice(f"the quote is not kept: only a rule or preference has one, not a {type}")
        return None
    if len(quote) > _LONGEST:
        raise UsageError(f"a quote holds at most {_LONGEST} characters; give the sentences that matter")
    if credentials.find(f"{new.note.title}\n{text}"):
        raise CredentialError("the instruction holds a credential; nothing was saved")
    observe_spooled(ws)
    place = typed.place(ws) if typed.was_typed(ws, plain(quote)) else ""
    quote = credentials.redact(" ".join(typed.sentences(plain(quote))))
    given = {key: new.note.fields[key] for key in _KEPT_KEYS if new.note.fields.get(key)}
    fields = values.checked(given, ws.clock())  # a header's numbers are read as text
    if new.note.private:
        fields["private"] = True
    if new.note.title != title_from(text):
        fields["title"] = new.note.title
    if policy.is_agent(ws):
        fields[policy.SAVED_BY] = ws.actor
    with ws.one_scan(), store.editing(ws) as items:
        heard = [item for item in items.values() if place and _is_source(item, quote, place)]
        sources = {item.id for item in heard}
        earlier = [
            draft
            for draft in drafts.among(items)
            if sources.intersection(draft.sources) or (draft.quote, draft.place) == (quote, place)
        ]
        is_turned_down = any(item.status == "rejected" for item in [*heard, *earlier])
        for draft in [] if is_turned_down else drafts.undecided(ws, earlier):
            if draft.origin == "noticed" or (draft.origin == "agent" and draft.text == text):
                sources.update(items.pop(draft.id).sources)
        draft = drafts.new_draft(ws, items, text, type, current_scope(ws) or "" if scope is None else scope)
        items[draft.id] = replace(
            draft,
            origin="agent",
            quote=quote,
            place="" if is_turned_down else place,
            folder=str(ws.cwd) if ws.cwd and scope is None and not ws.settings.scope else "",
            sources=() if is_turned_down else tuple(sorted(sources)),
            supersedes=tuple(map(note_id, supersedes)),
            fields={**draft.fields, **jsonable(fields)},
        )
        return items[draft.id]


def _drop_noticed(ws: Workspace, quote: str) -> None:
    """A fact that an agent saves counts at once, so the hook's draft of the same words is not needed."""
    observe_spooled(ws)
    if typed.was_typed(ws, plain(quote)):
        with ws.one_scan(), store.editing(ws) as items:
            here, words = typed.place(ws), " ".join(quote.split())
            heard = {item.id for item in items.values() if _is_source(item, words, here)}
            for draft in drafts.undecided(ws, drafts.among(items)):
                if draft.origin == "noticed" and heard.issuperset(draft.sources):
                    del items[draft.id]


def _is_source(item: Item, quote: str, place: str) -> bool:
    """Whether the hook noticed these words too."""
    said, quoted = (text.casefold().rstrip(".!") for text in (item.text, quote))
    return item.kind == "correction" and item.place == place and (quoted in said or said in quoted)
