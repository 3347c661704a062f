"""Which jax, jaxlib, CUDA build and source of libraries the planner takes."""

import pytest
from planning import box, kit
from tiny_index import (
    DRIVER_470,
    DRIVER_530,
    DRIVER_575,
    DRIVER_580,
    as_installed,
    dist,
    inputs,
    jax,
    plan,
    refusal,
    release,
    releases,
    topics,
)

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.planner.choose import best_option, choose
from jaxfix.rules.causes import Cause

BOTH_MAJORS = jax("0.10.2", 12, 13)
WITH_TOOLKIT = box("580.65", "8.0", toolkits=(kit("12.9", "9.10.2"),))
OFF_THE_PATH = box("580.65", "8.0", toolkits=(kit("12.9", "9.10.2", on_loader_path=False),))
CONDAS_NUMPY = dist("numpy 2.3.0", conda=True)


def pair(chosen):
    return chosen.pins["jax"], chosen.pins["jaxlib"]


def test_the_newest_jax_comes_before_the_newest_cuda_major():
    chosen = plan([*jax("0.10.2", 12), *jax("0.9.0", 12, 13)], on=DRIVER_580)
    assert (chosen.pins["jax"], chosen.backend.name) == ("0.10.2", "cuda12")


def test_the_search_ends_at_the_first_option_that_gives_nothing_up():
    offered = [*jax("0.6.2"), *jax("0.5.3")]
    assert choose(ReleaseFinder(inputs(offered))).rejections == ()
    assert choose(ReleaseFinder(inputs(offered, installed=as_installed(jax("0.5.3"))))).rejections == ()


def test_the_best_option_is_none_wherever_a_plan_would_be_refused():
    assert best_option(inputs(BOTH_MAJORS)).jax.version == "0.10.2"
    assert best_option(inputs(BOTH_MAJORS, "jax<0.10")) is None
    assert best_option(inputs(BOTH_MAJORS, on=box(avx=False))) is None


@pytest.mark.parametrize(
    "settings, backend",
    [
        ({"on": DRIVER_580}, "cuda13"),
        ({"on": DRIVER_575}, "cuda12"),
        ({"gpus": ("8.0",)}, "cuda12"),
        ({"driver": "580"}, "cuda12"),
        ({"cuda": 13}, "cuda13"),
        ({"driver": "580", "installed": [dist("torch 2.9.0+cu130")]}, "cuda13"),
    ],
)
def test_cuda_13_needs_a_known_driver_and_gpu_unless_something_else_settles_the_major(settings, backend):
    chosen = plan(BOTH_MAJORS, **settings)
    assert (chosen.backend.name, chosen.warnings) == (backend, ())


def test_a_cuda_major_past_the_rules_is_taken_only_on_request():
    offered, machine = jax("0.12.1", 13, 14), box("700.10", "8.0")
    machine = machine._replace(driver=machine.driver._replace(cuda="14.0"))
    assert plan(offered, on=machine).backend.name == "cuda13"
    asked = plan(offered, on=machine, cuda=14)
    assert (asked.backend.name, topics(asked.warnings)) == ("cuda14", [Topic.MAJOR_IS_A_GUESS])
    assert topics(plan(jax("0.12.1", 14), on=machine).warnings) == [Topic.DESPITE, Topic.BUILD_IS_A_GUESS]


@pytest.mark.parametrize(
    "version, requirement, jaxlib",
    [
        ("0.4.25", "jax", "0.4.25+cuda12.cudnn89"),
        ("0.4.26", "jax", "0.4.26"),
        ("0.4.26", "jaxlib==0.4.26+cuda12.cudnn89", "0.4.26+cuda12.cudnn89"),
        ("0.4.25", "jax-cuda12-plugin", "0.4.25"),
        ("0.4.25", "-c jax-cuda12-plugin<1", "0.4.25+cuda12.cudnn89"),
    ],
)
def test_up_to_0_4_25_the_tagged_jaxlib_is_usual_and_later_the_plugin(version, requirement, jaxlib):
    chosen = plan(jax(version, 12, "cuda12.cudnn89"), requirement, on=DRIVER_575)
    assert (chosen.pins["jaxlib"], "jax-cuda12-plugin" in chosen.pins) == (jaxlib, "+" not in jaxlib)


def test_a_plugin_that_is_named_rules_out_tagged_builds_even_where_it_cannot_be_had():
    error = refusal(jax("0.4.20", "cuda12.cudnn89"), "jax-cuda12-plugin", on=DRIVER_575)
    assert error.dead_end.unlisted


@pytest.mark.parametrize("cudnn, tag", [("8.2.4", "cudnn82"), ("8.1.1", "cudnn805")])
def test_the_highest_cudnn_tag_that_fits_is_found_by_number(cudnn, tag):
    machine = box("470.82", "8.0", toolkits=(kit("11.4", cudnn),))
    chosen = plan(jax("0.3.25", "cuda11.cudnn805", "cuda11.cudnn82"), on=machine)
    assert (chosen.pins["jaxlib"], chosen.libs) == (f"0.3.25+cuda11.{tag}", Libs.LOCAL)


@pytest.mark.parametrize("missing", ["jax-cuda12-pjrt", "jax-cuda12-plugin", "jaxlib"])
def test_a_plugin_needs_its_pjrt_and_a_plain_jaxlib(missing):
    partial = [each for each in jax("0.4.28", 12) if each.name != missing]
    assert plan([*partial, *jax("0.4.26", 12)], on=DRIVER_575).pins["jax"] == "0.4.26"


def test_an_installed_plugin_serves_although_the_index_lacks_it():
    chosen = plan(jax("0.6.2"), on=DRIVER_575, installed=as_installed(jax("0.6.2", 12)))
    assert chosen.pins["jax-cuda12-plugin"] == "0.6.2"


@pytest.mark.parametrize(
    "installed, upgrade, jaxlib",
    [
        ([], False, "0.6.2"),
        ([dist("jax 0.6.2", "jaxlib==0.6.2"), dist("jaxlib 0.6.2+mine")], False, "0.6.2+mine"),
        ([dist("jax 0.6.2", "jaxlib==0.6.2"), dist("jaxlib 0.6.2+mine")], True, "0.6.2"),
        ([dist("jaxlib 0.6.2+mine")], False, "0.6.2"),
    ],
)
def test_a_private_build_of_jaxlib_is_kept_with_its_jax_but_not_sought(installed, upgrade, jaxlib):
    offered = [*jax("0.6.2"), release("jaxlib 0.6.2+mine")]
    assert plan(offered, installed=installed, upgrade=upgrade).pins["jaxlib"] == jaxlib


def test_a_tagged_jaxlib_is_no_cpu_build():
    offered = [release("jax 0.4.20"), release("jaxlib 0.4.20+cuda12.cudnn89"), *jax("0.4.18")]
    assert pair(plan(offered)) == ("0.4.18", "0.4.18")


@pytest.mark.parametrize(
    "own, jaxlib",
    [
        (release("jax 0.4.8"), "0.4.7"),
        (release("jax 0.4.37", "jaxlib<=0.4.37,>=0.4.34"), "0.4.36"),
        (release("jax 0.4.38", "jaxlib (<=0.4.38,>=0.4.34)"), "0.4.38"),
        (release("jax 0.4.38", "jaxlib>=0.4.34"), "0.4.38"),
        (release("jax 0.4.38", "jaxlib<=0.4.36"), "0.4.36"),
        (release("jax 0.4.38", 'jaxlib==0.4.34; os_name == "nt"', 'jaxlib==0.4.36; os_name == "posix"'), "0.4.36"),
        (release("jax 0.4.8", 'jaxlib==0.4.6; extra == "minimum-jaxlib"'), "0.4.7"),
    ],
    ids=str,
)
def test_each_jax_gets_the_jaxlib_that_it_was_released_with(own, jaxlib):
    chosen = plan([own, *releases("jaxlib", "0.4.6", "0.4.7", "0.4.34", "0.4.36", "0.4.38", "0.5.0")])
    assert (chosen.pins["jaxlib"], chosen.warnings) == (jaxlib, ())


@pytest.mark.parametrize(
    "requirements, expected, warnings",
    [
        (["jax>=0.4"], ("0.4.13", "0.4.13"), []),
        (["jax==0.4.14"], ("0.4.14", "0.4.13"), [Topic.DESPITE]),
        (["jax==0.4.14", "jaxlib<0.4.13"], ("0.4.14", "0.4.11"), [Topic.DESPITE]),
    ],
)
def test_an_older_jaxlib_is_the_last_resort(requirements, expected, warnings):
    chosen = plan([release("jax 0.4.14"), *jax("0.4.13"), *releases("jaxlib", "0.4.10", "0.4.11")], *requirements)
    assert (pair(chosen), topics(chosen.warnings)) == (expected, warnings)


@pytest.mark.parametrize("requirement", ["jax", "jax-cuda12-plugin>=0.4"])
def test_an_older_jaxlib_is_not_tried_unless_a_version_of_jax_or_jaxlib_was_asked_for(requirement):
    offered = [release("jax 0.4.28"), *jax("0.4.27", 12)[1:]]
    assert refusal(offered, requirement, on=DRIVER_575).cause is Cause.WHEEL_NOT_RESOLVABLE
    assert pair(plan(offered, requirement, "jaxlib>=0.4", on=DRIVER_575)) == ("0.4.28", "0.4.27")


@pytest.mark.parametrize("own, jaxlib", [("0.4.20", "0.4.20"), ("0.4.18", "0.4.23"), (None, "0.4.23")])
def test_an_installed_jax_keeps_a_jaxlib_that_it_accepts_and_otherwise_gets_its_own(own, jaxlib):
    offered = [*jax("0.6.2"), *jax("0.4.23"), *releases("jaxlib", "0.4.18", "0.4.20", "0.4.21")]
    installed = [dist("jax 0.4.23")]
    if own:
        installed.append(dist(f"jaxlib {own}"))
    assert pair(plan(offered, installed=installed)) == ("0.4.23", jaxlib)


def test_a_jax_that_declares_its_jaxlibs_is_taken_at_its_word():
    installed = [dist("jax 0.6.2", "jaxlib>=0.6.2,<=0.6.2"), dist("jaxlib 0.5.3")]
    assert pair(plan(jax("0.6.2"), installed=installed)) == ("0.6.2", "0.6.2")


def test_an_installed_jax_is_not_kept_by_fetching_a_jaxlib_that_it_was_not_released_with():
    offered = [*jax("0.6.2"), release("jax 0.4.23"), release("jaxlib 0.4.21")]
    assert pair(plan(offered, installed=[dist("jax 0.4.23")])) == ("0.6.2", "0.6.2")


def test_an_installed_jaxlib_stays_when_the_gpu_is_added():
    offered = [*jax("0.4.28", 12), *jax("0.4.27", 12)]
    installed = [dist("jax 0.4.28"), dist("jaxlib 0.4.27")]
    assert pair(plan(offered, on=DRIVER_575, installed=installed)) == ("0.4.28", "0.4.27")


def test_an_installed_cuda_build_keeps_its_major_and_form():
    offered = [*BOTH_MAJORS, *jax("0.4.25", 12, "cuda12.cudnn89")]
    assert plan(offered, on=DRIVER_580, installed=as_installed(jax("0.10.2", 12))).backend.name == "cuda12"
    assert pair(plan(offered, on=DRIVER_580, installed=as_installed(jax("0.4.25", 12)))) == ("0.4.25", "0.4.25")


@pytest.mark.parametrize("libraries", [[], [dist("nvidia-cublas-cu12 12.9")]])
def test_a_plugin_of_the_wrong_version_still_tells_which_major_to_keep(libraries):
    installed = [*as_installed(jax("0.10.2")), dist("jax-cuda12-plugin 0.9.0"), *libraries]
    assert plan(BOTH_MAJORS, on=DRIVER_580, installed=installed).backend.name == "cuda12"


def test_an_installed_cuda_build_gives_way_to_the_cpu_on_request():
    chosen = plan(BOTH_MAJORS, cpu=True, installed=as_installed(jax("0.10.2", 12)))
    assert (chosen.backend.name, chosen.remove) == ("cpu", ("jax-cuda12-pjrt", "jax-cuda12-plugin"))


CUDA_12 = as_installed(jax("0.10.2", 12))
CUBLAS = dist("nvidia-cublas-cu12 12.9")


@pytest.mark.parametrize(
    "machine, settings, backend, libs",
    [
        (WITH_TOOLKIT, {}, "cuda12", Libs.LOCAL),
        (WITH_TOOLKIT, {"libs": Libs.PIP}, "cuda13", Libs.PIP),
        (WITH_TOOLKIT, {"installed": [dist("torch 2.8", "nvidia-cublas-cu12")]}, "cuda12", Libs.PIP),
        (WITH_TOOLKIT, {"installed": [dist("torch 2.8+cu128")]}, "cuda12", Libs.LOCAL),
        (WITH_TOOLKIT, {"installed": [*CUDA_12, CUBLAS]}, "cuda12", Libs.PIP),
        (WITH_TOOLKIT, {"installed": CUDA_12[:2]}, "cuda12", Libs.LOCAL),
        (OFF_THE_PATH, {}, "cuda13", Libs.PIP),
        (OFF_THE_PATH, {"libs": Libs.LOCAL}, "cuda12", Libs.LOCAL),
        (OFF_THE_PATH, {"installed": CUDA_12}, "cuda12", Libs.LOCAL),
        (OFF_THE_PATH, {"installed": CUDA_12, "upgrade": True}, "cuda13", Libs.PIP),
        (OFF_THE_PATH, {"installed": CUDA_12[:2]}, "cuda13", Libs.PIP),
        (DRIVER_580, {"installed": CUDA_12}, "cuda12", Libs.PIP),
    ],
)
def test_auto_takes_a_toolkit_that_needs_no_effort_or_is_in_use_already(machine, settings, backend, libs):
    chosen = plan(BOTH_MAJORS, on=machine, **settings)
    assert (chosen.backend.name, chosen.libs, chosen.toolkit is not None) == (backend, libs, libs is Libs.LOCAL)


def test_a_build_on_pips_libraries_does_not_fall_back_on_a_toolkit_that_needs_setting_up():
    chosen = plan(BOTH_MAJORS, "-c nvidia-cudnn-cu12<9", on=OFF_THE_PATH, installed=[*CUDA_12, CUBLAS])
    assert (chosen.backend.name, chosen.libs) == ("cuda13", Libs.PIP)


def test_a_neighbours_wheels_of_another_major_do_not_stand_in_the_way_of_the_toolkit():
    allow, torch = frozenset({Cause.FRAMEWORK_PINS_NVIDIA_WHEELS}), dist("torch 2.0", "nvidia-cublas-cu11")
    assert plan(BOTH_MAJORS, on=WITH_TOOLKIT, installed=[torch], allow=allow).libs is Libs.LOCAL


def test_pips_libraries_serve_from_0_4_7():
    assert plan(jax("0.4.7", "cuda11.cudnn86"), on=DRIVER_470).libs is Libs.PIP
    assert refusal(jax("0.4.6", "cuda11.cudnn86"), on=DRIVER_575).dead_end.objection.why.topic is Topic.NO_TOOLKIT


@pytest.mark.parametrize("version, libs", [("0.12.1", Libs.LOCAL), ("0.99.0", Libs.PIP)])
def test_past_the_audit_the_plugins_own_metadata_says_which_local_cudnn_will_do(version, libs):
    plugin = release(f"jax-cuda12-plugin {version}", 'nvidia-cudnn-cu12>=9.15; extra == "with-cuda"')
    assert plan([*jax(version), plugin, release(f"jax-cuda12-pjrt {version}")], on=WITH_TOOLKIT).libs is libs


def test_only_the_plugins_cudnn_requirement_is_read_as_one_on_cudnn():
    plugin = release("jax-cuda12-plugin 0.99.0", 'nvidia-cublas-cu12>=12.1; extra == "with-cuda"')
    assert plan([*jax("0.99.0"), plugin, release("jax-cuda12-pjrt 0.99.0")], on=WITH_TOOLKIT).libs is Libs.LOCAL


@pytest.mark.parametrize(
    "installed, settings, version",
    [
        ([], {}, "0.4.34"),
        (jax("0.4.36", 12), {}, "0.4.36"),
        (jax("0.4.36", 12), {"upgrade": True}, "0.4.34"),
        (jax("0.4.36"), {}, "0.4.34"),
    ],
)
def test_a_known_bad_release_is_skipped_unless_all_of_it_is_installed(installed, settings, version):
    offered = [*jax("0.4.36", 12), *jax("0.4.34", 12)]
    assert plan(offered, on=DRIVER_575, installed=as_installed(installed), **settings).pins["jax"] == version


def test_among_options_that_give_up_as_much_the_newest_wins():
    offered = [*jax("0.4.25"), *jax("0.4.23")]  # each must replace conda's NumPy 2
    assert plan(offered, installed=[CONDAS_NUMPY]).pins["jax"] == "0.4.25"


def test_a_preference_counts_once_however_many_machines_share_it():
    offered = [*jax("0.4.38", 12), *jax("0.4.33", 12, needs=("numpy<2",))]
    assert plan(offered, on=[DRIVER_530, DRIVER_530], installed=[CONDAS_NUMPY]).pins["jax"] == "0.4.38"


def test_allow_is_used_only_where_no_option_does_without_it():
    offered, allow = [*jax("0.10.2", 13), *jax("0.4.36", 12)], frozenset({Cause.DRIVER_TOO_OLD})
    assert plan(offered, on=DRIVER_575, allow=allow).pins["jax"] == "0.4.36"
    forced = plan(offered, "jax>0.5", on=DRIVER_575, allow=allow)
    assert (forced.pins["jax"], topics(forced.warnings)) == ("0.10.2", [Topic.GOING_AHEAD])


def test_no_allow_makes_a_missing_wheel_exist():
    offered = jax("0.6.2", tags="cp312-cp312-manylinux_2_27_x86_64")
    error = refusal(offered, on=box(glibc="2.17"), allow=frozenset({Cause.GLIBC_TOO_OLD}))
    assert error.cause is Cause.GLIBC_TOO_OLD
