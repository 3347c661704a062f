"""The levels load, compile and gpu, on stand-ins that are broken in one way at a time. No GPU is involved."""

import pytest
from cuda_rig import KERNELS, failures, fatbin, ptxas, shared_library

pytestmark = pytest.mark.registry

OUT_OF_MEMORY = "RESOURCE_EXHAUSTED: CUDA_ERROR_OUT_OF_MEMORY: out of memory"


def names(verification):
    return {check["name"] for check in verification["checks"]}


def test_the_whole_rig_passes_at_each_level(rig):
    loaded = rig.verify("--cuda", "12")
    assert loaded["level"] == "load" and {"matmul", "load cudnn", "kernels", "ptxas"} <= names(loaded)
    compiled = rig.verify("--gpu", "a100", "--gpu", "b200")
    assert compiled["level"] == "compile" and {"load nccl", "compile 8.0", "compile 10.0"} <= names(compiled)
    rig.plug_in("8.0", "8.0")
    listed = rig.verify("--require-gpu")
    assert listed["level"] == "gpu" and "collective" in names(listed)


def test_a_jax_that_lists_a_gpu_but_defaults_to_the_cpu_fails(rig):
    rig.plug_in("8.0")
    result = rig.verify(code=4, FAKE_DEFAULT_BACKEND="cpu")
    assert result["level"] == "gpu" and failures(result).keys() == {"devices"}


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: INTERNAL: ptxas exited with non-zero error code 65280",
        "ValueError: no such target",
        "RuntimeError: Could not find memory addressable by device",
    ],
)
def test_an_error_from_the_compiler_fails(rig, error):
    assert failures(rig.verify("--gpu", "a100", code=4, FAKE_COMPILE_ERROR=error)) == {"compile 8.0": error}


def test_the_absent_devices_memory_is_not_a_compile_error(rig):
    result = rig.verify("--gpu", "a100", FAKE_COMPILE_ERROR="ValueError: Could not find memory addressable by device")
    assert "compile 8.0" in names(result)


def test_each_library_must_hold_code_for_the_target(rig):
    rig.set_library("cudart", fatbin(machine_code=[80]))  # runs on later minors
    rig.set_library("cudnn", fatbin(machine_code=[70], ptx=[70]))  # the driver compiles PTX for later GPUs
    rig.set_library("cublas", fatbin(machine_code=[70, 75]))  # an earlier major
    rig.set_library("cusparse", fatbin(machine_code=[89]))  # a later minor
    rig.set_library("cusolver", fatbin(machine_code=[90], ptx=[90]))  # later PTX
    result = rig.verify("--gpu", "8.6", code=4)
    assert failures(result).keys() == {"load cublas", "load cusparse", "load cusolver"}
    assert {finding["cause"] for finding in result["findings"]} == {"gpu-too-old", "gpu-too-new"}


def test_cudnns_parts_and_jaxs_own_kernels_must_hold_code_too(rig):
    rig.set_file("nvidia/cudnn/lib/libcudnn_cnn.so.9", shared_library(0, fatbin(machine_code=[75, 80])))
    rig.set_file(KERNELS, shared_library(0, fatbin(machine_code=[75, 80])))
    result = rig.verify("--gpu", "v100", code=4)
    assert failures(result).keys() == {"load cudnn", "kernels"} and result["error"]["cause"] == "gpu-too-old"


@pytest.mark.parametrize("code", [b"\xff" * 200, b""], ids=["corrupt", "absent"])
def test_a_library_whose_gpu_code_cannot_be_read_is_reported_as_unproved(rig, code):
    rig.set_library("cublas", code)
    result = rig.verify("--gpu", "a100")
    unproved = {check["name"]: check["unproven"] for check in result["checks"]}
    admission = "It is unproved that cuBLAS has code for capability 8.0"
    assert result["passed"] and unproved["load cublas"].startswith(admission)
    assert unproved["load cusolver"] is None and "cuSOLVER" not in result["unproven"]
    assert admission in result["unproven"]
    assert admission in " ".join(rig.jaxfix("verify", "--gpu", "a100").out.split())


def test_a_library_that_is_too_old_or_does_not_load_fails(rig):
    rig.set_library("cudnn", number=90100)
    rig.set_library("cublas", number=120001)
    rig.set_file("nvidia/cufft/lib/libcufft.so.11", b"not a library")
    assert failures(rig.verify("--cuda", "12", code=4)).keys() == {"load cudnn", "load cublas", "load cufft"}


@pytest.mark.parametrize(
    "error, log, cause",
    [
        (
            "34",
            "failed call to cuInit: CUDA_ERROR_STUB_LIBRARY: CUDA driver is a stub library",
            "system-libs-shadow-pip",
        ),
        ("35", "CUDA driver version is insufficient for CUDA runtime version", "driver-too-old"),
    ],
    ids=["stub libcuda", "error 35"],
)
def test_an_error_from_cuinit_has_the_same_cause_live_as_in_a_log(rig, error, log, cause):
    rig.plug_in("8.0")
    from_log = rig.jaxfix("doctor", "--json", "--log", "-", stdin=log, code=4)
    live = rig.jaxfix("doctor", "--json", code=4, FAKE_INIT=error)
    # For an empty environment, since an installed CUDA build would keep its kind.
    refused = rig.jaxfix("plan", "--json", "--offline", "--python-version", "3.12", code=3, FAKE_INIT=error)
    assert [from_log.cause, live.cause, refused.cause] == [cause, cause, cause]


def test_blackwell_needs_the_ptxas_of_cuda_12_8(rig):
    rig.set_ptxas("12.6.85")
    rig.verify("--gpu", "h100")
    for gpu in ("b200", "rtx 5090"):
        result = rig.verify("--gpu", gpu, code=4)
        assert failures(result).keys() == {"ptxas"} and result["error"]["cause"] == "ptxas-old-or-missing"
    rig.set_ptxas("12.8.61")
    rig.verify("--gpu", "b200", "--gpu", "rtx 5090")


@pytest.mark.parametrize(
    "variables, cause, restored",
    [
        ({"FAKE_RUN_ERROR": OUT_OF_MEMORY}, "gpu-memory-exhausted", False),
        ({"CUDA_VISIBLE_DEVICES": ""}, "env-hides-gpu", False),
        ({"FAKE_RUN_ERROR": "something new"}, "smoke-test-failed", True),
    ],
    ids=["full memory", "hidden GPU", "no known cause"],
)
def test_a_failed_upgrade_is_kept_only_if_the_cause_is_outside_the_packages(rig, variables, cause, restored):
    rig.plug_in("8.0")
    rig.publish("0.8.1")
    result = rig.install("jax==0.8.1", code=4, **variables)
    assert (result["error"]["cause"], result["restored"]) == (cause, restored)
    assert (rig.venv.versions()["jax"] == "0.8.0") == restored
    assert not rig.venv.leftovers()


def test_an_upgrade_is_kept_when_a_variable_shadows_its_ptxas(rig, tmp_path):
    toolkit = tmp_path / "old-toolkit"
    for path, contents in {"bin/ptxas": ptxas("11.8.89"), "nvvm/libdevice/libdevice.10.bc": b""}.items():
        (toolkit / path).parent.mkdir(parents=True)
        (toolkit / path).write_bytes(contents)
        (toolkit / path).chmod(0o755)
    rig.publish("0.8.1")
    result = rig.install("jax==0.8.1", "--gpu", "a100", code=4, CUDA_ROOT=str(toolkit))
    assert failures(result["verification"]).keys() == {"ptxas"}
    assert not result["restored"] and rig.venv.versions()["jax"] == "0.8.1"


def test_a_remembered_pass_holds_for_one_driver_and_one_set_of_gpus(rig):
    def remembered():
        return rig.install()["verification"]["remembered"]

    rig.plug_in("8.0", driver="575.51.03")
    assert [remembered(), remembered()] == [False, True]
    rig.plug_in("8.0", driver="575.57.08")
    assert not remembered()
    rig.plug_in("8.6", driver="575.57.08")
    assert [remembered(), remembered()] == [False, True]
