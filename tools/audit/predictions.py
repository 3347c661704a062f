"""What the tables in `jaxfix.rules` predict, read straight from the tables and without the planner."""

from __future__ import annotations

from typing import Iterable, Mapping

from jaxfix.rules import builds, gpus, libraries
from jaxfix.rules.gpus import Generation
from jaxfix.rules.libraries import GpuRange
from jaxfix.rules.releases import Bound
from tools.audit.versions import admits, numbers, split


def x86_gpus() -> list[Generation]:
    """The GPUs that x86-64 wheels are meant to serve, oldest first."""
    return [gpu for gpu in gpus.GENERATIONS if gpu.capability not in gpus.ARM_ONLY]


def major_serves(major: int, gpu: Generation) -> bool:
    if gpu.last_major and major > gpu.last_major:
        return False
    return major >= numbers(gpu.first_ptxas)[0]


def ptxas_serves(version: str, gpu: Generation) -> bool:
    return major_serves(numbers(version)[0], gpu) and numbers(version) >= numbers(gpu.first_ptxas)


def plugin_gpus(jaxlib: str, major: int) -> list[Generation]:
    """The GPUs that a plugin is allowed for, oldest first."""
    oldest = numbers(builds.oldest_gpu(numbers(jaxlib)))
    return [
        gpu
        for gpu in x86_gpus()
        if major_serves(major, gpu)
        and numbers(gpu.capability) >= oldest
        and numbers(jaxlib) >= numbers(gpu.first_jaxlib)
    ]


def range_covers(span: GpuRange, major: int, gpu: Generation) -> bool:
    in_span = numbers(span.oldest) <= numbers(gpu.capability) < numbers(span.before)
    return in_span and major in span.majors and major_serves(major, gpu)


def ranges_allow(library: str, major: int, version: str, gpu: Generation) -> bool:
    """Whether a release of cuDNN or NCCL is allowed for a GPU."""
    spans = [span for span in libraries.GPU_RANGES if span.library == library and range_covers(span, major, gpu)]
    return all(admits(span.versions, version) for span in spans)


def bounds_in_force(table: Iterable[Bound], versions: Mapping[str, str]) -> list[Bound]:
    """The rules that apply to a set of packages."""
    return [bound for bound in table if bound.package in versions and admits(bound.versions, versions[bound.package])]


def bounds_broken(table: Iterable[Bound], versions: Mapping[str, str]) -> list[Bound]:
    """The rules that forbid a set of packages."""
    broken = []
    for bound in bounds_in_force(table, versions):
        package, specifier = split(bound.requirement)
        if package in versions and not admits(specifier, versions[package]):
            broken.append(bound)
    return broken
