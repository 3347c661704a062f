"""What the user and the other packages ask of the stack."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, NamedTuple

from packaging.requirements import Requirement

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.planner.records import DECLARED, NEIGHBOUR, USER, Inputs, Need
from jaxfix.rules import cuda

FRAMEWORK = "framework-pins-nvidia-wheels"


class Demands(NamedTuple):
    needs: tuple[Need, ...]
    majors: tuple[tuple[int, Need], ...]  # each CUDA major that something is tied to
    held: frozenset[str]  # NVIDIA wheels that a neighbour uses

    def on(self, name: str) -> list[Need]:
        return [need for need in self.needs if need.name == name]


def need_from(wanted: Requirement, kind: str = DECLARED, by: str = "", installs: bool = True) -> Need:
    name = names.normalise(wanted.name)
    cause = "wheel-not-resolvable"
    if kind == NEIGHBOUR:
        cause = FRAMEWORK if name.startswith("nvidia-") else "python-dep-drift"
    extras = tuple(sorted(map(names.normalise, wanted.extras)))
    return Need(name, str(wanted.specifier), kind, by, cause, extras, installs)


def collect(inputs: Inputs, markers: Mapping[str, str]) -> Demands:
    asked = [
        (entry, entry.requirement)
        for entry in inputs.request.entries
        if entry.requirement and not entry.direct and names.applies(entry.requirement, markers)
    ]
    present = {**inputs.environment.dists, **{dist.name: dist for dist in inputs.incoming}}
    relevant = inputs.catalog.projects
    needs = [
        need_from(wanted, USER, installs=entry.ours and not entry.constraint)
        for entry, wanted in asked
        if entry.ours or entry.name in relevant
    ]
    requested = [wanted for entry, wanted in asked if not entry.constraint and not entry.ours]
    extras = active_extras(present, requested, markers)
    coming = {dist.name for dist in inputs.incoming} | reachable(present, requested, extras, markers)
    majors = []
    for dist in present.values():
        if names.in_stack(dist.name) or cuda.wheel_major(dist.name, dist.version):
            continue
        lines = [
            line
            for line in dist.requires
            if (name := names.required_name(line)) in relevant or names.in_stack(name) or name.startswith("nvidia-")
        ]
        for wanted in names.active(lines, markers, extras.get(dist.name, ())):
            installs = dist.name in coming and names.in_stack(names.normalise(wanted.name))
            needs.append(need_from(wanted, NEIGHBOUR, _culprit(dist, present), installs))
        # Builds such as torch 2.0.1+cu118 carry their libraries inside.
        tag = re.search(r"\+cu(\d\d)\d", dist.version)
        if tag:
            majors.append((int(tag[1]), Need("CUDA ", tag[1], NEIGHBOUR, str(dist), FRAMEWORK)))
    for need in needs:
        floor = re.search(r"(?:==|>=|~=)=?(\d+)", need.spec)
        major = cuda.wheel_major(need.name, floor[1] if floor else "") or names.plugin_major(need.name)
        if major and (need.installs or need.kind == NEIGHBOUR):
            majors.append((major, need))
    held = {need.name for need in needs if need.name.startswith("nvidia-") and (need.installs or need.kind != USER)}
    return Demands(tuple(needs), tuple(majors), frozenset(_with_dependencies(held, present)))


def _culprit(dist: Dist, present: Mapping[str, Dist]) -> str:
    """NVIDIA's metapackage pins on behalf of whoever asked for it."""
    if dist.name == "cuda-toolkit":
        for other in present.values():
            if any(names.required_name(line) == dist.name and "[" in line for line in other.requires):
                return f"{other} (through cuda-toolkit)"
    return str(dist)


def _with_dependencies(held: set[str], present: Mapping[str, Dist]) -> set[str]:
    queue = list(held)
    while queue:
        dist = present.get(queue.pop())
        fresh = {names.required_name(line) for line in (dist.requires if dist else ())} - held
        held |= fresh
        queue += fresh
    return held


def active_extras(
    present: Mapping[str, Dist], requested: Iterable[Requirement], markers: Mapping[str, str]
) -> dict[str, set[str]]:
    """The extras in force for each package. pip records none, so they are worked out from who asks."""
    extras: dict[str, set[str]] = {}
    queue = list(requested)
    for dist in present.values():
        if not names.in_stack(dist.name):
            queue += names.active((line for line in dist.requires if "[" in line), markers)
            extras[dist.name] = _evident_extras(dist, present, markers)
    while queue:
        wanted = queue.pop()
        name = names.normalise(wanted.name)
        fresh = {form for extra in wanted.extras for form in (extra, names.normalise(extra))} - extras.get(name, set())
        if fresh and name in extras:
            extras[name] |= fresh
            queue += names.active((line for line in present[name].requires if "[" in line), markers, fresh)
    return extras


def _evident_extras(dist: Dist, present: Mapping[str, Dist], markers: Mapping[str, str]) -> set[str]:
    """An extra such as tensorflow[and-cuda] shows in that all of its NVIDIA wheels are there as it pins them."""
    grouped: dict[str, list[str]] = {}
    for line in dist.requires:
        extra = re.search(r"""extra *== *["']([^"']+)""", line) if line.startswith("nvidia") else None
        if extra:
            grouped.setdefault(extra[1], []).append(line)

    def met(wanted: Requirement) -> bool:
        there = present.get(names.normalise(wanted.name))
        return bool(there and names.admits(str(wanted.specifier), there.version))

    return {extra for extra, lines in grouped.items() if all(map(met, names.active(lines, markers, [extra])))}


def reachable(
    present: Mapping[str, Dist],
    requested: Iterable[Requirement],
    extras: Mapping[str, set[str]],
    markers: Mapping[str, str],
) -> set[str]:
    """The requested packages and all that they require, stopping at the stack."""
    seen: set[str] = set()
    queue = list(requested)
    while queue:
        name = names.normalise(queue.pop().name)
        if name not in seen:
            seen.add(name)
            if name in present and not names.in_stack(name):
                queue += names.active(present[name].requires, markers, extras.get(name, ()))
    return seen
