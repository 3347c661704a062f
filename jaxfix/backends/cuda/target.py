"""Decide whether to build for CUDA, and with which facts."""

from __future__ import annotations

from jaxfix.backends.vendor import Sign, Situation
from jaxfix.base.text import numbers
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import GpuState, Machine
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark, sentences
from jaxfix.rules import gpus
from jaxfix.rules.causes import Cause

_CUDA = Accelerator.CUDA


def claim(situation: Situation) -> Sign | None:
    sign, machines = situation.sign_of(_CUDA), situation.inputs.machines
    if situation.blank.platform.os != "linux":
        if _is_wanted(situation):
            return sign
        if any(machine.gpus for machine in machines):
            return Sign.IN_SIGHT
        return None
    if sign is None and (numbers(machines[0].base_image_cuda or "") or machines[0].driver_fault or machines[0].tegra):
        return Sign.HINT
    return sign


def _is_wanted(situation: Situation) -> bool:
    return situation.asks_for(_CUDA) or _CUDA in situation.theirs.accelerators


def aim(situation: Situation) -> Target:
    request, machines = situation.inputs.request, situation.inputs.machines
    libs = request.libs or situation.own.libs or situation.theirs.libs
    target = _with_major(situation)._replace(libs=libs)
    if target.platform.os == "windows":
        return situation.refuse(target, Cause.NATIVE_WINDOWS, remark(Topic.NATIVE_WINDOWS), remark(Topic.USE_WSL))
    if target.platform.os != "linux":
        return situation.refuse(target, Cause.MACOS, remark(Topic.MACOS), remark(Topic.USE_CPU_ON_MACOS))
    in_sight = [machine for machine in machines if machine.gpu_in_sight]
    if not in_sight and _is_wanted(situation):
        target = _with_a_word_on_the_driver(target, machines[0])
    elif not in_sight:
        target = _nothing_in_sight(situation, target)
    target = target._replace(accelerator=_CUDA, machines=tuple(map(request.laid_over, in_sight or machines)))
    return _check_machines(situation, target)


def _with_major(situation: Situation) -> Target:
    target, declared, named = situation.blank, situation.inputs.request.cuda, situation.own.cuda_majors
    if declared:
        if named - {declared}:
            target = target.with_warning(remark(Topic.CUDA_OVERRIDES, major=declared))
        return target._replace(major=declared)
    if len(named) > 1:
        message = remark(Topic.TWO_MAJORS, kind=_CUDA.label, majors=tuple(sorted(named)))
        raise BadInput(message, remark(Topic.CHOOSE_A_MAJOR), Cause.DUAL_CUDA_PLUGINS)
    return target._replace(major=min(named, default=None))


def _nothing_in_sight(situation: Situation, target: Target) -> Target:
    """No GPU is visible and none was declared, so go by the other signs, the surest first."""
    machine, installed = situation.inputs.machines[0], situation.inputs.environment.cuda_majors
    if installed:
        target = _with_a_word_on_the_driver(target, machine)._replace(
            reasons=(remark(Topic.KEEPS_ITS_KIND, device="GPU", kind=_CUDA.label),)
        )
        if len(installed) == 1:
            return target._replace(major=installed[0])
        return target
    base_image = numbers(machine.base_image_cuda or "")
    if base_image:
        return target._replace(major=base_image[0], reasons=(remark(Topic.BASE_IMAGE, cuda=machine.base_image_cuda),))
    fault = machine.driver_fault
    if fault:
        problem = sentences(remark(Topic.DEAD_DRIVER), machine.gpu_problem)
        return situation.refuse(target, fault.cause, problem, remark(Topic.MEND_OR_DECLARE, remedy=fault.remedy))
    return target


def _with_a_word_on_the_driver(target: Target, machine: Machine) -> Target:
    """An image build or a job that was given no GPU has nothing to mend."""
    fault = machine.driver_fault
    if fault is None or machine.gpu_state is GpuState.NOT_EXPOSED:
        return target
    return target.with_warning(remark(Topic.DRIVER_UNUSABLE, problem=sentences(machine.gpu_problem, fault.remedy)))


def _check_machines(situation: Situation, target: Target) -> Target:
    for machine in target.machines:
        if machine.is_jetson_without_wheels:
            remedy = remark(Topic.USE_JETPACK_BUILD)
            target = situation.refuse(target, Cause.AARCH64_WHEEL_GAP, remark(Topic.JETSON), remedy)
        if machine.gpu_state is GpuState.HIDDEN:
            target = target.with_warning(remark(Topic.GPUS_HIDDEN))
    for capability in target.capabilities:
        if not gpus.generation(capability).is_known:
            target = target.with_warning(remark(Topic.GPU_UNAUDITED, capability=capability))
    return target
