"""Find the project for an import that nobody declared. That a project bears the module's name is no evidence."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import command_line
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.plan import Plan
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.rules import imports
from jaxfix.system import process
from jaxfix.workflows import other_releases
from jaxfix.workflows.release_names import ReleaseNames, may_be_from

_STEPS_BACK = (1, 2, 4, 8, 16, 32)  # the earlier releases whose requirements are read


def requested_in(plan: Plan) -> list[str]:
    """A project that is given by its place stands for what it requires."""
    found, markers = [], plan.target.platform.markers()
    for pin in (pin for pin in plan.packages if pin.requested):
        required = names.active(pin.requires, markers, pin.extras) if pin.place else ()
        found += [pin.name, *(names.normalise(wanted.name) for wanted in required)]
    return list(dict.fromkeys(found))


def requirement_for(
    module: str,
    where: str,
    packages: Iterable[str],
    plan: Plan,
    finder: ReleaseFinder,
    reader: ReleaseNames,
    as_of: str,
) -> Entry | None:
    """One that an earlier release of these packages had, else one from the table."""
    top = module.partition(".")[0]
    known = imports.SMALL_AND_WELL_KNOWN.get(top)
    earlier = [each for name in packages for each in _earlier(name, plan, finder, as_of)]
    for release, required in zip(earlier, process.in_parallel(lambda each: _required(each, finder), earlier)):
        for name in required:
            if name not in plan.versions and may_be_from(top, name) and _provides(name, module, finder, reader):
                return Entry.implying(name, remark(Topic.ONCE_CAME_WITH, module=top, where=where, release=str(release)))
    if known:
        return Entry.implying(known, remark(Topic.IS_WELL_KNOWN, module=top, where=where))
    return None


def command_for(modules: Iterable[str], environment: Environment) -> str:
    """For the user to check and run."""
    known = {**imports.SMALL_AND_WELL_KNOWN, **imports.UNDER_ANOTHER_NAME}
    there = ["--python", environment.prefix] if environment.is_real and not environment.destination else []
    return command_line("jaxfix", "install", *there, *dict.fromkeys(known.get(module, module) for module in modules))


def _earlier(name: str, plan: Plan, finder: ReleaseFinder, as_of: str) -> Iterator[Release]:
    """Only wheels, since an sdist would have to be built."""
    if name not in plan.versions or name in finder.inputs.places or not finder.inputs.listing.is_complete(name):
        return
    own = names.version(plan.versions[name])
    older = [each for each in finder.offered(name) if names.version(each.version) < own and finder.has_wheel(each)]
    dated = next((at for at, each in enumerate(older) if each.date and each.date <= as_of), 0)
    positions = {dated, *(min(steps, len(older)) - 1 for steps in _STEPS_BACK)}
    yield from (each for at, each in enumerate(older) if at in positions)


def _required(release: Release, finder: ReleaseFinder) -> Sequence[str]:
    try:
        return [need.name for need in finder.declared(release) if not need.url]
    except JaxfixError:  # a dead link among old releases is no reason to stop
        return ()


def _provides(name: str, module: str, finder: ReleaseFinder, reader: ReleaseNames) -> bool:
    newest = other_releases.ready_made(name, finder)[:1]
    return any(reader.of_release(release, finder).provides(module) for release in newest)
