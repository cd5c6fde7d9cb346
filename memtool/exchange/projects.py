"""Putting what another tool remembered about a project where memtool keeps that project's memories."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from memtool.exchange.records import Page, Project, Record
from memtool.notes import project_records
from memtool.recall.projects import PROJECTS, claim_project
from memtool.workspace import Workspace
from memtool.write import Change


class ProjectScopes:
    def __init__(self, ws: Workspace) -> None:
        self._ws = ws
        self._new: list[project_records.Project] = []
        self._claims: dict[Project, tuple[str, list[Change]]] = {}  # no scope without a repository

    def place(self, record: Record, general: str) -> tuple[Record, str]:
        """The record and its scope. What was remembered in the home folder is about no project."""
        if not isinstance(record, Page) or not (project := record.project):
            return record, general
        if project.folder and os.path.realpath(project.folder) == os.path.realpath(os.path.expanduser("~")):
            return record, general
        if project not in self._claims:
            claim = claim_project(self._ws, project.folder, self._new) if project.folder else ("", [])
            self._claims[project] = claim
        record = replace(record, path=record.path.removeprefix(f"{project.name}/"))
        return record, self._claims[project][0] or f"{PROJECTS}/{project.name}"

    def records(self, paths: Sequence[str]) -> list[Change]:
        """The records of the projects that get their first notes."""
        used = (changes for scope, changes in self._claims.values() if _has_any(scope, paths))
        return list({change.path: change for changes in used for change in changes}.values())

    def notices(self, paths: Sequence[str]) -> Iterator[str]:
        for project, (scope, _) in self._claims.items():
            if not scope and _has_any(f"{PROJECTS}/{project.name}", paths):
                yield (
                    f"no repository was found here for {PROJECTS}/{project.name}; move its notes to that "
                    f"project's folder, or run `git config memtool.project {project.name}` in the repository"
                )


def _has_any(scope: str, paths: Sequence[str]) -> bool:
    return any(path.lower().startswith(f"{scope.lower()}/") for path in paths)
