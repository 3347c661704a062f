"""Collect what each source says about the driver. `driver` weighs it."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from jaxfix.detect import children, host, parsers
from jaxfix.detect.children import Answer
from jaxfix.detect.parsers import Device, Smi
from jaxfix.detect.search import Loader, programs
from jaxfix.model.machine import Machine
from jaxfix.system import process
from jaxfix.system.files import list_folder

_SMI_COLUMNS = ("name", "driver_version", "memory.total", "memory.free", "uuid", "compute_cap")
_WSL_FOLDER = "/usr/lib/wsl/lib"
# Where WSL2, GKE, Singularity, NixOS and Jetsons keep the driver.
_DRIVER_FOLDERS = (
    _WSL_FOLDER,
    "/usr/local/nvidia/lib64",
    "/.singularity.d/libs",
    "/run/opengl-driver/lib",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
)


class Evidence(NamedTuple):
    cuda: Answer = Answer()
    nvml: Answer = Answer()
    smi: Smi = Smi()
    smi_failure: str | None = None
    module: str | None = None  # the version of the loaded kernel module
    module_source: str = "/proc/driver/nvidia/version"
    models: tuple[Device, ...] = ()  # the GPUs that the kernel module lists
    hardware: bool = False  # a sign of an NVIDIA GPU that does not depend on a library
    bound_to: tuple[str, ...] = ()  # the kernel drivers that hold those GPUs
    device_files: bool = False  # this process may open the GPU's device files
    in_job: bool = False
    visible: str | None = None  # CUDA_VISIBLE_DEVICES


def devices(answer: Answer) -> tuple[Device, ...]:
    return tuple(
        Device(
            answer.text(f"{index}.name").strip() or None,
            parsers.version(answer.text(f"{index}.capability")),
            answer.number(f"{index}.total"),
            answer.number(f"{index}.free"),
            parsers.uuid(answer.text(f"{index}.uuid")),
        )
        for index in (
            key.partition(".")[0] for key, code in answer.facts.items() if key.endswith(".status") and code == "0"
        )
    )


def collect(machine: Machine, loader: Loader, pci: list[host.PciDevice]) -> Evidence:
    if machine.os == "macos":
        return Evidence()
    found = _from_kernel(machine, loader.root, pci) if machine.os == "linux" else Evidence()
    if machine.os == "windows":
        jobs = [("cuda", _windows_files("nvcuda.dll")), ("nvml", _windows_files("nvml.dll"))]
    else:
        sonames = (("cuda", "libcuda.so.1"), ("nvml", "libnvidia-ml.so.1"))
        jobs = [(job, _linux_files(soname, loader, found.hardware)) for job, soname in sonames]
    cuda, nvml = process.in_parallel(_ask, jobs) if any(files for _, files in jobs) else (Answer(), Answer())
    found = found._replace(cuda=cuda, nvml=nvml, in_job=host.in_job(), visible=os.environ.get("CUDA_VISIBLE_DEVICES"))
    # nvidia-smi is a front end to NVML: it knows no more, and would hang as well.
    if nvml.timed_out or (nvml.text("version") and devices(nvml)):
        return found
    tools = _windows_files("nvidia-smi.exe") if machine.os == "windows" else []
    tools += programs("nvidia-smi.exe" if machine.os == "windows" else "nvidia-smi")
    tools += filter(os.path.isfile, [f"{loader.root}{_WSL_FOLDER}/nvidia-smi"])
    if not tools:
        return found
    smi, failure = _ask_smi(tools[0])
    return found._replace(smi=smi, smi_failure=failure)


def _from_kernel(machine: Machine, root: str, pci: list[host.PciDevice]) -> Evidence:
    found = Evidence(module=parsers.kernel_module(host.head(f"{root}/proc/driver/nvidia/version")))
    if not found.module:
        source = "/sys/module/nvidia/version"
        found = Evidence(module=parsers.version(host.head(root + source)), module_source=source)
    folder = f"{root}/proc/driver/nvidia/gpus"
    models = [Device(parsers.gpu_model(host.head(f"{folder}/{name}/information"))) for name in list_folder(folder)]
    cards = [device for device in pci if device.is_nvidia_gpu]
    nodes = [f"{root}/dev/{name}" for name in list_folder(f"{root}/dev") if name[:6] == "nvidia" and name[6:].isdigit()]
    through_wsl = machine.wsl and os.path.exists(f"{root}{_WSL_FOLDER}/libcuda.so.1")
    return found._replace(
        models=tuple(models),
        hardware=bool(cards or models or nodes or through_wsl or machine.tegra),
        bound_to=tuple(card.driver for card in cards if card.driver),
        device_files=any(os.access(node, os.R_OK | os.W_OK) for node in [*nodes, f"{root}/dev/dxg"]),
    )


def _linux_files(soname: str, loader: Loader, hardware: bool) -> list[str]:
    """What the probe should try to load. Nothing, where the library cannot exist: that saves starting a process."""
    elsewhere = [path for folder in _DRIVER_FOLDERS if os.path.isfile(path := f"{loader.root}{folder}/{soname}")]
    in_reach = loader.find(soname) or loader.preloaded or os.path.exists(f"{sys.base_prefix}/lib/{soname}")
    return [soname, *elsewhere] if hardware or in_reach or elsewhere else []


def _windows_files(name: str) -> list[str]:
    folders = (
        os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32"),
        os.path.join(os.environ.get("PROGRAMFILES", r"C:\Program Files"), "NVIDIA Corporation", "NVSMI"),
    )
    return [path for folder in folders if os.path.isfile(path := os.path.join(folder, name))]


def _ask(job: tuple[str, list[str]]) -> Answer:
    # Without the variable libcuda lists every GPU, in the order to which the variable's indexes refer.
    return children.ask(job[0], *job[1], CUDA_VISIBLE_DEVICES=None) if job[1] else Answer()


def _ask_smi(tool: str) -> tuple[Smi, str | None]:
    def query(columns: tuple[str, ...]) -> process.Finished:
        return children.run(tool, *([f"--query-gpu={','.join(columns)}", "--format=csv"] if columns else []))

    shown, queried = process.in_parallel(query, [(), _SMI_COLUMNS])
    table = parsers.smi(shown.out + shown.err)
    rows = parsers.smi_query(queried.out + queried.err, _SMI_COLUMNS)
    if rows.error == "unknown-field":  # compute_cap came with driver 510
        rows = parsers.smi_query(query(_SMI_COLUMNS[:-1]).out, _SMI_COLUMNS[:-1])
    smi = table._replace(driver=rows.driver or table.driver, devices=rows.devices or table.devices)
    if smi.devices or (shown.code == 0 and not smi.error):
        return smi, None
    complaint = (shown.out + shown.err).strip().partition("\n")[0][:200] if smi.error else ""
    return smi, f"nvidia-smi says: {complaint.rstrip('. ')}" if complaint else f"nvidia-smi {shown.ending}"
