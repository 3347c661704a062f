"""What the user and the other packages ask of the stack."""

from __future__ import annotations

import re
from typing import AbstractSet, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

from packaging.requirements import Requirement

from jaxfix.compat import dependents, extras
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Need, Origin
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.model.stack import Package
from jaxfix.rules import cuda, releases, rocm
from jaxfix.rules.causes import Cause

_ALWAYS_KEPT = 10
# What its metadata should have said.
_CAPS_OF_METAL = tuple(
    Need(name, f"<={releases.LAST_JAX_FOR_METAL}", Origin.NEIGHBOUR, releases.METAL, Cause.MACOS, installs=False)
    for name in ("jax", "jaxlib")
)


class CudaTie(NamedTuple):
    """A requirement that holds the environment to one CUDA major."""

    major: int
    why: Need | Remark
    cause: Cause
    blames: str | None = None  # the neighbour that makes it
    through_wheels: bool = False  # it is a requirement of NVIDIA's wheels, which must therefore stay


class Demands(NamedTuple):
    """All that the user asks, and all that other packages ask of the stack."""

    needs: tuple[Need, ...]
    on_jax: tuple[Need, ...]  # those among them that concern jax, jaxlib or a plugin
    ties: tuple[CudaTie, ...]
    held: frozenset[str]  # NVIDIA wheels that a neighbour or the user wants, and their dependencies
    repeats: tuple[Need, ...] = ()  # left out of `needs`, since those rule out all that these do
    forgiven: tuple[Need, ...] = ()  # unmet before the request, and in `needs` without their versions

    @property
    def of_metal(self) -> bool:
        """Whether jax-metal is among the neighbours."""
        return _CAPS_OF_METAL[0] in (*self.needs, *self.repeats)

    def on(self, name: str) -> list[Need]:
        return [need for need in self.needs if need.name == name]


def need_from(wanted: Requirement, origin: Origin = Origin.DECLARED, by: str = "", installs: bool = True) -> Need:
    name = names.normalise(wanted.name)
    if origin is not Origin.NEIGHBOUR:
        cause = Cause.WHEEL_NOT_RESOLVABLE
    elif names.is_nvidia(name):
        cause = Cause.FRAMEWORK_PINS_NVIDIA_WHEELS
    else:
        cause = Cause.PYTHON_DEP_DRIFT
    wanted_extras = tuple(sorted(map(names.normalise, wanted.extras)))
    return Need(name, str(wanted.specifier), origin, by, cause, wanted_extras, installs, url=wanted.url or "")


def declared_by(
    package: Package, lines: Iterable[str], markers: Mapping[str, str], extras: Iterable[str] = ()
) -> list[Need]:
    origin = Origin.NEIGHBOUR if is_neighbour(package) else Origin.DECLARED
    return [need_from(wanted, origin, str(package)) for wanted in names.active(lines, markers, extras)]


def numpy_1_for(package: Package) -> Need:
    """What was compiled before there was a NumPy 2 cannot be imported with it, and seldom says so."""
    why = remark(Topic.BUILT_FOR_NUMPY_1, package=str(package))
    return Need("numpy", "<2", Origin.RULE, str(package), Cause.PYTHON_DEP_DRIFT, why=why)


def intent_of(entries: Iterable[Entry]) -> extras.Intent:
    """The kind of build that some of the user's requirements ask for."""
    return extras.read(need_from(entry.requirement, Origin.USER) for entry in entries if entry.requirement)


def collect(
    installed: Mapping[str, Dist],
    markers: Mapping[str, str],
    entries: Sequence[Entry] = (),
    incoming: Sequence[Dist] = (),
    forgiving: bool = False,
) -> Demands:
    """`incoming` is about to be installed.

    With `forgiving`, a package that the request does not need has no say in what it goes without already.
    """
    needs: list[Need] = []
    requested: list[Requirement] = []
    for entry in entries:
        if entry.requirement is None or entry.direct or not names.applies(entry.requirement, markers):
            continue
        by = entry.source if entry.of_project else ""
        need = need_from(entry.requirement, Origin.USER, by, installs=not entry.constraint)
        needs.append(need._replace(moved=entry.moved, why=entry.why))
        if not entry.ours and not entry.constraint:
            requested.append(entry.requirement)

    present = {**installed, **{dist.name: dist for dist in incoming}}
    in_force = dependents.active_extras(present, requested, markers)
    coming = {dist.name for dist in incoming} | dependents.reachable(present, requested, in_force, markers)
    neighbours = [dist for dist in present.values() if is_neighbour(dist)]
    forgiven: list[Need] = []
    bystanders = installed.keys() - coming if forgiving else set()
    for dist in neighbours:
        lines = [line for line in dist.requires if concerns_the_stack(line)]
        for wanted in names.active(lines, markers, in_force.get(dist.name, ())):
            installs = dist.name in coming and names.in_stack(names.normalise(wanted.name))
            need = need_from(wanted, Origin.NEIGHBOUR, _culprit(dist, present), installs)
            is_an_old_clash = need.name in installed and not names.admits(need.spec, installed[need.name].version)
            if is_an_old_clash and dist.name in bystanders:
                forgiven.append(need)
                need = need._replace(spec="")
            needs.append(need)
        if dist.for_numpy_1:
            needs.append(numpy_1_for(dist)._replace(origin=Origin.NEIGHBOUR, installs=False))
    if releases.METAL in present or any(names.normalise(wanted.name) == releases.METAL for wanted in requested):
        needs += _CAPS_OF_METAL

    on_jax = tuple(need for need in needs if names.is_jax(need.name))
    ties = (*_ties_by_build(neighbours), *_ties_by_name(needs), *_ties_by_extra(on_jax))
    ties = tuple(tie for tie in ties if not _is_broken_already(tie, installed, bystanders))
    held = {need.name for need in needs if names.is_nvidia(need.name) and _keeps_installed(need)}
    return Demands(tuple(needs), on_jax, ties, dependents.with_dependencies(held, present), forgiven=tuple(forgiven))


def _is_broken_already(tie: CudaTie, installed: Mapping[str, Dist], bystanders: AbstractSet[str]) -> bool:
    """Whether it is of a bystander that lives beside a JAX for another CUDA major."""
    if names.required_name(tie.blames or "") not in bystanders:
        return False
    backends = filter(None, (names.backend_of(dist.name, dist.version) for dist in installed.values()))
    majors = {backend.major for backend in backends if backend.accelerator is Accelerator.CUDA}
    return bool(majors) and tie.major not in majors


def without_repeats(demands: Demands, versions_of: Callable[[str], AbstractSet[str]]) -> Demands:
    """Of the many neighbours that may require one project, keep the first few, and any that rules out more than those.

    A search weighs every need for every option, and a refusal names every need that is broken.
    """
    groups: dict[tuple[object, ...], list[Need]] = {}
    for need in dict.fromkeys(demands.needs):
        if need.origin is Origin.NEIGHBOUR:
            groups.setdefault((need.name, need.extras, need.installs), []).append(need)
    idle: set[Need] = set()
    for group in groups.values():
        if len(group) > _ALWAYS_KEPT:
            idle.update(_idle_needs(group, versions_of(group[0].name)))
    if not idle:
        return demands
    needs = tuple(need for need in demands.needs if need not in idle)
    return demands._replace(
        needs=needs,
        on_jax=tuple(need for need in needs if names.is_jax(need.name)),
        repeats=tuple(need for need in demands.needs if need in idle),
    )


def _idle_needs(group: Sequence[Need], versions: AbstractSet[str]) -> Iterator[Need]:
    """Those that rule out nothing new. Up to a few that agree on a limit all count, so that each can be named."""
    objectors = dict.fromkeys(versions, 0)
    spent = {""}  # the specifiers with nothing left to rule out; most neighbours share a few
    for position, need in enumerate(group):
        ruled_out = []
        if need.spec not in spent:
            ruled_out = [version for version in objectors if not names.admits(need.spec, version)]
        if not ruled_out:
            spent.add(need.spec)
        if not ruled_out and position >= _ALWAYS_KEPT:
            yield need
        for version in ruled_out:
            objectors[version] += 1
            if objectors[version] == _ALWAYS_KEPT:
                del objectors[version]


def is_neighbour(dist: Package) -> bool:
    return not names.in_stack(dist.name) and not cuda.wheel_major(dist.name, dist.version)


def concerns_the_stack(line: str) -> bool:
    name = names.required_name(line)
    return names.in_stack(name) or names.is_nvidia(name) or name == rocm.METAPACKAGE


def _keeps_installed(need: Need) -> bool:
    """A user's constraint alone is no reason for a package to be there."""
    return need.installs or need.origin is Origin.NEIGHBOUR


def _culprit(dist: Dist, present: Mapping[str, Dist]) -> str:
    """NVIDIA's metapackage pins on behalf of whoever asked for it."""
    if dist.name == "cuda-toolkit":
        for other in present.values():
            if any(names.required_name(line) == dist.name and "[" in line for line in other.requires):
                return f"{other} (through cuda-toolkit)"
    return str(dist)


def ties_of(package: Package, needs: Sequence[Need]) -> list[CudaTie]:
    """Those of one neighbour."""
    on_jax = (need for need in needs if names.is_jax(need.name))
    return [*_ties_by_build([package]), *_ties_by_name(needs), *_ties_by_extra(on_jax)]


def _ties_by_build(neighbours: Iterable[Package]) -> Iterator[CudaTie]:
    """Builds such as torch 2.0.1+cu118 carry their libraries inside."""
    for dist in neighbours:
        tag = re.search(r"\+cu(\d\d)\d", dist.version)
        if tag:
            why = remark(Topic.BUILT_FOR_CUDA, by=str(dist), major=int(tag[1]))
            yield CudaTie(int(tag[1]), why, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, str(dist))


def _ties_by_name(needs: Iterable[Need]) -> Iterator[CudaTie]:
    """Requirements of a plugin, or of NVIDIA's wheels, whose name or version tells their CUDA major."""
    for need in filter(_keeps_installed, needs):
        major = names.plugin_major(need.name)
        if names.is_nvidia(need.name):
            floors = re.findall(r"(?:==|>=|~=)=?(\d+)", need.spec)
            major = cuda.wheel_major(need.name, next(iter(floors), ""))
        if not major:
            continue
        cause, blames = Cause.DUAL_CUDA_PLUGINS, None
        if need.origin is Origin.NEIGHBOUR:
            cause, blames = Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, need.by
        yield CudaTie(major, need, cause, blames, through_wheels=names.is_nvidia(need.name))


def _ties_by_extra(on_jax: Iterable[Need]) -> Iterator[CudaTie]:
    """Neighbours that ask for jax[cuda12] or the like."""
    for need in on_jax:
        if need.origin is Origin.NEIGHBOUR and need.extras:
            why = remark(Topic.NEEDS_EXTRA, by=need.by, name=need.name, extras=need.extras, spec=need.spec)
            for major in extras.read([need]).cuda_majors:
                yield CudaTie(major, why, Cause.DUAL_CUDA_PLUGINS, need.by)
