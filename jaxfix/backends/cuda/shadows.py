"""Copies on the user's paths that JAX would use in place of the right ones."""

from __future__ import annotations

import os
from typing import Iterator, Mapping

from jaxfix.backends.cuda import lookup, toolkits
from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model import names
from jaxfix.model.machine import FoundBy, Library, Machine
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Topic, remark
from jaxfix.rules import builds, cuda, libraries
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause


def ptxas_problem(machine: Machine, build: Build, jaxlib: Numbers) -> Objection | None:
    """What is wrong with a ptxas that this release takes before pip's."""
    copy = lookup.forecast(machine, jaxlib, with_wheels=True).ptxas
    if copy is None or not copy.version:
        return None
    ptxas = remark(Topic.PTXAS_BEFORE_PIPS, path=copy.path)
    found = toolkits.ptxas_objections(copy.version, build, jaxlib, machine.capabilities, machine.cuda_ceiling, ptxas)
    return next(found, None)


def library_problems(machine: Machine, build: Build, jaxlib: Numbers, pins: Mapping[str, str]) -> Iterator[Objection]:
    """Older copies that load ahead of pip's wheels."""
    seen = set()
    for copy in machine.shadowing:
        wheel = pins.get(cuda.wheel_name(copy.name, build.major))
        if copy.name == "ptxas" or copy.name in seen or not wheel or not _same_soname(copy, build):
            continue
        seen.add(copy.name)
        wins = copy.found_by == FoundBy.LD_PRELOAD or copy.name == "nvjitlink" or jaxlib < builds.FIRST_WITH_RPATH
        oldest = _oldest(copy.name, build, pins)[:2]
        if wins and copy.version and numbers(copy.version)[:2] < oldest:
            why = remark(
                Topic.LIBRARY_SHADOWED,
                variable=copy.found_by,
                path=copy.path,
                title=cuda.TITLES[copy.name],
                version=copy.version,
                wheel=wheel,
                wanted=dotted(oldest),
            )
            yield Objection(Cause.SYSTEM_LIBS_SHADOW_PIP, why)


def preloaded_only(machine: Machine) -> Machine:
    return machine._replace(shadowing=tuple(each for each in machine.shadowing if each.found_by == FoundBy.LD_PRELOAD))


def _same_soname(copy: Library, build: Build) -> bool:
    filename = os.path.basename(copy.path)
    soname = build.soname(copy.name)
    if soname is None:
        return filename.startswith(cuda.SONAMES[copy.name][0])
    return f"{filename}.".startswith(f"{soname}.")


def _oldest(library: str, build: Build, pins: Mapping[str, str]) -> Numbers:
    """The oldest copy of a library that works with this build and with the pinned wheels that link it."""
    if library == "cudnn":
        return numbers(build.cudnn)
    floors = [numbers(libraries.floors(build.min_cuda).get(library, "0"))]
    for link in libraries.LINKS:
        links_it = link.name == cuda.wheel_name(library, build.major)
        if links_it and names.admits(link.versions, pins.get(link.package, "0")):
            floors.append(names.floor(link.spec))
    return max(floors)
