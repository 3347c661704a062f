"""Walk the options from best to worst, and keep the first that gives up least."""

from __future__ import annotations

from functools import cached_property
from itertools import chain
from typing import Iterable, NamedTuple, Sequence

from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Target
from jaxfix.model.request import Request
from jaxfix.planner import limits
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.options import OptionLister
from jaxfix.planner.records import Inputs, Option
from jaxfix.planner.resolve import Resolution, Unresolvable, resolve
from jaxfix.planner.target import candidates, platform_of
from jaxfix.rules.causes import Cause


class Cost(NamedTuple):
    """What an option gives up. Costs compare in this order: one broken limit outweighs any number of preferences."""

    limits_waived: int = 0
    names_lacking: int = 0  # for the user's own code
    preferences_yielded: int = 0


class Choice(NamedTuple):
    """An option that can work, with its dependencies."""

    option: Option
    resolution: Resolution
    objections: tuple[Objection, ...]  # those that it goes ahead in spite of
    cost: Cost
    kept: bool  # its jax is the installed one


class Rejection:
    """An option that cannot work, or that lost to a better one.

    One objection is enough to reject it. The others are worked out only if it is one of the few that get explained.
    """

    def __init__(self, option: Option, objections: Iterable[Objection], reached_resolver: bool = False) -> None:
        self.option = option
        self.reached_resolver = reached_resolver  # it passed every check but the resolver's
        self._objections = objections

    @cached_property
    def objections(self) -> tuple[Objection, ...]:
        return tuple(dict.fromkeys(self._objections))


class Outcome(NamedTuple):
    """The result of a search, with all that is needed to explain it."""

    target: Target
    finder: ReleaseFinder
    choice: Choice | None
    rejections: tuple[Rejection, ...]
    passed_over: tuple[Outcome, ...] = ()  # the searches for optional targets that came to nothing


def choose(inputs: Inputs) -> Outcome:
    platform = platform_of(inputs)
    finder = ReleaseFinder(inputs, platform, inputs.demands(platform.markers()))
    passed_over: list[Outcome] = []
    for target in candidates(inputs, platform, finder.demands):
        target = target._replace(passed_over=tuple(each.target.accelerator for each in passed_over))
        outcome = Outcome(target, finder, None, ())
        if not target.obstacle:
            outcome = choose_for(target, finder)
        if outcome.choice or not target.optional:
            break
        passed_over.append(outcome)
    if not outcome.target.is_accelerated:
        for unserved in passed_over:
            if unserved.target.installed and _works_as_it_stands(unserved.target, inputs):
                return unserved  # the CPU build would cost the user an accelerator, so they must ask for it
    return outcome._replace(passed_over=tuple(passed_over))


def _works_as_it_stands(target: Target, inputs: Inputs) -> bool:
    """Whether a build of this kind has its hardware, and a command that asked for nothing would keep all of it."""
    if not any(target.accelerator in machine.accelerators for machine in inputs.machines):
        return False
    bare = inputs._replace(request=Request(allow=inputs.request.allow), incoming=(), library_limits=())
    finder = ReleaseFinder(bare, target.platform, bare.demands(target.platform.markers()))
    choice = choose_for(target._replace(libs=None), finder).choice
    if choice is None:
        return False
    libtpu = [release for release in choice.resolution.releases if names.is_libtpu(release.name)]
    return all(map(finder.is_installed, (*choice.option.releases, *libtpu)))


def choose_for(target: Target, finder: ReleaseFinder) -> Outcome:
    search = _Search(target, finder)
    options = OptionLister(finder, target)
    search.walk(options.installed(), keeping=True)
    search.walk(options.paired())
    if search.best is None:
        search.walk(options.unpaired())
    return Outcome(target, finder, search.best, tuple(search.rejections))


def best_option(inputs: Inputs) -> Option | None:
    """What would be chosen, for a caller that needs no reasons."""
    try:
        choice = choose(inputs).choice
    except JaxfixError:
        return None
    if choice is None:
        return None
    return choice.option


def binds(objection: Objection, inputs: Inputs) -> bool:
    waived = objection.waivable and objection.cause in inputs.request.allow
    return objection.hard and not waived


def nearest(rejections: Iterable[Rejection]) -> Rejection | None:
    """The option that came closest to working; among equals, the one that was preferred."""
    return min((rejection for rejection in rejections if rejection.objections), key=_remoteness, default=None)


def _remoteness(rejection: Rejection) -> tuple[int, ...]:
    option, objections = rejection.option, rejection.objections
    causes = {objection.cause for objection in objections}
    distance = 0
    if not rejection.reached_resolver:
        distance = max(objection.distance for objection in objections)
    effort = sum(objection.effort for objection in objections)
    if causes == {Cause.DRIVER_TOO_OLD}:  # the oldest major asks the smallest upgrade
        effort = option.backend.major or 0
    blames_nobody = not any(objection.blames for objection in objections)
    return not option.paired, not rejection.reached_resolver, distance, len(causes), blames_nobody, effort


class _Search:
    """Keeps the best option so far, and why each of the others lost."""

    def __init__(self, target: Target, finder: ReleaseFinder) -> None:
        self._target, self._finder = target, finder
        self.best: Choice | None = None
        self.rejections: list[Rejection] = []

    @property
    def _finished(self) -> bool:
        return self.best is not None and self.best.cost == Cost()

    def walk(self, options: Iterable[Option], keeping: bool = False) -> None:
        if self._finished:
            return
        for option in options:
            self._consider(option, keeping)
            if self._finished:
                return

    def _binds(self, objection: Objection) -> bool:
        return binds(objection, self._finder.inputs)

    def _consider(self, option: Option, keeping: bool) -> None:
        found: list[Objection] = []
        unchecked = limits.objections(option, self._target, self._finder)
        for objection in unchecked:
            if self._binds(objection):
                self.rejections.append(Rejection(option, chain([objection], filter(self._binds, unchecked))))
                return
            found.append(objection)
        found = list(dict.fromkeys(found))
        settled = keeping and all(map(self._finder.is_installed, option.releases))
        if self.best and _cost(found, settled) >= self.best.cost:
            self.rejections.append(Rejection(option, found))
            return
        try:
            resolution = resolve(option, self._target, self._finder)
        except Unresolvable as failure:
            self.rejections.append(Rejection(option, [failure.objection], reached_resolver=True))
            return
        found += resolution.objections
        choice = Choice(option, resolution, tuple(found), _cost(found, settled), keeping)
        if self.best is None:
            self.best = choice
        elif choice.cost < self.best.cost:
            self.rejections.append(Rejection(self.best.option, self.best.objections))
            self.best = choice


def _cost(objections: Sequence[Objection], settled: bool) -> Cost:
    waived = sum(objection.hard for objection in objections)
    unseating = sum(objection.unseats for objection in objections)
    if settled:  # what is installed stays if it can work, whatever would be preferred
        return Cost(waived, unseating)
    return Cost(waived, unseating, len(objections) - waived - unseating)
