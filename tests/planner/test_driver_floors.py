"""The oldest driver for each CUDA major and the oldest ptxas for Blackwell, from both sides."""

import pytest
from planning import box, inputs, kit, plan, refusal

from jaxfix.model.errors import Refusal
from jaxfix.model.request import Entry
from jaxfix.planner import planning as planner
from jaxfix.wording.sentences import say

NVCC = "nvidia-cuda-nvcc-cu12"


@pytest.mark.parametrize("major, too_old, floor", [(12, "525.60.12", "525.60.13"), (11, "450.80.01", "450.80.02")])
def test_the_driver_floor_is_exact(major, too_old, floor):
    assert refusal(box(too_old, "7.5"), cuda=major).cause == "driver-too-old"
    assert plan(box(floor, "7.5"), cuda=major).backend.major == major


def test_a_bare_branch_stands_for_its_later_releases():
    assert plan(box("525", "7.5")).backend.name == "cuda12"


@pytest.mark.parametrize("blackwell", ["12.0", pytest.param("10.0", marks=pytest.mark.thorough)])
def test_blackwell_needs_the_nvcc_wheel_of_cuda_12_8(blackwell):
    def nvcc(gpu, below):
        capped = inputs(box("570.86", gpu), "jax").also_asking([Entry.of(f"{NVCC}<{below}", constraint=True)])
        return planner.plan(capped).pins[NVCC]

    assert nvcc("9.0", below="12.8").startswith("12.6.")
    with pytest.raises(Refusal) as raised:
        nvcc(blackwell, below="12.8")
    assert "12.8" in say(raised.value.message)
    assert nvcc(blackwell, below="12.9").startswith("12.8.")


@pytest.mark.parametrize(
    "gpu, ptxas, libs",
    [("9.0", "12.6.85", "local"), ("10.0", "12.6.85", "pip"), ("12.0", "12.6.85", "pip"), ("12.0", "12.8.61", "local")],
)
def test_a_local_toolkit_serves_blackwell_only_with_the_ptxas_of_cuda_12_8(gpu, ptxas, libs):
    machine = box("570.86", gpu, toolkits=(kit("12.8", "9.10.2", ptxas=ptxas),))
    assert plan(machine).libs == libs
    if libs == "pip":
        assert refusal(machine, libs="local").cause == "ptxas-old-or-missing"
