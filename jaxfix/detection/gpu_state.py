"""Decide from the evidence whether the GPUs can be used, and why not. Nothing here touches the machine."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.text import numbers
from jaxfix.detection.evidence import Evidence, KernelReport, LibraryReport
from jaxfix.detection.parsers import SmiError
from jaxfix.model.machine import GpuState, Machine
from jaxfix.rules.causes import Cause
from jaxfix.rules.cuda_errors import INSUFFICIENT_DRIVER, NO_DEVICE, error_of

_NVML_VERSION_MISMATCH = 18


class Verdict(NamedTuple):
    """The state of the GPUs, with the evidence for it."""

    state: GpuState
    problem: str | None = None


def judge(machine: Machine, evidence: Evidence) -> Verdict:
    """The first test that fits wins, so the surest come first."""
    libcuda = evidence.libcuda
    if libcuda.devices and not libcuda.failure:
        return Verdict(GpuState.READY)
    if evidence.libcuda_is_stub:
        return _judge_stub(evidence)
    if libcuda.init_code and evidence.libcuda_is_compat and not evidence.has_hardware:
        return Verdict(GpuState.NO_GPU, _init_failure(libcuda))  # a CUDA image, run without a GPU
    mismatch = _mismatch(evidence)
    if mismatch:
        return Verdict(GpuState.MISMATCH, mismatch)
    if libcuda.init_code == INSUFFICIENT_DRIVER:  # a driver answered, so it is neither absent nor out of reach
        return Verdict(GpuState.NOT_READY, _init_failure_with_versions(evidence))
    if libcuda.failure:
        return Verdict(GpuState.NOT_READY, libcuda.failure)
    if not libcuda.loaded:
        return _judge_without_libcuda(machine, evidence)
    return _judge_without_devices(machine, evidence)


def _judge_stub(evidence: Evidence) -> Verdict:
    problem = f"{evidence.libcuda.path or 'libcuda'} is a toolkit's link stub, not a driver"
    if evidence.has_hardware:
        return Verdict(GpuState.STUB, problem)
    return Verdict(GpuState.NO_GPU, problem)


def _mismatch(evidence: Evidence) -> str | None:
    """The evidence, if there is any, that the kernel module and the libraries come from different drivers."""
    code = evidence.libcuda.init_code
    if code and _versions_differ(evidence):
        return (
            f"the kernel module is {evidence.kernel.module}, "
            f"but {evidence.libcuda.path} is {evidence.libcuda_version} (cuInit error {code})"
        )
    error = error_of(code)
    if error and error.cause is Cause.DRIVER_LIBRARY_MISMATCH:
        return _init_failure_with_versions(evidence)
    if evidence.nvml.init_code == _NVML_VERSION_MISMATCH or evidence.smi.error is SmiError.VERSION_MISMATCH:
        clauses = ["NVML reports a driver/library version mismatch"]
        if evidence.smi.nvml_library:
            clauses.append(f"the library is {evidence.smi.nvml_library}")
        if evidence.kernel.module:
            clauses.append(f"the kernel module is {evidence.kernel.module}")
        return "; ".join(clauses)
    return None


def _versions_differ(evidence: Evidence) -> bool:
    library, module = evidence.libcuda_version, evidence.kernel.module
    if not library or not module or evidence.libcuda_is_compat:
        return False
    return numbers(library) != numbers(module)


def _judge_without_libcuda(machine: Machine, evidence: Evidence) -> Verdict:
    # nvidia-smi's own loader may reach a libcuda that this Python's does not.
    if evidence.smi.devices and not evidence.smi.lacks_libcuda:
        return Verdict(GpuState.READY)
    if not evidence.has_hardware:
        return Verdict(GpuState.NO_GPU)
    if machine.container:
        problem = "the host has an NVIDIA GPU, but this container was not given the driver's libcuda.so.1"
        return Verdict(GpuState.NOT_EXPOSED, problem)
    driver_version = evidence.kernel.module or evidence.nvml.driver_version or evidence.smi.driver
    if driver_version or not _needs_kernel_module(machine):
        reason = evidence.libcuda.load_error or "it was not found"
        return Verdict(GpuState.NO_DRIVER, f"there is an NVIDIA GPU, but the driver's libcuda does not load: {reason}")
    return _no_kernel_module(evidence.kernel)


def _judge_without_devices(machine: Machine, evidence: Evidence) -> Verdict:
    """libcuda loaded, but it failed to start or lists no GPU."""
    failure = _init_failure(evidence.libcuda)
    sees_no_gpu = evidence.libcuda.init_code == NO_DEVICE or evidence.libcuda.device_count == 0
    if not evidence.has_hardware:
        if sees_no_gpu:
            return Verdict(GpuState.NO_GPU, failure)
        return Verdict(GpuState.NOT_READY, failure)
    if evidence.managed_devices:  # so the module is loaded, and the GPU is within reach
        return Verdict(GpuState.NOT_READY, failure)
    if machine.container and not evidence.kernel.can_open_device:
        return _not_exposed(f"this container was given no device for it: {failure}")
    if machine.os == "linux" and _needs_kernel_module(machine) and not evidence.kernel.module:
        return _no_kernel_module(evidence.kernel)
    if sees_no_gpu and evidence.in_job:
        return _not_exposed(f"this job cannot reach it: {failure}")
    if sees_no_gpu and machine.container:
        return _not_exposed(f"this container cannot reach it: {failure}")
    return Verdict(GpuState.NOT_READY, failure)


def _needs_kernel_module(machine: Machine) -> bool:
    """WSL2 and Jetsons reach the GPU without the usual module."""
    return not machine.wsl and not machine.tegra


def _not_exposed(obstacle: str) -> Verdict:
    return Verdict(GpuState.NOT_EXPOSED, f"the host has an NVIDIA GPU, but {obstacle}")


def _no_kernel_module(kernel: KernelReport) -> Verdict:
    problem = "there is an NVIDIA GPU, but NVIDIA's kernel module is not loaded"
    if kernel.bound_to and kernel.bound_to[0] != "nvidia":
        problem += f"; {kernel.bound_to[0]} holds the card"
    return Verdict(GpuState.NO_DRIVER, problem)


def _init_failure(libcuda: LibraryReport) -> str:
    if not libcuda.init_code:
        if libcuda.count_error:
            return f"cuDeviceGetCount returned error {libcuda.count_error}"
        return "libcuda lists no GPU"
    failure = f"cuInit returned error {libcuda.init_code}"
    if libcuda.init_error_name:
        failure += f" ({libcuda.init_error_name})"
    error = error_of(libcuda.init_code)
    if error:
        failure += f": {error.meaning}"
    return failure


def _init_failure_with_versions(evidence: Evidence) -> str:
    clauses = [_init_failure(evidence.libcuda)]
    if evidence.libcuda.path:
        clauses.append(f"libcuda is {evidence.libcuda.path}")
    if evidence.kernel.module:
        clauses.append(f"the kernel module is {evidence.kernel.module}")
    return "; ".join(clauses)
