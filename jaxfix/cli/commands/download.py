"""`jaxfix download`: the plan's wheels, for an install with no network."""

from __future__ import annotations

import os
from collections import Counter
from typing import Iterator, Mapping

from jaxfix.base.text import command_line, size
from jaxfix.cli import inputs, show
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.compat.demands import intent_of
from jaxfix.model import libraries, names
from jaxfix.model.backend import CPU_BACKEND, Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.links import release_of
from jaxfix.model.plan import Plan
from jaxfix.system.files import list_folder
from jaxfix.workflows.download import download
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
    total = size(sum(map(os.path.getsize, wheels.values())))
    console.say(f"{len(wheels)} wheels, {total}, are in {destination}.", Colour.GREEN)
    python = plan.target.platform.python_name
    console.say(f"On the target, with Python {python}, run `{_install_command(plan, task, destination, wheels)}`.")
    files = sorted(map(os.path.basename, wheels.values()))
    console.document({**show.plan_json(plan, console.notes), "files": files})
    show.notice(console, plan)
    return 0


def _install_command(plan: Plan, task: Task, folder: str, wheels: Mapping[str, str]) -> str:
    """One that gives this very plan, even if the folder holds the wheels of other downloads too."""
    folder = os.path.expanduser(folder)  # a shell would not, inside the quotes
    requirements = list(_requirements(plan, task, folder, wheels))
    if task.request.no_deps:  # jaxfix cannot plan from part of a stack
        return command_line("python", "-m", "pip", "install", "--no-index", "--no-deps", "-f", folder, *requirements)
    options = _target_options(plan)
    for cause in sorted(task.request.allow):
        options += ["--allow", cause]
    flags = {"--relax": plan.overruled, "--persist": task.request.persist}
    flags["--ignore-requires-python"] = task.request.any_python
    options += (flag for flag, is_needed in flags.items() if is_needed)
    return command_line("jaxfix", "install", "--offline", "-f", folder, *options, *requirements)


def _target_options(plan: Plan) -> list[str]:
    backend = plan.backend or CPU_BACKEND
    options = {
        Accelerator.CUDA: ["--cuda", str(backend.major), "--libs", str(plan.libs)],
        Accelerator.ROCM: ["--libs", str(plan.libs), f"jax[{backend.name}]"],
    }
    return options.get(backend.accelerator, [f"--{backend.accelerator}"])


def _requirements(plan: Plan, task: Task, folder: str, wheels: Mapping[str, str]) -> Iterator[str]:
    """jax, the libraries, all that the user named and all of which the folder has a choice, pinned and with extras."""
    named = {"jax", "jaxlib", *(entry.name for entry in task.request.entries)}
    releases = set(filter(None, map(release_of, list_folder(folder))))
    named.update(name for name, count in Counter(name for name, _ in releases).items() if count > 1)
    markers = plan.target.platform.markers()
    for pin in plan.packages:
        is_a_root = pin.requested or (task.request.only_deps and not names.in_stack(pin.name))
        extras = pin.extras
        if names.is_jax(pin.name):  # the options stand for those that name a build
            extras = intent_of(entry for entry in task.request.wanted if entry.name == pin.name).others
        brackets = f"[{','.join(extras)}]".replace("[]", "")
        if pin.place:  # only a path can stand in for a URL that another package requires
            yield os.path.join(folder, os.path.basename(wheels[pin.name])) + brackets
        elif is_a_root or pin.name in named or libraries.depends_on_jax(pin.dist, markers):
            yield f"{pin.name}{brackets}=={pin.version}"
