"""The heart of a JAX install, as the compatibility checks see it: planned or already installed."""

from __future__ import annotations

from typing import Protocol, Sequence

from jaxfix.base.enums import StrEnum
from jaxfix.model.backend import Backend
from jaxfix.rules.builds import Build


class Libs(StrEnum):
    """Where the CUDA or ROCm libraries come from."""

    PIP = "pip"
    LOCAL = "local"


class Package(Protocol):
    """A release on an index, or an installed distribution. It prints as its name and version."""

    @property
    def name(self) -> str: ...
    @property
    def version(self) -> str: ...
    @property
    def requires(self) -> tuple[str, ...]: ...


class Stack(Protocol):
    """A jax with its jaxlib, plugin and source of libraries: a planner's option, or what doctor finds installed."""

    @property
    def jax(self) -> Package: ...
    @property
    def jaxlib(self) -> Package: ...
    @property
    def plugin(self) -> Sequence[Package]: ...  # the plugin, then its pjrt
    @property
    def backend(self) -> Backend: ...
    @property
    def build(self) -> Build | None: ...  # None unless it is for CUDA
    @property
    def libs(self) -> Libs | None: ...


def packages_of(stack: Stack) -> tuple[Package, ...]:
    return (stack.jax, stack.jaxlib, *stack.plugin)
