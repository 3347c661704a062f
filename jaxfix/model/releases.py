"""Releases and their files, and an index of them."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, NamedTuple

from jaxfix.model import names


class File(NamedTuple):
    """A wheel or an sdist."""

    filename: str
    sha256: str | None = None
    size: int | None = None
    url: str | None = None  # only for a file outside the index; never stored


class Files:
    """The files of a release. A plan looks at those of few releases, so they are made on first use."""

    def __init__(self, make: Callable[[], Iterable[File]] = tuple) -> None:
        self._make = make
        self._made: tuple[File, ...] | None = None

    @classmethod
    def of(cls, *files: File) -> Files:
        return cls(lambda: files)

    def __iter__(self) -> Iterator[File]:
        if self._made is None:
            self._made = tuple(self._make())
        return iter(self._made)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Files) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))


class Release(NamedTuple):
    """One version of one project, as an index describes it."""

    name: str
    version: str
    requires_python: str = ""
    requires: tuple[str, ...] = ()
    yanked: bool = False
    date: str = ""
    files: Files = Files()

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
        if name not in self.projects:
            return []
        if name not in self._loaded:
            found = self._load(name)
            self._loaded[name] = sorted(found, key=lambda release: names.version(release.version), reverse=True)
        return self._loaded[name]

    def get(self, name: str, version: str) -> Release | None:
        return next((release for release in self.releases(name) if release.version == version), None)

    def plus(self, other: Index) -> Index:
        """Both indexes. Where they hold the same release, `other` has the say and its files come first."""
        if not other.projects:
            return self

        def load(name: str) -> Iterable[Release]:
            if name not in other.projects:
                return self.releases(name)
            merged = {release.version: release for release in self.releases(name)}
            for release in other.releases(name):
                if release.version in merged:
                    release = _merge(merged[release.version], release)
                merged[release.version] = release
            return merged.values()

        return Index(self.projects | other.projects, load)


def _merge(first: Release, second: Release) -> Release:
    taken = {file.filename for file in second.files}
    rest = tuple(file for file in first.files if file.filename not in taken)
    return second._replace(files=Files.of(*second.files, *rest), date=second.date or first.date)
