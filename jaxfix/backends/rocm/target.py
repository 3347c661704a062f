"""The facts with which to build for ROCm."""

from __future__ import annotations

from typing import Sequence

from jaxfix.backends.vendor import Situation
from jaxfix.model.accelerators import Amd, AmdState
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Machine
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Remark, Topic, remark, sentences
from jaxfix.rules.causes import Cause

_ROCM = Accelerator.ROCM
REMEDIES = {
    AmdState.HIDDEN: "Unset the variable, or list the GPU in it.",
    AmdState.NO_ACCESS: (
        "Have an administrator add you to the groups render and video, and log in again. Start a container with "
        "`--group-add video --group-add render`."
    ),
    AmdState.NOT_EXPOSED: "Start the container with `--device /dev/kfd --device /dev/dri`, or ask for a GPU in a job.",
}


def aim(situation: Situation) -> Target:
    inputs, own = situation.inputs, situation.own
    request = inputs.request._replace(amd_gpus=inputs.request.amd_gpus or own.amd_gpus)
    in_sight = [machine for machine in inputs.machines if machine.amd.gpu_in_sight]
    target = situation.start(_ROCM, device="AMD GPU")._replace(
        machines=tuple(map(request.laid_over, in_sight or inputs.machines)),
        major=_named_major(situation),
        libs=request.libs or own.libs,
    )
    if target.optional and not target.installed:
        return target._replace(obstacle=_obstacle(in_sight or inputs.machines[:1]))
    for problem in filter(None, (_unusable(machine.amd) for machine in target.machines)):
        target = target.with_warning(problem)
    if target.major is None and target.installed and any(machine.amd.rocm is None for machine in target.machines):
        installed = (each.major for each in inputs.environment.backends if each.accelerator is _ROCM)
        return target._replace(major=next(installed))  # it is the only sign of which ROCm the target has
    return target


def _obstacle(machines: Sequence[Machine]) -> Remark | None:
    """What would make the ROCm build fail, or a mere guess, where the CPU build works."""
    for machine in machines:
        if machine.amd.state is not AmdState.READY:
            return _unusable(machine.amd)
        if not machine.amd.gpus or (machine.amd.rocm is None and not all(gpu.gfx for gpu in machine.amd.gpus)):
            return sentences(remark(Topic.AMD_NOT_DESCRIBED), remark(Topic.DESCRIBE_AGAIN))
    return None


def _named_major(situation: Situation) -> int | None:
    majors = situation.own.majors_of(_ROCM)
    if len(majors) > 1:
        message = remark(Topic.TWO_MAJORS, kind=_ROCM.label, majors=tuple(sorted(majors)))
        raise BadInput(message, remark(Topic.KEEP_ONE), Cause.DUAL_CUDA_PLUGINS)
    return min(majors, default=None)


def _unusable(amd: Amd) -> Remark | None:
    if amd.state is AmdState.READY:
        return None
    return remark(Topic.AMD_UNUSABLE, problem=sentences(amd.problem, REMEDIES[amd.state]))
