"""The smoke test of a ROCm build: on the GPU where there is one, and otherwise as far as this machine allows."""

from __future__ import annotations

import os
from typing import Iterator, Sequence

from jaxfix.backends.rocm.limits import CAUSE, PluginLimits, targets_of
from jaxfix.backends.rocm.target import REMEDIES
from jaxfix.base.text import command_line, listed
from jaxfix.model.accelerators import Amd, AmdState
from jaxfix.model.backend import Accelerator
from jaxfix.model.installation import Installation
from jaxfix.model.remarks import Topic
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.rules import rocm
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.verifier import collective, smoke
from jaxfix.verifier.child import ProbeRun
from jaxfix.wording.sentences import say

_LOAD = Check(CheckKind.LOAD, "rocm")
ASK_FOR_IT = Remedy("Run {}, which installs the plugin that fits, or says why none does.", install("jax[rocm]"))
_WSL_DEVICE = "/dev/dxg"
_GET_ROCM = (
    "Install ROCm {version}, or put its lib folder on LD_LIBRARY_PATH, and run `jaxfix install` again. Where ROCm "
    "comes later, as in an image build, declare it with --rocm VERSION."
)


def gpu_is_present(installation: Installation) -> bool:
    """One that cannot be used must still pass, unless the target was declared."""
    host = installation.host
    if host.wsl and host.amd.rocm and not host.gpu_in_sight:  # which has no topology, but one device for any GPU
        return os.path.exists(_WSL_DEVICE)
    return host.amd.gpu_in_sight and (host.amd.state is AmdState.READY or not installation.gpu_declared)


def run(installation: Installation, require_gpu: bool) -> Verification:
    stack, is_present = installation.stack, gpu_is_present(installation)
    limits = stack and PluginLimits.of(stack)
    if is_present:
        result = _on_gpu(installation, limits)
    elif limits is None or _rocm_is_elsewhere(installation):
        checks, log = smoke.probe(installation, smoke.OPERATIONS, {"platform": "cpu"}, JAX_PLATFORMS="cpu")
        gap = f"The ROCm code was not loaded, and nothing has run on a GPU. {smoke.ON_THE_GPU}"
        result = Verification(Level.CPU, tuple(checks), log=log, unproven=gap)
    else:
        result = _without_gpu(installation, limits)
    more = (
        *_kernels(installation, limits),
        *smoke.unmet_wishes(installation, require_gpu, is_present, REMEDIES[AmdState.NOT_EXPOSED]),
    )
    return result._replace(checks=(*result.checks, *more))


def _rocm_is_elsewhere(installation: Installation) -> bool:
    """Whether this machine has none, and that is no fault: the target is said to have one, or nothing was asked."""
    if installation.host.amd.rocm or rocm.CORE_PACKAGE in installation.environment.dists:
        return False
    return installation.wanted is not Accelerator.ROCM or all(machine.amd.rocm for machine in installation.targets)


def _absent_targets(installation: Installation) -> list[str]:
    """Those that are not known to be here."""
    targets = targets_of(installation.targets)
    return [gfx for gfx in targets if not gpu_is_present(installation) or gfx not in installation.host.amd.targets]


def _kernels(installation: Installation, limits: PluginLimits | None) -> Iterator[Check]:
    """XLA compiles for GPUs that it would refuse to run on, so an absent one is held against the table."""
    absent = _absent_targets(installation)
    if limits and limits.is_audited and absent and CAUSE not in installation.allow:
        objection = next(limits.to_gpus(absent), None)
        if objection:
            failed = Check(CheckKind.KERNELS).failing(say(objection.why), CAUSE)
            yield failed._replace(remedy=ASK_FOR_IT, outside_packages=False)
        else:
            yield Check(CheckKind.KERNELS).passing(f"{limits.plugin} serves {listed(absent)}")


def _off_the_gpu(installation: Installation, limits: PluginLimits, wanted: Sequence[Check]) -> ProbeRun:
    job = {"platform": "cpu", "rocm_plugin": limits.plugin.name.replace("-", "_")}
    checks, log = smoke.probe(installation, wanted, job, JAX_PLATFORMS="cpu")
    for position, check in enumerate(checks):
        if check.kind is CheckKind.LOAD and not check.passed:
            failed = check.failing(f"{limits.plugin} does not load: {check.detail}", CAUSE)
            checks[position] = _with_a_remedy(failed, limits, installation.host.amd)
    return ProbeRun(checks, log)


def _with_a_remedy(failed: Check, limits: PluginLimits, amd: Amd) -> Check:
    best = limits.best_rocm(amd)
    if best and best.folder and [each.why.topic for each in limits.to_rocm(best)] == [Topic.ROCM_OFF_PATH]:
        return failed._replace(remedy=f"Put {command_line(best.folder)} on LD_LIBRARY_PATH, or load ROCm's module.")
    return failed._replace(remedy=_GET_ROCM.format(version=limits.build.rocm), outside_packages=False)


def _without_gpu(installation: Installation, limits: PluginLimits) -> Verification:
    targets = targets_of(installation.targets)
    wanted, level = [*smoke.OPERATIONS, _LOAD], Level.LOAD
    if not targets:
        gap = "The target GPU is unknown (give --gpu), and nothing has run on a GPU."
    elif installation.jaxlib < rocm.FIRST_WITH_COMPILE:
        gap = "This jax cannot compile for an absent GPU, and nothing has run on a GPU."
    else:
        wanted += (Check(CheckKind.COMPILE, gfx) for gfx in targets)
        level, gap = Level.COMPILE, f"Kernels compiled for {listed(targets)}, but nothing has run on a GPU."
    checks, log = _off_the_gpu(installation, limits, wanted)
    return Verification(level, tuple(checks), log=log, unproven=f"{gap} {smoke.ON_THE_GPU}")


def _on_gpu(installation: Installation, limits: PluginLimits | None) -> Verification:
    def probe(wanted: Sequence[Check], **variables: str) -> ProbeRun:
        return smoke.probe(installation, wanted, {"platform": "gpu"}, **variables)

    amd = installation.host.amd
    checks, log = collective.with_a_second_try(probe(smoke.OPERATIONS), probe)
    if checks[0].passed and not all(check.passed for check in checks):
        one_kind = _indices_of_one_kind(amd)
        if one_kind and all(check.passed for check in probe(smoke.OPERATIONS, ROCR_VISIBLE_DEVICES=one_kind).checks):
            remedy = f"Run `export ROCR_VISIBLE_DEVICES={one_kind}`: all passes with it. JAX serves one kind of GPU."
            checks = [
                check if check.passed else check._replace(cause=Cause.NON_NVIDIA_ACCELERATOR, remedy=remedy)
                for check in checks
            ]
        elif limits:  # the GPU's own errors mislead
            checks += _off_the_gpu(installation, limits, [Check(CheckKind.IMPORT), _LOAD]).checks[1:]
    gaps = []
    tested = sum(len(check.facts.get("devices", ())) for check in checks)
    if 0 < tested < len(amd.gpus_in_use):
        gaps.append(f"JAX uses {tested} of the {len(amd.gpus_in_use)} GPUs that the kernel lists.")
    absent = _absent_targets(installation)
    if absent and amd.targets:
        gaps.append(f"Nothing has run on {listed(absent)}. {smoke.ON_THE_GPU}")
    elif absent:
        gaps.append(f"The kind of the GPU that was tested is unknown, so this may not hold for {listed(absent)}.")
    return Verification(Level.GPU, tuple(checks), log=log, unproven=" ".join(gaps) or None)


def _indices_of_one_kind(amd: Amd) -> str:
    """A value for ROCR_VISIBLE_DEVICES, where programs see GPUs of several kinds."""
    if len({gpu.gfx for gpu in amd.gpus if gpu.visible}) < 2:
        return ""
    alike = [gpu for gpu in amd.gpus_in_use if gpu.gfx == amd.gpus_in_use[0].gfx]
    return ",".join(str(index) for gpu in alike for index in gpu.indices)
