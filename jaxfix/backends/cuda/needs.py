"""Which of NVIDIA's wheels a CUDA build needs, and which must go."""

from __future__ import annotations

from typing import AbstractSet, Iterator, Mapping, Sequence

from jaxfix.backends.cuda import hardware
from jaxfix.base.text import numbers
from jaxfix.candidates.option import Option
from jaxfix.compat.bounds import declared, rule
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.machine import Machine, capabilities_of, has_several_gpus
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs, Stack
from jaxfix.rules import builds, cuda, gpus, libraries, releases
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause


def library_needs(
    stack: Stack, machines: Sequence[Machine], markers: Mapping[str, str], held: AbstractSet[str]
) -> Iterator[Need]:
    """What a CUDA build needs of NVIDIA's wheels. `held` names those that stay whatever it uses."""
    assert stack.build
    for need in _library_wheels(stack, stack.build, machines, markers):
        if stack.libs is Libs.PIP:
            yield need
        elif need.name in held:  # JAX would load it ahead of the local toolkit, so it must fit
            yield need._replace(installs=True)
        elif need.installs:
            yield need._replace(installs=False)


def _library_wheels(
    stack: Stack, build: Build, machines: Sequence[Machine], markers: Mapping[str, str]
) -> Iterator[Need]:
    yield from _named_by_plugin(stack, markers) or _floors(stack, build)
    why = remark(Topic.CUDNN_OF_BUILD, jaxlib=str(stack.jaxlib), oldest=build.cudnn, major=build.cudnn_major)
    spec = f">={build.cudnn},<{build.cudnn_major + 1}"
    cudnn = rule(cuda.wheel_name("cudnn", build.major), spec, why, Cause.CUDNN_MISMATCH, build.basis)
    yield cudnn._replace(installs=True)
    if build.major >= 13:
        # These names no longer carry the CUDA major, and the plugin sets no cap.
        why = remark(Topic.NEXT_CUDA_MAJOR, major=build.major + 1)
        for library in cuda.UNSUFFIXED:
            cap = f"<{cuda.wheel_series(library, build.major) + 1}"
            yield rule(cuda.wheel_name(library, build.major), cap, why, Cause.NVIDIA_WHEEL_DRIFT)
    for capability in capabilities_of(machines):
        yield from gpu_needs(capability, build, has_several_gpus(machines))


def _named_by_plugin(stack: Stack, markers: Mapping[str, str]) -> list[Need]:
    if not stack.plugin:
        return []
    plugin = stack.plugin[0]
    always = [need for need in declared(plugin, markers) if not names.is_nvidia(need.name)]
    return [
        need._replace(cause=cuda.mismatch_cause(cuda.library_of(need.name)))
        for need in declared(plugin, markers, ["with-cuda", "with_cuda"])
        if need not in always
    ]


def _floors(stack: Stack, build: Build) -> Iterator[Need]:
    """For a build whose own metadata names no libraries."""
    for library, floor in libraries.floors(build.min_cuda).items():
        if library != "nccl" or numbers(stack.jaxlib.version) >= libraries.FIRST_WITH_NCCL_WHEEL:
            yield Need(
                cuda.wheel_name(library, build.major),
                f">={floor}",
                Origin.DECLARED,
                by=str(stack.jaxlib),
                cause=Cause.CUDA_LIBRARY_MISMATCH,
                basis=libraries.FLOORS_BASIS,
            )


def gpu_needs(capability: str, build: Build, several_gpus: bool) -> Iterator[Need]:
    """The versions of NVIDIA's wheels that know one kind of GPU."""
    generation = gpus.generation(capability)
    if numbers(build.min_cuda) < numbers(generation.first_ptxas) < (build.major + 1,):
        why = remark(Topic.TOOLKIT_OF_GPU, capability=capability, cuda=generation.first_ptxas)
        for library in libraries.NEED_THE_GPUS_TOOLKIT:
            name = cuda.wheel_name(library, build.major)
            yield rule(name, f">={generation.first_ptxas}", why, Cause.GPU_TOO_NEW, generation.basis)
    for span in libraries.GPU_RANGES:
        if span.covers(build.major, capability) and (several_gpus or not span.several_gpus_only):
            yield rule(cuda.wheel_name(span.library, build.major), span.versions, span.why, span.cause, span.basis)


def wishes(option: Option, target: Target) -> Iterator[Need]:
    """Bounds that order the candidates and yield to every other."""
    assert option.build
    if option.build.major != 12:
        return
    if any(map(hardware.has_shaky_driver, target.machines)):
        why = remark(Topic.CUDNN_ON_SHAKY_DRIVER, first=releases.SHAKY_DRIVERS[0], last=releases.SHAKY_DRIVERS[-1])
        yield rule("nvidia-cudnn-cu12", "<9.4", why, Cause.DRIVER_TOO_OLD, releases.SHAKY_DRIVERS_BASIS)
    if target.gpu_unknown:
        oldest = builds.oldest_gpu(numbers(option.jaxlib.version))
        for need in gpu_needs(oldest, option.build, several_gpus=False):
            yield need._replace(why=remark(Topic.IN_CASE_OF_OLD_GPU, why=need.why))


def wheels_in_the_way(option: Option, environment: Environment, held: AbstractSet[str]) -> Iterator[str]:
    for dist in environment.dists.values():
        major = cuda.wheel_major(dist.name, dist.version)
        if major and dist.name not in held and not dist.conda:
            # JAX would load a wheel of its own major ahead of the local toolkit.
            hides_the_toolkit = option.libs is Libs.LOCAL and cuda.library_of(dist.name) is not None
            if major != option.backend.major or hides_the_toolkit:
                yield dist.name
