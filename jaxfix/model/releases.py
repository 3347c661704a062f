"""Releases and their files, and an index of them."""

from __future__ import annotations

from typing import Callable, Iterable, Iterator, Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.remarks import Remark
from jaxfix.model.request import Entry


class File(NamedTuple):
    """A wheel or an sdist."""

    filename: str
    sha256: str | None = None
    size: int | None = None
    url: str | None = None  # only for a file outside the index; never stored
    uploaded: str = ""  # the moment; not known for the stack, whose releases have only their day
    page: str | None = None  # the page or folder that links to `url`

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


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


class Place(NamedTuple):
    """A path, a URL or a repository that holds a package."""

    entry: Entry  # as it was given, with the login and the options that pip needs
    url: str  # with the commit and the subdirectory, and no login
    origin: Mapping[str, object]  # what PEP 610 records of it
    sha256: str | None = None
    other_hash: tuple[str, str] | None = None  # the algorithm and the digits, from a URL that gives no SHA-256

    @property
    def is_folder(self) -> bool:
        return "dir_info" in self.origin


class Unbuildable(JaxfixError):
    """pip could not build an sdist, so its requirements are unknown."""

    def __init__(self, error: JaxfixError, project: str) -> None:
        super().__init__(error.cause, error.message, error.remedy)
        self.project = project


class Release(NamedTuple):
    """One version of one project, as an index describes it."""

    name: str
    version: str
    requires_python: str = ""
    requires: tuple[str, ...] = ()
    yanked: bool = False
    date: str = ""
    files: Files = Files()
    place: Place | None = None
    flaw: Remark | None = None  # why the installer would reject its metadata, once that has been read

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def plus(self, other: Release) -> Release:
        """The same release from two sources. `other` has the say, and its files come first."""
        taken = {file.filename for file in other.files}
        rest = tuple(file for file in self.files if file.filename not in taken)
        return other._replace(files=Files.of(*other.files, *rest), date=other.date or self.date)


class Index:
    """Releases by project, newest first. A project is parsed only when it is asked for.

    This is all that the planner sees of the world. `index.repository` has the kind that reads the user's indexes.
    """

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

    def described(self, release: Release, file: File) -> Release:
        """The release with all that one of its files declares, which a listing may omit. It may raise Unbuildable."""
        return release

    def in_reserve(self, name: str) -> Iterator[list[Release]]:
        """The releases of each further source, which counts only where no release before it will do."""
        return iter(())

    def is_complete(self, name: str) -> bool:
        """False where the project may have other releases than these, as it may offline."""
        return name in self.projects

    def in_background(self, job: Callable[[], object]) -> None:
        """Run a job that asks for what will be wanted soon, if that takes long enough to be worth a thread."""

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
                    release = merged[release.version].plus(release)
                merged[release.version] = release
            return merged.values()

        return Index(self.projects | other.projects, load)
