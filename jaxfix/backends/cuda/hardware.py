"""Whether a driver and some GPUs can run a CUDA build."""

from __future__ import annotations

from typing import Iterable, Iterator

from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model.machine import Machine
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules import builds, cuda, gpus, releases
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause


def gpu_objections(build: Build, jaxlib: Numbers, capabilities: Iterable[str]) -> Iterator[Objection]:
    for capability in capabilities:
        generation = gpus.generation(capability)
        gpu = remark(Topic.GPU, family=generation.family, capability=capability)
        if not generation.is_known:
            gpu = remark(Topic.UNKNOWN_GPU, capability=capability)
        if generation.last_major and build.major > generation.last_major:
            yield Objection(Cause.GPU_TOO_OLD, remark(Topic.CUDA_DROPPED_GPU, major=build.major, gpu=gpu))
        elif numbers(capability) < numbers(builds.oldest_gpu(jaxlib)):
            yield Objection(Cause.GPU_TOO_OLD, remark(Topic.JAX_DROPPED_GPU, gpu=gpu))
        if jaxlib < numbers(generation.first_jaxlib):
            why = remark(Topic.GPU_NEEDS_JAX, gpu=gpu, jax=generation.first_jaxlib)
            yield Objection(Cause.GPU_TOO_NEW, why, basis=generation.basis)
        elif build.major < numbers(generation.first_ptxas)[0]:
            why = remark(Topic.GPU_NEEDS_CUDA, gpu=gpu, cuda=generation.first_ptxas)
            yield Objection(Cause.GPU_TOO_NEW, why, basis=generation.basis)


def driver_objection(build: Build, machine: Machine) -> Objection | None:
    """Whether the driver is too old for the build's CUDA major. An unknown driver is not."""
    ceiling = machine.cuda_ceiling
    if ceiling is None:
        return None
    floor = cuda.MIN_DRIVER.get(build.major)
    # A build that needs a driver as new as its toolkit is held to that instead, which may be below the floor.
    below_floor = not build.full_driver and _is_below(machine.driver_version, floor)
    if ceiling[0] >= build.major and not below_floor:
        return None
    driver = _driver_of(machine, ceiling)
    if floor:
        why = remark(Topic.DRIVER_BELOW_FLOOR, major=build.major, floor=floor, driver=driver)
    else:
        why = remark(Topic.DRIVER_BEFORE_MAJOR, major=build.major, driver=driver)
    return Objection(Cause.DRIVER_TOO_OLD, why, basis=cuda.MIN_DRIVER_BASIS)


def _is_below(version: str | None, floor: str | None) -> bool:
    if not version or not floor:
        return False
    # A bare branch such as 525 stands for its later releases.
    return numbers(version) < numbers(floor)[: len(numbers(version))]


def _driver_of(machine: Machine, ceiling: Numbers) -> Remark:
    if machine.driver_version:
        return remark(Topic.DRIVER_VERSION, version=machine.driver_version)
    return remark(Topic.DRIVER_CEILING, ceiling=dotted(ceiling))


def lacks_nvml(machine: Machine, jaxlib: Numbers) -> bool:
    return machine.nvml is False and jaxlib >= builds.FIRST_NEEDING_NVML


def starts_slowly(jaxlib: Numbers, capabilities: Iterable[str]) -> bool:
    return jaxlib < builds.FIRST_WITH_HOPPER_CODE and gpus.HOPPER in capabilities


def has_shaky_driver(machine: Machine) -> bool:
    """Whether the driver is one of those on which later jax releases are reported to fail."""
    if machine.driver_version:
        return numbers(machine.driver_version)[0] in releases.SHAKY_DRIVERS
    return machine.cuda_ceiling in ((12, 0), (12, 1))
