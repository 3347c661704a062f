"""`jaxfix add`: plan for a uv project, write what must last, let uv lock and sync, and prove the result."""

from __future__ import annotations

import contextlib
import os
from typing import Callable

from jaxfix.base.text import public
from jaxfix.environment import survey
from jaxfix.export import toml
from jaxfix.export.pyproject import Pyproject
from jaxfix.model import libraries, names
from jaxfix.model.errors import Refusal
from jaxfix.model.lasting import Lasting
from jaxfix.model.libraries import Hints
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Action, Pin, Plan
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.pip.failures import ToolFailed
from jaxfix.pip.uv_project import Uv
from jaxfix.planner import lasting
from jaxfix.workflows import access, last_target, own_packages, planning, uv_files, uv_sync
from jaxfix.workflows.attempts import Attempts, InstallResult, Stake, only_libraries_failed
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.proving import Prover
from jaxfix.workflows.task import Services, Task
from jaxfix.workflows.uv_files import UvFiles

OnPlan = Callable[[Plan, Task, Lasting], None]


def add(
    task: Task, options: InstallOptions, host: Machine, files: UvFiles, services: Services, on_plan: OnPlan
) -> tuple[InstallResult, Lasting]:
    """The task has the project's requirements, the new ones too. After a failure, the caller puts the files back."""
    with access.exclusive(task._replace(fetching=True), services) as task:
        attempts = _Syncs(task, options, Prover(task, options, host, services.progress), files, services, on_plan)
        with planning.session(task, services) as session:
            result, locked = None, attempts.as_locked()
            if locked.requirements:
                with contextlib.suppress(Refusal):
                    result = session.plan_and_try(lambda proposal: attempts.attempt(proposal, Stake.LAST), locked)
            if result is None or (result.restored and only_libraries_failed(result.verification)):
                result = session.plan_and_try(lambda proposal: attempts.attempt(proposal, Stake.LAST), Hints())
        if not result.restored:
            last_target.keep(task.environment.layout.purelib, task, result.plan, host, services.progress)
        return result, attempts.written


class _Syncs(Attempts):
    """Tries each plan by way of the project's files."""

    def __init__(
        self, task: Task, options: InstallOptions, prover: Prover, files: UvFiles, services: Services, on_plan: OnPlan
    ) -> None:
        super().__init__(task, options, prover, None)
        self._files, self._services, self._on_plan = files, services, on_plan
        self._uv, self._with_the_request = Uv(files.folder, *services), files.texts()
        self.written = Lasting()  # for the last plan

    def as_locked(self) -> Hints:
        """As with `uv add`, what is locked stays if it can."""
        if self._task.request.upgrade or not os.path.exists(self._files.lock):
            return Hints()
        try:
            locked = self._uv.locked(self._task.environment)
        except ToolFailed:  # a new member of a workspace is not in it yet, and `uv lock` reports any real fault
            return Hints()
        entries = (Entry.implying(f"{name}=={version}", remark(Topic.IS_LOCKED)) for name, version in locked.items())
        return Hints(tuple(entry._replace(constraint=True) for entry in entries), is_a_guess=True)

    def attempt(self, proposal: Proposal, stake: Stake) -> InstallResult:
        environment, progress = self._task.environment, self._services.progress
        self.require_the_gpu(proposal.plan)
        uv_files.put_back(self._with_the_request)
        self.written = self._what_must_last(proposal)
        self._write(self.written)
        progress.step("Locking the project")
        proposal = proposal._replace(plan=self._lock(proposal.plan))
        self._on_plan(proposal.plan, self._task, self.written)
        progress.step("Syncing the environment")
        footprint = uv_sync.footprint_of(self._uv, environment, proposal.plan.remove)
        changed = footprint.versions.keys()
        self._prover.look_before(proposal.plan, changed)
        own = own_packages.kept_at_hand(changed, environment, self._services.scratch)
        with own, uv_sync.synced(self._uv, footprint, environment, progress) as transaction:
            synced = self._prover.with_corrections(proposal.plan, survey.reread(environment))
            result = self._judge(proposal, synced, changed, stake)
            if result.kept and not self._options.keep:
                result = result._replace(restored=True, kept=None)
            if not result.restored:
                self._prefer_the_first_plan(result.verification, proposal)
                transaction.commit()
        return result

    def _what_must_last(self, proposal: Proposal) -> Lasting:
        """The limits are those of an upgrade from this plan."""
        if proposal.plan.backend is None:
            return Lasting()
        task = self._task._replace(imagined=self._task.environment.imagined(), always_jax=True)
        pins = (pin for pin in proposal.plan.packages if not pin.place and pin.version == public(pin.version))
        floors = tuple(Entry.implying(f"{pin.name}>={pin.version}")._replace(constraint=True) for pin in pins)
        with self._services.progress.hushed(), planning.session(task, self._services) as session:
            return session.plan_and_try(
                lambda best: lasting.of(best.plan, best.inputs), Hints(floors), proposal.lessons
            )

    def _write(self, lines: Lasting) -> None:
        platform = self._task.environment.platform
        own = Pyproject(self._files.own)
        own.depend_on(lines.dependencies, platform)
        own.save()
        root = Pyproject(self._files.of_the_root)
        root.limit(lines.limits, platform)
        root.save()

    def _lock(self, plan: Plan) -> Plan:
        """uv chooses all but JAX and its libraries. The result is the plan as it was locked."""
        environment = self._task.environment
        self._uv.lock(environment)
        locked, marker = self._uv.locked(environment), toml.marker_for(environment.platform)
        ours = (pin for pin in plan.packages if names.in_stack(pin.name) or libraries.is_library(pin.dist))
        moving = [f"{pin.name}=={pin.version}; {marker}" for pin in ours if not _is_locked(pin, locked)]
        if moving:
            self._uv.lock(environment, moving)
            locked = self._uv.locked(environment)
        pins = (pin if _is_locked(pin, locked) else self._at(pin, locked[pin.name]) for pin in plan.packages)
        return plan._replace(packages=tuple(pins))

    def _at(self, pin: Pin, version: str) -> Pin:
        installed = self._task.environment.dists.get(pin.name)
        action = Action.KEEP if installed and installed.version == version else Action.INSTALL
        return pin._replace(version=version, action=action, files=())


def _is_locked(pin: Pin, locked: dict[str, str]) -> bool:
    return names.version(locked.get(pin.name, pin.version)) == names.version(pin.version)
