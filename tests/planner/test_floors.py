"""The oldest driver for each CUDA major and the oldest ptxas for Blackwell, from both sides."""

import pytest
from harness import jaxfix


def plan(*arguments, code=0):
    return jaxfix("plan", "--offline", "--json", "--python-version", "3.12", *arguments, code=code)


@pytest.mark.parametrize("major, too_old, floor", [(12, "525.60.12", "525.60.13"), (11, "450.80.01", "450.80.02")])
def test_the_driver_floor_is_exact(on, major, too_old, floor):
    on(too_old, "7.5", arch="x86_64")
    assert plan("--cuda", major, code=3).cause == "driver-too-old"
    on(floor, "7.5", arch="x86_64")
    assert plan("--cuda", major).json["backend"] == f"cuda{major}"


def test_a_bare_branch_stands_for_its_later_releases(on):
    on("525", "7.5", arch="x86_64")
    assert plan().json["backend"] == "cuda12"


@pytest.mark.parametrize("blackwell", ["10.0", "12.0"])
def test_blackwell_needs_the_nvcc_wheel_of_cuda_12_8(on, tmp_path, blackwell):
    def below(version):
        (tmp_path / "caps.txt").write_text(f"nvidia-cuda-nvcc-cu12<{version}\n")
        return "-c", tmp_path / "caps.txt"

    on("570.86", "9.0", arch="x86_64")
    assert plan(*below("12.8")).json["pins"]["nvidia-cuda-nvcc-cu12"].startswith("12.6.")
    on("570.86", blackwell, arch="x86_64")
    assert "12.8" in plan(*below("12.8"), code=3).json["error"]["message"]
    assert plan(*below("12.9")).json["pins"]["nvidia-cuda-nvcc-cu12"].startswith("12.8.")


@pytest.mark.parametrize(
    "gpu, ptxas, libs",
    [("9.0", "12.6.85", "local"), ("10.0", "12.6.85", "pip"), ("12.0", "12.6.85", "pip"), ("12.0", "12.8.61", "local")],
)
def test_a_local_toolkit_serves_blackwell_only_with_the_ptxas_of_cuda_12_8(on, gpu, ptxas, libs):
    toolkit = {"root": "/usr/local/cuda", "cuda": "12.8", "cudnn": "9.10.2", "ptxas": ptxas}
    on("570.86", gpu, arch="x86_64", toolkits=[toolkit])
    assert plan().json["libs"] == libs
    if libs == "pip":
        assert plan("--libs", "local", code=3).cause == "ptxas-old-or-missing"
