"""An installed JAX, with the machines on which it is meant to run: what verify, doctor and run examine."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.model import names
from jaxfix.model.backend import CPU_BACKEND, Accelerator, Backend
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
    backend: Backend = CPU_BACKEND
    plugin: tuple[Dist, ...] = ()
    build: Build | None = None
    libs: Libs | None = None


class Installation(NamedTuple):
    """An environment, the machine it is on, and what the user wants of the JAX in it."""

    environment: Environment
    host: Machine  # this machine, as detected
    targets: tuple[Machine, ...]  # where it is meant to run, with declared facts laid over
    gpu_declared: bool = False  # a target with an accelerator was given, which may be elsewhere
    wanted: Accelerator | None = None  # the kind of build that was asked for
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
    def backend(self) -> Backend:
        """The installed build. Of several kinds, it is the one that is wanted, or else one that has its hardware."""
        installed = self.environment.backends
        if self.cpu_wanted:  # CUDA's needs no GPU to be tested, and JAX works beside it
            installed = [backend for backend in installed if backend.accelerator is Accelerator.CUDA]
        if not installed or "jaxlib" not in self.environment.dists:
            return CPU_BACKEND
        in_sight = self.host.accelerators
        return min(installed, key=lambda each: (each.accelerator is not self.wanted, each.accelerator not in in_sight))

    @property
    def build(self) -> Build | None:
        """The CUDA build that is installed; of two, the tagged jaxlib or else the newer plugin."""
        if self.backend.accelerator is not Accelerator.CUDA:
            return None
        dists, majors = self.environment.dists, self.environment.cuda_majors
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
        dists, build, backend = self.environment.dists, self.build, self.backend
        if build:
            backend = backend._replace(major=build.major)
        halves = sorted((name for name in dists if names.plugin_backend(name) == backend), reverse=True)
        stack = InstalledStack(dists["jax"], dists["jaxlib"], backend, tuple(dists[name] for name in halves))
        if build is None:
            return stack
        libs = Libs.LOCAL
        if self.environment.has_pip_libraries(build.major):
            libs = Libs.PIP
        return stack._replace(build=build, libs=libs)

    def leaves_idle(self, accelerator: Accelerator) -> bool:
        """Whether this machine has such hardware ready for JAX, and JAX has nothing that it can use."""
        has_a_use = self.backend.accelerator in self.host.accelerators
        return accelerator in self.host.ready_accelerators and not has_a_use and not self.cpu_wanted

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
