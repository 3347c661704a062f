"""Plan, fetch, replace and prove, or leave everything as it was."""

from __future__ import annotations

import importlib
from typing import Callable, NamedTuple

from jaxfix.environment import survey
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.findings import first_fault
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Plan
from jaxfix.model.stack import CPU_BACKEND
from jaxfix.model.verification import Verification
from jaxfix.model.wheels import Wheelhouse
from jaxfix.pip import installers
from jaxfix.rules.causes import Cause
from jaxfix.verify import memory
from jaxfix.workflows import access
from jaxfix.workflows.planning import MetadataDiffers, Proposal, plan_and_try
from jaxfix.workflows.task import Services, Task

# An install with nothing to do is quick because much is imported on first use. Once pip may be replacing jaxfix or its
# dependencies, that would be too late.
_NEEDED_LATER = (
    *("jaxfix.workflows.examine", "jaxfix.doctor.logs"),
    *("platformdirs", "packaging.markers", "textwrap", "difflib"),
)


class InstallResult(NamedTuple):
    """What an install did."""

    plan: Plan
    verification: Verification | None = None  # None where the smoke test was skipped
    restored: bool = False  # it failed the test, and the earlier packages are back


def install(
    task: Task, options: InstallOptions, host: Machine, services: Services, on_plan: Callable[[Plan, Task], None]
) -> InstallResult:
    """`on_plan` hears of each plan before it is tried."""
    with access.exclusive(task._replace(fetching=True), services) as task:
        attempts = _Attempts(task, options, host, services, on_plan)
        return plan_and_try(task, services, attempts.attempt)


def should_restore(result: Verification | None, before: Environment, options: InstallOptions) -> bool:
    """A failed install is undone only where that gives back a JAX that may work."""
    if result is None or result.passed or options.keep or not before.has_jax:
        return False
    root = first_fault(result.findings)
    return root is None or not root.lies_outside_packages


class _Attempts:
    """Tries the plans for one install. Wheels that were fetched for one plan serve the next if it needs the same."""

    def __init__(
        self,
        task: Task,
        options: InstallOptions,
        host: Machine,
        services: Services,
        on_plan: Callable[[Plan, Task], None],
    ) -> None:
        self._task, self._options, self._host, self._services, self._on_plan = task, options, host, services, on_plan
        self._installer_name = installers.choose(options.installer, task.environment)
        self._wheelhouse = Wheelhouse()

    def attempt(self, proposal: Proposal) -> InstallResult:
        plan, task = proposal.plan, self._task
        if self._options.require_gpu and plan.backend == CPU_BACKEND:
            raise Refusal(
                Cause.GPU_NOT_EXPOSED,
                "--require-gpu was given, and the plan here is the CPU build.",
                "Run this where the GPU is visible, or declare it with --cuda and verify there later.",
            )
        self._on_plan(plan, task)
        if plan.is_satisfied:
            return InstallResult(plan, self._prove(plan, task.environment, may_recall=True))
        return self._change(proposal)

    def _change(self, proposal: Proposal) -> InstallResult:
        from jaxfix.workflows import applying, changeset

        plan, pip, task = proposal.plan, proposal.pip, self._task
        installer = installers.create(self._installer_name, pip)
        changes = changeset.of_plan(plan, task.request.entries, proposal.catalog.pages_of)
        applying.refuse_what_cannot_be_saved(changes, pip)
        if changes.to_fetch != self._wheelhouse.packages:
            self._wheelhouse = applying.fetch(changes, installer, pip, use_cache=not task.options.sources.no_cache)
        _check_guessed_metadata(proposal, self._wheelhouse)
        for module in _NEEDED_LATER:
            importlib.import_module(module)
        with applying.applied(changes, self._wheelhouse, installer, pip) as transaction:
            result = self._prove(plan, survey.reread(task.environment), may_recall=False)
            restore = should_restore(result, task.environment, self._options)
            if not restore:
                transaction.commit()
        return InstallResult(plan, result, restore)

    def _prove(self, plan: Plan, environment: Environment, may_recall: bool) -> Verification | None:
        if not self._options.verify or plan.backend is None or plan.partial:
            return None
        installation = _installed_by(plan, environment, self._host, self._task)
        uses_cache = not self._task.options.sources.no_cache
        if may_recall and uses_cache and not self._options.require_gpu:
            remembered = memory.recall(installation)
            if remembered:
                return remembered
        from jaxfix.workflows import examine

        # An install's own journal is no finding.
        ignoring = [Cause.INTERRUPTED_INSTALL]
        result = examine.prove(installation, self._options.require_gpu, self._services.progress, ignoring)
        if uses_cache:
            memory.remember(installation, result)
        return result


def _check_guessed_metadata(proposal: Proposal, wheelhouse: Wheelhouse) -> None:
    """The legacy page gives no requirements, so a tagged jaxlib was planned with a table's."""
    version = proposal.plan.pins.get("jaxlib", "")
    if not names.has_cuda_tag(version) or "jaxlib" not in wheelhouse.contents:
        return
    planned = proposal.catalog.listing().get("jaxlib", version)
    requires = wheelhouse.contents["jaxlib"].requires
    if planned and planned.requires != requires:
        raise MetadataDiffers(planned._replace(requires=requires))


def _installed_by(plan: Plan, environment: Environment, host: Machine, task: Task) -> Installation:
    target_is_elsewhere = task.request.declares_gpu or task.machines_from_files or not host.gpu_in_sight
    return Installation(
        environment,
        host,
        targets=plan.target.machines or (host,),
        gpu_declared=plan.target.gpu and target_is_elsewhere,
        cpu_wanted=not plan.target.gpu,
        allow=task.request.allow,
    )
