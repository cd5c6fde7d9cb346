"""link, unlink, neighbors, tree and apply."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from memtool.cli.declare import allow_secrets, argument, command, count, flag
from memtool.cli.terminal import Terminal, needs_approval, section
from memtool.errors import MemtoolError
from memtool.notes.note import LARGEST_NOTE
from memtool.text import counted, read_text

if TYPE_CHECKING:
    from memtool.operations.edges import Edge
    from memtool.operations.graph import Neighbor, Neighborhood
    from memtool.operations.patch import Applied


_source = argument("source", metavar="FROM", help="the note that holds the edge")
_target = argument("target", metavar="TO", help="the note that it points to")


def _edge_table() -> str:
    from memtool.operations.edges import EDGES, KINDS

    def listed(kinds: tuple[str, ...]) -> str:
        return "any" if kinds == KINDS else ", ".join(kinds)

    rows = (f"  {key:<11} {listed(edge.sources)} -> {listed(edge.targets)}" for key, edge in EDGES.items())
    return "\n".join(
        ["edges (preference counts as rule, correction as basis, any other type as note):", *rows]
    )


def _arrow(edge: "Edge") -> str:
    return f"{edge.source} --{edge.key}--> {edge.target}"


@command("link", preface=_edge_table)
@_source
@_target
@argument("--as", dest="key", metavar="EDGE", help="the kind of edge (related)")
def link(terminal: Terminal, source: str, target: str, key: str | None) -> None:
    """Add a typed edge between two notes.

    examples:
      memtool link deploy-from-release rollback-steps
      memtool link deploy-from-release failed-release-log --as based_on
    """
    result = terminal.vault().link(source, target, key or "related")
    terminal.report(result, f"{'Linked' if result.changed else 'Already linked:'} {_arrow(result.edges[0])}")


@command("unlink")
@_source
@_target
@argument("--as", dest="key", metavar="EDGE", help="only the edge of this kind")
def unlink(terminal: Terminal, source: str, target: str, key: str | None) -> None:
    """Remove a typed edge.

    examples:
      memtool unlink deploy-from-release rollback-steps
      memtool unlink staging-on-9090 staging-on-8080 --as supersedes
    """
    result = terminal.vault().unlink(source, target, key)
    terminal.report(result, *(f"Removed {_arrow(edge)}" for edge in result.edges))


@command("neighbors")
@argument("id", metavar="ID", help="the note to start from")
@argument("--depth", type=count, default=1, metavar="N", help="how many links to follow (1)")
@argument("-n", "--limit", type=count, default=200, metavar="N", help="at most N notes (200); 0 is all")
@flag("--mermaid", "print a Mermaid flowchart")
def neighbors(terminal: Terminal, id: str, depth: int, limit: int, mermaid: bool) -> None:
    """Walk the links around a note.

    examples:
      memtool neighbors deploy-from-release --depth 2
      memtool neighbors deploy-from-release --mermaid > deploy.mmd
    """
    found = terminal.vault().neighbors(id, depth, limit=limit)
    if mermaid:
        terminal.report({**vars(found), "mermaid": found.mermaid()}, found.mermaid())
    else:
        terminal.report(found, *_walk(found, terminal))
    if found.truncated:
        terminal.notice(f"these are the nearest {limit} notes; --limit 0 shows all")


def _walk(found: "Neighborhood", terminal: Terminal) -> Iterator[str]:
    """Each note once, under the note that it was reached from."""
    below: dict[str | None, list[Neighbor]] = defaultdict(list)
    arrows: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for node in found.nodes:
        below[node.via].append(node)
    for edge in found.edges:
        arrows[edge.source, edge.target].append(f"-> {edge.key or 'link'}")
        arrows[edge.target, edge.source].append(f"<- {edge.key or 'link'}")
    waiting = below[None]
    while waiting:
        node = waiting.pop()
        about = ", ".join(filter(None, [node.type, None if node.lifecycle == "active" else node.lifecycle]))
        pieces = [", ".join(arrows[node.via, node.id]), terminal.paint(node.id, "cyan"), node.title]
        yield "  " * node.distance + "  ".join(
            filter(None, [*pieces, about and terminal.paint(f"({about})", "dim")])
        )
        waiting += reversed(below[node.id])


@command("tree")
@argument("scope", nargs="?", metavar="SCOPE", help="only this folder")
def tree(terminal: Terminal, scope: str | None) -> None:
    """Show scopes with their counts.

    examples:
      memtool tree
      memtool tree projects/shop --json
    """
    tree = terminal.vault().tree(scope)
    lines = []
    for folder in tree.scopes:
        depth = _depth(folder.scope) - _depth(tree.scope)
        name = f"{folder.scope.rpartition('/')[2] if depth else folder.scope or '.'}/"
        notes = _counted(folder.notes, "note", folder.types, terminal)
        inactive = f", of which {_listed(folder.inactive)}" if folder.inactive else ""
        edges = _counted(sum(folder.edges.values()), "edge", {} if depth else folder.edges, terminal)
        lines.append(f"{'  ' * depth}{terminal.paint(name, 'bold')}  {notes}{inactive}; {edges}")
    chains = [" -> ".join(chain) for chain in tree.chains]
    terminal.report(tree, *lines, *section(terminal.paint("Superseded, oldest first", "bold"), chains))


def _depth(scope: str) -> int:
    return scope.count("/") + 1 if scope else 0


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number} {name}" for name, number in counts.items())


def _counted(total: int, noun: str, parts: Mapping[str, int], terminal: Terminal) -> str:
    detail = terminal.paint(f" ({_listed(parts)})", "dim") if parts else ""
    return counted(total, noun) + detail


@command("apply")
@argument("file", metavar="FILE", help="a YAML patch; - reads standard input")
@argument(
    "--scope", metavar="FOLDER", help="where new notes go; by default the current project", one_of="where"
)
@argument(
    "--global",
    dest="scope",
    action="store_const",
    const="",
    help="not in the current project",
    one_of="where",
)
@flag("--yes -y", "do not ask")
@flag("--edit", "change a copy of the patch in your editor first")
@flag("--dry-run", "check and preview only")
@allow_secrets
def apply(terminal: Terminal, file: str, yes: bool, edit: bool, dry_run: bool, **options: Any) -> None:
    """Preview and apply a patch of notes and edges.

    a patch:
      summary: Why installs are cached
      nodes:
        - {id: "note:reuse-node-modules", type: Note, title: Reuse node_modules, summary: By lockfile.}
        - {id: "basis:slow-installs", type: Basis, title: Slow installs, summary: 6 of 9 minutes.}
      edges:
        - {from: "note:reuse-node-modules", to: "basis:slow-installs", type: BASED_ON}

    examples:
      memtool apply patch.yaml
      memtool apply patch.yaml --edit --scope projects/shop
    """
    from memtool.cli.editor import editing

    vault, given = terminal.vault(), _read_patch(file, terminal)
    with editing(terminal, given, "patch.yaml") if edit else nullcontext(given) as text:
        options["name"] = "" if file == "-" else file
        result = vault.apply(text, dry_run=dry_run or not yes, **options)
        (terminal.notice if terminal.wants_json else terminal.say)("\n".join(_preview(result, terminal)))
        if result.changed and not (yes or dry_run):
            if not terminal.confirm("Apply this?"):
                raise MemtoolError("the patch was not applied")
            result = vault.apply(text, **options)
    outcome = "Nothing was written: this is a dry run." if result.dry_run else "Applied."
    terminal.report(result, outcome if result.changed else "The vault has all of this already.")
    for note in result.notes if not result.dry_run else ():
        if note.type == "rule" and note.action != "keep":
            terminal.notice(needs_approval(note.id))


def _read_patch(name: str, terminal: Terminal) -> str:
    if name == "-":
        return terminal.read_input()
    with Path(name).open("rb") as file:
        data = file.read(LARGEST_NOTE + 1)
    if len(data) > LARGEST_NOTE:
        raise MemtoolError(f"{name}: a patch may hold at most 10 MB")
    return read_text(data)


def _preview(result: "Applied", terminal: Terminal) -> Iterator[str]:
    yield terminal.paint(result.summary or "A patch", "bold")
    marks = {"create": ("+", "green"), "update": ("~", "yellow"), "keep": ("=", "dim")}
    for note in result.notes:
        mark, style = marks[note.action]
        yield f"{terminal.paint(f'{mark} {note.id}', style)}  {note.title} ({note.type})"
        for key, value in note.fields.items():
            if key != "title" or note.action == "update":
                yield f"    {key}: {', '.join(value) if isinstance(value, tuple) else value}"
        yield from (f"    | {line}" for line in note.text.splitlines())
    for edge in result.edges:
        retiring = f"  ({edge.target} leaves recall)" if edge.key == "supersedes" else ""
        yield terminal.paint(f"+ {_arrow(edge)}", "green") + retiring
