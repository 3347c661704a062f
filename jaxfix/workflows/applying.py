"""Fetch the wheels of a change set, and apply it in a transaction."""

from __future__ import annotations

import contextlib
import shutil
from typing import Iterable, Iterator

from jaxfix.base.text import counted, listed
from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.wheels import Wheelhouse
from jaxfix.pip import arguments, space
from jaxfix.pip.failures import Operation
from jaxfix.pip.installers import Installer
from jaxfix.pip.runner import NO_CHANGES, Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import cache
from jaxfix.transaction import repair
from jaxfix.transaction.change import Transaction
from jaxfix.transaction.inventory import Footprint
from jaxfix.workflows.changeset import ChangeSet


def fetch(changes: ChangeSet, installer: Installer, pip: Pip, use_cache: bool) -> Wheelhouse:
    packages, site = changes.to_fetch, pip.environment.layout.purelib
    if not packages:
        return Wheelhouse()
    folders = [pip.scratch.path("wheels")]
    if use_cache:  # wheels wait in the cache, so that a rerun finds those that had arrived
        folders.insert(0, cache.path_for("wheels", site))
    folder = space.choose_folder(packages, site, folders)
    pip.progress.step(f"Fetching {counted(len(packages), 'wheel')}")
    wheelhouse = installer.fetch(packages, folder)
    space.require([space.Room(site, sum(wheel.size for wheel in wheelhouse.contents.values()))])
    return wheelhouse


@contextlib.contextmanager
def applied(changes: ChangeSet, wheelhouse: Wheelhouse, installer: Installer, pip: Pip) -> Iterator[Transaction]:
    """Make the changes. They are undone on leaving the block, unless the transaction was committed."""
    environment = pip.environment
    with Transaction(environment.layout, _footprint(changes, wheelhouse, environment)) as transaction:
        removed = _remove_old(changes, installer, pip)
        count = len(changes.to_fetch) + len(changes.direct_names)
        if count:
            pip.progress.step(f"Installing {counted(count, 'package')}")
        if changes.stack:
            installer.install(changes.stack, wheelhouse, replacing=False)
        if changes.others:
            installer.install(changes.others, wheelhouse, replacing=True)
        if changes.direct:
            with transaction.writing_unlisted_files():
                _install_direct(changes, pip)
        repair.remake_shared_files(environment.layout, removed)
        _confirm(changes, environment)
        yield transaction
    if wheelhouse.folder:
        shutil.rmtree(wheelhouse.folder, ignore_errors=True)


def _installed_among(projects: Iterable[str], environment: Environment) -> list[Dist]:
    wanted = set(projects)
    records = (*environment.dists.values(), *environment.duplicates)
    return [dist for dist in records if dist.name in wanted and not dist.inherited]


def _footprint(changes: ChangeSet, wheelhouse: Wheelhouse, environment: Environment) -> Footprint:
    versions = dict.fromkeys(changes.names, "")
    versions.update((package.name, package.version) for package in changes.to_fetch)
    return Footprint(
        versions,
        leaving=_installed_among(changes.names, environment),
        arriving=[path for wheel in wheelhouse.contents.values() for path in wheel.paths],
        builds=bool(changes.direct),
    )


def _remove_old(changes: ChangeSet, installer: Installer, pip: Pip) -> list[str]:
    """Remove the conflicts and the old versions of the stack, and give the paths that they recorded."""
    leaving = _installed_among([*(package.name for package in changes.stack), *changes.remove], pip.environment)
    if not leaving:
        return []
    paths = [path for dist in leaving for path in dists.paths(dist)]
    pip.progress.step(f"Removing {listed(map(str, leaving))}")
    sound = {dist.name for dist in leaving if repair.can_be_uninstalled(dist)}
    if sound:
        installer.uninstall(sorted(sound))
    repair.remove_remains(leaving)
    return paths


def _install_direct(changes: ChangeSet, pip: Pip) -> None:
    words = [*pip.install_arguments(), *pip.options.build_flags]
    if pip.options.reinstall:
        words.append("--force-reinstall")
    if pip.options.upgrade:
        words.append("--upgrade")
    words += arguments.for_entries(changes.direct, pip.scratch)
    # A build may need what is on PYTHONPATH, so that is hidden only if pip would otherwise delete from it.
    variables = NO_CHANGES
    if pip.environment.outsiders.intersection(changes.direct_names):
        variables = pip.outsiders_hidden()
    pip.check(words, Operation.INSTALL, "the requirements", variables)


def _confirm(changes: ChangeSet, environment: Environment) -> None:
    """An exit status of 0 is not proof."""
    installed = (dist for site in environment.layout.sites for dist in dists.in_folder(site))
    there = {(dist.name, names.version(dist.version)) for dist in installed}
    absent = [
        package.name for package in changes.to_fetch if (package.name, names.version(package.version)) not in there
    ]
    if absent:
        raise JaxfixError(
            Cause.PIP_FAILED,
            f"The installer reported success, but {listed(absent)} did not arrive in {environment.layout.purelib}.",
            "Look for a setting that sends packages elsewhere with `pip config debug`.",
        )
