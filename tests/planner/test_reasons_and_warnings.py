"""The reasons and the warnings that come with a plan."""

import pytest
from planning import box, kit
from tiny_index import (
    DRIVER_470,
    DRIVER_530,
    DRIVER_575,
    DRIVER_580,
    as_installed,
    dist,
    facts,
    jax,
    plan,
    release,
    releases,
    topics,
    wheel_file,
)

from jaxfix.model.machine import Library
from jaxfix.model.releases import Index
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.rules.causes import Cause

OLD, NEW = jax("0.5.3", 12), jax("0.10.2", 12, 13)
FOR_LATER_PYTHONS = {"requires_python": ">=3.13"}
FOR_WINDOWS = {"tags": "cp312-cp312-win_amd64"}


def passed_over(chosen):
    """Each jax that the reasons explain away, with the objection given."""
    told = (each["objections"] for each in facts(chosen.reasons, Topic.NOT_THIS_OPTION))
    return [(each.jax, each.objections[0].why.topic) for each in told]


@pytest.mark.parametrize(
    "requirement, settings, reason",
    [
        ("jax", {}, Topic.JAX_IS_NEWEST),
        (wheel_file("flax 0.10"), {}, Topic.JAX_IS_NEWEST),
        ("jax", {"installed": as_installed(NEW[:2])}, Topic.JAX_STAYS),
        ("jax", {"installed": as_installed(OLD[:2])}, Topic.OLDER_JAX_STAYS),
        (wheel_file("jax 0.5.3", "jaxlib==0.5.3"), {}, Topic.JAX_FROM_PLACE),
        ("jax<0.6", {}, Topic.NEWEST_RULED_OUT),
        ("jax", {"installed": [dist("flax 0.10", "jax<0.6")]}, Topic.NOT_THIS_OPTION),
    ],
)
def test_one_reason_says_why_this_jax(requirement, settings, reason):
    assert topics(plan([*OLD, *NEW], requirement, **settings).reasons) == [reason]


def test_only_the_users_bounds_that_rule_the_newest_jax_out_are_quoted():
    chosen = plan([*OLD, *NEW], "jax>=0.5", "jaxlib<0.6", installed=[dist("flax 0.10", "jax<0.7")])
    (told,) = facts(chosen.reasons, Topic.NEWEST_RULED_OUT)
    assert (told["jax"], [need.requirement for need in told["needs"]]) == ("jax 0.10.2", ["jaxlib<0.6"])


def test_a_newest_jax_without_a_build_of_this_kind_is_said_to_have_none():
    offered = [*jax("0.4.38", oldest_jaxlib="0.4.36"), *jax("0.4.36", 12)]
    chosen = plan(offered, "jax>=0.4", on=DRIVER_575)
    assert facts(chosen.reasons, Topic.NEWEST_HAS_NO_BUILD) == [{"jax": "jax 0.4.38", "backend": "cuda12"}]


def test_the_newest_jax_and_the_next_one_up_are_explained_and_none_between():
    offered = [*jax("0.10.2", **FOR_LATER_PYTHONS), *jax("0.7.0", needs=("numpy>=9",)), *jax("0.6.2"), *OLD]
    chosen = plan(offered, installed=[dist("flax 0.10", "jax!=0.6.2")])
    assert passed_over(chosen) == [("jax 0.10.2", Topic.NEEDS_PYTHON), ("jax 0.6.2", Topic.NEED_BROKEN)]


def test_where_the_next_jax_up_is_known_bad_the_one_after_it_is_explained_too():
    offered = [*jax("0.10.2", **FOR_LATER_PYTHONS), *jax("0.4.38", **FOR_WINDOWS), *jax("0.4.36"), *jax("0.4.34")]
    assert passed_over(plan(offered)) == [
        ("jax 0.10.2", Topic.NEEDS_PYTHON),
        ("jax 0.4.36", Topic.KNOWN_BAD),
        ("jax 0.4.38", Topic.NO_WHEEL),
    ]


def test_one_kind_of_objection_is_given_once():
    offered = [*NEW, *OLD, *jax("0.4.33", 12)]
    assert passed_over(plan(offered, on=DRIVER_530, cuda=12)) == [("jax 0.10.2", Topic.SHAKY_DRIVER)]


def test_a_newer_jax_that_gives_up_no_less_than_the_installed_one_is_explained():
    chosen = plan([*NEW, *OLD, *jax("0.4.33", 12)], on=DRIVER_530, cuda=12, installed=as_installed(OLD[:2]))
    assert passed_over(chosen) == [("jax 0.10.2", Topic.SHAKY_DRIVER)]


def test_the_jax_that_is_replaced_is_explained():
    chosen = plan([*OLD, *NEW], on=box("575.57", "12.0"), installed=as_installed(OLD))
    assert passed_over(chosen) == [("jax 0.5.3", Topic.GPU_NEEDS_JAX)]


def test_a_jax_that_is_merely_upgraded_needs_no_explanation():
    assert topics(plan([*OLD, *NEW], installed=as_installed(OLD[:2]), upgrade=True).reasons) == [Topic.JAX_IS_NEWEST]


@pytest.mark.parametrize("installed", [[], NEW[:2]])
def test_the_chosen_jax_is_not_among_those_explained_away(installed):
    chosen = plan(NEW, on=DRIVER_575, installed=as_installed(installed), upgrade=True)
    assert topics(chosen.reasons) == [Topic.JAX_IS_NEWEST, Topic.NOT_THIS_MAJOR]


def test_a_newer_jax_is_explained_on_the_back_end_that_was_chosen():
    offered = [*OLD, *jax("0.10.2", 12, 13, needs=("numpy>=9",))]
    offered = [each for each in offered if each.name != "jax-cuda12-pjrt" or each.version == "0.5.3"]
    chosen = plan([*offered, release("jax-cuda12-pjrt 0.10.2", **FOR_WINDOWS)], on=DRIVER_580)
    assert passed_over(chosen) == [("jax 0.10.2", Topic.NO_WHEEL)]


def test_a_newer_jax_is_explained_on_another_back_end_if_it_has_no_other():
    chosen = plan([*NEW, *jax("0.4.25", 11)], on=DRIVER_470)
    assert passed_over(chosen) == [("jax 0.10.2", Topic.DRIVER_BELOW_FLOOR)]


@pytest.mark.parametrize(
    "offered, machine, explained",
    [
        (NEW, DRIVER_580, []),
        (NEW, DRIVER_575, [(13, Cause.DRIVER_TOO_OLD)]),
        (NEW, box("580.65", "7.0"), [(13, Cause.GPU_TOO_OLD)]),
        ([*jax("0.12.1", 13), *NEW], DRIVER_575, [(13, Cause.DRIVER_TOO_OLD)]),
        ([*jax("0.12.1", 13), *OLD], DRIVER_575, []),
        (jax("0.4.25", 11, 12), DRIVER_470, [(12, Cause.DRIVER_TOO_OLD)]),
        ([*NEW, *jax("0.4.25", 11, 12)], DRIVER_470, []),  # it has just been said of the newer jax
        ([*jax("0.4.25", 12), release("jaxlib 0.4.25+cuda12.cudnn89", **FOR_WINDOWS)], DRIVER_575, []),
    ],
)
def test_a_higher_cuda_major_of_the_same_jax_is_explained(offered, machine, explained):
    told = facts(plan(offered, on=machine).reasons, Topic.NOT_THIS_MAJOR)
    assert [(each["major"], each["objections"][0].cause) for each in told] == explained


@pytest.mark.parametrize(
    "offered, out_of_reach, said",
    [
        (jax("0.4.25", 12), Index(), True),
        (jax("0.4.25", 12), None, False),
        (jax("0.4.26", 12), Index(), False),
        (jax("0.4.25", "cuda12.cudnn89"), Index(), False),
    ],
)
def test_a_plugin_that_stands_in_for_an_unreachable_tagged_jaxlib_is_mentioned(offered, out_of_reach, said):
    assert (Topic.PLUGIN_STANDS_IN in topics(plan(offered, on=DRIVER_575, out_of_reach=out_of_reach).reasons)) is said


def test_a_pin_that_a_rule_holds_gives_the_rules_reason():
    (told,) = facts(plan(jax("0.4.25")).reasons, Topic.PIN_HELD)
    assert (told["name"], told["version"]) == ("numpy", "1.26.4") and "NumPy 1" in told["why"]


def test_a_pin_that_a_neighbour_holds_names_the_neighbour_if_it_is_of_the_stack():
    offered = [*jax("0.6.2", needs=("numpy", "opt-einsum")), *releases("opt-einsum", "3.3", "3.4")]
    chosen = plan(offered, installed=[dist("numba 0.59", "numpy<2", "opt-einsum<3.4")])
    assert [(told["name"], told["why"].by) for told in facts(chosen.reasons, Topic.PIN_HELD)] == [
        ("numpy", "numba 0.59")
    ]


def test_a_pin_that_rests_on_reports_gives_their_source():
    (told,) = facts(plan(jax("0.4.33", 12), on=DRIVER_530).reasons, Topic.PIN_HELD_ON_REPORTS)
    assert told["name"] == "nvidia-cudnn-cu12" and "#24749" in told["source"]


def test_a_package_that_is_installed_again_unasked_is_explained():
    installed = [dist("numpy 2.3.0", damage=("numpy/core.py",))]
    told = facts(plan(NEW, installed=installed).reasons, Topic.REINSTALLED_FOR_DAMAGE)
    assert told == [{"name": "numpy", "path": "numpy/core.py"}]
    assert topics(plan(NEW, installed=installed, force=True).reasons) == [Topic.JAX_IS_NEWEST]


OLDER_KIT = kit("12.6", "9.3.0")


def test_the_toolkit_in_use_is_named():
    chosen = plan(OLD, on=box("575.57", "8.0", toolkits=(OLDER_KIT,)))
    assert facts(chosen.reasons, Topic.USES_TOOLKIT) == [{"cuda": "12.6", "cudnn": "9.3.0", "root": OLDER_KIT.root}]
    assert (Topic.COULD_USE_TOOLKIT in topics(chosen.reasons), chosen.warnings) == (False, ())


@pytest.mark.parametrize(
    "toolkit, settings, mentioned",
    [
        (OLDER_KIT, {}, ["jax 0.5.3"]),
        (OLDER_KIT, {"libs": Libs.PIP}, []),
        (OLDER_KIT, {"installed": as_installed(NEW[:2])}, []),
        (kit("12.6", "8.9.7"), {}, []),
        (OLDER_KIT._replace(missing=("cupti",)), {"allow": frozenset({Cause.CUDA_LIBRARY_MISMATCH})}, []),
        (kit("11.8", "8.6.0"), {"allow": frozenset({Cause.CUDA_LIBRARY_MISMATCH})}, []),
    ],
)
def test_auto_mentions_an_older_jax_that_a_complete_toolkit_would_serve(toolkit, settings, mentioned):
    chosen = plan([*OLD, *NEW], on=box("575.57", "8.0", toolkits=(toolkit,)), **settings)
    assert [told["jax"] for told in facts(chosen.reasons, Topic.COULD_USE_TOOLKIT)] == mentioned


@pytest.mark.parametrize(
    "offered, requirement, settings, warnings",
    [
        (jax("0.12.1"), "jax", {}, []),
        (jax("0.99.0", needs=['jax-npu-plugin; extra == "npu"']), "jax", {}, [Topic.JAX_UNAUDITED]),
        (jax("0.4.32", yanked=True), "jax==0.4.32", {}, [Topic.YANKED]),
        (jax("0.4.36"), "jax", {}, [Topic.DESPITE]),
        (NEW, "jax", {"on": box("580.65", "12.1")}, [Topic.GPU_IS_A_GUESS]),
        (NEW, "jax", {"shadowing_packages": ("/home/me/jax",)}, [Topic.JAX_SHADOWED]),
        (NEW, "jax", {"leftovers": ("~axlib",)}, [Topic.LEFTOVERS]),
    ],
)
def test_what_is_uncertain_or_untidy_gets_a_warning(offered, requirement, settings, warnings):
    assert topics(plan(offered, requirement, **settings).warnings) == warnings


@pytest.mark.parametrize(
    "outsider, warnings",
    [
        ("numpy 1.26.4", [Topic.COPY_OUTSIDE]),
        ("numpy 2.3.0", []),
        ("jax-cuda13-plugin 0.10.2", [Topic.PLUGIN_OUTSIDE]),
        ("jax-cuda12-plugin 0.10.2", []),
        ("requests 2.0", []),
    ],
)
def test_a_package_outside_the_environment_gets_a_warning_if_it_differs_from_the_plan(outsider, warnings):
    assert topics(plan(NEW, "numpy>=2", cuda=12, installed=[dist(outsider, inherited=True)]).warnings) == warnings
    assert plan(NEW, "numpy>=2", cuda=12, installed=[dist(outsider)]).warnings == ()


@pytest.mark.parametrize(
    "jaxlib, requirements, warned",
    [
        (OLD[1:2], (), ["jax-oneapi-plugin 0.4.30"]),
        (NEW[1:2], (), []),
        ([], (), []),
        (OLD[1:2], ("jax-oneapi-plugin>=0.6",), []),
    ],
)
def test_a_vendors_plugin_that_is_left_behind_by_jaxlib_gets_a_warning(jaxlib, requirements, warned):
    installed = [*as_installed(jaxlib), dist("jax-oneapi-plugin 0.4.30")]
    chosen = plan([*NEW, release("jax-oneapi-plugin 0.6.2")], *requirements, installed=installed)
    assert [told["dist"] for told in facts(chosen.warnings, Topic.VENDOR_PLUGIN_STAYS)] == warned


@pytest.mark.parametrize(
    "toolkit, gpus, warnings",
    [
        (kit("12.9", "9.10.2", on_loader_path=False), ["8.0"], [Topic.TOOLKIT_OFF_PATH]),
        (kit("12.9", "9.20.0"), ["8.0"], []),
        (kit("12.9", "9.20.0"), [], [Topic.CUDNN_MAY_LACK_GPU]),
        (kit("12.9", "9.10.2"), [], []),
    ],
)
def test_a_toolkit_that_needs_setting_up_or_may_not_know_the_gpu_gets_a_warning(toolkit, gpus, warnings):
    assert topics(plan(NEW, on=box("575.57", *gpus, toolkits=(toolkit,)), libs=Libs.LOCAL).warnings) == warnings


@pytest.mark.parametrize(
    "copy, topic",
    [
        (Library("ptxas", "/opt/bin/ptxas", "11.8", "PATH"), Topic.NEEDS_RUN),
        (Library("cudnn", "/opt/lib/libcudnn.so.9", "9.0.0", "LD_PRELOAD"), Topic.PRELOAD_NEEDS_RUN),
    ],
)
def test_an_old_copy_that_would_be_used_ahead_of_pips_gets_a_warning(copy, topic):
    chosen = plan(jax("0.4.38", 12), on=DRIVER_575._replace(shadowing=(copy,)))
    assert topics(chosen.warnings) == [topic]
