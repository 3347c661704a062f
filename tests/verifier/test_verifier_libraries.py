"""Which libraries are loaded, and whether each is new enough and holds code for the target."""

import pytest
from cuda_rig import EVERY_GPU, fatbin
from planning import box
from verifier_bench import bench_fixture, library  # noqa: F401

from jaxfix.backends.cuda import gpu_code, loading
from jaxfix.model.verification import Check, CheckKind
from jaxfix.rules.causes import Cause

MISMATCH = Cause.CUDA_LIBRARY_MISMATCH
SOUND, NO_CODE, CORRUPT = library(), library(b""), library(b"\xff" * 200)


@pytest.mark.parametrize(
    "jaxlib, gpus, name, loaded",
    [
        ("0.4.18+cuda12.cudnn89", 2, "nccl", ("libnccl", "libnccl.so.2")),
        ("0.4.18+cuda12.cudnn89", 1, "nccl", None),
        ("0.4.17+cuda12.cudnn89", 2, "nccl", None),  # it is bundled
        ("0.4.16+cuda11.cudnn86", 1, "cudnn", ("libcudnn", "libcudnn.so.8")),
        ("0.4.16+cuda11.cudnn86", 1, "cupti", None),  # its soname varies, and JAX cannot be asked yet
        ("0.4.17+cuda11.cudnn86", 1, "cupti", ("libcupti", None)),
    ],
)
def test_the_libraries_to_load(bench, jaxlib, gpus, name, loaded):
    installation = bench.installation(jaxlib, host=box(None, *["8.0"] * gpus))
    assert loading.sonames(installation, installation.build).get(name) == loaded


def judge(bench, name, jaxlib="0.8.0", gpus=(), path="/lib/it.so", **facts):
    installation = bench.installation(jaxlib, host=box(None, *gpus))
    loaded = Check(CheckKind.LOAD, name, passed=True, facts={"path": path, **facts})
    return loading.judged(loaded, installation, installation.build)


def test_a_library_that_does_not_load_fails_with_the_loaders_words(bench):
    installation = bench.installation()
    for name, cause in [("cudnn", Cause.CUDNN_MISMATCH), ("cufft", MISMATCH)]:
        check = loading.judged(Check(CheckKind.LOAD, name).failing("no such file"), installation, installation.build)
        assert (check.passed, check.cause) == (False, cause) and "no such file" in check.detail


@pytest.mark.parametrize(
    "jaxlib, name, facts, passes",
    [
        ("0.8.0", "cudart", {"version": 12010}, True),
        ("0.8.0", "cudart", {"version": 12000}, False),
        ("0.4.25+cuda11.cudnn86", "cudart", {"version": 11070}, False),
        ("0.8.0", "cublas", {"version": 120100}, True),
        ("0.8.0", "cublas", {"version": 120002}, False),
        ("0.8.0", "cusolver", {"version": 11400}, True),
        ("0.8.0", "cusolver", {"version": 11305}, False),
        ("0.8.0", "cupti", {"version": 18}, True),  # CUDA 12.1's counter
        ("0.8.0", "cublas", {}, True),  # an unknown version is not an old one
        ("0.3.25+cuda11.cudnn82", "cublas", {"version": 11605}, True),  # CUDA 11.4's, older than any of pip's
    ],
)
def test_a_library_must_be_as_new_as_the_build_needs(bench, jaxlib, name, facts, passes):
    check = judge(bench, name, jaxlib, **facts)
    assert (check.passed, check.cause) == (passes, None if passes else MISMATCH)


@pytest.mark.parametrize("version, passes", [(12002, False), (12603, True)])
def test_cuda_13_has_a_floor_for_the_cusparse_whose_soname_it_shares_with_12(bench, version, passes):
    installation = bench.installation(plugin=13)
    loaded = Check(CheckKind.LOAD, "cusparse", passed=True, facts={"version": version, "path": bench.write("x", SOUND)})
    assert loading.judged(loaded, installation, installation.build).passed is passes


@pytest.mark.parametrize(
    "facts, passes",
    [
        ({"version": 90800, "cuda": 12080}, True),
        ({"version": 90701, "cuda": 12080}, False),
        ({"version": 90800, "cuda": 11080}, False),
        ({"version": 90800, "cuda": 12080, "built": 90900}, False),
        ({"version": 90100, "cuda": 12080, "built": 90101}, True),  # XLA ignores the patch number
    ],
)
def test_cudnn_must_be_as_new_as_the_one_jax_was_built_with_and_for_the_same_cuda(bench, facts, passes):
    check = judge(bench, "cudnn", **facts)
    assert (check.passed, check.cause) == (passes, None if passes else Cause.CUDNN_MISMATCH)


@pytest.mark.parametrize(
    "code, gpus, cause, covers",
    [
        (fatbin(machine_code=[80]), ["8.6"], None, ""),
        (fatbin(ptx=[70]), ["12.0"], None, ""),
        (fatbin(machine_code=[75, 90]), ["9.0", "7.0"], Cause.GPU_TOO_OLD, "7.5 to 9.0"),
        (fatbin(machine_code=[75, 90]), ["10.0"], Cause.GPU_TOO_NEW, "7.5 to 9.0"),
        (fatbin(ptx=[80, 90]), ["7.5"], Cause.GPU_TOO_OLD, "8.0 to 9.0"),
    ],
    ids=["earlier minor", "earlier PTX", "one GPU too old", "too new", "later PTX"],
)
def test_a_library_must_hold_code_for_every_target(bench, code, gpus, cause, covers):
    check = judge(bench, "cublas", gpus=gpus, path=bench.write("libcublas.so.12", library(code)))
    assert (check.passed, check.cause, check.unproven) == (cause is None, cause, None)
    assert covers in check.detail


@pytest.mark.parametrize(
    "name, files, gpus, proved",
    [
        ("cublas", [CORRUPT], ["8.0"], False),
        ("cublas", [NO_CODE], ["8.0"], False),
        ("cublas", [None], ["8.0"], False),  # the probe could not tell which file loaded
        ("cublas", [CORRUPT], [], True),  # nothing is claimed without a target
        ("cudnn", [NO_CODE, SOUND], ["8.0"], True),
        ("cudnn", [SOUND, CORRUPT], ["8.0"], False),
        ("cudart", [NO_CODE], ["8.0"], True),  # it has no kernels of its own
        ("cufft", [library(fatbin(machine_code=[50]))], ["8.0"], False),  # most of its kernels are kept elsewhere
    ],
)
def test_code_that_cannot_be_read_passes_as_unproved(bench, name, files, gpus, proved):
    path, *parts = (contents and bench.write(f"lib{number}.so", contents) for number, contents in enumerate(files))
    facts = {"version": 91002, "cuda": 12090} if name == "cudnn" else {}
    check = judge(bench, name, gpus=gpus, path=path, parts=parts, **facts)
    assert check.passed and (check.unproven is None) == proved


@pytest.mark.parametrize(
    "jaxlib, path, code, cause",
    [
        ("0.8.0", "jax_cuda12_plugin/_prng.so", EVERY_GPU, None),
        ("0.8.0", "jax_cuda12_plugin/_prng.so", fatbin(machine_code=[90]), Cause.GPU_TOO_OLD),
        ("0.8.0", "jax_cuda13_plugin/_prng.so", EVERY_GPU, Cause.DAMAGED_INSTALL),
        ("0.4.25+cuda12.cudnn89", "jaxlib/cuda/_prng.so", EVERY_GPU, None),
        ("0.3.15+cuda11.cudnn82", "jaxlib/_cuda_prng.so", EVERY_GPU, None),
    ],
    ids=["plugin", "no code for the target", "only another plugin's", "tagged jaxlib", "old tagged jaxlib"],
)
def test_jaxs_own_kernels_must_be_there_and_serve_the_target(bench, jaxlib, path, code, cause):
    bench.write(bench.site / path, library(code))
    installation = bench.installation(jaxlib, host=box(None, "8.0"))
    check = gpu_code.own_kernels(installation, installation.build)
    assert (check.passed, check.cause, check.unproven) == (cause is None, cause, None)
