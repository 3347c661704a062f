"""What a search among the options ends with: a choice, and why each of the others lost."""

from __future__ import annotations

from functools import cached_property
from typing import Iterable, Mapping, NamedTuple, Set, Tuple

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.model.needs import Distance, Need, Objection
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.rules.causes import Cause

Told = Set[Tuple[Cause, Distance]]  # the kinds of objection that have been given, so that none is given twice


class Resolution(NamedTuple):
    """Every package that a request needs beside one option."""

    releases: tuple[Release, ...]  # each with its requirements
    extras: Mapping[str, set[str]]  # those in force, by project
    needs: tuple[Need, ...]  # all that bound them, preferences last
    unresolved: tuple[Need, ...]  # requirements of which nothing is known offline
    objections: tuple[Objection, ...] = ()  # limits that were waived, and preferences that yielded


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
    impasse: Objection | None = None  # why the request cannot be met with any jax, or with none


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
