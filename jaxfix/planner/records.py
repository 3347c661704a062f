"""What goes into the planner, and what comes out."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.index.model import File, Index, Release
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.machine import Machine, Toolkit, capabilities_of, has_several_gpus
from jaxfix.model.platforms import Platform
from jaxfix.request.model import Request
from jaxfix.rules.basis import Basis
from jaxfix.rules.builds import Build


class Inputs(NamedTuple):
    machines: tuple[Machine, ...]
    environment: Environment
    request: Request
    catalog: Index
    incoming: tuple[Dist, ...] = ()  # packages outside the stack that are about to be installed


class Target(NamedTuple):
    """What to build for, once declared facts have been laid over detected ones."""

    platform: Platform
    gpu: bool
    machines: tuple[Machine, ...] = ()  # those that will run the GPU build
    major: int | None = None
    libs: str | None = None
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    notice: str | None = None  # for the last lines of output

    @property
    def capabilities(self) -> tuple[str, ...]:
        return capabilities_of(self.machines)

    @property
    def gpu_unknown(self) -> bool:
        return any(not m.gpus or not all(gpu.compute_capability for gpu in m.gpus_in_use) for m in self.machines)

    @property
    def several_gpus(self) -> bool:
        return has_several_gpus(self.machines)


USER, NEIGHBOUR, RULE, DECLARED = "user", "neighbour", "rule", "declared"


class Need(NamedTuple):
    """A requirement, with who makes it and why."""

    name: str
    spec: str
    kind: str
    by: str = ""
    cause: str = "wheel-not-resolvable"
    extras: tuple[str, ...] = ()
    installs: bool = True  # False for a constraint, which binds only if something else brings the package in
    basis: Basis | None = None

    def __str__(self) -> str:
        wanted = f"{self.name}{self.spec}"
        if self.kind == RULE:
            return f"{wanted} is needed: {self.by}"
        return f"you asked for {wanted}" if self.kind == USER else f"{self.by} needs {wanted}"


class Objection(NamedTuple):
    cause: str
    text: str
    hard: bool = True  # False for a preference
    basis: Basis | None = None
    blames: str | None = None  # the neighbour behind it
    waivable: bool = True  # no --allow makes a missing wheel exist
    distance: int = 0  # 1: the release has no wheel for the target; 2: it is not even meant for this Python


class Option(NamedTuple):
    """One way to install one jax."""

    jax: Release
    jaxlib: Release
    build: Build | None = None  # None for the CPU
    plugin: tuple[Release, ...] = ()  # the plugin and its pjrt
    libs: str | None = None
    toolkit: Toolkit | None = None
    paired: bool = True

    @property
    def releases(self) -> tuple[Release, ...]:
        return (self.jax, self.jaxlib, *self.plugin)

    @property
    def backend(self) -> str:
        return f"cuda{self.build.major}" if self.build else "cpu"


KEEP, INSTALL, REINSTALL = "keep", "install", "reinstall"


class Pin(NamedTuple):
    name: str
    version: str
    action: str
    files: tuple[File, ...] = ()  # those that suit the target, the one pip would take first
    previous: str | None = None
    why: str | None = None  # where the version would surprise


class Plan(NamedTuple):
    target: Target
    backend: str | None  # None where the request does not involve JAX
    libs: str | None = None
    toolkit: Toolkit | None = None
    packages: tuple[Pin, ...] = ()  # the stack and its own small dependencies
    unpinned: tuple[str, ...] = ()  # their requirements that the index does not cover, left to pip
    remove: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    partial: bool = False  # --no-deps left part of the stack out

    @property
    def pins(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.packages if names.in_stack(pin.name)}

    @property
    def changes(self) -> list[Pin]:
        return [pin for pin in self.packages if pin.action != KEEP]

    @property
    def download_bytes(self) -> int:
        return sum(pin.files[0].size or 0 for pin in self.changes if pin.files)
