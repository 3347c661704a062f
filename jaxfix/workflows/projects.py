"""Read the pins in a project's own metadata as pins of the request, so that they can be explained and moved.

A project is a package from a folder, or one that uses jax and comes from a URL or a repository. It may be named in the
request, or installed already. A torch from a wheel file is none, and what it requires stays a limit.
"""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.environment import dists
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.plan import PipChoice, Plan
from jaxfix.model.request import Entry
from jaxfix.pip import report
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.records import Inputs
from jaxfix.planner.target import platform_of
from jaxfix.workflows import changeset


class Projects(NamedTuple):
    """The projects of one request."""

    named: tuple[PipChoice, ...] = ()
    installed: tuple[Dist, ...] = ()  # those that stay
    other_places: tuple[Entry, ...] = ()  # what else was named by path or URL, and is still pip's to resolve

    def unpacked(self, inputs: Inputs) -> Inputs:
        """The inputs with the projects' requirements in place of the projects."""
        markers, present = platform_of(inputs).markers(), inputs.environment.dists
        entries = [entry for entry in inputs.request.entries if entry.constraint or not entry.direct]
        entries += (*self.other_places, *self._requirements(markers, present))
        if not inputs.request.wanted:
            entries.append(Entry.of("jax"))
        for dist in self.installed:
            for entry in _entries(dist, (), markers):
                if not entry.direct and _is_worth_keeping(entry, present):
                    must_stay = names.is_nvidia(entry.name) or names.backend_of(entry.name)
                    entries.append(entry._replace(constraint=not must_stay))
        emptied = {dist.name: present[dist.name]._replace(requires=()) for dist in self._dists if dist.name in present}
        environment = inputs.environment._replace(dists={**present, **emptied})
        return inputs.asking(inputs.request._replace(entries=tuple(entries)))._replace(environment=environment)

    def added_to(self, plan: Plan, only_deps: bool) -> Plan:
        others = [choice for choice in plan.others if choice.dist.name not in self._names]
        if not only_deps:
            others += self.named
        return plan._replace(others=tuple(others))

    def waivers(self, plan: Plan, environment: Environment) -> dict[str, dict[str, str | None]]:
        """The lines of each project that the plan overrules, with what `environment` holds in their place."""
        moved = {names.required_name(move.name) for move in plan.relaxed}
        with_other_extras = {names.required_name(move.name) for move in plan.relaxed if "[" in move.name}
        found: dict[str, dict[str, str | None]] = {}
        for project in self._dists:
            for line in project.requires:
                name, wanted = names.required_name(line), names.requirement(line)
                now = environment.dists.get(name)
                if name not in moved or wanted is None:
                    continue
                is_met = now is not None and names.admits(str(wanted.specifier), now.version)
                if not is_met or (wanted.extras and name in with_other_extras):
                    found.setdefault(project.name, {})[names.canonical(line)] = now.version if now else None
        return found

    @property
    def _dists(self) -> list[Dist]:
        return [*(choice.dist for choice in self.named), *self.installed]

    @property
    def _names(self) -> set[str]:
        return {choice.dist.name for choice in self.named}

    def _requirements(self, markers: Mapping[str, str], present: Mapping[str, Dist]) -> Iterator[Entry]:
        """One project may require another, or an extra of its own."""
        by_name = {choice.dist.name: choice.dist for choice in self.named}
        queue = [(choice.dist.name, frozenset(choice.extras)) for choice in self.named]
        seen = set()
        for name, extras in queue:
            for entry in _entries(_less_waived(by_name[name], present), extras, markers):
                assert entry.requirement
                wanted = entry.name, frozenset(entry.requirement.extras)
                if entry.name in by_name and wanted not in queue:
                    queue.append(wanted)
                elif entry.name not in by_name and entry.text not in seen:
                    seen.add(entry.text)
                    yield entry


def find(inputs: Inputs, pip: Pip) -> Projects | None:
    """None if there is none."""
    places = [entry for entry in neighbours.applicable(inputs) if entry.direct]
    chosen: Sequence[PipChoice] = ()
    if places:
        pip.progress.step("Reading the requirements of the project")
        alone = pip.options._replace(resolve_flags=(*pip.options.build_flags, "--no-deps"))
        imagined = None if inputs.environment.is_real else platform_of(inputs)
        chosen = report.ask(pip.with_options(alone), places, imagined)
    named = tuple(choice for choice in chosen if _is_project(choice.dist, is_from_a_folder=_is_a_folder(choice)))
    coming = {choice.dist.name for choice in chosen}
    staying = (dist for dist in inputs.environment.dists.values() if dist.name not in coming)
    from_places = (dist for dist in staying if dists.is_from_a_place(dist) and not dists.is_condas(dist))
    installed = tuple(dist for dist in from_places if _is_project(dist, dists.is_users_own(dist)))
    if not named and not installed:
        return None
    return Projects(named, installed, tuple(_as_entry(choice, places) for choice in chosen if choice not in named))


def _is_project(dist: Dist, is_from_a_folder: bool) -> bool:
    return not names.in_stack(dist.name) and (is_from_a_folder or libraries.is_library(dist))


def _is_a_folder(choice: PipChoice) -> bool:
    return choice.origin is None or "dir_info" in choice.origin


def _as_entry(choice: PipChoice, places: Sequence[Entry]) -> Entry:
    """The user's own words if possible, since they keep the login that pip's report drops."""
    typed = (entry for entry in places if entry.name == choice.dist.name or changeset.is_at(choice, entry))
    return next(typed, Entry.of(f"{choice.dist.name} @ {choice.place}"))


def _entries(project: Dist, extras: Iterable[str], markers: Mapping[str, str]) -> Iterator[Entry]:
    for wanted in names.active(project.requires, markers, extras):
        entry = Entry.of(names.canonical(str(wanted)))
        if wanted.url:
            entry = Entry.of(f"{entry.text} @ {wanted.url}")
        yield entry._replace(source=str(project), of_project=True)


def _less_waived(project: Dist, present: Mapping[str, Dist]) -> Dist:
    """A project that is installed again does not take back the pins that were moved."""
    waived = set(map(names.canonical, present.get(project.name, project).waived))
    requires = []
    for line in project.requires:
        name, marker = names.required_name(line), line.partition(";")[2]
        if names.canonical(line) not in waived:
            requires.append(line)
        elif name in present:
            requires.append(f"{name} ; {marker}" if marker else name)
    return project._replace(requires=tuple(requires))


def _is_worth_keeping(limit: Entry, present: Mapping[str, Dist]) -> bool:
    """Outside the stack, a requirement that is broken already is not this install's to mend."""
    assert limit.requirement
    dist = present.get(limit.name)
    return limit.ours or (dist is not None and names.admits(str(limit.requirement.specifier), dist.version))
