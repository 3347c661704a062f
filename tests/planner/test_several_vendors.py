"""Which vendor is served where there are signs for several, and what the plan says about it."""

import pytest
from machines import A100, CUDA_BUILD, ROCM_6_4, ROCM_7_2, ROCM_BUILD, node
from planning import after, box, inputs, plan, refusal, ways_out
from tiny_index import topics

from jaxfix.model.accelerators import AmdState
from jaxfix.model.backend import Accelerator, Backend
from jaxfix.model.errors import Change
from jaxfix.model.remarks import Topic
from jaxfix.planner import relax, user_pins

MI300 = node("gfx942", ROCM_7_2)
BOTH = A100._replace(amd=MI300.amd)


def test_a_pin_that_the_installed_vendor_cannot_meet_goes_to_the_other_gpu():
    assert plan(BOTH, "jax==0.4.30", installed=ROCM_BUILD).backend.name == "cuda12"


def test_a_build_that_only_lacks_a_dependency_is_not_given_up_for_a_pin():
    installed = [each for each in ROCM_BUILD if each.name != "scipy"]
    assert Change.CPU in ways_out(refusal(MI300, "jax==0.4.30", installed=installed))


def test_a_plugin_is_said_to_be_in_the_way_only_of_another_accelerator():
    on_the_cpu = plan(MI300, installed=ROCM_BUILD, cpu=True)
    of_another_major = plan(MI300, installed=after(plan(node("gfx90a", ROCM_6_4))))
    for chosen in (on_the_cpu, of_another_major):
        assert chosen.remove and Topic.PLUGIN_REMOVED not in topics(chosen.reasons)


def test_a_build_is_said_to_keep_its_kind_only_where_nothing_else_speaks_for_it():
    assert Topic.KEEPS_ITS_KIND in topics(plan(box(), installed=ROCM_BUILD).reasons)
    assert Topic.KEEPS_ITS_KIND not in topics(plan(MI300, installed=ROCM_BUILD).reasons)


def test_a_plugin_with_no_jax_is_no_installed_build():
    plugin = [each for each in ROCM_BUILD if "rocm" in each.name]
    hidden = node("gfx942", ROCM_7_2, state=AmdState.HIDDEN, problem="So it is.")
    assert plan(hidden, installed=plugin).backend.name == "cpu"


def test_a_rocm_build_counts_for_nothing_off_linux():
    assert plan(box(os="windows"), installed=ROCM_BUILD).backend.name == "cpu"


def test_a_declared_accelerator_gets_no_warning_about_the_one_that_is_here():
    assert Topic.OTHER_ACCELERATOR not in topics(plan(A100, tpu=True).warnings)


def test_an_idle_plugin_is_not_said_to_stay_beside_another_vendors():
    chosen = plan(node("gfx803", ROCM_7_2)._replace(base_image_cuda="12.4.1"), installed=ROCM_BUILD)
    assert Topic.IDLE_PLUGIN_STAYS not in topics(chosen.warnings)


def test_a_jax_is_said_to_go_back_only_if_it_does_and_had_no_such_build():
    same = plan(MI300, installed=after(plan(box(), "jax==0.11.1")))
    mended = plan(node("gfx90a", ROCM_6_4), installed=ROCM_BUILD)
    assert (same.pins["jax"], mended.pins["jax"]) == ("0.11.1", "0.5.0")
    assert Topic.JAX_GOES_BACK not in topics((*same.warnings, *mended.warnings))


def test_the_cpu_option_outranks_every_other_option():
    assert plan(BOTH, cpu=True, tpu=True, installed=CUDA_BUILD).backend.name == "cpu"


def test_pins_move_for_the_build_that_must_be_served():
    found = relax.smallest(inputs(node("gfx942"), "jax==0.8.0", "numpy<2"))
    assert found and {move.name for move in found.moves} & {"jax", "numpy"}


def test_nvidias_libraries_tie_no_rocm_major():
    given = inputs(MI300, "jax[rocm]", "nvidia-cudnn-cu12")
    assert user_pins.for_backend(given, Backend(Accelerator.ROCM, 7))[1] == ()


@pytest.mark.parametrize(
    "requirement, implied", [("jax[rocm7]", "jax[rocm7]"), ("jax[rocm7-local]", "jax[rocm7-local]")]
)
def test_a_kept_major_keeps_its_source_of_libraries(requirement, implied):
    changed, _ = user_pins.for_backend(inputs(MI300, requirement), Backend(Accelerator.ROCM, 7))
    assert str(changed.request.entries[-1].requirement) == implied
