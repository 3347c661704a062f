"""The Python environment that jaxfix works on, as records. `environment.survey` fills them in."""

from __future__ import annotations

import os
from typing import Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.machine import Machine, Toolkit
from jaxfix.model.platforms import Platform
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules import cuda


class Dist(NamedTuple):
    """An installed distribution, or one that is about to be installed."""

    name: str
    version: str
    requires: tuple[str, ...] = ()
    info: str = ""  # its .dist-info or .egg-info
    conda: bool = False
    inherited: bool = False  # importable, but kept outside the folders that pip would change
    damage: tuple[str, ...] = ()  # files that are missing or not its own
    shares_files_with: tuple[str, ...] = ()
    pointer: str = ""  # the .egg or .egg-link that stands for it in site-packages, where `info` lies elsewhere
    immovable: bool = False  # no release of an index can stand in for it, so it is never replaced to make it fit
    from_place: bool = False  # the user installed it from a path, a URL or a repository
    from_folder: bool = False  # and that place was its source
    for_numpy_1: bool = False  # it was compiled for that; this is looked up only before NumPy 2 replaces NumPy 1
    waived: tuple[str, ...] = ()  # its requirements that --relax overruled, which are left out of `requires`

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def site(self) -> str:
        """The folder from which it is imported."""
        return os.path.dirname(self.info)

    @property
    def about_waived(self) -> Remark:
        return remark(Topic.PIN_WAS_MOVED, project=str(self), requirements=tuple(map(names.canonical, self.waived)))

    @property
    def entry(self) -> str:
        """Its record in site-packages."""
        return self.pointer or self.info


class Layout(NamedTuple):
    """Where pip puts things."""

    purelib: str
    platlib: str
    scripts: str
    data: str
    headers: str = ""  # each package has a folder in this one

    @property
    def sites(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.purelib, self.platlib)))


class Destination(NamedTuple):
    """pip's options that send packages to another folder than the interpreter's own."""

    target: str = ""
    prefix: str = ""
    root: str = ""

    def __bool__(self) -> bool:
        return any(self)

    @property
    def flags(self) -> list[str]:
        return [f"--{name}={folder}" for name, folder in zip(self._fields, self) if folder]


class Environment(NamedTuple):
    """An interpreter, the folders that pip would change for it, and the packages that it can import."""

    platform: Platform
    dists: Mapping[str, Dist] = {}
    executable: str = ""  # empty for an environment that is only imagined
    prefix: str = ""
    layout: Layout = Layout("", "", "", "")
    virtual: bool = False
    user: bool = False  # the layout is the user site's
    managed_by: str | None = None  # the message of a PEP 668 marker
    stdlib: str = ""
    search_path: tuple[str, ...] = ()  # its sys.path
    read_at: tuple[int, ...] = ()  # the modification times of those folders when `dists` was read
    shadowing_packages: tuple[str, ...] = ()  # a jax or jaxlib that Python imports before this environment's
    shadowing_records: tuple[str, ...] = ()  # the records of other versions of numpy and the like that come first
    leftovers: tuple[str, ...] = ()  # pip's ~ folders
    duplicates: tuple[Dist, ...] = ()  # second records of a stack package
    persisted: bool = False  # its programs get the corrections of `jaxfix run` when they import jax
    persisted_toolkit: Toolkit | None = None  # the one that those name
    destination: Destination = Destination()  # with one, `dists` and `search_path` are of that folder alone
    base: Environment | None = None  # and this is the interpreter's own environment

    @property
    def of_interpreter(self) -> Environment:
        """The environment in which pip runs."""
        return self.base or self

    @property
    def location(self) -> str:
        return self.layout.purelib if self.destination else self.prefix

    @property
    def is_real(self) -> bool:
        return bool(self.executable)

    @property
    def has_jax(self) -> bool:
        return "jax" in self.dists and "jaxlib" in self.dists

    @property
    def backends(self) -> list[Backend]:
        """Those that the installed packages add: CUDA's first, and of one kind, the newest first."""
        found = set(filter(None, (names.backend_of(dist.name, dist.version) for dist in self.dists.values())))
        return sorted(found, key=lambda backend: (backend.accelerator, -(backend.major or 0)))

    def has_build_for(self, accelerator: Accelerator) -> bool:
        return any(backend.accelerator is accelerator for backend in self.backends)

    @property
    def cuda_majors(self) -> list[int]:
        """The majors of the installed CUDA builds, newest first."""
        return [each.major for each in self.backends if each.accelerator is Accelerator.CUDA and each.major]

    def has_pip_libraries(self, major: int) -> bool:
        return any(
            cuda.library_of(dist.name) in ("cublas", "cudnn") and cuda.wheel_major(dist.name, dist.version) == major
            for dist in self.dists.values()
        )

    def seen_on(self, host: Machine) -> Machine:
        """This machine, with a toolkit that was persisted while a module or a variable showed where it is."""
        kit = self.persisted_toolkit
        if kit is None or any(other.root == kit.root and other.complete for other in host.toolkits):
            return host
        return host._replace(toolkits=(kit, *(other for other in host.toolkits if other.root != kit.root)))

    def emptied(self) -> Environment:
        return self._replace(dists={}, shadowing_packages=(), shadowing_records=(), leftovers=(), duplicates=())

    def imagined(self) -> Environment:
        """An empty environment of the same Python, which does not exist."""
        return self.emptied()._replace(executable="", persisted=False, persisted_toolkit=None)
