"""The graph of scopes, projects and the terms that bridge them: tags, and the words of titles."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from memtool.learning.places import project_folder
from memtool.notes.names import fold
from memtool.notes.note import Note
from memtool.notes.terms import STOP_WORDS
from memtool.views.graph import Graph, Node
from memtool.views.overview import active
from memtool.workspace import Workspace

_MOST = {"scope": 150, "tag": 300, "word": 40}
_MOST_SCOPES_OF_A_TERM = 12
_WORD = re.compile(r"[^\W\d_]{3,30}")


def term_graph(ws: Workspace) -> Graph:
    sizes: Counter[str] = Counter()
    uses: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for note in active(ws):
        home = project_folder(note.scope) or note.scope.partition("/")[0]
        sizes[home] += 1
        for term in set(_terms(note)):
            uses[term][home] += 1
    # A word is worth showing only as a bridge, and only if no tag says the same.
    terms = [t for t in uses if t[0] == "tag" or (len(uses[t]) > 1 and ("tag", t[1]) not in uses)]
    terms.sort(key=lambda term: (-len(uses[term]), -uses[term].total(), term))
    nodes = [_scope_node(home, size) for home, size in sizes.most_common(_MOST["scope"])]
    places = {node.scope: place for place, node in enumerate(nodes)}
    edges: list[tuple[int, int, str]] = []
    taken: Counter[str] = Counter()
    for kind, name in terms:
        homes = [home for home, _ in uses[kind, name].most_common() if home in places]
        if homes and taken[kind] < _MOST[kind]:
            taken[kind] += 1
            edges += [(len(nodes), places[home], "") for home in homes[:_MOST_SCOPES_OF_A_TERM]]
            label = f"#{name}" if kind == "tag" else name
            nodes.append(
                Node(f"{kind}:{name}", label[:80], kind, "", uses[kind, name].total(), len(homes) > 1)
            )
    return Graph(tuple(nodes), tuple(edges), len(sizes) + len(terms), sum(len(uses[term]) for term in terms))


def _terms(note: Note) -> Iterator[tuple[str, str]]:
    yield from (("tag", fold(tag)) for tag in note.tags)
    yield from (("word", word) for word in _WORD.findall(fold(note.title)) if word not in STOP_WORDS)


def _scope_node(scope: str, size: int) -> Node:
    kind = "project" if project_folder(scope) else "scope"
    return Node(f"scope:{scope}", scope.rpartition("/")[2] or "Top level", kind, scope, size)
