"""link, unlink, neighbors, tree and apply."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from memtool.cli.options import count
from memtool.cli.terminal import Terminal, counted, needs_approval, section
from memtool.errors import MemtoolError
from memtool.notes.note import LARGEST_NOTE
from memtool.text import read_text

if TYPE_CHECKING:
    from memtool.operations.graph import Edge, Neighbor, Neighborhood
    from memtool.operations.patch import Applied


def _add_ends(parser: argparse.ArgumentParser, about_key: str) -> None:
    parser.add_argument("source", metavar="FROM", help="the note that holds the edge")
    parser.add_argument("target", metavar="TO", help="the note that it points to")
    parser.add_argument("--as", dest="key", metavar="KEY", help=about_key)


def _arrow(edge: "Edge") -> str:
    return f"{edge.source} --{edge.key}--> {edge.target}"


def configure_link(parser: argparse.ArgumentParser) -> None:
    from memtool.operations.edges import EDGES, KINDS

    def listed(kinds: tuple[str, ...]) -> str:
        return "any" if kinds == KINDS else ", ".join(kinds)

    _add_ends(parser, "the kind of edge (related)")
    table = "\n".join(f"  {key:<11} {listed(e.sources)} -> {listed(e.targets)}" for key, e in EDGES.items())
    parser.epilog = f"""keys (preference counts as rule, correction as basis, any other type as note):
{table}

examples:
  memtool link deploy-from-release rollback-steps
  memtool link deploy-from-release failed-release-log --as based_on"""


def run_link(args: argparse.Namespace, terminal: Terminal) -> None:
    result = terminal.vault().link(args.source, args.target, args.key or "related")
    terminal.report(result, f"{'Linked' if result.changed else 'Already linked:'} {_arrow(result.edges[0])}")


def configure_unlink(parser: argparse.ArgumentParser) -> None:
    _add_ends(parser, "only the edge of this kind")
    parser.epilog = """examples:
  memtool unlink deploy-from-release rollback-steps
  memtool unlink staging-on-9090 staging-on-8080 --as supersedes"""


def run_unlink(args: argparse.Namespace, terminal: Terminal) -> None:
    result = terminal.vault().unlink(args.source, args.target, args.key)
    terminal.report(result, *(f"Removed {_arrow(edge)}" for edge in result.edges))


def configure_neighbors(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the note to start from")
    parser.add_argument("--depth", type=count, default=1, metavar="N", help="how many links to follow (1)")
    parser.add_argument(
        "-n", "--limit", type=count, default=200, metavar="N", help="at most N notes (200); 0 is all"
    )
    parser.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")
    parser.epilog = """examples:
  memtool neighbors deploy-from-release --depth 2
  memtool neighbors deploy-from-release --mermaid > deploy.mmd"""


def run_neighbors(args: argparse.Namespace, terminal: Terminal) -> None:
    found = terminal.vault().neighbors(args.id, args.depth, limit=args.limit)
    if args.mermaid:
        terminal.report({**vars(found), "mermaid": found.mermaid()}, found.mermaid())
    else:
        terminal.report(found, *_walk(found, terminal))
    if found.truncated:
        terminal.notice(f"these are the nearest {args.limit} notes; --limit 0 shows all")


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


def configure_tree(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scope", nargs="?", metavar="SCOPE", help="only this folder")
    parser.epilog = """examples:
  memtool tree
  memtool tree projects/shop --json"""


def run_tree(args: argparse.Namespace, terminal: Terminal) -> None:
    tree = terminal.vault().tree(args.scope)
    lines = []
    for scope in tree.scopes:
        depth = _depth(scope.scope) - _depth(tree.scope)
        name = f"{scope.scope.rpartition('/')[2] if depth else scope.scope or '.'}/"
        notes = _counted(scope.notes, "note", scope.types, terminal)
        inactive = f", of which {_listed(scope.inactive)}" if scope.inactive else ""
        edges = _counted(sum(scope.edges.values()), "edge", {} if depth else scope.edges, terminal)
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


def configure_apply(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a YAML patch; - reads standard input")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--scope", metavar="FOLDER", help="where new notes go; by default the current project")
    where("--global", dest="scope", action="store_const", const="", help="not in the current project")
    add("--yes", "-y", action="store_true", help="do not ask")
    add("--edit", action="store_true", help="change a copy of the patch in your editor first")
    add("--dry-run", action="store_true", help="check and preview only")
    add("--allow-secrets", action="store_true", help="save what looks like a credential")
    parser.epilog = """a patch:
  summary: Why installs are cached
  nodes:
    - {id: "note:reuse-node-modules", type: Note, title: Reuse node_modules, summary: Cache it by lockfile.}
    - {id: "basis:slow-installs", type: Basis, title: Slow installs, summary: They took 6 of 9 minutes.}
  edges:
    - {from: "note:reuse-node-modules", to: "basis:slow-installs", type: BASED_ON}

examples:
  memtool apply patch.yaml
  memtool apply patch.yaml --edit --scope projects/shop"""


def run_apply(args: argparse.Namespace, terminal: Terminal) -> None:
    from memtool.cli.editor import editing

    vault, given = terminal.vault(), _read_patch(args.file, terminal)
    with editing(terminal, given, "patch.yaml") if args.edit else nullcontext(given) as text:

        def apply(dry_run: bool) -> "Applied":
            name = "" if args.edit or args.file == "-" else args.file
            return vault.apply(
                text, name=name, scope=args.scope, dry_run=dry_run, allow_secrets=args.allow_secrets
            )

        result = apply(dry_run=args.dry_run or not args.yes)
        (terminal.notice if terminal.wants_json else terminal.say)("\n".join(_preview(result, terminal)))
        if result.changed and not (args.yes or args.dry_run):
            if not terminal.confirm("Apply this?"):
                raise MemtoolError("the patch was not applied")
            result = apply(dry_run=False)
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
