"""The reasons for a CUDA build, and what to watch for in it."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.backends.cuda import hardware, shadows, toolkits
from jaxfix.base.text import dotted, numbers
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome, Told, nearest
from jaxfix.model.needs import Distance
from jaxfix.model.plan import Pin, Target
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import builds, cuda, gpus
from jaxfix.rules.basis import REPORTED
from jaxfix.rules.builds import Build


def reasons(outcome: Outcome, choice: Choice, told: Told) -> Iterator[Remark]:
    yield from _why_this_major(outcome, choice.option, told)
    yield from _about_the_build(outcome, choice.option)


def warnings(option: Option, target: Target, pins: Sequence[Pin]) -> Iterator[Remark]:
    assert option.build
    yield from _guesses(option, option.build, target)
    yield from _about_the_toolkit(option, option.build, target)
    yield from _about_an_old_jaxlib(option, target)
    yield from _in_need_of_run(option, option.build, target, pins)


def _why_this_major(outcome: Outcome, option: Option, told: Told) -> Iterator[Remark]:
    assert option.build
    major = option.build.major
    same_jax = (rejection for rejection in outcome.rejections if rejection.option.jax is option.jax)
    higher = nearest(rejection for rejection in same_jax if (rejection.option.backend.major or 0) > major)
    if higher is None:
        return
    # Below CUDA 12, the reason against a newer jax is usually this same one.
    if major < 12 and (higher.objections[0].cause, Distance.HAS_WHEEL) in told:
        return
    yield remark(Topic.NOT_THIS_MAJOR, major=higher.option.backend.major, objections=higher.objections[:2])


def _about_the_build(outcome: Outcome, option: Option) -> Iterator[Remark]:
    if option.toolkit:
        kit = option.toolkit
        yield remark(Topic.USES_TOOLKIT, cuda=kit.cuda, cudnn=kit.cudnn, root=kit.root)
    usually_tagged = numbers(option.jaxlib.version) <= builds.LAST_PREFERRING_LEGACY
    if option.plugin and usually_tagged and outcome.finder.inputs.out_of_reach is not None:
        yield remark(Topic.PLUGIN_STANDS_IN)


def _guesses(option: Option, build: Build, target: Target) -> Iterator[Remark]:
    if target.major and build.major > cuda.NEWEST_MAJOR:
        yield remark(Topic.MAJOR_IS_A_GUESS, major=build.major)
    elif build.basis.kind is REPORTED:
        yield remark(Topic.BUILD_IS_A_GUESS, jaxlib=str(option.jaxlib), source=build.basis.source)
    for capability in target.capabilities:
        basis = gpus.generation(capability).basis
        if basis.kind is REPORTED:
            yield remark(Topic.GPU_IS_A_GUESS, capability=capability, source=basis.source)


def _about_the_toolkit(option: Option, build: Build, target: Target) -> Iterator[Remark]:
    kit, jaxlib = option.toolkit, numbers(option.jaxlib.version)
    if kit is None:
        return
    if toolkits.lacks_nccl(kit, jaxlib, target.machines[0]):
        yield remark(Topic.TOOLKIT_LACKS_NCCL, root=kit.root)
    if target.gpu_unknown and build.major == 12:
        oldest_gpu = builds.oldest_gpu(jaxlib)
        for gap in toolkits.cudnn_objections(kit.cudnn, build, jaxlib, [oldest_gpu], remark(Topic.LOCAL_CUDNN)):
            yield remark(Topic.CUDNN_MAY_LACK_GPU, why=gap.why)


def _about_an_old_jaxlib(option: Option, target: Target) -> Iterator[Remark]:
    jaxlib = numbers(option.jaxlib.version)
    for generation in map(gpus.generation, target.capabilities):
        if jaxlib < builds.FIRST_BUILT_WITH_CUDA_11_8 and generation.first_ptxas == "11.8":
            gpu = remark(Topic.GPU, family=generation.family, capability=generation.capability)
            yield remark(Topic.BUILT_BEFORE_GPU, jaxlib=str(option.jaxlib), gpu=gpu, cuda=generation.first_ptxas)
    if hardware.starts_slowly(jaxlib, target.capabilities):
        yield remark(Topic.SLOW_ON_HOPPER, jaxlib=dotted(builds.FIRST_WITH_HOPPER_CODE))
    if jaxlib < builds.FIRST_WITH_PIP_LIBRARIES and option.libs is Libs.PIP:
        yield remark(Topic.RESTS_ON_PERSIST, jaxlib=str(option.jaxlib))


def _in_need_of_run(option: Option, build: Build, target: Target, pins: Sequence[Pin]) -> Iterator[Remark]:
    jaxlib, versions = numbers(option.jaxlib.version), {pin.name: pin.version for pin in pins}
    preloaded = [
        objection
        for machine in map(shadows.preloaded_only, target.machines)
        for objection in shadows.library_problems(machine, build, jaxlib, versions)
    ]
    yield from (remark(Topic.PRELOAD_NEEDS_RUN, objection=objection) for objection in preloaded)
    if target.persisted:
        return
    if option.toolkit and not option.toolkit.on_loader_path:
        yield remark(Topic.TOOLKIT_OFF_PATH, root=option.toolkit.root)
        return
    for machine in target.machines:
        if machine.driver_folder:
            yield remark(Topic.DRIVER_OFF_PATH, folder=machine.driver_folder)
        kit = option.toolkit and toolkits.best(build, jaxlib, machine)
        if kit:
            tool = next(toolkits.tools_out_of_reach(kit, build, jaxlib, machine), None)
        else:
            tool = shadows.ptxas_problem(machine, build, jaxlib)
        for objection in filter(None, (tool, *shadows.library_problems(machine, build, jaxlib, versions))):
            if objection not in preloaded:
                yield remark(Topic.NEEDS_RUN, objection=objection)
