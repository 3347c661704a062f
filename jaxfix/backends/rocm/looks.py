"""Look at AMD's GPUs and ROCm, and hold an installed plugin against them."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.rocm.limits import CAUSE, PluginLimits, targets_of
from jaxfix.backends.rocm.remarks import about_the_gpus
from jaxfix.backends.rocm.smoke import ASK_FOR_IT, gpu_is_present
from jaxfix.backends.rocm.target import REMEDIES
from jaxfix.model.accelerators import AmdState
from jaxfix.model.backend import Accelerator
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation
from jaxfix.model.remarks import Topic
from jaxfix.rules import rocm
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

_CAUSES = {
    AmdState.HIDDEN: Cause.ENV_HIDES_GPU,
    AmdState.NO_ACCESS: Cause.GPU_NOT_EXPOSED,
    AmdState.NOT_EXPOSED: Cause.GPU_NOT_EXPOSED,
}


def look(installation: Installation) -> Iterator[Finding]:
    if installation.backend.accelerator is Accelerator.ROCM:
        yield from _gpus(installation)
        yield from _plugin(installation)
    elif installation.leaves_idle(Accelerator.ROCM):
        yield finding(CAUSE, "This machine has an AMD GPU, and JAX has no ROCm plugin", Severity.WARNING, ASK_FOR_IT)


def _gpus(installation: Installation) -> Iterator[Finding]:
    amd, is_present = installation.host.amd, gpu_is_present(installation)
    if is_present and amd.state is not AmdState.READY:
        yield finding(_CAUSES[amd.state], amd.problem or amd.state, remedy=REMEDIES[amd.state])
    elif not is_present and not installation.gpu_declared:
        evidence = amd.problem or "A ROCm build is installed, and no AMD GPU is visible"
        yield finding(Cause.GPU_NOT_EXPOSED, evidence, Severity.WARNING, REMEDIES[AmdState.NOT_EXPOSED])
    for caution in about_the_gpus(amd):
        if caution.topic is Topic.INTEGRATED_GPU:
            found = finding(CAUSE, "An integrated GPU is visible beside another", Severity.WARNING, say(caution))
            yield found._replace(summary="JAX may pick the wrong GPU.")


def _plugin(installation: Installation) -> Iterator[Finding]:
    """These only explain a failure, since JAX may find libraries where detection did not look."""
    limits = installation.stack and PluginLimits.of(installation.stack)
    if not limits:
        return
    objections = list(limits.to_gpus(targets_of(installation.targets)))
    if rocm.CORE_PACKAGE not in installation.environment.dists:
        objections += (each for machine in installation.targets for each in limits.to_machine(machine.amd))
    for objection in dict.fromkeys(objections):
        if objection.hard:
            yield finding(CAUSE, say(objection.why), Severity.SUSPECT, ASK_FOR_IT)
