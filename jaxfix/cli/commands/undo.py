"""`jaxfix undo`: go back to the versions before the last change."""

from __future__ import annotations

from jaxfix.cli import inputs, show
from jaxfix.cli.console import Colour, Console
from jaxfix.cli.invocation import Invocation
from jaxfix.cli.kernel_notice import KernelWatch
from jaxfix.model.errors import BadInput
from jaxfix.request.options import installer_of, pip_options_of, request_of
from jaxfix.workflows import undo
from jaxfix.workflows.task import Task
from jaxfix.workflows.undo import Step


def main(invocation: Invocation) -> int:
    invocation.arguments.take_no_words()
    console, reading = invocation.console, inputs.with_requirements(invocation)
    if any(name in invocation.arguments.typed for name in ("requirement", "editable", "group")):
        raise BadInput("`jaxfix undo` takes no requirements.", "To name the indexes of a project, give its file to -c.")
    options = pip_options_of(reading.settings)
    options = options._replace(sources=options.sources._replace(routes=reading.routes))
    task = Task(
        request_of(reading.settings),
        options,
        (invocation.host(),),
        reading.environment,
        installer=installer_of(reading.settings),
    )
    if "dry-run" in reading.settings:
        steps = undo.look(task, inputs.services(invocation))[1]
        _show(console, steps)
    else:
        watch = KernelWatch(invocation, reading.environment)
        steps = undo.undo(task, inputs.services(invocation), lambda steps: _show(console, steps))
        console.output_is_incidental = True
        if steps:
            console.say("The earlier versions are back. `jaxfix verify` tests them.", Colour.GREEN)
        watch.tell()
    changes = {step.name: {"from": step.now, "to": step.then} for step in steps}
    console.document({"changes": changes, "warnings": console.notes})
    return 0


def _show(console: Console, steps: list[Step]) -> None:
    if not steps:
        console.say("The earlier versions are in place already.")
        return
    actions = {
        "replace": [f"{step.name} {step.now} -> {step.then}" for step in steps if step.now and step.then],
        "install": [f"{step.name} {step.then}" for step in steps if not step.now],
        "remove": [f"{step.name} {step.now}" for step in steps if not step.then],
    }
    console.say("Going back", Colour.BOLD)
    show.action_lines(console, actions)
