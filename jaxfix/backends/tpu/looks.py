"""Look at the TPU chips and libtpu."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends.tpu import smoke
from jaxfix.model.backend import Accelerator
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation
from jaxfix.rules.causes import Cause


def look(installation: Installation) -> Iterator[Finding]:
    if installation.backend.accelerator is Accelerator.TPU:
        problem = smoke.skew(installation)
        if problem:  # other versions often work, so a pass on the chips outweighs this
            severity = Severity.SUSPECT if smoke.chips_are_present(installation) else Severity.WARNING
            yield finding(Cause.VERSION_SKEW, problem, severity, smoke.PIN_IT)
        if installation.host.tpu and not installation.host.tpu.exposed and not installation.gpu_declared:
            evidence = "This container sees a TPU, but has no device file for it"
            found = finding(Cause.GPU_NOT_EXPOSED, evidence, Severity.WARNING, smoke.GET_CHIPS)
            yield found._replace(summary="This process cannot reach the TPU.")
    elif installation.leaves_idle(Accelerator.TPU):
        evidence = "This machine has a TPU, and JAX has no libtpu"
        yield finding(Cause.NON_NVIDIA_ACCELERATOR, evidence, Severity.WARNING, smoke.PIN_IT)
