"""The reasons for a ROCm build, and what to watch for in it."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.rocm.limits import PluginLimits
from jaxfix.candidates.option import Option
from jaxfix.model.accelerators import Amd
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Libs


def reasons(option: Option, target: Target) -> Iterator[Remark]:
    limits = PluginLimits.of(option)
    if option.libs is Libs.PIP:
        yield remark(Topic.USES_PIPS_ROCM)
    elif limits:
        for installation in filter(None, (limits.best_rocm(machine.amd) for machine in target.machines)):
            yield remark(Topic.USES_ROCM, rocm=installation.title)


def warnings(option: Option, target: Target, is_new: bool) -> Iterator[Remark]:
    limits = PluginLimits.of(option)
    if limits is None or not limits.is_audited:
        yield remark(Topic.PLUGIN_UNAUDITED, plugin=str((*option.plugin, option.jaxlib)[0]))
    for machine in target.machines:
        yield from about_the_gpus(machine.amd)
        if limits and is_new:  # the choice of one that stays rests on no guess
            yield from _guesses(limits, option, machine.amd)


def about_the_gpus(amd: Amd) -> Iterator[Remark]:
    if amd.gfx_override:
        yield remark(Topic.GFX_OVERRIDDEN, gfx=amd.gfx_override)
    indices = tuple(index for gpu in amd.gpus_in_use for index in gpu.indices)
    for gpu in amd.gpus:
        if gpu.integrated and gpu.visible and not gpu.in_use and indices:
            yield remark(Topic.INTEGRATED_GPU, gfx=gpu.gfx, indices=indices)


def _guesses(limits: PluginLimits, option: Option, amd: Amd) -> Iterator[Remark]:
    if not amd.targets:
        yield remark(
            Topic.GFX_IS_A_GUESS, plugin=limits.title, gpus=tuple(filter(limits.build.serves, limits.build.accepted))
        )
    if option.libs is Libs.PIP:
        return
    installation = limits.best_rocm(amd)
    if amd.rocm is None and not any(limits.to_machine(amd)):  # otherwise that objection says it
        yield remark(Topic.ROCM_IS_A_GUESS, plugin=limits.title, wanted=limits.build.rocm)
    elif installation and limits.is_for_later(installation) and not any(limits.to_rocm(installation)):
        yield remark(Topic.BUILT_FOR_LATER_ROCM, plugin=limits.title, wanted=limits.build.rocm, rocm=installation.title)
