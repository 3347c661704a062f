"""Small changes to a refused request for CUDA, or to its machine."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.vendor import Trial
from jaxfix.base.text import numbers
from jaxfix.candidates.inputs import Inputs
from jaxfix.model.errors import Change
from jaxfix.model.machine import Toolkit
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import cuda
from jaxfix.rules.causes import Cause

# (CUDA, cuDNN): what the builds from before pip's libraries run on.
_OLD_TOOLKITS = (("11.8", "8.6"), ("11.4", "8.2"), ("11.1", "8.0.5"), ("10.2", "7.6"))
_FOR_WANT_OF_A_TOOLKIT = (Cause.CUDA_LIBRARY_MISMATCH, Cause.CUDNN_MISMATCH, Cause.PTXAS_OLD_OR_MISSING)
_DRIVER_BRANCHES = ("470", "520", "535", "580")


def of(inputs: Inputs, target: Target, objection: Objection) -> dict[Change, Iterator[Trial]]:
    trials = {
        Change.PERSIST: _with_persist(inputs, target, objection),
        Change.CUDA: _other_majors(inputs, target),
        Change.LEGACY: _with_legacy_page(inputs),
        Change.GPU: _one_kind_of_gpu(inputs, target),
        Change.DRIVER: _newer_drivers(inputs, target),
    }
    if not objection.blames and target.libs is not Libs.PIP and objection.cause is not Cause.DRIVER_TOO_OLD:
        trials[Change.TOOLKIT] = _old_toolkits(inputs)
    return trials


def _with_persist(inputs: Inputs, target: Target, objection: Objection) -> Iterator[Trial]:
    if not target.persisted and objection.cause in _FOR_WANT_OF_A_TOOLKIT:
        request = inputs.request._replace(persist=True)
        yield Trial(Change.PERSIST, "", remark(Topic.WITH_PERSIST), inputs.asking(request))


def _other_majors(inputs: Inputs, target: Target) -> Iterator[Trial]:
    for major in sorted(cuda.MIN_DRIVER, reverse=True):
        if target.major not in (None, major):
            request = inputs.request._replace(cuda=major)
            yield Trial(Change.CUDA, str(major), remark(Topic.WITH_CUDA, major=major), inputs.asking(request))


def _with_legacy_page(inputs: Inputs) -> Iterator[Trial]:
    if inputs.out_of_reach is not None:
        changed = inputs._replace(listing=inputs.listing.plus(inputs.out_of_reach), out_of_reach=None)
        yield Trial(Change.LEGACY, "", remark(Topic.WITH_LEGACY_INDEX), changed)


def _old_toolkits(inputs: Inputs) -> Iterator[Trial]:
    for version, cudnn in _OLD_TOOLKITS:
        kit = Toolkit(f"/usr/local/cuda-{version}", cuda=version, cudnn=cudnn, ptxas=version)
        machines = tuple(machine._replace(toolkits=(*machine.toolkits, kit)) for machine in inputs.machines)
        text = remark(Topic.WITH_TOOLKIT, cuda=version, cudnn=cudnn)
        yield Trial(Change.TOOLKIT, f"{version} {cudnn}", text, inputs._replace(machines=machines))


def _one_kind_of_gpu(inputs: Inputs, target: Target) -> Iterator[Trial]:
    if len(target.capabilities) < 2:
        return
    for capability in sorted(target.capabilities, key=numbers, reverse=True):
        request = inputs.request._replace(gpus=(capability,))
        yield Trial(Change.GPU, capability, remark(Topic.WITH_ONE_GPU, capability=capability), inputs.asking(request))


def _newer_drivers(inputs: Inputs, target: Target) -> Iterator[Trial]:
    ceilings = [machine.cuda_ceiling for machine in target.machines if machine.cuda_ceiling]
    for branch in _DRIVER_BRANCHES:
        if ceilings and min(ceilings) < cuda.ceiling_of_branch(branch):
            request = inputs.request._replace(driver=branch)
            yield Trial(Change.DRIVER, branch, remark(Topic.WITH_DRIVER, branch=branch), inputs.asking(request))
