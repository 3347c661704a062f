from __future__ import annotations

import random
import struct

import pytest

from jaxfix.detection import host, parsers, search
from jaxfix.detection.parsers import Device

TABLE = """\
| NVIDIA-SMI 535.104.06   Driver Version: 536.23    CUDA Version: 12.2 |
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
|   0  Tesla T4            Off  | 00000000:00:04.0 Off |                    0 |
| N/A   40C    P8     9W /  70W |      0MiB / 15360MiB |      0%      Default |
|   1  NVIDIA RTX A5000 Lapt... WDDM| 00000000:00:05.0  On |              N/A |
|    0   N/A  N/A      4242      C   python                            100MiB |
"""
QUERY = "name, driver_version, memory.total [MiB], compute_cap\nTesla T4, 560.35.03, 15360 MiB, 7.5\nNVIDIA A30, 560.35.03, [N/A], [N/A]\n"
MODULE = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  560.35.03  Release Build\nGCC version:  gcc version 11.4.0"


def test_the_table_gives_the_drivers_version_and_not_the_tools():
    assert parsers.smi(TABLE) == parsers.Smi("536.23", "12.2", (Device("Tesla T4"), Device("NVIDIA RTX A5000 Lapt...")))


@pytest.mark.parametrize(
    ("text", "driver", "cuda"),
    [
        ("| NVIDIA-SMI 612.1  KMD Version: 612.10  CUDA UMD Version: 13.3 |", "612.10", "13.3"),
        ("| NVIDIA-SMI 540.2.0  Driver Version: N/A  CUDA Version: 12.2 |", None, "12.2"),
        ("| NVIDIA-SMI 550.1  Driver Version: 551.23  CUDA Version: ERR! |", "551.23", None),
        ("Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 560.35", None, None),
    ],
)
def test_other_headings(text, driver, cuda):
    assert parsers.smi(text)[:2] == (driver, cuda)


def test_query_with_and_without_a_header():
    expected = parsers.Smi("560.35.03", devices=(Device("Tesla T4", "7.5", 15360), Device("NVIDIA A30")))
    assert parsers.smi_query(QUERY.replace("\n", "\r\n")) == expected
    assert (
        parsers.smi_query(QUERY.partition("\n")[2], ["name", "driver_version", "memory.total", "compute_cap"])
        == expected
    )


def test_files_and_compilers():
    assert parsers.kernel_module(MODULE) == "560.35.03"
    assert parsers.kernel_module("NVRM version: NVIDIA UNIX x86_64 Kernel Module  390.157  Wed Oct 12") == "390.157"
    assert parsers.tegra_release("# R35 (release), REVISION: 4.1, GCID: 1") == "35.4.1"
    assert parsers.compiler_version("Cuda compilation tools, release 12.3, V12.3.107") == "12.3.107"
    assert parsers.toolkit_version("CUDA Version 10.2.89\n") == "10.2.89"
    listing = '{"cuda_nvcc": {"version": "12.4.131"}, "cuda": {"name": "CUDA SDK", "version": "12.4.1"}}'
    assert [parsers.toolkit_version(listing, part) for part in ("cuda", "cuda_nvcc", "x")] == [
        "12.4.1",
        "12.4.131",
        None,
    ]


@pytest.mark.parametrize(
    ("value", "chosen"),
    [
        ("2,0", {0, 2}), (" 1 , 2", {1, 2}), ("0,-1,1", {0}), ("1,7,0", {1}), ("none", set()), ("0,0", set()),
        ("GPU-bb", {2}), ("GPU-aa11-2", {0}), ("GPU-aa", set()), ("GPU-bb,GPU-ff,GPU-aa1", {2}),
        ("MIG-GPU-aa22/1/0", {1}), ("MIG-0f0f", {0, 1, 2}),
    ],
)  # fmt: skip
def test_visible_devices(value, chosen):
    assert parsers.visible_devices(value, [Device(uuid=uuid) for uuid in ("aa1122", "aa2233", "bb3344")]) == chosen


@pytest.mark.parametrize(
    ("system", "reported", "arch"),
    [
        ("windows", "AMD64", "x86_64"),
        ("macos", "arm64", "arm64"),
        ("linux", "arm64", "aarch64"),
        ("linux", "ppc64le", "ppc64le"),
    ],
)
def test_architectures(system, reported, arch):
    assert host.normal_arch(system, reported) == arch


def loader_cache(*entries):
    """The bytes of /etc/ld.so.cache for (flags, path) pairs."""
    table, strings = b"", b""
    for flags, path in entries:
        start = 48 + 24 * len(entries) + len(strings)
        table += struct.pack("<III12x", flags, start + path.rindex("/") + 1, start)
        strings += path.encode() + b"\0"
    return b"glibc-ld.so.cache1.1" + struct.pack("<II20x", len(entries), len(strings)) + table + strings


@pytest.mark.parametrize("older_table", [b"", b"ld.so-1.7.0\0" + bytes(20)])
def test_the_cache_gives_the_first_library_of_this_architecture(older_table):
    data = loader_cache(
        (3, "/i386/libcuda.so.1"), (0x303, "/a/libcuda.so.1"), (0x303, "/b/libcuda.so.1"), (0x303, "/a/libz.so.1")
    )
    assert search.parse_cache(older_table + data, "x86_64") == {"libcuda.so.1": "/a/libcuda.so.1"}
    assert all(len(search.parse_cache(data[:end], "x86_64")) <= 1 for end in range(len(data)))


def test_any_version_survives_any_spacing():
    chance = random.Random(2)
    for _ in range(200):
        driver = ".".join(f"{chance.randrange(1000):02}" for _ in range(chance.randint(2, 3)))
        cuda, gap = f"{chance.randint(9, 20)}.{chance.randint(0, 12)}", " " * chance.randint(1, 40)
        line = f"| NVIDIA-SMI 1.2{gap}Driver Version{gap}:{gap}{driver}{gap}CUDA Version: {cuda}{gap}|"
        assert parsers.smi(line)[:2] == (driver, cuda)


def test_mangled_text_gives_a_version_or_nothing():
    chance = random.Random(3)
    for _ in range(1000):
        text = chance.choice([TABLE, QUERY, MODULE])
        for _ in range(4):
            at = chance.randrange(len(text) + 1)
            text = (
                text[:at]
                + chance.choice(["", "\n", ",", "|", "\0", "٣", ".", "9" * 50])
                + text[at + chance.randrange(9) :]
            )
        found = [*parsers.smi(text)[:2], parsers.smi_query(text).driver, parsers.kernel_module(text)]
        assert all(version is None or parsers.version(version) for version in found)
        assert parsers.visible_devices(text, [Device(uuid="aa")]) <= {0}
