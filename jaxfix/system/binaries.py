"""Facts read from ELF libraries without loading them. Some are a gigabyte, so only headers and tables are read."""

from __future__ import annotations

import os
import re
import struct
from typing import BinaryIO, Iterator, NamedTuple

from jaxfix.base.text import Numbers

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_ELF_HEADER = struct.Struct("<40xQ10xHH2x")  # where the table of sections is, the size of an entry, and their number
_FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_CONTAINER_HEADER = struct.Struct("<4s2xHQ")  # the magic number, its own size, and that of its entries
_ENTRY_HEADER = struct.Struct("<H2xIQ12xI")  # the kind of code, its own size, that of the code, and the target
_PTX, _MACHINE_CODE = 1, 2
_CHUNK_BYTES = 2**16


class GpuCode(NamedTuple):
    """The compute capabilities for which a library holds code."""

    machine_code: set[Numbers]
    ptx: set[Numbers]


def is_elf(path: str) -> bool:
    if not os.path.isfile(path):  # opening a pipe would block
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(_ELF64_LITTLE_ENDIAN)) == _ELF64_LITTLE_ENDIAN
    except OSError:
        return False


def is_cut_short(path: str) -> bool:
    """Whether a file ends within its ELF header or its table of sections, which a linker or `strip` puts last."""
    with open(path, "rb") as file:
        header = file.read(_ELF_HEADER.size)
    if len(header) < _ELF_HEADER.size:
        return True
    start, size, count = _ELF_HEADER.unpack(header)
    return header.startswith(_ELF64_LITTLE_ENDIAN) and bool(start + size * count > os.path.getsize(path))


def nvjitlink_provides(path: str) -> Numbers | None:
    """The newest CUDA release whose nvJitLink interface a library defines."""
    if not is_elf(path):
        return None
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    releases = []
    try:
        with open(path, "rb") as file:
            table = ELFFile(file).get_section_by_name(".dynsym")
            if not isinstance(table, SymbolTableSection):
                return None
            for symbol in table.iter_symbols():
                match = re.fullmatch(r"__nvJitLink[A-Za-z]+_([0-9]{1,3})_([0-9]{1,3})", symbol.name)
                if match and symbol["st_shndx"] != "SHN_UNDEF":
                    releases.append((int(match[1]), int(match[2])))
    except Exception:  # on a damaged file, pyelftools raises many kinds besides its own
        return None
    return max(releases, default=None)


def gpu_code(path: str) -> GpuCode | None:
    """Both sets are empty for a sound library with no GPU code. None means that the file is unreadable or corrupt."""
    if not is_elf(path):
        return None
    from elftools.elf.elffile import ELFFile

    code = GpuCode(machine_code=set(), ptx=set())
    try:
        with open(path, "rb") as file:
            section = ELFFile(file).get_section_by_name(".nv_fatbin")
            if section is None:
                return code
            start = section["sh_offset"]
            for kind, target in _fatbin_entries(file, start, start + section["sh_size"]):
                capability = divmod(target, 10)  # 86 is 8.6
                if kind == _MACHINE_CODE:
                    code.machine_code.add(capability)
                elif kind == _PTX:
                    code.ptx.add(capability)
    except Exception:  # as above
        return None
    return code


def _fatbin_entries(file: BinaryIO, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The kind and target of each piece of code. NVIDIA's format is a row of containers, each a row of entries."""
    position = start
    found_container = False
    while position + _CONTAINER_HEADER.size <= end:
        magic, header_size, body_size = _CONTAINER_HEADER.unpack(_read(file, position, _CONTAINER_HEADER.size))
        if magic != _FATBIN_MAGIC:  # padding
            chunk = _read(file, position, min(_CHUNK_BYTES, end - position))
            if _FATBIN_MAGIC in chunk:
                position += chunk.index(_FATBIN_MAGIC)
            else:
                position += len(chunk) - len(_FATBIN_MAGIC)  # the magic number may lie across two chunks
            continue
        found_container = True
        entry = position + header_size
        position = entry + body_size
        if header_size < _CONTAINER_HEADER.size or position > end:
            raise ValueError("corrupt container")
        while entry + _ENTRY_HEADER.size <= position:
            kind, header_size, body_size, target = _ENTRY_HEADER.unpack(_read(file, entry, _ENTRY_HEADER.size))
            entry += header_size + body_size
            if header_size < _ENTRY_HEADER.size or entry > position:
                raise ValueError("corrupt entry")
            yield kind, target
    if end > start and not found_container:
        raise ValueError("a fat binary in no known format")


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    data = file.read(size)
    if len(data) < size:
        raise ValueError("truncated")
    return data
