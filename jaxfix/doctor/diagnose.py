"""Bring looks, checks and error text together: the root cause first, and its symptoms under it."""

from __future__ import annotations

from typing import Iterable

from jaxfix.doctor import packages, surroundings
from jaxfix.doctor.packages import SUSPECT, found
from jaxfix.model.findings import Finding, Severity
from jaxfix.rules.causes import CAUSES
from jaxfix.verify.records import GPU, Subject, Verification

_LIBRARIES = ("cudnn-mismatch", "cuda-library-mismatch", "nvidia-wheel-drift")
_TOOLS = ("ptxas-old-or-missing", "libdevice-missing")
_DOWNSTREAM = (*_LIBRARIES, *_TOOLS, "gpu-too-old", "gpu-too-new")
# Roots first. Each cause lists those that it explains.
_ORDER = {
    "interrupted-install": ("jax-not-installed", "version-skew", "damaged-install", *_DOWNSTREAM),
    "cpu-no-avx": (),
    "stale-jax-shadows": ("version-skew", "jax-not-installed"),
    "jax-not-installed": ("cpu-only-jaxlib",),
    "dual-cuda-plugins": ("nvidia-wheel-file-collision", "version-skew", "driver-too-old", *_DOWNSTREAM),
    "version-skew": (*_LIBRARIES, "damaged-install"),
    "python-dep-drift": (),
    "native-windows": (),
    "aarch64-wheel-gap": _DOWNSTREAM,
    "driver-library-mismatch": ("gpu-not-exposed",),
    "driver-not-ready": ("gpu-not-exposed",),
    "env-hides-gpu": ("gpu-not-exposed",),
    "driver-too-old": (),
    "conda-build-or-mix": ("cpu-only-jaxlib",),
    "cpu-only-jaxlib": (),
    "system-libs-shadow-pip": _LIBRARIES,
    "framework-pins-nvidia-wheels": _LIBRARIES,
    "nvidia-wheel-file-collision": _LIBRARIES,
    "gpu-too-old": ("cudnn-mismatch", *_TOOLS),
    "gpu-too-new": _TOOLS,
    "damaged-install": (*_LIBRARIES, *_TOOLS),
    "nvidia-wheel-drift": ("cuda-library-mismatch",),
    **dict.fromkeys(("cudnn-mismatch", "cuda-library-mismatch", *_TOOLS, "gpu-memory-exhausted"), ()),
}
_RUN = "Start programs with `jaxfix run -- COMMAND`, which puts the right one first. Reinstalling will not help."


def findings(subject: Subject, result: Verification | None, ignoring: tuple[str, ...] = ()) -> tuple[Finding, ...]:
    """Everything that is wrong. `result` is None where there is no JAX to test."""
    seen = [
        finding for finding in (*packages.look(subject), *surroundings.look(subject)) if finding.cause not in ignoring
    ]
    failed = [check for check in result.checks if not check.passed] if result else []
    suspects = [finding._replace(severity=Severity.FAULT) for finding in seen if finding.severity == SUSPECT and failed]
    seen = [finding for finding in seen if finding.severity != SUSPECT]
    if result and result.level == GPU and not failed:  # a pass on the GPU outweighs a rule
        seen = [
            f._replace(severity=Severity.WARNING) if f.cause in (*_DOWNSTREAM, "driver-too-old") else f for f in seen
        ]
    for check in failed:
        if check.cause:
            finding = found(check.cause, check.detail, remedy=_RUN if check.outside_packages else None)
            seen.append(finding._replace(outside_packages=check.outside_packages))
    symptoms = tuple(dict.fromkeys(f"{check.name}: {check.detail}" for check in failed if not check.cause))
    # What was measured comes first, then what the error text says, and only then what might be.
    faults = _ranked(finding for finding in seen if finding.severity == Severity.FAULT)
    if result and symptoms and not faults:
        faults = _from_text(result, symptoms)
        if not faults and not suspects:
            faults = [found("smoke-test-failed", f"These checks failed: {', '.join(check.name for check in failed)}")]
    roots = _fold(
        [*faults, *_ranked(suspects), *_ranked(finding for finding in seen if finding.severity != Severity.FAULT)]
    )
    if symptoms:
        roots[0] = roots[0]._replace(symptoms=(*roots[0].symptoms, *symptoms[:3]))
    return tuple(roots)


def _from_text(result: Verification, symptoms: tuple[str, ...]) -> list[Finding]:
    """With nothing wrong in sight, the error text is the best evidence, except against libraries that just loaded."""
    from jaxfix.doctor.logs import explain_text

    cleared = (*_LIBRARIES, "cpu-only-jaxlib") if any(check.name.startswith("load ") for check in result.checks) else ()
    read = explain_text("\n".join((result.log, *symptoms)))
    return [finding for finding in read if finding.severity == Severity.FAULT and finding.cause not in cleared]


def _ranked(seen: Iterable[Finding]) -> list[Finding]:
    return sorted(seen, key=lambda finding: [*_ORDER, finding.cause].index(finding.cause))


def _fold(ranked: Iterable[Finding]) -> list[Finding]:
    roots: list[Finding] = []
    for finding in ranked:
        for position, root in enumerate(roots):
            explains = root.severity == Severity.FAULT and finding.cause in _ORDER.get(root.cause, ())
            explains = explains and not finding.outside_packages
            if explains or root.cause == finding.cause:
                if finding.evidence not in (root.evidence, *root.symptoms) and len(root.symptoms) < 5:
                    roots[position] = root._replace(symptoms=(*root.symptoms, finding.evidence))
                break
        else:
            roots.append(finding)
    return roots


def lies_outside_packages(result: Verification) -> bool:
    """Whether putting the old packages back would be no help."""
    root = next((finding for finding in result.findings if finding.severity == Severity.FAULT), None)
    # A JAX for an older CUDA may have worked with a driver that is too old for this one.
    return (
        root is not None
        and root.cause != "driver-too-old"
        and (root.outside_packages or CAUSES[root.cause].outside_packages)
    )
