"""Read the pins in a project's own metadata as pins of the request, so that they can be explained and moved.

A project is a package from a folder, or one that uses jax and comes from a URL or a repository. It may be named in the
request, or installed already. A torch from a wheel file is none, and what it requires stays a limit.
"""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping

from jaxfix.candidates.inputs import Inputs
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist
from jaxfix.model.plan import Plan
from jaxfix.model.request import Entry


def _named(inputs: Inputs) -> dict[str, Dist]:
    found = {}
    for name, release in inputs.places.items():
        dist = Dist(name, release.version, release.requires)
        if release.place and _is_project(dist, release.place.is_folder):
            found[name] = dist
    return found


def _installed(inputs: Inputs) -> list[Dist]:
    staying = (dist for dist in inputs.environment.dists.values() if dist.name not in inputs.places)
    return [dist for dist in staying if dist.from_place and _is_project(dist, dist.from_folder)]


def _is_project(dist: Dist, is_from_a_folder: bool) -> bool:
    return not names.in_stack(dist.name) and (is_from_a_folder or libraries.is_library(dist))


def unpacked(inputs: Inputs) -> Inputs:
    """The inputs with the projects' requirements moved into the request."""
    named, installed, present = _named(inputs), _installed(inputs), inputs.environment.dists
    if inputs.request.no_deps or not (named or installed):
        return inputs
    markers = inputs.platform.markers()
    entries = list(_requirements(named, inputs))
    for dist in installed:
        for entry in _entries(dist, (), markers):
            if _is_worth_keeping(entry, present):
                must_stay = names.is_nvidia(entry.name) or names.backend_of(entry.name)
                entries.append(entry._replace(constraint=not must_stay))
    emptied = {
        dist.name: present[dist.name]._replace(requires=())
        for dist in (*named.values(), *installed)
        if dist.name in present
    }
    places = dict(inputs.places)
    for name, dist in named.items():  # a URL is no pin
        places[name] = places[name]._replace(requires=tuple(line for line in dist.requires if "://" in line))
    environment = inputs.environment._replace(dists={**present, **emptied})
    return inputs.also_asking(entries)._replace(environment=environment, places=places)


def _requirements(projects: Mapping[str, Dist], inputs: Inputs) -> Iterator[Entry]:
    """One project may require another, or an extra of its own."""
    markers, seen = inputs.platform.markers(), set()
    asked = (entry for entry in inputs.wanted if entry.name in projects)
    queue = [(entry.name, frozenset(entry.requirement.extras)) for entry in asked if entry.requirement]
    for name, extras in queue:
        for entry in _entries(projects[name], extras, markers):
            assert entry.requirement
            wanted = entry.name, frozenset(entry.requirement.extras)
            if entry.name in projects and wanted not in queue:
                queue.append(wanted)
            elif entry.name not in projects and entry.text not in seen:
                seen.add(entry.text)
                yield entry


def _entries(project: Dist, extras: Iterable[str], markers: Mapping[str, str]) -> Iterator[Entry]:
    for wanted in names.active(project.requires, markers, extras):
        yield Entry.of(names.canonical(str(wanted)))._replace(source=str(project), of_project=True)


def _is_worth_keeping(limit: Entry, present: Mapping[str, Dist]) -> bool:
    """Outside the stack, a requirement that is broken already is not this install's to mend."""
    assert limit.requirement
    dist = present.get(limit.name)
    return limit.ours or (dist is not None and names.admits(str(limit.requirement.specifier), dist.version))


def with_earlier_moves(inputs: Inputs) -> Inputs:
    """A project that is installed again does not take back the pins that were moved."""
    present, places = inputs.environment.dists, dict(inputs.places)
    for name in places.keys() & present.keys():
        waived, requires = set(map(names.canonical, present[name].waived)), []
        for line in places[name].requires:
            needed, marker = names.required_name(line), line.partition(";")[2]
            if names.canonical(line) not in waived:
                requires.append(line)
            elif needed in present:
                requires.append(f"{needed} ; {marker}" if marker else needed)
        places[name] = places[name]._replace(requires=tuple(requires))
    return inputs._replace(places=places)


def overruled(inputs: Inputs, plan: Plan) -> dict[str, dict[str, str | None]]:
    """The lines of each project that the plan's moves break, with the version that it has in their place."""
    moved = {names.required_name(move.name) for move in plan.relaxed}
    with_other_extras = {names.required_name(move.name) for move in plan.relaxed if "[" in move.name}
    staying = {name: dist.version for name, dist in inputs.environment.dists.items() if name not in plan.remove}
    versions = {**staying, **plan.versions}
    found: dict[str, dict[str, str | None]] = {}
    for project in (*_named(inputs).values(), *_installed(inputs)):
        for line in project.requires:
            name, wanted = names.required_name(line), names.requirement(line)
            if name not in moved or wanted is None:
                continue
            is_met = name in versions and names.admits(str(wanted.specifier), versions[name])
            if not is_met or (wanted.extras and name in with_other_extras):
                found.setdefault(project.name, {})[names.canonical(line)] = versions.get(name)
    return found
