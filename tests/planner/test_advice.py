"""A refusal names the limit that binds, and changes that were tried and lift it."""

import pytest
from planning import box, kit
from tiny_index import DRIVER_470, DRIVER_575, DRIVER_580, dist, inputs, jax, refusal, release, releases, topics

from jaxfix.backends import vendor_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model.errors import Change
from jaxfix.model.releases import Index
from jaxfix.model.remarks import Topic
from jaxfix.model.stack import Libs
from jaxfix.planner import trials
from jaxfix.planner.choose import choose
from jaxfix.rules.causes import Cause

JAX = jax("0.10.2", 12, 13)
FOR_WINDOWS = {"tags": "cp312-cp312-win_amd64"}
CPU = (Change.CPU, "")


def ways_out(error):
    return [(suggestion.change, suggestion.value) for suggestion in error.suggestions]


def values(error, change):
    return [suggestion.value for suggestion in error.suggestions if suggestion.change is change]


def nearest(error):
    """The facts of the option that came closest to working."""
    return dict(dict(error.dead_end.reason.facts)["option"].facts)


def wheels_for(*minors):
    return " ".join(f"cp3{minor}-cp3{minor}-manylinux2014_x86_64" for minor in minors)


@pytest.mark.parametrize(
    "offered, machine, version, cause",
    [
        # Of two as near, the newer.
        ([*jax("0.6.2", 12), *jax("0.5.3", 12)], DRIVER_470, "0.6.2", Cause.DRIVER_TOO_OLD),
        # One that has a wheel, before one that has none.
        ([*jax("0.6.2", 12, **FOR_WINDOWS), *jax("0.5.3", 12)], box("575.57", "12.0"), "0.5.3", Cause.GPU_TOO_NEW),
        # One that only its dependencies stop, before one that the machine does.
        ([*jax("0.10.2", 13), *jax("0.4.25", 12), release("numpy 2.3.0")], DRIVER_575, "0.4.25", Cause.WHEEL_NOT_RESOLVABLE),
        # Between two of those, the newer, whatever stops it.
        ([*jax("0.6.2", needs=("scipy",)), release("scipy 1.16", **FOR_WINDOWS), *jax("0.5.3", needs=("numpy>=9",))],
         box(), "0.6.2", Cause.WHEEL_NOT_RESOLVABLE),
    ],
)  # fmt: skip
def test_the_option_that_came_nearest_gives_the_cause(offered, machine, version, cause):
    error = refusal(offered, on=machine)
    assert (error.message.topic, nearest(error)["jax"], error.cause) == (Topic.NO_JAX_WORKS, f"jax {version}", cause)


def test_for_an_old_driver_the_nearest_is_the_cuda_that_asks_the_smallest_upgrade():
    assert nearest(refusal(JAX, on=DRIVER_470))["backend"] == "CUDA 12"
    assert nearest(refusal(jax("0.10.2", 12, 13, **FOR_WINDOWS), on=DRIVER_580))["backend"] == "CUDA 13"


def test_a_refusal_lists_every_limit_on_the_nearest_option_but_no_preference():
    error = refusal(jax("0.4.36", 12), on=box("470.82", "12.0"))
    told = dict(error.dead_end.reason.facts)["objections"].objections
    assert [objection.cause for objection in told] == [Cause.GPU_TOO_NEW, Cause.DRIVER_TOO_OLD]


@pytest.mark.parametrize(
    "offered, settings, kind",
    [([], {}, "CPU"), (jax("0.6.2"), {"on": DRIVER_575}, "CUDA"), (jax("0.6.2", 12), {"cuda": 13}, "CUDA 13")],
)
def test_where_no_build_is_on_offer_the_refusal_says_of_which_kind(offered, settings, kind):
    error = refusal(offered, "jax", installed=[dist("flax 0.10", "jax>=0.4")], **settings)
    assert (error.message.topic, dict(error.message.facts)) == (Topic.NO_BUILD_ON_OFFER, {"kind": kind})
    assert (error.cause, error.dead_end.unlisted) == (Cause.WHEEL_NOT_RESOLVABLE, True)


TAGGED_ONLY = [release("jax 0.4.20"), release("jaxlib 0.4.20+cuda12.cudnn89")]


@pytest.mark.parametrize(
    "offered, requirements, settings, further, may_be_new",
    [
        (JAX, ["jax==0.0.404"], {}, [], True),
        (JAX, ["jax==0.10.2", "jaxlib==0.0.404"], {}, [], True),
        (JAX, ["jaxlib==0.10.2"], {"cuda": 11}, [], False),
        (TAGGED_ONLY, ["jax==0.4.20"], {"cuda": 11}, [], False),
        (TAGGED_ONLY, ["jax==0.4.20"], {}, [Topic.JAXLIB_ARCHIVED], False),
        ([release("jax 0.4.10"), *JAX], ["jax==0.4.10"], {}, [Topic.JAXLIB_ARCHIVED], False),
        ([release("jax 0.4.10"), *JAX], ["jaxlib==0.4.10"], {}, [Topic.JAXLIB_ARCHIVED], False),
        ([release("jax 0.4.10"), *JAX], ["jaxlib==0.4.77"], {}, [], True),
        ([release("jax 0.4.15", yanked=True), *JAX], ["jax==0.4.15"], {}, [Topic.YANKED], True),
        ([release("jax 0.4.15", yanked=True), *JAX], ["jax==0.4.15", "jaxlib>=0.5"], {}, [Topic.YANKED], True),
    ],
)
def test_where_no_release_matches_the_refusal_adds_what_became_of_it(
    offered, requirements, settings, further, may_be_new
):
    error = refusal(offered, *requirements, **settings)
    said = dict(error.message.facts).get("sentences", [error.message])
    assert (topics(said), error.dead_end.unlisted) == ([Topic.NO_MATCH_ON_OFFER, *further], may_be_new)


def test_a_jaxlib_that_the_jax_cannot_import_is_version_skew():
    error = refusal([*jax("0.4.25"), *jax("0.4.18")], "jax==0.4.25", "jaxlib==0.4.18")
    assert (error.cause, error.message.topic, error.dead_end.unlisted) == (
        Cause.VERSION_SKEW,
        Topic.JAXLIB_RULED_OUT,
        False,
    )
    assert dict(error.message.facts) == {
        "jax": "jax 0.4.25",
        "accepted": ">=0.4.20,<=0.4.25",
        "jaxlib": "jaxlib 0.4.18",
    }


@pytest.mark.parametrize(
    "offered, settings, expected",
    [
        (JAX, {"on": DRIVER_470}, [(Change.DRIVER, "535"), CPU, (Change.ALLOW, "driver-too-old")]),
        (JAX, {"on": DRIVER_575, "cuda": 13},
         [(Change.CUDA, "12"), (Change.DRIVER, "580"), CPU, (Change.ALLOW, "driver-too-old")]),
        (JAX, {"on": DRIVER_575, "libs": Libs.LOCAL}, [(Change.LIBS, "pip"), CPU, (Change.ALLOW, "cuda-library-mismatch")]),
        (jax("0.4.20"), {"on": DRIVER_575, "out_of_reach": Index.of(TAGGED_ONLY)}, [(Change.LEGACY, ""), CPU]),
        (jax("0.3.25", "cuda11.cudnn82"), {"on": DRIVER_470},
         [(Change.TOOLKIT, "11.4 8.2"), CPU, (Change.ALLOW, "cuda-library-mismatch")]),
        (jax("0.3.25", "cuda11.cudnn82"), {"on": DRIVER_470._replace(toolkits=(kit("11.4", "8.2"),)), "libs": Libs.PIP},
         [(Change.LIBS, "local"), CPU]),
        (jax("0.10.2", 13), {"on": box("580.65", "7.0", "8.0", "9.0")}, [(Change.GPU, "9.0"), CPU, (Change.ALLOW, "gpu-too-old")]),
        (jax("0.10.2", 13), {"on": box("580.65", "7.0", "8.0")}, [(Change.GPU, "8.0"), CPU, (Change.ALLOW, "gpu-too-old")]),
        # Lifting one of two limits is not enough.
        (jax("0.10.2", 13), {"on": box("575.57", "7.0")}, [CPU]),
        (jax("0.6.2", tags="cp312-cp312-manylinux_2_27_x86_64"), {"on": box(glibc="2.17")}, [(Change.GLIBC, "2.28")]),
    ],
)  # fmt: skip
def test_only_changes_that_give_a_plan_are_suggested(offered, settings, expected):
    error = refusal(offered, **settings)
    assert ways_out(error) == expected
    assert dict(error.remedy.facts)["sentences"] == tuple(suggestion.text for suggestion in error.suggestions)


def test_with_nothing_to_suggest_the_remedy_points_to_the_index():
    error = refusal([])
    assert (error.suggestions, error.remedy.topic) == ((), Topic.CHECK_THE_INDEX)


def test_allow_is_not_offered_for_a_release_that_does_not_exist():
    assert refusal(jax("0.6.2", needs=("numpy>=9",))).suggestions == ()


@pytest.mark.parametrize(
    "requirement, settings, tried",
    [
        ("jax==0.404", {"on": box(glibc="2.28"), "out_of_reach": Index()}, []),
        ("jax", {"on": box(glibc="2.17", os="windows")}, []),
        (
            "jax",
            {"on": box("535.54", "8.0"), "cuda": 12, "libs": Libs.PIP},
            [(Change.LIBS, "local"), (Change.CUDA, "13"), (Change.CUDA, "11"), (Change.DRIVER, "580")],
        ),
    ],
)
def test_a_change_that_cannot_help_costs_no_search(requirement, settings, tried):
    given = inputs([], requirement, **settings)
    target, objection = choose(ReleaseFinder(given)).target, refusal([], requirement, **settings).dead_end.objection
    groups = trials.smallest_first(
        given, target, objection, vendor_of(target.accelerator).advice(given, target, objection)
    )
    assert [
        (trial.change, trial.value) for group in groups for trial in group if trial.change is not Change.PYTHON
    ] == tried


def test_three_suggestions_are_enough_beside_cpu_and_allow():
    offered = [*jax("0.10.2", 13), *jax("0.6.2", 12, tags=wheels_for(11)), *jax("0.5.3", 12)]
    error = refusal(offered, "jax>=0.6", on=DRIVER_575, out_of_reach=Index.of(jax("0.7.2", 12)))
    assert [change for change, _ in ways_out(error)] == [
        Change.LEGACY,
        Change.UNPIN,
        Change.PYTHON,
        Change.CPU,
        Change.ALLOW,
    ]


@pytest.mark.parametrize("minors, suggested", [((9, 11), "3.11"), ((11, 13), "3.13"), ((8,), "3.8"), ((14,), "3.14")])
def test_the_nearest_python_is_suggested_and_of_two_as_near_the_newer(minors, suggested):
    assert ways_out(refusal(jax("0.6.2", tags=wheels_for(*minors)))) == [(Change.PYTHON, suggested)]


def test_another_python_is_tried_with_the_neighbours_but_without_the_installed_stack():
    offered = jax("0.6.2", tags=wheels_for(11))
    assert values(refusal(offered, installed=[dist("numba 0.50", "numpy<1.20")]), Change.PYTHON) == []
    assert values(refusal(offered, installed=[dist("jaxlib 0.6.2"), dist("jax 0.6.2", "numpy>=9")]), Change.PYTHON) == [
        "3.11"
    ]


def test_a_neighbour_that_binds_is_the_way_out_and_not_an_older_python_or_toolkit():
    offered = [*jax("0.6.2", 12), *jax("0.4.25", 12, tags=wheels_for(11)), *jax("0.3.25", "cuda11.cudnn82")]
    error = refusal(offered, on=DRIVER_575, installed=[dist("flax 0.8", "jax<0.5")])
    assert ways_out(error) == [(Change.SEPARATE, "flax 0.8"), CPU, (Change.ALLOW, "python-dep-drift")]


def test_an_old_toolkit_is_not_offered_as_the_cure_for_an_old_driver():
    machine = DRIVER_470._replace(toolkits=(kit("11.0", None),))
    error = refusal([*JAX, *jax("0.3.25", "cuda11.cudnn82")], on=machine)
    assert (error.cause, values(error, Change.TOOLKIT)) == (Cause.DRIVER_TOO_OLD, [])


def test_a_toolkit_is_not_offered_to_one_who_asked_for_pips_libraries():
    assert values(refusal(jax("0.3.25", "cuda11.cudnn82"), on=DRIVER_470, libs=Libs.PIP), Change.TOOLKIT) == []


@pytest.mark.parametrize("machine, present", [(box(glibc="2.17"), "2.17"), (box(musl=True), "musl")])
def test_the_container_that_is_suggested_is_set_against_the_c_library_here(machine, present):
    (suggestion,) = refusal(jax("0.6.2", tags="cp312-cp312-manylinux_2_27_x86_64"), on=machine).suggestions
    assert dict(dict(suggestion.text.facts)["change"].facts) == {"wanted": "2.28", "present": present}


NUMERIC = [*JAX, *releases("scipy", "1.16"), *releases("ml-dtypes", "0.5")]


@pytest.mark.parametrize(
    "requirements, named",
    [
        (["jax==0.10.2", "numpy==0.404"], "numpy"),
        (["jax==0.404", "numpy==0.404", "scipy"], "jax numpy"),
        (["jax==0.404", "numpy==0.404", "scipy==0.404", "ml-dtypes==0.404"], "jax ml-dtypes numpy scipy"),
    ],
)
def test_only_the_pins_that_must_move_are_named(requirements, named):
    (suggestion,) = refusal(NUMERIC, *requirements, installed=[dist("flax 0.10", "jaxlib>=0.4")]).suggestions
    assert (suggestion.change, suggestion.value) == (Change.UNPIN, named)
