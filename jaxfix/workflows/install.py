"""Plan, fetch, replace and prove, or leave everything as it was."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable

from jaxfix.base.text import numbers
from jaxfix.environment import survey
from jaxfix.model import names
from jaxfix.model.errors import BadInput, JaxfixError, Refusal
from jaxfix.model.libraries import Hints
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallerName, InstallOptions
from jaxfix.model.plan import Action, Pin, Plan, Target
from jaxfix.model.program import Proof
from jaxfix.model.remarks import Topic
from jaxfix.pip import installers
from jaxfix.pip.runner import Pip
from jaxfix.planner.advice import NoPlan
from jaxfix.rules.causes import Cause
from jaxfix.workflows import access, last_target, planning
from jaxfix.workflows.attempts import Attempts, InstallResult, Stake, only_libraries_failed
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.proving import Prover
from jaxfix.workflows.task import Services, Task

if TYPE_CHECKING:  # most installs run no program
    from jaxfix.workflows.program_runs import ProgramRunner

_OF_THE_CODE = (Topic.UNDECLARED, Topic.CODE_NEEDS_EDITING)
OnPlan = Callable[[Plan, Task], None]


def install(task: Task, options: InstallOptions, host: Machine, services: Services, on_plan: OnPlan) -> InstallResult:
    """`on_plan` hears of each plan that may stay, before it is tried."""
    with access.exclusive(task._replace(fetching=True), services) as task:
        task = task._replace(installer=installers.choose(task.installer, task.environment))
        try:
            with planning.session(task, services) as session:
                result = _Install(session, task, options, host, services, on_plan).run()
        except NoPlan as refusal:
            if options.program or not (refusal.is_pips_to_refuse and _is_pips_business(task)):
                raise
            pip = Pip(task.environment, task.options, services.scratch, services.progress)
            result = InstallResult(_hand_to_pip(task, pip))
        if not result.restored:
            last_target.keep(task.environment.layout.purelib, task, result.plan, host, services.progress)
        return result


class _Install:
    """The best plan and, if the user's program fails with it, the search for a better one."""

    def __init__(
        self,
        session: planning.Session,
        task: Task,
        options: InstallOptions,
        host: Machine,
        services: Services,
        on_plan: OnPlan,
    ) -> None:
        self._session, self._task, self._options, self._on_plan = session, task, options, on_plan
        self._hints = Hints(may_compile=task.may_compile)
        self._proposals: list[Proposal] = []
        self._runner = None
        if options.program:
            from jaxfix.workflows.program_runs import ProgramRunner

            self._runner = ProgramRunner(options, services.progress)
        prover = Prover(task, options, host, services.progress)
        self._attempts = Attempts(task, options, prover, self._runner.run if self._runner else None)

    def run(self) -> InstallResult:
        result = self._session.plan_and_try(lambda proposal: self._attempt(proposal, Stake.FIRST), self._hints)
        if self._runner and result.restored and (result.program or only_libraries_failed(result.verification)):
            result = self._mended(result, self._runner)
        self._attempts.drop_the_wheels()
        return result

    def _attempt(self, proposal: Proposal, stake: Stake) -> InstallResult:
        plan, task = proposal.plan, self._task
        self._attempts.require_the_gpu(plan)
        needs_us = plan.backend or plan.reasons or self._runner  # a reason is a rule that pip lacks
        if not needs_us and _is_pips_business(task):
            for warning in (each for each in plan.warnings if each.topic in _OF_THE_CODE):
                proposal.pip.progress.note(warning)
            return InstallResult(_hand_to_pip(task, proposal.pip))
        self._proposals.append(proposal)
        self._on_plan(plan, task)
        return self._attempts.attempt(proposal, stake)

    def _mended(self, first: InstallResult, runner: ProgramRunner) -> InstallResult:
        from jaxfix.workflows.mending import Mender, Try

        def rehearse(hints: Hints, is_worth_it: Callable[[Plan], bool]) -> Try | None:
            plans: list[Plan] = []

            def attempt(proposal: Proposal) -> Try | None:
                if not plans and not is_worth_it(proposal.plan):
                    return None
                plans.append(proposal.plan)
                result = self._attempts.attempt(proposal, Stake.REHEARSAL)
                return Try(hints, result.plan, result.program and result.program.run, plans[0], proposal.lessons)

            try:
                return self._session.plan_and_try(attempt, hints)
            except JaxfixError as error:
                if not isinstance(error, (Refusal, BadInput)) and error.cause is not Cause.PIP_FAILED:
                    raise
                return Try(hints, plans[-1], None, plans[0]) if plans else None

        run = first.program and first.program.run
        start = Hints(may_compile=self._hints.may_compile and first.plan.builds_source)
        mender = Mender(
            Try(start, first.plan, run, self._proposals[0].plan, self._proposals[-1].lessons),
            self._proposals[-1],
            rehearse,
        )
        found, result = mender.search(), first
        if found and found.run:
            runner.settle_on(found.plan, found.run)
        if found or self._options.keep:
            hints, lessons = (found.hints, found.lessons) if found else (self._hints, None)
            result = self._session.plan_and_try(lambda proposal: self._attempt(proposal, Stake.LAST), hints, lessons)
        last = result.program.run if found and result.program else mender.furthest.run
        edits = tuple(mender.edits(found))
        return result._replace(program=last and Proof(last, len(mender.tries), edits))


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
