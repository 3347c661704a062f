"""Read what a ROCm plugin and its pjrt need of a machine from their binaries. It takes readelf and zstd."""

from __future__ import annotations

import pathlib
import re
import struct
import subprocess
from typing import Any, Iterator

from tools.audit.common import run, tool

_OF_THE_SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|numa)\.so|ld-linux")
_STRING_VIEW_BYTES = 16


def _readelf(path: pathlib.Path, option: str) -> str:
    return run(tool("readelf"), "--wide", option, path)


def _sections(path: pathlib.Path) -> dict[str, tuple[int, int, int]]:
    """The address, the offset and the size of each."""
    rows = re.findall(r"\] (\.\S+) +\S+ +([0-9a-f]{16}) ([0-9a-f]+) ([0-9a-f]+)", _readelf(path, "--sections"))
    return {name: (int(address, 16), int(offset, 16), int(size, 16)) for name, address, offset, size in rows}


def sonames(path: pathlib.Path) -> set[str]:
    needed = re.findall(r"\(NEEDED\).*\[(.+)\]", _readelf(path, "--dynamic"))
    return {soname for soname in needed if not _OF_THE_SYSTEM.match(soname)}


def search_path(path: pathlib.Path) -> list[str]:
    return ":".join(re.findall(r"\(R(?:UN)?PATH\).*\[(.+)\]", _readelf(path, "--dynamic"))).split(":")


def gpu_code(path: pathlib.Path) -> list[str]:
    _, offset, size = _sections(path)[".hip_fatbin"]
    bundle = path.read_bytes()[offset : offset + size]
    if bundle.startswith(b"CCOB"):  # compressed; zstd complains of the padding after it has written the data
        frame = bundle[bundle.index(b"\x28\xb5\x2f\xfd") :]
        bundle = subprocess.run([tool("zstd"), "-dc"], input=frame, capture_output=True).stdout
    targets = re.findall(rb"hip(?:v4)?-amdgcn-amd-amdhsa--(gfx\d+(?:-\d)?-generic|gfx[0-9a-f]{3,4})", bundle)
    return sorted({target.decode() for target in targets})


def _gfx_pointers(path: pathlib.Path) -> Iterator[tuple[int, str]]:
    """Each place in the library's data that points at the name of a target."""
    address, offset, size = _sections(path)[".rodata"]
    _, table, table_size = _sections(path)[".rela.dyn"]
    data = path.read_bytes()
    found = re.finditer(rb"gfx[0-9a-f]{3,4}(?=\0)", data[offset : offset + size])
    texts = {address + match.start(): match[0].decode() for match in found}
    for place, _, pointee in struct.iter_unpack("<QQq", data[table : table + table_size]):
        if pointee in texts:
            yield place, texts[pointee]


def accepted_gpus(path: pathlib.Path) -> list[str]:
    """XLA's own list. It is an array of string views, as are its lists of families and LLVM's of every target."""
    arrays: list[list[str]] = []
    previous = 0
    for place, name in sorted(_gfx_pointers(path)):
        if place - previous != _STRING_VIEW_BYTES or name in arrays[-1]:
            arrays.append([])
        arrays[-1].append(name)
        previous = place
    (accepted,) = {tuple(names) for names in arrays if {"gfx908", "gfx1100"} <= set(names) and "gfx909" not in names}
    return sorted(accepted)


def read(folder: pathlib.Path) -> dict[str, Any]:
    """`folder` holds both wheels, unpacked."""
    libraries = sorted(folder.rglob("*.so"))
    (xla,) = folder.glob("jax_plugins/*/xla_rocm_plugin.so")
    (kernels,) = folder.glob("jax_rocm*_plugin/_prng.so")
    (metadata,) = folder.glob("*_plugin-*.dist-info/METADATA")
    stated = re.search(r"(?m)^Summary: .*ROCm[: ]+(\d+\.\d+)", metadata.read_text(encoding="utf-8"))
    return {
        "built_for": stated and stated[1],
        "sonames": sorted(set().union(*map(sonames, libraries))),
        "looks_in_opt_rocm": "/opt/rocm/lib" in search_path(xla),
        "looks_in_wheels": "$ORIGIN/../../_rocm_sdk_core/lib" in search_path(xla),
        "code": gpu_code(kernels),
        "accepted": accepted_gpus(xla),
    }
