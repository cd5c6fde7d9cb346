"""What recall and list return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import overload


@dataclass(frozen=True)
class Hit:
    id: str
    path: str
    title: str
    heading: str
    line: int
    text: str
    score: float  # relevance from 0 to 1, comparable across queries; 0 without a query
    type: str | None
    tags: tuple[str, ...]
    lifecycle: str
    confidence: float | None  # after decay
    scope: str
    updated: datetime
    superseded_by: str | None = None
    via: str | None = None  # with `expand`: the hit that this is a neighbour of
    signals: dict[str, float] | None = None  # with `explain`
    saved_by: str | None = None  # the agent that saved it


@dataclass(frozen=True)
class Results(Sequence[Hit]):
    """Hits, best first. `scope` is the folder preferred or asked for, "all", or "fallback"."""

    scope: str
    results: tuple[Hit, ...]
    total: int  # how many notes passed the filters

    @overload
    def __getitem__(self, index: int) -> Hit: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hit]: ...
    def __getitem__(self, index: int | slice) -> Hit | Sequence[Hit]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.results)
