"""Reduce the requirements that a resolution could not meet to the fewest that clash, and say whom to blame."""

from __future__ import annotations

from collections import Counter
from typing import Sequence

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model import names
from jaxfix.model.needs import Distance, Need, Objection, Origin
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner.terms import NOTHING, PYTHON, Terms
from jaxfix.rules.causes import Cause

_ORDER_OF_BLAME = (Origin.NEIGHBOUR, Origin.RULE, Origin.DECLARED, Origin.USER)


def broken(need: Need) -> Objection:
    """The objection of one need to a version that it rules out."""
    why = remark(Topic.NEED_BROKEN, need=need)
    if need.by and need.origin is Origin.RULE and need.name != "numpy":  # its reason says it all
        why = remark(Topic.RULE_BROKEN, why=need.why) if isinstance(need.why, str) else need.why
    return Objection(need.cause, why, need.hard, need.basis, blames=_package_behind([need]))


def fewest(causes: Sequence[Need], terms: Terms) -> list[Need]:
    """Of all the needs on one project, as few as are enough for the clash."""
    name, finder = causes[0].name, terms.finder
    if terms.is_fixed(name):
        versions = [release.version for release in terms.fixed(name)]
        unmet = (need for need in causes if not any(names.admits(need.spec, version) for version in versions))
        return [next(unmet, causes[0])]
    involved = dict.fromkeys((*terms.roots, *causes, *terms.constraints.get(name, ())))
    needs = [need for need in involved if need.name == name]
    if any(map(finder.usable, _matching(finder, name, needs))):
        return needs
    return _fewest_that_rule_out_all(finder, name, needs)


def explain(causes: Sequence[Need], terms: Terms) -> Objection:
    """`causes` are all about one project."""
    name, finder = causes[0].name, terms.finder
    if terms.is_fixed(name):
        objection = broken(fewest(causes, terms)[0])
        if name == PYTHON:
            return objection._replace(waivable=False, distance=Distance.OTHER_PYTHON, blames=None)
        if name == NOTHING:
            return objection._replace(waivable=False, blames=None)
        return objection
    needs = fewest(causes, terms)
    if any(map(finder.usable, _matching(finder, name, needs))):
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.NOTHING_FITS, name=name), waivable=False)
    unusable = _matching(finder, name, needs)
    if unusable:
        no_wheel = finder.why_unusable(unusable)
        why = remark(Topic.NEEDS_LEAVE_NO_WHEEL, parts=(*needs, no_wheel.why))
        return no_wheel._replace(why=why, blames=_package_behind(needs))
    if not needs:
        why = remark(Topic.PROJECT_NOT_ON_OFFER, name=name)
        if not names.in_stack(name):
            why = remark(Topic.RELEASE_NOT_ON_OFFER, need=causes[0])
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, why, waivable=False)
    if len(needs) == 1:
        return Objection(Cause.WHEEL_NOT_RESOLVABLE, remark(Topic.RELEASE_NOT_ON_OFFER, need=needs[0]), waivable=False)
    needs.sort(key=lambda need: _ORDER_OF_BLAME.index(need.origin))
    why = remark(Topic.NEEDS_CLASH, needs=tuple(reversed(needs)))
    return Objection(needs[0].cause, why, basis=needs[0].basis, blames=_package_behind(needs))


def _matching(finder: ReleaseFinder, name: str, needs: Sequence[Need]) -> list[Release]:
    return finder.admitted(name, frozenset(need.spec for need in needs))


def _fewest_that_rule_out_all(finder: ReleaseFinder, name: str, needs: Sequence[Need]) -> list[Need]:
    """Drop each need in turn, if every release that it rules out is ruled out by another that remains."""
    usable = {release.version for release in _matching(finder, name, ()) if finder.usable(release)}
    ruled_out = {need: usable - {release.version for release in _matching(finder, name, [need])} for need in needs}
    objectors = Counter(version for versions in ruled_out.values() for version in versions)
    dropped = set()
    # A neighbour's need is dropped last, so that of two equal needs the one that the user can act on remains.
    for need in sorted(needs, key=lambda need: need.origin is Origin.NEIGHBOUR):
        if all(objectors[version] > 1 for version in ruled_out[need]):
            objectors.subtract(ruled_out[need])
            dropped.add(need)
    return [need for need in needs if need not in dropped]


def _package_behind(needs: Sequence[Need]) -> str | None:
    """The first that lies outside the stack."""
    return next((need.by for need in needs if need.by and need.origin in (Origin.NEIGHBOUR, Origin.RULE)), None)
