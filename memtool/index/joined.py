"""Several vaults' indexes as one, so that one set of statistics scores every note."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from memtool.index.segment import Manifest
from memtool.notes.dialects import Dialect
from memtool.notes.names import Files
from memtool.notes.note import Link, note_id


def join(own: Manifest, others: Mapping[str, Manifest], folders: dict[str, dict[str, str]]) -> Manifest:
    """`others` are by the prefix that their paths get. They hide any folder of `own` that is so named."""
    hidden = tuple(others)
    paths, parts, segments, flaws = own.paths, [own.files], list(own.segments), dict(own.flaws)
    if any(f"\0{prefix}" in "\0".join(["", *paths]) for prefix in hidden):
        parts = [own.files[[not path.startswith(hidden) for path in paths]]]
        paths = [path for path in paths if not path.startswith(hidden)]
    for prefix, manifest in others.items():
        parts.append(rows := manifest.files.copy())
        rows["segment"][rows["segment"] >= 0] += len(segments)
        paths = paths + [prefix + path for path in manifest.paths]
        segments += manifest.segments
        flaws |= {prefix + path: found for path, found in manifest.flaws.items()}
    files = np.concatenate(parts)
    return replace(own, paths=paths, files=files, segments=segments, flaws=flaws, teams=folders)


class JoinedFiles(Files):
    """A private note may link to any vault, its own first. A team's note links only within its vault."""

    def __init__(
        self,
        prefixes: Sequence[str],
        paths: Sequence[str],
        dialect: Dialect,
        titled: Callable[[str], list[str]],
        unsearched: Iterable[str] = (),
    ) -> None:
        self._prefixes, self._paths, self._others = tuple(prefixes), paths, list(unsearched)
        super().__init__(paths, dialect, titled, self._others)

    def _prefix(self, path: str) -> str:
        return path[: path.index("/") + 1] if path.startswith(self._prefixes) else ""

    @cached_property
    def _vaults(self) -> dict[str, Files]:
        def of(prefix: str) -> Files:
            def within(paths: Iterable[str]) -> list[str]:
                return [path.removeprefix(prefix) for path in paths if self._prefix(path) == prefix]

            return Files(
                within(self._paths),
                self.dialect,
                lambda name: within(self.titled(name)),
                within(self._others),
            )

        return {prefix: of(prefix) for prefix in ("", *self._prefixes)}

    def named(self, name: str) -> list[str]:
        if prefix := self._prefix(name):
            return [prefix + path for path in self._vaults[prefix].named(name.removeprefix(prefix))]
        found = super().named(name)
        return [path for path in found if not self._prefix(path)] or found

    def resolve(self, link: Link, source: str) -> list[str]:
        if prefix := self._prefix(source):
            return [prefix + path for path in self._vaults[prefix].resolve(link, source.removeprefix(prefix))]
        if prefix := self._prefix(link.target):
            inner = replace(link, target=link.target.removeprefix(prefix))
            return [prefix + path for path in self._vaults[prefix].resolve(inner, "") if path]
        return self._vaults[""].resolve(link, source) or ([] if link.markdown else self.named(link.target))

    def shortest(self, path: str) -> str:
        return note_id(path) if self._prefix(path) else self._vaults[""].shortest(path)
