"""Remember a pass, so that an install with nothing to do need not repeat it."""

from __future__ import annotations

import json
import os
import zlib

from jaxfix import __version__
from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.system import cache
from jaxfix.system.files import read_or_empty
from jaxfix.verify.records import Check, Subject, Verification

_VARIABLES = ("CUDA", "NVIDIA", "NCCL", "XLA", "JAX_", "TF_", "LD_", "PYTHON", "PATH")


def _fingerprint(subject: Subject) -> int:
    """Of the stack's files, the driver, the GPUs, the toolkits and the variables that JAX reads."""
    stamps: list[object] = [__version__, subject.declared, subject.major]
    paths = []
    for machine in (subject.host, *subject.targets):
        gpus = [gpu._replace(memory_free_mib=None) for gpu in machine.gpus]
        stamps += [machine.driver, machine.gpu_state, gpus, machine.toolkits, machine.shadowing]
        paths += [
            copy.path for copies in (machine.shadowing, *(kit.libraries for kit in machine.toolkits)) for copy in copies
        ]
    stamps += sorted(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
    for dist in subject.environment.dists.values():
        stamps.append(str(dist))
        if names.in_stack(dist.name) or dist.name == "opt-einsum":
            site = os.path.dirname(dist.info) + os.sep
            paths += [
                site + name for name in dists.recorded(dist) if name.endswith((".py", "ptxas", ".bc")) or ".so" in name
            ]
    for path in paths:
        try:
            status = os.stat(path)
            stamps.append((status.st_size, status.st_mtime_ns))
        except OSError:
            stamps.append(None)
    return zlib.crc32(ascii(stamps).encode())


def _path(subject: Subject) -> str:
    return cache.path_for("passed", subject.environment.layout.purelib)


def remember(subject: Subject, result: Verification) -> None:
    if result.passed:
        checks = [check.name for check in result.checks]
        record = {"format": 1, "fingerprint": _fingerprint(subject), "level": result.level, "checks": checks}
        cache.store(_path(subject), json.dumps({**record, "unproven": result.unproven}))
    elif os.path.exists(_path(subject)):
        cache.store(_path(subject), "{}")


def recall(subject: Subject) -> Verification | None:
    try:
        record = json.loads(read_or_empty(_path(subject)))
        if record["format"] == 1 and record["fingerprint"] == _fingerprint(subject):
            checks = tuple(Check(str(name), True) for name in record["checks"])
            return Verification(record["level"], checks, unproven=record["unproven"], remembered=True)
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    return None
