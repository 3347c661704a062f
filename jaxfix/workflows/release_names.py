"""Which package a name is from, and which of its releases is the nearest that has it."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.index import archives
from jaxfix.index.repository import Repository
from jaxfix.libraries import jax_names
from jaxfix.libraries.search import Fit, newest_fitting
from jaxfix.libraries.surface import Surface
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Name
from jaxfix.model.progress import Progress
from jaxfix.model.releases import File, Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules import imports


class Edge(NamedTuple):
    """The bound within which a package has a name that one of its releases lacks."""

    package: str
    operator: str  # "<=" or "<" for a name that has gone, and ">=" for one that came later
    version: str

    @property
    def spec(self) -> str:
        return self.operator + self.version

    def why(self, name: Name, where: str) -> Remark:
        topics = {"<=": Topic.CODE_NAME_HAS_GONE, "<": Topic.CODE_NAME_WENT_WITH, ">=": Topic.CODE_NAME_CAME_LATER}
        return remark(topics[self.operator], name=str(name), where=where, release=f"{self.package} {self.version}")


def may_be_from(module: str, project: str) -> bool:
    """A guess from the names alone, for deciding where to look first."""
    known = imports.SMALL_AND_WELL_KNOWN.get(module) or imports.UNDER_ANOTHER_NAME.get(module, module)
    bare = re.sub(r"^(py|python-|dm-)|-?(py|python)$", "", project)
    return project == names.required_name(known) or names.normalise(module) in (project, bare)


def gone_unseen(name: Name) -> Edge | None:
    first_without = imports.GONE_UNSEEN.get(".".join(str(name).split(".")[:2]))
    return Edge(name.top, "<", first_without) if first_without else None


class ReleaseNames:
    """Reads releases from the index and from the environment. Each is opened once."""

    def __init__(self, repository: Repository, progress: Progress) -> None:
        self._repository, self._progress = repository, progress
        self._surfaces: dict[str, Surface] = {}
        self._edges: dict[tuple[Name, str], Edge | None] = {}

    def of_installed(self, dist: Dist) -> Surface:
        if dist.info not in self._surfaces:
            self._surfaces[dist.info] = Surface.of_installed(dist)
        return self._surfaces[dist.info]

    def of_files(self, name: str, files: Sequence[File]) -> Surface:
        """A wheel for another Python holds the same names, and is quicker to read than an sdist."""
        file = max(files, key=lambda file: file.is_wheel, default=None)
        if file is None:
            return Surface()
        if file.filename not in self._surfaces:
            self._progress.working(f"Reading {file.filename}")
            self._surfaces[file.filename] = Surface(*archives.of(name, file, self._repository))
        return self._surfaces[file.filename]

    def of_release(self, release: Release, finder: ReleaseFinder) -> Surface:
        suited = finder.files(release) if finder.has_wheel(release) else tuple(release.files)
        return self.of_files(release.name, suited)

    def edge(self, name: Name, lacking: Dist, finder: ReleaseFinder, as_of: str = "") -> Edge | None:
        """None if no release is seen to have the name, as with a typing error. The search begins at `as_of`."""
        if lacking.name == "jax":
            gap = jax_names.bundled().gap(name, public(lacking.version))
            return gap and (Edge("jax", "<", gap.removed_in) if gap.removed_in else Edge("jax", ">=", gap.first))
        if (name, str(lacking)) not in self._edges:
            self._edges[name, str(lacking)] = gone_unseen(name) or self._search(name, lacking, finder, as_of)
        return self._edges[name, str(lacking)]

    def edge_of_an_unknown_release(self, name: Name, project: str, finder: ReleaseFinder) -> Edge | None:
        """For a log that does not say which release lacks the name."""

        def trial(release: Release) -> Fit:
            return Fit.TOO_NEW if self.of_release(release, finder).has(name) else Fit.FITS

        known = gone_unseen(name)
        if known:
            return known
        offered = finder.offered(project)
        lacking = newest_fitting(offered, trial)
        if lacking is None:
            return None
        if lacking is offered[0]:
            return self.edge(name, Dist(project, lacking.version), finder)
        return Edge(project, ">=", offered[offered.index(lacking) - 1].version)

    def lacks(self, name: Name, dist: Dist, finder: ReleaseFinder) -> bool:
        """Whether its files leave no doubt of it. Where they do, they cannot show which release has the name."""
        if dist.name == "jax":
            return not jax_names.bundled().has(name, dist.version) and "._" not in str(name)
        same = (
            each for each in finder.offered(dist.name) if names.version(each.version) == names.version(dist.version)
        )
        return any(self.of_release(release, finder).has(name) is False for release in same)

    def _search(self, name: Name, lacking: Dist, finder: ReleaseFinder, as_of: str) -> Edge | None:
        def trial(release: Release) -> Fit:
            return Fit.FITS if self.of_release(release, finder).has(name) else Fit.TOO_NEW

        own, offered = names.version(lacking.version), finder.offered(lacking.name)
        older = [release for release in offered if names.version(release.version) < own]
        found = newest_fitting(older, trial, as_of)
        if found:
            return Edge(lacking.name, "<=", found.version)
        newer = [release for release in reversed(offered) if names.version(release.version) > own]
        found = newest_fitting(newer, trial)
        return found and Edge(lacking.name, ">=", found.version)
