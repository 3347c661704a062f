"""A plan: what to build for, the packages that result, and the reasons."""

from __future__ import annotations

import enum
from typing import Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.backend import CPU_BACKEND, Accelerator, Backend
from jaxfix.model.environment import Dist
from jaxfix.model.machine import Machine, Toolkit, capabilities_of
from jaxfix.model.moves import Move
from jaxfix.model.needs import Need
from jaxfix.model.platforms import Platform
from jaxfix.model.releases import File
from jaxfix.model.remarks import Remark
from jaxfix.model.stack import Libs


class Target(NamedTuple):
    """What to build for, once declared facts have been laid over detected ones."""

    platform: Platform
    accelerator: Accelerator = Accelerator.CPU
    machines: tuple[Machine, ...] = ()  # those that will run a build for an accelerator
    major: int | None = None  # of CUDA or ROCm, where it is settled
    libs: Libs | None = None
    persisted: bool = False  # its programs will get the corrections of `jaxfix run`
    reasons: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    notice: Remark | None = None  # for the last lines of output
    optional: bool = False  # nobody asked for it, so it gives way if it cannot be served
    installed: bool = False  # of an optional one: JAX has a build of this kind already
    obstacle: Remark | None = None  # why an optional one must give way, whatever is on offer
    beside: str | None = None  # a plugin that is left to pip
    passed_over: tuple[Accelerator, ...] = ()  # the optional ones that gave way to it

    @property
    def is_accelerated(self) -> bool:
        return self.accelerator is not Accelerator.CPU

    def with_warning(self, warning: Remark) -> Target:
        return self._replace(warnings=(*self.warnings, warning))

    @property
    def capabilities(self) -> tuple[str, ...]:
        return capabilities_of(self.machines)

    @property
    def gpu_unknown(self) -> bool:
        return any(
            not machine.gpus or len(machine.capabilities) < len(machine.gpus_in_use) for machine in self.machines
        )


class Action(enum.Enum):
    """What an install does to one package."""

    KEEP = enum.auto()
    INSTALL = enum.auto()
    REINSTALL = enum.auto()


class Pin(NamedTuple):
    """The exact version that the planner chose for one package."""

    name: str
    version: str
    action: Action
    files: tuple[File, ...] = ()  # those that suit the target, the one pip would take first
    previous: str | None = None
    held_by: Need | None = None  # what keeps it from a newer release, where that would surprise

    @property
    def size(self) -> int | None:
        if not self.files:
            return None
        return self.files[0].size


class PipChoice(NamedTuple):
    """A package that pip would install, from its installation report."""

    dist: Dist
    requested: bool  # by the user, and not only as a dependency
    extras: tuple[str, ...]
    place: str | None  # its path, URL or repository, if it does not come from an index
    url: str
    sha256: str | None
    origin: Mapping[str, object] | None = None  # what PEP 610 records of its place; None for an editable


class Plan(NamedTuple):
    """All that an install would do."""

    target: Target
    backend: Backend | None  # None where the request does not involve JAX
    libs: Libs | None = None
    toolkit: Toolkit | None = None
    packages: tuple[Pin, ...] = ()  # the stack and its own small dependencies
    unpinned: tuple[str, ...] = ()  # their requirements that the index does not cover, left to pip
    others: tuple[PipChoice, ...] = ()  # what pip resolved beside the stack
    library_pins: tuple[str, ...] = ()  # requirements that keep the libraries to releases which fit this jax
    remove: tuple[str, ...] = ()
    reasons: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    relaxed: tuple[Move, ...] = ()
    partial: bool = False  # --no-deps left part of the stack out

    @property
    def pins(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.packages if names.in_stack(pin.name)}

    @property
    def accelerators(self) -> set[Accelerator]:
        """The kinds of build whose packages it holds, or has looked for."""
        backends = filter(None, (names.backend_of(pin.name) for pin in self.packages))
        return {self.target.accelerator, *self.target.passed_over, *(backend.accelerator for backend in backends)}

    @property
    def label(self) -> Remark:
        return (self.backend or CPU_BACKEND).label(f"jax {self.pins.get('jax', '')}")

    @property
    def changes(self) -> list[Pin]:
        return [pin for pin in self.packages if pin.action is not Action.KEEP]

    @property
    def is_satisfied(self) -> bool:
        """Whether the environment is as planned already."""
        return not self.changes and not self.others and not self.remove

    @property
    def download_bytes(self) -> int:
        return sum(pin.size or 0 for pin in self.changes)
