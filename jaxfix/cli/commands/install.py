"""`jaxfix install`: choose, install and test."""

from __future__ import annotations

from typing import Sequence

from jaxfix.cli import cautions, inputs, results, show
from jaxfix.cli.commands import plan
from jaxfix.cli.invocation import Invocation
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Machine
from jaxfix.model.plan import Plan
from jaxfix.request.options import install_options_of
from jaxfix.workflows.install import InstallResult, install
from jaxfix.workflows.task import Task


def main(invocation: Invocation) -> int:
    reading = inputs.with_requirements(invocation)
    if "dry-run" in reading.settings:
        return plan.dry_run(invocation, reading)
    if "python-version" in reading.settings:
        raise BadInput(
            "--python-version describes an environment that does not exist, so nothing can be installed into it.",
            "Use it with plan, requirements or download; name a real environment with --python.",
        )
    task, options = inputs.task(invocation, reading), install_options_of(reading.settings)
    host = reading.environment.seen_on(invocation.host())
    _refuse_foreign_machines(reading.settings.every("machine"), task.machines, host)
    cautions.give(invocation, reading)
    printer = show.PlanPrinter(invocation.console)

    def announce(chosen: Plan, task: Task) -> None:
        printer.show(chosen, task)
        if chosen.is_satisfied:
            invocation.console.say("Nothing to install.")

    result = install(task, options, host, inputs.services(invocation), announce)
    return _report(invocation, result, task.environment)


def _refuse_foreign_machines(paths: Sequence[str], machines: Sequence[Machine], host: Machine) -> None:
    for path, machine in zip(paths, machines):
        if (machine.os, machine.arch) != (host.os, host.arch):
            raise BadInput(
                f"{path} describes {machine.os} {machine.arch}, whose wheels cannot be installed here.",
                "Use `jaxfix download` or `jaxfix requirements` here, and install there.",
            )


def _report(invocation: Invocation, result: InstallResult, before: Environment) -> int:
    console = invocation.console
    console.output_is_incidental = True
    document = {**show.plan_json(result.plan, console.notes), "restored": result.restored, "verification": None}
    if result.verification:
        verification = results.presentable(result.verification, invocation.arguments.typed)
        results.show_verification(console, verification)
        document["verification"] = results.verification_json(verification)
        document.update(results.error_json(verification.findings))
    if result.restored:
        console.insist("\nThe earlier packages are back in place. --keep would have left the new ones.")
    if result.kept:
        show.kept_changes(console, result.plan, before, result.kept)
    console.document(document)
    show.notice(console, result.plan)
    if result.verification and not result.verification.passed:
        return results.EXIT_FAULT
    return 0
