"""What the user asked for, once the options and requirements files have been read."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple

from packaging.requirements import Requirement

from jaxfix.model import names
from jaxfix.model.accelerators import Amd, AmdGpu, Rocm
from jaxfix.model.backend import Accelerator
from jaxfix.model.dating import Cutoff
from jaxfix.model.machine import Driver, Gpu, Machine
from jaxfix.model.remarks import Wordable
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause


def split_extras(place: str) -> tuple[str, str]:
    """A path and the extras after it, brackets included: ./project and [gpu]."""
    path, bracket, extras = place.rpartition("[")
    if not path or not extras.endswith("]"):
        return place, ""
    return path, bracket + extras


class Entry(NamedTuple):
    """One requirement or constraint, from the command line or from a file."""

    text: str  # as pip should get it
    requirement: Requirement | None = None  # None for a path or URL that does not name its project
    constraint: bool = False
    editable: bool = False
    hashes: tuple[str, ...] = ()
    line: str | None = None  # its whole line, if it came from a file
    implied: bool = False  # it only moves a library to a release that fits, and is no wish of the user's
    source: str = ""  # the file, or the project with its version, that it came from
    of_project: bool = False  # it is a line of a project's own metadata
    locked: bool = False  # it is from a lock, which holds the dependencies of dependencies too
    moved: bool = False  # --relax gave it its version
    overrides: bool = False  # it is a constraint that replaces what others ask of the project
    fixed: bool = False  # it stands for a path or a URL, and names the release that was found there
    optional: bool = False  # only an extra, a group or another member of the workspace needs it
    preferred: bool = False  # it is a constraint that keeps a locked version, for as long as that can work
    why: Wordable = ""  # for an implied one

    @classmethod
    def of(cls, text: str, constraint: bool = False) -> Entry:
        """An entry that jaxfix itself adds."""
        return cls(text, names.requirement(text), constraint)

    @classmethod
    def implying(cls, text: str, why: Wordable = "") -> Entry:
        return cls.of(text)._replace(implied=True, why=why)

    def asking(self, spec: str) -> Entry:
        """The same package in other versions, to which its hashes do not apply."""
        assert self.requirement
        return self._as(self.requirement.extras, spec)._replace(hashes=())

    def with_extras(self, extras: Iterable[str]) -> Entry:
        assert self.requirement
        return self._as(extras, str(self.requirement.specifier))

    def _as(self, extras: Iterable[str], spec: str) -> Entry:
        text = f"{self.name}[{','.join(sorted(extras))}]{spec}".replace("[]", "")
        return self._replace(text=text, requirement=names.requirement(text), line=None)

    @property
    def name(self) -> str:
        if self.requirement is None:
            return ""
        return names.normalise(self.requirement.name)

    @property
    def direct(self) -> bool:
        """Whether it names a place, not a release on an index."""
        return self.requirement is None or self.editable or bool(self.requirement.url)

    @property
    def ours(self) -> bool:
        """Whether it names a release of the stack."""
        return not self.direct and names.in_stack(self.name)


class Selection(NamedTuple):
    """The projects for which a pair of pip's options, such as --no-binary and --only-binary, say yes and no."""

    yes: frozenset[str] = frozenset()
    no: frozenset[str] = frozenset()

    def of(self, name: str) -> bool | None:
        """A project's own name counts before :all:. None where neither option speaks of it."""
        for key in (name, ":all:"):
            if key in self.yes:
                return True
            if key in self.no:
                return False
        return None


class Request(NamedTuple):
    """The requirements, and the options that bear on which packages are chosen."""

    entries: tuple[Entry, ...] = ()
    cpu: bool = False
    cpu_before: bool = False  # an earlier install asked for it, which yields to a package that asks for more
    cuda: int | None = None
    driver: str | None = None
    gpus: tuple[str, ...] = ()  # compute capabilities
    rocm: str | None = None  # the version on the target
    amd_gpus: tuple[str, ...] = ()  # gfx names
    tpu: bool = False
    libs: Libs | None = None  # None is auto
    allow: frozenset[Cause] = frozenset()
    upgrade: bool = False
    eager: bool = False
    force: bool = False
    spared: frozenset[str] = frozenset()  # what `eager` and `force` do not reach, since nothing asked for needs it
    no_deps: bool = False
    only_deps: bool = False
    require_hashes: bool = False
    pre: bool = False
    prereleases: Selection = Selection()  # --all-releases and --only-final
    wheels: Selection = Selection()  # --only-binary and --no-binary
    prefer_wheels: bool = False
    any_python: bool = False  # --ignore-requires-python
    relax: bool = False
    persist: bool = False
    cutoff: Cutoff = Cutoff()
    own_cutoffs: Mapping[str, Cutoff] = {}  # by project, in place of that
    code: tuple[str, ...] = ()  # the folders and files whose names and imports count
    code_leads: bool = False  # the environment is meant for that code, which may so replace a package or bring JAX

    @property
    def wanted(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.constraint]

    @property
    def all_declared(self) -> list[Accelerator]:
        """Those that the options speak of. More than one is a contradiction."""
        options = {
            Accelerator.CUDA: self.cuda or self.driver or self.gpus,
            Accelerator.ROCM: self.rocm or self.amd_gpus,
            Accelerator.TPU: self.tpu,
        }
        return [accelerator for accelerator, given in options.items() if given]

    @property
    def declared(self) -> Accelerator | None:
        return next(iter(self.all_declared), None)

    def cutoff_for(self, name: str) -> Cutoff:
        return self.own_cutoffs.get(name, self.cutoff)

    @property
    def has_dates_or_overrides(self) -> bool:
        """No installer would read those as jaxfix does."""
        return bool(self.cutoff.day or self.own_cutoffs) or any(entry.overrides for entry in self.entries)

    def on_the_cpu(self) -> Request:
        return self._replace(cpu=True, cuda=None, driver=None, gpus=(), rocm=None, amd_gpus=(), tpu=False)

    def upgrades(self, name: str) -> bool:
        """As with pip, -U moves only what was named."""
        if self.force or (self.upgrade and self.eager):
            return name not in self.spared
        if not self.upgrade:
            return False
        named = {entry.name for entry in self.wanted if not entry.implied and not entry.of_project}
        return name in (named or {"jax"})

    def forces(self, name: str) -> bool:
        return self.force and name not in self.spared

    def laid_over(self, machine: Machine) -> Machine:
        """A machine with the declared facts in place of its own. A broken driver says nothing about the target."""
        if not machine.gpu_in_sight:
            machine = machine._replace(driver=None, gpus=(), driver_folder=None, nvml=None)
        if self.driver:
            machine = machine._replace(driver=Driver(self.driver), tegra=None)
        if self.gpus:
            machine = machine._replace(gpus=tuple(Gpu(None, capability) for capability in self.gpus))
        return machine._replace(amd=self._over_amd(machine.amd))

    def _over_amd(self, amd: Amd) -> Amd:
        # Where its GPU is not here, the target is elsewhere, and may well have the ROCm that this machine lacks.
        if not amd.gpu_in_sight or (self.amd_gpus and set(self.amd_gpus).isdisjoint(gpu.gfx for gpu in amd.gpus)):
            amd = Amd(rocm=amd.rocm or None)
        if self.amd_gpus:
            amd = Amd(tuple(map(AmdGpu, self.amd_gpus)), amd.rocm)
        if self.rocm:
            amd = amd._replace(rocm=(Rocm(version=self.rocm),))
        return amd
