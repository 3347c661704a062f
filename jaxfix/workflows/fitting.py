"""Make the libraries and jax fit each other: move an unpinned library first, then jax, and only then refuse."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

from jaxfix import planner
from jaxfix.base.text import numbers, public
from jaxfix.compat import dependents
from jaxfix.environment import dists
from jaxfix.libraries import measured
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import JaxfixError
from jaxfix.model.libraries import JaxLimit
from jaxfix.model.plan import PipChoice, Plan
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.choose import best_option
from jaxfix.planner.records import Inputs, Option
from jaxfix.planner.target import platform_of
from jaxfix.rules.ecosystem import FIRST_JAX_WITHOUT_SCIPY
from jaxfix.workflows import library_bounds, resolving
from jaxfix.workflows.evidence import Evidence

_MAX_ROUNDS = 8


class Fitted(NamedTuple):
    """A stack, and the other packages that were chosen for it."""

    plan: Plan
    choices: Sequence[PipChoice]


class Fitter:
    """Goes to and fro between the planner and pip until the libraries fit the jax, or nothing more can move.

    A library that has no release for some jax is *settled*. What it needs then becomes a limit for the planner.
    """

    def __init__(self, inputs: Inputs, pip: Pip, evidence: Evidence, for_pip: Sequence[Entry]) -> None:
        self._inputs, self._pip, self._evidence, self._for_pip = inputs, pip, evidence, for_pip
        self._markers = platform_of(inputs).markers()
        self._wanted = [entry.requirement for entry in for_pip if entry.requirement]
        self._choices: Sequence[PipChoice] = ()
        self._settled: dict[str, list[JaxLimit]] = {}  # by name and version, which outlast a round
        self._moved: dict[str, dict[str, str]] = {}  # a jax -> a library -> the releases to take for that jax
        self._asked: set[tuple[str, ...]] = set()

    def fit(self, choices: Sequence[PipChoice]) -> Fitted:
        """`choices` is pip's first answer."""
        self._take(choices)
        if not self._pip.options.no_deps:
            for _ in range(_MAX_ROUNDS):
                if not self._improve():
                    break
        return Fitted(self._plan(), self._choices)

    def _take(self, choices: Sequence[PipChoice]) -> None:
        self._choices = choices
        self._evidence.note(choices)
        self._present = {**self._inputs.environment.dists, **{choice.dist.name: choice.dist for choice in choices}}
        self._named = {entry.name for entry in self._for_pip if entry.name and not entry.implied}
        self._named |= {choice.dist.name for choice in choices if choice.requested and choice.place}
        self._brought = {choice.dist.name for choice in choices}
        self._brought |= dependents.reachable(self._present, self._wanted, {}, self._markers)

    def _improve(self) -> bool:
        """One round. False means that there is nothing left to try."""
        option, is_ready = self._target()
        if option is None:
            return False
        jax = public(option.jax.version)
        unfit = [library for library in self._concerned(jax) if self._unheeded(library, jax)]
        moving = {library: self._replacement(library, jax) for library in unfit}
        stuck = [library for library, releases in moving.items() if not releases]
        if stuck:
            self._settle(stuck, jax)
            return True
        if is_ready and not moving:
            return False
        if not self._ask_for(option, moving):
            # One that another package holds must not keep the rest from moving.
            held = [library for library in moving if not self._ask_for(option, {library: moving[library]})]
            self._settle(held, jax)
            return bool(moving)
        return True

    def _settle(self, stuck: Sequence[Dist], jax: str) -> None:
        for library in stuck:
            self._settled.setdefault(str(library), []).extend(self._unheeded(library, jax))

    def _unheeded(self, library: Dist, jax: str) -> list[JaxLimit]:
        return [limit for limit in self._limits(library, jax) if limit not in self._settled.get(str(library), ())]

    def _limits(self, library: Dist, jax: str) -> list[JaxLimit]:
        return self._evidence.limits(library, jax, library.name in self._named)

    def _concerned(self, jax: str) -> Iterator[Dist]:
        """The libraries that were asked for, and the others too if jax changes under them."""
        before = self._inputs.environment.dists.get("jax")
        for dist in self._present.values():
            if dist.name not in self._brought:
                is_disturbed = before is None or public(before.version) != jax
                if not is_disturbed or dist.inherited or not libraries.is_library(dist):
                    continue
                if before and self._limits(dist, public(before.version)):  # this install is not what breaks it
                    continue
            if self._evidence.uses_jax(dist, dist.name in self._named):
                yield dist

    def _limited(self) -> Inputs:
        """The inputs, with what the settled libraries need."""
        found = [limit for dist in self._present.values() for limit in self._settled.get(str(dist), ())]
        return self._inputs._replace(library_limits=tuple(dict.fromkeys((*self._inputs.library_limits, *found))))

    def _target(self) -> tuple[Option | None, bool]:
        """The jax to aim at, and whether it goes with pip's present choices."""
        inputs = self._limited()
        option = best_option(neighbours.with_choices(inputs, self._choices))
        if option and all(names.admits(limit.spec, public(option.jax.version)) for limit in inputs.library_limits):
            return option, True
        # pip chose for a jax that cannot be had. Look for one as if the libraries that can move asked nothing.
        movable = {dist.name for dist in self._present.values() if self._can_move(dist, inputs)}
        other = neighbours.best_without(movable, inputs, self._choices, self._for_pip)
        if option and (other is None or other.jax.version == option.jax.version):
            return option, True
        return other, False

    def _can_move(self, dist: Dist, inputs: Inputs) -> bool:
        """What an installed library declares gives way to another library, and to nothing else unless it is named."""
        if not libraries.is_library(dist) or self._is_from_a_place(dist):
            return False
        is_pinned = not names.operators(self._pins(dist.name)).isdisjoint(("==", "==="))
        return not is_pinned and (dist.name in self._brought or bool(inputs.library_limits))

    def _is_from_a_place(self, dist: Dist) -> bool:
        if dist.info and dist == self._inputs.environment.dists.get(dist.name):
            return dist.inherited or dists.is_from_a_place(dist)
        return any(choice.place and choice.dist == dist for choice in self._choices)

    def _pins(self, name: str) -> str:
        """What the user, and the installed packages that are no libraries, ask of a library."""
        staying = (dist for dist in self._inputs.environment.dists.values() if dist.name not in self._brought)
        fixed = (dist for dist in staying if not libraries.is_library(dist) or self._is_from_a_place(dist))
        specs = [library_bounds.users_spec(self._inputs, name), *dependents.specs_on(name, fixed, self._markers)]
        return ",".join(filter(None, specs))

    def _replacement(self, library: Dist, jax: str) -> str:
        if self._is_from_a_place(library) or self._pip.options.require_hashes:
            return ""
        before = self._inputs.environment.dists.get("jax")
        jax_stays = before is not None and public(before.version) == jax
        is_named = library.name in self._named
        return self._evidence.replacement(library, jax, self._pins(library.name), is_named, jax_stays)

    def _ask_for(self, option: Option, moving: Mapping[Dist, str]) -> bool:
        """Let pip choose again for exactly this jax. False if it cannot, or has been asked the same before."""
        jax, installed = public(option.jax.version), self._inputs.environment.dists
        moved = {**self._moved.get(jax, {}), **{library.name: releases for library, releases in moving.items()}}
        limited = self._limited()
        reopened = sorted(
            name
            for name, dist in installed.items()
            if name in moved or (self._can_move(dist, limited) and libraries.declares_against(dist, jax, self._markers))
        )
        limits = [
            *neighbours.exact_limits(option),
            *library_bounds.for_exact_jax(self._inputs, jax, self._choices),
            *(name + releases for name, releases in moved.items()),
            *(name + self._pins(name) for name in reopened),
        ]
        if (
            self._pip.options.require_hashes
            or tuple(limits) in self._asked
            or not (self._for_pip or reopened or self._pip.options.has_groups)
        ):
            return False
        self._asked.add(tuple(limits))
        self._pip.progress.step(f"Choosing the libraries again, for jax {jax}")
        try:
            self._take(resolving.ask(self._inputs, self._pip, [*self._for_pip, *map(Entry.implying, reopened)], limits))
        except JaxfixError:
            return False
        self._moved[jax] = moved
        return True

    def _plan(self) -> Plan:
        inputs = neighbours.with_choices(self._limited(), self._choices, self._pip.options.no_deps)
        plan = planner.plan(inputs)
        if self._pip.options.no_deps:
            return plan
        jax = public(plan.pins["jax"])
        concerned = list(self._concerned(jax))
        unmet = [limit for library in concerned for limit in self._unheeded(library, jax)]
        if unmet:  # the rounds ran out
            inputs = inputs._replace(library_limits=(*inputs.library_limits, *unmet))
            plan = planner.plan(inputs)
            jax = public(plan.pins["jax"])
        if concerned and self._lacks_scipy(plan) and not self._pip.options.require_hashes:
            plan = planner.plan(inputs.also_asking([Entry.of("scipy")]))
            plan = plan._replace(reasons=(*plan.reasons, remark(Topic.SCIPY_ADDED, jax=jax)))
        stray = (library for library in concerned if not self._limits(library, jax))
        warnings = [said for each in stray for said in self._evidence.warnings(each, jax, each.name in self._named)]
        return plan._replace(
            library_pins=tuple(f"{dist.name}=={dist.version}" for dist in concerned if self._can_be_pinned(dist)),
            reasons=(*plan.reasons, *self._reasons(concerned, jax)),
            warnings=(*plan.warnings, *warnings),
        )

    def _can_be_pinned(self, dist: Dist) -> bool:
        return not self._is_from_a_place(dist) and not (self._pip.options.only_deps and dist.name in self._named)

    def _lacks_scipy(self, plan: Plan) -> bool:
        if "scipy" in plan.pins or "scipy" in self._present or "scipy" not in self._inputs.listing.projects:
            return False
        return numbers(plan.pins["jax"]) >= FIRST_JAX_WITHOUT_SCIPY

    def _reasons(self, concerned: Sequence[Dist], jax: str) -> Iterator[Remark]:
        table, installed = measured.bundled(), self._inputs.environment.dists
        chosen = [dist for dist in concerned if dist != installed.get(dist.name)]
        held = []
        for dist in chosen:
            bound = self._moved.get(jax, {}).get(dist.name) or table.none_too_new(dist.name, jax)
            if "<=" in names.operators(bound) and not self._pins(dist.name):
                held.append(dist.name)
        if held:
            yield remark(Topic.LIBRARIES_HELD, names=tuple(sorted(held)), jax=jax)
        reached = dependents.reachable(self._present, self._wanted, {}, self._markers)
        unasked = [str(installed[dist.name]) for dist in chosen if dist.name in installed and dist.name not in reached]
        if unasked:
            yield remark(Topic.LIBRARIES_MOVED, libraries=tuple(unasked), jax=jax)
