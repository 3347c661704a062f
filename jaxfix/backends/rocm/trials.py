"""Small changes to a refused request for ROCm, or to its machine."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.rocm.limits import targets_of
from jaxfix.backends.vendor import Advice, Trial
from jaxfix.base.text import numbers
from jaxfix.candidates.inputs import Inputs
from jaxfix.model.errors import Change
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import amd_gpus, rocm

_FOR_WANT_OF_ROCM = (
    *(Topic.NO_ROCM, Topic.ROCM_LACKS, Topic.ROCM_UNSUITED, Topic.ROCM_OF_OTHER_MAJOR, Topic.ROCM_NOT_ON_OFFER),
)


def advice(inputs: Inputs, target: Target, objection: Objection) -> Advice:
    trials = {
        Change.GPU: _one_kind_of_gpu(inputs, target),
        Change.GFX_OVERRIDE: _overrides(inputs, target),
        Change.ROCM: _other_versions(inputs),
    }
    if objection.why.topic in _FOR_WANT_OF_ROCM or target.libs is Libs.PIP:
        return Advice(trials, [remark(Topic.TRY_AMD_INDEX, index=rocm.AMD_INDEX)])
    return Advice(trials)


def _one_kind_of_gpu(inputs: Inputs, target: Target) -> Iterator[Trial]:
    targets = targets_of(target.machines)
    if len(targets) > 1:
        for gfx in targets:
            request = inputs.request._replace(amd_gpus=(gfx,))
            yield Trial(Change.GPU, gfx, remark(Topic.WITH_ONE_GPU, capability=gfx), inputs.asking(request))


def _overrides(inputs: Inputs, target: Target) -> Iterator[Trial]:
    for gfx in targets_of(target.machines)[:1]:
        value = amd_gpus.usual_override(gfx)
        stand_in = value and amd_gpus.gfx_of_override(value)
        if value and stand_in and stand_in != gfx:
            machines = tuple(each._replace(amd=each.amd._replace(gfx_override=stand_in)) for each in target.machines)
            changed = inputs._replace(machines=machines, request=inputs.request._replace(amd_gpus=()))
            if inputs.request.amd_gpus:
                changed = inputs.asking(inputs.request._replace(amd_gpus=(stand_in,)))
            yield Trial(Change.GFX_OVERRIDE, value, remark(Topic.WITH_GFX_OVERRIDE, value=value), changed)


def _other_versions(inputs: Inputs) -> Iterator[Trial]:
    """The usual one first, and then the newest."""
    versions = sorted({build.rocm for build in rocm.BUILDS}, key=numbers, reverse=True)
    for version in dict.fromkeys((rocm.USUAL_VERSION, *versions)):
        request = inputs.request._replace(rocm=version)
        yield Trial(Change.ROCM, version, remark(Topic.WITH_ROCM, version=version), inputs.asking(request))
