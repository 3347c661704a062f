"""Where the dynamic loader and the shell look. `root` prefixes every fixed path, so tests can supply a machine."""

from __future__ import annotations

import os
import re
import struct
from typing import Iterable

from jaxfix.system.files import list_folder

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER_BYTES, _CACHE_ENTRY_BYTES = 48, 24
_CACHE_FLAGS = {"x86_64": 0x0303, "aarch64": 0x0A03, "ppc64le": 0x0503}  # others are 32-bit or foreign libraries
_NVIDIA_PREFIXES = (b"libcu", b"libnv", b"libnccl")


def parse_cache(data: bytes, arch: str) -> dict[str, str]:
    """NVIDIA's libraries in /etc/ld.so.cache, by name. Reading it is much quicker than running ldconfig."""
    data = data[max(data.find(_CACHE_MAGIC), 0) :]  # before glibc 2.32, a table in an older format comes first
    if not data.startswith(_CACHE_MAGIC) or len(data) < _CACHE_HEADER_BYTES:
        return {}
    (count,) = struct.unpack_from("<I", data, len(_CACHE_MAGIC))
    table = data[_CACHE_HEADER_BYTES : _CACHE_HEADER_BYTES + count * _CACHE_ENTRY_BYTES]
    if len(table) < count * _CACHE_ENTRY_BYTES:
        return {}
    found: dict[str, str] = {}
    last = data.rfind(b"\0")
    for flags, *offsets in struct.iter_unpack("<III12x", table):
        if data.startswith(_NVIDIA_PREFIXES, offsets[0]) and flags == _CACHE_FLAGS.get(arch, flags):
            if max(offsets) > last:
                return {}
            name, path = (os.fsdecode(data[start : data.find(b"\0", start)]) for start in offsets)
            found.setdefault(name, path)
    return found


def absolute(paths: Iterable[str]) -> list[str]:
    """Without repeats. An empty entry means the current folder, which may have been deleted."""
    found = []
    for path in paths:
        try:
            found.append(os.path.abspath(path))
        except OSError:
            continue
    return list(dict.fromkeys(found))


def programs(name: str) -> list[str]:
    """Every program of this name on PATH, in order."""
    paths = (os.path.join(folder, name) for folder in absolute(os.environ.get("PATH", "").split(os.pathsep)))
    return [path for path in paths if os.path.isfile(path) and os.access(path, os.X_OK)]


def same_file(one: str | None, other: str | None) -> bool:
    try:
        return bool(one and other and os.path.samefile(one, other))
    except OSError:
        return False


class Loader:
    def __init__(self, root: str, arch: str) -> None:
        self.root = root
        self.arch = arch
        try:
            with open(f"{root}/etc/ld.so.cache", "rb") as file:
                self.cache = parse_cache(file.read(), arch)
        except OSError:
            self.cache = {}
        listed = os.environ.get("LD_LIBRARY_PATH")
        self.folders = absolute(re.split("[:;]", listed)) if listed else []
        self.defaults = [
            f"{root}{top}/{folder}" for folder in (f"lib/{arch}-linux-gnu", "lib64", "lib") for top in ("", "/usr")
        ]
        self._listings: dict[str, list[str]] = {}
        entries = os.environ.get("LD_PRELOAD", "").replace(":", " ").split()
        paths = (entry if "/" in entry else self.find(entry) for entry in entries)
        self.preloaded = absolute(path for path in paths if path and os.path.isfile(path))

    def names(self, folder: str) -> list[str]:
        """The files in a folder that may be NVIDIA's libraries."""
        if folder not in self._listings:
            self._listings[folder] = [name for name in list_folder(folder) if name.startswith(("libcu", "libn"))]
        return self._listings[folder]

    def find_unaided(self, soname: str) -> str | None:
        """The copy that loads with no environment variable."""
        paths = [self.cache.get(soname, ""), *(f"{folder}/{soname}" for folder in self.defaults)]
        return next(filter(os.path.isfile, paths), None)

    def find(self, soname: str) -> str | None:
        """The copy that a search gives now."""
        paths = (f"{folder}/{soname}" for folder in self.folders)
        return next(filter(os.path.isfile, paths), None) or self.find_unaided(soname)
