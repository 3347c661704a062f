"""Test and diagnose the JAX that is installed."""

from __future__ import annotations

from typing import Collection, NamedTuple, Sequence

from jaxfix.doctor import diagnose
from jaxfix.model.environment import Environment
from jaxfix.model.findings import Finding
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Machine
from jaxfix.model.progress import Progress
from jaxfix.model.request import Request
from jaxfix.model.verification import Verification
from jaxfix.rules.causes import Cause
from jaxfix.verify import memory, smoke


class Examination(NamedTuple):
    """What doctor found by looking at an installation and testing it."""

    findings: tuple[Finding, ...]
    verification: Verification | None  # None where there is no JAX to test


def installation_of(
    environment: Environment, host: Machine, machines_on_file: Sequence[Machine], request: Request
) -> Installation:
    """An environment as it stands, for the target that the options describe."""
    with_gpus = [machine for machine in machines_on_file if machine.gpu_in_sight]
    return Installation(
        environment,
        host,
        targets=tuple(map(request.laid_over, with_gpus or machines_on_file or [host])),
        gpu_declared=request.declares_gpu or bool(with_gpus),
        major_declared=request.cuda,
        cpu_wanted=request.cpu,
        allow=request.allow,
    )


def prove(
    installation: Installation, require_gpu: bool, progress: Progress, ignoring: Collection[Cause] = ()
) -> Verification:
    """The smoke test and, if it fails, the reasons."""
    progress.step("Testing JAX")
    result = smoke.run(installation, require_gpu)
    if result.passed:
        return result
    return result._replace(findings=diagnose.findings(installation, result, ignoring))


def verify(installation: Installation, require_gpu: bool, progress: Progress) -> Verification:
    result = prove(installation, require_gpu, progress)
    if not result.passed:  # the next install must not take an earlier pass on trust
        memory.remember(installation, result)
    return result


def examine(installation: Installation, require_gpu: bool) -> Examination:
    result = None
    if installation.environment.has_jax:
        result = smoke.run(installation, require_gpu)
    return Examination(diagnose.findings(installation, result), result)


def merged(seen: Sequence[Finding], from_log: Sequence[Finding]) -> tuple[Finding, ...]:
    """Faults first. What was seen here outranks what a log says of the same cause."""
    causes = {found.cause for found in seen}
    findings = [*seen, *(found for found in from_log if found.cause not in causes)]
    return tuple(sorted(findings, key=lambda found: not found.is_fault))
