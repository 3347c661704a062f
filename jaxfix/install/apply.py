"""The steps of an install that follow the download."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterable, Mapping, NamedTuple, Sequence

from jaxfix.base.text import listed
from jaxfix.environment import dists
from jaxfix.index import pages
from jaxfix.index.model import File
from jaxfix.install import screen
from jaxfix.install.gather import Gathered
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.progress import Progress
from jaxfix.pip import report
from jaxfix.pip.fetch import Parcel
from jaxfix.pip.installers import Cargo, Installer
from jaxfix.pip.runner import Pip
from jaxfix.planner.records import Plan
from jaxfix.request.entries import Entry
from jaxfix.transaction.change import Transaction


class Work(NamedTuple):
    stack: Sequence[Parcel]
    others: Sequence[Parcel] = ()
    direct: Sequence[Entry] = ()  # paths, URLs and repositories, which pip installs from where they are
    direct_names: Sequence[str] = ()
    remove: Sequence[str] = ()

    @property
    def parcels(self) -> list[Parcel]:
        return [*self.stack, *self.others]

    @property
    def names(self) -> set[str]:
        return {*(parcel.name for parcel in self.parcels), *self.direct_names, *self.remove}


def stack_parcels(plan: Plan, entries: Sequence[Entry], pages_of: Mapping[str, str]) -> list[Parcel]:
    parcels = []
    for pin in plan.changes:
        file = pin.files[0] if pin.files else File("")
        hashes = screen.hashes_for(pin.name, pin.version, entries, plan.target.platform.markers())
        sdist = file.filename.endswith(".tar.gz")
        parcels.append(Parcel(pin.name, pin.version, file, hashes, sdist, pages_of.get(file.url or "")))
    return parcels


def work_for(gathered: Gathered, entries: Sequence[Entry], pages_of: Mapping[str, str], only_deps: bool) -> Work:
    others = []
    for item in gathered.others:
        if not item.direct:
            link = pages.link_to(item.url)
            file = File(link.filename if link else "", item.hashes[0][7:] if item.hashes else None)
            own = screen.hashes_for(item.dist.name, item.dist.version, entries, gathered.plan.target.platform.markers())
            others.append(Parcel(item.dist.name, item.dist.version, file, own, build=True))
    placed = [item for item in gathered.others if item.direct]
    # The user's own words keep the credentials and options that pip's report leaves out.
    direct = [entry for entry in entries if not entry.constraint and entry.direct and not only_deps]
    direct = direct if any(item.requested for item in placed) else []
    named = {entry.name for entry in direct}
    direct += [
        Entry(f"{item.dist.name} @ {item.direct}")
        for item in placed
        if item.dist.name not in named and not (item.requested and any(not entry.name for entry in direct))
    ]
    stack = stack_parcels(gathered.plan, entries, pages_of)
    return Work(stack, others, direct, [item.dist.name for item in placed], gathered.plan.remove)


def _leaving(environment: Environment, wanted: Iterable[str]) -> list[Dist]:
    wanted = set(wanted)
    return [d for d in (*environment.dists.values(), *environment.duplicates) if d.name in wanted and not d.inherited]


def begin(work: Work, cargo: Mapping[str, Cargo], environment: Environment) -> Transaction:
    arriving = [path for item in cargo.values() for path in item.paths]
    versions = {**dict.fromkeys(work.names, ""), **{parcel.name: parcel.version for parcel in work.parcels}}
    return Transaction(environment.layout, versions, _leaving(environment, work.names), arriving, bool(work.direct))


def carry_out(work: Work, change: Transaction, installer: Installer, pip: Pip, progress: Progress) -> None:
    environment = pip.environment
    leaving = _leaving(environment, [*(parcel.name for parcel in work.stack), *work.remove])
    removed = [path for dist in leaving for path in dists.paths(dist)]
    if leaving:
        progress.step(f"Removing {listed(map(str, leaving))}")
        sound = {
            d.name
            for d in leaving
            if d.info.endswith(".dist-info") and "METADATA" not in d.damage and dists.recorded(d)
        }
        if sound:
            installer.uninstall(sorted(sound))
        _sweep(leaving)
    count = len(work.parcels) + len(work.direct_names)
    if count:
        progress.step(f"Installing {count} package{'s' * (count > 1)}")
    if work.stack:
        installer.install(work.stack, replacing=False)
    if work.others:
        installer.install(work.others, replacing=True)
    if work.direct:
        again = ["--force-reinstall"] * ("force-reinstall" in pip.settings or "ignore-installed" in pip.settings)
        again += ["--upgrade"] * ("upgrade" in pip.settings)
        arguments = [
            *pip.install_arguments(),
            *pip.build_flags(),
            *again,
            *report.as_arguments(work.direct, pip.scratch()),
        ]
        # A build may need what is on PYTHONPATH, so that is hidden only if pip would otherwise delete from it.
        hidden = pip.outsiders_hidden() if environment.outsiders.intersection(work.direct_names) else {}
        with change.unforeseen():
            pip.check(arguments, "install the requirements", progress.detail, **hidden)
    mend_shared_files(environment, removed)
    _confirm(work, environment)


def _sweep(leaving: Sequence[Dist]) -> None:
    """Remove what an uninstall cannot: a second record of a package, or one with no metadata."""
    for dist in leaving:
        if os.path.lexists(dist.info):
            for path in dists.paths(dist):
                with contextlib.suppress(OSError):
                    os.unlink(path)
            shutil.rmtree(dist.info) if os.path.isdir(dist.info) else os.unlink(dist.info)


def mend_shared_files(environment: Environment, removed: Iterable[str]) -> None:
    """NVIDIA's wheels share empty `__init__.py` files, and removing one wheel removes them for all."""
    lost = {path for path in removed if path.endswith("__init__.py")}
    for site in environment.layout.sites if lost else ():
        for dist in dists.in_folder(site):
            if dist.name.startswith(("nvidia-", "jax-")):
                for name, size in dists.recorded(dist).items():
                    path = os.path.normpath(os.path.join(site, name))
                    if size == 0 and path in lost and not os.path.exists(path):
                        os.makedirs(os.path.dirname(path), exist_ok=True)
                        open(path, "x").close()


def _confirm(work: Work, environment: Environment) -> None:
    """An exit status of 0 is not proof."""
    there = {(d.name, names.version(d.version)) for site in environment.layout.sites for d in dists.in_folder(site)}
    wrong = [parcel.name for parcel in work.parcels if (parcel.name, names.version(parcel.version)) not in there]
    if wrong:
        raise JaxfixError(
            "pip-failed",
            f"The installer reported success, but {listed(wrong)} did not arrive in {environment.layout.purelib}.",
            "Look for a setting that sends packages elsewhere with `pip config debug`.",
        )
