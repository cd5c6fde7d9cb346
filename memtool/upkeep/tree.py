"""`tree`: the scopes of a vault, what each holds, and the chains of notes that replaced one another."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from memtool.errors import NotFoundError
from memtool.notes.names import fold
from memtool.policy import HELD
from memtool.workspace import Workspace


@dataclass(frozen=True)
class Scope:
    """A folder. Its counts include those of the folders below it."""

    scope: str
    notes: int
    types: dict[str, int]  # the commonest first; a note without a type counts as "note"
    inactive: dict[str, int]  # by lifecycle
    edges: dict[str, int]  # those that start here, by key; "body" for links in the text


@dataclass(frozen=True)
class Tree:
    scope: str
    scopes: tuple[Scope, ...]  # each folder before those inside it
    chains: tuple[tuple[str, ...], ...]  # ids, from the oldest note to its latest successor


def tree(ws: Workspace, scope: str | None) -> Tree:
    snapshot = ws.snapshot()
    top = "/".join(part for part in (scope or "").replace("\\", "/").split("/") if part not in ("", "."))
    inside = {n.id: n for n in snapshot.notes() if not top or fold(n.path).startswith(f"{fold(top)}/")}
    if top and not inside:
        raise NotFoundError(f"there is no note in the scope {top!r}; `memtool tree` lists the scopes")
    depth = top.count("/") + 1 if top else 0
    types: dict[str, Counter[str]] = defaultdict(Counter, {} if top else {"": Counter()})
    states: dict[str, Counter[str]] = defaultdict(Counter)
    keys: dict[str, Counter[str]] = defaultdict(Counter)
    for note in (note for note in inside.values() if not note.is_entry):
        for folder in _folders(note.scope, depth):
            types[folder][note.type or "note"] += 1
            states[folder].update([note.lifecycle] if note.lifecycle != "active" else [])
    successors: dict[str, set[str]] = defaultdict(set)
    for source, target, key in {
        (e.source, e.target, e.key) for e in snapshot.edges() if e.source != e.target
    }:
        if key == "superseded_by":
            successors[source].add(target)
            continue  # the mirror of `supersedes`, and not an edge of its own
        if key == "supersedes" and (new := snapshot.get(source)) and new.lifecycle not in HELD:
            successors[target].add(source)
        for folder in _folders(inside[source].scope, depth) if source in inside else ():
            keys[folder][key or "body"] += 1
    scopes = (
        Scope(name, types[name].total(), _ranked(types[name]), _ranked(states[name]), _ranked(keys[name]))
        for name in sorted(types, key=lambda name: name.split("/"))
    )
    chains = (chain for chain in _chains(successors) if not inside.keys().isdisjoint(chain))
    return Tree(top, tuple(scopes), tuple(chains))


def _folders(scope: str, depth: int) -> Iterator[str]:
    """A scope and those above it, down from the one that is `depth` folders deep."""
    parts = scope.split("/") if scope else []
    return ("/".join(parts[:length]) for length in range(depth, len(parts) + 1))


def _ranked(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _chains(successors: dict[str, set[str]]) -> Iterator[tuple[str, ...]]:
    """Runs that cover each succession once, so that forks and hand-written circles come to an end."""
    later = {new for news in successors.values() for new in news}
    left = {old: sorted(news, reverse=True) for old, news in successors.items()}
    for start in sorted(left, key=lambda old: (old in later, old)):
        while left[start]:
            chain = [start]
            while left.get(chain[-1]):
                chain.append(left[chain[-1]].pop())
            yield tuple(chain)
