"""`jaxfix install`: choose, install and test."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from jaxfix.base.text import dotted
from jaxfix.cli import arguments, cautions, inputs, install_report, show
from jaxfix.cli.commands import plan
from jaxfix.cli.inputs import Reading
from jaxfix.cli.invocation import Invocation
from jaxfix.cli.kernel_notice import KernelWatch
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Plan
from jaxfix.model.remarks import sentences
from jaxfix.request.options import install_options_of
from jaxfix.system import calls
from jaxfix.workflows.attempts import InstallResult
from jaxfix.workflows.install import install
from jaxfix.workflows.task import Task

if TYPE_CHECKING:
    from jaxfix.workflows.python_choice import Candidate


def main(invocation: Invocation) -> int:
    options = install_options_of(invocation.arguments.given)
    if "venv" in invocation.arguments.given:
        from jaxfix.cli import new_venv  # most installs start sooner without it

        path = new_venv.path_of(invocation)
        if path and arguments.is_dry_run(invocation.arguments):
            return plan.main(invocation)
        if path:
            return _in_a_new_environment(invocation, options, path)
    reading = inputs.with_requirements(invocation)
    if "dry-run" in reading.settings:
        return plan.dry_run(invocation, reading)
    watch = KernelWatch(invocation, reading.environment)
    result = _install(invocation, reading, options)
    undone = (
        ""
        if result.plan.is_satisfied
        else "The earlier packages are back in place. --keep would have left the new ones."
    )
    return install_report.report(invocation, result, reading.environment, undone, watch)


def _in_a_new_environment(invocation: Invocation, options: InstallOptions, path: str) -> int:
    """If no versions will do on the best Python, that of the project's time gets one chance."""
    from jaxfix.cli.new_venv import Pythons

    offered, console = Pythons(invocation), invocation.console
    best = offered.best()
    try:
        result, environment = _install_on(best, invocation, options, path)
    except JaxfixError as error:
        error.remedy = sentences(error.remedy, offered.way_to_a_better)
        raise
    older = result.restored and offered.next_after(best)
    if older:
        console.say(f"No versions would do on Python {dotted(best.version)}. An older one can have others.")
        try:
            second, there = _install_on(older, invocation, options, path)
        except JaxfixError as error:  # it was worth a try, and the first failure says more
            console.warn(error.message)
        else:
            if second.program and result.program:
                second = second._replace(program=second.program.after(result.program))
            if second.program or not second.restored:
                result, environment = second, there
    undone = "The new environment was taken away again. --keep would have left it."
    return install_report.report(invocation, result, environment, undone)


def _install_on(
    candidate: Candidate, invocation: Invocation, options: InstallOptions, path: str
) -> tuple[InstallResult, Environment]:
    from jaxfix.environment import pythons

    assert candidate.python
    invocation.console.step(f"Making {path} with Python {dotted(candidate.version)} ({candidate.python})")
    with pythons.on_trial(path, partial(pythons.make, python=candidate.python)) as keep:
        there = invocation.at(path)
        reading = inputs.with_requirements(there)
        result = _install(there, reading, options, is_new=True, may_compile=candidate.task.may_compile)
        if not result.restored:
            calls.ignore_stop_signals()
            keep()
    return result, reading.environment


def _install(
    invocation: Invocation, reading: Reading, options: InstallOptions, is_new: bool = False, may_compile: bool = True
) -> InstallResult:
    if "python-version" in reading.settings:
        raise BadInput(
            "--python-version describes an environment that does not exist, so nothing can be installed into it.",
            "Use it with plan, requirements or download; name a real environment with --python.",
        )
    task = inputs.task(invocation, reading)._replace(is_new=is_new, may_compile=may_compile)
    host = reading.environment.seen_on(invocation.host())
    install_report.refuse_foreign_machines(reading.settings.every("machine"), task.machines, host)
    cautions.give(invocation, reading)
    printer = show.PlanPrinter(invocation.console)

    def announce(chosen: Plan, task: Task) -> None:
        printer.show(chosen, task)
        if chosen.is_satisfied:
            invocation.console.say("Nothing to install.")

    return install(task, options, host, inputs.services(invocation), announce)
