"""Decide which libraries a smoke test tries, and which of them must fit for it to pass."""

from __future__ import annotations

from typing import AbstractSet, Iterable, Iterator, NamedTuple, Sequence

from jaxfix.compat import dependents
from jaxfix.environment import dists
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.request import Request
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES

_SECONDS_FOR_BYSTANDERS = 20


class Scope(NamedTuple):
    """The libraries of one smoke test."""

    libraries: tuple[Dist, ...] = ()  # the most important first
    asked: AbstractSet[str] = frozenset()  # these are tried however long it takes
    worked_before: AbstractSet[str] = frozenset()
    seconds: float | None = None  # after which no other library is begun
    untouched: tuple[Dist, ...] = ()
    users_own: tuple[Dist, ...] = ()

    @property
    def must_fit(self) -> AbstractSet[str]:
        return self.asked | self.worked_before


def of_everything(environment: Environment) -> Scope:
    """For `verify` and `doctor`, which are asked about the whole environment."""
    found = _libraries_in(environment)
    return _scope(found, {library.name for library in found}, environment)


def of_install(environment: Environment, request: Request, changed: AbstractSet[str]) -> Scope:
    """The libraries that were asked for, and those that rest on something that changes. With no change, all."""
    found = _libraries_in(environment)
    if not found:
        return Scope()
    wanted = [entry.requirement for entry in request.wanted if entry.requirement]
    markers = environment.platform.markers()
    extras = dependents.active_extras(environment.dists, wanted, markers)
    brought = dependents.reachable(environment.dists, wanted, extras, markers) | changed
    touched = [library for library in found if library.name in brought or _rests_on(library, changed, environment)]
    scope = _scope(touched if changed else found, brought, environment)
    untouched = tuple(library for library in found if changed and library not in touched)
    return scope._replace(seconds=_SECONDS_FOR_BYSTANDERS, untouched=untouched)


def of_bystanders(environment: Environment, changing: AbstractSet[str]) -> Scope:
    """Before an install: the libraries that stay, and that it might break."""
    staying = (library for library in _libraries_in(environment) if library.name not in changing)
    at_risk = [library for library in staying if _rests_on(library, changing, environment)]
    scope = _scope(at_risk, frozenset(), environment)
    return scope._replace(seconds=_SECONDS_FOR_BYSTANDERS)


def _libraries_in(environment: Environment) -> list[Dist]:
    return list(filter(libraries.is_library, environment.dists.values()))


def _rests_on(library: Dist, changed: AbstractSet[str], environment: Environment) -> bool:
    if any(name in ("jax", "jaxlib", *names.NUMERIC) for name in changed):
        return True
    return not changed.isdisjoint(dependents.with_dependencies([library.name], environment.dists))


def _resting_on_own_code(found: Sequence[Dist], environment: Environment) -> Iterator[Dist]:
    """Those that are the user's own code, and those that would import it."""
    present, markers = environment.dists, environment.platform.markers()
    may_be_needed = dependents.with_dependencies((library.name for library in found), present)
    own = {name for name in may_be_needed & present.keys() if dists.is_users_own(present[name])}
    if own:
        for library in found:
            if own & dependents.reachable(present, names.active([library.name], markers), {}, markers):
                yield library


def _scope(found: Iterable[Dist], asked: AbstractSet[str], environment: Environment) -> Scope:
    in_order = sorted(found, key=lambda dist: (dist.name not in asked, dist.name not in KNOWN_LIBRARIES, dist.name))
    users_own = tuple(_resting_on_own_code(in_order, environment))
    tried = tuple(library for library in in_order if library not in users_own)
    return Scope(tried, frozenset(library.name for library in tried if library.name in asked), users_own=users_own)
