"""Translate between the planner and pip, which resolves the packages outside the stack."""

from __future__ import annotations

from typing import AbstractSet, Sequence

from jaxfix.base.text import public
from jaxfix.compat import bounds
from jaxfix.compat.demands import intent_of
from jaxfix.model import dating, names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import PipChoice
from jaxfix.model.request import Entry
from jaxfix.planner.choose import best_option
from jaxfix.planner.records import Inputs, Option
from jaxfix.planner.target import platform_of
from jaxfix.rules import releases


def applicable(inputs: Inputs) -> list[Entry]:
    """The user's requirements whose markers hold on the target."""
    markers = platform_of(inputs).markers()
    wanted = inputs.request.wanted
    return [entry for entry in wanted if entry.requirement is None or names.applies(entry.requirement, markers)]


def without_replaced(inputs: Inputs, for_pip: Sequence[Entry]) -> Inputs:
    """Packages that were named may be replaced, so their installed pins are no limit yet."""
    named = {entry.name for entry in for_pip}
    installed = inputs.environment.dists
    staying = {name: dist for name, dist in installed.items() if name not in named or names.in_stack(name)}
    return inputs._replace(environment=inputs.environment._replace(dists=staying))


def newest_option(inputs: Inputs) -> Option | None:
    return best_option(inputs.asking(inputs.request._replace(upgrade=True, eager=True)))


def loose_limits(inputs: Inputs, newest: Option | None, best: Option | None, jax_asked: bool) -> list[str]:
    """Constraints for pip: the newest jax that this machine can run, and what is needed of numpy and the like."""
    limits = []
    if newest:
        limits += _pinned(newest, "<=")
    for extra in intent_of(inputs.request.wanted).foreign:  # pip would back away to a jax that lacks it
        limits.append(f"jax>={releases.FIRST_WITH_EXTRA.get(extra, 0)}")
    if jax_asked:
        limits += _ceilings(best)
    else:
        limits += (need.requirement for need in bounds_of_installed_jax(inputs))
    for need in inputs.demands(platform_of(inputs).markers()).needs:
        if need.origin is Origin.NEIGHBOUR and need.spec and names.in_stack(need.name):
            limits.append(need.requirement)
    return limits


def exact_limits(option: Option) -> list[str]:
    """Constraints for pip that leave it one jax."""
    return [*_pinned(option, "=="), *_ceilings(option)]


def best_without(
    movable: AbstractSet[str], inputs: Inputs, choices: Sequence[PipChoice], for_pip: Sequence[Entry]
) -> Option | None:
    """The best jax if some packages asked nothing, or else if none of pip's did. If possible no newer than pip's."""
    staying = {name: dist for name, dist in inputs.environment.dists.items() if name not in movable}
    inputs = inputs._replace(environment=inputs.environment._replace(dists=staying))
    fixed = [choice for choice in choices if choice.dist.name not in movable]
    caps = [Entry.of(f"jax<={choice.dist.version}", constraint=True) for choice in choices if choice.dist.name == "jax"]
    for loosened in (with_choices(inputs, fixed), without_replaced(inputs, for_pip)):
        option = best_option(loosened.also_asking(caps)) or best_option(loosened)
        if option:
            return option
    return None


def _pinned(option: Option, operator: str) -> list[str]:
    return [f"{release.name}{operator}{public(release.version)}" for release in (option.jax, option.jaxlib)]


def _ceilings(option: Option | None) -> list[str]:
    if option is None:
        return []
    return [need.requirement for release in option.releases for need in bounds.triggered(release, releases.CEILINGS)]


def users_limits(inputs: Inputs) -> list[str]:
    """The user's own bounds on the stack, without local tags, which no index knows."""
    markers = platform_of(inputs).markers()
    limits = []
    for entry in inputs.request.entries:
        wanted = entry.requirement
        if entry.ours and wanted and wanted.specifier and names.applies(wanted, markers):
            clauses = (clause.operator.replace("===", "==") + public(clause.version) for clause in wanted.specifier)
            limits.append(entry.name + ",".join(clauses))
    return limits


def jaxlibs_hidden_from_pip(inputs: Inputs) -> list[str]:
    """Those that exist for the target only as builds with a local tag, or whose date on the index misleads."""
    platform = platform_of(inputs)
    offered = inputs.listing.releases("jaxlib")
    fitting = (release for release in offered if any(platform.accepts(file.filename) for file in release.files))
    seen = {release.version for release in offered}
    if inputs.request.cutoff.day:
        seen -= dating.uploaded_again(inputs.listing).keys()
    return sorted({public(release.version) for release in fitting} - seen)


def bounds_of_installed_jax(inputs: Inputs) -> list[Need]:
    """What the installed JAX needs of numpy, scipy and ml_dtypes, declared or not."""
    markers = platform_of(inputs).markers()
    needs: list[Need] = []
    for dist in filter(None, map(inputs.environment.dists.get, ("jax", "jaxlib"))):
        needs += bounds.declared(dist, markers)
        needs += bounds.triggered(dist, releases.CEILINGS)
    return [need for need in needs if need.name in names.NUMERIC and need.spec]


def with_choices(inputs: Inputs, choices: Sequence[PipChoice], no_deps: bool = False) -> Inputs:
    """The inputs, with pip's choices as neighbours."""
    incoming = []
    added: list[Entry] = []
    for choice in choices:
        dist, in_stack = choice.dist, names.in_stack(choice.dist.name)
        if choice.place or not in_stack:
            incoming.append(dist._replace(requires=()) if no_deps else dist)
            if choice.requested:
                added.append(Entry.of(f"{dist.name}[{','.join(choice.extras)}]"))
        # A jax from a path or a repository, or one that a vendor's plugin matches, is pip's to choose.
        if in_stack and (choice.place or choice.extras):
            added.append(Entry.of(f"{dist.name}==={dist.version}")._replace(by_pip=not choice.place))
        if in_stack and inputs.request.force:  # --force-reinstall reaches the dependencies of what was named
            added.append(Entry.of(dist.name))
    return inputs.also_asking(added)._replace(incoming=tuple(incoming))
