"""Resolve one option's dependencies with resolvelib, or say which requirements clash."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple, Sequence

import resolvelib

from jaxfix.model import names
from jaxfix.model.needs import Need, Objection, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import requirements
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.provider import Provider
from jaxfix.planner.records import Option
from jaxfix.rules.causes import Cause

_MAX_ROUNDS = 5000
_ORDER_OF_BLAME = (Origin.NEIGHBOUR, Origin.RULE, Origin.DECLARED, Origin.USER)


class Resolution(NamedTuple):
    """The dependencies of one option."""

    releases: tuple[Release, ...]
    needs: tuple[Need, ...]  # all that bound them, preferences last
    unpinned: tuple[Need, ...]  # requirements that the index does not cover
    objections: tuple[Objection, ...] = ()  # limits that were waived, and preferences that yielded


class Unresolvable(Exception):
    """No set of dependencies meets the requirements."""

    def __init__(self, objection: Objection) -> None:
        self.objection = objection


def resolve(option: Option, target: Target, finder: ReleaseFinder) -> Resolution:
    """Resolve with every bound; failing that, without conda's hold, then without the limits that --allow waives."""
    needs = requirements.of_option(option, target, finder)
    conda = requirements.held_by_conda(finder)
    allow = finder.inputs.request.allow
    waived = [need for need in needs if need.cause in allow and need.origin is not Origin.USER]
    attempts = [needs]
    if conda:
        attempts.insert(0, needs + conda)
    if waived:
        attempts.append(_without_versions(waived, needs))
    resolution = _first_solution(attempts, option, target, finder)

    chosen = {release.name: release.version for release in resolution.releases}

    def is_broken(need: Need) -> bool:
        return need.name in chosen and not names.admits(need.spec, chosen[need.name])

    objections = []
    for need in filter(is_broken, waived):
        objections.append(Objection(need.cause, remark(Topic.NEED_BROKEN, need=need), basis=need.basis))
    for need in filter(is_broken, conda):
        objections.append(Objection(need.cause, remark(Topic.REPLACES_CONDAS, name=need.name), hard=False))
    return resolution._replace(objections=tuple(objections))


def _without_versions(waived: Sequence[Need], needs: Sequence[Need]) -> list[Need]:
    loosened = {need: need._replace(spec="") for need in waived}
    return [loosened.get(need, need) for need in needs]


def _first_solution(
    attempts: Sequence[list[Need]], option: Option, target: Target, finder: ReleaseFinder
) -> Resolution:
    *stricter, loosest = attempts
    for needs in stricter:
        try:
            return _solve(Provider(finder, option, target, needs), needs)
        except Unresolvable:
            continue
    return _solve(Provider(finder, option, target, loosest), loosest)


def _solve(provider: Provider, needs: list[Need]) -> Resolution:
    roots = [need for need in needs if need.installs and provider.knows(need)]
    resolver = resolvelib.Resolver(provider, resolvelib.BaseReporter())
    try:
        result = resolver.resolve(roots, max_rounds=_MAX_ROUNDS)
    except resolvelib.ResolutionImpossible as failure:
        raise Unresolvable(_explain(provider, [cause.requirement for cause in failure.causes], roots)) from None
    except resolvelib.ResolutionTooDeep:
        raise Unresolvable(Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.DOES_NOT_SETTLE))) from None
    candidates = result.mapping.values()
    needs = needs + [need for candidate in candidates for need in provider.needs_of(candidate)]
    return Resolution(
        releases=tuple(candidate.release for candidate in candidates if not candidate.extras),
        needs=(*needs, *provider.wishes),
        unpinned=tuple(need for need in needs if need.installs and not provider.knows(need)),
    )


def _explain(provider: Provider, causes: list[Need], roots: list[Need]) -> Objection:
    """The fewest needs that cannot hold together, and whom to blame."""
    name = causes[-1].name
    involved = dict.fromkeys((*roots, *causes, *provider.constraints.get(name, ())))
    needs = [need for need in involved if need.name == name]

    if any(map(provider.finder.usable, provider.matching(name, needs))):
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.NOTHING_FITS, name=name), waivable=False)
    needs = _fewest_that_rule_out_all(provider, name, needs)
    unusable = provider.matching(name, needs)
    if unusable:
        no_wheel = provider.finder.why_unusable(unusable)
        why = remark(Topic.NEEDS_LEAVE_NO_WHEEL, parts=(*needs, no_wheel.why))
        return no_wheel._replace(why=why, blames=_neighbour_among(needs))
    if not needs:
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.PROJECT_NOT_ON_OFFER, name=name), waivable=False)
    if len(needs) == 1:
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.RELEASE_NOT_ON_OFFER, need=needs[0]), waivable=False)
    needs.sort(key=lambda need: _ORDER_OF_BLAME.index(need.origin))
    why = remark(Topic.NEEDS_CLASH, needs=tuple(reversed(needs)))
    return Objection(needs[0].cause, why, basis=needs[0].basis, blames=_neighbour_among(needs))


def _fewest_that_rule_out_all(provider: Provider, name: str, needs: Sequence[Need]) -> list[Need]:
    """Drop each need in turn, if every release that it rules out is ruled out by another that remains."""
    usable = {release.version for release in provider.matching(name, ()) if provider.finder.usable(release)}
    ruled_out = {need: usable - {release.version for release in provider.matching(name, [need])} for need in needs}
    objectors = Counter(version for versions in ruled_out.values() for version in versions)
    dropped = set()
    # A neighbour's need is dropped last, so that of two equal needs the one that the user can act on remains.
    for need in sorted(needs, key=lambda need: need.origin is Origin.NEIGHBOUR):
        if all(objectors[version] > 1 for version in ruled_out[need]):
            objectors.subtract(ruled_out[need])
            dropped.add(need)
    return [need for need in needs if need not in dropped]


def _neighbour_among(needs: Sequence[Need]) -> str | None:
    return next((need.by for need in needs if need.origin is Origin.NEIGHBOUR), None)
