"""Facts read from ELF libraries without loading them. Some are a gigabyte, so only headers and tables are read."""

from __future__ import annotations

import os
import re
import struct
from typing import BinaryIO, Iterator, NamedTuple

from jaxfix.base.text import Numbers

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_DYNSYM = 11
_UNDEFINED = 0  # the section of a symbol that a library only imports
_FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_PTX, _MACHINE_CODE = 1, 2
_CONTAINER_HEADER_BYTES, _ENTRY_HEADER_BYTES = 16, 32
_MAX_TABLE_BYTES = 64 * 2**20
_CHUNK_BYTES = 2**16
_NVJITLINK_SYMBOL = re.compile(rb"__nvJitLink[A-Za-z]+_([0-9]{1,3})_([0-9]{1,3})\0")
_UNREADABLE = (OSError, ValueError, IndexError, OverflowError, struct.error)


class GpuCode(NamedTuple):
    """The compute capabilities for which a library holds code."""

    machine_code: set[Numbers]
    ptx: set[Numbers]


class _FatbinEntry(NamedTuple):
    """One piece of GPU code in a fat binary."""

    kind: int
    capability: Numbers


class _Section(NamedTuple):
    """One row of an ELF file's section table."""

    name: int  # an offset into the section of names
    kind: int
    offset: int
    size: int
    link: int  # for a table of symbols, the section that holds their names


class _Elf:
    """Reads the sections of an ELF file. Every method raises one of `_UNREADABLE` for a corrupt file."""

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


def gpu_code(path: str) -> GpuCode | None:
    """Both sets are empty for a sound library with no GPU code. None means that the file is unreadable or corrupt."""
    code = GpuCode(machine_code=set(), ptx=set())
    try:
        with _open(path) as file:
            elf = _Elf(file)
            for section in elf.named(b".nv_fatbin"):
                for entry in _fatbin_entries(elf, section):
                    if entry.kind == _MACHINE_CODE:
                        code.machine_code.add(entry.capability)
                    elif entry.kind == _PTX:
                        code.ptx.add(entry.capability)
    except _UNREADABLE:
        return None
    return code


def _fatbin_entries(elf: _Elf, section: _Section) -> Iterator[_FatbinEntry]:
    """The section is a row of containers with padding between them, and each container is a row of entries."""
    position = section.offset
    end = section.offset + section.size
    found_container = False
    while position + _CONTAINER_HEADER_BYTES <= end:
        magic, header_size, body_size = struct.unpack("<4s2xHQ", elf.read(position, _CONTAINER_HEADER_BYTES))
        if magic != _FATBIN_MAGIC:
            position = _skip_padding(elf, position, end)
            continue
        body = position + header_size
        position = body + body_size
        if header_size < _CONTAINER_HEADER_BYTES or position > end:
            raise ValueError("corrupt container")
        found_container = True
        yield from _container_entries(elf, body, position)
    if section.size and not found_container:
        raise ValueError("a fat binary in no known format")


def _skip_padding(elf: _Elf, position: int, end: int) -> int:
    chunk = elf.read(position, min(_CHUNK_BYTES, end - position))
    distance = chunk.find(_FATBIN_MAGIC)
    if distance > 0:
        return position + distance
    return position + len(chunk) - len(_FATBIN_MAGIC)  # the magic number may lie across two chunks


def _container_entries(elf: _Elf, position: int, end: int) -> Iterator[_FatbinEntry]:
    while position + _ENTRY_HEADER_BYTES <= end:
        kind, header_size, body_size, target = struct.unpack("<H2xIQ12xI", elf.read(position, _ENTRY_HEADER_BYTES))
        position += header_size + body_size
        if header_size < _ENTRY_HEADER_BYTES or position > end:
            raise ValueError("corrupt entry")
        yield _FatbinEntry(kind, divmod(target, 10))  # 86 is capability 8.6


def nvjitlink_provides(path: str) -> Numbers | None:
    """The newest CUDA release whose nvJitLink interface a library defines."""
    releases: list[Numbers] = []
    try:
        with _open(path) as file:
            elf = _Elf(file)
            for section in elf.sections:
                if section.kind == _DYNSYM:
                    releases += _nvjitlink_releases(elf, section)
    except _UNREADABLE:
        return None
    return max(releases, default=None)


def _nvjitlink_releases(elf: _Elf, symbols: _Section) -> Iterator[Numbers]:
    names = elf.content(elf.sections[symbols.link])
    for name_offset, defined_in in struct.iter_unpack("<I2xH16x", elf.content(symbols)):
        if defined_in == _UNDEFINED:
            continue
        match = _NVJITLINK_SYMBOL.match(names, name_offset)
        if match:
            yield int(match[1]), int(match[2])
