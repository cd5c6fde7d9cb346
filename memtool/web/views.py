"""Routes about the vault as a whole."""

from memtool.vault import Vault
from memtool.web.routing import Routes

route = Routes()


@route("GET", "version")
def version(vault: Vault) -> object:
    return {"version": vault.notes_version()}


@route("GET", "outline")
def outline(vault: Vault) -> object:
    counts = vault.review_counts()
    waiting = {
        "review": counts.pending + counts.clashes,
        "corrections": len(vault.corrections("pending")),
        "rules": counts.rules,
    }
    return {"outline": vault.outline(), "waiting": waiting, "version": vault.notes_version()}


@route("GET", "overview")
def overview(vault: Vault) -> object:
    return vault.overview()


@route("GET", "graph")
def graph(vault: Vault, *, focus: str | None = None, limit: int = 2000) -> object:
    return vault.graph(focus, limit=limit)


@route("GET", "terms")
def terms(vault: Vault) -> object:
    return vault.term_graph()


@route("GET", "backup", slow=True)
def backup(vault: Vault) -> object:
    return vault.backup_state()


@route("POST", "sync", slow=True)
def sync(vault: Vault) -> object:
    """Without the result's `commit`, which in this API always names something to undo."""
    synced = vault.sync()
    missing = (*synced.held, *synced.left_out)
    notices = [f"{held.path} was left out: {held.reason}" for held in missing]
    notices += [f"{path} has a clash to settle under Review" for path in synced.clashes]
    told = {name: getattr(synced, name) for name in ("remote", "sent", "received", "clashes")}
    return {**told, "held": missing, "notices": notices}


@route("POST", "undo")
def undo(vault: Vault, *, commit: str) -> object:
    return vault.undo(commit)
