"""Which declaration a command goes by: its own, or the last one for this environment."""

from __future__ import annotations

import os
from typing import Sequence

from jaxfix.base.text import command_line
from jaxfix.cli import show
from jaxfix.cli.invocation import Invocation
from jaxfix.compat.demands import intent_of
from jaxfix.compat.extras import Intent
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.declaration import FILE_NAME, TARGET_OPTIONS, Declaration
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Machine
from jaxfix.model.request import Entry
from jaxfix.request.options import request_of
from jaxfix.request.settings import Settings

_FLAGS = ("cpu", "tpu")


def machines_on_file(invocation: Invocation) -> tuple[Machine, ...]:
    paths = invocation.arguments.given.every("machine")
    if not paths:
        return ()
    from jaxfix.detect import machine_file  # most runs start sooner without it

    return tuple(map(machine_file.read, paths))


def of_command(invocation: Invocation) -> Declaration:
    given = invocation.arguments.given
    options = {name: list(given.every(name)) for name in TARGET_OPTIONS if name in given}
    return Declaration(options, machines_on_file(invocation))


def in_force(invocation: Invocation, environment: Environment, entries: Sequence[Entry] = ()) -> Declaration | None:
    """None where nothing is declared, now or earlier."""
    markers, declared = environment.platform.markers(), of_command(invocation)
    intent = intent_of(each for each in entries if each.requirement and names.applies(each.requirement, markers))
    by_requirement = declared
    if not declared.options and intent.accelerators in ([Accelerator.ROCM], [Accelerator.TPU]):
        by_requirement = declared._replace(extra=str(intent.accelerators[0]))
    path = os.path.join(environment.layout.purelib, FILE_NAME)
    if declared or not environment.is_real or not os.path.exists(path):
        return by_requirement or None
    if invocation.host().accelerators:
        return by_requirement if by_requirement or (intent.cpu and not intent.accelerators) else None
    from jaxfix.workflows import last_target  # most plans start sooner without it

    try:
        earlier = _beside(intent, last_target.read(environment.layout.purelib), environment)
    except BadInput as error:  # going on without it could give a build that the target cannot run
        raise BadInput(
            f"The record of this environment's target, {path}, is damaged. {error.message}",
            "Declare the target again with --machine, --gpu, --cuda or --cpu, or delete that file.",
        ) from None
    if earlier:
        line = f"No GPU is in sight, so this is for the environment's last target: {_described(earlier)}."
        invocation.console.say(line)
        invocation.console.notes.append(line)
    return earlier._replace(extra=by_requirement.extra or earlier.extra)


def _beside(intent: Intent, earlier: Declaration, environment: Environment) -> Declaration:
    """A requirement such as jax[cuda13] replaces only what it contradicts, since it says nothing of the machine."""
    request, options = request_of(Settings(earlier.options)), dict(earlier.options)
    is_outdated = request.cpu and environment.backends
    if intent.cpu and not intent.accelerators:
        options = {"cpu": ["1"]}
    elif is_outdated or (intent.accelerators and request.declared not in intent.accelerators):
        options = {}
    elif intent.cuda_majors:
        options.pop("cuda", None)
    return earlier._replace(options=options, extra=None if intent.cpu or intent.accelerators else earlier.extra)


def _described(declared: Declaration) -> str:
    parts = []
    for machine in declared.machines:
        parts.append(show.hardware_text(machine) + (f", glibc {machine.glibc}" if machine.glibc else ""))
    words = [f"jax[{declared.extra}]"] if declared.extra else []
    for name, values in declared.options.items():
        for value in values:
            words += [f"--{name}"] if name in _FLAGS else [f"--{name}", value]
    return "; ".join(dict.fromkeys(filter(None, (*parts, command_line(*words)))))
