"""Decide which libraries and other packages a smoke test tries, and which of them must fit for it to pass."""

from __future__ import annotations

from typing import AbstractSet, Iterable, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.compat import demands, dependents
from jaxfix.environment import dists
from jaxfix.libraries import measured
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.request import Request
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES

_SECONDS_FOR_BYSTANDERS = 20
_MOST_IN_DOUBT = 3


class Scope(NamedTuple):
    """The packages of one smoke test. Those that do not use jax count as libraries here, and are only imported."""

    libraries: tuple[Dist, ...] = ()  # the most important first
    asked: AbstractSet[str] = frozenset()  # these are tried however long it takes
    worked_before: AbstractSet[str] = frozenset()
    seconds: float | None = None  # after which no other library is begun
    untouched: tuple[Dist, ...] = ()
    users_own: tuple[Dist, ...] = ()
    changed: AbstractSet[str] = frozenset()

    @property
    def must_fit(self) -> AbstractSet[str]:
        return self.asked | self.worked_before


def of_everything(environment: Environment) -> Scope:
    """For `verify` and `doctor`, which are asked about the whole environment."""
    found = _libraries_in(environment)
    return _scope(found, {library.name for library in found}, environment)


def of_install(
    environment: Environment,
    request: Request,
    changed: AbstractSet[str],
    named: Mapping[str, Sequence[str]] = {},
    worked_before: AbstractSet[str] = frozenset(),
) -> Scope:
    """The packages that were `named`, with their extras, or have `worked_before`.

    Also the libraries that came or rest on a change. With no change, it is a few that may not fit jax.
    """
    found, markers = _libraries_in(environment), environment.platform.markers()
    asked = _with_those_that_they_stand_for(named, environment)
    if found:
        wanted = [entry.requirement for entry in request.wanted if entry.requirement]
        extras = dependents.active_extras(environment.dists, wanted, markers)
        brought = dependents.reachable(environment.dists, wanted, extras, markers) | changed
        asked |= {library.name for library in found if library.name in brought}
    touched = [library for library in found if library.name in asked or _rests_on(library, changed, environment)]
    if not changed:
        touched += _in_doubt([library for library in found if library not in touched], environment)
    others = _others_among(asked | worked_before, environment)
    scope = _scope([*touched, *others], asked, environment)
    untouched = tuple(library for library in found if library not in touched)
    return scope._replace(
        seconds=_SECONDS_FOR_BYSTANDERS, untouched=untouched, worked_before=worked_before, changed=changed
    )


def _in_doubt(found: Sequence[Dist], environment: Environment) -> list[Dist]:
    """Those that need jax, and that the measured table does not show to work with it. Known misfits come first."""
    markers, jax = environment.platform.markers(), environment.dists.get("jax")
    users = [library for library in found if libraries.depends_on_jax(library, markers)]
    if not users or jax is None:
        return []
    spans = {library: measured.bundled().span(library) for library in users}
    doubtful = (library for library, span in spans.items() if not (span and span.covers(jax.version)))
    return sorted(doubtful, key=lambda library: spans[library] is None)[:_MOST_IN_DOUBT]


def of_bystanders(environment: Environment, changing: AbstractSet[str]) -> Scope:
    """Before an install: the packages that it might break. A library that changes must fit in any case."""
    staying = (library for library in _libraries_in(environment) if library.name not in changing)
    at_risk = [library for library in staying if _rests_on(library, changing, environment)]
    moving = environment.dists.keys() & changing
    if moving:
        resting = dependents.resting_on(moving, environment.dists, environment.platform.markers())
        at_risk += _others_among(resting, environment)
    return _scope(at_risk, frozenset(), environment)


def _with_those_that_they_stand_for(named: Mapping[str, Sequence[str]], environment: Environment) -> set[str]:
    """An extra asks for packages, and so does a project of the user's own, which is not run itself."""
    found, markers = set(named), environment.platform.markers()
    for dist in (environment.dists[name] for name in named if name in environment.dists):
        is_own = dists.is_users_own(dist)
        if is_own or (named[dist.name] and demands.is_neighbour(dist)):
            always = [] if is_own else names.active(dist.requires, markers)
            required = names.active(dist.requires, markers, named[dist.name])
            found.update(names.normalise(wanted.name) for wanted in required if wanted not in always)
    return found


def _others_among(chosen: AbstractSet[str], environment: Environment) -> list[Dist]:
    """The stack and the plugins have a test of their own."""
    present = (environment.dists[name] for name in environment.dists.keys() & chosen)
    neighbours = (dist for dist in present if demands.is_neighbour(dist) and not names.is_foreign_plugin(dist.name))
    return [dist for dist in neighbours if not libraries.is_library(dist)]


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
