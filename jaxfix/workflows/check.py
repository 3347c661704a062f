"""Check a requirements file against a target. It suits if planning from its pins changes none and adds nothing."""

from __future__ import annotations

from typing import Mapping, Sequence

from jaxfix.base.text import some_of
from jaxfix.compat.demands import intent_of
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import Refusal
from jaxfix.model.plan import Plan
from jaxfix.model.remarks import Remark, Topic, Wordable, remark
from jaxfix.model.request import Entry, Request
from jaxfix.model.stack import Libs
from jaxfix.planner.advice import NoPlan
from jaxfix.rules import cuda
from jaxfix.rules.causes import Cause
from jaxfix.workflows import hashes, planning
from jaxfix.workflows.portable import for_empty_environment
from jaxfix.workflows.task import Services, Task

_MAX_PINS_SHOWN = 6


class Unsuitable(Refusal):
    """A requirements file would not give a working JAX on the target."""

    def __init__(self, cause: Cause, files: Sequence[str], reason: Wordable) -> None:
        message = remark(Topic.FILE_UNSUITABLE, files=tuple(files), reason=reason)
        super().__init__(cause, message, remark(Topic.WRITE_FILE_AGAIN))


def check(task: Task, files: Sequence[str], entries: Sequence[Entry], services: Services) -> Plan:
    """The plan that the `entries` of these files amount to. If they do not amount to one, Unsuitable is raised."""
    pinned = [entry for entry in entries if entry.ours]
    task = for_empty_environment(task._replace(request=_request_from(entries, task.request)))
    plan = _planned(task, files, services)
    has_a_build = any(names.backend_of(entry.name, entry.text) for entry in pinned)
    if plan.target.optional and not has_a_build:  # nothing asked for the accelerator, so a CPU build suits too
        kind = plan.target.accelerator
        plan = _planned(task._replace(request=task.request.on_the_cpu()), files, services)
        idle = remark(Topic.OTHER_ACCELERATOR, kind="CPU", other=kind.label, extra=kind)
        plan = plan._replace(warnings=(*plan.warnings, idle))
    _refuse_another_vendors(plan, task, files)
    difference = _difference(plan, _exact_versions(pinned, plan))
    if difference:
        raise Unsuitable(_cause_of_difference(plan, pinned), files, difference)
    if any(entry.hashes and entry.line for entry in entries):  # pip then wants one for every package
        unhashed = hashes.lacking(plan, entries)
        if unhashed:
            reason = remark(Topic.FILE_LACKS_HASHES, names=some_of(unhashed))
            raise Unsuitable(Cause.WHEEL_NOT_RESOLVABLE, files, reason)
    if plan.target.passed_over and plan.target.notice:
        return plan._replace(warnings=(*plan.warnings, plan.target.notice), target=plan.target._replace(notice=None))
    return plan


def _planned(task: Task, files: Sequence[str], services: Services) -> Plan:
    try:
        return planning.plan(task, services)
    except NoPlan as refusal:
        if refusal.cause is Cause.PIP_FAILED:
            raise
        raise Unsuitable(refusal.cause, files, refusal.dead_end.reason) from None
    except Refusal as refusal:
        raise Unsuitable(refusal.cause, files, refusal.message) from None


def _refuse_another_vendors(plan: Plan, task: Task, files: Sequence[str]) -> None:
    """Where machine files say what the hardware is, a build for none of it does not suit."""
    if not task.machines_from_files or task.request.declared or not plan.target.is_accelerated:
        return
    kind, hardware = plan.target.accelerator, [each for machine in task.machines for each in machine.accelerators]
    if hardware and kind not in hardware:
        cause = Cause.CPU_ONLY_JAXLIB if Accelerator.CUDA in hardware else Cause.NON_NVIDIA_ACCELERATOR
        raise Unsuitable(cause, files, remark(Topic.FILE_OF_OTHER_KIND, kind=kind.label, other=hardware[0].label))


def _request_from(in_files: Sequence[Entry], request: Request) -> Request:
    places = {entry.name for entry in in_files if entry.direct and entry.name}  # a branch may have moved on since
    others = [each for each in request.entries if each not in in_files and not (each.direct and each.name in places)]
    if request.relax:  # the file may have moved their pins, and those of any project
        others = [entry.asking("") for entry in others if not entry.direct]
    entries = (*in_files, *others)
    request = request._replace(require_hashes=False, relax=False)  # the versions are being checked, as they are
    if any(cuda.library_of(entry.name) == "cudnn" for entry in in_files):  # the file was made for pip's libraries
        return request._replace(entries=entries, libs=request.libs or Libs.PIP)
    return request._replace(entries=entries)


def _exact_versions(pinned: Sequence[Entry], plan: Plan) -> dict[str, str]:
    markers = plan.target.platform.markers()
    versions = {}
    for entry in pinned:
        if entry.requirement and names.applies(entry.requirement, markers):
            for clause in entry.requirement.specifier:
                if clause.operator in ("==", "===") and "*" not in clause.version:
                    versions[entry.name] = clause.version
    return versions


def _difference(plan: Plan, exact: Mapping[str, str]) -> Remark | None:
    from_places = {pin.name for pin in plan.packages if pin.place}
    lacking = tuple(
        f"{name}=={version}"
        for name, version in plan.pins.items()
        if name not in from_places
        if name not in exact or names.version(exact[name]) != names.version(version)
    )
    if len(lacking) > _MAX_PINS_SHOWN:
        return remark(Topic.FILE_LACKS_MANY_PINS, pins=lacking[:_MAX_PINS_SHOWN])
    if lacking:
        return remark(Topic.FILE_LACKS_PINS, pins=lacking)
    for name in exact:
        if names.plugin_backend(name) and name not in plan.pins:
            return remark(Topic.FILE_HAS_SURPLUS, name=name)
    return None


def _cause_of_difference(plan: Plan, pinned: Sequence[Entry]) -> Cause:
    if Accelerator.CUDA in intent_of(pinned).accelerators:
        return Cause.NVIDIA_WHEEL_DRIFT
    if plan.target.is_accelerated and not any(names.backend_of(entry.name) for entry in pinned):
        return Cause.CPU_ONLY_JAXLIB
    return Cause.VERSION_SKEW
