"""Every cause that jaxfix can name. What each means, and what to do about it, is in diagnoses.toml."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.rules import diagnoses
from jaxfix.rules.remedies import Advice, Remedy


class Cause(StrEnum):
    """The `cause` of a finding or an error. Programs read these values, so none is ever renamed."""

    VERSION_SKEW = "version-skew"
    PTXAS_OLD_OR_MISSING = "ptxas-old-or-missing"
    CUDNN_MISMATCH = "cudnn-mismatch"
    CUDA_LIBRARY_MISMATCH = "cuda-library-mismatch"
    NVIDIA_WHEEL_DRIFT = "nvidia-wheel-drift"
    WHEEL_NOT_RESOLVABLE = "wheel-not-resolvable"
    PYTHON_DEP_DRIFT = "python-dep-drift"
    DRIVER_TOO_OLD = "driver-too-old"
    SYSTEM_LIBS_SHADOW_PIP = "system-libs-shadow-pip"
    CPU_ONLY_JAXLIB = "cpu-only-jaxlib"
    AARCH64_WHEEL_GAP = "aarch64-wheel-gap"
    NON_NVIDIA_ACCELERATOR = "non-nvidia-accelerator"
    GPU_TOO_NEW = "gpu-too-new"
    FRAMEWORK_PINS_NVIDIA_WHEELS = "framework-pins-nvidia-wheels"
    GPU_NOT_EXPOSED = "gpu-not-exposed"
    NATIVE_WINDOWS = "native-windows"
    CONDA_BUILD_OR_MIX = "conda-build-or-mix"
    DRIVER_NOT_READY = "driver-not-ready"
    CPU_NO_AVX = "cpu-no-avx"
    LIBDEVICE_MISSING = "libdevice-missing"
    DUAL_CUDA_PLUGINS = "dual-cuda-plugins"
    DRIVER_LIBRARY_MISMATCH = "driver-library-mismatch"
    GPU_MEMORY_EXHAUSTED = "gpu-memory-exhausted"
    MACOS = "macos"
    GPU_TOO_OLD = "gpu-too-old"
    ENV_HIDES_GPU = "env-hides-gpu"
    NVIDIA_WHEEL_FILE_COLLISION = "nvidia-wheel-file-collision"
    GLIBC_TOO_OLD = "glibc-too-old"
    JAX_NOT_INSTALLED = "jax-not-installed"
    DAMAGED_INSTALL = "damaged-install"
    STALE_JAX_SHADOWS = "stale-jax-shadows"
    STALE_KERNEL = "stale-kernel"
    INTERRUPTED_INSTALL = "interrupted-install"
    SMOKE_TEST_FAILED = "smoke-test-failed"
    LIBRARY_FAILED = "library-failed"
    NCCL_FAILURE = "nccl-failure"
    BAD_XLA_FLAGS = "bad-xla-flags"
    DISK_FULL = "disk-full"
    MISSING_SYSTEM_LIBRARY = "missing-system-library"
    MISSING_PACKAGE = "missing-package"
    NATIVE_CRASH = "native-crash"
    NOT_AN_INSTALL_FAULT = "not-an-install-fault"
    HARMLESS_WARNING = "harmless-warning"
    # Failures of jaxfix's own work. Doctor never finds these, so they have no explanation.
    BAD_INPUT = "bad-input"
    EXTERNALLY_MANAGED = "externally-managed"
    DOWNLOAD_FAILED = "download-failed"
    PIP_FAILED = "pip-failed"
    PROGRAM_FAILED = "program-failed"
    FILE_SYSTEM = "file-system"
    ENVIRONMENT_BUSY = "environment-busy"
    INTERRUPTED = "interrupted"
    INTERNAL_ERROR = "internal-error"


class Explanation(NamedTuple):
    """What a cause means, and the advice to give where nothing more is known."""

    summary: str
    advice: Advice
    outside_packages: bool  # reinstalling cannot help, so a failed smoke test is no reason to roll back

    @property
    def remedy(self) -> Remedy:
        return self.advice.remedy()


@lru_cache(maxsize=None)
def explanations() -> dict[Cause, Explanation]:
    found = {}
    for slug, row in diagnoses.document()["cause"].items():
        advice = diagnoses.advice_in(row)
        assert advice
        found[Cause(slug)] = Explanation(row["summary"], advice, row.get("outside-packages", False))
    return found
