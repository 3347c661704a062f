"""Look at the installed packages and their files."""

from __future__ import annotations

import os
from typing import Iterator

from jaxfix.base.text import listed, numbers, public
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation
from jaxfix.rules import cuda, releases
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.transaction import journal

_IMPORTED_FROM_THE_WORKING_FOLDER = ("jax.py", "jaxlib.py", os.path.join("jax", "__init__.py"))


def look(installation: Installation) -> Iterator[Finding]:
    environment = installation.environment
    site = environment.layout.purelib
    if journal.pending(site):
        yield finding(Cause.INTERRUPTED_INSTALL, f"{journal.location(site)} exists")
    yield from _other_copies(environment)
    yield from map(_leftover, environment.leftovers)
    absent = [name for name in ("jax", "jaxlib") if name not in environment.dists]
    if absent:
        place = site if environment.destination else environment.executable
        yield finding(Cause.JAX_NOT_INSTALLED, f"{place} has no {listed(absent, 'or')}")
        return
    yield from pairing(environment)
    yield from _files(installation)


def _other_copies(environment: Environment) -> Iterator[Finding]:
    cause = Cause.STALE_JAX_SHADOWS
    for path in environment.shadowing_packages:
        yield finding(cause, f"Python finds {path} before this environment's copy")
    for path in environment.shadowing_records:
        yield finding(cause, f"Python finds {path} before this environment's copy", Severity.SUSPECT)
    for path in filter(os.path.isfile, _IMPORTED_FROM_THE_WORKING_FOLDER):
        yield finding(cause, f"./{path} would be imported by programs started in this folder", Severity.WARNING)


def _leftover(path: str) -> Finding:
    evidence, remedy = f"An interrupted pip left {path}", f"Delete {path}."
    if os.path.basename(os.path.dirname(path)) == "jax_plugins":  # JAX loads whatever lies there
        return finding(Cause.DUAL_CUDA_PLUGINS, evidence, Severity.FAULT, remedy)
    return finding(Cause.DAMAGED_INSTALL, evidence, Severity.WARNING, remedy)


def _accepted_jaxlibs(jax: Dist, environment: Environment) -> str:
    for wanted in names.active(jax.requires, environment.platform.markers()):
        if wanted.name == "jaxlib":
            return str(wanted.specifier)
    return releases.accepted_jaxlibs(jax.version)


def pairing(environment: Environment) -> Iterator[Finding]:
    dists = environment.dists
    jax, jaxlib = dists["jax"], dists["jaxlib"]
    halves = [dist for dist in dists.values() if names.plugin_backend(dist.name)]  # plugins and their pjrts
    kinds = {names.plugin_backend(half.name) for half in halves}
    if len(kinds) > 1 or (halves and names.has_cuda_tag(jaxlib.version)):
        severity = Severity.FAULT
        if len({kind.accelerator for kind in kinds if kind}) == len(kinds) > 1:  # each registers a platform of its own
            severity = Severity.SUSPECT
        yield finding(
            Cause.DUAL_CUDA_PLUGINS, f"{listed(map(str, [jaxlib, *halves]))} are installed together", severity
        )
    accepted = _accepted_jaxlibs(jax, environment)
    if not names.admits(accepted, public(jaxlib.version)):
        yield finding(Cause.VERSION_SKEW, f"{jax} needs jaxlib{accepted}, and {jaxlib} is installed")
    for half in halves:
        if numbers(half.version) != numbers(jaxlib.version):  # as jaxlib compares them
            yield finding(Cause.VERSION_SKEW, f"{half} does not match {jaxlib}")
        for name in names.halves_of(half.name):
            if name not in dists and not half.conda and environment.is_real:  # a pasted list may be a part
                yield finding(Cause.VERSION_SKEW, f"{half} is installed without {name}")
    condas = [dist for dist in (jax, jaxlib) if dist.conda]
    if len(condas) == 1:
        yield finding(Cause.CONDA_BUILD_OR_MIX, f"conda owns {condas[0]}, and pip the other", Severity.SUSPECT)


def _files(installation: Installation) -> Iterator[Finding]:
    for dist in installation.environment.duplicates:
        yield finding(Cause.DAMAGED_INSTALL, f"{dist.name} is recorded twice, once as {dist.version}")
    for dist in installation.environment.dists.values():
        if not dist.damage or (names.is_nvidia(dist.name) and not installation.build):
            continue
        files = dist.damage[0]
        if len(dist.damage) > 1:
            files += f" and {len(dist.damage) - 1} more"
        remedy = Remedy("Run {}, which restores the files.", install())
        yield finding(_damage_cause(dist), f"{files} of {dist}: missing, or not its own", remedy=remedy)


def _damage_cause(dist: Dist) -> Cause:
    library = cuda.library_of(dist.name)
    # NCCL and NVSHMEM lie in folders that the wheels of every CUDA major share.
    if dist.shares_files_with or library in ("nccl", "nvshmem"):
        return Cause.NVIDIA_WHEEL_FILE_COLLISION
    if library == "cudnn":
        return Cause.CUDNN_MISMATCH
    return Cause.DAMAGED_INSTALL
