"""The life cycle of notes, journal entries and rules: what each verb does in each state.

Every command that changes `lifecycle` asks this table. Who may use a verb is the policy's question.
"""

from memtool.errors import MemtoolError
from memtool.notes import approval
from memtool.notes.edits import edit
from memtool.notes.note import LIFECYCLES, Note
from memtool.notes.parse import parse_note

_SAME, _NO = "-", "no"  # nothing changes; the verb is refused

# `fade` and `merge` are what `consolidate` does. Only `accept` leads from review to active.
_NOTES = {
    #             active      pending   rejected archived   superseded
    "archive": "  archived    no        no       -          -",
    "forget": "   archived    rejected  -        -          archived",
    "unarchive": "-           no        no       active     active",
    "supersede": "superseded  rejected  -        superseded superseded",
    "reinstate": "-           -         -        -          active",
    "accept": "   active      active    no       no         no",
    "reject": "   rejected    rejected  -        no         no",
    "fade": "     archived    no        no       no         no",
    "merge": "    archived    no        no       no         no",
}
# A rule leaves only by a person's decision, and comes back only through review.
_RULES = {
    #             active      pending    rejected archived   superseded
    "archive": "  archived    archived   archived -          -",
    "forget": "   archived    rejected   -        -          archived",
    "unarchive": "-           -          pending  pending    pending",
    "supersede": "superseded  superseded -        superseded superseded",
    "reinstate": "-           -          -        -          pending",
    "accept": "   active      active     active   active     active",
    "reject": "   rejected    rejected   -        rejected   rejected",
    "fade": "     no          no         no       no         no",
    "merge": "    no          no         no       no         no",
}
_STOPPED_BY_PROTECTION = ("archive", "forget", "supersede", "fade", "merge")
_POINTERS = {"supersede": "superseded_by", "merge": "merged_into"}
_APPROVAL_KEYS = (approval.KEY, "approved_at")


def next_state(note: Note, verb: str) -> str | None:
    """Where the verb takes this note, entry or rule; None if it changes nothing. A refusal is raised."""
    row = (_RULES if note.type == "rule" else _NOTES)[verb]
    state = row.split()[LIFECYCLES.index(note.lifecycle)]
    if state == _NO:
        raise MemtoolError(f"cannot {verb} {note.id}: {_why_not(note)}. Nothing was changed")
    if note.protected and note.lifecycle == "active" and verb in _STOPPED_BY_PROTECTION:
        raise MemtoolError(f"{note.id} is protected; `memtool unprotect` it first. Nothing was changed")
    return None if state == _SAME else state


def _why_not(note: Note) -> str:
    if note.lifecycle == "pending":
        return "it is pending, not in recall; that is decided in `memtool review`"
    if note.lifecycle == "rejected":
        return f"it was rejected; `memtool update {note.id} --set lifecycle=pending` returns it to review"
    return "a rule leaves only by a person's decision" if note.type == "rule" else f"it is {note.lifecycle}"


def keys_for(note: Note, verb: str, successor: str = "") -> dict[str, object]:
    """The keys that the verb sets, with None for those that it removes. `successor` is a wikilink."""
    if (state := next_state(note, verb)) is None:
        return {}
    keys: dict[str, object] = {"lifecycle": None if state == "active" else state}
    if verb in _POINTERS:
        keys[_POINTERS[verb]] = successor
    elif state in ("active", "pending") and note.lifecycle not in ("active", "pending"):
        keys |= dict.fromkeys(_POINTERS.values())
    if note.type == "rule" and state != "active":
        keys |= dict.fromkeys(_APPROVAL_KEYS)
    return keys


def with_keys(path: str, data: bytes, keys: dict[str, object]) -> bytes:
    assign = {key: value for key, value in keys.items() if value is not None}
    return edit(data, path, assign=assign, unset=keys.keys() - assign.keys()) if keys else data


def apply(path: str, data: bytes, verb: str, successor: str = "") -> bytes:
    """A file after the verb."""
    return with_keys(path, data, keys_for(parse_note(path, data).note, verb, successor))


def without_stale_approval(path: str, before: bytes | None, after: bytes) -> bytes:
    """For `update` and `restore`, which name no verb: a rule that changes state loses its approval."""
    if before is None or (new := parse_note(path, after).note).type != "rule":
        return after
    if parse_note(path, before).note.lifecycle == new.lifecycle:
        return after
    return with_keys(path, after, dict.fromkeys(_APPROVAL_KEYS))
