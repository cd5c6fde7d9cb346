"""Routes and paged lists.

A route is a function of a Vault and keyword-only arguments, whose annotations say what a request may hold.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from memtool.arguments import Checker
from memtool.errors import UsageError

Handler = TypeVar("Handler", bound=Callable[..., object])
PAGE = 50
LARGEST_PAGE = 200
_LARGEST_OFFSET = 10**9


@dataclass(frozen=True)
class Route:
    method: str  # GET never writes
    path: str  # after /api/
    handler: Callable[..., object]
    slow: bool  # it may take seconds, so it must not hold up reading and searching
    spans: bool = False  # it reads the teams' vaults too

    @cached_property
    def _checker(self) -> Checker:
        return Checker(self.path, self.handler, strict=self.method != "GET")  # a query string is all text

    def arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """A query string or a JSON body, checked against the handler's signature."""
        for name, value in (checked := self._checker.check(given)).items():
            if isinstance(value, str) and "\0" in value:
                raise UsageError(f"{name} holds a NUL character")
        return checked


@dataclass
class Routes:
    """The routes of one module, gathered by decorating its functions."""

    found: list[Route] = field(default_factory=list)
    spans: bool = False  # those of them that only read show the teams' notes too

    def __call__(
        self, method: str, path: str, *, slow: bool = False, reads: bool = False
    ) -> Callable[[Handler], Handler]:
        """`reads` marks a POST that writes nothing."""

        def add(handler: Handler) -> Handler:
            self.found.append(Route(method, path, handler, slow, self.spans and (method == "GET" or reads)))
            return handler

        return add


@dataclass(frozen=True)
class Paged:
    items: Sequence[object]
    offset: int
    limit: int
    total: int | None  # None where counting would cost more than the page
    next: int | None  # the offset of the next page


def enough_for(offset: int, limit: int) -> int:
    """How many items it takes to fill a page and to know whether another follows."""
    if not 1 <= limit <= LARGEST_PAGE:
        raise UsageError(f"limit must be a whole number from 1 to {LARGEST_PAGE}, not {limit}")
    if not 0 <= offset <= _LARGEST_OFFSET:
        raise UsageError(f"offset must be a whole number from 0 to {_LARGEST_OFFSET}, not {offset}")
    return offset + limit + 1


def paged(items: Sequence[object], offset: int, limit: int, *, complete: bool = True) -> Paged:
    """One page of `items`, which are all that there are, or else at least `enough_for` it."""
    more = len(items) >= enough_for(offset, limit)
    total = len(items) if complete or not more else None
    return Paged(items[offset : offset + limit], offset, limit, total, offset + limit if more else None)
