"""Tell broken links between GPUs from a fault in the packages, when only the collective has failed."""

from __future__ import annotations

import os
from typing import Callable

from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules.causes import Cause
from jaxfix.verifier.child import ProbeRun

_HELPS = (
    "It passes with `export NCCL_P2P_DISABLE=1`, so set that, at some cost in speed. The direct links between the GPUs "
    "are at fault, often through the IOMMU or PCIe ACS, which an administrator can turn off. Reinstalling JAX will not "
    "help."
)
_DOES_NOT_HELP = (
    "NCCL_P2P_DISABLE=1 does not help. Run again with `NCCL_DEBUG=INFO` for the reason; in Docker, add "
    "`--shm-size=1g`. Each GPU works alone. Reinstalling JAX will not help."
)


def with_a_second_try(run: ProbeRun, probe: Callable[..., ProbeRun]) -> ProbeRun:
    """`probe` runs some checks on the same GPUs, with more variables."""
    failures = [check for check in run.checks if not check.passed]
    if [check.kind for check in failures] != [CheckKind.COLLECTIVE]:
        return run
    (failure,) = failures
    again = []
    if os.environ.get("NCCL_P2P_DISABLE") != "1":
        again = probe([Check(CheckKind.IMPORT), Check(CheckKind.COLLECTIVE)], NCCL_P2P_DISABLE="1").checks
    if [check.passed for check in again] == [True, True]:
        judged = failure._replace(cause=Cause.NCCL_FAILURE, remedy=_HELPS)
    elif failure.hung:
        judged = failure._replace(cause=Cause.NCCL_FAILURE, remedy=_DOES_NOT_HELP)
    else:  # an error has a text, which says more
        return run
    return run._replace(checks=[judged if check is failure else check for check in run.checks])
