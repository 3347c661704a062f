"""Bring looks, checks and error text together: the root cause first, and its symptoms under it."""

from __future__ import annotations

from typing import Collection, Iterable, Sequence

from jaxfix.doctor import compatibility, drift, packages, surroundings
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind, Level, Verification
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import PERSIST, RUN, Remedy

_LIBRARIES = (Cause.CUDNN_MISMATCH, Cause.CUDA_LIBRARY_MISMATCH, Cause.NVIDIA_WHEEL_DRIFT)
_TOOLS = (Cause.PTXAS_OLD_OR_MISSING, Cause.LIBDEVICE_MISSING)
_DOWNSTREAM = (*_LIBRARIES, *_TOOLS, Cause.GPU_TOO_OLD, Cause.GPU_TOO_NEW)
# Roots first. Each cause lists those that it explains.
_EXPLAINS: dict[Cause, tuple[Cause, ...]] = {
    Cause.INTERRUPTED_INSTALL: (Cause.JAX_NOT_INSTALLED, Cause.VERSION_SKEW, Cause.DAMAGED_INSTALL, *_DOWNSTREAM),
    Cause.CPU_NO_AVX: (),
    Cause.STALE_JAX_SHADOWS: (Cause.VERSION_SKEW, Cause.JAX_NOT_INSTALLED),
    Cause.JAX_NOT_INSTALLED: (Cause.CPU_ONLY_JAXLIB,),
    Cause.DUAL_CUDA_PLUGINS: (
        Cause.NVIDIA_WHEEL_FILE_COLLISION,
        Cause.VERSION_SKEW,
        Cause.DRIVER_TOO_OLD,
        *_DOWNSTREAM,
    ),
    Cause.VERSION_SKEW: (*_LIBRARIES, Cause.DAMAGED_INSTALL),
    Cause.PYTHON_DEP_DRIFT: (),
    Cause.NATIVE_WINDOWS: (),
    Cause.AARCH64_WHEEL_GAP: _DOWNSTREAM,
    Cause.DRIVER_LIBRARY_MISMATCH: (Cause.GPU_NOT_EXPOSED,),
    Cause.DRIVER_NOT_READY: (Cause.GPU_NOT_EXPOSED,),
    Cause.ENV_HIDES_GPU: (Cause.GPU_NOT_EXPOSED,),
    Cause.DRIVER_TOO_OLD: (),
    Cause.CONDA_BUILD_OR_MIX: (Cause.CPU_ONLY_JAXLIB,),
    Cause.CPU_ONLY_JAXLIB: (),
    Cause.SYSTEM_LIBS_SHADOW_PIP: _LIBRARIES,
    Cause.FRAMEWORK_PINS_NVIDIA_WHEELS: _LIBRARIES,
    Cause.NVIDIA_WHEEL_FILE_COLLISION: _LIBRARIES,
    Cause.GPU_TOO_OLD: (Cause.CUDNN_MISMATCH, *_TOOLS),
    Cause.GPU_TOO_NEW: _TOOLS,
    Cause.DAMAGED_INSTALL: (*_LIBRARIES, *_TOOLS),
    Cause.NVIDIA_WHEEL_DRIFT: (Cause.CUDA_LIBRARY_MISMATCH,),
    Cause.CUDNN_MISMATCH: (),
    Cause.CUDA_LIBRARY_MISMATCH: (),
    Cause.PTXAS_OLD_OR_MISSING: (),
    Cause.LIBDEVICE_MISSING: (),
    Cause.GPU_MEMORY_EXHAUSTED: (),
}
_RANKS = {cause: rank for rank, cause in enumerate(_EXPLAINS)}
_MAX_SYMPTOMS, _MAX_FAILED_CHECKS = 5, 3
_USE_RUN = Remedy(
    "Start programs with {}, which puts the right one first, or run {} once. Reinstalling will not help.", RUN, PERSIST
)


def findings(
    installation: Installation,
    result: Verification | None,
    of_vendors: Iterable[Finding],
    ignoring: Collection[Cause] = (),
) -> tuple[Finding, ...]:
    """Everything that is wrong. `result` is None where there is no JAX to test."""
    looks = (
        *packages.look(installation),
        *compatibility.look(installation),
        *of_vendors,
        *surroundings.look(installation),
    )
    seen = [found for found in looks if found.cause not in ignoring]
    if result:
        seen += of_libraries(installation, result)
    if result and result.failures:
        return _after_failure(seen, result)
    seen = [found for found in seen if found.severity is not Severity.SUSPECT]
    if result and result.level is Level.GPU:
        seen = list(map(_outweighed_by_a_pass, seen))
    faults = [found for found in seen if found.is_fault]
    lesser = [found for found in seen if not found.is_fault]
    return tuple(_folded([*_ranked(faults), *_ranked(lesser)]))


def of_libraries(installation: Installation, result: Verification) -> tuple[Finding, ...]:
    if not result.library_failures:
        return ()
    return tuple(drift.findings(result.library_failures, installation.environment))


def _outweighed_by_a_pass(found: Finding) -> Finding:
    """A pass on the GPU outweighs a rule that says it cannot work."""
    if found.cause in _DOWNSTREAM or found.cause in (Cause.DRIVER_TOO_OLD, Cause.GPU_NOT_EXPOSED):
        return found._replace(severity=Severity.WARNING)
    return found


def _after_failure(seen: Sequence[Finding], result: Verification) -> tuple[Finding, ...]:
    """What was measured comes first, then what the error text says, and only then what might be."""
    of_jax = [check for check in result.failures if check.kind is not CheckKind.LIBRARY]
    of_a_library = [found for found in seen if found.is_fault and found.package]
    measured = [found for found in seen if found.is_fault and not found.package]
    measured += (_from_check(check, check.cause) for check in of_jax if check.cause)
    suspects = [found._replace(severity=Severity.FAULT) for found in seen if found.severity is Severity.SUSPECT]
    lesser = [found for found in seen if found.severity not in (Severity.FAULT, Severity.SUSPECT)]
    unexplained = tuple(dict.fromkeys(f"{check.name}: {check.detail}" for check in result.failures if not check.cause))

    if not of_jax:
        return tuple(_folded([*of_a_library, *_ranked(measured), *_ranked(lesser)]))
    faults = _ranked(measured) or _from_text(result, unexplained)
    if not faults and not suspects:
        failed = ", ".join(check.name for check in of_jax)
        faults = [finding(Cause.SMOKE_TEST_FAILED, f"These checks failed: {failed}")]
    root, *rest = _folded([*faults, *_ranked(suspects), *of_a_library, *_ranked(lesser)])
    return (root._replace(symptoms=(*root.symptoms, *unexplained[:_MAX_FAILED_CHECKS])), *rest)


def _from_check(check: Check, cause: Cause) -> Finding:
    remedy = _USE_RUN if check.outside_packages else check.remedy
    return finding(cause, check.detail, remedy=remedy)._replace(outside_packages=check.outside_packages)


def _from_text(result: Verification, errors: Sequence[str]) -> list[Finding]:
    """With nothing wrong in sight, the error text is the best evidence, except against libraries that just loaded."""
    from jaxfix.doctor.log.explain import explain_text  # its rules take long to load

    cleared: tuple[Cause, ...] = (Cause.NATIVE_CRASH,)  # which says less than the failed check does
    if any(check.kind is CheckKind.LOAD for check in result.checks):
        cleared += (*_LIBRARIES, Cause.CPU_ONLY_JAXLIB)
    read = explain_text("\n".join((result.log, *errors)), may_guess=False)
    return [found for found in read if found.is_fault and found.cause not in cleared]


def _ranked(seen: Iterable[Finding]) -> list[Finding]:
    return sorted(seen, key=lambda found: _RANKS.get(found.cause, len(_RANKS)))


def _explains(root: Finding, other: Finding) -> bool:
    if other.package:  # each library has a finding of its own
        return False
    if root.cause is other.cause:
        return True
    return root.is_fault and other.cause in _EXPLAINS.get(root.cause, ()) and not other.outside_packages


def _folded(ranked: Iterable[Finding]) -> list[Finding]:
    """Make each finding a symptom of the first one before it that explains it."""
    roots: list[Finding] = []
    for found in ranked:
        position = next((position for position, root in enumerate(roots) if _explains(root, found)), None)
        if position is None:
            roots.append(found)
            continue
        root = roots[position]
        if found.evidence not in (root.evidence, *root.symptoms) and len(root.symptoms) < _MAX_SYMPTOMS:
            roots[position] = root._replace(symptoms=(*root.symptoms, found.evidence))
    return roots
