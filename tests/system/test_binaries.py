from __future__ import annotations

import os
import random
import struct

import pytest
from fake_driver import compile_library

from jaxfix.system import binaries
from jaxfix.system.binaries import GpuCode

PTX, MACHINE_CODE = 1, 2


def container(*entries):
    body = b"".join(struct.pack("<HHIQ12xI32x", kind, 257, 64, 16, sm) + bytes(16) for kind, sm in entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def elf(content, section=b".nv_fatbin"):
    names = b"\0.shstrtab\0" + section + b"\0"
    table = 64 + len(names) + len(content)
    header = b"\x7fELF\x02\x01".ljust(40, b"\0") + struct.pack("<Q10xHHH", table, 64, 3, 1)
    rows = [(0, 0, 0, 0), (1, 3, 64, len(names)), (11, 1, 64 + len(names), len(content))]
    return header + names + content + b"".join(struct.pack("<II16xQQ24x", *row) for row in rows)


def code_in(tmp_path, data):
    (tmp_path / "lib.so").write_bytes(data)
    return binaries.gpu_code(str(tmp_path / "lib.so"))


@pytest.mark.parametrize("padding", [0, 8, 24, 2**16 - 2, 200_000])
def test_targets_of_every_container(tmp_path, padding):
    content = container((MACHINE_CODE, 70), (PTX, 90)) + bytes(padding) + container((MACHINE_CODE, 120), (8, 52))
    assert code_in(tmp_path, elf(content + bytes(padding))) == GpuCode(machine_code={(7, 0), (12, 0)}, ptx={(9, 0)})


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"INPUT(libcudart.so.12)",
        elf(container((MACHINE_CODE, 70)))[:-10],
        elf(container((MACHINE_CODE, 70)) + container((PTX, 90))[:-8]),
        elf(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 64) + bytes(64)),
        elf(b"\xff" * 200),
    ],
    ids=["empty", "linker script", "cut short", "cut container", "entry of no size", "no container"],
)
def test_a_corrupt_file_is_unreadable(tmp_path, data):
    assert code_in(tmp_path, data) is None


def test_a_sound_library_may_hold_no_gpu_code(tmp_path):
    no_code = GpuCode(machine_code=set(), ptx=set())
    assert code_in(tmp_path, elf(container((MACHINE_CODE, 70)), b".nv_fatbin_other")) == no_code
    assert code_in(tmp_path, elf(b"")) == no_code
    assert binaries.gpu_code(str(compile_library(tmp_path / "plain.so", "int answer;"))) == no_code


def test_what_is_not_a_file_is_unreadable(tmp_path):
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe")
    for name in ("pipe", "absent", "."):
        assert binaries.gpu_code(str(tmp_path / name)) is None
        assert not binaries.is_elf(str(tmp_path / name))


def test_damage_never_raises(tmp_path):
    chance = random.Random(1)
    whole = elf(container((MACHINE_CODE, 70), (PTX, 90)))
    for _ in range(500):
        data = bytearray(whole)
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.choice([0, 11, 255, chance.randrange(256)])
        code = code_in(tmp_path, data)
        assert code is None or len(code.machine_code) + len(code.ptx) <= 2
        assert binaries.nvjitlink_provides(str(tmp_path / "lib.so")) is None


def test_nvjitlink_symbols_compare_as_numbers(tmp_path):
    source = """
        void __nvJitLinkAddData_12_4(void), __nvJitLinkComplete_12_1(void);
        void __nvJitLinkCreate_12_9(void) { __nvJitLinkAddData_12_4(); }
        void __nvJitLinkCreate_12_10(void) { __nvJitLinkComplete_12_1(); }
    """
    both = str(compile_library(tmp_path / "both.so", source))
    neither = str(compile_library(tmp_path / "neither.so", "int nvJitLinkCreate;"))
    assert binaries.nvjitlink_provides(both) == (12, 10)
    assert binaries.nvjitlink_provides(neither) is None


def test_damage_to_a_real_librarys_tables_never_raises(tmp_path):
    path = compile_library(tmp_path / "lib.so", "void __nvJitLinkCreate_12_9(void) {}")
    whole, chance = path.read_bytes(), random.Random(2)
    (section_table,) = struct.unpack_from("<Q", whole, 40)
    places = [*range(1024), *range(section_table, len(whole))]
    answers = set()
    for _ in range(150):
        data = bytearray(whole)
        for place in chance.sample(places, 20):
            data[place] = chance.choice([0, 255, chance.randrange(256)])
        code_in(tmp_path, data)
        answers.add(binaries.nvjitlink_provides(str(path)))
    assert {None, (12, 9)} <= answers
