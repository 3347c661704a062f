"""Walk the options from best to worst, and keep the first that gives up least."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from jaxfix.planner import limits, needs, target
from jaxfix.planner.options import Options
from jaxfix.planner.records import Inputs, Objection, Option, Target
from jaxfix.planner.resolve import Resolution, Unresolvable, resolve
from jaxfix.planner.shelf import Shelf

_WAIVED = 100  # one broken limit outweighs any number of preferences


class Choice(NamedTuple):
    option: Option
    resolution: Resolution
    objections: tuple[Objection, ...]
    cost: int
    kept: bool


class Rejection(NamedTuple):
    option: Option
    objections: tuple[Objection, ...]
    resolved: bool = False  # it passed every check but the resolver's


class Outcome(NamedTuple):
    target: Target
    shelf: Shelf
    choice: Choice | None
    rejections: tuple[Rejection, ...]


def choose(inputs: Inputs) -> Outcome:
    platform = target.platform_of(inputs)
    demands = needs.collect(inputs, platform.markers())
    return choose_for(target.decide(inputs, platform, demands), Shelf(inputs, platform, demands))


def choose_for(target: Target, shelf: Shelf) -> Outcome:
    search = _Search(target, shelf)
    options = Options(search.shelf, search.target)
    search.walk(options.installed(), keeping=True)
    search.walk(options.paired())
    if search.best is None:
        search.walk(options.unpaired())
    return Outcome(search.target, search.shelf, search.best, tuple(search.rejections))


class _Search:
    def __init__(self, target: Target, shelf: Shelf) -> None:
        self.target, self.shelf = target, shelf
        self.best: Choice | None = None
        self.rejections: list[Rejection] = []

    def walk(self, options: Iterable[Option], keeping: bool = False) -> None:
        if not (self.best and self.best.cost == 0):
            for option in options:
                self._consider(option, keeping)
                if self.best and self.best.cost == 0:
                    return

    def _consider(self, option: Option, keeping: bool) -> None:
        allow = self.shelf.inputs.request.allow
        found = limits.objections(option, self.target, self.shelf)
        binding = tuple(o for o in found if o.hard and not (o.waivable and o.cause in allow))
        if binding:
            self.rejections.append(Rejection(option, binding))
            return
        # What is installed stays if it can work, whatever would be preferred.
        settled = keeping and all(map(self.shelf.is_installed, option.releases))
        if self.best and _cost(found, settled) >= self.best.cost:
            self.rejections.append(Rejection(option, tuple(found)))
            return
        try:
            resolution = resolve(option, self.target, self.shelf)
        except Unresolvable as failure:
            self.rejections.append(Rejection(option, (failure.objection,), resolved=True))
            return
        found += resolution.objections
        choice = Choice(option, resolution, tuple(found), _cost(found, settled), keeping)
        if self.best is None or choice.cost < self.best.cost:
            if self.best:
                self.rejections.append(Rejection(self.best.option, self.best.objections))
            self.best = choice


def _cost(objections: list[Objection], settled: bool) -> int:
    waived = _WAIVED * sum(objection.hard for objection in objections)
    return waived if settled else waived + sum(not objection.hard for objection in objections)
