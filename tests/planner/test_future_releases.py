"""Releases that come after the rules."""

import pytest
import wheels
from harness import jaxfix


@pytest.fixture
def plan(index):
    wheels.jax(index.folder, "0.99.0", (12, 13, 14), ">=9.20")
    wheels.build(index.folder, "numpy", "3.0.0")
    for name in ("cudnn-cu12", "cudnn-cu13"):
        wheels.library(index.folder, f"nvidia-{name}", "10.0.0.1")
    wheels.library(index.folder, "nvidia-cudnn-cu14", "9.40.0.1")
    wheels.library(index.folder, "nvidia-nccl-cu14", "2.40.1")
    return lambda *arguments, code=0: jaxfix("plan", "--json", "--python-version", "3.13", *arguments, code=code).json


def test_the_next_jax_is_planned_from_its_metadata_without_the_new_majors(plan, on):
    on("700.10", "9.0")
    chosen = plan()
    assert (chosen["backend"], chosen["pins"]["jax"]) == ("cuda13", "0.99.0")
    assert (chosen["pins"]["numpy"], chosen["pins"]["nvidia-cudnn-cu13"]) == ("2.2.0", "9.29.0.40")
    assert "jax-cuda14-plugin" in chosen["warnings"][0] and any("CUDA 14" in reason for reason in chosen["reasons"])


def test_only_what_has_no_rule_is_warned_of(plan, on, index):
    on("580.95", "9.0")
    wheels.jax(index.folder, "1.0.0", (12, 13), ">=9.20")
    wheels.build(index.folder, "jax", "1.0.1", ["jaxlib==1.0.0", 'jax-npu-plugin; extra == "npu"'])
    assert plan("jax==1.0.0")["warnings"] == []
    assert plan()["warnings"] == [
        "jaxfix has no rules yet for jax-npu-plugin, so jax 1.0.1 is planned from what its wheels declare."
    ]


def test_a_jax_that_requires_the_new_majors_gets_them(plan, on, index):
    on("580.95", "9.0")
    wheels.jax(index.folder, "1.0.0", (13,), ">=10.0,<11", ">=3")
    assert [plan()["pins"][name] for name in ("jax", "numpy", "nvidia-cudnn-cu13")] == ["1.0.0", "3.0.0", "10.0.0.1"]
    assert plan("jax==0.8.0")["pins"]["numpy"] == "2.2.0"


def test_a_new_cuda_major_must_be_asked_for(plan, on):
    chosen = plan("jax[cuda14]")
    assert chosen["backend"] == "cuda14" and any("CUDA 14" in warning for warning in chosen["warnings"])
    on("580.95", "9.0")
    assert plan("--cuda", "14", code=3)["error"]["cause"] == "driver-too-old"
    assert plan("--cuda", "15", code=3)["error"]["cause"] == "wheel-not-resolvable"


def test_an_old_gpu_stays_with_the_last_jax_whose_cudnn_serves_it(plan, on):
    on("580.95", "7.0")
    assert plan()["pins"]["jax"] == "0.8.0"


def test_a_new_gpu_or_extra_warns_and_is_never_the_cpu(plan, on):
    chosen = plan("jax[cuda-next]")
    assert chosen["backend"] == "cuda12" and "cuda-next" in chosen["warnings"][0]
    on("700.10", "15.0")
    chosen = plan()
    assert chosen["backend"] == "cuda13" and "15.0" in chosen["warnings"][0]
