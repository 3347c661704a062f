"""`jaxfix install`: plan, fetch, replace and prove, or leave everything as it was."""

from __future__ import annotations

import contextlib
import importlib
import os
import shutil
from typing import Iterator, Mapping

from jaxfix.commands import plan as plan_command
from jaxfix.commands import show, verify
from jaxfix.commands.planning import Planning
from jaxfix.commands.session import Session
from jaxfix.doctor.diagnose import lies_outside_packages
from jaxfix.install import apply
from jaxfix.install.apply import Work
from jaxfix.install.gather import Gathered
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.pip import installers, space
from jaxfix.pip.installers import Cargo, Installer
from jaxfix.planner.records import Plan
from jaxfix.system import cache
from jaxfix.transaction import change as transaction_change
from jaxfix.transaction import journal, lock
from jaxfix.verify import memory
from jaxfix.verify.records import Verification

# Imported on first use elsewhere, which is too late once pip may be replacing them.
_NEEDED_LATER = ("jaxfix.doctor.logs", "platformdirs", "packaging.markers", "textwrap", "difflib")


def main(session: Session) -> int:
    session.look_around()
    if "dry-run" in session.settings:
        return plan_command.main(session)
    if "python-version" in session.options:
        raise BadInput(
            "--python-version describes an environment that does not exist, so nothing can be installed into it.",
            "Use it with plan, requirements or download; name a real environment with --python.",
        )
    if "require-gpu" in session.options and "no-verify" in session.options:
        raise BadInput("--require-gpu contradicts --no-verify.", "Give one or the other.")
    _check_machines(session)
    with exclusive(session):
        return _Install(session).run()


def _check_machines(session: Session) -> None:
    for path, machine in zip(session.options.every("machine"), session.machines):
        if (machine.os, machine.arch) != (session.host.os, session.host.arch):
            raise BadInput(
                f"{path} describes {machine.os} {machine.arch}, whose wheels cannot be installed here.",
                "Use `jaxfix download` or `jaxfix requirements` here, and install there.",
            )


@contextlib.contextmanager
def exclusive(session: Session) -> Iterator[None]:
    """Check that the environment may be changed, lock it, and undo any install that was killed."""
    environment, site = session.environment, session.environment.layout.purelib
    if "require-virtualenv" in session.settings and not environment.virtual:
        raise BadInput(
            "pip is set to require a virtual environment, and this is none.", "Activate one, or use --python."
        )
    if environment.managed_by is not None and "break-system-packages" not in session.settings:
        raise BadInput(
            f"{environment.executable} is managed by the system (PEP 668). {environment.managed_by}".strip(),
            "Make an environment with `python3 -m venv .venv`, then add --python .venv. "
            "--break-system-packages overrides this, as it does with pip.",
            "externally-managed",
        )
    os.makedirs(site, exist_ok=True)
    with lock.held(site, session.console.warn):
        if journal.pending(site):
            if "interrupted-install" not in session.request.allow:
                transaction_change.refuse_if_superseded(session.resurvey())
            session.console.warn("An earlier install was cut off. Restoring the environment first.")
        if os.path.lexists(os.path.join(site, journal.FOLDER)):
            transaction_change.restore(site)
        session.resurvey_if_changed()
        yield


def choose_installer(session: Session, planning: Planning) -> Installer:
    named = session.settings.choice("installer", "pip", "uv")
    lacks_pip = "pip" not in session.environment.dists and not session.environment.user
    if named == "uv" or (named is None and lacks_pip and installers.find_uv()):
        return installers.WithUv(planning.pip, session.console)
    return installers.WithPip(planning.pip, session.console)


class _Install:
    def __init__(self, session: Session) -> None:
        self.session, self.console, self.environment = session, session.console, session.environment
        self.planning = Planning(session, session.environment, session.machines, fetching=True)
        self.installer = choose_installer(session, self.planning)
        self.folder = ""

    def run(self) -> int:
        session = self.session
        gathered = self.planning.plan()
        if "require-gpu" in session.options and gathered.plan.backend == "cpu":
            raise Refusal(
                "gpu-not-exposed",
                "--require-gpu was given, and the plan here is the CPU build.",
                "Run this where the GPU is visible, or declare it with --cuda and verify there later.",
            )
        show.plan(self.console, gathered, self.environment, session.machines)
        restored = False
        if self._work(gathered).names:
            gathered, result, restored = self._change(gathered)
        else:
            self.console.say("Nothing to install.")
            result = self._prove(gathered.plan, changed=False)
        if result:
            show.verification(self.console, result)
        if restored:
            self.console.insist("\nThe earlier packages are back in place. --keep would have left the new ones.")
        document = {**show.plan_json(gathered, self.planning.notes), "restored": restored}
        self.console.document({**document, "verification": result and result.to_json(), **verify.error_json(result)})
        show.notice(self.console, gathered.plan)
        return 4 if result and not result.passed else 0

    def _work(self, gathered: Gathered) -> Work:
        only_deps = "only-deps" in self.session.settings
        return apply.work_for(gathered, self.planning.request.entries, self.planning.offer.pages_of, only_deps)

    def _fetch(self, gathered: Gathered) -> Mapping[str, Cargo]:
        parcels, site = self._work(gathered).parcels, self.environment.layout.purelib
        if not parcels:
            return {}
        # Wheels wait in the cache, so that a rerun finds those that had arrived.
        folders = [cache.path_for("wheels", site)] * (not self.session.settings.sources.no_cache)
        self.folder = space.choose_folder(parcels, site, [*folders, os.path.join(self.session.scratch(), "wheels")])
        self.console.step(f"Fetching {len(parcels)} wheel{'s' * (len(parcels) > 1)}")
        cargo = self.installer.fetch(parcels, self.folder)
        short = space.shortage([(site, sum(item.size for item in cargo.values()))])
        if short:
            raise short
        return cargo

    def _change(self, first: Gathered) -> tuple[Gathered, Verification | None, bool]:
        gathered, cargo = self.planning.fetched(first, self._fetch)
        version = gathered.plan.pins.get("jaxlib", "")
        if (
            "+cuda" in version
            and "jaxlib" in cargo
            and self.planning.offer.learn("jaxlib", version, cargo["jaxlib"].requires)
        ):
            gathered = self.planning.plan()
            if self._work(gathered).parcels != self._work(first).parcels:
                cargo = self._fetch(gathered)
        if gathered.plan.pins != first.plan.pins:
            show.plan(self.console, gathered, self.environment, self.session.machines)
        for module in _NEEDED_LATER:
            importlib.import_module(module)
        work = self._work(gathered)
        had_jax = "jax" in self.environment.dists and "jaxlib" in self.environment.dists
        with apply.begin(work, cargo, self.environment) as change:
            apply.carry_out(work, change, self.installer, self.planning.pip, self.console)
            self.session.resurvey()
            result = self._prove(gathered.plan, changed=True)
            failed = result is not None and not result.passed and not lies_outside_packages(result)
            restore = failed and had_jax and "keep" not in self.session.options
            if not restore:
                change.commit()
        shutil.rmtree(self.folder, ignore_errors=True)
        return gathered, result, restore

    def _prove(self, plan: Plan, changed: bool) -> Verification | None:
        session = self.session
        if "no-verify" in session.options or not plan.backend or plan.partial:
            return None
        subject = verify.subject_of(session, plan)
        keeps_notes = not session.settings.sources.no_cache
        result = (
            memory.recall(subject) if keeps_notes and not changed and "require-gpu" not in session.options else None
        )
        if result is None:
            result = verify.prove(session, subject, installing=True)
            if keeps_notes:
                memory.remember(subject, result)
        return result
