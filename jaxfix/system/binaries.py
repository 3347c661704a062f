"""Facts read from ELF libraries without loading them. Some are a gigabyte, so only headers and tables are read."""

from __future__ import annotations

import os
import re
import struct
from typing import BinaryIO, Iterator, NamedTuple

from jaxfix.base.text import Numbers

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_DYNSYM = 11
_FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_PTX, _MACHINE_CODE = 1, 2
_MAX_TABLE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**16
_NVJITLINK_SYMBOL = re.compile(rb"__nvJitLink[A-Za-z]+_([0-9]{1,3})_([0-9]{1,3})\0")
_UNREADABLE = (OSError, ValueError, IndexError, OverflowError, struct.error)


class _Section(NamedTuple):
    name: int
    kind: int
    offset: int
    size: int
    link: int


class _Elf:
    """Every method raises one of `_UNREADABLE` for a corrupt file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        header = self.read(0, 64)
        if not header.startswith(_ELF64_LITTLE_ENDIAN):
            raise ValueError("not a 64-bit ELF file")
        start, count, self._names = struct.unpack_from("<Q12xHH", header, 40)
        self.sections = [_Section(*row) for row in struct.iter_unpack("<II16xQQI20x", self.read(start, count * 64))]

    def read(self, offset: int, size: int) -> bytes:
        if size > _MAX_TABLE_BYTES:
            raise ValueError("table too large")
        self._file.seek(offset)
        data = self._file.read(size)
        if len(data) < size:
            raise ValueError("truncated")
        return data

    def content(self, section: _Section) -> bytes:
        return self.read(section.offset, section.size)

    def named(self, name: bytes) -> list[_Section]:
        names = self.content(self.sections[self._names])
        return [section for section in self.sections if names.startswith(name + b"\0", section.name)]

    def tables(self, kind: int) -> Iterator[tuple[bytes, bytes]]:
        """Each section of a kind, with its strings."""
        for section in self.sections:
            if section.kind == kind:
                yield self.content(section), self.content(self.sections[section.link])


def _open(path: str) -> BinaryIO:
    if not os.path.isfile(path):  # opening a pipe would block
        raise ValueError("not a file")
    return open(path, "rb", buffering=0)


def is_elf(path: str) -> bool:
    try:
        with _open(path) as file:
            return file.read(len(_ELF64_LITTLE_ENDIAN)) == _ELF64_LITTLE_ENDIAN
    except _UNREADABLE:
        return False


def gpu_code(path: str) -> tuple[set[Numbers], set[Numbers]]:
    """The compute capabilities for which a library holds machine code, and PTX. Both are empty if it is unreadable."""
    found: dict[int, set[Numbers]] = {_MACHINE_CODE: set(), _PTX: set()}
    try:
        with _open(path) as file:
            elf = _Elf(file)
            for section in elf.named(b".nv_fatbin"):
                for kind, target in _fatbin_entries(elf, section.offset, section.offset + section.size):
                    if kind in found:
                        found[kind].add(divmod(target, 10))
    except _UNREADABLE:
        return set(), set()
    return found[_MACHINE_CODE], found[_PTX]


def _fatbin_entries(elf: _Elf, position: int, end: int) -> Iterator[tuple[int, int]]:
    while position + 16 <= end:
        magic, header, size = struct.unpack("<4s2xHQ", elf.read(position, 16))
        if magic != _FATBIN_MAGIC:  # padding between two containers
            chunk = elf.read(position, min(_CHUNK_BYTES, end - position))
            ahead = chunk.find(_FATBIN_MAGIC)
            position += ahead if ahead > 0 else len(chunk) - len(_FATBIN_MAGIC)
            continue
        entry, position = position + header, position + header + size
        if header < 16 or position > end:
            raise ValueError("corrupt container")
        while entry + 32 <= position:
            kind, header, size, target = struct.unpack("<H2xIQ12xI", elf.read(entry, 32))
            entry += header + size
            if header < 32 or entry > position:
                raise ValueError("corrupt entry")
            yield kind, target


def nvjitlink_provides(path: str) -> Numbers | None:
    """The newest CUDA release whose nvJitLink interface a library defines."""
    releases: list[Numbers] = []
    try:
        with _open(path) as file:
            for symbols, strings in _Elf(file).tables(_DYNSYM):
                for name, section in struct.iter_unpack("<I2xH16x", symbols):
                    match = section and _NVJITLINK_SYMBOL.match(strings, name)
                    if match:
                        releases.append((int(match[1]), int(match[2])))
    except _UNREADABLE:
        return None
    return max(releases, default=None)
