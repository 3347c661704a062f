"""Carry out one plan: fetch, replace, test, run the user's program, and then keep the change or undo it."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, AbstractSet, Callable, ContextManager, NamedTuple

from jaxfix.base.text import numbers
from jaxfix.environment import persisted, survey, waivers
from jaxfix.model import names
from jaxfix.model.backend import CPU_BACKEND
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.findings import first_fault
from jaxfix.model.libraries import Lessons
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Action, Plan
from jaxfix.model.program import Proof, Run
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.verification import CheckKind, Verification
from jaxfix.model.wheels import Wheelhouse
from jaxfix.pip import installers
from jaxfix.rules import builds
from jaxfix.rules.causes import Cause
from jaxfix.system.files import remove_tree
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.proving import Prover
from jaxfix.workflows.setbacks import LibrariesFailed
from jaxfix.workflows.task import Task

if TYPE_CHECKING:  # an install with nothing to do starts sooner without it
    from jaxfix.transaction.change import Transaction

_MAX_RETRIES = 3
_OF_A_TOOLKIT = (
    *(Cause.CUDNN_MISMATCH, Cause.CUDA_LIBRARY_MISMATCH, Cause.PTXAS_OLD_OR_MISSING, Cause.LIBDEVICE_MISSING),
    *(Cause.SYSTEM_LIBS_SHADOW_PIP, Cause.GPU_TOO_OLD, Cause.GPU_TOO_NEW, Cause.SMOKE_TEST_FAILED),
)
RunProgram = Callable[[Plan, Environment], Run]


class InstallResult(NamedTuple):
    """What an install did."""

    plan: Plan
    verification: Verification | None = None  # None where the smoke test was skipped
    restored: bool = False  # it failed, and the earlier packages are back
    kept: Remark | None = None  # it failed, and this is why its changes stay
    program: Proof | None = None  # None where there is none, or it did not get to run


class Stake(enum.Enum):
    """What an attempt is for."""

    FIRST = enum.auto()  # it stays, unless other versions may mend the program
    REHEARSAL = enum.auto()  # it is one of those others, and is undone whatever happens
    LAST = enum.auto()  # the search is over, so it stays if the program has no such failure, or --keep was given


def reason_to_keep(
    result: Verification, plan: Plan, before: Environment, options: InstallOptions, is_new: bool = False
) -> Remark | None:
    """Why an install that failed its test is to stay all the same. With None, it is undone."""
    if options.keep:
        return remark(Topic.KEPT_AS_ASKED)
    if any(failure.counts and failure.worked_before for failure in result.library_failures):
        return None
    if not (is_new or before.has_jax or _loses_something(plan)):
        return remark(Topic.KEPT_AS_NOTHING_IS_LOST)
    if before.has_jax and _is_unasked(plan):  # it ran without the accelerator
        return None
    root = first_fault(result.findings)
    return remark(Topic.KEPT_AS_FAULT_IS_OUTSIDE) if root and root.lies_outside_packages else None


def _loses_something(plan: Plan) -> bool:
    return bool(plan.remove) or any(pin.previous for pin in plan.changes)


def _is_unasked(plan: Plan) -> bool:
    return plan.target.optional and not plan.target.installed


def only_libraries_failed(result: Verification | None) -> bool:
    return result is not None and {check.kind for check in result.failures} == {CheckKind.LIBRARY}


class Attempts:
    """Tries the plans for one install. Wheels that were fetched for one plan serve the next if it needs the same.

    Every plan is made for the environment as the user had it, so one that is given up is undone first. An environment
    that this command made is the exception. It goes whole if all fails, so the next plan only installs what differs.
    """

    _keeps_only_on_request = False  # a change that failed its test

    def __init__(self, task: Task, options: InstallOptions, prover: Prover, run_program: RunProgram | None) -> None:
        self._task, self._options, self._prover, self._run_program = task, options, prover, run_program
        self._wheelhouse = Wheelhouse()
        self._retries = 0

    def attempt(self, proposal: Proposal, stake: Stake) -> InstallResult:
        with persisted.on_trial(self._task.environment.layout.purelib) as corrections:
            result = self._carry_out(proposal, stake)
            if not result.restored:
                corrections.keep_the_new()
        self._retries = 0
        return result

    def require_the_gpu(self, plan: Plan) -> None:
        if self._options.require_gpu and plan.backend == CPU_BACKEND:
            remedy = "Run this where the GPU is visible, or declare it with --cuda and verify there later."
            if plan.target.passed_over:
                remedy = f"`jaxfix plan` says why no {plan.target.passed_over[0].label} build can work here."
            raise Refusal(Cause.GPU_NOT_EXPOSED, "--require-gpu was given, and the plan here is the CPU build.", remedy)

    def drop_the_wheels(self) -> None:
        if self._wheelhouse.folder:
            remove_tree(self._wheelhouse.folder)

    def _carry_out(self, proposal: Proposal, stake: Stake) -> InstallResult:
        to_do = _less_what_is_there(proposal.plan, self._task) if self._task.is_new else proposal.plan
        return self._leave(proposal, stake) if to_do.is_satisfied else self._change(proposal, to_do, stake)

    def _leave(self, proposal: Proposal, stake: Stake) -> InstallResult:
        environment = self._prover.with_corrections(proposal.plan, survey.reread_if_changed(self._task.environment))
        result = self._judge(proposal, environment, frozenset(), stake)
        if not self._task.is_new and stake is not Stake.REHEARSAL and result.program is None:
            result = result._replace(restored=False, kept=None)  # there was no change to undo
        if not result.restored:
            _remember_moved_pins(proposal, environment)
        return result

    def _change(self, proposal: Proposal, to_do: Plan, stake: Stake) -> InstallResult:
        from jaxfix.workflows import applying, changeset

        plan, pip, task = proposal.plan, proposal.pip, self._task
        installer = installers.create(task.installer, pip, proposal.repository.save)
        changes = changeset.of_plan(proposal._replace(plan=to_do))
        applying.refuse_what_cannot_be_saved(changes, pip)
        if changes.to_fetch and changes.to_fetch != self._wheelhouse.packages:
            self._wheelhouse = applying.fetch(changes, installer, pip, use_cache=not task.options.sources.no_cache)
        wheelhouse = self._wheelhouse if changes.to_fetch else Wheelhouse()
        change = applying.applied(changes, wheelhouse, installer, pip)
        result = self._try(proposal, change, changes.names, stake, lingers=task.is_new and not _loses_something(plan))
        if result.verification and not result.verification.passed and _is_unasked(plan):
            notice = remark(Topic.CPU_WOULD_DO, kind=plan.target.accelerator.label)
            result = result._replace(plan=plan._replace(target=plan.target._replace(notice=notice)))
        return result

    def _try(
        self,
        proposal: Proposal,
        change: ContextManager[Transaction],
        changed: AbstractSet[str],
        stake: Stake,
        lingers: bool = False,
    ) -> InstallResult:
        """Make a change, judge it, and keep or undo it. One that `lingers` is left for the next plan to build on."""
        from jaxfix.workflows import own_packages

        before = self._task.environment
        self._prover.look_before(proposal.plan, changed)
        with own_packages.kept_at_hand(changed, before, proposal.pip.scratch), change as transaction:
            environment = self._prover.with_corrections(proposal.plan, survey.reread(before))
            result = self._judge(proposal, environment, changed, stake)
            if not result.restored:
                self._prefer_the_first_plan(result.verification, proposal)
                transaction.commit()
                _remember_moved_pins(proposal, environment)
            elif lingers:
                transaction.commit(is_final=False)
        return result

    def _judge(
        self, proposal: Proposal, environment: Environment, changed: AbstractSet[str], stake: Stake
    ) -> InstallResult:
        """Test the environment as it is now. `restored` says that it is not to stay so."""
        plan, task, is_rehearsal = proposal.plan, self._task, stake is Stake.REHEARSAL
        if task.is_new and not is_rehearsal:  # what earlier tries left there is new to the user too
            changed = plan.versions.keys()
        tested = self._prover.prove(plan, environment, changed)
        self._try_pips_libraries(tested, proposal)
        self._try_other_versions(tested, environment, proposal)
        if tested and not tested.passed:
            may_stay = not is_rehearsal and (self._options.keep or not self._keeps_only_on_request)
            kept = reason_to_keep(tested, plan, task.environment, self._options, task.is_new) if may_stay else None
            return InstallResult(plan, tested, restored=not kept, kept=kept)
        if self._run_program is None:
            return InstallResult(plan, tested)
        run = self._run_program(plan, environment)
        kept = remark(Topic.KEPT_AS_ASKED) if run.drift and stake is Stake.LAST and self._options.keep else None
        return InstallResult(plan, tested, is_rehearsal or bool(run.drift and not kept), kept, Proof(run))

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
        if result is None or not only_libraries_failed(result):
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


def _less_what_is_there(plan: Plan, task: Task) -> Plan:
    """A plan for the new environment as it was made, turned into one for what earlier tries have left in it."""
    present = survey.reread(task.environment).dists
    there = {
        (name, names.version(dist.version)) for name, dist in present.items() if name not in task.environment.dists
    }
    pins = (
        pin._replace(action=Action.KEEP) if (pin.name, names.version(pin.version)) in there else pin
        for pin in plan.packages
    )
    surplus = present.keys() - task.environment.dists.keys() - plan.versions.keys()
    return plan._replace(packages=tuple(pins), remove=(*plan.remove, *sorted(surplus)))
