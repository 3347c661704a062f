"""Ways forward from a refusal that a library has caused."""

from __future__ import annotations

from itertools import islice
from typing import Iterator

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Change, Suggestion
from jaxfix.model.needs import Objection
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.planner import distance
from jaxfix.planner.choose import best_option
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES

_MAX_TRIES = 6


def nearest(finder: ReleaseFinder, objection: Objection, jax: str) -> Iterator[Suggestion]:
    """Where a library was measured to fail with this jax, the nearest pair that works by moving either."""
    if objection.why.topic not in (Topic.MEASURED_FLOOR, Topic.MEASURED_CEILING) or not objection.blames:
        return
    name, _, version = objection.blames.partition(" ")
    library = Dist(name, version)

    def fits(release: Release | Dist, jax: str) -> bool:
        needs = finder.patched(release)
        return bool(needs) and all(names.admits(need.spec, jax) for need in needs)

    offered = finder.offered(library.name)
    fitting = distance.nearest_first(f"=={library.version}", (each for each in offered if fits(each, jax)), offered)
    for release in islice(filter(finder.usable, fitting), _MAX_TRIES):
        if _works(finder.inputs, release):
            yield _suggestion(str(release), jax, release)
            break
    offered = finder.offered("jax")
    fitting = distance.nearest_first(f"=={jax}", (each for each in offered if fits(library, each.version)), offered)
    for release in islice(filter(finder.usable, fitting), _MAX_TRIES):
        if _works(finder.inputs, release):
            yield _suggestion(str(library), release.version, release)
            break


def _works(inputs: Inputs, release: Release) -> bool:
    """Whether there is a plan with this release in place of what the request says of its project."""

    def is_replaced(entry: Entry) -> bool:
        return entry.name == release.name or (release.name == "jax" and names.is_jax(entry.name))

    others = [entry for entry in inputs.request.entries if not is_replaced(entry)]
    request = inputs.request._replace(entries=(*others, Entry.of(f"{release.name}=={release.version}")))
    return best_option(inputs.asking(request)) is not None


def _suggestion(library: str, jax: str, moved: Release) -> Suggestion:
    requirement = f"{moved.name}=={moved.version}"
    text = remark(Topic.NEAREST_PAIR, library=library, jax=jax, requirement=requirement)
    return Suggestion(Change.REPIN, requirement, text)


def unnamed_library(inputs: Inputs, objection: Objection) -> Iterator[Remark]:
    """What an installed library declares binds for as long as it is meant to stay."""
    named = {entry.name for entry in inputs.request.wanted}
    for name in KNOWN_LIBRARIES.keys() - named:
        if objection.why.topic is Topic.NEED_BROKEN and objection.blames == str(inputs.environment.dists.get(name)):
            yield remark(Topic.NAME_THE_LIBRARY, name=name)
