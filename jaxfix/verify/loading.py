"""Judge the libraries that loaded, and the ptxas that would run, against the build and the target GPUs."""

from __future__ import annotations

import glob
import os
from typing import Iterable, Mapping

from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.detect.children import ptxas_version
from jaxfix.planner import shadows, toolkits
from jaxfix.rules import builds, cuda, gpus, libraries
from jaxfix.rules.builds import Build
from jaxfix.system import binaries
from jaxfix.verify import lookup
from jaxfix.verify.records import Check, Subject

# In the order of JAX's own start-up check, since the first library to need nvJitLink decides which copy loads.
_LIBRARIES = ("cudart", "cudnn", "cufft", "cupti", "cublas", "cusparse", "cusolver")


def sonames(subject: Subject, build: Build) -> dict[str, tuple[str, str | None]]:
    wanted = [*_LIBRARIES, *["nccl"] * (subject.several_gpus and subject.jaxlib >= libraries.FIRST_WITH_NCCL_WHEEL)]
    found = {}
    for library in wanted:
        stem, suffixes = cuda.SONAMES[library]
        suffix = build.cudnn.partition(".")[0] if library == "cudnn" else suffixes.get(build.major)
        if library == "cusolver" and build.major == 11 and build.built_cuda != "11.0":
            suffix = "11"
        # A library whose soname is unknown can be checked only through JAX's own module.
        if suffix or subject.jaxlib >= builds.FIRST_WITH_VERSIONS:
            found[library] = stem, suffix and f"{stem}.so.{suffix}"
    return found


def decode(library: str, code: int) -> Numbers:
    """Each library packs its version into a number in its own way."""
    if library == "cudart":
        return code // 1000, code % 1000 // 10
    if library == "cupti" and code < 1000:
        return (code,)
    unit = 10000 if code >= 90000 else 1000
    return code // unit, code % unit // 100, code % 100


def judged(check: Check, subject: Subject, build: Build) -> Check:
    library = check.name.partition(" ")[2]
    title = cuda.TITLES[library]
    cause = toolkits.CUDNN if library == "cudnn" else toolkits.LIBRARIES
    if not check.passed:
        return check._replace(detail=f"{title} does not load: {check.detail}", cause=cause)
    facts = check.facts
    version = decode(library, facts["version"]) if "version" in facts else ()
    described = " ".join(filter(None, (title, dotted(version), f"at {facts['path']}")))
    if library == "cudnn":
        wanted = build._replace(cudnn=dotted(decode(library, facts["built"])[:2])) if "built" in facts else build
        for objection in toolkits.cudnn_objections(dotted(version), wanted, subject.jaxlib, (), facts["path"]):
            return Check(check.name, False, f"This JAX cannot use its cuDNN: {objection.text}", cause)
        if facts["cuda"] // 1000 != build.major:
            return Check(
                check.name, False, f"{described} is for CUDA {facts['cuda'] // 1000}, not {build.major}", cause
            )
    elif version and version[:2] < _oldest(library, build):
        return Check(
            check.name, False, f"{described} is older than the {dotted(_oldest(library, build))} needed", cause
        )
    # cuFFT and CUPTI keep their kernels in a form that cannot be read.
    if library in ("cufft", "cupti") or not facts["path"]:
        return check._replace(detail=described)
    return _holds_code(check._replace(detail=described), [facts["path"], *facts.get("parts", ())], subject)


def _oldest(library: str, build: Build) -> Numbers:
    if library == "cudart":
        return numbers(build.tolerated_cuda or build.min_cuda)
    return (
        numbers(libraries.floors(build.min_cuda).get(library, ""))[:2]
        if build.major == 12 and library != "cupti"
        else ()
    )


def _holds_code(check: Check, paths: Iterable[str], subject: Subject) -> Check:
    for path in paths:
        machine_code, ptx = binaries.gpu_code(path)
        for capability in subject.capabilities if machine_code else ():
            if not gpus.has_code_for(capability, machine_code, ptx):
                detail = f"{check.detail} has no code for a GPU of capability {capability}: {os.path.basename(path)} "
                detail += f"covers {dotted(min(machine_code))} to {dotted(max(machine_code))}"
                return Check(
                    check.name,
                    False,
                    detail,
                    "gpu-too-old" if numbers(capability) < max(machine_code) else "gpu-too-new",
                )
    return check


def own_kernels(subject: Subject, build: Build) -> Check:
    """JAX's own precompiled kernels. A CPU wheel under a CUDA name has none."""
    site = glob.escape(os.path.dirname(subject.environment.dists["jaxlib"].info))
    patterns = [f"jax_cuda{build.major}_plugin/_prng*.so"]
    if build.kind != builds.PLUGIN:
        patterns = ["jaxlib/cuda/*prng*.so", "jaxlib/*cuda_prng*.so"]
    paths = [path for pattern in patterns for path in glob.glob(os.path.join(site, pattern))]
    if not paths:
        return Check("kernels", False, "The installed build holds no CUDA kernels", "damaged-install")
    return _holds_code(Check("kernels", True, f"JAX's CUDA {build.major} build"), paths, subject)


def compiler(subject: Subject, build: Build, env: Mapping[str, str], checks: Iterable[Check]) -> Check:
    """What would turn PTX into machine code, and whether it can for the target GPUs."""
    lacks_libdevice = subject.jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE and not lookup.finds_libdevice(subject, env)
    if lacks_libdevice and (lookup.ptxas(subject, env) or subject.jaxlib >= builds.FIRST_WITHOUT_PTXAS):
        return Check("libdevice", False, "XLA would find no libdevice.10.bc", "libdevice-missing")
    linker = next((check.facts.get("nvjitlink") for check in checks if check.facts.get("nvjitlink")), None)
    version = binaries.nvjitlink_provides(linker) if linker else None
    if subject.jaxlib < builds.FIRST_WITHOUT_PTXAS or (build.major == 12 and (version or ()) < builds.NEW_PTXAS):
        return _ptxas(subject, build, env)
    # With an nvJitLink that does not know the GPU, XLA quietly compiles for an older one.
    for capability in subject.capabilities if version else ():
        first = gpus.generation(capability).first_ptxas
        if (version or ()) < numbers(first):
            detail = f"{linker} is from before CUDA {first}, which a GPU of capability {capability} needs"
            return Check("ptxas", False, detail, "gpu-too-new")
    return Check("ptxas", True, f"not needed: XLA compiles with {linker or 'nvJitLink'}")


def _ptxas(subject: Subject, build: Build, env: Mapping[str, str]) -> Check:
    path = lookup.ptxas(subject, env)
    version = path and ptxas_version(path)
    if not path or not version:
        return Check("ptxas", False, f"{path} does not run" if path else "XLA would find no ptxas", toolkits.PTXAS)
    ceiling = min(filter(None, (m.cuda_ceiling for m in subject.targets)), default=None)
    found = toolkits.ptxas_objections(
        version, build, subject.jaxlib, subject.capabilities, ceiling, f"XLA would use {path}. It"
    )
    for objection in found:
        if objection.hard:
            # With the right wheel installed, another copy or a variable is in the way.
            wheel = [file for file in lookup.wheel_files(subject, build.major) if file.endswith("/bin/ptxas")]
            on_path = shadows.ptxas_on_path(subject.host)
            local = any(kit.complete and numbers(kit.cuda or "")[0] == build.major for kit in subject.host.toolkits)
            shadowed = (wheel and os.path.exists(wheel[0]) and not os.path.samefile(wheel[0], path)) or (
                local and on_path
            )
            return Check("ptxas", False, objection.text, toolkits.PTXAS, outside_packages=bool(shadowed))
    return Check("ptxas", True, f"{version} at {path}")
