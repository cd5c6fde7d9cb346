"""What teams add to the review queue: teammates' instructions, agents' proposals, and clashes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from memtool import teams, write
from memtool.errors import ConflictError, MemtoolError, UsageError
from memtool.git import merge_text
from memtool.index.snapshot import Snapshot
from memtool.notes import hidden, team_approval
from memtool.notes.note import Note, note_id
from memtool.notes.team_approval import Decisions
from memtool.operations import clashes, lookup, team_proposals
from memtool.operations.team_proposals import Proposal
from memtool.recall.filters import passing
from memtool.recall.projects import project_of
from memtool.recall.teams import changed_by, instructions, shared_as
from memtool.teams import Team
from memtool.text import decode, read_text
from memtool.workspace import Workspace

Done = tuple[str, str | None]  # what was done, and its commit


@dataclass(frozen=True)
class Waiting:
    kind: str  # as in review
    team: str
    note: str
    summary: str
    text: str | None  # a whole file, so that no key is accepted unseen
    accept: Callable[[str, str | None], Done]  # given the side to keep, and perhaps a new text
    reject: Callable[[], Done]
    other: str | None = None
    other_text: str | None = None
    basis: str = ""  # what else the decision rests on
    scope: str = ""
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """It changes with the text, so that only what was read can be accepted."""
        return "t" + lookup.version_of(ascii((self.note, self.text, self.other_text, self.basis)).encode())


def undecided(ws: Workspace) -> list[Note]:
    """The teams' active instructions that the user has neither approved nor rejected."""
    snapshot = ws.snapshot(whole=True, teams=True)
    active = passing(snapshot.columns, {}, ws.clock())
    paths = (path for path, verdict in instructions(ws, snapshot).items() if verdict is None)
    rows = (snapshot.row(note_id(path)) for path in sorted(paths) if ".clash-" not in path)
    return [
        snapshot.columns.note(row)
        for row in rows
        if row is not None and active[row] and not _repeats_original(snapshot, row)
    ]


def _repeats_original(snapshot: Snapshot, row: int) -> bool:
    """Whether it is what the user shared from another machine. Agents go on getting the original."""

    def saying(note: Note) -> object:
        words = hidden.strip(snapshot.text(note)).split()
        return note.type, note.lifecycle, project_of(note.scope), note.values("paths"), note.title, words

    if not snapshot.columns.sharing[1][row]:
        return False
    copy = snapshot.columns.note(row)
    originals = (note for note in shared_as(snapshot, copy.text(teams.SHARED_AS)) if not note.team)
    return saying(copy) in map(saying, originals)


def counts(ws: Workspace) -> tuple[int, int, int]:
    """How many proposals, instructions and clashes wait."""
    clashed = sum(len(clashes.find_copies(ws.of_team(team))) for team in ws.settings.teams if team.is_present)
    return len(team_proposals.proposals(ws)), len(undecided(ws)), clashed


def waiting(ws: Workspace) -> list[Waiting]:
    with ws.one_scan():
        snapshot = ws.snapshot(teams=True)
        decisions = {team.name: Decisions.read(team) for team in ws.settings.teams}
        found = [_instruction(ws, snapshot, decisions[note.team], note) for note in undecided(ws)]
        return [*found, *(_proposed(ws, each) for each in team_proposals.proposals(ws)), *_clashes(ws)]


def _clashes(ws: Workspace) -> Iterator[Waiting]:
    for team in (team for team in ws.settings.teams if team.is_present):
        other = ws.of_team(team)
        for clash in clashes.clashes(other):
            settle = partial(_settle, other, clash)
            yield Waiting(
                *("clash", team.name, team.prefix + clash.path, f"@{team.name}: {clash.summary}", clash.ours),
                accept=settle,
                reject=partial(settle, "both", None),
                other=team.prefix + clash.copy,
                other_text=clash.theirs,
            )


def _settle(other: Workspace, clash: clashes.Clash, keep: str, text: str | None) -> Done:
    if text and not text.endswith("\n"):
        text += "\n"
    return f"Settled {clash.path}", clashes.settle_clash(other, clash.review_id, keep, text).commit


def instruction(ws: Workspace, note: Note) -> Waiting:
    decisions = Decisions.read(teams.chosen(ws.settings.teams, note.team))
    return _instruction(ws, ws.snapshot(teams=True), decisions, note)


def _instruction(ws: Workspace, snapshot: Snapshot, decisions: Decisions, note: Note) -> Waiting:
    team, data = teams.chosen(ws.settings.teams, note.team), lookup.read(ws, note.path)
    mark, who = decisions.mark(note.path.removeprefix(team.prefix), data), changed_by(ws, snapshot, note)

    def decide(approved: bool, keep: str = "", text: str | None = None) -> Done:
        if text is not None:
            raise UsageError(f"{note.id} is the team's; change it with `memtool update`, and then approve it")
        remedy = f"take it back by `memtool rules {'reject' if approved else 'approve'} {note.id}`"
        outcome = f"{'Approved' if approved else 'Rejected'} {note.id}"
        write.not_undoable(ws, "review", outcome, remedy)
        team_approval.decide(team, {mark: approved})
        return outcome, None

    return Waiting(
        *("rule", team.name, note.id),
        summary=f"{note.title} ({note.type} of the team {team.name}{f', by {who}' if who else ''})",
        text=read_text(data),
        accept=partial(decide, True),
        reject=partial(decide, False),
        basis=mark,
        scope=note.scope,
    )


def _proposed(ws: Workspace, proposal: Proposal) -> Waiting:
    team, id = teams.chosen(ws.settings.teams, proposal.team), note_id(proposal.path)
    if proposal.after is None:
        summary, text, basis = _what_would_leave(ws, proposal)
        carry_out, fields = partial(_share, ws, proposal, basis), {}
    else:
        summary, text, basis = f"an agent's change to the team's {id}", _changed(ws, proposal), ""
        carry_out, fields = partial(_change, ws, team, proposal, text), _differences(proposal)

    def accept(keep: str, new: str | None) -> Done:
        done = carry_out(new)
        team_proposals.withdraw(ws, proposal)
        return done

    def reject() -> Done:
        write.not_undoable(ws, "review", f"Reject {summary}", "an agent can propose it again")
        team_proposals.withdraw(ws, proposal)
        return f"Rejected {summary}", None

    return Waiting("pending", team.name, id, summary, text, accept, reject, basis=basis, fields=fields)


def _what_would_leave(ws: Workspace, proposal: Proposal) -> tuple[str, str, str]:
    """A summary, the copy or else why there can be none, and the version of the plan."""
    from memtool.operations.share import share

    summary = f"an agent proposes sharing {note_id(proposal.path)} with the team {proposal.team}"
    try:
        planned = share(ws, proposal.path, to=proposal.team, dry_run=True)
    except MemtoolError as error:
        return summary, str(error), ""
    summary += "".join(f", with {each}" for each in planned.attachments)
    summary += "".join(f", with a record of the project {each}" for each in planned.projects)
    return summary, planned.notes[0].content, planned.version


def _share(ws: Workspace, proposal: Proposal, version: str, new: str | None) -> Done:
    from memtool.operations.share import share

    if new is not None:
        raise UsageError(f"change {note_id(proposal.path)} itself, and then accept this")
    done = share(ws, proposal.path, to=proposal.team, expected=version)
    return f"Shared {note_id(proposal.path)} as {done.notes[0].id}", done.commit


def _differences(proposal: Proposal) -> dict[str, str]:
    texts = (proposal.before or "", proposal.after or "")
    old, new = (dict.fromkeys(filter(str.strip, text.splitlines())) for text in texts)
    removed, added = [line for line in old if line not in new], [line for line in new if line not in old]
    return {name: " / ".join(lines) for name, lines in (("removes", removed), ("adds", added)) if lines}


def _changed(ws: Workspace, proposal: Proposal) -> str:
    """The proposed text, with whatever teammates have changed since."""
    before, after = (proposal.before or "").encode(), (proposal.after or "").encode()
    file = ws.file(proposal.path)
    now = read_text(file.read_bytes()).encode() if file.is_file() else before
    return read_text(merge_text.merge_both(proposal.path, before, now, after) or after)


def _change(ws: Workspace, team: Team, proposal: Proposal, shown: str, new: str | None) -> Done:
    other, path = ws.of_team(team), proposal.path.removeprefix(team.prefix)
    with write.lock(other):
        before = lookup.read(other, path)
        if _changed(ws, proposal) != shown:
            raise ConflictError(f"{proposal.path} has changed since you read it; nothing was changed")
        old, style = decode(before)
        text = shown if new is None else new.rstrip("\n") + "\n"
        change = write.Change(
            path, before, style.encode(text.replace("\n", "\r\n") if "\r\n" in old else text)
        )
        receipt = write.save(other, [change], operation="update", message=f"Update {note_id(path)}")
    return f"Changed {note_id(proposal.path)}", receipt.commit
