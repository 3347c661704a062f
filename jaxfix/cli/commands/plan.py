"""`jaxfix plan`: what an install would do, and why."""

from __future__ import annotations

from jaxfix.cli import cautions, inputs, show
from jaxfix.cli.inputs import Reading
from jaxfix.cli.invocation import Invocation
from jaxfix.workflows.dry_run import plan_with_sizes
from jaxfix.workflows.portable import for_a_dry_run
from jaxfix.workflows.task import Task


def main(invocation: Invocation) -> int:
    if "venv" in invocation.arguments.given:
        from jaxfix.cli import new_venv  # most plans start sooner without it

        if new_venv.path_of(invocation):
            return _show(invocation, new_venv.Pythons(invocation).best().task)
    return dry_run(invocation, inputs.with_requirements(invocation))


def dry_run(invocation: Invocation, reading: Reading) -> int:
    cautions.give(invocation, reading)
    return _show(invocation, inputs.task(invocation, reading))


def _show(invocation: Invocation, task: Task) -> int:
    console, task = invocation.console, for_a_dry_run(task)
    plan = plan_with_sizes(task, inputs.services(invocation))
    show.PlanPrinter(console, is_brief=False).show(plan, task)
    console.document(show.plan_json(plan, console.notes))
    show.notice(console, plan)
    return 0
