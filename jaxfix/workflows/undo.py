"""Return an environment to the versions that it had before jaxfix's last change, whole or not at all."""

from __future__ import annotations

import os
from typing import Callable, Iterable, Mapping, NamedTuple

from jaxfix.base.text import listed, some_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.environment import dists, history, survey
from jaxfix.environment.history import Change, Installed
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.model.plan import Action, Pin
from jaxfix.model.releases import Release
from jaxfix.model.request import Request
from jaxfix.pip import installers
from jaxfix.pip.runner import Pip
from jaxfix.pip.with_pip import PipInstaller
from jaxfix.rules.causes import Cause
from jaxfix.system import texts
from jaxfix.system.files import remove_tree
from jaxfix.system.urls import local_path
from jaxfix.transaction import journal
from jaxfix.workflows import access, applying, changeset, legacy_wheels, own_packages, planning
from jaxfix.workflows.changeset import ChangeSet
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.task import Services, Task


class Step(NamedTuple):
    """What going back does to one package. None stands for its absence."""

    name: str
    now: str | None
    then: str | None


def undo(task: Task, services: Services, on_steps: Callable[[list[Step]], None]) -> list[Step]:
    """`on_steps` hears of them before anything is fetched. An install that was killed counts as the last change."""
    site, found = task.environment.layout.purelib, history.packages_of(task.environment)
    last = None if journal.pending(site) else history.read(site)
    files = texts.read(last.files if last else ())
    with access.exclusive(task._replace(fetching=True), services, files) as task:
        if task.was_restored:
            steps = _steps(found, history.packages_of(task.environment))
            on_steps(steps)
            return steps
        change, steps = look(task, services)
        on_steps(steps)
        if steps:
            _carry_out(change, steps, task, services)
            texts.put_back(change.files_to_put_back())
        return steps


def look(task: Task, services: Services) -> tuple[Change, list[Step]]:
    """Packages that the change did not touch stay as they are now."""
    environment = task.environment
    change = history.read(environment.layout.purelib)
    if change is None:
        raise BadInput(
            f"jaxfix has no record of a change to {environment.location}.",
            "For another environment, add --python PATH.",
        )
    every = _steps(history.packages_of(environment), change.before)
    steps = [step for step in every if step.name in change.changed]
    if Cause.PYTHON_DEP_DRIFT not in task.request.allow:
        _spare_later_packages(change, steps, environment)
    others = [step.name for step in every if step.then and step not in steps]
    if others:
        services.progress.note(f"Something else has since changed or removed {some_of(others)}, and that stays so.")
    if change.files and not change.files_to_put_back():
        services.progress.note(f"{listed(map(os.path.basename, change.files))} may have changed since, and will stay.")
    return change, steps


def _steps(now: Mapping[str, Installed], then: Mapping[str, Installed]) -> list[Step]:
    return [Step(name, _version(now.get(name)), _version(then.get(name))) for name in history.differences(now, then)]


def _version(package: Installed | None) -> str | None:
    return package.version if package else None


def _spare_later_packages(change: Change, steps: list[Step], environment: Environment) -> None:
    """Those that another tool has installed since may rest on the change."""
    going, broken = {step.name: step.then for step in steps if step.now}, []
    for dist in environment.dists.values():
        if dist.inherited or dist.name in going or _version(change.before.get(dist.name)) == dist.version:
            continue
        for wanted in names.active(dist.requires, environment.platform.markers()):
            name = names.normalise(wanted.name)
            if name in going and not (going[name] and names.admits(str(wanted.specifier), going[name] or "")):
                broken.append(f"{dist} needs {name}{wanted.specifier}")
    if broken:
        raise Refusal(
            Cause.PYTHON_DEP_DRIFT,
            f"Going back would break what was installed since: {some_of(broken, 5)}. Nothing was changed.",
            f"Remove that with pip first, or add --allow {Cause.PYTHON_DEP_DRIFT}.",
        )


def _carry_out(change: Change, steps: list[Step], task: Task, services: Services) -> None:
    wanted = {step.name: change.before[step.name] for step in steps if step.then}
    remove, present = tuple(step.name for step in steps if not step.then), history.packages_of(task.environment)
    for dist in task.environment.dists.values():  # removing a wheel takes the files of its twin too
        if (
            dist.name in present
            and dist.name not in remove
            and any(step.name in dist.shares_files_with for step in steps)
        ):
            wanted.setdefault(dist.name, present[dist.name])
    if not wanted:
        pip = Pip(task.environment, task.options, services.scratch, services.progress)
        _apply(ChangeSet((), remove=remove), PipInstaller(pip), pip, change)
        return
    _require_the_same_indexes(change, wanted, task)
    entries = (package.entry(name) for name, package in wanted.items() if not _is_gone(package))
    afresh = task.options._replace(sources=task.options.sources._replace(refresh=frozenset(wanted)))
    request = Request(tuple(entries), no_deps=True, force=True, wheels=task.request.wheels)
    task = task._replace(request=request, options=afresh)
    with planning.session(task, services) as session:
        if (
            any(names.has_cuda_tag(each.version) for each in wanted.values())
            and session.repository.legacy_page.is_unread
        ):
            legacy_wheels.read_page(session.repository, services.progress)
        proposal = session.proposer.blank()
        plan = proposal.plan._replace(packages=_pins(wanted, proposal), remove=remove)
        name = installers.choose(task.installer, task.environment)
        installer = installers.create(name, proposal.pip, session.repository.save)
        _apply(changeset.of_plan(proposal._replace(plan=plan)), installer, proposal.pip, change)


def _require_the_same_indexes(change: Change, wanted: Mapping[str, Installed], task: Task) -> None:
    """On another index, a private name may be a stranger's package."""
    missing = sorted(set(change.hosts).difference(access.hosts_of(task.options.sources)))
    at_risk = [name for name, package in wanted.items() if not package.origin and not names.in_stack(name)]
    sources = task.options.sources
    if missing and at_risk and not (sources.no_index or sources.offline):
        raise BadInput(
            f"The last change had an index at {listed(missing)}, from which {some_of(at_risk, 3)} may have come.",
            "Name it again with -i or --extra-index-url, or give -c the project's file that does. "
            "To use only a folder of wheels, add --no-index -f FOLDER.",
        )


def _is_gone(package: Installed) -> bool:
    path = package.origin and local_path(package.origin["url"])
    return bool(path) and not os.path.exists(path or "")


def _pins(wanted: Mapping[str, Installed], proposal: Proposal) -> tuple[Pin, ...]:
    finder = ReleaseFinder(proposal.inputs._replace(environment=proposal.inputs.environment.emptied()))
    found = {name: _release(name, package, finder) for name, package in wanted.items()}
    lost = [_described(name, wanted[name]) for name, release in found.items() if release is None]
    if lost:
        raise Refusal(
            Cause.WHEEL_NOT_RESOLVABLE,
            f"These earlier packages cannot be had: {listed(lost)}. Nothing was changed.",
            "If another index or a folder has them, name it with --extra-index-url or -f.",
        )
    releases = list(filter(None, found.values()))
    _refuse_unknown_source(releases, finder)
    return tuple(
        Pin(each.name, each.version, Action.INSTALL, finder.files(each), place=each.place) for each in releases
    )


def _refuse_unknown_source(releases: Iterable[Release], finder: ReleaseFinder) -> None:
    """Its build would run before its code could be compared. The names of the stack can be no stranger's."""
    sdists = (each.name for each in releases if not (each.place or finder.has_wheel(each) or names.in_stack(each.name)))
    unasked = [name for name in sdists if finder.inputs.request.wheels.of(name) is not False]
    if unasked:
        raise Refusal(
            Cause.WHEEL_NOT_RESOLVABLE,
            f"Only source is on offer for {listed(unasked)}. Its build would run before jaxfix could tell whether "
            "it is the code that was installed. Nothing was changed.",
            f"If you trust it, add --no-binary {','.join(unasked)}. Or name a folder that has the wheel, with -f.",
        )


def _release(name: str, package: Installed, finder: ReleaseFinder) -> Release | None:
    if _is_gone(package):
        return None
    offered = finder.admitted(name, frozenset([f"=={names.version(package.version)}"]))
    exact = (release for release in offered if names.version(release.version) == names.version(package.version))
    return next(filter(finder.usable, exact), None)


def _described(name: str, package: Installed) -> str:
    return f"{name} {package.version}" + (f" (from {package.origin['url']})" if package.origin else "")


def _apply(changes: ChangeSet, installer: installers.Installer, pip: Pip, change: Change) -> None:
    applying.refuse_what_cannot_be_saved(changes, pip)
    wheelhouse = applying.fetch(changes, installer, pip, use_cache=not pip.options.sources.no_cache)
    # Before they are unpacked, since any Python that then starts would run their .pth files.
    _require_the_same_code(change, {name: wheel.rows_in_the_site for name, wheel in wheelhouse.contents.items()})
    own = own_packages.kept_at_hand(changes.names, pip.environment, pip.scratch)
    with own, applying.applied(changes, wheelhouse, installer, pip) as transaction:
        now, built = survey.reread(pip.environment).dists, (*changes.to_build, *changes.unlisted)
        _require_the_same_code(change, {name: dists.hashes(now[name]).items() for name in built})
        transaction.commit()
    if wheelhouse.folder:
        remove_tree(wheelhouse.folder)


def _require_the_same_code(change: Change, records: Mapping[str, Iterable[tuple[str, str]]]) -> None:
    others = [name for name, rows in records.items() if change.code.get(name) not in (None, history.code_in(rows))]
    if others:
        described = listed(_described(name, change.before[name]) for name in others)
        raise Refusal(
            Cause.WHEEL_NOT_RESOLVABLE,
            f"What is on offer as {described} is not the code that was installed. Nothing was changed.",
            "Name the index or the folder that it came from, with -i or -f.",
        )
