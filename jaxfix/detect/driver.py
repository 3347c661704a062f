"""From the evidence to the driver, the GPUs and their state. Nothing here touches the machine."""

from __future__ import annotations

import os
import re
from typing import TypeVar

from jaxfix.base.text import numbers, one_line
from jaxfix.detect import parsers
from jaxfix.detect.evidence import Evidence, devices
from jaxfix.detect.parsers import Device
from jaxfix.model.machine import Driver, Gpu, GpuState, Machine
from jaxfix.rules.gpus import capability_of

Fact = TypeVar("Fact")

_STUB_LIBRARY, _INSUFFICIENT_DRIVER, _NO_DEVICE = 34, 35, 100
_SYSTEM_NOT_READY, _DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED = 802, 803, 804
_NVML_NOT_LOADED, _NVML_MISMATCH = 9, 18
_MEANINGS = {
    _INSUFFICIENT_DRIVER: "the kernel module is too old for this libcuda",
    _NO_DEVICE: "the driver sees no GPU",
    _SYSTEM_NOT_READY: "the system is not ready; on NVSwitch machines the fabric manager must be running",
    _DRIVER_MISMATCH: "libcuda and the kernel module do not match",
    _COMPAT_NOT_SUPPORTED: "this GPU cannot use a libcuda newer than the kernel module",
}


def describe(machine: Machine, seen: Evidence) -> Machine:
    """The machine with its driver, GPUs and state filled in."""
    listed, listed_by = _first(
        (devices(seen.cuda), "libcuda"),
        (devices(seen.nvml), "NVML"),
        (seen.smi.devices, "nvidia-smi"),
        (seen.models, "/proc/driver/nvidia/gpus"),
    )
    found = listed or ()
    state, problem = _state(machine, seen)
    chosen = parsers.visible_devices(seen.visible, found) if seen.visible else set(range(len(found)))
    if state == GpuState.READY and seen.visible is not None and not (seen.visible and chosen):
        value = seen.visible if re.fullmatch(r"[0-9A-Za-z, ]{0,20}|-1", seen.visible) else None  # never a UUID
        state, problem = (
            GpuState.HIDDEN,
            f"CUDA_VISIBLE_DEVICES{'' if value is None else f'={value!r}'} hides every GPU",
        )
    others = devices(seen.nvml) or seen.smi.devices
    gpus = tuple(_gpu(device, others, position in chosen) for position, device in enumerate(found))
    driver, sources = _driver(machine, seen, state)
    if gpus:
        by_name = any(gpu.compute_capability and not device.capability for gpu, device in zip(gpus, found))
        sources.update(gpus=listed_by, compute_capability="the GPU's name" if by_name else listed_by)
    return machine._replace(
        driver=driver,
        gpus=gpus,
        gpu_state=state,
        gpu_problem=_sentence(problem) if problem and state != GpuState.NO_GPU else None,
        sources={**machine.sources, **sources},
        notes=(*machine.notes, *map(_sentence, _notes(seen, state, problem))),
    )


def _sentence(text: str) -> str:
    return one_line(text) + "."


def _first(*offers: tuple[Fact | None, str]) -> tuple[Fact | None, str]:
    return next((offer for offer in offers if offer[0]), (None, ""))


def _gpu(device: Device, others: tuple[Device, ...], in_use: bool) -> Gpu:
    # libcuda tells free memory only to a process that takes some.
    twin = next((other for other in others if device.uuid and other.uuid == device.uuid), device)
    name = one_line(device.name) if device.name else None
    # A name that nvidia-smi cut short may end in the middle of the model number.
    whole_words = re.sub(r"[0-9A-Za-z]*\.\.\.$", "", name or "")
    capability = device.capability or twin.capability or capability_of(whole_words)
    memory = twin if twin.free_mib is not None and " MIG " not in (name or "") else device
    return Gpu(name, capability, memory.total_mib, memory.free_mib, in_use)


def _libcuda_version(seen: Evidence) -> str | None:
    """From a name such as libcuda.so.550.54.14. On WSL2 and Jetsons it is libcuda.so.1.1, which says nothing."""
    version = parsers.version(os.path.basename(seen.cuda.text("path")).partition(".so.")[2])
    return version if version and numbers(version) > (100,) else None


def _is_in(seen: Evidence, folder: str) -> bool:
    return any(part == folder or part.startswith(f"cuda-{folder}") for part in seen.cuda.text("path").split("/"))


def _is_stub(seen: Evidence) -> bool:
    code = seen.cuda.number("init")
    return code == _STUB_LIBRARY or (bool(code) and _is_in(seen, "stubs"))  # old stubs return -1


def _driver(machine: Machine, seen: Evidence, state: str) -> tuple[Driver | None, dict[str, str]]:
    library = _libcuda_version(seen)
    version, version_by = _first(
        (parsers.version(seen.nvml.text("version")), "NVML"),
        (seen.smi.driver, "nvidia-smi"),
        (seen.module, seen.module_source),
        (
            library if state in (GpuState.READY, GpuState.HIDDEN) and not _is_in(seen, "compat") else None,
            "libcuda's file name",
        ),
    )
    cuda, cuda_by = _first(
        (None if _is_stub(seen) else parsers.cuda_release(seen.cuda.number("cuda")), "libcuda"),
        (parsers.cuda_release(seen.nvml.number("cuda")), "NVML"),
        (seen.smi.cuda, "nvidia-smi"),
    )
    # A libcuda with no kernel module behind it says nothing about the driver that will run the code.
    if not version and (not cuda or state in (GpuState.NO_GPU, GpuState.NO_DRIVER, GpuState.NOT_EXPOSED)):
        return None, {}
    newer = bool(library and version and numbers(library)[0] > numbers(version)[0]) and not machine.tegra
    forward = seen.cuda.number("init") == 0 and (newer or _is_in(seen, "compat"))
    sources = {"driver.version": version_by, "driver.cuda": cuda_by}
    return Driver(version, cuda, forward), {fact: source for fact, source in sources.items() if source}


def _state(machine: Machine, seen: Evidence) -> tuple[str, str | None]:
    code = seen.cuda.number("init")
    managed = bool(devices(seen.nvml) or seen.smi.devices)
    hardware = seen.hardware or managed
    if devices(seen.cuda) and not seen.cuda.failure:
        return GpuState.READY, None
    if _is_stub(seen):
        problem = f"{seen.cuda.text('path') or 'libcuda'} is a toolkit's link stub, not a driver"
        return GpuState.STUB if hardware else GpuState.NO_GPU, problem
    mismatch = _mismatch(seen)
    if code and not hardware and _is_in(seen, "compat"):  # a CUDA image, run without a GPU
        return GpuState.NO_GPU, _init_failure(seen)
    if mismatch:
        return GpuState.MISMATCH, mismatch
    if seen.cuda.failure:
        return GpuState.NOT_READY, seen.cuda.failure
    if "loaded" not in seen.cuda.facts:
        # nvidia-smi's own loader may reach a libcuda that this Python's does not.
        if seen.smi.devices and not seen.smi.lacks_libcuda:
            return GpuState.READY, None
        return _without_libcuda(machine, seen) if hardware else (GpuState.NO_GPU, None)
    failure = _init_failure(seen)
    sees_none = code == _NO_DEVICE or seen.cuda.number("count") == 0
    if not hardware:
        return GpuState.NO_GPU if sees_none else GpuState.NOT_READY, failure
    if machine.container and not managed and not seen.device_files:
        return (
            GpuState.NOT_EXPOSED,
            f"the host has an NVIDIA GPU, but this container was given no device for it: {failure}",
        )
    if machine.os == "linux" and not (seen.module or managed or machine.wsl or machine.tegra):
        return GpuState.NO_DRIVER, _no_module(seen)
    if sees_none and not managed and (seen.in_job or machine.container):
        place = "job" if seen.in_job else "container"
        return GpuState.NOT_EXPOSED, f"the host has an NVIDIA GPU, but this {place} cannot reach it: {failure}"
    return GpuState.NOT_READY, failure


def _init_failure(seen: Evidence) -> str:
    code, name = seen.cuda.number("init"), seen.cuda.text("error")
    if not code:
        error = seen.cuda.text("count_error")
        return f"cuDeviceGetCount returned error {error}" if error else "libcuda lists no GPU"
    failure = f"cuInit returned error {code}" + (f" ({name})" if name else "")
    return f"{failure}: {_MEANINGS[code]}" if code in _MEANINGS else failure


def _mismatch(seen: Evidence) -> str | None:
    code, library = seen.cuda.number("init"), _libcuda_version(seen)
    if code and library and seen.module and numbers(library) != numbers(seen.module) and not _is_in(seen, "compat"):
        return f"the kernel module is {seen.module}, but {seen.cuda.text('path')} is {library} (cuInit error {code})"
    module = f"; the kernel module is {seen.module}" if seen.module else ""
    if code in (_INSUFFICIENT_DRIVER, _DRIVER_MISMATCH, _COMPAT_NOT_SUPPORTED):
        path = seen.cuda.text("path")
        return _init_failure(seen) + (f"; libcuda is {path}" if path else "") + module
    if seen.nvml.number("init") == _NVML_MISMATCH or seen.smi.error == "driver-library-mismatch":
        theirs = f"; the library is {seen.smi.nvml_library}" if seen.smi.nvml_library else ""
        return f"NVML reports a driver/library version mismatch{theirs}{module}"
    return None


def _without_libcuda(machine: Machine, seen: Evidence) -> tuple[str, str]:
    if machine.container:
        return (
            GpuState.NOT_EXPOSED,
            "the host has an NVIDIA GPU, but this container was not given the driver's libcuda.so.1",
        )
    if seen.module or seen.nvml.text("version") or seen.smi.driver or machine.wsl or machine.tegra:
        reason = seen.cuda.text("load_error") or "it was not found"
        return GpuState.NO_DRIVER, f"there is an NVIDIA GPU, but the driver's libcuda does not load: {reason}"
    return GpuState.NO_DRIVER, _no_module(seen)


def _no_module(seen: Evidence) -> str:
    holder = f"; {seen.bound_to[0]} holds the card" if seen.bound_to and seen.bound_to[0] != "nvidia" else ""
    return f"there is an NVIDIA GPU, but NVIDIA's kernel module is not loaded{holder}"


def _notes(seen: Evidence, state: str, problem: str | None) -> list[str]:
    notes = [problem if state == GpuState.NO_GPU else None, seen.cuda.failure, seen.nvml.failure, seen.smi_failure]
    if seen.nvml.number("init") not in (None, 0, _NVML_NOT_LOADED):
        notes.append(f"nvmlInit returned error {seen.nvml.text('init')}")
    loaded, error = seen.cuda.text("loaded"), seen.cuda.text("load_error")
    if loaded and error:
        notes.append(f"{loaded} is not on the loader's path; JAX needs its folder in LD_LIBRARY_PATH")
    elif not loaded and state in (GpuState.READY, GpuState.HIDDEN):
        notes.append(f"nvidia-smi lists a GPU, but libcuda does not load: {error or 'it was not found'}")
    elif error and state == GpuState.NO_GPU and "No such file" not in error:
        notes.append(f"libcuda does not load: {error}")
    return [note for note in notes if note]
