"""Resolve every package of a request at once, with resolvelib, or say which requirements clash."""

from __future__ import annotations

import contextlib
from typing import Any, Iterable, Mapping, Sequence

import resolvelib
from resolvelib import resolvers

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Resolution
from jaxfix.model import names
from jaxfix.model.needs import Need, Objection, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release, Unbuildable
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import conflicts, requirements
from jaxfix.planner.provider import Candidate, Identifier, Provider
from jaxfix.planner.terms import CUDA_MAJOR, Outgrown, Terms, TermsOfOption
from jaxfix.rules.causes import Cause

_MAX_ROUNDS = 10_000


class Unresolvable(Exception):
    """No set of releases meets the requirements."""

    def __init__(self, objection: Objection, needs: Sequence[Need] = (), outgrown: bool = False) -> None:
        self.objection = objection
        self.needs = needs  # those that clash
        self.outgrown = outgrown  # a lenient resolution might succeed


def resolve(option: Option, target: Target, finder: ReleaseFinder, keeping: bool = False) -> Resolution:
    """Resolve with every bound; failing that, without conda's hold, then without the limits that --allow waives."""
    needs = requirements.of_option(option, target, finder)
    conda = requirements.held_by_conda(finder)
    attempts = [(needs, False)]
    if conda:
        attempts.insert(0, ([*needs, *conda], False))
    if finder.inputs.request.allow:
        attempts.append((needs, True))

    def attempt(needs: list[Need], waiving: bool) -> Resolution:
        terms = TermsOfOption(finder, needs, option, target, keeping, waiving)
        terms.wishes = requirements.wishes(option, target, finder)
        resolution = _solve(terms)
        return resolution._replace(objections=_given_up(resolution, terms, option, conda))

    for stricter in attempts[:-1]:
        with contextlib.suppress(Unresolvable):
            return attempt(*stricter)
    return attempt(*attempts[-1])


def resolve_alone(finder: ReleaseFinder, stops_at_jax: bool = False) -> Resolution:
    """The request as if there were no JAX. With `stops_at_jax`, a requirement of JAX raises NeedsJax."""
    return _solve(Terms(finder, _asked(finder), stops_at_jax))


def read_ahead(finder: ReleaseFinder) -> None:
    """Start on the index pages and the metadata that the request is likely to lead to."""
    terms = Terms(finder, _asked(finder))
    provider = Provider(finder, terms)
    for need in terms.roots:
        provider.read_ahead(need)


def _asked(finder: ReleaseFinder) -> list[Need]:
    """With what jaxfix knows that the installed packages need, and do not declare."""
    heeded = (need for need in finder.demands.needs if need.why and need.cause not in finder.inputs.request.allow)
    return [*(need for need in finder.demands.needs if need.origin is Origin.USER), *heeded]


class _Hopeless(Exception):
    """No release of something that was asked for can be had, so there is no use in going back further."""

    def __init__(self, need: Need) -> None:
        self.need = need


class _Rejections(resolvelib.BaseReporter):  # type: ignore[type-arg]
    """Keeps the first clash that each project ran into over each other one.

    A search ends among the oldest releases, and their trouble says less than that of the ones that were wanted.
    """

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self.first: dict[tuple[str, str], list[Need]] = {}
        self.latest: list[Need] = []

    def rejecting_candidate(self, criterion: Any, candidate: Candidate) -> None:
        needs = list(criterion.iter_requirement())
        self.latest = self.first.setdefault((candidate.release.name, needs[0].name), needs)
        self._provider.learn_from(candidate, needs[0].name)

    def resolving_conflicts(self, causes: object) -> None:
        need = self._provider.hopeless_root()
        if need:
            raise _Hopeless(need)

    def behind(self, causes: Sequence[Any]) -> list[Need]:
        name = causes[0].requirement.name
        causes = [cause for cause in causes if cause.requirement.name == name]
        parents = [cause.parent.release.name for cause in reversed(causes) if cause.parent]
        known = (self.first[parent, name] for parent in parents if (parent, name) in self.first)
        return next(known, [cause.requirement for cause in causes])


def _solve(terms: Terms) -> Resolution:
    provider = Provider(terms.finder, terms)
    rejections = _Rejections(provider)
    try:
        roots = provider.followed(terms.roots)
        # Not `Resolver`, whose pruning of the result can recurse for ever among the packages that were dropped.
        state = resolvers.Resolution(provider, rejections).resolve(roots, _MAX_ROUNDS)
    except resolvelib.ResolutionImpossible as failure:
        raise _clash(provider.root_of(rejections.behind(list(failure.causes))), terms) from None
    except _Hopeless as failure:
        raise _clash([failure.need], terms) from None
    except resolvelib.ResolutionTooDeep:
        why = remark(Topic.DOES_NOT_SETTLE)
        raise Unresolvable(Objection(Cause.WHEEL_NOT_RESOLVABLE, why, waivable=False)) from None
    except Outgrown as failure:
        raise _clash([failure.need], terms, outgrown=True) from None
    except Unbuildable as error:
        if any(name == error.project for name, _ in rejections.first):  # it was only met on the way back
            raise _clash(rejections.latest, terms) from None
        why = remark(Topic.RULE_BROKEN, why=error.message)
        raise Unresolvable(Objection(error.cause, why, waivable=False)) from None
    return _resolution(_reachable(roots, state.mapping, provider), terms, provider)


def _clash(causes: Sequence[Need], terms: Terms, outgrown: bool = False) -> Unresolvable:
    return Unresolvable(conflicts.explain(causes, terms), conflicts.fewest(causes, terms) or causes, outgrown)


def _reachable(roots: Iterable[Need], settled: Mapping[Identifier, Candidate], provider: Provider) -> list[Candidate]:
    found: dict[Identifier, Candidate] = {}
    queue = list(roots)
    for need in queue:
        identifier = provider.identify(need)
        if identifier not in found:
            found[identifier] = settled[identifier]
            queue += provider.get_dependencies(settled[identifier])
    return list(found.values())


def _resolution(candidates: Iterable[Candidate], terms: Terms, provider: Provider) -> Resolution:
    finder, needs = terms.finder, list(terms.needs)
    releases: list[Release] = []
    extras: dict[str, set[str]] = {}
    for release, wanted in candidates:
        needs += terms.needs_of(release, wanted)
        extras.setdefault(release.name, set()).update(wanted)
        if wanted or terms.is_fixed(release.name):
            continue
        if names.in_stack(release.name) or not finder.inputs.request.no_deps:
            release = release._replace(requires=finder.requirements(release))
            needs += finder.patched(release)
        releases.append(release)
    unresolved = tuple(need for need in needs if need.installs and not provider.knows(need))
    return Resolution(tuple(releases), extras, (*needs, *terms.wishes), unresolved)


def _given_up(
    resolution: Resolution, terms: TermsOfOption, option: Option, conda: Sequence[Need]
) -> tuple[Objection, ...]:
    """The limits that were waived, and the preferences that yielded."""
    chosen = {release.name: release.version for release in (*option.releases, *resolution.releases)}
    chosen.update({"jax": public(option.jax.version), CUDA_MAJOR: str(option.backend.major)})

    def is_broken(need: Need) -> bool:
        return need.name in chosen and not names.admits(need.spec, chosen[need.name])

    yielding = (need for need in resolution.needs if need not in terms.wishes and (terms.waives(need) or not need.hard))
    objections = [conflicts.broken(need) for need in yielding if is_broken(need)]
    for need in filter(is_broken, conda):
        objections.append(Objection(need.cause, remark(Topic.REPLACES_CONDAS, name=need.name), hard=False))
    return tuple(dict.fromkeys(objections))
