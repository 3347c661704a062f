"""`jaxfix plan`: what an install would do, and why."""

from __future__ import annotations

from jaxfix.cli import cautions, inputs, show
from jaxfix.cli.inputs import Reading
from jaxfix.cli.invocation import Invocation
from jaxfix.workflows.dry_run import plan_with_sizes
from jaxfix.workflows.portable import for_a_dry_run


def main(invocation: Invocation) -> int:
    return dry_run(invocation, inputs.with_requirements(invocation))


def dry_run(invocation: Invocation, reading: Reading) -> int:
    console = invocation.console
    cautions.give(invocation, reading)
    task = for_a_dry_run(inputs.task(invocation, reading))
    plan = plan_with_sizes(task, inputs.services(invocation))
    show.PlanPrinter(console, is_brief=False).show(plan, task)
    console.document(show.plan_json(plan, console.notes))
    show.notice(console, plan)
    return 0
