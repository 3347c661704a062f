"""From the evidence to the driver and the GPUs, each fact from its best source. Nothing here touches the machine."""

from __future__ import annotations

import os
import re
from typing import TypeVar

from jaxfix.base.text import numbers, one_line
from jaxfix.detection import gpu_state, parsers
from jaxfix.detection.evidence import PROC_GPUS, Evidence
from jaxfix.detection.gpu_state import Verdict
from jaxfix.detection.parsers import Device
from jaxfix.model.machine import LIBCUDA, Driver, Gpu, GpuState, Machine
from jaxfix.rules.gpus import capability_of

_NVML, _SMI = "NVML", "nvidia-smi"
_NVML_DRIVER_NOT_LOADED = 9
_STATES_WITHOUT_DRIVER = (GpuState.NO_GPU, GpuState.NO_DRIVER, GpuState.NOT_EXPOSED)
_SAFE_TO_QUOTE = r"[0-9A-Za-z, ]{0,20}|-1"  # never a UUID


_Fact = TypeVar("_Fact")


def describe(machine: Machine, evidence: Evidence) -> Machine:
    """The machine with its driver, GPUs and state filled in."""
    devices, source = _best(
        (evidence.libcuda.devices, LIBCUDA),
        (evidence.nvml.devices, _NVML),
        (evidence.smi.devices, _SMI),
        (evidence.kernel.devices, PROC_GPUS),
    )
    verdict = gpu_state.judge(machine, evidence)
    visible = evidence.visible_devices
    if verdict.state is GpuState.READY and visible is not None and not parsers.visible_devices(visible, devices):
        setting = "CUDA_VISIBLE_DEVICES"
        if re.fullmatch(_SAFE_TO_QUOTE, visible):
            setting += f"={visible!r}"
        verdict = Verdict(GpuState.HIDDEN, f"{setting} hides every GPU")

    machine = machine._replace(gpu_state=verdict.state, cuda_error=evidence.libcuda.init_code or None)
    machine = _with_driver(machine, evidence)
    if devices:
        machine = _with_gpus(machine, evidence, devices, source)
    machine = machine._replace(driver_folder=_folder_off_the_path(evidence), nvml=_nvml_works(machine, evidence))

    notes = _notes(machine, evidence)
    if verdict.problem and verdict.state is GpuState.NO_GPU:  # with no hardware, nothing is wrong
        notes.insert(0, verdict.problem)
    elif verdict.problem:
        machine = machine._replace(gpu_problem=_sentence(verdict.problem))
    return machine._replace(notes=(*machine.notes, *map(_sentence, notes)))


def _best(*answers: tuple[_Fact, str]) -> tuple[_Fact, str]:
    """The first fact that is known, with its source."""
    return next((answer for answer in answers if answer[0]), answers[-1])


def _folder_off_the_path(evidence: Evidence) -> str | None:
    for report in (evidence.libcuda, evidence.nvml):
        if report.loaded and report.load_error:
            return os.path.dirname(report.loaded)
    return None


def _nvml_works(machine: Machine, evidence: Evidence) -> bool | None:
    """It matters, and can be told, only where libcuda works."""
    if machine.os != "linux" or not evidence.libcuda.devices or evidence.nvml.failure:
        return None
    return evidence.nvml.init_code == 0


def _sentence(text: str) -> str:
    return one_line(text) + "."


def _with_driver(machine: Machine, evidence: Evidence) -> Machine:
    # A libcuda that works has the kernel module's version, unless it is there to be newer.
    in_file_name = evidence.libcuda_version if machine.gpu_in_sight and not evidence.libcuda_is_compat else None
    version, version_source = _best(
        (evidence.nvml.driver_version, _NVML),
        (evidence.smi.driver, _SMI),
        (evidence.kernel.module, evidence.kernel.module_source),
        (in_file_name, "libcuda's file name"),
    )
    of_libcuda = None if evidence.libcuda_is_stub else evidence.libcuda.cuda
    cuda, cuda_source = _best((of_libcuda, LIBCUDA), (evidence.nvml.cuda, _NVML), (evidence.smi.cuda, _SMI))
    # A libcuda with no kernel module behind it says nothing about the driver that will run the code.
    if not version and (not cuda or machine.gpu_state in _STATES_WITHOUT_DRIVER):
        return machine
    sources = dict(machine.sources)
    if version:
        sources["driver.version"] = version_source
    if cuda:
        sources["driver.cuda"] = cuda_source
    driver = Driver(version, cuda, _is_forward_compatible(machine, evidence, version))
    return machine._replace(driver=driver, sources=sources)


def _is_forward_compatible(machine: Machine, evidence: Evidence, driver_version: str | None) -> bool:
    """Whether a libcuda that is newer than the driver works here."""
    if evidence.libcuda.init_code != 0:
        return False
    if evidence.libcuda_is_compat:
        return True
    if machine.tegra or not evidence.libcuda_version or not driver_version:
        return False
    return numbers(evidence.libcuda_version)[0] > numbers(driver_version)[0]


def _with_gpus(machine: Machine, evidence: Evidence, devices: tuple[Device, ...], source: str) -> Machine:
    in_use = set(range(len(devices)))
    if evidence.visible_devices:
        in_use = parsers.visible_devices(evidence.visible_devices, devices)
    managed = {device.uuid: device for device in evidence.managed_devices if device.uuid}
    sources = {**machine.sources, "gpus": source, "compute_capability": source}
    gpus = []
    for position, device in enumerate(devices):
        twin = managed.get(device.uuid or "", device)  # the same GPU, as NVML or nvidia-smi lists it
        name = one_line(device.name or "")
        capability = device.capability or twin.capability or capability_of(name)
        if capability and not device.capability:
            sources["compute_capability"] = "the GPU's name"
        # libcuda tells free memory only to a process that takes some. The twin of a MIG slice is the whole card.
        memory = twin if twin.free_mib is not None and " MIG " not in name else device
        gpus.append(Gpu(name or None, capability, memory.total_mib, memory.free_mib, position in in_use))
    return machine._replace(gpus=tuple(gpus), sources=sources)


def _notes(machine: Machine, evidence: Evidence) -> list[str]:
    """What went wrong while looking, whether or not it decided the state."""
    libcuda, nvml = evidence.libcuda, evidence.nvml
    notes = [failure for failure in (libcuda.failure, nvml.failure, evidence.smi.failure) if failure]
    if nvml.init_code and nvml.init_code != _NVML_DRIVER_NOT_LOADED:
        notes.append(f"nvmlInit returned error {nvml.init_code}")
    if libcuda.loaded and libcuda.load_error:
        notes.append(f"{libcuda.loaded} is not on the loader's path; `jaxfix run` adds its folder")
    elif not libcuda.loaded and machine.gpu_in_sight:
        notes.append(f"nvidia-smi lists a GPU, but libcuda does not load: {libcuda.load_error or 'it was not found'}")
    elif libcuda.load_error and machine.gpu_state is GpuState.NO_GPU and "No such file" not in libcuda.load_error:
        notes.append(f"libcuda does not load: {libcuda.load_error}")
    return notes
