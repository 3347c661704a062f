"""The requirements under which an option's dependencies are resolved."""

from __future__ import annotations

from typing import Sequence

from jaxfix.base.text import numbers
from jaxfix.compat import bounds
from jaxfix.model import names
from jaxfix.model.needs import Need
from jaxfix.model.plan import Target
from jaxfix.model.releases import Index, Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.records import Option
from jaxfix.planner.vendor import Requirements
from jaxfix.rules import builds, releases
from jaxfix.rules.causes import Cause


def of_option(option: Option, target: Target, finder: ReleaseFinder) -> list[Need]:
    """The hard requirements: the option's own, the user's and the neighbours'."""
    own = bounds.own_needs(option, finder.markers)
    majors = {name: _newest_major(name, option.jax, own, finder.inputs.listing) for name in releases.AUDITED_MAJORS}
    return [
        *own,
        *bounds.major_caps(option, majors),
        *of_vendor(option, target, finder).needs,
        *(need for need in finder.demands.needs if not names.is_jax(need.name)),
    ]


def of_vendor(option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
    return finder.inputs.vendor_of(target).requirements(option, target, finder)


def _newest_major(name: str, jax: Release, own: Sequence[Need], index: Index) -> int:
    """The newest NumPy or SciPy major for a jax. One past the audit also gets those that it follows or requires."""
    major = releases.AUDITED_MAJORS[name]
    if numbers(jax.version) <= builds.LAST_AUDITED:
        return major
    for release in reversed(index.releases(name)):
        its_major = numbers(release.version)[0]
        is_final = not names.version(release.version).is_prerelease
        came_first = is_final and bool(release.date) and release.date < jax.date
        outgrown = not all(names.admits(need.spec, f"{major}.999") for need in own if need.name == name)
        if came_first or outgrown:
            major = max(major, its_major)
    return major


def held_by_conda(finder: ReleaseFinder) -> list[Need]:
    """Keep conda's NumPy and SciPy, since pip would overwrite files that it does not own."""
    return [
        bounds.rule(dist.name, f"=={dist.version}", remark(Topic.CONDA_INSTALLED_IT), Cause.CONDA_BUILD_OR_MIX)
        for dist in finder.installed.values()
        if dist.conda and dist.name in names.NUMERIC
    ]
