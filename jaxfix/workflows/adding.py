"""`jaxfix add`: plan for a uv project, write what must last, let uv lock and sync, and prove the result."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Callable

from jaxfix.base.text import public
from jaxfix.export.pyproject import Pyproject
from jaxfix.model.backend import CPU_BACKEND
from jaxfix.model.lasting import Lasting
from jaxfix.model.libraries import Hints
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Plan
from jaxfix.model.request import Entry
from jaxfix.pip.uv_project import Uv
from jaxfix.planner import lasting
from jaxfix.planner.advice import NoPlan
from jaxfix.system import texts
from jaxfix.workflows import access, last_target, planning, uv_lock, uv_sync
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
    with access.exclusive(task._replace(fetching=True), services, files.earlier) as task:
        attempts = _Syncs(task, options, Prover(task, options, host, services.progress), files, services, on_plan)
        with planning.session(task, services) as session:
            result = attempts.search(session)
        if not result.restored:
            last_target.keep(task.environment.layout.purelib, task, result.plan, host, services.progress)
        return result, attempts.written


class _Syncs(Attempts):
    """Tries each plan by way of the project's files."""

    _keeps_only_on_request = True

    def __init__(
        self, task: Task, options: InstallOptions, prover: Prover, files: UvFiles, services: Services, on_plan: OnPlan
    ) -> None:
        super().__init__(task, options, prover, None)
        self._files, self._services, self._on_plan = files, services, on_plan
        self._uv, self._with_the_request = Uv(files.folder, *services), files.texts()
        self.written = Lasting()  # for the last plan

    def search(self, session: planning.Session) -> InstallResult:
        """First with the locked versions, then without, and last without the optional libraries too."""
        arguments = self._uv, self._files.lock, self._task.environment
        locked = () if self._task.request.upgrade else uv_lock.as_constraints(*arguments)
        self._services.progress.step("Reading the project")
        optional = uv_lock.optional_libraries(*arguments)
        *stricter, _ = dict.fromkeys([(*locked, *optional), optional, ()])
        for entries in stricter:
            with contextlib.suppress(NoPlan):
                result = session.plan_and_try(partial(self.attempt, stake=Stake.LAST), Hints(entries, is_a_guess=True))
                is_worth_another = entries != optional and only_libraries_failed(result.verification)
                if not (result.restored and is_worth_another):
                    return result
        return session.plan_and_try(partial(self.attempt, stake=Stake.LAST), Hints())

    def _carry_out(self, proposal: Proposal, stake: Stake) -> InstallResult:
        environment, progress = self._task.environment, self._services.progress
        self.require_the_gpu(proposal.plan)
        texts.put_back(self._with_the_request)
        self.written = self._what_must_last(proposal)
        self._write(self.written)
        progress.step("Locking the project")
        proposal = proposal._replace(plan=uv_lock.lock_for(proposal.plan, self._uv, environment))
        self._on_plan(proposal.plan, self._task, self.written)
        progress.step("Syncing the environment")
        footprint = uv_sync.footprint_of(self._uv, environment, proposal.plan.remove)
        change = uv_sync.synced(self._uv, footprint, environment, progress)
        return self._try(proposal, change, footprint.versions.keys(), stake)

    def _what_must_last(self, now: Proposal) -> Lasting:
        """The limits are those of an upgrade from this plan, to the same kind of build."""
        if now.plan.backend is None:
            return Lasting()
        task = self._task._replace(imagined=self._task.environment.imagined(), always_jax=True)
        if now.plan.backend == CPU_BACKEND:
            task = task._replace(request=task.request.on_the_cpu())
        pins = (pin for pin in now.plan.packages if not pin.place and pin.version == public(pin.version))
        lines = (f"jax[{now.plan.backend.name}]", *(f"{pin.name}>={pin.version}" for pin in pins))
        bounds = (Entry.implying(line)._replace(constraint=True) for line in lines)
        optional = (each for each in now.hints.requirements if not each.preferred)
        with self._services.progress.hushed(), planning.session(task, self._services) as session:
            best = session.plan_and_try(lambda proposal: proposal, Hints((*bounds, *optional)), now.lessons)
            return lasting.of(now.plan, now.inputs, best.plan, best.inputs)

    def _write(self, lines: Lasting) -> None:
        platform = self._task.environment.platform
        own = Pyproject(self._files.own)
        own.depend_on(lines.dependencies, platform)
        own.save()
        root = Pyproject(self._files.of_the_root)
        root.limit(lines.limits, platform)
        root.save()
