"""The facts with which to build for ROCm."""

from __future__ import annotations

from jaxfix.model.accelerators import Amd, AmdState
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Remark, Topic, remark, sentences
from jaxfix.planner.vendor import Situation
from jaxfix.rules.causes import Cause

_ROCM = Accelerator.ROCM
REMEDIES = {
    AmdState.HIDDEN: "Unset the variable, or list the GPU in it.",
    AmdState.NO_ACCESS: (
        "Have an administrator run `sudo usermod -aG render,video $USER`, and log in again. Start a container with "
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
    may_give_way = target.optional and not inputs.environment.has_build_for(_ROCM)
    for machine in target.machines:
        problem = _unusable(machine.amd)
        if may_give_way and machine.amd.rocm is None:
            problem = problem or sentences(remark(Topic.AMD_NOT_DESCRIBED), remark(Topic.DESCRIBE_AGAIN))
        if problem and may_give_way:  # JAX would fail where its CPU build works
            return target._replace(obstacle=problem)
        if problem:
            target = target.with_warning(problem)
    return target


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
