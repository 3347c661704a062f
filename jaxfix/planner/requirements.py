"""The requirements from which the resolution for one option starts."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.backends import vendor_of
from jaxfix.backends.vendor import Requirements
from jaxfix.base.text import numbers
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.compat import bounds, extras
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Index, Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import fits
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
        *(need for need in finder.demands.needs if not names.is_jax(need.name) or extras.read([need]).others),
        *_libraries_in_the_way(option, finder),
    ]


def wishes(option: Option, target: Target, finder: ReleaseFinder) -> list[Need]:
    """The vendor's, and what the packages that stay ask of jax's small dependencies."""
    own = bounds.own_needs(option, finder.markers)
    small = [need.name for need in own if not names.in_stack(need.name)]
    return [*of_vendor(option, target, finder).wishes, *(need for name in small for need in finder.bounds_on(name))]


def _libraries_in_the_way(option: Option, finder: ReleaseFinder) -> Iterator[Need]:
    """An installed library that would stop working with this jax must move with it."""
    before = finder.installed.get("jax")
    for dist in finder.installed.values():
        if dist.inherited or not fits.misfits(dist, option.jax.version, finder):
            continue
        if before is None or not fits.misfits(dist, before.version, finder):  # or else this is not what breaks it
            yield Need(dist.name, "", Origin.RULE, why=remark(Topic.MOVES_WITH_JAX))
            yield from finder.bounds_on(dist.name, from_libraries=False)


def of_vendor(option: Option, target: Target, finder: ReleaseFinder) -> Requirements:
    return vendor_of(target.accelerator).requirements(option, target, finder)


def _newest_major(name: str, jax: Release, own: Sequence[Need], index: Index) -> int:
    """The newest NumPy or SciPy major for a jax. One past the audit also gets those that it follows or requires."""
    major = releases.AUDITED_MAJORS[name]
    if builds.is_audited(jax.version):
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
