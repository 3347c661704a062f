"""Look at what lies outside the packages: the driver, the GPUs and the variables."""

from __future__ import annotations

import os
from typing import Iterator

from jaxfix.doctor.packages import SUSPECT, found
from jaxfix.model.findings import Finding, Severity
from jaxfix.model.machine import GpuState
from jaxfix.planner.target import DEAD_DRIVER, unserved_jetson
from jaxfix.verify.records import Subject
from jaxfix.verify.smoke import gpu_is_present

_TOO_LITTLE_MIB = 600  # a CUDA context and cuDNN's handle alone take about this much


def look(subject: Subject) -> Iterator[Finding]:
    host, build, dists = subject.host, subject.build, subject.environment.dists
    present = gpu_is_present(subject)
    if host.avx is False and host.arch == "x86_64":
        yield found("cpu-no-avx", "The CPU's flags do not include avx")
    if host.gpu_state in DEAD_DRIVER and not subject.declared and not subject.cpu:
        severity = Severity.FAULT if present or build else Severity.WARNING
        yield found(DEAD_DRIVER[host.gpu_state], host.gpu_problem or f"The GPU's state is {host.gpu_state}", severity)
    elif build and not present and not subject.declared:
        place = " in this container" if host.container else " on this login node" if host.login_node else ""
        yield found("gpu-not-exposed", f"A CUDA build is installed, and no GPU is visible{place}", Severity.WARNING)
    if host.gpu_state == GpuState.HIDDEN:
        yield found("env-hides-gpu", f"CUDA_VISIBLE_DEVICES={os.environ.get('CUDA_VISIBLE_DEVICES', '')!r}")
    for name in ("JAX_PLATFORMS", "JAX_PLATFORM_NAME"):
        value = os.environ.get(name, "")
        first = value.split(",")[0].strip()
        if first == "gpu" or (first and first != "cuda" and build and present) or (first == "cuda" and not build):
            yield found("env-hides-gpu", f"{name}={value!r}", Severity.FAULT if first == "cpu" else SUSPECT)
    for gpu in host.gpus_in_use if build else ():
        if gpu.memory_free_mib is not None and gpu.memory_free_mib < _TOO_LITTLE_MIB:
            yield found("gpu-memory-exhausted", f"{gpu.name} has {gpu.memory_free_mib} MiB free")
    if host.other_accelerator and not host.gpus and not any("rocm" in name or name == "libtpu" for name in dists):
        yield found(
            "non-nvidia-accelerator", f"This machine has a {host.other_accelerator.upper()} device", Severity.WARNING
        )
    if unserved_jetson(host):
        yield found("aarch64-wheel-gap", f"This is a Jetson (L4T {host.tegra})", SUSPECT if build else Severity.WARNING)
    elif host.gpus and host.os == "windows" and not subject.cpu:
        yield found("native-windows", f"{host.gpus[0].name} is present, and this is native Windows")
    elif host.gpu_in_sight and not build and "jaxlib" in dists and not subject.cpu:
        cause = "conda-build-or-mix" if dists["jaxlib"].conda else "cpu-only-jaxlib"
        yield found(cause, f"A GPU is present, and {dists['jaxlib']} has no CUDA plugin beside it")
