"""What would turn PTX into machine code, and whether it can for the target GPUs."""

from __future__ import annotations

import os
from typing import Iterable, Mapping

from jaxfix.backends.cuda import files, toolkits
from jaxfix.backends.cuda.lookup import needs_ptxas, ptxas_on_path
from jaxfix.base.text import Numbers, numbers
from jaxfix.detection.children import ptxas_version
from jaxfix.model.installation import Installation
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules import builds, gpus
from jaxfix.rules.builds import Build
from jaxfix.rules.causes import Cause
from jaxfix.system import binaries
from jaxfix.wording.sentences import say

_PTXAS = Check(CheckKind.PTXAS)


def check(installation: Installation, build: Build, env: Mapping[str, str], loads: Iterable[Check]) -> Check:
    """`loads` are the load checks, which show the nvJitLink in use."""
    search = files.search(installation, env)
    linker = next(filter(None, (load.facts.get("nvjitlink") for load in loads)), None)
    release: Numbers = ()
    if linker and installation.jaxlib >= builds.FIRST_WITHOUT_PTXAS:
        release = binaries.nvjitlink_provides(linker) or ()
    # Where ptxas is needed and is missing too, that is the one to report.
    if search.lacks_libdevice and (installation.jaxlib >= builds.FIRST_WITHOUT_PTXAS or search.ptxas()):
        return Check(CheckKind.LIBDEVICE).failing("XLA would find no libdevice.10.bc", Cause.LIBDEVICE_MISSING)
    if needs_ptxas(installation.jaxlib, build.major, release):
        return _ptxas(installation, build, search.ptxas())
    # With an nvJitLink that does not know the GPU, XLA quietly compiles for an older one.
    for capability in installation.capabilities:
        first = gpus.generation(capability).first_ptxas
        if release and release < numbers(first) and Cause.GPU_TOO_NEW not in installation.allow:
            detail = f"{linker} is from before CUDA {first}, which a GPU of capability {capability} needs"
            return _PTXAS.failing(detail, Cause.GPU_TOO_NEW)
    return _PTXAS.passing(f"not needed: XLA compiles with {linker or 'nvJitLink'}")


def _ptxas(installation: Installation, build: Build, path: str | None) -> Check:
    if not path:
        return _PTXAS.failing("XLA would find no ptxas", Cause.PTXAS_OLD_OR_MISSING)
    version = ptxas_version(path)
    if not version:
        return _PTXAS.failing(f"{path} does not run", Cause.PTXAS_OLD_OR_MISSING)
    ceiling = min((machine.cuda_ceiling for machine in installation.targets if machine.cuda_ceiling), default=None)
    ptxas = remark(Topic.PTXAS_IN_USE, path=path)
    found = toolkits.ptxas_objections(version, build, installation.jaxlib, installation.capabilities, ceiling, ptxas)
    passed = _PTXAS.passing(f"{version} at {path}")
    for objection in (each for each in found if each.hard):
        if objection.cause not in installation.allow:
            failed = _PTXAS.failing(say(objection.why), objection.cause)
            return failed._replace(outside_packages=_hides_a_better_one(path, installation, build))
        waived = remark(Topic.GOING_AHEAD, problem=f"{say(objection.why)}.", cause=objection.cause)
        passed = passed._replace(unproven=say(waived))
    return passed


def _hides_a_better_one(ptxas: str, installation: Installation, build: Build) -> bool:
    """Whether the wheel's or the toolkit's ptxas is there, and another copy or a variable is in its way."""
    for path in files.wheel_files(installation, build.major):
        if path.endswith("/bin/ptxas") and os.path.exists(path) and not os.path.samefile(path, ptxas):
            return True
    host = installation.host
    has_toolkit = any(kit.complete and kit.major == build.major for kit in host.toolkits)
    return has_toolkit and ptxas_on_path(host) is not None
