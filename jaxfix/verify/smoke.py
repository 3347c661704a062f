"""The smoke test: choose the highest level that this machine allows, and run its checks."""

from __future__ import annotations

import os

from jaxfix.base.text import listed
from jaxfix.model import names
from jaxfix.model.machine import GpuState
from jaxfix.planner.limits import driver_objection
from jaxfix.rules import builds
from jaxfix.rules.builds import Build
from jaxfix.system import process
from jaxfix.verify import child, loading
from jaxfix.verify.records import COMPILE, CPU, GPU, LOAD, Check, Subject, Verification

_OPERATIONS = ("import", "devices", "jit", "matmul", "random", "convolution", "fft", "solve", "scipy", "collective")
# Settings that reject ordinary code, or skip the compiler, say nothing about the install.
_STRICTNESS = (
    *(f"JAX_TRANSFER_GUARD{way}" for way in ("", "_HOST_TO_DEVICE", "_DEVICE_TO_HOST", "_DEVICE_TO_DEVICE")),
    *("JAX_LEGACY_PRNG_KEY", "JAX_NUMPY_RANK_PROMOTION", "JAX_NUMPY_DTYPE_PROMOTION", "JAX_NO_TRACING"),
    *("JAX_DISABLE_JIT", "JAX_COMPILATION_CACHE_DIR"),
)
_DEVICE_FILES = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/dxg")
_ON_THE_GPU = "On the GPU machine, run `jaxfix verify --require-gpu`."


def gpu_is_present(subject: Subject) -> bool:
    """A broken driver is still a GPU that must pass, unless the target was declared or this is an image build."""
    host = subject.host
    broken = host.gpu_state not in (GpuState.NO_GPU, GpuState.NOT_EXPOSED) and not (host.container and not host.driver)
    return host.gpu_in_sight or (broken and not subject.declared)


def run(subject: Subject, require_gpu: bool = False) -> Verification:
    build = subject.build
    if build and gpu_is_present(subject):
        result = _on_gpu(subject, build, require_gpu)
    elif build:
        result = _without_gpu(subject, build)
    else:
        # Another vendor's plugin is not ours to test.
        vendor = any(map(names.is_vendor_plugin, subject.environment.dists))
        checks, log = _child(subject, list(_OPERATIONS), CPU, **({"JAX_PLATFORMS": "cpu"} if vendor else {}))
        result = Verification(CPU, tuple(checks), log=log)
    unmet = []
    if not build and (require_gpu or subject.declared):
        unmet.append(Check("build", False, "A GPU build is wanted, and none is installed", "cpu-only-jaxlib"))
    elif build and subject.major not in (None, build.major):
        detail = f"CUDA {subject.major} is wanted, and the installed build is for CUDA {build.major}"
        unmet.append(Check("build", False, detail, "cuda-library-mismatch"))
    for machine in subject.targets if build else ():
        # A pass on this GPU has already spoken for this driver.
        too_old = build and machine.driver != subject.host.driver and driver_objection(build, machine)
        if too_old and too_old.cause not in subject.allow:
            unmet.append(Check("driver", False, too_old.text, too_old.cause))
    if require_gpu and not gpu_is_present(subject):
        unmet.append(Check("gpu", False, "--require-gpu was given, and no GPU is visible here", "gpu-not-exposed"))
    return result._replace(checks=(*result.checks, *unmet))


def _child(subject: Subject, checks: list[str], platform: str, **variables: str | None) -> tuple[list[Check], str]:
    build = subject.build
    job = {
        "platform": platform,
        "major": build and build.major,
        "sonames": build and loading.sonames(subject, build),
        "wheels": subject.jaxlib >= builds.FIRST_WITH_PIP_LIBRARIES,
    }
    env = process.environment(**dict.fromkeys(_STRICTNESS), XLA_PYTHON_CLIENT_PREALLOCATE="false", **variables)
    return child.run(subject.environment.executable, checks, job, env)


def _libraries(subject: Subject, build: Build, before: list[str], after: list[str]) -> tuple[list[Check], str]:
    wanted = [*before, *(f"load {library}" for library in loading.sonames(subject, build)), *after]
    # The start-up check calls the driver, which is not what is being tested here.
    checks, log = _child(subject, wanted, CPU, JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1", JAX_PLATFORMS="cpu")
    checks = [loading.judged(check, subject, build) if check.name[:5] == "load " else check for check in checks]
    if any(check.name[:5] == "load " for check in checks):
        at = next((i for i, check in enumerate(checks) if check.name in after), len(checks))
        checks[at:at] = loading.own_kernels(subject, build), loading.compiler(subject, build, os.environ, checks)
    return checks, log


def _on_gpu(subject: Subject, build: Build, require_gpu: bool) -> Verification:
    checks, log = _child(subject, list(_OPERATIONS), GPU)
    if checks[-1].name == "devices" and not any(map(os.path.exists, _DEVICE_FILES)):
        hint = f"JAX does not try CUDA where there is no {listed(_DEVICE_FILES, 'or')}"
        checks[-1] = checks[-1]._replace(detail=f"{hint}. {checks[-1].detail}")
    here = {gpu.compute_capability for gpu in subject.host.gpus_in_use}
    absent = [capability for capability in subject.capabilities if capability not in here]
    gaps = [f"Nothing has run on a GPU of capability {listed(absent)}. {_ON_THE_GPU}"] if absent else []
    # The GPU's own errors mislead, and a GPU that is elsewhere can be checked no other way.
    if checks[0].passed and (absent or not all(check.passed for check in checks)):
        compiles = [f"compile {cc}" for cc in absent if subject.jaxlib >= builds.FIRST_WITH_COMPILE]
        checks += _libraries(subject, build, ["import"], compiles)[0][1:]
    tested = next((check.facts["devices"] for check in checks if "devices" in check.facts), None)
    visible = len(subject.host.gpus_in_use)
    if tested and len(tested) < visible:
        gaps.append(f"JAX uses {len(tested)} of the {visible} GPUs that the driver lists.")
        narrowed = "MIG" in os.environ.get("CUDA_VISIBLE_DEVICES", "") or "JAX_CUDA_VISIBLE_DEVICES" in os.environ
        if require_gpu and not narrowed and subject.host.sources.get("gpus") == "libcuda":
            checks.append(Check("every gpu", False, gaps[-1]))
    elif tested and len(tested) > 1 and all(check.name != "collective" for check in checks):
        gaps.append("No collective was tried, since no two GPUs are alike.")
    return Verification(GPU, tuple(checks), log=log, unproven=" ".join(gaps) or None)


def _without_gpu(subject: Subject, build: Build) -> Verification:
    capabilities = subject.capabilities if subject.jaxlib >= builds.FIRST_WITH_COMPILE else ()
    checks, log = _libraries(subject, build, list(_OPERATIONS), [f"compile {cc}" for cc in capabilities])
    if capabilities:
        unproven = (
            f"Kernels compiled for capability {listed(capabilities)}, but nothing has run on a GPU or met a driver."
        )
    elif subject.capabilities:
        unproven = "This jax cannot compile for an absent GPU, and nothing has run on a GPU or met a driver."
    else:
        unproven = "The target GPU is unknown (give --gpu), and nothing has run on a GPU or met a driver."
    return Verification(COMPILE if capabilities else LOAD, tuple(checks), log=log, unproven=f"{unproven} {_ON_THE_GPU}")
