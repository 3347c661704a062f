"""One check per rule. Each says why a CUDA build cannot work, or why another would be better."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.backends.cuda import hardware, toolkits
from jaxfix.base.text import dotted, numbers
from jaxfix.candidates.option import Option
from jaxfix.compat.demands import Demands
from jaxfix.model.machine import Machine, capabilities_of
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs, Stack
from jaxfix.rules import builds, cuda, libraries, releases
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause

_SAFEST_MAJOR = 12


def machine_objections(stack: Stack, machines: Sequence[Machine], persisted: bool = False) -> Iterator[Objection]:
    """What the GPUs, drivers and toolkits have against it. `persisted` says that its libraries get loaded for it."""
    assert stack.build
    yield from hardware.gpu_objections(stack.build, numbers(stack.jaxlib.version), capabilities_of(machines))
    for machine in machines:
        yield from _driver(stack, stack.build, machine)
        yield from _nvml(stack, machine)
        yield from _libraries(stack, stack.build, machine, persisted)


def risky_major(option: Option, target: Target, demands: Demands) -> Iterator[Objection]:
    """Where nothing settles the CUDA major, a newer one than 12 needs facts in its favour."""
    assert option.build
    if option.build.major <= _SAFEST_MAJOR or target.major or demands.ties:
        return
    if option.build.major > cuda.NEWEST_MAJOR:
        yield Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.MAJOR_UNAUDITED, major=option.build.major), hard=False)
    if any(machine.cuda_ceiling is None for machine in target.machines):
        yield Objection(Cause.DRIVER_TOO_OLD, remark(Topic.DRIVER_UNKNOWN), hard=False)
    elif target.gpu_unknown:
        yield Objection(Cause.GPU_TOO_OLD, remark(Topic.GPU_UNKNOWN), hard=False)


def other_major(stack: Stack, demands: Demands) -> Iterator[Objection]:
    for tie in demands.ties:
        if tie.major != stack.backend.major:
            yield Objection(tie.cause, remark(Topic.ONE_CUDA_MAJOR, tie=tie.why), blames=tie.blames)
            return


def _driver(stack: Stack, build: Build, machine: Machine) -> Iterator[Objection]:
    too_old = hardware.driver_objection(build, machine)
    ceiling = machine.cuda_ceiling
    if too_old:
        yield too_old
    elif build.full_driver and stack.libs is Libs.PIP and ceiling and ceiling < libraries.CUDA_11_WHEELS:
        yield Objection(Cause.DRIVER_TOO_OLD, remark(Topic.DRIVER_BEFORE_WHEELS), basis=cuda.TOOLKITS_BASIS)
    elif numbers(stack.jax.version) > releases.LAST_JAX_FOR_SHAKY_DRIVERS and hardware.has_shaky_driver(machine):
        drivers, jax = releases.SHAKY_DRIVERS, dotted(releases.LAST_JAX_FOR_SHAKY_DRIVERS)
        why = remark(Topic.SHAKY_DRIVER, jax=jax, first=drivers.start, last=drivers[-1], sound=drivers.stop)
        yield Objection(Cause.DRIVER_TOO_OLD, why, hard=False, basis=releases.SHAKY_DRIVERS_BASIS)


def _nvml(stack: Stack, machine: Machine) -> Iterator[Objection]:
    if hardware.lacks_nvml(machine, numbers(stack.jaxlib.version)):
        why = remark(Topic.NEEDS_NVML, jax=dotted(builds.FIRST_NEEDING_NVML))
        yield Objection(Cause.GPU_NOT_EXPOSED, why, hard=False)


def _libraries(stack: Stack, build: Build, machine: Machine, persisted: bool) -> Iterator[Objection]:
    jaxlib = numbers(stack.jaxlib.version)
    if stack.libs is Libs.LOCAL:
        yield from toolkits.objections(toolkits.best(build, jaxlib, machine), build, jaxlib, machine)
    elif jaxlib < builds.FIRST_WITH_PIP_LIBRARIES and not (persisted and build.suits_cuda_11_wheels):
        yield Objection(Cause.CUDA_LIBRARY_MISMATCH, remark(Topic.BEFORE_PIP_LIBRARIES), waivable=False)
