"""The team vaults that the user has joined.

A team's files are other people's words. Nothing here reads a setting or an approval from them.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from memtool import locations
from memtool.errors import MemtoolError, NotFoundError, UsageError

_CLONES = "team-clones"
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
SHARED_AS = "shared_as"  # the key of a random word that an original and its copies have in common
NEED_APPROVAL = ("rule", "preference", "persona", "correction")  # the types that tell an agent how to behave


class Team(NamedTuple):
    name: str
    root: Path  # a real path

    @property
    def prefix(self) -> str:
        """What the ids and paths of its notes begin with."""
        return f"@{self.name}/"

    @property
    def is_clone(self) -> bool:
        """Else it is a folder in a code repository, which memtool neither commits nor syncs."""
        return self.root.parts[-2:] == (_CLONES, self.name) and (self.root / ".git").is_dir()

    @property
    def is_present(self) -> bool:
        """Another branch of a code repository may lack the folder, or have a symlink in its place."""
        return os.path.isdir(self.root) and os.path.realpath(self.root) == str(self.root)

    @property
    def state(self) -> Path:
        return Path(locations.state_folder(str(self.root)))

    @property
    def decisions_file(self) -> Path:
        return self.state / "decisions.json"


def clone_folder(name: str) -> Path:
    """Not among the caches, since a clone may hold work that is not pushed yet."""
    return Path(os.path.realpath(locations.state_home()), _CLONES, name)


def from_config(table: object, file: str) -> tuple[Team, ...]:
    """The table `teams` of the user's config, which gives each name its folder."""
    if not isinstance(table, dict) or not all(
        NAME.fullmatch(name) and isinstance(folder, str) and os.path.isabs(folder)
        for name, folder in table.items()
    ):
        raise MemtoolError(f'{file}: each line under [teams] must be like acme = "/a/whole/path"')
    return tuple(Team(name, Path(folder)) for name, folder in sorted(table.items()))


def chosen(teams: Sequence[Team], name: str | None) -> Team:
    """The team of this name, or the only one."""
    joined = {team.name: team for team in teams}
    if not joined:
        raise UsageError("you are in no team; `memtool team join URL` joins one")
    if not name and len(joined) > 1:
        raise UsageError(f"say which team, with --to: {', '.join(joined)}")
    if not (team := joined.get((name or min(joined)).strip("@/").lower())):
        raise NotFoundError(f"you are in no team {name!r}, only in {', '.join(joined)}")
    return team


def split(teams: Sequence[Team], path: str) -> tuple[Team | None, str]:
    """The team that a path or id belongs to, or None for the user's own, and the path within that vault."""
    for team in teams:
        if path.startswith(team.prefix):
            return team, path.removeprefix(team.prefix)
    return None, path
