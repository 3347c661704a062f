"""A uv project: its workspace, its settings, and [tool.uv.sources], which says where a package comes from."""

from __future__ import annotations

import glob
import os
import pathlib
from functools import cached_property
from typing import Collection, Container, Iterator

from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.model.routes import Source
from jaxfix.request.formats import uv_settings
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Malformed, Table, toml_at
from jaxfix.request.formats.uv_settings import UvFile
from jaxfix.system.files import read_or_empty
from jaxfix.system.urls import is_url

_SETTINGS_FILES = ("uv.toml", "pyproject.toml")


class UvProject:
    """A member of a workspace has the settings of its root, and the root's sources after its own."""

    def __init__(self, document: Table, contents: Contents, has_a_folder: bool = True) -> None:
        """A script has no folder of its own, and so neither a workspace nor a uv.toml."""
        self._contents = contents
        self._has_a_folder = has_a_folder and not is_url(contents.location)
        folder = "" if is_url(contents.location) else os.path.abspath(contents.beside("."))
        self._own = UvFile(document.table("tool", "uv"), folder)
        self._root = (self._has_a_folder and _root_above(self._own)) or self._own
        self._is_another_tools = not {"poetry", "pdm"}.isdisjoint(document.table("tool"))
        self._files = list({file.folder: file for file in (self._own, self._root)}.values())

    @cached_property
    def _settings(self) -> list[UvFile]:
        """A uv.toml has the say, but only a pyproject.toml can hold the indexes that the sources name."""
        nearest = nearest_settings(self._root.folder) if self._has_a_folder else None
        if nearest and os.path.dirname(nearest) != self._root.folder and self._is_another_tools:
            nearest = None
        is_apart = nearest and nearest != os.path.join(self._root.folder, "pyproject.toml")
        return [uv_settings.in_file(nearest), self._root] if nearest and is_apart else [self._root]

    def read_settings(self) -> None:
        for file in self._settings:
            uv_settings.read(file, self._contents)
        if self._root is not self._own:
            uv_settings.read_indexes(self._own, self._contents)

    def read_indexes(self) -> None:
        for file in (*self._settings, self._own):
            uv_settings.read_indexes(file, self._contents)

    def sources(self) -> list[Source]:
        """All its indexes, the explicit ones too, and its -f places."""
        files, contents = (*self._settings, self._own), self._contents
        found = [uv_settings.source_of(index, file, contents) for file in files for index in file.table.tables("index")]
        places = (file.path(place) for file in files for place in file.table.texts("find-links"))
        return [*found, *(contents.source(place, is_flat=True) for place in places)]

    def members(self) -> list[str]:
        """The folders of the workspace, which uv resolves together."""
        return _members(self._root)

    def places(
        self, extras: Collection[str] = (), groups: Collection[str] = (), only: Container[str] | None = None
    ) -> dict[str, Table]:
        """Tie each package to its index, and give the repository, URL or absolute path of each of the others."""
        found, seen = {}, set()
        for file in self._files:
            sources = file.table.table("sources")
            for title in sources:
                name = names.normalise(title)
                if name in seen or (only is not None and name not in only):
                    continue
                seen.add(name)
                source = next(self._in_force(sources, title, extras, groups), None)
                if source and "index" in source:
                    self._tie(name, *self._index(source.text("index")))
                elif source:
                    found[name] = self._located(name, source, file)
        return found

    def _tie(self, name: str, index: Table, file: UvFile) -> None:
        self._contents.tie(name, uv_settings.source_of(index, file, self._contents))
        if "exclude-newer" in index:
            self._contents.add_date(name, index.scalar("exclude-newer"))

    def _in_force(self, sources: Table, name: str, extras: Collection[str], groups: Collection[str]) -> Iterator[Table]:
        for source in sources.one_or_more(name):
            if isinstance(source, str) or {"index", "git", "url", "path", "workspace"}.isdisjoint(source):
                raise Malformed(f"the source of {excerpt(name)} names no index, repository, URL, path or workspace")
            conditions = ((source.text("extra"), extras), (source.text("group"), groups))
            is_chosen = all(not one or names.normalise(one) in map(names.normalise, asked) for one, asked in conditions)
            if is_chosen and self._contents.holds(source.text("marker"), extras):
                yield source

    def _index(self, name: str) -> tuple[Table, UvFile]:
        for file in (*self._files, self._settings[0]):
            for index in file.table.tables("index"):
                if index.text("name") == name:
                    return index, file
        if name in self._contents.named_indexes:
            return Table({"name": name}), self._own
        raise Malformed(f"a source names the index {excerpt(name)!r}, which it lacks", "Add it as [[tool.uv.index]].")

    def _located(self, name: str, source: Table, file: UvFile) -> Table:
        if "path" in source:
            return source.merged(Table({"path": file.path(source.text("path"))}))
        if "workspace" not in source:
            return source
        for folder in (self._root.folder, *_members(self._root)):
            member = toml_at(os.path.join(folder, "pyproject.toml")).table("project").text("name")
            if names.normalise(member) == names.normalise(name):
                return Table({"path": folder, "editable": True}).merged(source)
        raise Malformed(f"it takes {excerpt(name)} from its workspace, which has no such member", "Check the clone.")


def _members(root: UvFile) -> list[str]:
    def matching(key: str) -> list[str]:
        patterns = (os.path.join(glob.escape(root.folder), each) for each in root.table.table("workspace").texts(key))
        return sorted(os.path.normpath(path) for pattern in patterns for path in glob.glob(pattern, recursive=True))

    excluded = matching("exclude")
    return [folder for folder in matching("members") if folder not in excluded]


def _root_above(own: UvFile) -> UvFile | None:
    """As with uv, the search ends at the first pyproject.toml."""
    if "workspace" in own.table:
        return None
    for folder in map(str, pathlib.Path(own.folder).parents):
        path = os.path.join(folder, "pyproject.toml")
        if "workspace" in read_or_empty(path):  # any other file there is none of this project's business
            root = UvFile(toml_at(path).table("tool", "uv"), folder)
            return root if own.folder in _members(root) else None
        if os.path.isfile(path):
            break
    return None


def workspace_root(folder: str) -> str:
    """The folder that has the lock, the environment and the constraints of this project."""
    own = UvFile(toml_at(os.path.join(folder, "pyproject.toml")).table("tool", "uv"), folder)
    return (_root_above(own) or own).folder


def nearest_settings(start: str) -> str | None:
    """The file in a folder, or above it, from which uv takes a project's settings."""
    here = pathlib.Path(start)
    for folder in map(str, (here, *here.parents)):
        own, project = os.path.join(folder, "uv.toml"), os.path.join(folder, "pyproject.toml")
        text = read_or_empty(project)
        root = _root_above(UvFile(Table({}), folder)) if text and "uv.workspace" not in text else None
        if root:
            return next(filter(os.path.isfile, (os.path.join(root.folder, name) for name in _SETTINGS_FILES)))
        if os.path.isfile(own):
            return own
        if "tool.uv" in text:
            return project
    return None
