"""One way to install one jax."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.model.backend import CPU_BACKEND, Backend
from jaxfix.model.machine import Toolkit
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Remark
from jaxfix.model.stack import Libs
from jaxfix.rules.builds import Build


class Option(NamedTuple):
    """One way to install one jax, and a `Stack` for the compatibility checks."""

    jax: Release
    jaxlib: Release
    backend: Backend = CPU_BACKEND
    build: Build | None = None  # None unless it is for CUDA
    plugin: tuple[Release, ...] = ()  # the plugin and its pjrt
    libs: Libs | None = None
    toolkit: Toolkit | None = None  # with local CUDA libraries, the best one of the first machine
    paired: bool = True  # this jaxlib is the one that was released with this jax

    @property
    def releases(self) -> tuple[Release, ...]:
        return (self.jax, self.jaxlib, *self.plugin)

    @property
    def label(self) -> Remark:
        return self.backend.label(str(self.jax))
