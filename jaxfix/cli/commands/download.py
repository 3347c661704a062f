"""`jaxfix download`: the plan's wheels, for an install with no network."""

from __future__ import annotations

import os

from jaxfix.base.text import command_line, size
from jaxfix.cli import inputs, show
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.model import names
from jaxfix.model.backend import CPU_BACKEND, Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.plan import Plan
from jaxfix.workflows.download import download
from jaxfix.workflows.portable import foreign_extras
from jaxfix.workflows.task import Task


def main(invocation: Invocation) -> int:
    destination, console = invocation.arguments.given.one("dest"), invocation.console
    if not destination:
        raise BadInput("`jaxfix download` needs a folder.", "Add -d DIR.")
    folder = os.path.abspath(os.path.expanduser(destination))
    if os.path.exists(folder) and not os.path.isdir(folder):
        raise BadInput(f"{destination} is not a folder.", "Give -d a folder; it need not exist yet.")
    task = inputs.task(invocation, inputs.with_requirements(invocation))
    plan, wheels = download(task, folder, inputs.services(invocation), show.PlanPrinter(console).show)
    total = size(sum(map(os.path.getsize, wheels)))
    console.say(f"{len(wheels)} wheels, {total}, are in {destination}.", Colour.GREEN)
    python = plan.target.platform.python_name
    console.say(f"On the target, with Python {python}, run `{_install_command(plan, task, destination)}`.")
    console.document({**show.plan_json(plan, console.notes), "files": sorted(map(os.path.basename, wheels))})
    show.notice(console, plan)
    return 0


def _install_command(plan: Plan, task: Task, folder: str) -> str:
    """One that gives this very plan, even if the folder holds the wheels of other downloads too."""
    requirements = _requirements(plan, task)
    if task.options.no_deps:  # jaxfix cannot plan from part of a stack
        return command_line("python", "-m", "pip", "install", "--no-index", "--no-deps", "-f", folder, *requirements)
    options = _target_options(plan)
    for cause in sorted(task.request.allow):
        options += ["--allow", cause]
    return command_line("jaxfix", "install", "--offline", "-f", folder, *options, *requirements)


def _target_options(plan: Plan) -> list[str]:
    backend = plan.backend or CPU_BACKEND
    options = {
        Accelerator.CUDA: ["--cuda", str(backend.major), "--libs", str(plan.libs)],
        Accelerator.ROCM: ["--libs", str(plan.libs), f"jax[{backend.name}]"],
    }
    return options.get(backend.accelerator, [f"--{backend.accelerator}"])


def _requirements(plan: Plan, task: Task) -> list[str]:
    """jax, jaxlib, the libraries and all that the user named, each pinned and with its extras."""
    named = {"jax", "jaxlib", *(entry.name for entry in task.request.entries)}
    named.update(map(names.required_name, plan.library_pins))
    found = [f"{pin.name}=={pin.version}" for pin in plan.packages if pin.name in named]
    for other in plan.others:
        if other.requested or other.dist.name in named or task.options.only_deps:
            extras = f"[{','.join(other.extras)}]" if other.extras else ""
            found.append(f"{other.dist.name}{extras}=={other.dist.version}")
    return found + [entry.text for entry in foreign_extras(task.request)]
