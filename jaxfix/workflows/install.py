"""Plan, fetch, replace and prove, or leave everything as it was."""

from __future__ import annotations

from typing import Callable, NamedTuple

from jaxfix.base.text import numbers
from jaxfix.environment import persisted, survey, waivers
from jaxfix.model import names
from jaxfix.model.backend import CPU_BACKEND
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.findings import first_fault
from jaxfix.model.libraries import Lessons
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallerName, InstallOptions
from jaxfix.model.plan import Action, Pin, Plan, Target
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.verification import CheckKind, Verification
from jaxfix.model.wheels import Wheelhouse
from jaxfix.pip import installers
from jaxfix.pip.runner import Pip
from jaxfix.planner.advice import NoPlan
from jaxfix.rules import builds
from jaxfix.rules.causes import Cause
from jaxfix.workflows import access, last_target
from jaxfix.workflows.planning import plan_and_try
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.proving import Prover
from jaxfix.workflows.setbacks import LibrariesFailed
from jaxfix.workflows.task import Services, Task

_MAX_RETRIES = 3
_OF_A_TOOLKIT = (
    *(Cause.CUDNN_MISMATCH, Cause.CUDA_LIBRARY_MISMATCH, Cause.PTXAS_OLD_OR_MISSING, Cause.LIBDEVICE_MISSING),
    *(Cause.SYSTEM_LIBS_SHADOW_PIP, Cause.GPU_TOO_OLD, Cause.GPU_TOO_NEW, Cause.SMOKE_TEST_FAILED),
)


class InstallResult(NamedTuple):
    """What an install did."""

    plan: Plan
    verification: Verification | None = None  # None where the smoke test was skipped
    restored: bool = False  # it failed the test, and the earlier packages are back
    kept: Remark | None = None  # it failed the test, and this is why its changes stay


def install(
    task: Task, options: InstallOptions, host: Machine, services: Services, on_plan: Callable[[Plan, Task], None]
) -> InstallResult:
    """`on_plan` hears of each plan before it is tried."""
    with access.exclusive(task._replace(fetching=True), services) as task:
        task = task._replace(installer=installers.choose(task.installer, task.environment))
        attempts = _Attempts(task, options, Prover(task, options, host, services.progress), on_plan)
        try:
            result = plan_and_try(task, services, attempts.attempt)
        except NoPlan as refusal:
            if not (refusal.is_pips_to_refuse and _is_pips_business(task)):
                raise
            pip = Pip(task.environment, task.options, services.scratch, services.progress)
            result = InstallResult(_hand_to_pip(task, pip))
        if not result.restored:
            try:
                last_target.keep(task.environment.layout.purelib, task, result.plan, host)
            except OSError as error:  # one that is read-only may have had nothing to install
                services.progress.note(f"The target could not be kept ({error}), so declare it in every command.")
        return result


def _is_pips_business(task: Task) -> bool:
    """For a request that does not lead to JAX. Some of what jaxfix takes would mean nothing to pip."""
    request = task.request
    is_locked = any(entry.locked for entry in request.entries)
    sources = task.options.sources
    is_beyond_pip = (
        request.has_dates_or_overrides or request.only_deps or is_locked or sources.offline or sources.routes
    )
    has_jax = any(map(names.is_jax, task.environment.dists))
    if task.environment.destination and task.environment.dists:  # pip would not see them, and would write over them
        return False
    if any(() < numbers(machine.glibc or "")[:2] < task.environment.platform.glibc for machine in task.machines):
        return False  # pip would take the wheels for this machine
    return bool(request.wanted) and not has_jax and not is_beyond_pip and task.installer is InstallerName.PIP


def _hand_to_pip(task: Task, pip: Pip) -> Plan:
    """pip resolves and installs it in its own way. The plan says what it did."""
    pip.progress.step("JAX is not involved, so this goes to pip as it is")
    pip.install_as_asked(task.request.entries)
    before, after = task.environment.dists, survey.reread(task.environment).dists
    changed = (dist for name, dist in after.items() if name not in before or before[name].version != dist.version)
    pins = tuple(Pin(dist.name, dist.version, Action.INSTALL) for dist in changed)
    return Plan(Target(task.environment.platform), None, packages=pins)


def reason_to_keep(result: Verification, plan: Plan, before: Environment, options: InstallOptions) -> Remark | None:
    """Why an install that failed its test is to stay all the same. With None, it is undone."""
    if options.keep:
        return remark(Topic.KEPT_AS_ASKED)
    if any(failure.counts and failure.worked_before for failure in result.library_failures):
        return None
    if not (before.has_jax or plan.remove or any(pin.previous for pin in plan.changes)):
        return remark(Topic.KEPT_AS_NOTHING_IS_LOST)
    if before.has_jax and _is_unasked(plan):  # it ran without the accelerator
        return None
    root = first_fault(result.findings)
    return remark(Topic.KEPT_AS_FAULT_IS_OUTSIDE) if root and root.lies_outside_packages else None


def _is_unasked(plan: Plan) -> bool:
    return plan.target.optional and not plan.target.installed


class _Attempts:
    """Tries the plans for one install. Wheels that were fetched for one plan serve the next if it needs the same.

    A plan that is given up is undone first, since the next must be made for the environment as the user had it.
    """

    def __init__(
        self, task: Task, options: InstallOptions, prover: Prover, on_plan: Callable[[Plan, Task], None]
    ) -> None:
        self._task, self._options, self._prover, self._on_plan = task, options, prover, on_plan
        self._wheelhouse = Wheelhouse()
        self._retries = 0

    def attempt(self, proposal: Proposal) -> InstallResult:
        plan, task = proposal.plan, self._task
        if self._options.require_gpu and plan.backend == CPU_BACKEND:
            remedy = "Run this where the GPU is visible, or declare it with --cuda and verify there later."
            if plan.target.passed_over:
                remedy = f"`jaxfix plan` says why no {plan.target.passed_over[0].label} build can work here."
            raise Refusal(Cause.GPU_NOT_EXPOSED, "--require-gpu was given, and the plan here is the CPU build.", remedy)
        if plan.backend is None and not plan.reasons and _is_pips_business(task):  # a reason is a rule that pip lacks
            return InstallResult(_hand_to_pip(task, proposal.pip))
        self._on_plan(plan, task)
        with persisted.on_trial(task.environment.layout.purelib) as corrections:
            result = self._leave(proposal) if plan.is_satisfied else self._change(proposal)
            if not result.restored:
                corrections.keep_the_new()
        return result

    def _leave(self, proposal: Proposal) -> InstallResult:
        environment = self._prover.with_corrections(proposal.plan, self._task.environment)
        result = self._prover.prove(proposal.plan, environment, changed=frozenset())
        self._try_pips_libraries(result, proposal)
        self._try_other_versions(result, environment, proposal)
        _remember_moved_pins(proposal, environment)
        return InstallResult(proposal.plan, result)

    def _change(self, proposal: Proposal) -> InstallResult:
        from jaxfix.workflows import applying, changeset, own_packages

        plan, pip, task = proposal.plan, proposal.pip, self._task
        installer = installers.create(task.installer, pip, proposal.repository.save)
        changes = changeset.of_plan(proposal)
        applying.refuse_what_cannot_be_saved(changes, pip)
        if changes.to_fetch != self._wheelhouse.packages:
            self._wheelhouse = applying.fetch(changes, installer, pip, use_cache=not task.options.sources.no_cache)
        self._prover.look_before(plan, changes.names)
        own = own_packages.kept_at_hand(changes.names, task.environment, pip.scratch)
        with own, applying.applied(changes, self._wheelhouse, installer, pip) as transaction:
            environment = self._prover.with_corrections(plan, survey.reread(task.environment))
            result = self._prover.prove(plan, environment, changes.names)
            self._try_pips_libraries(result, proposal)
            self._try_other_versions(result, environment, proposal)
            failed = result if result and not result.passed else None
            kept = failed and reason_to_keep(failed, plan, task.environment, self._options)
            if kept or not failed:
                self._prefer_the_first_plan(result, proposal)
                transaction.commit()
                _remember_moved_pins(proposal, environment)
        if failed and _is_unasked(plan):
            notice = remark(Topic.CPU_WOULD_DO, kind=plan.target.accelerator.label)
            plan = plan._replace(target=plan.target._replace(notice=notice))
        return InstallResult(plan, result, restored=bool(failed) and not kept, kept=kept)

    def _try_pips_libraries(self, result: Verification | None, proposal: Proposal) -> None:
        """Raise LibrariesFailed if the toolkit was jaxfix's own choice, and may be why the test failed."""
        plan, root = proposal.plan, result and not result.passed and first_fault(result.findings)
        if not root or root.cause not in _OF_A_TOOLKIT or plan.toolkit is None or plan.target.libs:
            return
        can_use_them = plan.target.persisted or numbers(plan.pins["jaxlib"]) >= builds.FIRST_WITH_PIP_LIBRARIES
        if can_use_them and not proposal.lessons.exhausted:
            proposal.pip.progress.note(remark(Topic.TRYING_PIPS_LIBRARIES, evidence=root.evidence))
            raise LibrariesFailed(proposal.lessons.plus(Lessons(pip_libraries=True)))

    def _try_other_versions(self, result: Verification | None, environment: Environment, proposal: Proposal) -> None:
        """Raise LibrariesFailed if only libraries failed, and another plan promises to mend them."""
        if result is None or not _only_libraries_failed(result):
            return
        if proposal.lessons.exhausted or self._retries == _MAX_RETRIES or self._task.request.require_hashes:
            return
        from jaxfix.workflows import library_trials

        failures = [failure for failure in result.library_failures if failure.counts]
        lessons = library_trials.lessons_from(failures, environment, proposal)
        if lessons.changes_the_plan:
            self._retries += 1
            raise LibrariesFailed(proposal.lessons.plus(lessons))

    def _prefer_the_first_plan(self, result: Verification | None, proposal: Proposal) -> None:
        """If a failed install is to stay, let it be the one that was asked for and not the last guess."""
        if result and not result.passed and proposal.lessons.changes_the_plan:
            raise LibrariesFailed(Lessons(exhausted=True))


def _remember_moved_pins(proposal: Proposal, environment: Environment) -> None:
    if proposal.plan.overruled:
        waivers.add(environment.layout.purelib, proposal.plan.overruled)


def _only_libraries_failed(result: Verification) -> bool:
    return {check.kind for check in result.failures} == {CheckKind.LIBRARY}
