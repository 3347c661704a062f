"""A release past the audit is planned from what it declares. Only what the rules do not cover gets a warning."""

import pytest
from planning import box, kit
from tiny_index import DRIVER_580, NO_GPU, facts, jax, plan, release, releases

from jaxfix.base.text import dotted
from jaxfix.model.machine import Driver
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules import builds
from jaxfix.wording.sentences import say

NEXT, AUDITED = "0.99.0", "0.12.1"
CUBLAS = 'nvidia-cublas>=13; extra == "with-cuda"'
OTHERS = [
    *releases("numpy", "2.3.0", "3.0"),
    *releases("scipy", "1.16", "2.0"),
    *releases("nvidia-cudnn-cu13", "9.20.0", "10.1"),
    *(release(f"{name} 13.4") for name in ("nvidia-novel", "nvidia-curand", "cuda-bindings", "absl-py")),
    release("nvidia-cuda-runtime 13.4"),
]


def offer(version=NEXT, of_jax=(), of_plugin=(CUBLAS,), of_pjrt=()):
    halves = release(f"jax-cuda13-plugin {version}", *of_plugin), release(f"jax-cuda13-pjrt {version}", *of_pjrt)
    return [*jax(version, needs=("numpy", *of_jax)), *halves, *OTHERS]


def with_cuda(*requirements):
    return {"of_plugin": [CUBLAS, *(f'{each}; extra == "with-cuda"' for each in requirements)]}


def unknowns(chosen):
    return [say(each) for told in facts(chosen.warnings, Topic.JAX_UNAUDITED) for each in told["unknowns"]]


@pytest.mark.parametrize("machine", [NO_GPU, DRIVER_580], ids=["cpu", "cuda"])
@pytest.mark.parametrize(
    "declared",
    [
        {},
        {"of_jax": ["absl-py", "numpy>=2.3", "scipy"]},
        {"of_jax": ['jax-cuda12-plugin; extra == "cuda12"', 'jax-oneapi-plugin; extra == "oneapi"']},
        {"of_jax": ['jax-rocm11-plugin; extra == "rocm11"']},  # another vendor's
        {"of_plugin": [CUBLAS, "absl-py"]},
        with_cuda("nvidia-cudnn-cu13>=9.20,<11", "nvidia-cuda-runtime>=13.2"),
    ],
)
def test_what_the_rules_cover_gets_no_warning(declared, machine):
    chosen = plan(offer(**declared), on=machine)
    assert (chosen.pins["jax"], list(chosen.warnings)) == (NEXT, [])


NOVELTIES = [
    ({"of_jax": ['jax-cuda14-plugin[with-cuda]; extra == "cuda14"']}, "jax-cuda14-plugin"),
    ({"of_jax": ['jax-npu-plugin; extra == "npu"']}, "jax-npu-plugin"),
    ({"of_pjrt": ["nvidia-novel"]}, "nvidia-novel"),
    (with_cuda("nvidia-novel"), "nvidia-novel"),
    (with_cuda("nvidia-curand"), "nvidia-curand"),
    (with_cuda("cuda-bindings"), "cuda-bindings"),
    (with_cuda("nvidia-cudnn-cu13>=10"), "cuDNN 10"),
]


@pytest.mark.parametrize(
    "declared, unknown",
    [
        *NOVELTIES,
        ({"of_jax": ["numpy>=3"]}, "numpy 3"),
        ({"of_jax": ["scipy>=2"]}, "scipy 2"),
        ({"of_plugin": ["nvidia-cublas; extra == 'libraries'"]}, "a CUDA plugin that names no libraries"),
    ],
)
def test_the_warning_names_what_they_do_not_cover(declared, unknown):
    toolkit = box("580.65", "8.0", toolkits=(kit("13.0", "9.20.0"),))  # for the plugin that names no libraries
    assert unknowns(plan(offer(**declared), on=toolkit)) == [unknown]


@pytest.mark.parametrize("declared, unknown", NOVELTIES[:-1])
def test_an_audited_release_is_never_warned_of(declared, unknown):
    assert unknowns(plan(offer(AUDITED, **declared), on=DRIVER_580)) == []


def test_a_cpu_build_hears_nothing_of_cuda():
    declared = {**with_cuda("nvidia-novel"), "of_jax": ['jax-cuda14-plugin; extra == "cuda14"']}
    assert unknowns(plan(offer(**declared))) == []


def test_a_new_cuda_major_that_was_chosen_is_warned_of_once():
    offered = jax(NEXT, 14, needs=['jax-cuda14-plugin; extra == "cuda14"'])
    (warning,) = plan(
        offered, "jax[cuda14]", on=box("700.10", "8.0")._replace(driver=Driver("700.10", "14.0"))
    ).warnings
    assert warning.topic is Topic.MAJOR_IS_A_GUESS


def test_a_plugin_that_comes_after_its_jax_was_audited_is_unaudited(monkeypatch):
    monkeypatch.setitem(builds._LAST_AUDITED, 13, (0, 11))
    offered = offer(dotted(builds.LAST_AUDITED), **with_cuda("nvidia-novel"))
    assert unknowns(plan(offered, on=DRIVER_580)) == ["nvidia-novel"]


@pytest.mark.parametrize("name", ["nvidia-novel", "cuda-bindings"])
def test_all_that_the_plugin_declares_for_cuda_is_installed(name):
    assert plan(offer(**with_cuda(name)), on=DRIVER_580).versions[name] == "13.4"


def test_a_plugin_that_names_no_libraries_gets_the_usual_ones():
    offered = [*jax(NEXT), release(f"jax-cuda12-plugin {NEXT}", "absl-py"), release(f"jax-cuda12-pjrt {NEXT}"), *OTHERS]
    assert "nvidia-cublas-cu12" in plan(offered, on=DRIVER_580).pins


@pytest.mark.parametrize("floor, libs", [("13.1.80", Libs.LOCAL), ("13.2.51", Libs.PIP)])
def test_a_local_toolkit_must_reach_the_plugins_floor_for_the_runtime(floor, libs):
    machine = box("595.10", "8.0", toolkits=(kit("13.1", "9.20.0"),))
    assert plan(offer(**with_cuda(f"nvidia-cuda-runtime>={floor}")), on=machine).libs is libs
