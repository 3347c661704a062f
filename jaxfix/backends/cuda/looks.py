"""Look at NVIDIA's driver and GPUs, and hold an installed CUDA build against them."""

from __future__ import annotations

import os
from typing import Iterator

from jaxfix.backends.cuda import limits, needs, shadows
from jaxfix.backends.cuda.hardware import lacks_nvml
from jaxfix.base.text import dotted
from jaxfix.compat.demands import collect
from jaxfix.doctor import compatibility
from jaxfix.model.backend import Accelerator
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation, InstalledStack
from jaxfix.model.machine import GpuState
from jaxfix.model.needs import Objection
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules import builds, releases
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import PERSIST, RUN, Remedy, install
from jaxfix.wording.sentences import say

_FIRST_NEEDING_NVML = dotted(builds.FIRST_NEEDING_NVML)
_ADD_THE_FOLDER = Remedy("Run {} once, or start programs with {}. Reinstalling JAX will not help.", PERSIST, RUN)
_GET_NVML = Remedy(
    "Start the container with NVIDIA_DRIVER_CAPABILITIES=compute,utility, or have `nvidia-smi` work on the host. "
    "Failing that, run {}.",
    install(f"jax<{_FIRST_NEEDING_NVML}"),
)
_TOO_LITTLE_MIB = 600  # a CUDA context and cuDNN's handle alone take about this much
_LOAD_THEM_FOR_IT = Remedy("Run {}, which loads them for it.", PERSIST)
_SHAKY_DRIVER_REMEDY = Remedy(
    f"Run {{}}, or upgrade the driver to {releases.SHAKY_DRIVERS.stop}.",
    install(f"jax<={dotted(releases.LAST_JAX_FOR_SHAKY_DRIVERS)}"),
)


def look(installation: Installation) -> Iterator[Finding]:
    kind = installation.backend.accelerator
    if kind is not Accelerator.CUDA and (kind in installation.host.accelerators or installation.wanted is kind):
        return  # another vendor's build has its hardware, here or elsewhere
    stack = installation.stack
    if stack and stack.build:
        yield from _build(stack, installation)
    yield from _driver(installation)
    yield from _drivers_libraries(installation)
    if installation.host.gpu_state is GpuState.HIDDEN:
        yield finding(Cause.ENV_HIDES_GPU, f"CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES', '')!r}")
    yield from _memory(installation)
    yield from _unused_hardware(installation)


def _build(stack: InstalledStack, installation: Installation) -> Iterator[Finding]:
    """The same checks that the planner applies."""
    assert stack.build
    environment, host = installation.environment, installation.host
    markers = environment.platform.markers()
    demands = collect(environment.dists, markers)
    of_machines = limits.machine_objections(stack, installation.targets, environment.persisted)
    for objection in dict.fromkeys((*limits.other_major(stack, demands), *of_machines)):
        yield from _from_objection(objection, stack)
    for need in needs.library_needs(stack, installation.targets, markers, demands.held):
        yield from compatibility.from_need(need, installation, demands)
    if environment.persisted:  # which comes too late only for LD_PRELOAD
        host = shadows.preloaded_only(host)
    versions = {name: dist.version for name, dist in environment.dists.items()}
    for problem in shadows.library_problems(host, stack.build, installation.jaxlib, versions):
        yield finding(problem.cause, say(problem.why))


def _from_objection(objection: Objection, stack: InstalledStack) -> Iterator[Finding]:
    evidence = f"{stack.jax}: {say(objection.why)}"
    if not objection.hard:
        if objection.cause is Cause.DRIVER_TOO_OLD:  # of the planner's preferences, only this one explains a failure
            yield finding(objection.cause, evidence, Severity.SUSPECT, _SHAKY_DRIVER_REMEDY)
    elif objection.why.topic is Topic.BEFORE_PIP_LIBRARIES and stack.build and stack.build.suits_cuda_11_wheels:
        yield finding(objection.cause, evidence, remedy=_LOAD_THEM_FOR_IT)
    elif objection.blames:
        yield finding(objection.cause, evidence, Severity.WARNING)
    elif stack.libs is Libs.LOCAL and objection.cause not in (Cause.DRIVER_TOO_OLD, Cause.GPU_TOO_NEW):
        # JAX may be finding libraries where detection did not look.
        yield finding(objection.cause, evidence, Severity.SUSPECT)
    else:
        yield finding(objection.cause, evidence)


def _driver(installation: Installation) -> Iterator[Finding]:
    if installation.gpu_declared:  # the target is elsewhere, so this machine's driver does not matter
        return
    host, fault = installation.host, installation.host.driver_fault
    if fault and not installation.cpu_wanted:
        severity = Severity.WARNING
        if installation.gpu_is_present or installation.build:
            severity = Severity.FAULT
        evidence = host.gpu_problem or f"The GPU's state is {host.gpu_state}"
        yield finding(fault.cause, evidence, severity, fault.remedy)._replace(outside_packages=True)
    elif installation.build and not installation.gpu_is_present:
        evidence = "A CUDA build is installed, and no GPU is visible"
        if host.container:
            evidence += " in this container"
        elif host.login_node:
            evidence += " on this login node"
        yield finding(Cause.GPU_NOT_EXPOSED, evidence, Severity.WARNING)


def _drivers_libraries(installation: Installation) -> Iterator[Finding]:
    host = installation.host
    if installation.build is None or not host.gpu_in_sight:
        return
    if host.driver_folder and not installation.environment.persisted:
        found = finding(Cause.GPU_NOT_EXPOSED, f"The driver is in {host.driver_folder}", remedy=_ADD_THE_FOLDER)
        yield found._replace(summary="The GPU works, but the loader does not look in the driver's folder.")
    if lacks_nvml(host, installation.jaxlib):
        found = finding(Cause.GPU_NOT_EXPOSED, "libcuda works, and libnvidia-ml.so.1 does not", remedy=_GET_NVML)
        yield found._replace(summary=f"From {_FIRST_NEEDING_NVML}, jax sees no GPU without the driver's NVML library.")


def _memory(installation: Installation) -> Iterator[Finding]:
    if installation.build is None:
        return
    for gpu in installation.host.gpus_in_use:
        if gpu.memory_free_mib is not None and gpu.memory_free_mib < _TOO_LITTLE_MIB:
            yield finding(Cause.GPU_MEMORY_EXHAUSTED, f"{gpu.name} has {gpu.memory_free_mib} MiB free")


def _unused_hardware(installation: Installation) -> Iterator[Finding]:
    host, dists = installation.host, installation.environment.dists
    if host.is_jetson_without_wheels:
        severity = Severity.WARNING
        if installation.build:  # it may be NVIDIA's own
            severity = Severity.SUSPECT
        yield finding(Cause.AARCH64_WHEEL_GAP, f"This is a Jetson (L4T {host.tegra})", severity)
    elif installation.cpu_wanted:
        return
    elif host.gpus and host.os == "windows":
        yield finding(Cause.NATIVE_WINDOWS, f"{host.gpus[0].name} is present, and this is native Windows")
    elif host.gpu_in_sight and not installation.build and "jaxlib" in dists:
        cause = Cause.CPU_ONLY_JAXLIB
        if dists["jaxlib"].conda:
            cause = Cause.CONDA_BUILD_OR_MIX
        yield finding(cause, f"A GPU is present, and {dists['jaxlib']} has no CUDA plugin beside it")
