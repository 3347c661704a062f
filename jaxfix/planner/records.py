"""What goes into the planner, and the options that it weighs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Mapping, NamedTuple

from jaxfix.compat import demands
from jaxfix.compat.demands import Demands
from jaxfix.model.backend import CPU_BACKEND, Backend
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.libraries import JaxLimit
from jaxfix.model.machine import Machine, Toolkit
from jaxfix.model.plan import Target
from jaxfix.model.releases import Index, Release
from jaxfix.model.remarks import Remark
from jaxfix.model.request import Entry, Request
from jaxfix.model.stack import Libs
from jaxfix.rules.builds import Build

if TYPE_CHECKING:
    from jaxfix.planner.vendor import Vendor


class Inputs(NamedTuple):
    """Everything that a plan depends on."""

    machines: tuple[Machine, ...]
    environment: Environment
    request: Request
    listing: Index  # every release that may be chosen
    vendors: tuple[Vendor, ...]
    incoming: tuple[Dist, ...] = ()  # packages outside the stack that are about to be installed
    out_of_reach: Index | None = None  # the +cuda builds, where their page is turned off or cannot be read
    library_limits: tuple[JaxLimit, ...] = ()

    def vendor_of(self, target: Target) -> Vendor:
        return next(vendor for vendor in self.vendors if vendor.accelerator is target.accelerator)

    def demands(self, markers: Mapping[str, str]) -> Demands:
        installed, projects = self.environment.dists, self.listing.projects
        found = demands.collect(installed, markers, self.request.entries, self.incoming, projects)
        return demands.without_repeats(found, self._versions_of)

    def _versions_of(self, name: str) -> set[str]:
        present = (self.environment.dists.get(name), *self.incoming)
        listed = {release.version for release in self.listing.releases(name)}
        return listed | {dist.version for dist in present if dist and dist.name == name}

    def asking(self, request: Request) -> Inputs:
        return self._replace(request=request)

    def also_asking(self, entries: Iterable[Entry]) -> Inputs:
        return self.asking(self.request._replace(entries=(*self.request.entries, *entries)))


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
