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
_PREFIXES = (b"libcu", b"libnv", b"libnccl", b"libamdhip64")


def parse_cache(data: bytes, arch: str) -> dict[str, str]:
    """NVIDIA's libraries and HIP in /etc/ld.so.cache, by name. Reading it is much quicker than running ldconfig."""
    start = data.find(_CACHE_MAGIC)  # before glibc 2.32, a table in an older format comes first
    if start < 0 or len(data) < start + _CACHE_HEADER_BYTES:
        return {}
    data = data[start:]
    (count,) = struct.unpack_from("<I", data, len(_CACHE_MAGIC))
    table = data[_CACHE_HEADER_BYTES : _CACHE_HEADER_BYTES + count * _CACHE_ENTRY_BYTES]
    if len(table) < count * _CACHE_ENTRY_BYTES:
        return {}
    found: dict[str, str] = {}
    end_of_strings = data.rfind(b"\0")
    for flags, name_offset, path_offset in struct.iter_unpack("<III12x", table):
        if data.startswith(_PREFIXES, name_offset) and flags == _CACHE_FLAGS.get(arch, flags):
            if max(name_offset, path_offset) > end_of_strings:
                return {}
            found.setdefault(_c_string(data, name_offset), _c_string(data, path_offset))
    return found


def _c_string(data: bytes, start: int) -> str:
    return os.fsdecode(data[start : data.find(b"\0", start)])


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
    if not one or not other:
        return False
    try:
        return os.path.samefile(one, other)
    except OSError:
        return False


class Loader:
    """Predicts which file the dynamic loader would take for a soname, without loading anything."""

    def __init__(self, root: str, arch: str) -> None:
        self.root = root
        self.arch = arch
        self.cache = _read_cache(root, arch)  # soname: path
        library_path = os.environ.get("LD_LIBRARY_PATH")
        self.folders = absolute(re.split("[:;]", library_path)) if library_path else []
        self.defaults = []
        for name in (f"lib/{arch}-linux-gnu", "lib64", "lib"):
            self.defaults += [f"{root}/{name}", f"{root}/usr/{name}"]
        self.preloaded = self._preloaded_files()
        self._listings: dict[str, list[str]] = {}

    def names(self, folder: str) -> list[str]:
        """The files in a folder that may be NVIDIA's libraries."""
        if folder not in self._listings:
            self._listings[folder] = [name for name in list_folder(folder) if name.startswith(("libcu", "libn"))]
        return self._listings[folder]

    def find_unaided(self, soname: str) -> str | None:
        """The copy that loads with no environment variable."""
        cached = self.cache.get(soname)
        if cached and os.path.isfile(cached):
            return cached
        return _first_in(self.defaults, soname)

    def find(self, soname: str) -> str | None:
        """The copy that a search gives now."""
        return _first_in(self.folders, soname) or self.find_unaided(soname)

    def _preloaded_files(self) -> list[str]:
        paths = []
        for entry in os.environ.get("LD_PRELOAD", "").replace(":", " ").split():
            path: str | None = entry
            if "/" not in entry:
                path = self.find(entry)
            if path and os.path.isfile(path):
                paths.append(path)
        return absolute(paths)


def _read_cache(root: str, arch: str) -> dict[str, str]:
    try:
        with open(f"{root}/etc/ld.so.cache", "rb") as file:
            return parse_cache(file.read(), arch)
    except OSError:
        return {}


def _first_in(folders: list[str], soname: str) -> str | None:
    for folder in folders:
        path = f"{folder}/{soname}"
        if os.path.isfile(path):
            return path
    return None
