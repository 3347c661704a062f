"""Judge the libraries that loaded against the build."""

from __future__ import annotations

from jaxfix.backends.cuda import gpu_code, toolkits
from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model.installation import Installation
from jaxfix.model.verification import Check
from jaxfix.rules import builds, cuda, libraries
from jaxfix.rules.builds import Build
from jaxfix.wording.sentences import say

# In the order of JAX's own start-up check, since the first library to need nvJitLink decides which copy loads.
_LIBRARIES = ("cudart", "cudnn", "cufft", "cupti", "cublas", "cusparse", "cusolver")


def sonames(installation: Installation, build: Build) -> dict[str, tuple[str, str | None]]:
    """The libraries to load, each with the stem of its file name and its soname if that is known."""
    wanted = list(_LIBRARIES)
    if installation.several_gpus and installation.jaxlib >= libraries.FIRST_WITH_NCCL_WHEEL:
        wanted.append("nccl")
    found = {}
    for library in wanted:
        soname = build.soname(library)
        # A library whose soname is unknown can be checked only through JAX's own module.
        if soname or installation.jaxlib >= builds.FIRST_WITH_VERSIONS:
            found[library] = cuda.SONAMES[library][0], soname
    return found


def judged(check: Check, installation: Installation, build: Build) -> Check:
    """A load check as the probe left it, with its verdict on the copy that loaded."""
    library, facts = check.argument, check.facts
    title, cause = cuda.TITLES[library], cuda.mismatch_cause(library)
    if not check.passed:
        return check.failing(f"{title} does not load: {check.detail}", cause)
    version: Numbers = ()
    if "version" in facts:
        version = cuda.decode_version(library, facts["version"])
    described = " ".join(filter(None, (title, dotted(version), f"at {facts['path']}")))
    if library == "cudnn":
        problem = _cudnn_problem(check, version, described, installation, build)
    else:
        problem = _age_problem(library, version, described, build)
    if problem:
        return check.failing(problem, cause)
    return gpu_code.of_library(check.passing(described), installation)


def _cudnn_problem(
    check: Check, version: Numbers, described: str, installation: Installation, build: Build
) -> str | None:
    facts = check.facts
    if "built" in facts:  # the binary's own word outranks our table
        build = build._replace(cudnn=dotted(cuda.decode_version("cudnn", facts["built"])[:2]))
    for objection in toolkits.cudnn_objections(dotted(version), build, installation.jaxlib, (), facts["path"]):
        return f"This JAX cannot use its cuDNN: {say(objection.why)}"
    made_for = cuda.decode_version("cudart", facts["cuda"])[0]
    if made_for != build.major:
        return f"{described} is for CUDA {made_for}, not {build.major}"
    return None


def _age_problem(library: str, version: Numbers, described: str, build: Build) -> str | None:
    oldest: Numbers = ()
    if library == "cudart":
        oldest = build.oldest_cuda
    elif build.major >= 12 and library != "cupti":  # before CUDA 13, CUPTI's number is a mere counter
        oldest = numbers(libraries.floors(build.min_cuda).get(library, ""))[:2]
    if version and version[:2] < oldest:
        return f"{described} is older than the {dotted(oldest)} needed"
    return None
