"""Keep the target of an install with its environment, for later commands that see no GPU.

The record is one JSON file in site-packages. `options` are as they were typed, each of `machines` is a machine file,
`extra` is that of a requirement such as jax[rocm], and `seen` says that nothing was declared:

    {"format": 1, "options": {"gpu": ["a100"], "driver": ["525"]}, "machines": [],
     "extra": null, "allow": ["driver-too-old"], "seen": false}
"""

from __future__ import annotations

import contextlib
import json
import os

from jaxfix.detection import json_object, machine_file
from jaxfix.model.declaration import FILE_NAME, TARGET_OPTIONS, TARGET_WAIVERS, Declaration
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Machine
from jaxfix.model.plan import Plan
from jaxfix.model.progress import Progress
from jaxfix.system.files import read_or_empty, write_atomically
from jaxfix.workflows.task import Task

FORMAT = 1


def read(site: str) -> Declaration:
    """It raises BadInput if there is no record, or a damaged one."""
    path = os.path.join(site, FILE_NAME)
    record = machine_file.top_of(json_object.load(path), path, ("machines",))
    typed = record.object("options")
    options = {name: list(typed.texts(name)) for name in TARGET_OPTIONS if typed and typed.texts(name)}
    machines = tuple(map(machine_file.from_json, record.objects("machines")))
    extra = record.choice("extra", ("rocm", "tpu"))
    allow = frozenset(cause for cause in TARGET_WAIVERS if cause in record.texts("allow"))
    return Declaration(options, machines, extra, allow, was_seen=bool(record.flag("seen")), is_earlier=True)


def keep(site: str, task: Task, plan: Plan, host: Machine, progress: Progress) -> None:
    try:
        _write(site, task, plan, host)
    except OSError as error:  # an environment that is read-only may have had nothing to install
        progress.note(f"The target could not be kept ({error}), so declare it in every command.")


def _write(site: str, task: Task, plan: Plan, host: Machine) -> None:
    """Write the task's declaration. An empty one removes the record, and with none it stays.

    The GPU machine on which the install ran is kept too, but never in place of a declaration.
    """
    declared, path = task.declaration, os.path.join(site, FILE_NAME)
    if plan.target.accelerator in host.accelerators and not (declared and declared.machines):
        if not declared and _has_a_declaration(site):
            return
        declared = (declared or Declaration(was_seen=True))._replace(machines=(host,))
    if declared:
        text = _as_text(declared._replace(allow=task.request.allow.intersection(TARGET_WAIVERS)))
        if text != read_or_empty(path):
            write_atomically(path, text)
    elif declared is not None and os.path.exists(path):
        os.unlink(path)


def _has_a_declaration(site: str) -> bool:
    with contextlib.suppress(BadInput):
        return not read(site).was_seen
    return False


def _as_text(declared: Declaration) -> str:
    machines = [machine_file.to_json(_lasting(machine)) for machine in declared.machines]
    record = {"format": FORMAT, "options": declared.options, "machines": machines}
    record.update(extra=declared.extra, allow=sorted(declared.allow), seen=declared.was_seen)
    return json.dumps(record, indent=2) + "\n"


def _lasting(machine: Machine) -> Machine:
    """Without what changes from one run to the next."""
    return machine._replace(gpus=tuple(gpu._replace(memory_free_mib=None) for gpu in machine.gpus), notes=())
