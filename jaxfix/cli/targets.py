"""Which declaration a command goes by: its own, or the last one for this environment."""

from __future__ import annotations

import contextlib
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
from jaxfix.model.remarks import Topic, remark, sentences
from jaxfix.model.request import Entry
from jaxfix.request.options import request_of
from jaxfix.request.settings import Settings
from jaxfix.rules.causes import Cause

_FLAGS = ("cpu", "tpu")


def machines_on_file(invocation: Invocation) -> tuple[Machine, ...]:
    paths = invocation.arguments.given.every("machine")
    if not paths:
        return ()
    from jaxfix.detection import machine_file  # most runs start sooner without it

    return tuple(map(machine_file.read, paths))


def of_command(invocation: Invocation) -> Declaration:
    given = invocation.arguments.given
    options = {name: list(given.every(name)) for name in TARGET_OPTIONS if name in given}
    return Declaration(options, machines_on_file(invocation))


def in_force(invocation: Invocation, environment: Environment, entries: Sequence[Entry] = ()) -> Declaration | None:
    """Choose, and say so if an earlier one is involved. None is no declaration, and an empty one ends the earlier."""
    markers, declared = environment.platform.markers(), of_command(invocation)
    intent = intent_of(each for each in entries if each.requirement and names.applies(each.requirement, markers))
    has_its_own = bool(declared)
    if not declared.options and intent.accelerators in ([Accelerator.ROCM], [Accelerator.TPU]):
        declared = declared._replace(extra=str(intent.accelerators[0]))
    if not environment.is_real or not os.path.exists(os.path.join(environment.layout.purelib, FILE_NAME)):
        return declared or None
    if has_its_own:
        with contextlib.suppress(BadInput):
            _mention_the_other(invocation, _last_of(environment), declared)
        return declared
    host = invocation.host()
    if host.accelerators:
        asks_for_the_cpu = intent.cpu and not intent.accelerators
        return declared if declared or asks_for_the_cpu else None
    earlier, fault = _beside(intent, _last_of(environment), environment), host.driver_fault
    if earlier:
        _tell(invocation, f"No GPU is in sight, so this is for the environment's last target: {_described(earlier)}.")
    if earlier.machines and fault and fault.cause is not Cause.GPU_NOT_EXPOSED:  # the planner will not see this one
        invocation.console.note(remark(Topic.DRIVER_UNUSABLE, problem=sentences(host.gpu_problem, fault.remedy)))
    return earlier._replace(extra=declared.extra or earlier.extra)


def _last_of(environment: Environment) -> Declaration:
    from jaxfix.workflows import last_target  # most plans start sooner without it

    site = environment.layout.purelib
    try:
        earlier = last_target.read(site)
        request_of(Settings(earlier.options))
    except BadInput as error:  # going on without it could give a build that the target cannot run
        raise BadInput(
            f"The record of this environment's target, {os.path.join(site, FILE_NAME)}, is damaged. {error.message}",
            "Declare the target again with --machine, --gpu, --cuda or --cpu, or delete that file.",
        ) from None
    return earlier


def _mention_the_other(invocation: Invocation, earlier: Declaration, declared: Declaration) -> None:
    if earlier.machines and not declared.machines and invocation.host().accelerators:
        declared = declared._replace(machines=(invocation.host(),))  # as it will be kept
    if _described(earlier) != _described(declared):
        _tell(invocation, f"This declaration takes the place of the environment's last one: {_described(earlier)}.")


def _tell(invocation: Invocation, line: str) -> None:
    invocation.console.say(line)
    invocation.console.notes.append(line)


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
