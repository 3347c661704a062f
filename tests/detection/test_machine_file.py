from __future__ import annotations

import json
import random

import pytest

from jaxfix.detection import machine_file
from jaxfix.model.accelerators import Amd, AmdGpu, AmdState, Rocm, Tpu
from jaxfix.model.errors import BadInput
from jaxfix.model.machine import Driver, Gpu, GpuState, Library, Machine, Toolkit

FULL = Machine(
    os="linux", arch="aarch64", glibc="2.35", musl=True, macos="14.5", avx=False,
    driver=Driver("535.104.05", "12.4", True),
    gpus=(Gpu("NVIDIA A30", "8.0", 24576, 0, False), Gpu()),
    gpu_state=GpuState.HIDDEN, gpu_problem="CUDA_VISIBLE_DEVICES='' hides every GPU.", cuda_error=35,
    driver_folder="/run/opengl-driver/lib", nvml=False,
    toolkits=(
        Toolkit("/opt/cuda", "12.4", None, None, ("ptxas",), False, (Library("cudart", "/x", "12.4", "toolkit"),), ("PATH",)),
    ),
    shadowing=(Library("ptxas", "/bin/ptxas", None, "PATH"),),
    tegra="36.4.3", wsl=True, container=True, base_image_cuda="12.4.1", login_node=True,
    amd=Amd(
        (AmdGpu("gfx1036", "Raphael", True, False, (0, 1), False),),
        (Rocm("/opt/rocm-7.2.1", "7.2.1", ("libamdhip64.so.7",), "/opt/rocm-7.2.1/lib", True),),
        AmdState.NO_ACCESS, "This user may not read and write /dev/kfd.", "gfx1030",
    ),
    tpu=Tpu("v5e", 4, False),
    sources={"gpus": "libcuda"}, notes=("nvmlInit returned error 999.",),
)  # fmt: skip
# Format 1 as it is stored. A key may be added here, but none renamed or removed.
FULL_DOCUMENT = {
    "format": 1, "os": "linux", "arch": "aarch64", "glibc": "2.35", "musl": True, "macos": "14.5", "avx": False,
    "driver": {"version": "535.104.05", "cuda": "12.4", "forward_compatible": True},
    "gpus": [
        {"name": "NVIDIA A30", "compute_capability": "8.0", "memory_total_mib": 24576, "memory_free_mib": 0, "in_use": False},
        {"name": None, "compute_capability": None, "memory_total_mib": None, "memory_free_mib": None, "in_use": True},
    ],
    "gpu_state": "hidden", "gpu_problem": "CUDA_VISIBLE_DEVICES='' hides every GPU.", "cuda_error": 35,
    "driver_folder": "/run/opengl-driver/lib", "nvml": False,
    "toolkits": [{
        "root": "/opt/cuda", "cuda": "12.4", "cudnn": None, "ptxas": None, "missing": ["ptxas"], "on_loader_path": False,
        "libraries": [{"name": "cudart", "path": "/x", "version": "12.4", "found_by": "toolkit"}], "found_by": ["PATH"],
    }],
    "shadowing": [{"name": "ptxas", "path": "/bin/ptxas", "version": None, "found_by": "PATH"}],
    "tegra": "36.4.3", "wsl": True, "container": True, "base_image_cuda": "12.4.1", "login_node": True,
    "amd": {
        "gpus": [{"gfx": "gfx1036", "name": "Raphael", "integrated": True, "in_use": False, "visible": False, "indices": [0, 1]}],
        "state": "no-access", "problem": "This user may not read and write /dev/kfd.", "gfx_override": "gfx1030",
        "rocm": [{
            "root": "/opt/rocm-7.2.1", "version": "7.2.1", "sonames": ["libamdhip64.so.7"], "folder": "/opt/rocm-7.2.1/lib",
            "is_default": True,
        }],
    },
    "tpu": {"generation": "v5e", "chips": 4, "exposed": False},
    "other_accelerator": "tpu", "sources": {"gpus": "libcuda"}, "notes": ["nvmlInit returned error 999."],
}  # fmt: skip


@pytest.fixture
def read(tmp_path):
    def read(document, encoding="utf-8"):
        path = tmp_path / "machine.json"
        if not isinstance(document, str):
            document = json.dumps(document)
        path.write_bytes(document.encode(encoding))
        return machine_file.read(str(path))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("machine", [Machine(), Machine(cuda_error=-1), FULL])
def test_round_trip(read, machine, encoding):
    assert read(machine_file.to_json(machine), encoding) == machine


def test_a_file_in_a_code_page_is_refused(read):
    with pytest.raises(BadInput, match="not JSON"):
        read('{"os": "linux", "notes": ["café"]}', "cp1252")


def test_the_stored_keys_are_fixed(read):
    assert machine_file.to_json(FULL) == FULL_DOCUMENT
    assert read(FULL_DOCUMENT) == FULL


def test_the_home_folder_is_not_named(monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, "/home/kim")
    notes = ("/home/kim/lib/libcuda.so.1 is a stub.", "See /home/kim.", "/home/kimura/x", "/mnt/home/kim/x")
    written = machine_file.to_json(Machine(toolkits=(Toolkit("/home/kim"),), notes=notes))
    assert written["toolkits"][0]["root"] == "~"
    assert written["notes"] == ["~/lib/libcuda.so.1 is a stub.", "See ~.", *notes[2:]]


def test_a_brief_file(read):
    toolkit = {"root": "/usr/local/cuda-12.2", "cuda": "12.2", "cudnn": "8.9.4"}
    machine = read({"gpus": [{"name": "Tesla T4"}], "toolkits": [toolkit, {**toolkit, "cudnn": None}], "colour": [{}]})
    assert (machine.os, machine.arch, machine.gpu_state, machine.gpus) == (
        "linux",
        "x86_64",
        GpuState.READY,
        (Gpu("Tesla T4", "7.5"),),
    )
    assert machine.toolkits[0] == Toolkit("/usr/local/cuda-12.2", "12.2", "8.9.4", "12.2")
    assert [toolkit.complete for toolkit in machine.toolkits] == [True, False]


@pytest.mark.parametrize(
    ("driver", "state"),
    [({"cuda": "12.4"}, GpuState.READY), ({"version": None}, GpuState.NO_GPU), (None, GpuState.NO_GPU)],
)
def test_the_state_follows_from_the_driver(read, driver, state):
    assert read({"driver": driver, "gpus": None}).gpu_state == state


def test_an_unknown_library_is_ignored(read):
    copies = [{"name": "cunew", "path": "/a"}, {"name": "nvJitLink", "path": "/b", "found_by": "ld_preload"}]
    assert read({"os": "linux", "shadowing": copies}).shadowing == (Library("nvjitlink", "/b", None, "LD_PRELOAD"),)


def test_numbers_are_read_as_typed(read):
    machine = read(
        '{"os": "Darwin", "arch": "aarch64", "glibc": 2.30, "driver": {"version": 570.10, "cuda": 12.10}, "gpus": [{"compute_capability": 8}]}'
    )
    assert (machine.os, machine.arch, machine.glibc) == ("macos", "arm64", "2.30")
    assert (machine.driver, machine.gpus) == (Driver("570.10", "12.10"), (Gpu(None, "8.0"),))


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("", "is empty"),
        ('{"os": "linux",\n}', "is not JSON"),
        ([1], "not a machine file"),
        ({"format": 1, "pins": {}}, "not a machine file"),
        ({"format": 2, "os": 5}, '"format" 2'),
        ({"format": True, "os": "linux"}, '"format" is true'),
        ({"os": "plan9"}, '"os" is "plan9"'),
        ({"arch": 64}, '"arch" is 64'),
        ({"glibc": "new"}, '"glibc" is "new"'),
        ('{"glibc": NaN}', '"glibc" is NaN'),
        ({"driver": "550.54"}, '"driver" is "550.54"'),
        ({"driver": {"cuda": 12040}}, '"driver.cuda" is 12040'),
        ({"gpus": {}}, '"gpus" is an object'),
        ({"gpus": [{}, {"compute_capability": 86}]}, '"gpus[1].compute_capability" is 86'),
        ({"gpus": [{"memory_total_mib": -1}]}, '"gpus[0].memory_total_mib" is -1'),
        ({"os": "linux", "cuda_error": "stub"}, '"cuda_error" is "stub"'),
        ({"gpu_state": "fine"}, '"gpu_state" is "fine"'),
        ({"toolkits": [{"missing": [None]}]}, '"toolkits[0].missing[0]" is null'),
        ({"os": "linux", "wsl": "no"}, '"wsl" is "no"'),
        pytest.param("[" * 100_000, "limit of 32", id="deep"),
    ],
)
def test_a_wrong_file_names_its_fault(read, document, words):
    with pytest.raises(BadInput) as caught:
        read(document)
    assert words in caught.value.message
    assert caught.value.remedy


def test_the_nesting_limit_ignores_text(read):
    def nested(depth):
        return f'{{"os": "linux", "notes": ["\\"{"[" * 50}"], "x": {"[" * (depth - 1)}{"]" * (depth - 1)}}}'

    assert read(nested(32)).os == "linux"
    with pytest.raises(BadInput, match="nested"):
        read(nested(33))


def test_any_value_anywhere_is_read_or_refused(read):
    chance = random.Random(4)
    values = [
        None,
        True,
        0,
        -1,
        1e400,
        10**30,
        8.6,
        "",
        "x",
        "\x1b[0m",
        "\ud800",
        "12.4",
        "1..2",
        [],
        [[]],
        {},
        {"a": 1},
    ]
    accepted = 0
    for _ in range(600):
        holder = document = machine_file.to_json(FULL)
        while True:
            keys = range(len(holder))
            if isinstance(holder, dict):
                keys = list(holder)
            key = chance.choice(keys)
            if not isinstance(holder[key], (dict, list)) or chance.random() < 0.2:
                break
            holder = holder[key]
        holder[key] = chance.choice(values)
        try:
            machine = read(document)
        except BadInput:
            continue
        accepted += 1
        assert read(machine_file.to_json(machine)) == machine
    assert 100 < accepted < 500


@pytest.mark.parametrize(
    "names, nvidia, amd, has_tpu",
    [
        (["AMD Instinct MI300X"], [], ["gfx942"], False),
        (["MI250X", "Radeon 780M"], [], ["gfx90a", "gfx1103"], False),
        (["AMD Instinct MI9000"], [], [None], False),
        (["Intel UHD Graphics 630", "GeForce RTX 3060"], ["8.6"], [], False),
        (["Apple M2"], [], [], False),
        (["TPU v5e"], [], [], True),
    ],
)
def test_a_gpu_belongs_to_the_maker_that_its_name_shows(read, names, nvidia, amd, has_tpu):
    machine = read({"gpus": [{"name": name} for name in names], "driver": {"version": "6.8.5"}})
    assert list(machine.capabilities) == nvidia and machine.gpu_in_sight == bool(nvidia)
    assert [gpu.gfx for gpu in machine.amd.gpus] == amd and (machine.tpu is not None) == has_tpu
