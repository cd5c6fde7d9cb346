"""What teams add to the review queue: teammates' instructions, agents' proposals, and clashes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from memtool import teams, write
from memtool.errors import ConflictError, MemtoolError, UsageError
from memtool.git import merge_text
from memtool.notes import team_approval
from memtool.notes.note import Note, note_id
from memtool.operations import clashes, lookup, team_edits
from memtool.operations.team_edits import Proposal
from memtool.recall.filters import passing
from memtool.recall.teams import changed_by, instructions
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
    return [snapshot.columns.note(row) for row in rows if row is not None and active[row]]


def counts(ws: Workspace) -> tuple[int, int, int]:
    """How many proposals, instructions and clashes wait."""
    clashed = sum(len(clashes.find_copies(ws.of_team(team))) for team in ws.settings.teams if team.is_present)
    return len(team_edits.proposals(ws)), len(undecided(ws)), clashed


def waiting(ws: Workspace) -> Iterator[Waiting]:
    for note in undecided(ws):
        yield instruction(ws, note)
    for proposal in team_edits.proposals(ws):
        yield _proposed(ws, proposal)
    for team in ws.settings.teams:
        other = ws.of_team(team)
        for clash in clashes.clashes(other) if team.is_present else ():
            settle = partial(_settle, other, clash)
            yield Waiting(
                *("clash", team.name, team.prefix + clash.path, f"@{team.name}: {clash.summary}", clash.ours),
                accept=settle,
                reject=partial(settle, "both", None),
                other=team.prefix + clash.copy,
                other_text=clash.theirs,
            )


def _settle(other: Workspace, clash: clashes.Clash, keep: str, text: str | None) -> Done:
    ending = "" if text is None or text.endswith("\n") else "\n"
    return f"Settled {clash.path}", clashes.settle_clash(
        other, clash.review_id, keep, text and text + ending
    ).commit


def instruction(ws: Workspace, note: Note) -> Waiting:
    team, path = teams.split(ws.settings.teams, note.path)
    assert team
    data, who = lookup.read(ws, note.path), changed_by(ws, ws.snapshot(teams=True), note)

    def decide(approved: bool, keep: str = "", text: str | None = None) -> Done:
        if text is not None:
            raise UsageError(f"{note.id} is the team's; change it with `memtool update`, and then approve it")
        remedy = f"take it back by `memtool rules {'reject' if approved else 'approve'} {note.id}`"
        outcome = f"{'Approved' if approved else 'Rejected'} {note.id}"
        write.not_undoable(ws, "review", outcome, remedy)
        team_approval.decide(team, path, data, approved=approved)
        return outcome, None

    return Waiting(
        *("rule", team.name, note.id),
        summary=f"{note.title} ({note.type} of the team {team.name}{f', by {who}' if who else ''})",
        text=read_text(data),
        accept=partial(decide, True),
        reject=partial(decide, False),
        basis=team_approval.mark(team, path, data),
        scope=note.scope,
    )


def _proposed(ws: Workspace, proposal: Proposal) -> Waiting:
    from memtool.operations.share import share

    team, id = team_edits.chosen(ws, proposal.team), note_id(proposal.path)
    fields = {}
    if proposal.after is not None:
        old, new = (proposal.before or "").splitlines(), proposal.after.splitlines()
        fields = {
            name: text
            for name, text in (("removes", _only_in(old, new)), ("adds", _only_in(new, old)))
            if text
        }
        summary, text = f"an agent's change to the team's {id}", _changed(ws, proposal)
        carry_out, basis = partial(_change, ws, team, proposal, text), ""
    else:
        summary = f"an agent proposes sharing {id} with the team {team.name}"
        try:
            planned = share(ws, proposal.path, to=team.name, dry_run=True)
            text, basis = planned.notes[0].content, planned.version
            summary += "".join(f", with {each}" for each in (*planned.attachments, *planned.projects))
        except MemtoolError as error:
            text, basis = str(error), ""

        def carry_out(new: str | None) -> Done:  # type: ignore[misc]
            if new is not None:
                raise UsageError(f"change {id} itself, and then accept this")
            done = share(ws, proposal.path, to=team.name, expected=basis)
            return f"Shared {id} as {done.notes[0].id}", done.commit

    def accept(keep: str, new: str | None) -> Done:
        done = carry_out(new)
        team_edits.withdraw(ws, proposal)
        return done

    def reject() -> Done:
        write.not_undoable(ws, "review", f"Reject {summary}", "an agent can propose it again")
        team_edits.withdraw(ws, proposal)
        return f"Rejected {summary}", None

    return Waiting("pending", team.name, id, summary, text, accept, reject, basis=basis, fields=fields)


def _only_in(lines: list[str], others: list[str]) -> str:
    return " / ".join(line for line in lines if line.strip() and line not in others)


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
