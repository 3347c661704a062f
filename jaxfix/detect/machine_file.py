"""Machine files: the JSON that `detect --json` writes and `--machine` reads.

Every key is spelt out here, so that renaming or moving a field of a record cannot change the format.
"""

from __future__ import annotations

import json
import os
import re
from typing import Any

from jaxfix.base.text import dotted, listed, numbers, one_line
from jaxfix.detect import accelerators_file
from jaxfix.detect.json_object import HOW_TO_WRITE, JsonObject, load
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, FoundBy, Gpu, GpuState, Library, Machine, Toolkit
from jaxfix.rules.cuda import TITLES
from jaxfix.rules.gpus import capability_of

FORMAT = 1

# The keys at every level. An unknown key may be given twice, since it is ignored.
KNOWN_KEYS = frozenset({
    "format", "os", "arch", "glibc", "musl", "macos", "avx", "driver", "gpus", "gpu_state", "gpu_problem",
    "cuda_error", "toolkits", "shadowing", "tegra", "wsl", "container", "base_image_cuda", "login_node",
    "sources", "notes", "driver_folder", "nvml",
    "version", "cuda", "forward_compatible",
    "name", "compute_capability", "memory_total_mib", "memory_free_mib", "in_use",
    "root", "cudnn", "ptxas", "missing", "on_loader_path", "libraries", "found_by", "path",
    *accelerators_file.KNOWN_KEYS,
})  # fmt: skip
_TELLING_KEYS = ("os", "arch", "glibc", "driver", "gpus", "toolkits", "gpu_state")  # a machine file has one at least
_SYSTEMS = ("linux", "macos", "windows")
_SYSTEM_ALIASES = {"darwin": "macos", "win32": "windows"}


def to_json(machine: Machine) -> dict[str, Any]:
    document = {
        "format": FORMAT,
        "os": machine.os,
        "arch": machine.arch,
        "glibc": machine.glibc,
        "musl": machine.musl,
        "macos": machine.macos,
        "avx": machine.avx,
        "driver": _driver_json(machine.driver),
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
        **accelerators_file.to_json(machine),
        "sources": dict(machine.sources),
        "notes": list(machine.notes),
    }
    home = _home_pattern()
    if home is None:
        return document
    return {key: _hide_home(value, home) for key, value in document.items()}


def _driver_json(driver: Driver | None) -> dict[str, Any] | None:
    if driver is None:
        return None
    return {"version": driver.version, "cuda": driver.cuda, "forward_compatible": driver.forward_compatible}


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
    top = _load(path)
    system = _SYSTEM_ALIASES.get(top.word("os")) or top.choice("os", _SYSTEMS) or "linux"
    driver = _read_driver(top)
    gpus = tuple(_read_gpu(gpu) for gpu in top.objects("gpus"))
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
        amd=accelerators_file.read_amd(top),
        tpu=accelerators_file.read_tpu(top),
        sources=_read_sources(top),
        notes=top.texts("notes"),
    )


def _load(path: str) -> JsonObject:
    document = load(path, KNOWN_KEYS)
    if isinstance(document, dict):
        top = JsonObject(document, path)
        stated = top.whole_number("format")
        if stated is not None and stated > FORMAT:
            raise BadInput(
                f'The machine file {path} has "format" {stated}, and this jaxfix reads format {FORMAT}.',
                "Upgrade with `pip install -U jaxfix`, or write the file again with this version.",
            )
        if any(key in document for key in (*_TELLING_KEYS, "amd", "tpu")):
            return top
    keys = listed(map(json.dumps, _TELLING_KEYS[:-1]), "or")
    raise BadInput(f"{path} is not a machine file, which is a JSON object with {keys}.", HOW_TO_WRITE)


def _read_arch(top: JsonObject, system: str) -> str:
    arch = top.word("arch")
    if top.text("arch") is None or arch in ("amd64", "x64", "x86-64"):
        return "x86_64"
    if arch in ("arm64", "aarch64"):
        if system == "linux":
            return "aarch64"
        return "arm64"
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


def _read_gpu(gpu: JsonObject) -> Gpu:
    name = (gpu.text("name") or "").strip()
    words = name.split()
    if name.endswith("..."):  # nvidia-smi cuts long names short, perhaps in the middle of the model number
        words.pop()
    return Gpu(
        name=name or None,
        compute_capability=_read_capability(gpu) or capability_of(" ".join(words)),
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
