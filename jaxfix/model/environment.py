"""The Python environment that jaxfix works on, as records. `survey` fills them in."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.platforms import Platform
from jaxfix.rules import builds, cuda


class Dist(NamedTuple):
    name: str
    version: str
    requires: tuple[str, ...] = ()
    info: str = ""  # its .dist-info or .egg-info
    conda: bool = False
    inherited: bool = False  # importable, but kept outside the folders that pip would change
    damage: tuple[str, ...] = ()  # files that are missing or not its own
    shares_files_with: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Layout(NamedTuple):
    """Where pip puts things."""

    purelib: str
    platlib: str
    scripts: str
    data: str

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.purelib, self.platlib)))


class Environment(NamedTuple):
    platform: Platform
    dists: Mapping[str, Dist] = {}
    executable: str = ""  # empty for an environment that is only imagined
    prefix: str = ""
    layout: Layout = Layout("", "", "", "")
    virtual: bool = False
    user: bool = False  # the layout is the user site's
    managed_by: str | None = None  # the message of a PEP 668 marker
    stdlib: str = ""
    shadows: tuple[str, ...] = ()  # copies of the stack that Python finds before this environment's
    outsiders: frozenset[str] = frozenset()  # distributions of which Python finds another copy first
    leftovers: tuple[str, ...] = ()  # pip's ~ folders
    duplicates: tuple[Dist, ...] = ()  # second records of a stack package

    @property
    def cuda_majors(self) -> list[int]:
        """The CUDA majors of the installed GPU builds, newest first."""
        majors = {names.plugin_major(name) for name in self.dists}
        if "jaxlib" in self.dists:
            majors.add(builds.tag_major(self.dists["jaxlib"].version))
        return sorted(filter(None, majors), reverse=True)

    def has_pip_libraries(self, major: int) -> bool:
        return any(
            cuda.library_of(dist.name) in ("cublas", "cudnn") and cuda.wheel_major(dist.name, dist.version) == major
            for dist in self.dists.values()
        )

    def emptied(self) -> Environment:
        return self._replace(dists={}, shadows=(), leftovers=(), duplicates=())
