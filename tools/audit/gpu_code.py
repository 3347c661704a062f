"""Which GPUs a library holds code for. Needs readelf. A target is written as in `sm_75`: capability 7.5 is 75."""

from __future__ import annotations

import collections
import pathlib
import re
import struct
from typing import Iterable, Mapping

from tools.audit.common import run, tool
from tools.audit.versions import numbers

_CONTAINER_MAGIC = 0xBA55ED50
# Entries of other kinds are input for the linker, which no GPU runs.
_KINDS = {1: "ptx", 2: "sass"}


def read(path: pathlib.Path) -> dict[str, dict[int, int]]:
    """How many images of machine code ("sass") and of PTX a library holds for each target."""
    found: dict[str, dict[int, int]] = {"sass": collections.Counter(), "ptx": collections.Counter()}
    section = re.search(r" \.nv_fatbin +\w+ +\w+ (\w+) (\w+)", run(tool("readelf"), "-SW", path))
    if not section:
        return found
    position = int(section[1], 16)
    end = position + int(section[2], 16)
    with path.open("rb") as file:
        while position < end:
            file.seek(position)
            magic, _, header, size = struct.unpack("<IHHQ", file.read(16))
            if magic != _CONTAINER_MAGIC:  # Padding between containers.
                position += 8
                continue
            entry = position + header
            position = entry + size
            while entry < position:
                file.seek(entry)
                kind, _, header, size, target = struct.unpack("<HHIQ12xI", file.read(32))
                if kind in _KINDS:
                    found[_KINDS[kind]][target] += 1
                entry += header + size
    return found


def of_plugin(python: pathlib.Path, major: int) -> dict[str, list[int]]:
    """The targets of JAX's own precompiled kernels, in the virtual environment of this interpreter."""
    (library,) = python.parents[1].glob(f"lib/*/site-packages/jax_cuda{major}_plugin/_prng.so")
    return {kind: sorted(counts) for kind, counts in read(library).items()}


def target_of(capability: str) -> int:
    major, minor = numbers(capability)
    return major * 10 + minor


def has_machine_code(code: Mapping[str, Iterable[int]], capability: str) -> bool:
    """Machine code runs on the GPU it was made for, and on later ones of the same major."""
    gpu = target_of(capability)
    return any(target // 10 == gpu // 10 and target <= gpu for target in code["sass"])


def has_ptx(code: Mapping[str, Iterable[int]], capability: str) -> bool:
    """A driver can compile PTX for the GPU it was made for, and for any later one."""
    return any(target <= target_of(capability) for target in code["ptx"])
