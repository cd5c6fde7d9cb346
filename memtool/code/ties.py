"""An entry of the `code` key: `[PROJECT//]PATH[:START-END] [@FINGERPRINT]`, and what checking it gives."""

import re
from dataclasses import dataclass

FRESH, UNKNOWN, CHANGED, GONE = STATES = ("fresh", "unknown", "changed", "gone")  # from good to bad
DOUBTFUL = (CHANGED, GONE)
_ENTRY = re.compile(r"(?:([^/:]+)//)?(.*?)(?::(\d{1,9})(?:-(\d{1,9}))?)?(?: @([0-9a-f.]+))?", re.DOTALL)


@dataclass(frozen=True)
class Tie:
    path: str  # from the top of the repository
    start: int | None = None  # None for a whole file or folder
    end: int | None = None
    fingerprint: str = ""
    project: str = ""  # named only when the note lies outside that project's folder

    @classmethod
    def parse(cls, entry: str) -> "Tie":
        found = _ENTRY.fullmatch(entry.strip())
        assert found  # any text is at least a path
        project, path, start, end, fingerprint = found.groups("")
        first, last = (int(start), int(end or start)) if start else (None, None)
        return cls(path.replace("\\", "/").removeprefix("./").rstrip("/"), first, last, fingerprint, project)

    def __str__(self) -> str:
        project, fingerprint = (
            self.project and f"{self.project}//",
            self.fingerprint and f" @{self.fingerprint}",
        )
        return project + _spelt(self.path, self.start, self.end) + fingerprint

    def at(self, state: str) -> "Place":
        return Place(state, self.path, self.start, self.end)


@dataclass(frozen=True)
class Place:
    """Where tied code is now, or where it was if it is gone. The lines of changed code are an estimate."""

    state: str
    path: str
    start: int | None
    end: int | None
    diff: str | None = None  # since it was tied; only `check` fills it in

    def __str__(self) -> str:
        return _spelt(self.path, self.start, self.end)

    def covers(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.path}/")

    def overlaps(self, other: "Place") -> bool:
        if self.path != other.path or self.start is None or other.start is None:
            return self.covers(other.path) or other.covers(self.path)
        return self.start <= (other.end or 0) and other.start <= (self.end or 0)


def _spelt(path: str, start: int | None, end: int | None) -> str:
    if start is None:
        return path
    return f"{path}:{start}" if start == end else f"{path}:{start}-{end}"


def globs(values: tuple[str, ...]) -> list[str]:
    """A rule's `paths` as patterns of a .gitignore: split at commas, and with `{a,b}` spelt out."""
    waiting = [glob.strip() for value in values for glob in re.findall(r"(?:\{[^{}]*\}|[^,])+", value[:2000])]
    found: list[str] = []
    while waiting and len(found) + len(waiting) < 1000:
        glob = waiting.pop(0)
        if choice := re.search(r"\{([^{}]*)\}", glob):
            waiting[:0] = [
                glob[: choice.start()] + each + glob[choice.end() :] for each in choice[1].split(",")
            ]
        elif glob:
            found.append(glob.removeprefix(".") if glob.startswith("./") else glob)
    return found
