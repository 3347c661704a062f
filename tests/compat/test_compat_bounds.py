"""The requirements that come with a stack, declared or not."""

import pytest
from stacks import MARKERS, built, dist, machine, stack

from jaxfix.backends.cuda import needs as cuda_needs
from jaxfix.compat import bounds
from jaxfix.model.needs import Origin
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause

WITH_CUDA = (
    "jax-cuda12-pjrt==0.6.2",
    "numpy",
    'nvidia-cublas-cu12>=12.1.3.1; extra == "with-cuda"',
    'nvidia-cudnn-cu12>=9.8; extra == "with-cuda"',
)


def texts(needs):
    return [need.requirement for need in needs]


@pytest.mark.parametrize(
    ("jaxlib", "major", "ceilings"),
    [
        ("0.4.11", None, {"numpy<2", "scipy<1.13", "ml-dtypes<0.3"}),
        ("0.4.23", None, {"numpy<2", "scipy<1.13"}),
        ("0.4.25+cuda12.cudnn89", None, {"numpy<2"}),
        ("0.4.26", None, set()),
        ("0.4.35", None, set()),
        ("0.4.35", 12, {"nvidia-cuda-nvcc-cu12<12.9"}),
        ("0.6.2", 12, {"nvidia-cudnn-cu12!=9.10.0.*"}),
    ],
)
def test_a_release_gets_the_ceilings_that_it_does_not_declare(jaxlib, major, ceilings):
    needs = bounds.own_needs(stack(jaxlib, major), MARKERS)
    assert set(texts(needs)) == ceilings
    assert all(need.origin is Origin.RULE and not need.installs for need in needs)


def test_declared_needs_leave_out_jaxs_own_parts_and_what_does_not_apply():
    jax = dist("jax", "0.6.2", "jaxlib==0.6.2", "ml_dtypes>=0.5", 'colorama; os_name == "nt"', 'k8s; extra == "k8s"')
    (need,) = bounds.declared(jax, MARKERS)
    assert (need.requirement, need.origin, need.by) == ("ml-dtypes>=0.5", Origin.DECLARED, "jax 0.6.2")


def test_the_next_major_of_numpy_and_scipy_is_kept_out():
    assert texts(bounds.major_caps(stack("0.6.2"), {"numpy": 2, "scipy": 1})) == ["numpy<3", "scipy<2"]


def test_a_dependency_brings_what_it_needs_without_saying_so():
    (need,) = bounds.implied(dist("nvidia-cusolver-cu12", "11.7.5.82"), stack("0.6.2", 12), [])
    assert (need.requirement, need.installs) == ("nvidia-cublas-cu12>=12.9", True)
    assert texts(bounds.implied(dist("ml-dtypes", "0.3.2"), stack("0.4.26"), [])) == ["numpy<2"]


def test_on_several_gpus_an_early_cudnn_keeps_cublas_below_12_9_from_jax_0_6_2():
    def implied(jaxlib, *gpus):
        return texts(bounds.implied(dist("nvidia-cudnn-cu12", "9.8.0.87"), stack(jaxlib, 12), [machine(None, *gpus)]))

    assert implied("0.6.2", "8.0", "8.0") == ["nvidia-cublas-cu12<12.9"]
    assert implied("0.6.1", "8.0", "8.0") == []
    assert implied("0.6.2", "8.0") == []


def library_needs(chosen, *gpus, held=()):
    return list(cuda_needs.library_needs(chosen, [machine(None, *gpus)], MARKERS, set(held)))


def test_a_plugin_gets_the_wheels_that_it_names_and_a_cudnn_for_its_build_and_gpu():
    needs = library_needs(stack("0.6.2", 12, plugin_requires=WITH_CUDA), "7.0")
    assert [(need.requirement, need.installs, need.cause) for need in needs] == [
        ("nvidia-cublas-cu12>=12.1.3.1", True, Cause.CUDA_LIBRARY_MISMATCH),
        ("nvidia-cudnn-cu12>=9.8", True, Cause.CUDNN_MISMATCH),
        ("nvidia-cudnn-cu12>=9.8,<10", True, Cause.CUDNN_MISMATCH),
        ("nvidia-cudnn-cu12<9.11", False, Cause.GPU_TOO_OLD),
    ]


def test_with_a_local_toolkit_no_wheel_is_brought_in():
    needs = library_needs(stack("0.6.2", 12, Libs.LOCAL, WITH_CUDA), "7.0")
    assert texts(needs) == ["nvidia-cublas-cu12>=12.1.3.1", "nvidia-cudnn-cu12>=9.8", "nvidia-cudnn-cu12>=9.8,<10"]
    assert not any(need.installs for need in needs)


def test_with_a_local_toolkit_a_wheel_that_a_neighbour_holds_must_still_fit():
    needs = library_needs(stack("0.6.2", 12, Libs.LOCAL, WITH_CUDA), "7.0", held=["nvidia-cudnn-cu12"])
    binding = [need.requirement for need in needs if need.installs]
    assert binding == ["nvidia-cudnn-cu12>=9.8", "nvidia-cudnn-cu12>=9.8,<10", "nvidia-cudnn-cu12<9.11"]


def test_a_build_that_names_no_wheels_gets_a_whole_toolkit_with_nccl_from_0_4_18():
    def wheels(*build):
        return {need.name for need in library_needs(stack(*build)) if need.installs}

    parts = ("cuda-runtime", "cublas", "cuda-cupti", "cuda-nvcc", "cufft", "cusolver", "cusparse", "cudnn")
    toolkit = {f"nvidia-{part}-cu11" for part in parts}
    assert wheels("0.4.17+cuda11.cudnn86") == toolkit
    assert wheels("0.4.18+cuda11.cudnn86") == wheels("0.4.25", 11) == {*toolkit, "nvidia-nccl-cu11"}
    assert "nvidia-cudnn-cu11>=8.6,<9" in texts(library_needs(stack("0.4.25+cuda11.cudnn86")))


def test_cuda_13_wheels_have_no_suffix_and_are_kept_from_the_next_major():
    caps = {"nvidia-cublas<14", "nvidia-cuda-runtime<14", "nvidia-cufft<13", "nvidia-cudnn-cu13>=9.12,<10"}
    assert caps <= set(texts(library_needs(stack("0.7.2", 13))))


def gpu_needs(gpu, jaxlib, major=12, several=False):
    return set(texts(cuda_needs.gpu_needs(gpu, built(jaxlib, major)[0], several)))


def test_a_gpu_newer_than_the_builds_oldest_toolkit_raises_the_floor_of_ptxas_and_its_fellows():
    assert gpu_needs("12.0", "0.6.2") == {
        "nvidia-cuda-nvcc-cu12>=12.8",
        "nvidia-nvjitlink-cu12>=12.8",
        "nvidia-cuda-runtime-cu12>=12.8",
        "nvidia-cublas-cu12>=12.8",
        "nvidia-cudnn-cu12>=9.7",
    }
    assert "nvidia-cuda-nvcc-cu12>=12.9" in gpu_needs("12.1", "0.7.2")
    assert "nvidia-cuda-nvcc>=13.4" in gpu_needs("10.7", "0.12.1", 13)
    assert gpu_needs("12.0", "0.7.2", 13) == set()
    assert gpu_needs("9.0", "0.4.25+cuda11.cudnn86") == set()


def test_a_gpu_of_a_later_cuda_major_asks_for_no_wheel_that_cannot_exist():
    assert gpu_needs("11.0", "0.10.2") == {"nvidia-cudnn-cu12>=9.7"}


def test_old_gpus_cap_cudnn_and_with_several_of_them_nccl():
    assert gpu_needs("7.5", "0.6.2", several=True) == set()
    assert gpu_needs("5.2", "0.6.2") == {"nvidia-cudnn-cu12<9.11"}
    assert gpu_needs("5.2", "0.6.2", several=True) == {"nvidia-cudnn-cu12<9.11", "nvidia-nccl-cu12<2.28"}
