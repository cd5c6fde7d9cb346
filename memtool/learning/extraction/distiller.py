"""`extract --conversations`: from agents' past conversations to proposals that wait on this machine.

Each of the user's turns is given to a model once, however often its conversation is resumed or forked.
"""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from memtool import files, policy
from memtool.errors import ModelError, explain
from memtool.learning.conversations import transcript_files
from memtool.learning.conversations.index import scope_of
from memtool.learning.conversations.transcript_files import TranscriptFile
from memtool.learning.conversations.transcripts import Transcript, spoken
from memtool.learning.extraction import conversation_prompt, models, wording
from memtool.learning.extraction.agent_commands import DailyCapError
from memtool.learning.extraction.conversation_prompt import Exchange
from memtool.learning.proposals import MOST_PROPOSALS, STOPPED, Candidate, LocalProposer, Proposal
from memtool.text import sha256_hash
from memtool.workspace import UPKEEP, Workspace

_PATTERNS = "patterns"
_LEDGER = "distilled.json"


@dataclass
class Volume:
    """What was given to a model, or in a dry run would be."""

    conversations: int = 0
    turns: int = 0
    characters: int = 0
    calls: int = 0
    left: int = 0  # conversations that remain, after a failure or at the daily cap


@dataclass
class Ledger:
    """What a model has read."""

    turns: set[str] = field(default_factory=set)  # their marks
    stamps: dict[str, str] = field(default_factory=dict)  # of the transcripts with nothing left to read

    @classmethod
    def load(cls, ws: Workspace) -> "Ledger":
        found = files.read_json(ws.state / _LEDGER, lambda data: cls({*data["turns"]}, {**data["stamps"]}))
        return found or cls()

    def save(self, ws: Workspace) -> None:
        files.write_json(ws.state / _LEDGER, {"turns": sorted(self.turns), "stamps": self.stamps})


class Distiller:
    """One run over some transcripts. After it, the attributes say what came of it."""

    def __init__(
        self, ws: Workspace, *, scope: str | None = None, patterns: bool = False, dry_run: bool = False
    ) -> None:
        if ws.actor != UPKEEP:
            policy.require_person(ws, "extract from past conversations")
        self._ws, self._scope, self._dry_run = ws, scope, dry_run
        self._use_model = bool(ws.settings.extract_model) and not patterns and not ws.offline
        self._ledger = Ledger()
        self._errors: dict[str, ModelError] = {}  # by model; one that has failed is not asked again
        self._is_full = False
        self.new = 0  # how many of the proposals were not known
        self.proposals: list[Proposal] = []
        self.methods: dict[str, None] = {}
        self.volume = Volume()

    @cached_property
    def _proposer(self) -> LocalProposer:
        return LocalProposer(self._ws)

    def run(self, found: Sequence[TranscriptFile], *, since: float = -math.inf, patience: float = 1) -> None:
        """`patience` is how many seconds to wait for another run to end."""
        ws, withheld = self._ws, Counter[str]()
        with files.locked(ws.state / "distilling.lock", patience):
            self._ledger = Ledger.load(ws) if self._use_model else Ledger()
            stamps = self._ledger.stamps
            found = [f for f in found if f.modified >= since and stamps.get(str(f.path)) != f.stamp]
            for done, file in enumerate(found, 1):
                model = models.model_for(ws.settings, file.agent) if self._use_model else _PATTERNS
                if not model:
                    withheld[file.agent] += 1
                elif self._is_full:
                    self.volume.left += 1
                else:
                    self._distil(file, model, since)
                ws.reporter.progress("Extracting", done, len(found))
            self._ledger.stamps = {path: stamp for path, stamp in stamps.items() if os.path.exists(path)}
            self._save()
        if self._is_full:
            ws.reporter.notice(STOPPED)
        for agent, count in withheld.items():
            ws.reporter.notice(
                f"left out {count} of {agent}'s conversations, which {ws.settings.extract_model} did not "
                f"write; to send them too, add {agent} to the setting extract.also_from"
            )
        for error in self._errors.values():
            if not self.volume.calls and not isinstance(error, DailyCapError):
                raise error
            ws.reporter.notice(f"stopped: {error}")

    def _distil(self, file: TranscriptFile, model: str, since: float) -> None:
        try:
            transcript = Transcript(file.path)
            unread = {_mark(file, each): each for each in conversation_prompt.exchanges(transcript.turns())}
        except OSError as error:
            self._ws.reporter.notice(f"a conversation is left out: {explain(error)}")
            return
        folder = transcript.folder or transcript_files.working_folder(file)
        scope = scope_of(self._ws, folder)
        if scope and policy.private_paths(self._ws, [f"{scope}/"]):
            return
        unread = {mark: each for mark, each in unread.items() if mark not in self._ledger.turns}
        wanted = [each for each in unread.values() if _time(file, each).timestamp() >= since]
        calls = self.volume.calls
        for batch in conversation_prompt.batches(wanted, models.request_size(model)):
            if (found := self._read(batch, model)) is None:
                self.volume.left += 1
                break
            with self._ws.one_scan():
                self._propose(found, file, scope, folder)
            self._ledger.turns.update(_mark(file, each) for each in batch)
            self._save()
        self.volume.conversations += self.volume.calls > calls
        if self._ledger.turns.issuperset(unread):
            self._ledger.stamps[str(file.path)] = file.stamp

    def _save(self) -> None:
        if self._use_model and not self._dry_run:
            self._ledger.save(self._ws)

    def _read(self, batch: list[Exchange], model: str) -> list[tuple[Exchange, Candidate]] | None:
        """None if the model cannot be asked. A reply of nonsense is not paid for twice: patterns stand in."""
        if model in self._errors:
            return None
        text = conversation_prompt.material(batch)
        found: list[tuple[Exchange, Candidate]] | None = None
        if self._dry_run:
            found = []
        elif model != _PATTERNS:
            try:
                reply = models.ask(self._ws, model, conversation_prompt.INSTRUCTIONS, text)
            except ModelError as error:
                self._errors[model] = error
                return None
            if (found := conversation_prompt.read_reply(reply, batch)) is None:
                self._ws.reporter.notice(f"extracting with patterns where {model} gives no usable answer")
        self.volume.calls += 1
        self.volume.turns += len(batch)
        self.volume.characters += len(conversation_prompt.INSTRUCTIONS) + len(text)
        self.methods[_PATTERNS if found is None else model] = None
        if found is None:
            return [(each, memory) for each in batch for memory in wording.find(each.turn.text)]
        return found

    def _propose(
        self, found: list[tuple[Exchange, Candidate]], file: TranscriptFile, scope: str, folder: str
    ) -> None:
        """All that a model has found is kept, since it was paid for. Patterns can find the rest again."""
        if self._scope is not None:
            scope, folder = self._scope, ""
        for exchange, memory in found:
            if self.new >= MOST_PROPOSALS and not self._use_model:
                self._is_full = True
            elif spoken(memory.text):
                statement = replace(memory, scope=scope, source=_citation(file, exchange))
                proposal = self._proposer.propose(statement, quote=exchange.turn.text, folder=folder)
                self.proposals.append(proposal)
                self.new += proposal.status != "known"


def _time(file: TranscriptFile, exchange: Exchange) -> datetime:
    return exchange.turn.time or datetime.fromtimestamp(file.modified).astimezone()


def _citation(file: TranscriptFile, exchange: Exchange) -> str:
    return f"{file.agent} conversation, {_time(file, exchange):%Y-%m-%d}, {file.path}:{exchange.turn.line}"


def _mark(file: TranscriptFile, exchange: Exchange) -> str:
    """The same in every copy of a turn. Cursor's turns have no time."""
    when = exchange.turn.time.timestamp() if exchange.turn.time else file.path.stem
    return sha256_hash(f"{when}\0{exchange.turn.text}", 16)
