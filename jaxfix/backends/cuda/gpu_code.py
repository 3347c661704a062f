"""Whether libraries hold code for the target GPUs, read from their files."""

from __future__ import annotations

import glob
import os
from typing import Sequence

from jaxfix.base.text import dotted, listed, numbers
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules import builds, cuda, gpus
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause
from jaxfix.system import binaries

_WITHOUT_KERNELS = ("cudart", "cupti")  # they launch and watch the kernels of others
_OWN_PACKING = ("cufft",)  # it keeps its kernels in a form that jaxfix cannot read


def of_library(check: Check, installation: Installation) -> Check:
    """Carry on a load check that has passed so far."""
    library = check.argument
    if library in _WITHOUT_KERNELS:
        return check
    paths = [path for path in (check.facts["path"], *check.facts.get("parts", ())) if path]
    if library in _OWN_PACKING:
        paths = []
    return _judged(check, cuda.TITLES[library], paths, installation.capabilities)


def own_kernels(installation: Installation, build: Build) -> Check:
    """JAX's own precompiled kernels. A CPU wheel under a CUDA name has none."""
    check = Check(CheckKind.KERNELS)
    site = glob.escape(installation.environment.dists["jaxlib"].site)
    patterns = [f"jax_cuda{build.major}_plugin/_prng*.so"]
    if build.kind != builds.PLUGIN:
        patterns = ["jaxlib/cuda/*prng*.so", "jaxlib/*cuda_prng*.so"]
    paths = [path for pattern in patterns for path in glob.glob(os.path.join(site, pattern))]
    if not paths:
        return check.failing("The installed build holds no CUDA kernels", Cause.DAMAGED_INSTALL)
    title = f"JAX's CUDA {build.major} build"
    return _judged(check.passing(title), title, paths, installation.capabilities)


def _judged(check: Check, title: str, paths: Sequence[str], capabilities: Sequence[str]) -> Check:
    """Each file that has GPU code must serve every target. Unless all were read and one has some, nothing is proved."""
    if not capabilities:
        return check
    all_read, found_code = True, False
    for path in paths:
        code = binaries.gpu_code(path)
        if code is None:
            all_read = False
        elif code.machine_code or code.ptx:
            found_code = True
            for capability in capabilities:
                if not gpus.has_code_for(capability, code.machine_code, code.ptx):
                    return _lacking(check, path, code, capability)
    if all_read and found_code:
        return check
    unproven = (
        f"It is unproved that {title} has code for capability {listed(capabilities)}: its kernels cannot be read."
    )
    return check._replace(unproven=unproven)


def _lacking(check: Check, path: str, code: binaries.GpuCode, capability: str) -> Check:
    covered = code.machine_code or code.ptx
    detail = (
        f"{check.detail} has no code for a GPU of capability {capability}: "
        f"{os.path.basename(path)} covers {dotted(min(covered))} to {dotted(max(covered))}"
    )
    if numbers(capability) < max(covered):
        return check.failing(detail, Cause.GPU_TOO_OLD)
    return check.failing(detail, Cause.GPU_TOO_NEW)
