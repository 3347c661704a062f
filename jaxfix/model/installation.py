"""An installed JAX, with the machines on which it is meant to run: what verify, doctor and run examine."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.machine import GpuState, Machine, capabilities_of, has_several_gpus
from jaxfix.model.stack import Libs
from jaxfix.rules import builds
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause


class InstalledStack(NamedTuple):
    """The jax, jaxlib and plugin that are in an environment, as a `Stack` for the compatibility checks."""

    jax: Dist
    jaxlib: Dist
    plugin: tuple[Dist, ...] = ()
    build: Build | None = None
    libs: Libs | None = None


class Installation(NamedTuple):
    """An environment, the machine it is on, and what the user wants of the JAX in it."""

    environment: Environment
    host: Machine  # this machine, as detected
    targets: tuple[Machine, ...]  # where it is meant to run, with declared facts laid over
    gpu_declared: bool = False  # a GPU target was given
    major_declared: int | None = None
    cpu_wanted: bool = False
    allow: frozenset[Cause] = frozenset()

    @property
    def jaxlib(self) -> Numbers:
        dist = self.environment.dists.get("jaxlib")
        if dist is None:
            return ()
        return numbers(dist.version)

    @property
    def build(self) -> Build | None:
        """The CUDA build that is installed; of two, the tagged jaxlib or else the newer plugin."""
        dists, majors = self.environment.dists, self.environment.cuda_majors
        if not majors or "jaxlib" not in dists:
            return None
        jaxlib = dists["jaxlib"]
        tagged = builds.tag_major(jaxlib.version)
        if tagged:
            return builds.build_for(jaxlib.version, tagged)
        plugin = dists.get(names.plugin_names(majors[0])[0], jaxlib)
        return builds.build_for(plugin.version, majors[0])

    @property
    def stack(self) -> InstalledStack | None:
        if not self.environment.has_jax:
            return None
        dists, build = self.environment.dists, self.build
        stack = InstalledStack(dists["jax"], dists["jaxlib"])
        if build is None:
            return stack
        plugin = tuple(dists[name] for name in names.plugin_names(build.major) if name in dists)
        libs = Libs.LOCAL
        if self.environment.has_pip_libraries(build.major):
            libs = Libs.PIP
        return stack._replace(plugin=plugin, build=build, libs=libs)

    @property
    def capabilities(self) -> tuple[str, ...]:
        return capabilities_of(self.targets)

    @property
    def several_gpus(self) -> bool:
        return has_several_gpus(self.targets)

    @property
    def gpu_is_present(self) -> bool:
        """A broken driver is still a GPU that must pass, unless the target was declared or this is an image build."""
        host = self.host
        if host.gpu_in_sight:
            return True
        if self.gpu_declared or host.gpu_state in (GpuState.NO_GPU, GpuState.NOT_EXPOSED):
            return False
        return not host.container or host.driver is not None
