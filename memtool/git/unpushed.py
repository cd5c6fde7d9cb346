"""A team clone's commits that the remote lacks. What was shared and taken back must not leave with them."""

from memtool.git import commits, log, merge_trees
from memtool.git.repository import Repository


def is_pushed(repository: Repository, commit: str) -> bool:
    return not repository.text("rev-list", "-1", commit, "--not", "--remotes", "--")


def drop_undone(repository: Repository, theirs: str | None) -> None:
    """If one of those commits takes back another, put at most one commit of the same files in their place.

    `theirs` is the remote's latest commit. The caller holds the write lock.
    """
    if not (head := repository.resolve("HEAD")) or head == theirs:
        return
    events = log.read(repository, head, *([f"^{theirs}"] if theirs else []), "--")
    names = {name for event in events for name in (event.commit, event.command) if name}
    undone = names.intersection(event.undoes for event in events)
    changes = [(event.operation, change) for event in events for change in event.changes]
    shared = [change.path for operation, change in changes if operation == "share"]
    deleted = {change.path for _, change in changes if change.action == "deleted"}
    if not undone and len(set(shared) - deleted) == len(shared):  # none was deleted, or shared anew
        return
    bases = merge_trees.merge_bases(repository, head, theirs) if theirs else []
    tree, *earlier = repository.text("rev-parse", *(f"{each}^{{tree}}" for each in (head, *bases))).split()
    if earlier == [tree]:
        new = bases[0]
    else:
        left = [e for e in events if e.command and not e.undoes and undone.isdisjoint((e.commit, e.command))]
        number = (left[0].command or "") if left else ""
        intent = commits.Intent(
            "share", "Change the team's notes", "person", events[0].time, automatic=not left, command=number
        )
        new = commits.commit_tree(repository, repository.config(), tree, bases, intent)
    repository.run("update-ref", "HEAD", new, head)
