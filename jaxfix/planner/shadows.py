"""Copies on the user's paths that JAX would use in place of the right ones."""

from __future__ import annotations

import os
from typing import Iterator, Mapping

from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model import names
from jaxfix.model.machine import Library, Machine
from jaxfix.planner import toolkits
from jaxfix.planner.records import Objection
from jaxfix.rules import builds, cuda, libraries
from jaxfix.rules.builds import Build

SHADOWED = "system-libs-shadow-pip"


def ptxas_on_path(machine: Machine) -> Library | None:
    return next((copy for copy in machine.shadowing if copy.name == "ptxas"), None)


def _default_ptxas(machine: Machine) -> Library | None:
    kits = (kit for kit in machine.toolkits if "/usr/local/cuda" in (kit.root, *kit.found_by))
    return next((copy for kit in kits for copy in kit.libraries if copy.name == "ptxas"), None)


def ptxas_problems(machine: Machine, build: Build, jaxlib: Numbers) -> Iterator[Objection]:
    copy = ptxas_on_path(machine) or (_default_ptxas(machine) if jaxlib >= builds.FIRST_WITH_COMPILE else None)
    if copy and copy.version and jaxlib < builds.FIRST_PREFERRING_WHEEL_PTXAS:
        capabilities = [gpu.compute_capability for gpu in machine.gpus_in_use if gpu.compute_capability]
        subject = f"{copy.path}, which this release takes before pip's ptxas,"
        yield from toolkits.ptxas_objections(copy.version, build, jaxlib, capabilities, machine.cuda_ceiling, subject)


def library_problems(machine: Machine, build: Build, jaxlib: Numbers, pins: Mapping[str, str]) -> Iterator[Objection]:
    """Older copies that load ahead of pip's wheels."""
    seen = set()
    for copy in machine.shadowing:
        wheel = pins.get(cuda.wheel_name(copy.name, build.major))
        if copy.name == "ptxas" or copy.name in seen or not wheel or not _same_soname(copy, build):
            continue
        seen.add(copy.name)
        wins = copy.found_by == "LD_PRELOAD" or copy.name == "nvjitlink" or jaxlib < builds.FIRST_WITH_RPATH
        oldest = _oldest(copy.name, build, pins)
        if wins and copy.version and numbers(copy.version)[:2] < oldest[:2]:
            yield Objection(
                SHADOWED,
                f"{copy.found_by} puts {copy.path} ({cuda.TITLES[copy.name]} {copy.version}) ahead of pip's {wheel}, "
                f"and {dotted(oldest[:2])} is needed",
            )


def _same_soname(copy: Library, build: Build) -> bool:
    stem, suffixes = cuda.SONAMES[copy.name]
    suffix = build.cudnn.partition(".")[0] if copy.name == "cudnn" else suffixes.get(build.major)
    return f"{os.path.basename(copy.path)}.".startswith(f"{stem}.so.{suffix}." if suffix else stem)


def _oldest(library: str, build: Build, pins: Mapping[str, str]) -> Numbers:
    """The oldest copy of a library that works with this build and with the pinned wheels that link it."""
    if library == "cudnn":
        return numbers(build.cudnn)
    floors: list[Numbers] = (
        [numbers(libraries.floors(build.min_cuda).get(library, "0"))] if build.major < 13 else [(0,)]
    )
    for link in libraries.LINKS:
        name, _, floor = link.requirement.partition(">=")
        if name == cuda.wheel_name(library, build.major) and names.admits(link.versions, pins.get(link.package, "0")):
            floors.append(numbers(floor))
    return max(floors)
