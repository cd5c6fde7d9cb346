"""`team` and `share`."""

from typing import TYPE_CHECKING

from memtool.cli.declare import NOTE_HELP, argument, command, flag
from memtool.cli.terminal import Terminal
from memtool.text import counted

if TYPE_CHECKING:
    from memtool.operations.share import Shared
    from memtool.operations.team import TeamState


@command("team", default="list")
def team(terminal: Terminal) -> None:
    """Join, list and leave team vaults.

    examples:
      memtool team join git@example.com:acme/memory.git --name acme
      memtool team list
    """
    list_teams(terminal)


@command("team list")
def list_teams(terminal: Terminal) -> None:
    """List the joined teams."""
    found = terminal.vault().team_list()
    lines = (line for each in found for line in team_lines(each))
    none = "you are in no team; `memtool team join URL` joins one"
    terminal.report({"teams": found}, *lines, otherwise=none)


def team_lines(team: "TeamState") -> list[str]:
    from memtool.operations.team import describe_news

    line = f"@{team.name}  {counted(team.notes, 'note')}  {team.remote or team.folder}  {team.summary}"
    return [line, *([f"  {describe_news(team.new)}"] if team.new else [])]


@command("team join")
@argument("url", metavar="URL", help="a git remote, which may be empty; or a folder inside a code repository")
@argument("--name", metavar="N", help="its notes' ids will begin @N/; by default the repository's name")
def join(terminal: Terminal, url: str, name: str | None) -> None:
    """Clone a team's vault, or start one in an empty remote."""
    joined = terminal.vault().team_join(url, name=name)
    terminal.report(joined, f"Joined @{joined.name}, with {counted(joined.notes, 'note')}.")


@command("team leave")
@argument("name", metavar="N", help="the team")
@flag("--force", "leave though something is not pushed; the clone is then kept")
def leave(terminal: Terminal, name: str, force: bool) -> None:
    """Stop using a team's vault. The notes that you shared are yours again."""
    left = terminal.vault().team_leave(name, force=force)
    terminal.report(left, f"Left @{left.name}." + (f" Its files are in {left.kept}." if left.kept else ""))


@command("share")
@argument("ids", nargs="+", metavar="ID", help=NOTE_HELP)
@argument("--to", metavar="N", help="the team, if you are in several")
@flag("--dry-run", "only show what would leave")
@flag("-y --yes", "do not ask on a terminal")
def share(terminal: Terminal, ids: list[str], to: str | None, dry_run: bool, yes: bool) -> int:
    """Put cleaned copies of notes in a team's vault.

    It shows first what will leave. The next `memtool sync` sends it, and `memtool undo` takes it back.

    examples:
      memtool share rollback-steps --dry-run
      memtool share rollback-steps deploy-window --to acme
    """
    vault = terminal.vault()
    planned = vault.share(ids, to=to, dry_run=True)
    if not terminal.wants_json:
        terminal.report(planned, *_preview(planned, terminal))
    if dry_run:
        terminal.report(planned, "Nothing was shared.")
        return 0
    asks = terminal.interactive and planned.notes and not (yes or terminal.wants_json)
    if asks and not terminal.confirm(f"Share this with @{planned.team}?"):
        terminal.notice("nothing was shared")
        return 1
    done = vault.share(ids, to=to, expected=planned.version)
    if done.proposed:
        line = "Proposed. Nothing is shared until the user accepts it in `memtool review`."
    elif not (changed := sum(note.changed for note in done.notes)):
        line = f"@{done.team} has this already."
    else:
        line = f"Shared {counted(changed, 'note')} with @{done.team}"
        line += f"; `memtool sync` sends {'it' if changed == 1 else 'them'}." if done.commit else "."
    terminal.report(done, line)
    return 0


def _preview(planned: "Shared", terminal: Terminal) -> list[str]:
    lines = []
    for note in planned.notes:
        lines.append(terminal.paint(f"{note.source} -> {note.id}", "bold"))
        lines += [f"  {line}".rstrip() for line in note.content.splitlines()]
        lines += [terminal.paint(f"Left out: {'; '.join(note.left_out)}", "dim")] if note.left_out else []
    lines += [f"With the file {path}" for path in planned.attachments]
    return lines + [f"With a record of the project {project}" for project in planned.projects]
