"""Machine files: the JSON that `detect --json` writes and `--machine` reads.

Every key is spelt out here, so that renaming or moving a field of a record cannot change the format.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any, Sequence

from jaxfix.base.text import dotted, listed, numbers, one_line
from jaxfix.detection.host import normal_arch
from jaxfix.detection.json_object import HOW_TO_WRITE, JsonObject, load
from jaxfix.model.accelerators import Amd, AmdGpu, AmdState, Rocm, Tpu
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, FoundBy, Gpu, GpuState, Library, Machine, Toolkit
from jaxfix.rules import amd_gpus
from jaxfix.rules.cuda import TITLES
from jaxfix.rules.gpus import capability_of

FORMAT = 1

_TELLING_KEYS = ("os", "arch", "glibc", "driver", "gpus", "toolkits", "gpu_state")  # a machine file has one at least
_SYSTEMS = ("linux", "macos", "windows")
_SYSTEM_ALIASES = {"darwin": "macos", "win32": "windows"}


def to_json(machine: Machine) -> dict[str, Any]:
    driver, tpu = machine.driver, machine.tpu
    other_accelerator = None  # all that the first release reads of other vendors
    if tpu:
        other_accelerator = "tpu"
    elif machine.amd.gpu_in_sight and machine.amd.rocm != ():
        other_accelerator = "rocm"
    document = {
        "format": FORMAT,
        "os": machine.os,
        "arch": machine.arch,
        "glibc": machine.glibc,
        "musl": machine.musl,
        "macos": machine.macos,
        "avx": machine.avx,
        "driver": driver
        and {"version": driver.version, "cuda": driver.cuda, "forward_compatible": driver.forward_compatible},
        "gpus": [_gpu_json(gpu) for gpu in machine.gpus],
        "gpu_state": str(machine.gpu_state),
        "gpu_problem": machine.gpu_problem,
        "cuda_error": machine.cuda_error,
        "driver_folder": machine.driver_folder,
        "nvml": machine.nvml,
        "toolkits": [_toolkit_json(toolkit) for toolkit in machine.toolkits],
        "shadowing": [_library_json(library) for library in machine.shadowing],
        "tegra": machine.tegra,
        "wsl": machine.wsl,
        "container": machine.container,
        "base_image_cuda": machine.base_image_cuda,
        "login_node": machine.login_node,
        "other_accelerator": other_accelerator,
        "amd": _amd_json(machine.amd),
        "tpu": tpu and {"generation": tpu.generation, "chips": tpu.chips, "exposed": tpu.exposed},
        "sources": dict(machine.sources),
        "notes": list(machine.notes),
    }
    home = _home_pattern()
    if home is None:
        return document
    return {key: _hide_home(value, home) for key, value in document.items()}


def _gpu_json(gpu: Gpu) -> dict[str, Any]:
    return {
        "name": gpu.name,
        "compute_capability": gpu.compute_capability,
        "memory_total_mib": gpu.memory_total_mib,
        "memory_free_mib": gpu.memory_free_mib,
        "in_use": gpu.in_use,
    }


def _library_json(library: Library) -> dict[str, Any]:
    return {"name": library.name, "path": library.path, "version": library.version, "found_by": library.found_by}


def _toolkit_json(toolkit: Toolkit) -> dict[str, Any]:
    return {
        "root": toolkit.root,
        "cuda": toolkit.cuda,
        "cudnn": toolkit.cudnn,
        "ptxas": toolkit.ptxas,
        "missing": list(toolkit.missing),
        "on_loader_path": toolkit.on_loader_path,
        "libraries": [_library_json(library) for library in toolkit.libraries],
        "found_by": list(toolkit.found_by),
    }


def _amd_json(amd: Amd) -> dict[str, Any]:
    return {
        "gpus": list(map(_amd_gpu_json, amd.gpus)),
        "state": str(amd.state),
        "problem": amd.problem,
        "gfx_override": amd.gfx_override,
        "rocm": None if amd.rocm is None else list(map(_rocm_json, amd.rocm)),
    }


def _amd_gpu_json(gpu: AmdGpu) -> dict[str, Any]:
    return {
        "gfx": gpu.gfx,
        "name": gpu.name,
        "integrated": gpu.integrated,
        "in_use": gpu.in_use,
        "visible": gpu.visible,
        "indices": list(gpu.indices),
    }


def _rocm_json(rocm: Rocm) -> dict[str, Any]:
    return {
        "root": rocm.root,
        "version": rocm.version,
        "sonames": list(rocm.sonames),
        "folder": rocm.folder,
        "is_default": rocm.is_default,
    }


def _home_pattern() -> re.Pattern[str] | None:
    """Matches the home folder, which names the user, where it begins a path."""
    home = os.path.expanduser("~")
    spellings = {home.rstrip("/\\"), os.path.realpath(home).rstrip("/\\")}
    choices = [re.escape(path) for path in sorted(spellings, key=len, reverse=True) if len(path) > 1]
    if not choices:
        return None
    return re.compile(rf"(?<![\w./~-])(?:{'|'.join(choices)})(?![\w-]|\.\w)")


def _hide_home(value: Any, home: re.Pattern[str]) -> Any:
    if isinstance(value, dict):
        return {key: _hide_home(item, home) for key, item in value.items()}
    if isinstance(value, list):
        return [_hide_home(item, home) for item in value]
    if isinstance(value, str):
        return home.sub("~", value)
    return value


def read(path: str) -> Machine:
    return from_json(top_of(load(path), path))


def from_json(top: JsonObject) -> Machine:
    system = _SYSTEM_ALIASES.get(top.word("os")) or top.choice("os", _SYSTEMS) or "linux"
    driver = _read_driver(top)
    by_maker = _gpus_by_maker(top)
    gpus, amd, tpu = tuple(map(_read_gpu, by_maker[Accelerator.CUDA])), _read_amd(top), _read_tpu(top)
    amd = amd._replace(gpus=amd.gpus or tuple(map(_read_amd_gpu, by_maker[Accelerator.ROCM])))
    if by_maker[Accelerator.TPU]:
        tpu = tpu or Tpu()
    if any(by_maker.values()) and not gpus:  # the driver is that maker's too
        driver = None
    return Machine(
        os=system,
        arch=_read_arch(top, system),
        glibc=top.version("glibc", "2.31", least_parts=2),
        musl=bool(top.flag("musl")),
        macos=top.version("macos", "14.5"),
        avx=top.flag("avx"),
        driver=driver,
        gpus=gpus,
        gpu_state=_read_gpu_state(top, driver, gpus),
        gpu_problem=top.text("gpu_problem"),
        cuda_error=top.whole_number("cuda_error", may_be_negative=True),  # old link stubs return -1
        driver_folder=top.text("driver_folder"),
        nvml=top.flag("nvml"),
        toolkits=tuple(_read_toolkit(toolkit) for toolkit in top.objects("toolkits")),
        shadowing=_read_libraries(top, "shadowing"),
        tegra=top.text("tegra"),
        wsl=bool(top.flag("wsl")),
        container=bool(top.flag("container")),
        base_image_cuda=top.version("base_image_cuda", "12.4.1"),
        login_node=bool(top.flag("login_node")),
        amd=amd,
        tpu=tpu,
        sources=_read_sources(top),
        notes=top.texts("notes"),
    )


def top_of(document: object, path: str, keys: Sequence[str] = (*_TELLING_KEYS, "amd", "tpu")) -> JsonObject:
    """The object that a file holds, which must have one of these keys."""
    if isinstance(document, dict):
        top = JsonObject(document, path)
        stated = top.whole_number("format")
        if stated is not None and stated > FORMAT:
            raise BadInput(
                f'The machine file {path} has "format" {stated}, and this jaxfix reads format {FORMAT}.',
                "Upgrade with `pip install -U jaxfix`, or write the file again with this version.",
            )
        if any(key in document for key in keys):
            return top
    usual = listed(map(json.dumps, keys[:6]), "or")
    raise BadInput(f"{path} is not a machine file, which is a JSON object with {usual}.", HOW_TO_WRITE)


def _read_arch(top: JsonObject, system: str) -> str:
    arch = normal_arch(system, top.word("arch") or "x86_64")
    if not re.fullmatch(r"[a-z][a-z0-9_]{1,19}", arch):
        top.reject("arch", '"x86_64", "aarch64" or the like')
    return arch


def _read_gpu_state(top: JsonObject, driver: Driver | None, gpus: tuple[Gpu, ...]) -> GpuState:
    stated = top.choice("gpu_state", list(GpuState))
    if stated:
        return GpuState(stated)
    if gpus or driver not in (None, Driver()):
        return GpuState.READY
    return GpuState.NO_GPU


def _read_driver(top: JsonObject) -> Driver | None:
    driver = top.object("driver")
    if driver is None:
        return None
    return Driver(
        version=driver.version("version", "550.54.14"),
        cuda=_read_cuda(driver),
        forward_compatible=bool(driver.flag("forward_compatible")),
    )


def _read_cuda(holder: JsonObject) -> str | None:
    version = holder.version("cuda", "12.4", least_parts=2)
    if version and not 0 < numbers(version)[0] < 100:  # a driver's version, or CUDA's own 12040
        holder.reject("cuda", 'a CUDA version such as "12.4"')
    return version


def _gpus_by_maker(top: JsonObject) -> dict[Accelerator, list[JsonObject]]:
    """`gpus` is meant for NVIDIA's, but whoever writes a file by hand lists any there."""
    found: dict[Accelerator, list[JsonObject]] = {kind: [] for kind in Accelerator}
    for gpu in top.objects("gpus"):
        name, kind = gpu.word("name"), Accelerator.CUDA
        if amd_gpus.is_amds(name):
            kind = Accelerator.ROCM
        elif re.search(r"\btpu", name):
            kind = Accelerator.TPU
        elif re.search(r"\b(intel|arc\b|gaudi|apple|ascend)", name):
            kind = Accelerator.CPU
        found[kind].append(gpu)
    return found


def _read_gpu(gpu: JsonObject) -> Gpu:
    name = (gpu.text("name") or "").strip()
    return Gpu(
        name=name or None,
        compute_capability=_read_capability(gpu) or capability_of(name),
        memory_total_mib=gpu.whole_number("memory_total_mib"),
        memory_free_mib=gpu.whole_number("memory_free_mib"),
        in_use=gpu.flag("in_use") is not False,
    )


def _read_capability(gpu: JsonObject) -> str | None:
    typed = gpu.version("compute_capability", "8.6")
    if typed is None:
        return None
    parts = numbers(typed)
    if len(parts) == 1:  # some JSON writers turn 8.0 into 8
        parts += (0,)
    # From 20 up it is more likely 8.6 without its dot.
    if len(parts) > 2 or not 0 < parts[0] < 20 or parts[1] > 9:
        gpu.reject("compute_capability", 'a compute capability such as "8.6"')
    return dotted(parts)


def _read_toolkit(toolkit: JsonObject) -> Toolkit:
    cuda = _read_cuda(toolkit)
    ptxas = cuda  # null means that it has none, but no key means its own
    if "ptxas" in toolkit.values:
        ptxas = toolkit.version("ptxas", "12.4.131", least_parts=2)
    return Toolkit(
        root=toolkit.text("root") or "/usr/local/cuda",
        cuda=cuda,
        cudnn=toolkit.version("cudnn", "9.1.0", least_parts=2),
        ptxas=ptxas,
        missing=toolkit.texts("missing"),
        on_loader_path=toolkit.flag("on_loader_path") is not False,
        libraries=_read_libraries(toolkit, "libraries"),
        found_by=toolkit.texts("found_by"),
    )


def _read_libraries(holder: JsonObject, key: str) -> tuple[Library, ...]:
    libraries = []
    for entry in holder.objects(key):
        library = Library(
            name=entry.required_text("name").strip().lower(),
            path=entry.required_text("path"),
            version=entry.version("version", "12.4.127"),
            found_by=entry.choice("found_by", tuple(FoundBy)),
        )
        if library.name in TITLES:  # like an unknown key, a library that only a later jaxfix knows is ignored
            libraries.append(library)
    return tuple(libraries)


def _read_sources(top: JsonObject) -> dict[str, str]:
    stated = top.object("sources")
    if stated is None:
        return {}
    sources = {}
    for fact in stated.values:
        source = stated.text(fact)
        if source:
            sources[one_line(fact)] = source
    return sources


def _read_amd(top: JsonObject) -> Amd:
    amd = top.object("amd")
    if amd is None and top.word("other_accelerator") == "rocm":  # all that the first release wrote
        return Amd(gpus=(AmdGpu(),))
    if amd is None:
        return Amd()
    installations = None
    if amd.values.get("rocm") is not None:
        installations = tuple(map(_read_rocm, amd.objects("rocm")))
    return Amd(
        gpus=tuple(map(_read_amd_gpu, amd.objects("gpus"))),
        rocm=installations,
        state=amd.choice("state", list(AmdState)) or AmdState.READY,
        problem=amd.text("problem"),
        gfx_override=_read_gfx(amd, "gfx_override"),
    )


def _read_gfx(holder: JsonObject, key: str) -> str | None:
    typed = holder.word(key)
    if typed and not typed.startswith(amd_gpus.gfx_of(typed) or " "):
        holder.reject(key, 'a target such as "gfx942"')
    return amd_gpus.gfx_of(typed)


def _read_amd_gpu(gpu: JsonObject) -> AmdGpu:
    gfx = _read_gfx(gpu, "gfx") or amd_gpus.gfx_of(gpu.text("name") or "")
    integrated = gpu.flag("integrated")
    return AmdGpu(
        gfx=gfx,
        name=gpu.text("name"),
        integrated=gfx in amd_gpus.INTEGRATED if integrated is None else integrated,
        in_use=gpu.flag("in_use") is not False,
        indices=gpu.whole_numbers("indices"),
        visible=gpu.flag("visible") is not False,
    )


def _read_rocm(rocm: JsonObject) -> Rocm:
    return Rocm(
        root=rocm.text("root") or "",
        version=rocm.version("version", "7.2.1"),
        sonames=rocm.texts("sonames"),
        folder=rocm.text("folder"),
        is_default=bool(rocm.flag("is_default")),
    )


def _read_tpu(top: JsonObject) -> Tpu | None:
    tpu = top.object("tpu")
    if tpu is not None:
        return Tpu(tpu.text("generation"), tpu.whole_number("chips"), tpu.flag("exposed") is not False)
    if top.word("other_accelerator") == "tpu":
        return Tpu()
    return None
