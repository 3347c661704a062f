"""The smoke test of a CUDA build: choose the highest level that this machine allows, and run its checks."""

from __future__ import annotations

import os
from typing import Iterator, Sequence

from jaxfix.backends.cuda import compiler, gpu_code, gpu_groups, loading, paths
from jaxfix.backends.cuda.gpu_groups import Group
from jaxfix.backends.cuda.hardware import driver_objection, starts_slowly
from jaxfix.base.text import listed
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.rules import builds
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause
from jaxfix.verifier import collective, smoke
from jaxfix.verifier.child import ProbeRun
from jaxfix.wording.sentences import say

_DEVICE_FILES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")


def run(installation: Installation, require_gpu: bool) -> Verification:
    build = installation.build
    assert build
    if installation.gpu_is_present:
        result = _on_gpu(installation, build, require_gpu)
    else:
        result = _without_gpu(installation, build)
    unmet = smoke.unmet_wishes(installation, require_gpu, installation.gpu_is_present)
    return result._replace(checks=(*result.checks, *_unsuited_targets(installation, build), *unmet))


def _unsuited_targets(installation: Installation, build: Build) -> Iterator[Check]:
    major = installation.major_declared
    if major not in (None, build.major):
        detail = f"CUDA {major} is wanted, and the installed build is for CUDA {build.major}"
        yield Check(CheckKind.BUILD).failing(detail, Cause.CUDA_LIBRARY_MISMATCH)
    for machine in installation.targets:
        if machine.driver == installation.host.driver:  # the run here speaks for this driver
            continue
        too_old = driver_objection(build, machine)
        if too_old and too_old.cause not in installation.allow:
            yield Check(CheckKind.DRIVER).failing(say(too_old.why), too_old.cause)


def _probe(installation: Installation, checks: Sequence[Check], platform: str, **variables: str) -> ProbeRun:
    build = installation.build
    assert build
    job = {
        "platform": platform,
        "wheels": installation.jaxlib >= builds.FIRST_WITH_PIP_LIBRARIES,
        "major": build.major,
        "sonames": loading.sonames(installation, build),
        "slow": platform == "gpu" and starts_slowly(installation.jaxlib, installation.host.capabilities),
    }
    return smoke.probe(installation, checks, job, **variables)


def _off_the_gpu(
    installation: Installation, build: Build, operations: Sequence[Check], capabilities: Sequence[str]
) -> ProbeRun:
    """Run some operations on the CPU, then load each library, and compile for these GPUs if this jax can."""
    wanted = [*operations, *(Check(CheckKind.LOAD, library) for library in loading.sonames(installation, build))]
    if installation.jaxlib >= builds.FIRST_WITH_COMPILE:
        wanted += (Check(CheckKind.COMPILE, capability) for capability in capabilities)
    # The start-up check calls the driver, which is not what is being tested here.
    variables = {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1", "JAX_PLATFORMS": "cpu"}
    if installation.environment.persisted:  # as for a program that does use the GPU
        variables["JAXFIX_CORRECTIONS"] = os.environ.get("JAXFIX_CORRECTIONS", "on")
    results, log = _probe(installation, wanted, "cpu", **variables)
    checks = [check for check in results if check.kind not in (CheckKind.LOAD, CheckKind.COMPILE)]
    loads = [check for check in results if check.kind is CheckKind.LOAD]
    if loads:  # there are none if jax did not even start
        checks += (loading.judged(check, installation, build) for check in loads)
        checks.append(gpu_code.own_kernels(installation, build))
        checks.append(compiler.check(installation, build, paths.as_jax_sees(installation), loads))
    checks += (check for check in results if check.kind is CheckKind.COMPILE)
    return ProbeRun(checks, log)


def _without_gpu(installation: Installation, build: Build) -> Verification:
    capabilities = installation.capabilities
    checks, log = _off_the_gpu(installation, build, smoke.OPERATIONS, capabilities)
    level = Level.LOAD
    if not capabilities:
        gap = "The target GPU is unknown (give --gpu), and nothing has run on a GPU or met a driver."
    elif installation.jaxlib < builds.FIRST_WITH_COMPILE:
        gap = "This jax cannot compile for an absent GPU, and nothing has run on a GPU or met a driver."
    else:
        level = Level.COMPILE
        gap = f"Kernels compiled for capability {listed(capabilities)}, but nothing has run on a GPU or met a driver."
    return Verification(level, tuple(checks), log=log, unproven=" ".join([gap, *_unproven(checks), smoke.ON_THE_GPU]))


def _unproven(checks: Sequence[Check]) -> list[str]:
    return [check.unproven for check in checks if check.unproven]


def _operations(installation: Installation, **variables: str) -> ProbeRun:
    def probe(checks: Sequence[Check], **more: str) -> ProbeRun:
        return _probe(installation, checks, "gpu", **variables, **more)

    return collective.with_a_second_try(probe(smoke.OPERATIONS), probe)


def _gpu_checks(installation: Installation, build: Build, groups: Sequence[Group], absent: Sequence[str]) -> ProbeRun:
    """Run the operations on this machine's GPUs. `absent` has the capabilities of the targets that are elsewhere."""
    if groups:
        runs = [(group, _operations(installation, CUDA_VISIBLE_DEVICES=group.setting)) for group in groups]
        checks, log = gpu_groups.merged(runs)
    else:
        checks, log = _operations(installation)
    checks = list(map(_with_device_file_hint, checks))
    imported = checks[0].passed
    # The GPU's own errors mislead, and a GPU that is elsewhere can be checked no other way.
    if imported and (absent or not all(check.passed for check in checks)):
        more = _off_the_gpu(installation, build, [Check(CheckKind.IMPORT)], absent).checks
        checks += (check for check in more if check.kind is not CheckKind.IMPORT)
    return ProbeRun(checks, log)


def _on_gpu(installation: Installation, build: Build, require_gpu: bool) -> Verification:
    absent = [gpu for gpu in installation.capabilities if gpu not in installation.host.capabilities]
    every_group = gpu_groups.of(installation)
    groups = gpu_groups.wanted(every_group, installation)
    checks, log = _gpu_checks(installation, build, groups, absent)
    gaps = []
    if groups:
        gaps.append(gpu_groups.advice(every_group, groups))
    if absent:
        gaps += [f"Nothing has run on a GPU of capability {listed(absent)}.", *_unproven(checks), smoke.ON_THE_GPU]
    tested = sum(len(check.facts.get("devices", ())) for check in checks)
    visible = sum(len(group.entries) for group in groups) or len(installation.host.gpus_in_use)
    if 0 < tested < visible:
        shortfall = f"JAX uses {tested} of the {visible} GPUs that the driver lists."
        gaps.append(shortfall)
        if require_gpu and _jax_should_see_every_gpu(installation):
            checks.append(Check(CheckKind.EVERY_GPU).failing(shortfall))
    elif tested > 1 and all(check.kind is not CheckKind.COLLECTIVE for check in checks):
        gaps.append("No collective was tried, since it takes two GPUs that are alike, and are no MIG instances.")
    return Verification(Level.GPU, tuple(checks), log=log, unproven=" ".join(gaps) or None)


def _with_device_file_hint(check: Check) -> Check:
    if check.kind is not CheckKind.DEVICES or check.passed or any(map(os.path.exists, _DEVICE_FILES)):
        return check
    return check.failing(f"JAX does not try CUDA where there is no {listed(_DEVICE_FILES, 'or')}. {check.detail}")


def _jax_should_see_every_gpu(installation: Installation) -> bool:
    """Only libcuda's own list is sure to be the one that JAX gets, and these two settings narrow it further."""
    narrowed = "MIG" in os.environ.get("CUDA_VISIBLE_DEVICES", "") or "JAX_CUDA_VISIBLE_DEVICES" in os.environ
    return installation.host.listed_by_libcuda and not narrowed
