"""Which ROCm plugin a machine gets, from the bundled index, and what it is told where there is none."""

import random

import pytest
import tiny_index
from machines import CUDA_BUILD, ROCM_6_0, ROCM_6_4, ROCM_7_2, ROCM_7_14, ROCM_BUILD, having, node
from planning import LISTING, after, box, inputs, plan, refusal, said, ways_out
from tiny_index import dist, facts, release, topics

from jaxfix.model.accelerators import Amd, AmdGpu, AmdState, Rocm
from jaxfix.model.errors import BadInput, Change, Refusal
from jaxfix.model.machine import GpuState
from jaxfix.model.releases import Index
from jaxfix.model.remarks import Topic
from jaxfix.planner import planning as planner
from jaxfix.rules import rocm
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say


def plugin_of(chosen):
    return next((f"{name} {version}" for name, version in chosen.pins.items() if name.endswith("-plugin")), None)


@pytest.mark.parametrize(
    "machine, python, expected",
    [
        (node("gfx942", ROCM_7_14), 12, "jax-rocm7-plugin 0.12.0"),
        (node("gfx1100", ROCM_7_2), 12, "jax-rocm7-plugin 0.11.1"),
        (node("gfx1100", ROCM_7_2), 11, "jax-rocm7-plugin 0.10.2"),
        (node("gfx90a", ROCM_6_4), 12, "jax-rocm60-plugin 0.5.0"),
        (node("gfx90a", ROCM_6_0), 12, "jax-rocm60-plugin 0.4.35"),
        (node("gfx942", having("10.1.0", "0.11.1", "0.12.0")), 12, "jax-rocm10-plugin 0.12.0"),
        (node("gfx906", ROCM_7_2), 12, "jax-rocm7-plugin 0.10.1.post1"),  # later ones have its code, and refuse it
        (node("gfx906", ROCM_7_2), 13, "jax-rocm7-plugin 0.10.1"),
        (node("gfx942 gfx906", ROCM_7_2), 13, "jax-rocm7-plugin 0.10.1"),
        (node("gfx942", having("7.2.1", "0.9.1.post6")), 12, "jax-rocm7-plugin 0.9.1.post6"),
        (node("gfx942", ROCM_6_4, ROCM_7_2), 12, "jax-rocm7-plugin 0.11.1"),
        (node("gfx1031", ROCM_7_2, gfx_override="gfx1030"), 12, "jax-rocm7-plugin 0.11.1"),
        (node("gfx942", Rocm(version="7.1")), 12, "jax-rocm7-plugin 0.7.1"),
        (node("gfx942", Rocm(version="6")), 12, "jax-rocm60-plugin 0.5.0"),
    ],
)
def test_the_newest_plugin_that_fits_is_pinned_with_its_jax_and_pjrt(machine, python, expected):
    chosen = plan(machine, python=python)
    name, version = expected.split()
    assert (plugin_of(chosen), chosen.libs, chosen.target.notice) == (expected, "local", None)
    assert chosen.pins[name.replace("plugin", "pjrt")] == version
    assert chosen.pins["jax"] == chosen.pins["jaxlib"] == version.partition(".post")[0]
    assert chosen.backend.name == name.split("-")[1].replace("60", "6")


@pytest.mark.parametrize(
    "jax, gfx, plugin, pjrt",
    [
        (
            "0.9.2",
            "gfx950",
            "0.9.2.post1",
            "0.9.2",
        ),  # the one that its metadata names; the code is for a generic target
        ("0.9.1", "gfx1151", "0.9.1.post6", "0.9.1.post6"),
    ],
)
def test_a_fix_is_paired_with_the_pjrt_that_it_asks_for(jax, gfx, plugin, pjrt):
    pins = plan(node(gfx, ROCM_7_2), f"jax=={jax}").pins
    assert (pins["jax-rocm7-plugin"], pins["jax-rocm7-pjrt"]) == (plugin, pjrt)


def test_releases_of_one_plugin_differ_in_their_code():
    assert plugin_of(plan(node("gfx1151", ROCM_7_2), "jax==0.11.0")) == "jax-rocm7-plugin 0.11.0.post1"
    error = refusal(node("gfx1151", ROCM_7_2), "jax-rocm7-plugin==0.11.0")
    assert error.dead_end.objection.why.topic is Topic.NO_CODE_FOR_GFX


@pytest.mark.parametrize("jax", ["0.12.1", "0.9.0"])
def test_half_a_plugin_is_no_plugin(jax):
    error = refusal(node("gfx942", ROCM_7_14), f"jax[rocm7]=={jax}")
    assert f"jax-rocm7-plugin {jax} is on offer, but not the jax-rocm7-pjrt" in say(error.message)


def test_sonames_outrank_the_version_and_a_later_build_gets_a_warning():
    chosen = plan(node("gfx942", having("7.2.1", "0.11.2")))
    assert plugin_of(chosen) == "jax-rocm7-plugin 0.11.2" and topics(chosen.warnings) == [Topic.BUILT_FOR_LATER_ROCM]
    assert "librocm_sysdeps_drm.so.2" in said(chosen.reasons)


def test_of_two_plugins_with_the_same_sonames_the_one_for_this_major_is_taken():
    assert plugin_of(plan(node("gfx942", having("10.0.0", "0.11.1")))) == "jax-rocm10-plugin 0.11.1"
    assert refusal(node("gfx942", ROCM_7_2), "jax[rocm10]").cause is Cause.NON_NVIDIA_ACCELERATOR


UNSERVED = [
    (node("gfx942"), "none was found", "A complete ROCm 7.2 would allow jax 0.11.1"),
    (node("gfx942", Rocm(version="5.7")), "0.11.1 needs ROCm 7.2", rocm.AMD_INDEX),
    (
        node("gfx942", having("7.2.1", "0.11.1", without=["librccl.so.1"])),
        "needs librccl.so.1, which",
        "ROCm 7.2 would",
    ),
    (node("gfx950", ROCM_6_4), "libamdhip64.so.7", "A complete ROCm 7.2 would"),
    (node("gfx1031", ROCM_7_2), "does not accept gfx1031", "HSA_OVERRIDE_GFX_VERSION=10.3.0"),
    (node("gfx803 gfx942", ROCM_7_2), "no code for gfx803", "--gpu gfx942"),
]


@pytest.mark.parametrize("machine, reason, way", UNSERVED)
def test_where_none_fits_a_request_is_refused_and_otherwise_the_cpu_build_says_why(machine, reason, way):
    error = refusal(machine, "jax[rocm]")
    assert reason in say(error.message) and way in said([error.remedy, *error.hints])
    chosen = plan(machine)
    assert chosen.pins == plan(box()).pins and reason in say(chosen.target.notice) and way in say(chosen.target.notice)


def test_a_pin_that_no_plugin_meets_is_not_refused_unless_rocm_was_asked_for():
    assert plan(node("gfx942", ROCM_7_2), "jax==0.4.30").backend.name == "cpu"
    assert ways_out(refusal(node("gfx942", ROCM_7_2), "jax[rocm]==0.4.30")).keys() == {Change.UNPIN, Change.CPU}


def test_allow_lifts_a_limit_with_a_warning():
    chosen = plan(node("gfx1031", ROCM_7_2), allow={Cause.NON_NVIDIA_ACCELERATOR})
    assert chosen.backend.name == "rocm7" and Topic.GOING_AHEAD in topics(chosen.warnings)


@pytest.mark.parametrize("state, remedy", [(AmdState.HIDDEN, "Unset"), (AmdState.NO_ACCESS, "render and video")])
def test_a_gpu_that_cannot_be_used_gets_its_build_only_if_that_is_asked_for_or_there(state, remedy):
    machine = node("gfx942", ROCM_7_2, state=state, problem="So it is.")
    assert plan(machine).backend.name == "cpu" and remedy in say(plan(machine).target.notice)
    asked = plan(machine, "jax[rocm]")
    for chosen in (asked, plan(machine, installed=after(asked))):
        assert chosen.backend.name == "rocm7" and topics(chosen.warnings) == [Topic.AMD_UNUSABLE]


def test_a_rocm_that_the_loader_does_not_find_serves_only_on_request_unless_the_plugin_looks_there():
    off_path = {"folder": "/opt/rocm/lib", "is_default": True}
    assert plan(node("gfx942", ROCM_7_2._replace(**off_path))).backend.name == "rocm7"
    six = node("gfx942", ROCM_6_4._replace(**off_path))
    notice = say(plan(six).target.notice)
    assert "/opt/rocm/lib is on LD_LIBRARY_PATH" in notice and "all the same" in notice and "would allow" not in notice
    assert "LD_LIBRARY_PATH" in said(plan(six, "jax[rocm]").warnings)
    within_reach = node("gfx942", ROCM_7_2._replace(folder="/sw/rocm/lib"), ROCM_6_4)
    assert plan(within_reach, "jax[rocm]").backend.name == "rocm6"


@pytest.mark.parametrize(
    "requirement, options, expected, guesses",
    [
        ("jax[rocm]", {}, "jax-rocm7-plugin 0.11.1", [Topic.GFX_IS_A_GUESS, Topic.ROCM_IS_A_GUESS]),
        ("jax[rocm60]", {"amd_gpus": ("gfx942",)}, "jax-rocm60-plugin 0.5.0", [Topic.ROCM_IS_A_GUESS]),
        ("jax", {"amd_gpus": ("gfx942",), "rocm": "7.14"}, "jax-rocm7-plugin 0.12.0", []),
        ("jax[rocm7-device-gfx906]", {"rocm": "7.2"}, "jax-rocm7-plugin 0.10.1.post1", []),
    ],
)
def test_a_target_can_be_declared_and_what_is_left_open_gets_a_warning(requirement, options, expected, guesses):
    for machine in (box(amd=Amd(rocm=())), box(login_node=True)):
        chosen = plan(machine, requirement, **options)
        assert (plugin_of(chosen), topics(chosen.warnings)) == (expected, guesses)


def test_a_declared_gpu_is_elsewhere_unless_this_machine_has_it():
    assert plan(node("gfx1036"), amd_gpus=("gfx942",)).backend.name == "rocm7"
    assert refusal(node("gfx942"), amd_gpus=("gfx942",)).dead_end.objection.why.topic is Topic.NO_ROCM


def test_a_machine_file_of_the_first_release_keeps_its_cpu_build_and_says_how_to_get_more():
    chosen = plan(box(amd=Amd((AmdGpu(),))))
    assert chosen.backend.name == "cpu" and "detect --json" in say(chosen.target.notice)


def test_one_set_serves_several_machines():
    assert plugin_of(plan([node("gfx942", ROCM_7_14), node("gfx1100", ROCM_7_2), box()])) == "jax-rocm7-plugin 0.11.1"


def test_an_integrated_gpu_that_jax_can_see_gets_a_warning_with_the_variable():
    amd = node("gfx1036 gfx1100", ROCM_7_2).amd
    integrated = amd.gpus[0]._replace(integrated=True, in_use=False)
    chosen = plan(box(amd=amd._replace(gpus=(integrated, amd.gpus[1]))))
    assert "ROCR_VISIBLE_DEVICES=1`" in said(chosen.warnings)
    assert not plan(box(amd=amd._replace(gpus=(integrated._replace(visible=False), amd.gpus[1])))).warnings


def test_two_majors_are_bad_input_and_other_systems_are_refused():
    with pytest.raises(BadInput):
        plan(box(), "jax[rocm7]", "jax-rocm60-plugin")
    assert refusal(box(os="windows"), "jax[rocm]").message.topic is Topic.ONLY_FOR_LINUX


def test_a_rocm_with_no_version_is_judged_by_its_sonames_and_one_with_only_a_version_by_that():
    chosen = plan(node("gfx942", ROCM_7_2._replace(version=None)))
    assert (plugin_of(chosen), chosen.warnings) == ("jax-rocm7-plugin 0.11.1", ())
    error = refusal(node("gfx942", Rocm(version="7.2")), "jax[rocm60]")
    assert error.dead_end.objection.why.topic is Topic.ROCM_UNSUITED


def test_the_plan_says_where_the_libraries_come_from_and_which_gpu_is_only_pretended():
    chosen = plan(node("gfx1031", ROCM_7_2, gfx_override="gfx1030"))
    assert facts(chosen.reasons, Topic.USES_ROCM) == [{"rocm": ROCM_7_2.title}]
    assert facts(chosen.warnings, Topic.GFX_OVERRIDDEN) == [{"gfx": "gfx1030"}]


@pytest.mark.parametrize(
    "machine, requirement",
    [
        (box(), "jax[rocm7]==0.12.0"),
        (node("gfx942", Rocm(version="7.1")), "jax[rocm]==0.11.1"),
        (node("gfx942"), "jax[rocm]"),
    ],
)
def test_a_doubt_about_the_rocm_is_said_once(machine, requirement):
    chosen = plan(machine, requirement, amd_gpus=("gfx942",), allow={Cause.NON_NVIDIA_ACCELERATOR})
    assert len(chosen.warnings) == 1


@pytest.mark.parametrize(
    "gpus",
    [
        [AmdGpu("gfx1151", integrated=True, indices=(0,))],
        [AmdGpu("gfx906", in_use=False, indices=(0,)), AmdGpu("gfx942", indices=(1,))],
        [AmdGpu("gfx1036", integrated=True, in_use=False), AmdGpu("gfx942")],  # with no index to give
    ],
)
def test_only_an_integrated_gpu_that_can_be_left_out_gets_that_warning(gpus):
    chosen = plan(box(amd=Amd(tuple(gpus), (ROCM_7_2,))))
    assert (chosen.backend.name, chosen.warnings) == ("rocm7", ())


def test_a_rocm_with_no_gpu_is_no_sign():
    assert plan(box(amd=Amd(rocm=(ROCM_7_2,)))).target.notice.topic is Topic.NO_GPU_FOUND


def test_another_packages_wish_for_rocm_does_not_make_jaxfix_guess_the_gpu():
    chosen = plan(box(amd=Amd(rocm=(ROCM_7_2,))), installed=[dist("trainer 1.0", "jax[rocm]")])
    assert chosen.backend.name == "cpu" and "not known which AMD GPU" in say(chosen.target.notice)


# Beside other vendors, and what is installed.


def test_other_vendors_plugins_go_and_the_plan_says_so():
    chosen = plan(node("gfx942", ROCM_7_2), installed=[*CUDA_BUILD, dist("libtpu 0.0.53")])
    assert chosen.remove == ("jax-cuda13-pjrt", "jax-cuda13-plugin", "libtpu")
    assert facts(chosen.reasons, Topic.PLUGIN_REMOVED) == [{"kind": "CUDA"}, {"kind": "TPU"}]
    for machine, options in ((box("580.65", "8.0"), {}), (node("gfx942", ROCM_7_2), {"cpu": True})):
        assert plan(machine, installed=ROCM_BUILD, **options).remove == ("jax-rocm7-pjrt", "jax-rocm7-plugin")


def test_a_plugin_that_cannot_serve_goes_where_another_vendors_comes():
    machine = node("gfx803", ROCM_7_2)._replace(base_image_cuda="12.4.1")
    chosen = plan(machine, installed=ROCM_BUILD)
    assert (chosen.backend.name, chosen.remove) == ("cuda12", ("jax-rocm7-pjrt", "jax-rocm7-plugin"))


def test_with_both_makers_gpus_nvidias_wins_unless_the_rocm_build_is_installed_or_asked_for():
    both = box("580.65", "8.0", amd=node("gfx942", ROCM_7_2).amd)
    assert plan(both).backend.name == "cuda13" and plan(both, "jax[rocm]").backend.name == "rocm7"
    assert plan(both, installed=ROCM_BUILD).is_satisfied


def test_an_amd_gpu_that_can_be_served_comes_before_the_weaker_signs_for_cuda():
    signs = {"base_image_cuda": "12.4.1", "gpu_state": GpuState.NO_DRIVER, "login_node": True}
    assert plan(node("gfx942", ROCM_7_2)._replace(**signs)).backend.name == "rocm7"
    kept = plan(node("gfx942"), installed=CUDA_BUILD)
    assert kept.is_satisfied and Topic.NOT_SERVED in topics(kept.warnings)


def test_a_cuda_extra_on_an_amd_machine_is_obeyed_with_a_warning_and_of_two_extras_the_hardware_decides():
    machine = node("gfx942", ROCM_7_2)
    chosen = plan(machine, "jax[cuda12]")
    assert chosen.backend.name == "cuda12" and "jax[rocm]" in said(chosen.warnings)
    chosen = plan(machine, "jax[cuda12,rocm]")
    assert chosen.backend.name == "rocm7" and topics(chosen.warnings) == [Topic.ACCELERATOR_LEFT_OUT]


@pytest.mark.parametrize("machine", [node("gfx942", ROCM_7_14), node("gfx942"), box(), box(login_node=True)])
def test_an_installed_build_stays_also_where_its_rocm_or_its_gpu_is_out_of_sight(machine):
    chosen = plan(machine, installed=ROCM_BUILD)
    assert chosen.is_satisfied and chosen.backend.name == "rocm7"
    assert not {Topic.GFX_IS_A_GUESS, Topic.ROCM_IS_A_GUESS}.intersection(topics(chosen.warnings))


def test_an_installed_plugin_that_cannot_load_is_replaced():
    chosen = plan(node("gfx942", ROCM_7_2), installed=after(plan(node("gfx942", ROCM_7_14))))
    assert plugin_of(chosen) == "jax-rocm7-plugin 0.11.1"


def own_build(jaxlib, *more):
    plain = jaxlib.partition("+")[0]
    others = [each for each in after(plan(box(), f"jax=={plain}")) if each.name != "jaxlib"]
    return [*others, dist(f"jaxlib {jaxlib}"), *map(dist, more)]


@pytest.mark.parametrize(
    "installed",
    [
        own_build("0.8.0", "jax-rocm7-plugin 0.8.0+rocm7.2.0", "jax-rocm7-pjrt 0.8.0+rocm7.2.0"),
        own_build("0.8.0", "jax-rocm7-plugin 0.8.0.dev20251201", "jax-rocm7-pjrt 0.8.0.dev20251201"),
        own_build("0.4.30+rocm621"),
    ],
)
def test_a_build_from_amd_that_the_table_lacks_is_not_replaced_on_a_guess(installed):
    chosen = plan(node("gfx1151", ROCM_7_14), installed=installed)
    assert chosen.is_satisfied and chosen.backend.accelerator == "rocm"


def test_a_build_that_the_table_lacks_is_not_taken_to_get_its_rocm_from_pip():
    installed = own_build("0.8.0", "jax-rocm7-plugin 0.8.0+rocm7.2.0", "jax-rocm7-pjrt 0.8.0+rocm7.2.0")
    error = refusal(node("gfx942", ROCM_7_2), "jax[rocm]==0.8.0", installed=installed, libs="pip")
    assert error.dead_end.objection.why.topic is Topic.NO_ROCM_FROM_PIP


def test_a_plugin_goes_before_a_jaxlib_with_rocm_inside():
    offered = [
        *tiny_index.jax("0.4.35", "rocm621"),
        release("jax-rocm60-plugin 0.4.35"),
        release("jax-rocm60-pjrt 0.4.35"),
    ]
    error = tiny_index.refusal(offered, "jax[rocm]", on=node("gfx1201", ROCM_6_4))
    assert (
        error.dead_end.objection.why.topic is Topic.NO_CODE_FOR_GFX
    )  # the jaxlib, of which nothing is known, is no way out
    assert tiny_index.plan(offered[:-2], on=node("gfx942", ROCM_6_4)).pins["jaxlib"] == "0.4.35+rocm621"


def test_an_installed_build_is_given_up_for_the_cpu_only_on_request():
    kept = plan(node("gfx803", ROCM_7_2), installed=ROCM_BUILD)
    assert kept.is_satisfied and facts(kept.warnings, Topic.IDLE_PLUGIN_STAYS) == [{"dist": "jax-rocm7-plugin 0.11.1"}]
    assert Change.CPU in ways_out(refusal(node("gfx942", ROCM_7_2), "jax==0.4.30", installed=ROCM_BUILD))
    assert Change.LIBS in ways_out(refusal(node("gfx942", ROCM_7_2), installed=ROCM_BUILD, libs="pip"))
    assert plan(node("gfx942", ROCM_7_2), "jax==0.4.30", installed=ROCM_BUILD, cpu=True).remove


@pytest.mark.parametrize(
    "machine, requirement", [(node("gfx803", ROCM_7_2), "jax"), (node("gfx942", ROCM_6_4), "jax==0.4.30")]
)
def test_an_installed_build_that_cannot_work_refuses_nothing_and_goes_with_its_jaxlib(machine, requirement):
    chosen = plan(machine, requirement, installed=ROCM_BUILD, upgrade=True)
    assert (chosen.backend.name, chosen.remove) == ("cpu", ("jax-rocm7-pjrt", "jax-rocm7-plugin"))
    assert Topic.IDLE_PLUGIN_STAYS not in topics(chosen.warnings)


def test_another_python_is_not_suggested_where_it_would_give_the_cpu_build():
    assert Change.PYTHON not in ways_out(refusal(node("gfx942", ROCM_7_2), "jax==0.8.0", installed=ROCM_BUILD))


def test_an_upgrade_keeps_the_major_where_the_rocm_is_unknown():
    chosen = plan(box(), installed=after(plan(node("gfx90a", ROCM_6_0))), upgrade=True)
    assert plugin_of(chosen) == "jax-rocm60-plugin 0.5.0"


def test_an_installed_major_yields_to_a_named_one_and_to_a_known_rocm():
    six = after(plan(node("gfx90a", ROCM_6_4)))
    assert plan(box(), "jax[rocm7]", installed=six).backend.name == "rocm7"
    assert plan(node("gfx90a", ROCM_7_2), installed=six).backend.name == "rocm7"
    assert plan(box(), "jax[rocm]", installed=[*six, dist("jax-cuda12-plugin 0.5.0")]).backend.name == "rocm6"


def test_a_machine_with_no_amd_gpu_does_not_hold_back_those_that_have_one():
    assert plan([box(amd=Amd(rocm=(ROCM_6_4,))), node("gfx942", ROCM_7_14)]).pins["jax"] == "0.12.0"
    assert plan([box(), node("gfx942", ROCM_7_14)]).pins["jax"] == "0.12.0"


def test_amds_index_is_named_only_where_it_could_help():
    assert not refusal(node("gfx803", ROCM_7_2), "jax[rocm]").hints
    assert topics(refusal(node("gfx942", ROCM_7_2), "jax[rocm7-pip]==0.11.1").hints) == [Topic.TRY_AMD_INDEX]


def test_an_override_is_suggested_for_a_declared_gpu_too():
    assert ways_out(refusal(box(), amd_gpus=("gfx1031",), rocm="7.2"))[Change.GFX_OVERRIDE] == "10.3.0"


def test_an_override_is_suggested_where_the_rocm_is_unknown_but_not_where_there_is_none():
    assert Change.GFX_OVERRIDE in ways_out(refusal(box(), amd_gpus=("gfx1031",)))
    assert Change.GFX_OVERRIDE not in ways_out(refusal(node("gfx1031"), "jax[rocm]"))


def test_the_notice_of_a_cpu_build_offers_only_ways_to_the_gpu():
    for_want_of_rocm = say(plan(node("gfx942")).target.notice)
    assert "The nearest is jax 0.11.1" in for_want_of_rocm
    assert not any(words in for_want_of_rocm for words in ("--cpu would", "--allow", "Moving pins"))
    for_a_pin = say(plan(node("gfx942", ROCM_7_2), "jax==0.4.30").target.notice)
    assert "Moving pins takes 'jax[rocm]'" in for_a_pin and "The nearest is" not in for_a_pin


def test_a_jax_that_goes_back_for_a_plugin_that_nobody_asked_for_says_so():
    machine, newest = node("gfx90a", ROCM_6_4), after(plan(box()))
    assert Topic.JAX_GOES_BACK in topics(plan(machine, installed=newest).warnings)
    for requirement in ("jax[rocm]", "jax<0.6"):
        assert Topic.JAX_GOES_BACK not in topics(plan(machine, requirement, installed=newest).warnings)


def test_a_machine_that_one_build_leaves_idle_is_named():
    chosen = plan([box("580.65", "8.0"), node("gfx942", ROCM_7_2)])
    assert facts(chosen.warnings, Topic.OTHER_ACCELERATOR) == [{"kind": "CUDA", "other": "ROCm", "extra": "rocm"}]


def test_a_login_node_with_an_amd_gpu_is_not_refused():
    assert plan(node("gfx942")._replace(login_node=True)).backend.name == "cpu"


def test_a_gpu_that_a_rocm_container_was_not_given_is_named_as_the_reason():
    closed = {"state": AmdState.NOT_EXPOSED, "problem": "So it is."}
    assert "--device /dev/kfd" in say(plan(node("gfx942", ROCM_7_2, **closed)).target.notice)
    assert plan(node("gfx942", **closed)).target.notice.topic is Topic.NO_GPU_FOUND


@pytest.mark.parametrize("gfx, is_named", [("gfx1151", True), ("gfx1036", False)])
def test_an_integrated_gpu_without_rocm_is_named_only_if_a_plugin_serves_it(gfx, is_named):
    chosen = plan(box(amd=Amd((AmdGpu(gfx, integrated=True),), ())))
    assert chosen.backend.name == "cpu" and ("ROCm" in say(chosen.target.notice)) == is_named


# ROCm as packages, from AMD's index.


PARTS = ("libraries", "device-all", "device-gfx942", "device-gfx1151")
ROCMS_EXTRAS = [f'rocm-sdk-{part}; extra == "{part}"' for part in PARTS]


def parts_of_rocm(chosen):
    return {part for part in PARTS if f"rocm-sdk-{part}" in chosen.versions}


def with_amds_index(given, *versions):
    more = [release("jax-rocm7-pjrt 0.12.1"), *(release(f"rocm {version}", *ROCMS_EXTRAS) for version in versions)]
    more += (release(f"rocm-sdk-{part} 7.14.1") for part in PARTS)
    return given._replace(listing=LISTING.plus(Index.of(more)))


@pytest.mark.parametrize(
    "machine, devices",
    [(node("gfx942"), ["gfx942"]), (node("gfx942 gfx1151"), ["gfx942", "gfx1151"]), (box(), ["all"])],
)
def test_with_amds_index_the_plan_brings_rocm_for_the_gpus(machine, devices):
    chosen = planner.plan(with_amds_index(inputs(machine, "jax[rocm]"), "0.1.0", "7.14.1"))
    assert (plugin_of(chosen), chosen.libs) == ("jax-rocm7-plugin 0.12.1", "pip")
    assert chosen.versions["rocm"] == "7.14.1"
    assert parts_of_rocm(chosen) == {"libraries", *(f"device-{device}" for device in devices)}
    assert Topic.USES_PIPS_ROCM in topics(chosen.reasons)


def test_a_gpu_that_has_no_extra_of_its_own_gets_the_code_for_all():
    given = inputs(node("gfx803"), "jax[rocm]==0.12.1", libs="pip", allow={Cause.NON_NVIDIA_ACCELERATOR})
    assert parts_of_rocm(planner.plan(with_amds_index(given, "7.14.1"))) == {"libraries", "device-all"}


def test_without_amds_index_a_refusal_is_about_the_machines_rocm():
    with pytest.raises(Refusal) as raised:
        planner.plan(with_amds_index(inputs(node("gfx942"), "jax[rocm]==0.12.1"), "0.1.0"))
    assert raised.value.dead_end.objection.why.topic is Topic.NO_ROCM


def test_a_rocm_that_is_there_spares_the_download_and_the_placeholder_counts_for_nothing():
    chosen = planner.plan(with_amds_index(inputs(node("gfx942", ROCM_7_14)), "7.14.1"))
    assert (chosen.pins["jax"], chosen.libs, "rocm" in chosen.versions) == ("0.12.1", "local", False)
    assert planner.plan(with_amds_index(inputs(node("gfx942")), "0.1.0")).backend.name == "cpu"
    with pytest.raises(Refusal) as raised:
        planner.plan(with_amds_index(inputs(node("gfx942", ROCM_7_14), "jax[rocm]", libs="pip"), "0.1.0"))
    assert raised.value.dead_end.objection.why.topic is Topic.ROCM_NOT_ON_OFFER


def test_a_plugin_that_pip_has_no_rocm_for_is_not_said_to_be_absent():
    error = refusal(node("gfx942", ROCM_7_2), "jax[rocm]==0.11.1", libs="pip")
    assert error.dead_end.objection.why.topic is Topic.NO_ROCM_FROM_PIP


def test_a_rocm_that_pip_installed_earlier_is_used():
    chosen = plan(node("gfx942"), installed=[dist("rocm-sdk-core 7.11.0")])
    assert (plugin_of(chosen), chosen.libs, chosen.unresolved) == ("jax-rocm7-plugin 0.11.1", "pip", ())
    assert not plan(box(), amd_gpus=("gfx942",), installed=[dist("rocm-sdk-core 7.11.0")]).warnings
    assert plan(node("gfx942", ROCM_7_2), "jax==0.7.1", installed=[dist("rocm-sdk-core 7.11.0")]).libs == "local"


def test_a_plugin_for_a_rocm_that_the_table_lacks_needs_that_rocm():
    offered = [*tiny_index.jax("0.13.0"), release("jax-rocm11-plugin 0.13.0"), release("jax-rocm11-pjrt 0.13.0")]
    chosen = tiny_index.plan(offered, on=node("gfx942", Rocm("/opt/rocm", "11.0", ("libamdhip64.so.8",))))
    assert chosen.backend.name == "rocm11" and Topic.PLUGIN_UNAUDITED in topics(chosen.warnings)
    assert tiny_index.plan(offered, on=node("gfx942", ROCM_7_14)).backend.name == "cpu"


@pytest.mark.parametrize("seed", [*range(10), *(pytest.param(n, marks=pytest.mark.thorough) for n in range(10, 60))])
def test_on_any_amd_machine_the_plugin_fits_or_the_answer_is_a_plain_no(seed):
    chance = random.Random(seed)
    gfx = " ".join(
        chance.sample(["gfx942", "gfx90a", "gfx906", "gfx1100", "gfx1031", "gfx1151"], chance.choice([1, 2]))
    )
    installation = chance.choice([ROCM_6_0, ROCM_6_4, ROCM_7_2, ROCM_7_14])
    lost = chance.sample(sorted(installation.sonames), chance.choice([0, 0, 1]))
    installation = installation._replace(sonames=tuple(set(installation.sonames).difference(lost)))
    machine, python = node(gfx, installation), chance.randrange(9, 15)
    spec = chance.choice(["", "", "<0.10", ">=0.6"]) if python > 9 else ""
    unasked = plan(machine, f"jax{spec}", python=python)
    if unasked.backend.name == "cpu":
        assert unasked.pins == plan(box(), f"jax{spec}", python=python).pins
        assert Change.CPU in ways_out(refusal(machine, f"jax[rocm]{spec}", python=python))
        return
    build = rocm.build_for(unasked.backend.major, plugin_of(unasked).split()[1])
    assert set(build.sonames) <= set(installation.sonames) and all(map(build.serves, gfx.split()))
    assert plan(machine, f"jax[rocm]{spec}", python=python).pins == unasked.pins
    assert plan(machine, f"jax{spec}", python=python, installed=after(unasked)).is_satisfied
