"""Releases and their files, and the text format that the snapshot and the cache share."""

from __future__ import annotations

import json
import zlib
from typing import Callable, Iterable, Mapping, NamedTuple

from jaxfix.model import names

FORMAT = 1


class File(NamedTuple):
    filename: str
    sha256: str | None = None
    size: int | None = None
    url: str | None = None  # only for a file outside the index; never stored


class Release(NamedTuple):
    name: str
    version: str
    requires_python: str = ""
    requires: tuple[str, ...] = ()
    yanked: bool = False
    date: str = ""
    files: tuple[File, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Index:
    """Releases by project, newest first. A project is parsed only when it is asked for."""

    def __init__(self, projects: Iterable[str] = (), load: Callable[[str], Iterable[Release]] = lambda _: ()) -> None:
        self.projects = frozenset(projects)
        self._load = load
        self._loaded: dict[str, list[Release]] = {}

    @classmethod
    def of(cls, releases: Iterable[Release]) -> Index:
        grouped: dict[str, list[Release]] = {}
        for release in releases:
            grouped.setdefault(release.name, []).append(release)
        return cls(grouped, grouped.__getitem__)

    def releases(self, name: str) -> list[Release]:
        if name not in self._loaded:
            found = self._load(name) if name in self.projects else ()
            self._loaded[name] = sorted(found, key=lambda release: names.version(release.version), reverse=True)
        return self._loaded[name]

    def get(self, name: str, version: str) -> Release | None:
        return next((release for release in self.releases(name) if release.version == version), None)

    def plus(self, other: Index) -> Index:
        """Both indexes. Where they hold the same release, `other` has the say and its files come first."""

        def load(name: str) -> Iterable[Release]:
            merged = {release.version: release for release in self.releases(name)}
            for release in other.releases(name):
                first = merged.get(release.version)
                merged[release.version] = _merge(first, release) if first else release
            return merged.values()

        return Index(self.projects | other.projects, load)


def _merge(first: Release, second: Release) -> Release:
    taken = {file.filename for file in second.files}
    rest = tuple(file for file in first.files if file.filename not in taken)
    return second._replace(files=second.files + rest, date=second.date or first.date)


def dump(index: Index, header: Mapping[str, object]) -> str:
    """A header line, then one line a release, so that a diff shows what changed."""
    lines = []
    for name in sorted(index.projects):
        for release in index.releases(name):
            row = [*release[1:-1], [file[:3] for file in release.files]]
            lines.append(f"{name} {json.dumps(row, separators=(',', ':'))}\n")
    body = "".join(lines)
    return json.dumps({"format": FORMAT, **header, "crc32": zlib.crc32(body.encode())}) + "\n" + body


def load(data: bytes) -> Index:
    """The inverse of `dump`. ValueError means a damaged file or a later format."""
    first, _, body = data.partition(b"\n")
    header = json.loads(first[:1000])
    if b"\r" in first:  # a Windows checkout
        body = body.replace(b"\r\n", b"\n")
    if not isinstance(header, dict) or (header.get("format"), header.get("crc32")) != (FORMAT, zlib.crc32(body)):
        raise ValueError("not an intact index of this format")
    rows: dict[str, list[bytes]] = {}
    for line in body.split(b"\n")[:-1]:
        name, _, row = line.partition(b" ")
        rows.setdefault(name.decode(), []).append(row)

    def parse(name: str) -> Iterable[Release]:
        for version, python, requires, yanked, date, files in json.loads(b"[" + b",".join(rows[name]) + b"]"):
            yield Release(name, version, python, tuple(requires), yanked, date, tuple([File(*file) for file in files]))

    return Index(rows, parse)
