"""Give the planner what it needs, and read more for it until its plan rests on no guess that can be checked."""

from __future__ import annotations

import time
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from jaxfix.base.text import numbers
from jaxfix.candidates.inputs import Inputs
from jaxfix.compat import demands
from jaxfix.compat.overrides import Overrides
from jaxfix.environment import dists
from jaxfix.index import legacy
from jaxfix.index.repository import Repository
from jaxfix.libraries import measured
from jaxfix.model import libraries, names
from jaxfix.model.environment import Environment
from jaxfix.model.libraries import Hints, Lessons
from jaxfix.model.plan import Action, Plan, Target
from jaxfix.model.request import Entry
from jaxfix.model.stack import Libs
from jaxfix.pip.runner import Pip
from jaxfix.planner import planning
from jaxfix.planner.provider import PlaceNeeded
from jaxfix.system import process
from jaxfix.workflows import hashes, places, plan_warnings
from jaxfix.workflows.legacy_wheels import LegacyWheels
from jaxfix.workflows.task import Task

if TYPE_CHECKING:  # most plans need neither, and imports are most of their time
    from jaxfix.libraries.program import Program
    from jaxfix.workflows.code_fit import CodeFitter
    from jaxfix.workflows.library_names import NameReader

_MAX_ROUNDS_OF_NAMES = 24


class Proposal(NamedTuple):
    """A plan that is ready to be tried, with what it was made from."""

    plan: Plan
    inputs: Inputs
    repository: Repository
    pip: Pip
    lessons: Lessons
    code: Program | None = None
    hints: Hints = Hints()


class _MoreWasRead(Exception):
    """The search came to nothing, but there are now other releases to search."""


class Proposer:
    """Makes the plans for one task. What it has read for one plan serves the next."""

    def __init__(self, task: Task, repository: Repository, pip: Pip) -> None:
        self._task, self._repository, self._pip = task, repository, pip
        self._legacy = LegacyWheels(repository, task.fetching, pip.progress)
        self._ruled_out: set[str] = set()
        self._code = _program_in(task.request.code)
        inputs = _first_inputs(task, repository, self._code)
        repository.indexes.platform = inputs.platform
        if task.always_jax or any(names.is_jax(entry.name) for entry in inputs.request.wanted):
            for name in ("jax", "jaxlib", *names.NUMERIC):
                repository.in_background(partial(repository.releases, name))
        self._asked = places.read(inputs, repository, pip, known={} if task.known_places is None else task.known_places)

    def propose(self, lessons: Lessons, hints: Hints) -> Proposal:
        chosen = self._plan_with_patches(lessons, hints)
        if self._code and not self._asked.request.no_deps:
            replan = partial(self._plan_with_patches, lessons)
            chosen, hints = self._fitter.grant_wishes(chosen, hints, replan, partial(self._inputs, lessons))
        self._repository.check_denials()
        self._repository.settle()
        inputs = self._inputs(lessons, hints)
        if inputs.request.require_hashes and not chosen.relaxed:
            hashes.require(chosen, inputs.request.entries)
        about_libraries = self._names.warnings(chosen, inputs) if self._has_libraries(chosen) else ()
        chosen = plan_warnings.added_to(chosen, self._code, about_libraries, self._task.options)
        chosen = chosen._replace(reasons=(*chosen.reasons, *hints.reasons))
        return Proposal(chosen, inputs, self._repository, self._pip, lessons, self._code, hints)

    def blank(self) -> Proposal:
        """One with no packages, for a caller that knows the versions already."""
        plan = Plan(Target(self._asked.platform), None)
        return Proposal(plan, self._inputs(Lessons(), Hints()), self._repository, self._pip, Lessons())

    def _plan_with_patches(self, lessons: Lessons, hints: Hints) -> Plan:
        chosen = self._plan_on_facts(lessons, hints)
        for _ in range(_MAX_ROUNDS_OF_NAMES):
            patches = self._has_libraries(chosen) and self._names.patches(chosen, self._inputs(lessons, hints))
            if not patches:
                break
            self._asked = self._asked._replace(patches=(*self._asked.patches, *patches))
            chosen = self._plan_on_facts(lessons, hints)
        return chosen

    def _plan_on_facts(self, lessons: Lessons, hints: Hints) -> Plan:
        while True:
            try:
                chosen = planning.plan(self._inputs(lessons, hints), self._task.always_jax, self._read_more)
            except PlaceNeeded as signal:
                self._asked = places.with_place_of(signal.need, self._asked, self._repository, self._pip)
            except _MoreWasRead:
                continue
            else:
                steps = (self._read_the_binaries, self._read_the_sources_of_what_stays)
                of_legacy = (self._legacy.read_the_page_for, self._legacy.correct_the_requirements)
                if not any(has_learnt(chosen) for has_learnt in (*steps, *of_legacy)):
                    return chosen

    def _read_the_sources_of_what_stays(self, chosen: Plan) -> bool:
        """Rule out an installed release that its own source lacks, since it came from elsewhere. Say if any was."""
        repository, installed = self._repository, self._asked.environment.dists
        if not repository.sources.routes or repository.is_closed or repository.sources.offline:
            return False
        kept = [pin for pin in chosen.packages if pin.action is Action.KEEP and not names.in_stack(pin.name)]
        kept = [pin for pin in kept if not pin.place and not installed[pin.name].immovable]
        answers = process.in_parallel(lambda pin: repository.is_from_elsewhere(pin.name, pin.version), kept)
        lines = [f"{pin.name}!={pin.version}" for pin, is_foreign in zip(kept, answers) if is_foreign]
        fresh = [entry for entry in map(Entry.implying, lines) if entry.text not in self._ruled_out]
        self._ruled_out.update(lines)
        self._asked = self._asked.also_asking(entry._replace(constraint=True) for entry in fresh)
        return bool(fresh)

    def _read_the_binaries(self, chosen: Plan) -> bool:
        """Where NumPy 2 would replace NumPy 1, mark the installed packages that it would break. Say if any are new."""
        numpy = next((pin for pin in chosen.changes if pin.name == "numpy"), None)
        if not numpy or not numpy.previous or not numbers(numpy.previous) < (2,) <= numbers(numpy.version):
            return False
        from jaxfix.environment.numpy_abi import is_built_for_numpy_1

        environment = self._asked.environment
        unmarked = (dist for dist in environment.dists.values() if demands.is_neighbour(dist) and not dist.for_numpy_1)
        marked = {dist.name: dist._replace(for_numpy_1=True) for dist in unmarked if is_built_for_numpy_1(dist)}
        self._asked = self._asked._replace(environment=environment._replace(dists={**environment.dists, **marked}))
        return bool(marked)

    def _read_more(self) -> None:
        """Before a refusal, read what is left that might lift it."""
        self._repository.check_denials()
        if self._legacy.read_the_users_page() or self._repository.has_changed_since_cached():
            raise _MoreWasRead

    def _inputs(self, lessons: Lessons, hints: Hints) -> Inputs:
        inputs = self._asked.with_hints(hints).also_asking(lessons.requirements)
        inputs = inputs._replace(patches=(*inputs.patches, *lessons.patches))
        if lessons.pip_libraries:
            inputs = inputs.asking(inputs.request._replace(libs=Libs.PIP))
        if self._repository.legacy_page.location is None:
            inputs = inputs._replace(out_of_reach=legacy.bundled())
        return inputs

    def _has_libraries(self, chosen: Plan) -> bool:
        if self._asked.request.no_deps or not (chosen.backend or self._asked.environment.has_jax):
            return False
        present = [pin.dist for pin in chosen.packages]
        if any(pin.name == "jax" for pin in chosen.changes):
            present += self._asked.environment.dists.values()
        return any(map(libraries.is_library, present))

    @cached_property
    def _fitter(self) -> CodeFitter:
        from jaxfix.workflows.code_fit import CodeFitter

        assert self._code
        return CodeFitter(self._code, self._repository, self._task.environment, self._pip.progress)

    @cached_property
    def _names(self) -> NameReader:
        from jaxfix.workflows.library_names import NameReader

        return NameReader(self._repository, self._pip.progress)


def _program_in(paths: tuple[str, ...]) -> Program | None:
    if not paths:
        return None
    from jaxfix.libraries.program import Program

    return Program(paths)


def _first_inputs(task: Task, repository: Repository, code: Program | None) -> Inputs:
    request = task.request
    if not request.wanted and not task.options.has_files:
        request = request._replace(entries=(*request.entries, Entry.of("jax")))
    inputs = Inputs(task.machines, _with_origins(task.destination), request, repository, clock=time.monotonic)
    inputs = _with_overrides(inputs)
    has_a_library = any(map(libraries.is_library, task.destination.dists.values()))
    if has_a_library or not all(entry.ours for entry in request.entries):
        inputs = inputs._replace(patches=tuple(measured.bundled().patches()))
    if code and code.places:
        from jaxfix.libraries import program_fit

        inputs = inputs._replace(needs_of_code=program_fit.needs(code))
    return inputs._replace(is_for_elsewhere=not task.environment.platform.stands_for(inputs.platform))


def _with_overrides(inputs: Inputs) -> Inputs:
    if not any(entry.overrides for entry in inputs.request.entries):
        return inputs
    overrides = Overrides.of(inputs.request.entries, inputs.platform.markers())
    installed = {name: overrides.applied_to(dist) for name, dist in inputs.environment.dists.items()}
    inputs = inputs.asking(inputs.request._replace(entries=overrides.applied_to_request(inputs.request.entries)))
    return inputs._replace(overrides=overrides, environment=inputs.environment._replace(dists=installed))


def _with_origins(environment: Environment) -> Environment:
    """Say which packages no release of an index can stand in for."""
    found = dict(environment.dists)
    for name, dist in found.items():
        if dist.info and (dist.inherited or dists.is_from_a_place(dist) or dists.is_condas(dist)):
            is_a_project = dists.is_from_a_place(dist) and not dists.is_condas(dist)
            found[name] = dist._replace(immovable=True, from_place=is_a_project, from_folder=dists.is_users_own(dist))
    return environment._replace(dists=found)
