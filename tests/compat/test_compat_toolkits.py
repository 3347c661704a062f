"""Whether a local toolkit, a cuDNN or a ptxas serves a build, and which copies shadow pip's."""

import pytest
from stacks import built, facts, machine, topics

from jaxfix.backends.cuda import shadows, toolkits
from jaxfix.model.machine import Library, Toolkit
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause


def kit(cuda, cudnn, **more):
    return Toolkit(f"/opt/cuda-{cuda}", cuda, cudnn, cuda)._replace(**more)


def against(toolkit, jaxlib, *driver_and_gpus):
    return list(toolkits.objections(toolkit, *built(jaxlib), machine(*driver_and_gpus)))


def verdicts(objections):
    return [(objection.why.topic, objection.hard) for objection in objections]


LIMIT, PREFERENCE = True, False


@pytest.mark.parametrize(
    ("jaxlib", "toolkit", "expected"),
    [
        ("0.6.2", None, [(Topic.NO_TOOLKIT, LIMIT)]),
        ("0.6.2", kit(None, "9.8"), [(Topic.NO_TOOLKIT, LIMIT)]),
        ("0.4.30", kit("12.0", "9.1"), [(Topic.TOOLKIT_TOO_OLD, LIMIT)]),
        ("0.4.30", kit("12.1", "9.1"), []),
        ("0.4.30", kit("12.9", "9.1"), []),
        ("0.4.30", kit("12.1", "9.1", ptxas=None), [(Topic.TOOLKIT_HAS_NO_PTXAS, LIMIT)]),
        ("0.4.30", kit("12.1", "9.1", ptxas="12.0"), [(Topic.PTXAS_BEFORE_BUILD, LIMIT)]),
        ("0.4.30", kit("12.1", None), [(Topic.CUDNN_MISSING, LIMIT)]),
        ("0.1.65+cuda111", kit("11.1.1", "8.0.5"), []),
        ("0.1.65+cuda111", kit("11.2", "8.0.5"), [(Topic.TOOLKIT_NOT_EXACT, LIMIT)]),
        ("0.1.66+cuda111", kit("11.2", "8.0.5"), []),
        ("0.3.25+cuda11.cudnn82", kit("11.0", "8.2"), [(Topic.TOOLKIT_TOO_OLD, LIMIT)]),
        ("0.3.25+cuda11.cudnn82", kit("11.1", "8.2"), [(Topic.TOOLKIT_TOLERATED, PREFERENCE)]),
        ("0.3.25+cuda11.cudnn82", kit("11.4", "8.2"), []),
        ("0.4.1+cuda11.cudnn82", kit("11.3", "8.2"), [(Topic.TOOLKIT_TOO_OLD, LIMIT)]),
    ],
)
def test_a_toolkit_must_be_of_a_release_that_the_build_accepts(jaxlib, toolkit, expected):
    assert verdicts(against(toolkit, jaxlib)) == expected


def test_the_ptxas_of_a_tolerated_toolkit_must_still_know_the_gpu():
    found = against(kit("11.3", "8.2"), "0.3.25+cuda11.cudnn82", None, "8.9")
    assert topics(found) == [Topic.TOOLKIT_TOLERATED, Topic.PTXAS_BEFORE_GPU]


def test_missing_parts_are_named_and_libdevice_is_needed_from_0_4_31():
    (lacks,) = against(kit("12.3", "9.1", missing=("cufft", "libdevice", "ptxas")), "0.4.30")
    assert (lacks.cause, facts(lacks)["parts"]) == (Cause.CUDA_LIBRARY_MISMATCH, ("cuFFT",))
    (lacks,) = against(kit("12.3", "9.1", missing=("libdevice",)), "0.4.31")
    assert lacks.cause is Cause.LIBDEVICE_MISSING
    assert against(kit("12.3", "9.1"), "0.4.31") == []


def test_on_several_gpus_jax_0_6_2_refuses_an_early_cudnn_beside_cublas_12_9():
    two = (None, "8.0", "8.0")
    (refused,) = against(kit("12.9", "9.8.0"), "0.6.2", *two)
    assert (refused.cause, refused.why.topic) == (Cause.CUDNN_MISMATCH, Topic.RULE_BROKEN)
    assert against(kit("12.9", "9.8.0"), "0.6.2", None, "8.0") == []
    assert against(kit("12.9", "9.8.0"), "0.6.1", *two) == []
    assert against(kit("12.9", "9.10.1"), "0.6.2", *two) == []
    assert against(kit("12.8", "9.8.0"), "0.6.2", *two) == []
    assert topics(against(kit("12.9", None), "0.6.2", *two)) == [Topic.CUDNN_MISSING]


def test_only_the_early_builds_need_a_driver_as_new_as_the_toolkit():
    toolkit = kit("11.8", "8.6")
    assert topics(against(toolkit, "0.4.6+cuda11.cudnn86", "515.43.04")) == [Topic.DRIVER_BEFORE_TOOLKIT]
    assert against(toolkit, "0.4.6+cuda11.cudnn86", "520.61.05") == []
    assert against(toolkit, "0.4.25+cuda11.cudnn86", "515.43.04") == []


@pytest.mark.parametrize(
    ("jaxlib", "cudnn", "gpu", "expected"),
    [
        ("0.4.30", "9.0.0", "8.0", Topic.CUDNN_UNSUITED),
        ("0.4.30", "9.1", "8.0", None),
        ("0.4.28", "9.1.1", "8.0", Topic.CUDNN_UNSUITED),  # the major must match
        ("0.4.35", "13.0", "8.0", Topic.CUDNN_UNSUITED),  # and that release's cap on nvcc is none on cuDNN
        ("0.11.2", "9.10.1", "8.0", Topic.CUDNN_UNSUITED),
        ("0.11.2", "9.10.2", "8.0", None),
        ("0.6.0", "9", "8.0", None),  # no more is known of it
        ("0.6.1", "9.10.0", "8.0", None),
        ("0.6.2", "9.10.0", "8.0", Topic.CUDNN_REFUSED),
        ("0.6.2", "9.10.2", "5.2", None),
        ("0.6.2", "9.11.0", "7.0", Topic.CUDNN_LACKS_GPU),
        ("0.6.2", "9.11.0", "7.5", None),
    ],
)
def test_cudnn_must_suit_the_build_and_the_gpu(jaxlib, cudnn, gpu, expected):
    found = toolkits.cudnn_objections(cudnn, *built(jaxlib), [gpu], "cuDNN")
    assert topics(found) == list(filter(None, [expected]))


@pytest.mark.parametrize(
    ("jaxlib", "ptxas", "gpu", "ceiling", "expected"),
    [
        ("0.6.2", "12.6.85", "12.0", None, [(Topic.PTXAS_BEFORE_GPU, LIMIT)]),
        ("0.6.2", "12.8.61", "12.0", None, []),
        ("0.7.2", "12.8", "12.1", None, [(Topic.PTXAS_BEFORE_GPU, LIMIT)]),
        ("0.7.2", "12.9", "12.1", None, []),
        ("0.6.2", "12.9", "7.0", (13, 0), []),
        ("0.6.2", "13.0", "7.0", (13, 0), [(Topic.PTXAS_DROPPED_GPU, LIMIT)]),
        ("0.6.2", "13.0", "7.5", (13, 0), []),
        ("0.4.33", "12.0", "8.0", None, [(Topic.PTXAS_BEFORE_BUILD, LIMIT)]),
        ("0.4.33", "12.1", "8.0", None, []),
        ("0.4.34", "12.5", "8.0", None, [(Topic.PTXAS_MAY_BE_OLD, PREFERENCE)]),
        ("0.4.34", "12.6", "8.0", None, []),
        ("0.6.2", "12.9", "8.0", (12, 2), []),
        ("0.6.2", "13.0", "8.0", (12, 9), [(Topic.PTXAS_PAST_DRIVER, LIMIT)]),
        ("0.6.2", "13.0", "8.0", None, [(Topic.PTXAS_PAST_BUILD, PREFERENCE)]),
    ],
)
def test_ptxas_must_suit_the_gpu_the_build_and_the_driver(jaxlib, ptxas, gpu, ceiling, expected):
    assert verdicts(toolkits.ptxas_objections(ptxas, *built(jaxlib), [gpu], ceiling, "ptxas")) == expected


def best_of(*kits):
    return toolkits.best(*built("0.4.38"), machine(toolkits=kits))


def test_only_a_toolkit_of_the_builds_major_is_considered():
    assert best_of(kit("11.8", "9.1"), kit("13.0", "9.12")) is None
    assert best_of(kit("11.8", "9.1"), kit("12.0", None)) == kit("12.0", None)


@pytest.mark.parametrize(
    ("worse", "better"),
    [
        pytest.param(kit("12.9", None), kit("12.6", "9.1", on_loader_path=False), id="breaks no limit"),
        pytest.param(kit("12.9", "9.1", on_loader_path=False), kit("12.3", "9.1"), id="needs no variable"),
        pytest.param(kit("12.9", "9.1", ptxas="12.3"), kit("12.6", "9.1"), id="needs no warning"),
        pytest.param(kit("12.9", "9.1"), kit("12.10", "9.1"), id="is newer"),
    ],
)
def test_the_best_toolkit(worse, better):
    assert best_of(worse, better) == best_of(better, worse) == better


def test_a_toolkit_is_effortless_if_it_is_complete_found_and_faultless_on_every_machine():
    def effortless(*kits, jaxlib="0.4.30"):
        return toolkits.effortless(*built(jaxlib), [machine(toolkits=(each,)) for each in kits])

    good = kit("12.3", "9.1")
    assert effortless(good, good)
    assert not effortless(good, kit("11.8", "9.1"))
    assert not effortless(good._replace(missing=("libdevice",)))
    assert not effortless(good._replace(on_loader_path=False))
    assert not effortless(good, jaxlib="0.4.34")  # from here on, auto wants ptxas 12.6


OLD_PTXAS = Library("ptxas", "/old/bin/ptxas", "11.8", "PATH")
NEW_PTXAS = Library("ptxas", "/new/bin/ptxas", "12.9", "PATH")
CUBLAS = Library("cublas", "/old/lib/libcublas.so.12", "12.0.1", "LD_LIBRARY_PATH")


def ptxas_problem(jaxlib, *shadowing, kits=()):
    return shadows.ptxas_problem(machine("575", "8.0", shadowing=shadowing, toolkits=kits), *built(jaxlib))


def test_the_first_ptxas_on_path_beats_pips_before_jax_0_5():
    assert ptxas_problem("0.4.38", CUBLAS, OLD_PTXAS, NEW_PTXAS).cause is Cause.PTXAS_OLD_OR_MISSING
    assert ptxas_problem("0.4.38", CUBLAS, NEW_PTXAS, OLD_PTXAS) is None
    assert ptxas_problem("0.4.38", OLD_PTXAS._replace(version=None)) is None
    assert ptxas_problem("0.4.38") is None
    assert ptxas_problem("0.5.0", OLD_PTXAS) is None


def test_with_none_on_path_jax_0_4_38_takes_the_ptxas_of_usr_local_cuda():
    other = kit("11.8", None, libraries=(CUBLAS, OLD_PTXAS))
    default, linked = other._replace(root="/usr/local/cuda"), other._replace(found_by=("/usr/local/cuda",))
    for each in (default, linked):
        assert facts(ptxas_problem("0.4.38", kits=(each,)))["cuda"] == "11.8"
    assert ptxas_problem("0.4.38", kits=(other,)) is None
    assert ptxas_problem("0.4.38", NEW_PTXAS, kits=(default,)) is None
    assert ptxas_problem("0.4.36", kits=(default,)) is None


def copy(filename, version, found_by="LD_LIBRARY_PATH"):
    return Library(filename[len("lib") :].partition(".")[0].lower(), f"/lib/{filename}", version, found_by)


def shadowed(jaxlib, pins, *copies, major=12):
    """The version of each harmful copy, with the oldest that would do."""
    found = shadows.library_problems(machine(shadowing=copies), *built(jaxlib, major), pins)
    return [(facts(objection)["version"], facts(objection)["wanted"]) for objection in found]


PINS = {"nvidia-cublas-cu12": "12.9.1.4", "nvidia-cudnn-cu12": "9.10.2.21", "nvidia-cuda-nvcc-cu12": "12.9.86"}


def test_ld_library_path_beats_pips_libraries_before_0_4_19_and_ld_preload_always():
    assert shadowed("0.4.18+cuda12.cudnn89", PINS, OLD_PTXAS, CUBLAS) == [("12.0.1", "12.2")]
    assert shadowed("0.4.19+cuda12.cudnn89", PINS, CUBLAS) == []
    assert shadowed("0.6.2", PINS, CUBLAS._replace(found_by="LD_PRELOAD")) == [("12.0.1", "12.1")]


def test_a_copy_is_harmful_only_if_it_is_the_first_of_its_soname_and_known_to_be_too_old():
    jaxlib = "0.4.18+cuda12.cudnn89"
    assert shadowed(jaxlib, PINS, copy("libcublas.so.12", "12.2.0"), CUBLAS) == []
    assert shadowed(jaxlib, PINS, copy("libcublas.so.11", "11.11"), CUBLAS) == [("12.0.1", "12.2")]
    assert shadowed(jaxlib, PINS, copy("libcublas.so.12.1.3.1", "12.1.3")) == [("12.1.3", "12.2")]
    assert shadowed(jaxlib, PINS, copy("libcublas.so.12", None)) == []
    assert shadowed(jaxlib, {}, CUBLAS) == []  # there is no wheel to shadow


def test_a_library_whose_soname_varies_is_known_by_its_stem():
    cupti = copy("libcupti.so.11.4", "11.4", "LD_PRELOAD")
    assert shadowed("0.4.8+cuda11.cudnn86", {"nvidia-cuda-cupti-cu11": "11.8.87"}, cupti) == [("11.4", "11.8")]


def test_cuda_13_keeps_the_floors_of_the_sonames_that_it_shares_with_12():
    cusparse = copy("libcusparse.so.12", "12.0.1", "LD_PRELOAD")
    assert shadowed("0.12.1", {"nvidia-cusparse": "12.6.3"}, cusparse, major=13) == [("12.0.1", "12.2")]


def test_a_shadowing_cudnn_is_held_to_the_builds_own():
    assert shadowed("0.6.2", PINS, copy("libcudnn.so.9", "9.7.1", "LD_PRELOAD")) == [("9.7.1", "9.8")]
    assert shadowed("0.6.2", PINS, copy("libcudnn.so.9", "9.8.0", "LD_PRELOAD")) == []


def test_nvjitlink_is_shadowed_in_every_release_and_must_suit_the_pinned_cusparse():
    pins, old = {**PINS, "nvidia-nvjitlink-cu12": "12.9.86"}, copy("libnvJitLink.so.12", "12.4.127")
    assert shadowed("0.12.1", {**pins, "nvidia-cusparse-cu12": "12.5.10.65"}, old) == [("12.4.127", "12.9")]
    assert shadowed("0.12.1", {**pins, "nvidia-cusparse-cu12": "12.3.1.170"}, old) == []
    assert shadowed("0.12.1", {**pins, "nvidia-cusolver-cu12": "11.7.5.82"}, old) == []  # that links cuBLAS


def test_a_shadowing_cublas_13_must_suit_the_pinned_cusolver():
    pins = {"nvidia-cublas": "13.1.0.3", "nvidia-cusolver": "12.1.0.51"}
    assert shadowed("0.12.1", pins, copy("libcublas.so.13", "13.0.2", "LD_PRELOAD"), major=13) == [("13.0.2", "13.1")]
