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
from jaxfix.model.releases import File, Place
from jaxfix.model.remarks import Remark, Topic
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
    beside: str | None = None  # a plugin that jaxfix has no rules for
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
    requires: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()  # those that the user asked of it
    requested: bool = False  # by the user, and not only as a dependency
    place: Place | None = None

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def dist(self) -> Dist:
        return Dist(self.name, self.version, self.requires)

    @property
    def is_on_disk(self) -> bool:
        url = self.place.url if self.place else next((file.url for file in self.files[:1]), None)
        return (url or "").startswith("file:")

    @property
    def size(self) -> int | None:
        if not self.files:
            return None
        return self.files[0].size


class Plan(NamedTuple):
    """All that an install would do."""

    target: Target
    backend: Backend | None  # None where the request does not involve JAX
    libs: Libs | None = None
    toolkit: Toolkit | None = None
    packages: tuple[Pin, ...] = ()  # all that the request needs, jax first
    unresolved: tuple[str, ...] = ()  # requirements of which nothing is known offline
    remove: tuple[str, ...] = ()
    reasons: tuple[Remark, ...] = ()
    warnings: tuple[Remark, ...] = ()
    relaxed: tuple[Move, ...] = ()
    overruled: Mapping[str, Mapping[str, str | None]] = {}  # by project, the lines that the moves break
    partial: bool = False  # --no-deps left part of the stack out

    @property
    def pins(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.packages if names.in_stack(pin.name)}

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.packages}

    @property
    def label(self) -> Remark:
        return (self.backend or CPU_BACKEND).label(f"jax {self.pins.get('jax', '')}")

    @property
    def changes(self) -> list[Pin]:
        return [pin for pin in self.packages if pin.action is not Action.KEEP]

    @property
    def is_satisfied(self) -> bool:
        """Whether the environment is as planned already."""
        return not self.changes and not self.remove

    @property
    def download_bytes(self) -> int:
        return sum(pin.size or 0 for pin in self.changes if not pin.is_on_disk)

    @property
    def builds_source(self) -> bool:
        """Whether it takes an sdist from an index."""
        return any(not file.is_wheel for pin in self.changes for file in pin.files[:1])

    def last_reason_on(self, *topics: Topic) -> Remark | None:
        return next((reason for reason in reversed(self.reasons) if reason.topic in topics), None)

    def count_of(self, topic: Topic) -> int:
        """How many of its warnings are on one topic."""
        return sum(warning.topic is topic for warning in self.warnings)

    def costs_no_more_than(self, other: Plan) -> bool:
        """Whether it keeps the other's accelerator, and breaks no more installed packages."""
        keeps_it = not other.target.is_accelerated or self.target.accelerator is other.target.accelerator
        return keeps_it and self.count_of(Topic.BREAKS_PACKAGE) <= other.count_of(Topic.BREAKS_PACKAGE)
