"""The requirements that come with a stack: what its wheels declare, and what they should have."""

from __future__ import annotations

from typing import AbstractSet, Iterable, Iterator, Mapping, Sequence

from jaxfix.base.text import numbers
from jaxfix.compat.demands import need_from
from jaxfix.model import names
from jaxfix.model.machine import Machine, capabilities_of, has_several_gpus
from jaxfix.model.needs import Need, Origin
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.model.stack import Libs, Package, Stack, packages_of
from jaxfix.rules import cuda, gpus, libraries, releases
from jaxfix.rules.basis import Basis
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause
from jaxfix.rules.releases import Bound


def rule(name: str, spec: str, why: Wordable, cause: Cause, basis: Basis | None = None) -> Need:
    """A constraint from jaxfix's own knowledge."""
    return Need(name, spec, Origin.RULE, cause=cause, installs=False, why=why, basis=basis)


def triggered(package: Package, table: Iterable[Bound]) -> Iterator[Need]:
    """The rows of a table that apply to this version of a package."""
    for bound in table:
        if bound.package == package.name and names.admits(bound.versions, package.version):
            yield rule(bound.name, bound.spec, bound.why, bound.cause, bound.basis)


def declared(package: Package, markers: Mapping[str, str], extras: Iterable[str] = ()) -> list[Need]:
    """What a package's metadata requires, apart from jax, jaxlib and the plugins."""
    lines = (line for line in package.requires if not names.is_jax(names.required_name(line)))
    return [need_from(wanted, Origin.DECLARED, str(package)) for wanted in names.active(lines, markers, extras)]


def implied(package: Package, stack: Stack, machines: Sequence[Machine]) -> Iterator[Need]:
    """What a dependency needs of its fellows without saying so."""
    table = [*releases.CEILINGS, *libraries.LINKS]
    if has_several_gpus(machines) and numbers(stack.jaxlib.version) >= libraries.FIRST_CHECKING_SEVERAL_GPUS:
        table.append(libraries.SEVERAL_GPUS)
    return (need._replace(installs=True) for need in triggered(package, table))


def own_needs(stack: Stack, markers: Mapping[str, str]) -> list[Need]:
    """The dependencies of jax, jaxlib and the plugin, with their undeclared ceilings."""
    ceilings: Sequence[Bound] = releases.CEILINGS
    if stack.build:
        ceilings = (*ceilings, *libraries.CEILINGS)
    needs: list[Need] = []
    for package in packages_of(stack):
        needs += declared(package, markers)
        needs += triggered(package, ceilings)
    return needs


def major_caps(stack: Stack, newest_majors: Mapping[str, int]) -> Iterator[Need]:
    """Keep a jax away from a NumPy or SciPy major that it is not known to work with."""
    for name, major in newest_majors.items():
        why = remark(Topic.UNPROVEN_MAJOR, jax=str(stack.jax), name=name, major=major + 1)
        yield rule(name, f"<{major + 1}", why, Cause.PYTHON_DEP_DRIFT)


def library_needs(
    stack: Stack, machines: Sequence[Machine], markers: Mapping[str, str], held: AbstractSet[str]
) -> Iterator[Need]:
    """What a CUDA build needs of NVIDIA's wheels. `held` names those that stay whatever it uses."""
    if stack.build is None:
        return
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
    needs = declared(stack.plugin[0], markers, ["with-cuda", "with_cuda"])
    return [
        need._replace(cause=cuda.mismatch_cause(cuda.library_of(need.name)))
        for need in needs
        if names.is_nvidia(need.name)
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
