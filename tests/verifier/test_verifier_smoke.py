"""The level that is tried, its checks, and what a pass admits to. The probe's answers are scripted: no GPU is involved."""

import pytest
from planning import box
from verifier_bench import LIBDEVICE, bench_fixture, library  # noqa: F401

from jaxfix import backends
from jaxfix.rules.causes import Cause

OPERATIONS = ["import", "devices", "jit", "matmul", "random", "convolution", "fft", "solve", "scipy"]
LOADS = [f"load {name}" for name in ("cudart", "cudnn", "cufft", "cupti", "cublas", "cusparse", "cusolver")]
OFF_THE_GPU = [*LOADS, "kernels", "ptxas"]
A100 = box("575.57.08", "8.0", sources={"gpus": "libcuda"})
TWO_GPUS = box("575.57.08", "8.0", "8.0", sources={"gpus": "libcuda"})


@pytest.fixture
def verify(bench):
    """Test an installation in which all is well, and JAX lists one device."""
    path = bench.write(bench.site / "jax_cuda12_plugin/_prng.so", library())
    bench.write("usr/local/cuda/bin/ptxas", "12.9.86")
    bench.write(f"usr/local/cuda/{LIBDEVICE}")
    bench.answers.update({name: {"path": path} for name in [*LOADS, "load nccl"]})
    bench.answers["load cudnn"] = {"path": path, "version": 91002, "cuda": 12090}
    bench.answers.update(devices={"devices": ["one"]}, collective={"skipped": True})

    def run(*arguments, require_gpu=False, **facts):
        return backends.prove(bench.installation(*arguments, **facts), require_gpu)

    return run


def names(result):
    return [check.name for check in result.checks]


def failures(result):
    return {check.name: check.cause for check in result.failures}


def test_a_cpu_build_is_tested_on_the_cpu_even_beside_a_gpu(bench, verify):
    result = verify(plugin=None, host=A100, target=box("470.82", "7.0"), major_declared=12)
    assert (result.level, names(result), result.passed, result.unproven) == ("cpu", OPERATIONS, True, None)
    assert "JAX_PLATFORMS" not in bench.starts[0].env


def test_another_vendors_plugin_is_not_started(bench, verify):
    bench.add("jax-rocm7-plugin", "0.8.0")
    verify(plugin=None)
    assert bench.starts[0].env["JAX_PLATFORMS"] == "cpu"


@pytest.mark.parametrize(
    "jaxlib, gpus, level, compiled, admission",
    [
        ("0.4.38", ["8.0"], "compile", ["compile 8.0"], "Kernels compiled for capability 8.0"),
        ("0.4.36", ["8.0"], "load", [], "cannot compile for an absent GPU"),
        ("0.4.38", [], "load", [], "target GPU is unknown"),
    ],
)
def test_the_level_where_there_is_no_gpu(bench, verify, jaxlib, gpus, level, compiled, admission):
    result = verify(jaxlib, target=box(None, *gpus), gpu_declared=True)
    assert (result.level, names(result), result.passed) == (level, OPERATIONS + OFF_THE_GPU + compiled, True)
    assert admission in result.unproven and "nothing has run on a GPU" in result.unproven
    (start,) = bench.starts
    assert (start.job["platform"], start.job["major"], start.env["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"]) == ("cpu", 12, "1")


@pytest.mark.parametrize("host", [box(), A100], ids=["no GPU", "another GPU"])
def test_unreadable_gpu_code_is_admitted_to(bench, verify, host):
    bench.answers["load cublas"] = {"path": bench.write("libcublas.so.12", "corrupt")}
    result = verify(host=host, target=box(None, "9.0"), gpu_declared=True)
    assert result.passed and "unproved that cuBLAS has code for capability 9.0" in result.unproven


@pytest.mark.parametrize("host", [box(), A100], ids=["no GPU", "GPU"])
def test_a_jax_that_does_not_import_gets_no_other_check(bench, verify, host):
    bench.answers["import"] = ImportError("no jaxlib")
    assert names(verify(host=host)) == ["import"] and len(bench.starts) == 1


def test_pips_libraries_are_searched_from_0_4_7(bench, verify):
    verify("0.4.6+cuda11.cudnn86", host=A100)
    verify("0.4.7+cuda11.cudnn86", host=A100)
    assert [start.job["wheels"] for start in bench.starts] == [False, True]


def test_a_pass_on_the_gpu_needs_no_other_evidence(bench, verify, monkeypatch):
    monkeypatch.setenv("JAX_DISABLE_JIT", "1")
    result = verify(host=A100, require_gpu=True, major_declared=12)
    assert (result.level, names(result), result.passed, result.unproven) == ("gpu", OPERATIONS, True, None)
    (start,) = bench.starts
    assert (start.job["platform"], start.env["XLA_PYTHON_CLIENT_PREALLOCATE"]) == ("gpu", "false")
    assert "JAX_DISABLE_JIT" not in start.env


def test_after_a_failure_on_the_gpu_the_libraries_are_examined(bench, verify):
    bench.answers.update({"convolution": RuntimeError("DNN library"), "load cudnn": OSError("no such file")})
    result = verify(host=A100)
    assert (result.level, names(result)) == ("gpu", OPERATIONS + OFF_THE_GPU)
    assert failures(result) == {"convolution": None, "load cudnn": Cause.CUDNN_MISMATCH}
    assert result.failures[0].detail == "DNN library"


@pytest.mark.parametrize("device_file, hinted", [("dev/null", True), ("dev/nvidia0", False), ("dev/dxg", False)])
def test_a_jax_that_finds_no_gpu_is_explained_by_missing_device_files(bench, verify, device_file, hinted):
    bench.write(device_file)
    bench.answers["devices"] = RuntimeError("Unknown backend")
    result = verify(host=A100, require_gpu=True)
    (failure,) = result.failures
    assert "Unknown backend" in failure.detail and ("/dev/nvidiactl" in failure.detail) == hinted
    assert result.unproven is None


@pytest.mark.parametrize(
    "listed_by, variables, required, passes",
    [
        ("libcuda", {}, True, False),
        ("libcuda", {}, False, True),
        ("nvidia-smi", {}, True, True),
        ("libcuda", {"CUDA_VISIBLE_DEVICES": "MIG-a0,MIG-a1"}, True, True),
        ("libcuda", {"JAX_CUDA_VISIBLE_DEVICES": "0"}, True, True),
    ],
)
def test_a_gpu_left_out_fails_require_gpu_if_jax_should_see_it(
    verify, monkeypatch, listed_by, variables, required, passes
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = verify(host=TWO_GPUS._replace(sources={"gpus": listed_by}), require_gpu=required)
    assert result.passed == passes and "1 of the 2 GPUs" in result.unproven


def test_several_gpus_without_a_collective_are_admitted_to(bench, verify):
    bench.answers["devices"] = {"devices": ["A100", "A30"]}
    assert "No collective was tried" in verify(host=TWO_GPUS).unproven
    bench.answers.update(devices={"devices": ["A100", "A100"]}, collective={})
    assert verify(host=TWO_GPUS).unproven is None


@pytest.mark.parametrize(
    "facts, unmet",
    [
        ({"plugin": None, "gpu_declared": True}, {"build": Cause.CPU_ONLY_JAXLIB}),
        ({"plugin": None, "host": A100, "require_gpu": True}, {"build": Cause.CPU_ONLY_JAXLIB}),
        ({"major_declared": 13}, {"build": Cause.CUDA_LIBRARY_MISMATCH}),
        ({"require_gpu": True}, {"gpu": Cause.GPU_NOT_EXPOSED}),
        ({"target": box("525.60.11")}, {"driver": Cause.DRIVER_TOO_OLD}),
        ({"target": box("525.60.11"), "allow": {Cause.DRIVER_TOO_OLD}}, {}),
        ({"target": box("525.60.13")}, {}),
        ({"host": box("525.60.11", "8.0")}, {}),  # a pass on this driver outweighs the rule
    ],
)
def test_a_jax_that_works_must_also_be_what_was_asked_for(verify, facts, unmet):
    assert failures(verify(**facts)) == unmet
