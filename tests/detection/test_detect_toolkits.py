"""Toolkits and shadowing copies, in the layouts that people have."""

from __future__ import annotations

import sys

import pytest
from fake_driver import compile_library
from test_detect import Box
from test_detect_parsers import loader_cache

from jaxfix.detection import host
from jaxfix.detection.children import ptxas_version

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="lays out a Linux machine")

CUDA_12 = {
    "cudart": ("12", "12.4.127"), "cublas": ("12", "12.4.5.8"), "cufft": ("11", "11.2.1.3"),
    "cusolver": ("11", "11.6.1.9"), "cusparse": ("12", "12.3.1.170"), "cupti": ("12", "2024.1.1"),
    "nvJitLink": ("12", "12.4.127"),
}  # fmt: skip
CUDA_11 = {
    "cudart": ("11.0", "11.8.89"), "cublas": ("11", "11.11.3.6"), "cufft": ("10", "10.9.0.58"),
    "cusolver": ("11", "11.4.1.48"), "cusparse": ("11", "11.7.5.86"), "cupti": ("11.8", "2022.3.0"),
}  # fmt: skip
SYSTEM = "usr/lib/x86_64-linux-gnu"
CUDNN_HEADER = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 1\n#define CUDNN_PATCHLEVEL 0\n"


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "platform", lambda: ("linux", "x86_64"))
    return Box(tmp_path, monkeypatch)


def add_libraries(box, folder, table):
    for stem, (suffix, version) in table.items():
        real = box.write(f"{folder}/lib{stem}.so.{version}")
        real.with_name(f"lib{stem}.so.{suffix}").symlink_to(real.name)


def add_compiler(box, root, version, libdevice="nvvm/libdevice"):
    box.script(f"{root}/bin/ptxas", f"echo 'Cuda compilation tools, release {version[:4]}, V{version}'")
    box.write(f"{root}/{libdevice}/libdevice.10.bc")


def add_cudnn(box, path, version, built_for):
    source = f"long cudnnGetVersion() {{ return {version}; }} long cudnnGetCudartVersion() {{ return {built_for}; }}"
    compile_library(box.root / path, source)


def ldconfig(box, folder):
    entries = [(0x303, str(path)) for path in sorted((box.root / folder).iterdir())]
    box.write("etc/ld.so.cache").write_bytes(loader_cache(*entries))


def versions(toolkit):
    return {library.name: library.version for library in toolkit.libraries}


def test_two_toolkits_each_get_the_cudnn_built_for_them(box):
    for root, table, ptxas in (
        ("usr/local/cuda-11.8", CUDA_11, "11.8.89"),
        ("usr/local/cuda-12.4", CUDA_12, "12.4.131"),
    ):
        add_libraries(box, f"{root}/targets/x86_64-linux/lib", table)
        add_compiler(box, root, ptxas)
    (box.root / "usr/local/cuda").symlink_to("cuda-12.4")
    ldconfig(box, "usr/local/cuda/targets/x86_64-linux/lib")
    add_cudnn(box, f"{SYSTEM}/libcudnn.so.9", 91002, 12090)
    new, old = box.detect(CUDA_HOME=box.root / "usr/local/cuda").toolkits
    assert (new.root, new.cuda, new.cudnn, new.ptxas) == (
        f"{box.root}/usr/local/cuda-12.4",
        "12.4",
        "9.10.2",
        "12.4.131",
    )
    assert new.complete and new.on_loader_path
    assert new.found_by == ("CUDA_HOME", "/usr/local/cuda", "/usr/local/cuda*", "the loader's cache")
    assert (versions(new)["cublas"], versions(new)["cupti"]) == ("12.4.5.8", "12.4")
    assert (old.cuda, old.cudnn, old.missing, old.on_loader_path) == ("11.8", None, (), False)
    add_cudnn(box, f"{SYSTEM}/libcudnn.so.8", 8906, 11080)
    assert [toolkit.cudnn for toolkit in box.detect().toolkits] == ["9.10.2", "8.9.6"]


def test_the_cudnn_that_loads_beats_the_toolkits_own_and_its_header(box):
    add_libraries(box, "opt/cuda/lib64", CUDA_12)
    ldconfig(box, "opt/cuda/lib64")
    box.write("opt/cuda/include/cudnn_version.h", CUDNN_HEADER)
    assert [(found.cudnn, found.on_loader_path) for found in box.detect().toolkits] == [("9.1.0", False)]
    add_cudnn(box, "opt/cuda/lib64/libcudnn.so.9", 90300, 12040)
    assert box.detect().toolkits[0].cudnn == "9.3.0"
    add_cudnn(box, "extra/libcudnn.so.9", 90800, 12080)
    assert box.detect(LD_LIBRARY_PATH=box.root / "extra").toolkits[0].cudnn == "9.8.0"


def test_a_cudnn_with_two_sonames_counts_once_under_the_newer(box):
    add_libraries(box, "opt/cuda/lib64", CUDA_11)
    add_cudnn(box, "opt/cuda/lib64/libcudnn.so.9", 90100, 11080)
    (box.root / "opt/cuda/lib64/libcudnn.so.8").symlink_to("libcudnn.so.9")
    add_cudnn(box, f"{SYSTEM}/libcudnn.so.8", 8906, 11080)
    assert box.detect().toolkits[0].cudnn == "8.9.6"


def test_a_header_does_not_vouch_for_a_cudnn_of_another_major(box):
    add_libraries(box, "opt/cuda/lib64", CUDA_12)
    box.write("opt/cuda/include/cudnn_version.h", CUDNN_HEADER)
    add_cudnn(box, "opt/cuda/lib64/libcudnn.so.9", 90100, 11080)
    assert box.detect().toolkits[0].cudnn is None


@pytest.mark.parametrize(
    ("root", "folder", "libdevice", "variable", "value"),
    [
        ("conda", "targets/x86_64-linux/lib", "nvvm/libdevice", "CONDA_PREFIX", "conda"),
        ("conda", "lib", "lib", "CUDA_PATH", "conda"),
        ("apps/12", "lib64", "nvvm/libdevice", "PATH", "apps/12/bin"),
        ("apps/12", "lib64", "nvvm/libdevice", "LD_LIBRARY_PATH", "apps/12/lib64"),
        ("usr", "lib/x86_64-linux-gnu", "lib/nvidia-cuda-toolkit/libdevice", "CUDA_HOME", "usr/lib/cuda"),
    ],
)
def test_layouts(box, root, folder, libdevice, variable, value):
    add_libraries(box, f"{root}/{folder}", CUDA_12)
    add_compiler(box, root, "12.4.131", libdevice)
    (toolkit,) = box.detect(**{variable: box.root / value}).toolkits
    assert (toolkit.root, toolkit.cuda, toolkit.missing) == (f"{box.root}/{root}", "12.4", ())
    assert variable in toolkit.found_by
    assert toolkit.on_loader_path == (root == "usr")


def test_what_is_missing(box):
    box.write("opt/cuda/version.json", '{"cuda": {"version": "12.4.1"}, "cuda_cupti": {"version": "12.4.127"}}')
    add_libraries(box, "opt/cuda/extras/CUPTI/lib64", {"cupti": CUDA_12["cupti"]})
    add_libraries(box, "opt/cuda/lib64", {"cudart": CUDA_12["cudart"], "cublas": CUDA_11["cublas"]})
    (box.root / "opt/cuda/lib64/libcufft.so.11").symlink_to("gone")
    box.script("opt/cuda/bin/ptxas", "exit 3")
    found = box.detect()
    assert found.toolkits[0].missing == ("cublas", "cufft", "cusolver", "cusparse", "nvjitlink", "ptxas", "libdevice")
    assert versions(found.toolkits[0]) == {"cudart": "12.4.127", "cupti": "12.4.127"}
    assert "exited with status 3" in found.notes[0]


def test_versions_where_names_hold_only_the_soname(box):
    folder = box.root / "opt/cuda/lib"
    compile_library(folder / "libcudart.so.12", "int cudaRuntimeGetVersion(int *v) { *v = 12060; return 0; }")
    compile_library(folder / "libcufft.so.11", "int cufftGetProperty(int i, int *v) { *v = 11 - 4 * i; return 0; }")
    compile_library(folder / "libcusparse.so.12", "int cusparseGetProperty() { return *(volatile int *)0; }")
    compile_library(folder / "libnvJitLink.so.12", "int __nvJitLinkCreate_12_0, __nvJitLinkCreate_12_6;")
    box.write("opt/cuda/lib/libcublas.so.12")
    parts = {"MAJOR": 12, "MINOR": 6, "PATCH": 4, "BUILD": 1}
    box.write("opt/cuda/include/cublas_api.h", "".join(f"#define CUBLAS_VER_{k} {v}\n" for k, v in parts.items()))
    found = box.detect()
    assert found.toolkits[0].cuda == "12.6"
    expected = {"cudart": "12.6", "cufft": "11.7.3", "cusparse": None, "nvjitlink": "12.6", "cublas": "12.6.4.1"}
    assert versions(found.toolkits[0]) == expected
    assert "cusparseGetProperty crashed" in found.notes[0]


@pytest.mark.parametrize(("packed", "version"), [(2708, "2.7.8"), (22703, "2.27.3")])
def test_nccl_packs_its_version_in_two_ways(box, packed, version):
    compile_library(box.root / "lib/libnccl.so.2", f"int ncclGetVersion(int *v) {{ *v = {packed}; return 0; }}")
    assert [copy.version for copy in box.detect(LD_LIBRARY_PATH=box.root / "lib").shadowing] == [version]


@pytest.mark.parametrize(("soname", "packed", "version"), [(13, 130100, "13.1"), (12, 12, None)])
def test_cupti_s_header_holds_a_version_only_from_cuda_13(box, soname, packed, version):
    box.write(f"cupti/lib/libcupti.so.{soname}")
    box.write("cupti/include/cupti_version.h", f"#define CUPTI_API_VERSION {packed}\n")
    assert [copy.version for copy in box.detect(LD_LIBRARY_PATH=box.root / "cupti/lib").shadowing] == [version]


def test_shadowing_copies_in_search_order(box):
    pip = "env/site-packages/nvidia/cu13"
    add_libraries(box, f"{pip}/lib", {"cudart": ("13", "13.0.96")})
    add_compiler(box, pip, "13.0.88")
    add_libraries(box, "old", {"nvJitLink": ("12", "12.1.105"), "curand": ("10", "10.3.2")})
    add_cudnn(box, "first/libcudnn.so.8.9.7", 8907, 12020)
    (box.root / "first/libcudnn.so.8").symlink_to("libcudnn.so.8.9.7")
    box.script("usr/bin/ptxas", "echo 'release 11.5, V11.5.119'")
    (box.root / "bin").symlink_to("usr/bin")
    found = box.detect(
        LD_PRELOAD=box.root / "first/libcudnn.so.8.9.7",
        LD_LIBRARY_PATH=f"{box.root}/old:/absent:{box.root}/{pip}/lib:{box.root}/old/",
        PATH=f"{box.root}/usr/bin:{box.root}/bin:{box.root}/{pip}/bin",
    )
    assert found.toolkits == ()
    assert [(copy.path[len(str(box.root)) + 1 :], copy.version, copy.found_by) for copy in found.shadowing] == [
        ("first/libcudnn.so.8", "8.9.7", "LD_PRELOAD"),
        ("old/libnvJitLink.so.12", "12.1.105", "LD_LIBRARY_PATH"),
        (f"{pip}/lib/libcudart.so.13", "13.0.96", "LD_LIBRARY_PATH"),
        ("usr/bin/ptxas", "11.5.119", "PATH"),
        (f"{pip}/bin/ptxas", "13.0.88", "PATH"),
    ]


def test_a_wrapper_script_leads_to_its_toolkit(box):
    add_compiler(box, "apps/cuda", "12.9.86")
    box.script("usr/bin/ptxas", f'exec {box.root}/apps/cuda/bin/ptxas "$@"')
    assert [(found.root, found.cuda) for found in box.detect().toolkits] == [(f"{box.root}/apps/cuda", "12.9")]
    assert ptxas_version(f"{box.root}/usr/bin/ptxas") == "12.9.86"
    assert ptxas_version(f"{box.root}/absent") is None
