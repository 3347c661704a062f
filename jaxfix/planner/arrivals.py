"""Let the packages that a request brings along have their say in the kind of build.

One may ask for jax[cuda12], and NVIDIA's wheels that come with torch rule a local toolkit out. Only a resolution shows
which packages come, so where one has such a say, the search runs again.
"""

from __future__ import annotations

import contextlib
from typing import Callable

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.outcome import Outcome, Resolution
from jaxfix.compat import demands, extras
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Need, Origin
from jaxfix.model.stack import Libs
from jaxfix.planner.choose import choose
from jaxfix.planner.resolve import Unresolvable, resolve_alone
from jaxfix.rules.releases import METAL


def search(finder: ReleaseFinder) -> Outcome:
    finder = _with_foresight(finder)
    try:
        outcome = choose(finder)
    except Refusal:  # of the machine, which a package that asks for a GPU build may yet lift
        heard = _heard(finder, _alone(finder), _kind_of_build)
        if heard is None:
            raise
        return search(heard)
    if outcome.impasse:
        return outcome
    resolution = outcome.choice.resolution if outcome.choice else _alone(finder)
    heard = _heard(finder, resolution, _kind_of_build)
    if heard is None and outcome.choice and outcome.choice.option.libs is Libs.LOCAL:
        heard = _heard(finder, resolution, _nvidia_wheel)
    if heard is None:
        return outcome
    return search(heard)


def _with_foresight(finder: ReleaseFinder) -> ReleaseFinder:
    """An installed package that the request will replace as a dependency has no say beforehand."""
    binding = (need for need in finder.demands.needs if names.required_name(need.by) in finder.installed)
    if finder.inputs.foreseen or not any(need.spec or names.is_nvidia(need.name) for need in binding):
        return finder
    alone = _alone(finder)
    if alone is None:
        return finder
    return finder.for_looser(finder.inputs._replace(foreseen={each.name: each.version for each in alone.releases}))


def _alone(finder: ReleaseFinder) -> Resolution | None:
    if not all(entry.ours for entry in finder.inputs.wanted):
        with contextlib.suppress(Unresolvable):
            return resolve_alone(finder)
    return None


def _kind_of_build(need: Need) -> str | None:
    """Without its version, since another release of the package may suit the other kind."""
    if names.is_jax(need.name) and extras.read([need]).backends:
        return f"{need.name}[{','.join(need.extras)}]"
    return None


def _nvidia_wheel(need: Need) -> str | None:
    """Without its version too."""
    if names.is_nvidia(need.name):
        return need.name
    return None


def _heard(
    finder: ReleaseFinder, resolution: Resolution | None, line_for: Callable[[Need], str | None]
) -> ReleaseFinder | None:
    """A finder that knows of these needs from the start. None if there are none that this one lacks."""
    if resolution is None:
        return None
    inputs, known = finder.inputs, {(need.by, need.name) for need in finder.demands.needs}
    known.update((str(dist), names.required_name(line)) for dist in inputs.incoming for line in dist.requires)
    lines: dict[str, list[str]] = {}
    for need in resolution.needs:
        line = need.origin is Origin.NEIGHBOUR and (need.by, need.name) not in known and line_for(need)
        if line:
            lines.setdefault(need.by, []).append(line)
    incoming = {dist.name: dist for dist in inputs.incoming}
    for release in filter(demands.is_neighbour, resolution.releases):
        if str(release) in lines:
            earlier = incoming.get(release.name, Dist("", "")).requires
            incoming[release.name] = Dist(release.name, release.version, (*earlier, *lines[str(release)]))
        if release.name == METAL and not finder.demands.of_metal:
            incoming[METAL] = Dist(METAL, release.version)
    if list(incoming.values()) == list(inputs.incoming):
        return None
    return ReleaseFinder(inputs._replace(incoming=tuple(incoming.values())))
