"""Test and diagnose the JAX that is installed."""

from __future__ import annotations

from typing import AbstractSet, Collection, NamedTuple, Sequence

from jaxfix import backends
from jaxfix.doctor import diagnose
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Interrupted
from jaxfix.model.findings import Finding
from jaxfix.model.installation import Installation
from jaxfix.model.libraries import is_library
from jaxfix.model.machine import Machine
from jaxfix.model.progress import Progress
from jaxfix.model.request import Request
from jaxfix.model.verification import CheckKind, Level, Verification
from jaxfix.rules.causes import Cause
from jaxfix.system import process
from jaxfix.verifier import library_checks, memory
from jaxfix.verifier.scope import Scope, of_everything


class Examination(NamedTuple):
    """What doctor found by looking at an installation and testing it."""

    findings: tuple[Finding, ...]
    verification: Verification | None  # None where there is no JAX to test


def installation_of(
    environment: Environment, host: Machine, machines_on_file: Sequence[Machine], request: Request
) -> Installation:
    """An environment as it stands, for the target that the options describe."""
    host = environment.seen_on(host)
    installed = {backend.accelerator for backend in environment.backends}
    if request.cpu:
        installed = set()
    with_gpus = [machine for machine in machines_on_file if _needs_an_accelerator(machine, installed)]
    on_file = [kind for machine in with_gpus for kind in machine.ready_accelerators]
    on_file.sort(key=lambda kind: kind not in installed)
    return Installation(
        environment,
        host,
        targets=tuple(map(request.laid_over, with_gpus or machines_on_file or [host])),
        gpu_declared=bool(request.declared or with_gpus),
        wanted=request.declared or next(iter(on_file), None),
        major_declared=request.cuda,
        cpu_wanted=request.cpu,
        allow=request.allow,
    )


def _needs_an_accelerator(machine: Machine, installed: AbstractSet[Accelerator]) -> bool:
    """Other hardware than NVIDIA's may have got the CPU build by design, so it is no target for that."""
    if machine.gpu_in_sight or not installed.isdisjoint(machine.accelerators):
        return True
    return bool(installed and machine.ready_accelerators)


def prove(
    installation: Installation, scope: Scope, require_gpu: bool, progress: Progress, ignoring: Collection[Cause] = ()
) -> Verification:
    """The smoke test and, if it fails, the reasons."""
    progress.step("Testing JAX and its libraries" if scope.libraries else "Testing JAX")
    result = _smoke_test(installation, scope, require_gpu)
    if result.passed:
        return result._replace(findings=diagnose.of_libraries(installation, result))
    return result._replace(findings=diagnose.findings(installation, result, backends.look(installation), ignoring))


def import_only(installation: Installation, scope: Scope, progress: Progress) -> Verification | None:
    """For an install that leaves JAX alone. None if it has nothing to try."""
    scope = scope._replace(
        libraries=tuple(each for each in scope.libraries if each.name in scope.must_fit), untouched=()
    )
    if not any(library_checks.can_be_tried(each, installation.environment) for each in scope.libraries):
        return None
    progress.step("Importing the packages")
    result = Verification(Level.IMPORT, (), unproven="JAX was not affected, and was not tested.")
    result = library_checks.added_to(result, library_checks.run(installation, scope), scope)
    return result._replace(findings=diagnose.of_libraries(installation, result))


def verify(installation: Installation, require_gpu: bool, progress: Progress) -> Verification:
    result = prove(installation, of_everything(installation.environment), require_gpu, progress)
    if not result.passed:  # the next install must not take an earlier pass on trust
        memory.remember(installation, result)
    return result


def examine(installation: Installation, require_gpu: bool) -> Examination:
    result = None
    if installation.environment.has_jax:
        result = _smoke_test(installation, of_everything(installation.environment), require_gpu)
    return Examination(diagnose.findings(installation, result, backends.look(installation)), result)


def of_code(installation: Installation, paths: Sequence[str]) -> tuple[Finding, ...]:
    jax = installation.environment.dists.get("jax")
    if not paths or jax is None:
        return ()
    from jaxfix.doctor import own_code

    return tuple(own_code.findings(paths, jax))


def _smoke_test(installation: Installation, scope: Scope, require_gpu: bool) -> Verification:
    """jax and the libraries are tested side by side. If jax cannot be imported, those that use it add nothing."""
    if not installation.environment.has_jax:
        return backends.prove(installation, require_gpu)
    libraries = process.Background(lambda: library_checks.run(installation, scope))
    libraries.start()
    try:
        result, tried = backends.prove(installation, require_gpu), libraries.result()
    except Interrupted:
        process.stop_all()
        raise
    if any(check.kind is CheckKind.IMPORT for check in result.failures):
        tried = library_checks.Tried(failures=tuple(each for each in tried.failures if not is_library(each.library)))
    return library_checks.added_to(result, tried, scope)


def merged(seen: Sequence[Finding], from_log: Sequence[Finding]) -> tuple[Finding, ...]:
    """Faults first. What was seen here outranks what a log says of the same cause."""
    faults = {(found.cause, package) for found in seen if found.is_fault for package in (found.package, None)}
    findings = [*seen, *(found for found in from_log if (found.cause, found.package) not in faults)]
    return tuple(sorted(findings, key=lambda found: not found.is_fault))
