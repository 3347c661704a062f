"""Collect what each source says about the driver. `driver` and `gpu_state` weigh it."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from jaxfix.base.text import numbers
from jaxfix.detection import children, host, nvidia_smi, parsers
from jaxfix.detection.libraries import suffix_of
from jaxfix.detection.parsers import Device, Smi
from jaxfix.detection.search import Loader, programs
from jaxfix.model.machine import Machine
from jaxfix.rules.cuda import DRIVER_FOLDERS
from jaxfix.rules.cuda_errors import STUB_LIBRARY
from jaxfix.system import process
from jaxfix.system.files import list_folder

_PROC_VERSION = "/proc/driver/nvidia/version"
_SYS_VERSION = "/sys/module/nvidia/version"
PROC_GPUS = "/proc/driver/nvidia/gpus"
_WSL_FOLDER = "/usr/lib/wsl/lib"


class LibraryReport(NamedTuple):
    """What one of the driver's two libraries, libcuda or NVML, said when a child process loaded it."""

    loaded: str = ""  # the name or path by which it loaded; empty if it did not
    load_error: str = ""  # why the first choice did not load, even if a later one did
    path: str = ""  # the real file; libcuda only
    driver_version: str | None = None  # NVML only
    cuda: str | None = None  # the newest CUDA that the driver runs
    init_code: int | None = None  # from cuInit or nvmlInit: 0 is success, and None that it never returned
    init_error_name: str = ""
    device_count: int | None = None
    count_error: int | None = None
    devices: tuple[Device, ...] = ()
    failure: str | None = None  # how the child hung or crashed
    timed_out: bool = False


class KernelReport(NamedTuple):
    """What Linux shows of NVIDIA's hardware and kernel module, with no library loaded."""

    module: str | None = None  # the version of the loaded kernel module
    module_source: str = _PROC_VERSION
    devices: tuple[Device, ...] = ()  # the GPUs that the module lists
    has_hardware: bool = False
    bound_to: tuple[str, ...] = ()  # the kernel drivers that hold the cards
    can_open_device: bool = False  # this process may open a GPU's device file


class Evidence(NamedTuple):
    """Everything that was seen of the driver, source by source. The sources may disagree."""

    libcuda: LibraryReport = LibraryReport()
    nvml: LibraryReport = LibraryReport()
    smi: Smi = Smi()
    kernel: KernelReport = KernelReport()
    in_job: bool = False
    visible_devices: str | None = None  # CUDA_VISIBLE_DEVICES

    @property
    def managed_devices(self) -> tuple[Device, ...]:
        """The GPUs that NVIDIA's management tools list. They work even where CUDA does not."""
        return self.nvml.devices or self.smi.devices

    @property
    def has_hardware(self) -> bool:
        return self.kernel.has_hardware or bool(self.managed_devices)

    @property
    def libcuda_version(self) -> str | None:
        """From a name such as libcuda.so.550.54.14. On WSL2 and Jetsons it is libcuda.so.1.1, which says nothing."""
        version = parsers.version(suffix_of(self.libcuda.path))
        if version and numbers(version) > (100,):
            return version
        return None

    @property
    def libcuda_is_compat(self) -> bool:
        """Whether it comes from the forward-compatibility package, which is meant to be newer than the module."""
        return self._libcuda_lies_in("compat")

    @property
    def libcuda_is_stub(self) -> bool:
        if self.libcuda.init_code == STUB_LIBRARY:
            return True
        return bool(self.libcuda.init_code) and self._libcuda_lies_in("stubs")  # old stubs return -1

    def _libcuda_lies_in(self, folder: str) -> bool:
        return any(part == folder or part.startswith(f"cuda-{folder}") for part in self.libcuda.path.split("/"))


def collect(machine: Machine, loader: Loader, pci: list[host.PciDevice]) -> Evidence:
    if machine.os == "macos":
        return Evidence()
    if machine.os == "windows":
        kernel = KernelReport()
        cuda_files = _windows_files("nvcuda.dll")
        nvml_files = _windows_files("nvml.dll")
    else:
        kernel = _read_kernel(machine, loader.root, pci)
        cuda_files = _linux_files("libcuda.so.1", loader, kernel)
        nvml_files = _linux_files("libnvidia-ml.so.1", loader, kernel)

    libcuda = nvml = LibraryReport()
    if cuda_files or nvml_files:
        libcuda, nvml = process.in_parallel(lambda job: _ask(*job), [("cuda", cuda_files), ("nvml", nvml_files)])
    visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible_devices and libcuda.loaded and not _selects_plainly(visible_devices, libcuda):
        selected = _ask("cuda", cuda_files, visible_devices)
        if selected.devices and not selected.failure:
            libcuda, visible_devices = selected, None  # these are all in use
    return Evidence(
        libcuda=libcuda,
        nvml=nvml,
        smi=_ask_smi_if_useful(machine, loader.root, nvml),
        kernel=kernel,
        in_job=host.in_job(),
        visible_devices=visible_devices,
    )


def _selects_plainly(visible_devices: str, libcuda: LibraryReport) -> bool:
    """Otherwise ask the driver: beside MIG it lists some GPUs only when they are named, and one may be dead."""
    has_mig = "MIG-" in visible_devices or any(" MIG " in (device.name or "") for device in libcuda.devices)
    selected = parsers.visible_devices(visible_devices, libcuda.devices)
    return not has_mig and not libcuda.failure and len(selected) == len(visible_devices.split(","))


def as_programs_see(driver_folder: str | None) -> tuple[Device, ...]:
    """The GPUs in the order in which a program gets them."""
    files = ["libcuda.so.1", *([f"{driver_folder}/libcuda.so.1"] if driver_folder else ())]
    return _ask("cuda", files, os.environ.get("CUDA_VISIBLE_DEVICES")).devices


def _read_kernel(machine: Machine, root: str, pci: list[host.PciDevice]) -> KernelReport:
    module_source = _PROC_VERSION
    module = parsers.kernel_module(host.head(root + module_source))
    if not module:
        module_source = _SYS_VERSION
        module = parsers.version(host.head(root + module_source))

    devices = []
    for address in list_folder(root + PROC_GPUS):
        information = host.head(f"{root}{PROC_GPUS}/{address}/information")
        devices.append(Device(parsers.gpu_model(information)))
    cards = [device for device in pci if device.is_nvidia_gpu]
    device_files = [f"{root}/dev/{name}" for name in list_folder(f"{root}/dev") if re.fullmatch(r"nvidia\d+", name)]
    through_wsl = machine.wsl and os.path.exists(f"{root}{_WSL_FOLDER}/libcuda.so.1")
    return KernelReport(
        module=module,
        module_source=module_source,
        devices=tuple(devices),
        has_hardware=bool(cards or devices or device_files or through_wsl or machine.tegra),
        bound_to=tuple(card.driver for card in cards if card.driver),
        can_open_device=any(os.access(path, os.R_OK | os.W_OK) for path in [*device_files, f"{root}/dev/dxg"]),
    )


def _linux_files(soname: str, loader: Loader, kernel: KernelReport) -> list[str]:
    """What the probe should try to load. Nothing, where the library cannot exist: that saves starting a process."""
    off_path = _existing([f"{loader.root}{folder}/{soname}" for folder in DRIVER_FOLDERS])
    may_load = loader.find(soname) or loader.preloaded or os.path.exists(f"{sys.base_prefix}/lib/{soname}")
    if kernel.has_hardware or may_load or off_path:
        return [soname, *off_path]
    return []


def _windows_files(name: str) -> list[str]:
    folders = (
        os.path.join(os.environ.get("SYSTEMROOT", r"C:\Windows"), "System32"),
        os.path.join(os.environ.get("PROGRAMFILES", r"C:\Program Files"), "NVIDIA Corporation", "NVSMI"),
    )
    return _existing([os.path.join(folder, name) for folder in folders])


def _existing(paths: list[str]) -> list[str]:
    return [path for path in paths if os.path.isfile(path)]


def _ask(job: str, files: list[str], visible_devices: str | None = None) -> LibraryReport:
    """Load the first of the files that will. Without `visible_devices`, libcuda lists every GPU, by its index."""
    if not files:
        return LibraryReport()
    answer = children.ask(job, *files, usual=children.DRIVER_TIMEOUT, CUDA_VISIBLE_DEVICES=visible_devices)
    return LibraryReport(
        loaded=answer.text("loaded"),
        load_error=answer.text("load_error"),
        path=answer.text("path"),
        driver_version=parsers.version(answer.text("version")),
        cuda=parsers.cuda_release(answer.number("cuda")),
        init_code=answer.number("init"),
        init_error_name=answer.text("error"),
        device_count=answer.number("count"),
        count_error=answer.number("count_error"),
        devices=_devices_in(answer),
        failure=answer.failure,
        timed_out=answer.timed_out,
    )


def _devices_in(answer: children.Answer) -> tuple[Device, ...]:
    """The GPUs that the library could open. The probe's keys for them are "0.status", "0.name" and so on."""
    devices = []
    for key in answer.facts:
        index, _, fact = key.partition(".")
        if fact == "status" and answer.number(key) == 0:
            device = Device(
                name=answer.text(f"{index}.name").strip() or None,
                capability=parsers.version(answer.text(f"{index}.capability")),
                total_mib=answer.number(f"{index}.total"),
                free_mib=answer.number(f"{index}.free"),
                uuid=parsers.uuid(answer.text(f"{index}.uuid")),
            )
            devices.append(device)
    return tuple(devices)


def _ask_smi_if_useful(machine: Machine, root: str, nvml: LibraryReport) -> Smi:
    # nvidia-smi is a front end to NVML: it knows no more, and would hang as well.
    if nvml.timed_out or (nvml.driver_version and nvml.devices):
        return Smi()
    if machine.os == "windows":
        tools = _windows_files("nvidia-smi.exe") + programs("nvidia-smi.exe")
    else:
        tools = programs("nvidia-smi")
    tools += _existing([f"{root}{_WSL_FOLDER}/nvidia-smi"])
    if not tools:
        return Smi()
    return nvidia_smi.ask(tools[0])
