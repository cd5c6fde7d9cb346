"""Routes about the vault as a whole."""

from dataclasses import replace

from memtool.learning.overheard import store
from memtool.vault import Vault
from memtool.web import graphs, overview
from memtool.web.routing import Routes
from memtool.workspace import Workspace

route = Routes(spans=True)


@route("GET", "version")
def version(vault: Vault) -> object:
    return {"version": _version(vault.workspace)}


def _version(ws: Workspace) -> str:
    """A short text that differs once any note does, or anything that hooks have overheard."""
    return ws.snapshot().version + store.version(ws)


@route("GET", "outline")
def outline(vault: Vault) -> object:
    counts = vault.review_counts()
    waiting = {
        "review": counts.total,
        "corrections": len(vault.corrections("pending")),
        "rules": counts.rules,
    }
    return {
        "outline": overview.outline(vault.workspace),
        "waiting": waiting,
        "version": _version(vault.workspace),
    }


@route("GET", "overview")
def figures(vault: Vault) -> object:
    return overview.overview(vault.workspace)


@route("GET", "graph")
def graph(vault: Vault, *, focus: str | None = None, limit: int = graphs.MOST_NODES) -> object:
    return graphs.note_graph(vault.workspace, focus, limit)


@route("GET", "terms")
def terms(vault: Vault) -> object:
    return graphs.term_graph(vault.workspace)


@route("GET", "backup", slow=True)
def backup(vault: Vault) -> object:
    return vault.backup_state()


@route("POST", "sync", slow=True)
def sync(vault: Vault) -> object:
    """Without the result's `commit`, which in this API always names something to undo."""
    synced = vault.sync()
    missing, clashes = [], []
    for each in (synced, *synced.teams):
        prefix = f"@{each.team}/" if each.team else ""
        missing += [replace(held, path=prefix + held.path) for held in (*each.held, *each.left_out)]
        clashes += [prefix + path for path in each.clashes]
    notices = [f"{held.path} was left out: {held.reason}" for held in missing]
    notices += [f"{path} has a clash to settle under Review" for path in clashes]
    told = {name: getattr(synced, name) for name in ("remote", "sent", "received")}
    return {**told, "clashes": clashes, "held": missing, "notices": notices}


@route("POST", "undo")
def undo(vault: Vault, *, commit: str) -> object:
    return vault.undo(commit)
