"""Remember a pass, so that an install with nothing to do need not repeat it.

The file is JSON: the format number, a fingerprint of all that the pass depended on, its level, the names of its checks
and what it left unproven. How the fingerprint is made is part of the format.
"""

from __future__ import annotations

import json
import os
import zlib
from typing import Iterator

from jaxfix import __version__
from jaxfix.environment import dists, persisted
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Dist
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Driver, Gpu, Library, Machine, Toolkit
from jaxfix.model.verification import Level, Verification
from jaxfix.system import cache
from jaxfix.system.files import read_or_empty

FORMAT = 1
_VARIABLES = ("CUDA", "NVIDIA", "NCCL", "XLA", "JAX_", "TF_", "LD_", "PYTHON", "PATH")
_OF_OTHER_VENDORS = ("ROCM", "ROCR", "HIP", "HSA", "MIOPEN", "TPU", "LIBTPU")


def remember(installation: Installation, result: Verification) -> None:
    """Store a pass. A failure wipes out an earlier one, and so does a library whose warning must not be lost."""
    if not result.passed or any(failure.is_misfit for failure in result.library_failures):
        if os.path.exists(_path(installation)):
            cache.store(_path(installation), "{}")
        return
    record = {
        "format": FORMAT,
        "fingerprint": _fingerprint(installation),
        "level": result.level,
        "checks": [check.name for check in result.checks],
        "unproven": result.unproven,
    }
    cache.store(_path(installation), json.dumps(record))


def recall(installation: Installation) -> Verification | None:
    try:
        record = json.loads(read_or_empty(_path(installation)))
        if record["format"] == FORMAT and record["checks"] and record["fingerprint"] == _fingerprint(installation):
            remembered = tuple(map(str, record["checks"]))
            return Verification(Level(record["level"]), (), unproven=record["unproven"], remembered=remembered)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return None


def _path(installation: Installation) -> str:
    return cache.path_for("passed", installation.environment.layout.purelib)


def _fingerprint(installation: Installation) -> int:
    """Of the stack's files, the driver, the GPUs, the toolkits and the variables that JAX reads."""
    machines = (installation.host, *installation.targets)
    installed = installation.environment.dists.values()
    facts: list[object] = [__version__, installation.gpu_declared, installation.major_declared]
    for machine in machines:
        facts += _machine_facts(machine)
    facts += sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    facts += map(str, installed)
    paths = [path for machine in machines for path in _library_paths(machine)]
    paths += [path for dist in installed for path in _code_paths(dist)]
    # These came later, and leave the fingerprint of any other installation as it was.
    if installation.environment.destination:  # any Python can be pointed at the folder
        facts.append(installation.environment.executable)
    if installation.environment.persisted:
        paths += persisted.paths(installation.environment.layout.purelib)
    if installation.host.driver_folder or installation.host.nvml is False:
        facts += [installation.host.driver_folder, installation.host.nvml]
    if installation.backend.accelerator in (Accelerator.ROCM, Accelerator.TPU):
        from jaxfix.detection import machine_file  # few runs need it

        for document in map(machine_file.to_json, machines):
            facts.append({key: document[key] for key in ("other_accelerator", "amd", "tpu")})
        facts += sorted(item for item in os.environ.items() if item[0].startswith(_OF_OTHER_VENDORS))
        paths += (f"{each.root}/lib" for each in installation.host.amd.rocm or ())
    facts += map(_stamp, paths)
    return zlib.crc32(ascii(facts).encode())


def _library_paths(machine: Machine) -> list[str]:
    return [copy.path for copy in machine.shadowing] + [copy.path for kit in machine.toolkits for copy in kit.libraries]


def _code_paths(dist: Dist) -> Iterator[str]:
    if names.in_stack(dist.name) or dist.name == "opt-einsum":
        site = dist.site + os.sep
        for name in dists.recorded(dist):
            if name.endswith((".py", "ptxas", ".bc")) or ".so" in name:
                yield site + name


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class _Spelled:
    """A record as the fingerprint spells it. The fields are given by hand, so that the real records may change."""

    def __init__(self, kind: str, **fields: object) -> None:
        self._text = f"{kind}({', '.join(f'{name}={value!r}' for name, value in fields.items())})"

    def __repr__(self) -> str:
        return self._text


def _machine_facts(machine: Machine) -> list[object]:
    return [
        _driver(machine.driver),
        machine.gpu_state.value,
        list(map(_gpu, machine.gpus)),
        tuple(map(_toolkit, machine.toolkits)),
        tuple(map(_library, machine.shadowing)),
    ]


def _driver(driver: Driver | None) -> _Spelled | None:
    if driver is None:
        return None
    return _Spelled("Driver", version=driver.version, cuda=driver.cuda, forward_compatible=driver.forward_compatible)


def _gpu(gpu: Gpu) -> _Spelled:
    return _Spelled(
        "Gpu",
        name=gpu.name,
        compute_capability=gpu.compute_capability,
        memory_total_mib=gpu.memory_total_mib,
        memory_free_mib=None,  # it changes from one moment to the next
        in_use=gpu.in_use,
    )


def _toolkit(kit: Toolkit) -> _Spelled:
    return _Spelled(
        "Toolkit",
        root=kit.root,
        cuda=kit.cuda,
        cudnn=kit.cudnn,
        ptxas=kit.ptxas,
        missing=kit.missing,
        on_loader_path=kit.on_loader_path,
        libraries=tuple(map(_library, kit.libraries)),
        found_by=kit.found_by,
    )


def _library(copy: Library) -> _Spelled:
    found_by = None
    if copy.found_by:
        found_by = copy.found_by.value
    return _Spelled("Library", name=copy.name, path=copy.path, version=copy.version, found_by=found_by)
