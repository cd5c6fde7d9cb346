"""Putting guessed memories in the review queue, once each: as notes, or as drafts on this machine."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from memtool import credentials, policy, write
from memtool.errors import UsageError
from memtool.learning import similar
from memtool.learning.conversations.transcripts import spoken
from memtool.learning.overheard import drafts, store
from memtool.notes import likeness, titles, values
from memtool.notes.edits import compose
from memtool.notes.names import clean_scope, clean_tags, fold
from memtool.notes.note import Note, note_id
from memtool.notes.parse import parse_note
from memtool.operations import lookup
from memtool.operations.lifecycle import retirements
from memtool.operations.new_paths import NewPaths
from memtool.recall.projects import claim_scope, project_of
from memtool.text import clip, plain, sha256_hash
from memtool.workspace import UPKEEP, Workspace
from memtool.write import Change

LONGEST = 4000
MOST_PROPOSALS = 100  # from one run
STOPPED = f"stopped at {MOST_PROPOSALS} proposals; run it again for the rest"
_SENSITIVE = (
    r"(?i)\[redacted\]|[\w.+-]@[\w-]+\.[a-z]{2,}"
    r"|\+\d[\d ()-]{8,}|\b\d{3}[ -]\d{2,3}[ -]\d{4}\b|(?:\d[ -]?){11,}"  # telephones, cards and the like
    r"|\b(?:pass(?:word|phrase|code)s?|pin code|secrets?|(?:api|private|access) (?:key|token)s?"
    r"|ssn|passport|home address|date of birth|birthday|iban|salary|income|credit card|bank account"
    r"|medica\w+|illness|pregnan\w+|diagnosed with|allerg\w+|therap\w+|religio\w+)\b"
    r"|密码|口令|密钥|身份证|银行卡|手机号|住址|工资|薪|病|过敏"
)


@dataclass(frozen=True)
class Proposal:
    id: str
    path: str
    type: str
    text: str
    status: str  # pending, accepted, or known: the vault has it already, under this id
    confidence: float | None
    sensitive: bool = False
    supersedes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Candidate:
    text: str
    type: str
    title: str = ""
    tags: tuple[str, ...] = ()
    scope: str | None = None  # None: the current one
    confidence: float | None = None
    source: str = ""
    based_on: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    sensitive: bool = False
    origin: str = ""  # the path of the note that it was taken from
    private: bool = False  # as that note is


def propose(
    ws: Workspace,
    text: str,
    *,
    type: str = "fact",
    title: str | None = None,
    tags: str | Sequence[str] | None = None,
    scope: str | None = None,
    global_: bool = False,
    confidence: float | None = None,
    source: str | None = None,
    based_on: Sequence[str] = (),
    supersedes: Sequence[str] = (),
    sensitive: bool = False,
) -> Proposal:
    """Queue one memory, or with `type="rule"` one rule, for a person to review."""
    if type.strip().lower() in similar.NEVER_PROPOSED:
        raise UsageError(f"a {type} cannot be proposed; use fact, decision, preference or rule")
    if len(text) > LONGEST:
        raise UsageError(f"a proposal holds one point in at most {LONGEST} characters; split it")
    if not spoken(text):
        raise UsageError("there is nothing to propose: the text is empty, or only what was recalled")
    candidate = Candidate(
        text,
        type,
        title=title or "",
        tags=clean_tags(tags),
        scope="" if global_ else scope,
        confidence=confidence,
        source=source or "",
        based_on=tuple(based_on),
        supersedes=tuple(supersedes),
        sensitive=sensitive,
    )
    return queue(ws, [candidate], "propose", dry_run=False)[0]


def queue(ws: Workspace, candidates: Sequence[Candidate], operation: str, *, dry_run: bool) -> list[Proposal]:
    """Write the new notes, in one commit. What the vault already has comes back as `known`."""
    results: list[Proposal] = []
    new: dict[str, Proposal] = {}
    with write.lock(ws), ws.one_scan():
        current, wanted = claim_scope(ws) if any(c.scope is None for c in candidates) else ("", [])
        proposed = _by_fingerprint(ws)
        paths = NewPaths(ws.root, ws.snapshot(), [change.path for change in wanted])
        for candidate in (_tidied(candidate, current) for candidate in candidates):
            mark = _fingerprint(candidate)
            if known := new.get(mark) or proposed.get(mark) or _known(ws, candidate):
                results.append(_result(candidate, known.path, "known"))
            elif len(new) == MOST_PROPOSALS:
                ws.reporter.notice(STOPPED)
                break
            else:
                new[mark] = _add(ws, candidate, mark, paths, wanted)
                results.append(new[mark])
        if new:
            message = f"Propose {results[0].id if len(results) == 1 else f'{len(new)} memories'}"
            automatic = ws.actor == UPKEEP
            write.save(ws, wanted, operation=operation, message=message, automatic=automatic, dry_run=dry_run)
    return results


class LocalProposer:
    """Keeps statements from past conversations for review, on this machine, unless they are `known`.

    What is known is read once, since there may be thousands of statements.
    """

    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._drafts = drafts.among(store.load(ws))
        self._notes = _by_fingerprint(ws)
        self._draft_ids = {_fingerprint(Candidate(d.text, d.type, scope=d.scope)): d.id for d in self._drafts}

    def propose(self, statement: Candidate, *, quote: str, folder: str = "") -> Proposal:
        """`folder` is where the conversation took place. The quote and the source never enter the vault."""
        ws, new = self._ws, _tidied(statement, "")
        mark = _fingerprint(new)
        if id := self._draft_ids.get(mark):
            return replace(_result(new, "", "known"), id=id)
        if note := self._notes.get(mark) or _known(ws, new):
            return _result(new, note.path, "known")
        if repeated := self._paraphrased(new):
            return repeated
        old = similar.contradicted(ws, new.text, new.scope)
        keys = values.checked({} if new.confidence is None else {"confidence": new.confidence}, ws.clock())
        keys |= {"sensitive": True} if new.sensitive else {}
        with store.editing(ws) as items:
            draft = drafts.new_draft(ws, items, new.text, new.type, new.scope or "")
            items[draft.id] = draft = replace(
                draft,
                supersedes=(old.id,) if old else (),
                origin="conversation",
                folder=folder if project_of(new.scope) else "",
                quote=clip(credentials.redact(spoken(quote)), 600),
                context=clip(credentials.redact(plain(new.source)), 300),
                fields=draft.fields | keys,
            )
        self._drafts.append(draft)
        self._draft_ids[mark] = draft.id
        return replace(_result(new, "", "pending"), id=draft.id, supersedes=draft.supersedes)

    def _paraphrased(self, new: Candidate) -> Proposal | None:
        """A note, or a draft in any state, that says the same in other words."""
        ws, applying = self._ws, (None, project_of(new.scope))
        said = [(note.id, note.path, ws.snapshot().text(note)) for note in _neighbours(ws, new)]
        said += [(draft.id, "", draft.text) for draft in self._drafts if project_of(draft.scope) in applying]
        alike = similar.paraphrases(ws, new.text, [text for _, _, text in said])
        for (id, path, _), is_alike in zip(said, alike, strict=True):
            if is_alike:
                return replace(_result(new, path, "known"), id=id)
        return None


def is_sensitive(text: str) -> bool:
    return bool(re.search(_SENSITIVE, text))


def lesson_text(problem: str, cause: str, remedy: str) -> str:
    parts = {"What went wrong": problem, "Why": cause, "What to do": remedy}
    if cause == problem and len(halves := re.split(r",? because |，?是?因为", cause, maxsplit=1)) == 2:
        parts |= {"What went wrong": halves[0] or problem, "Why": halves[1]}
    return "\n\n".join(f"**{label}:** {text}" for label, text in parts.items())


def _tidied(candidate: Candidate, current: str) -> Candidate:
    text, type = credentials.redact(spoken(candidate.text)), candidate.type.strip().lower() or "fact"
    title = credentials.redact(plain(candidate.title))
    return replace(
        candidate,
        text=text,
        type=type,
        title=title,
        scope=current if candidate.scope is None else clean_scope(candidate.scope),
        sensitive=candidate.sensitive or is_sensitive(f"{title}\n{text}"),
    )


def _letters(text: str) -> str:
    return " ".join(re.findall(r"\w+[+#]*|[<>=]+", fold(text)))


def _fingerprint(candidate: Candidate) -> str:
    """Kept in the note, so that it is known again even after it was edited or rejected."""
    said = f"{project_of(candidate.scope)} {candidate.type == 'rule'} {_letters(candidate.text)}"
    return sha256_hash(said, 12)


def _neighbours(ws: Workspace, candidate: Candidate) -> list[Note]:
    found = similar.neighbours(ws, candidate.text, candidate.scope)
    return [n for n in found if n.path != candidate.origin and (n.type == "rule" or candidate.type != "rule")]


def _by_fingerprint(ws: Workspace) -> dict[str, Note]:
    """Earlier proposals in any state. An agent cannot read those that wait, but must not repeat them."""
    notes = [note for note in ws.snapshot(whole=True).notes() if "fingerprint" in note.fields]
    if policy.is_agent(ws):
        notes = [note for note in notes if not policy.is_private(ws, note.path)]
    return {note.text("fingerprint"): note for note in notes}


def _known(ws: Workspace, candidate: Candidate) -> Note | None:
    for note in _neighbours(ws, candidate):
        text = ws.snapshot().text(note)
        # Whole sentences only: "use npm" is not known from "never use npm".
        pieces = [text, *re.split(r"(?<=[.!?])\s+|[。！？]|\n\s*\n|\n[-*] ", text)]
        if any(likeness.same_claim(candidate.text, piece) for piece in pieces):
            return note
    return None


def _add(ws: Workspace, candidate: Candidate, mark: str, paths: NewPaths, wanted: list[Change]) -> Proposal:
    """Add the new note to `wanted`, and what it retires if it needs no review."""
    snapshot, taken = ws.snapshot(), [change.path for change in wanted]
    scope = candidate.scope or ""
    if candidate.type == "rule":
        scope = posixpath.join(scope, "rules")
    title = candidate.title or titles.title_from(candidate.text)
    path = paths.take(scope, title)
    old = [snapshot.find(lookup.locate(ws, name)) for name in candidate.supersedes]
    given = {"title": title, "type": candidate.type, "tags": candidate.tags}
    sureness = {} if candidate.confidence is None else {"confidence": candidate.confidence}
    fields = values.checked(given | sureness, ws.clock())
    if not candidate.title:
        fields |= titles.derived_keys(title)
    fields |= {
        "created": ws.clock(),
        "memory": True,
        "lifecycle": None if _needs_no_review(ws, candidate, old, taken) else "pending",
        "sensitive": candidate.sensitive or None,
        "private": candidate.private or None,
        "source": credentials.redact(clip(candidate.source, 300)),
        "based_on": [lookup.wikilink(snapshot.files, lookup.locate(ws, n)) for n in candidate.based_on],
        "supersedes": [lookup.wikilink(snapshot.files, note.path) for note in old],
        "fingerprint": mark,
    }
    data = policy.as_saved(ws, path, None, compose(fields, candidate.text))
    wanted.append(Change(path, None, data))
    note = parse_note(path, data).note
    if accepted := note.lifecycle == "active":
        wanted += retirements(ws, note)
    result = _result(candidate, path, "accepted" if accepted else "pending")
    return replace(result, supersedes=tuple(note.id for note in old))


def _needs_no_review(ws: Workspace, candidate: Candidate, old: Sequence[Note], taken: Sequence[str]) -> bool:
    if candidate.sensitive or candidate.type == "rule":
        return False
    if any(n.protected or n.type == "rule" or n.lifecycle != "active" or n.path in taken for n in old):
        return False
    if (candidate.confidence or 0) <= ws.settings.extract_accept_above:
        return False
    replaced = {note.id for note in old}
    others = (ws.snapshot().text(note) for note in _neighbours(ws, candidate) if note.id not in replaced)
    return all(likeness.verdict(candidate.text, text) != "disagrees" for text in others)


def _result(candidate: Candidate, path: str, status: str) -> Proposal:
    return Proposal(
        note_id(path), path, candidate.type, candidate.text, status, candidate.confidence, candidate.sensitive
    )
