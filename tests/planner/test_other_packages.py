"""Packages outside the stack: which gives way to which, and when they disturb the installed JAX."""

import pytest
from tiny_index import (
    DRIVER_470,
    DRIVER_575,
    DRIVER_580,
    as_installed,
    changes,
    dist,
    facts,
    jax,
    patch,
    plan,
    refusal,
    release,
    releases,
    topics,
    versions,
)

from jaxfix.model.plan import Action
from jaxfix.model.releases import File, Files
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

OLD, MIDDLE, NEW = jax("0.4.25", 11), jax("0.6.2", 12), jax("0.10.2", 12, 13, needs=["numpy>=2"])
JAXES = [*OLD, *MIDDLE, *NEW]
NUMPY_1 = dist("numpy 1.26.4")
HAS_OLD, HAS_MIDDLE = [*as_installed(OLD[:2]), NUMPY_1], [*as_installed(MIDDLE[:2]), NUMPY_1]
DRIFT = frozenset({Cause.PYTHON_DEP_DRIFT})


def test_requirements_apply_by_the_targets_markers():
    offered = [
        *JAXES,
        release("flax 1", "rich; os_name == 'nt'"),
        *(release(f"{each} 1") for each in ("optax", "chex", "rich")),
    ]
    chosen = plan(offered, "flax", "optax; os_name == 'nt'", "chex; os_name == 'posix'", "-c rich<14")
    assert versions(chosen, "flax", "optax", "chex", "rich") == ("1", None, "1", None)


# Which goes back.


@pytest.mark.parametrize("ceiling", ["jax<0.7", "jaxlib<=0.6.2", "jax==0.6.2", "jax~=0.6.0", "jax==0.6.*", "numpy<2"])
@pytest.mark.parametrize("requirement", ["lib", "app"])
def test_a_package_does_not_go_back_for_the_sake_of_a_newer_jax(requirement, ceiling):
    offered = [*JAXES, release("app 1", "lib"), release("lib 2", "jax", ceiling), release("lib 1", "jax")]
    chosen = plan(offered, "jax", requirement)
    assert versions(chosen, "jax", "lib") == ("0.6.2", "2")
    (told,) = facts(chosen.reasons, Topic.NOT_THIS_OPTION)
    assert told["objections"].objections[0].blames == "lib 2"


@pytest.mark.parametrize("requirement, settings", [("jax>=0.10", {}), ("numpy>=2", {}), ("jax", {"cuda": 13})])
def test_it_does_where_nothing_else_works(requirement, settings):
    offered = [*JAXES, release("lib 2", "jax<0.7", "numpy<2"), release("lib 1", "jax")]
    assert versions(plan(offered, requirement, "lib", **settings), "jax", "lib") == ("0.10.2", "1")


def test_a_package_goes_back_before_a_limit_is_waived():
    offered = [*JAXES, release("lib 2", "jax<0.7"), release("lib 1", "jax")]
    chosen = plan(offered, "jax>=0.10", "lib", allow=DRIFT)
    assert (chosen.versions["lib"], chosen.warnings) == ("1", ())


@pytest.mark.parametrize("too_new", ["jax>=0.6", "jaxlib>=0.6", "numpy>=2"])
def test_a_library_goes_back_to_the_jax_that_the_machine_can_run(too_new):
    offered = [*JAXES, release("lib 2", "jax", too_new), release("lib 1", "jax")]
    assert versions(plan(offered, "lib", on=DRIVER_470), "jax", "lib", "numpy") == ("0.4.25", "1", "1.26.4")


def test_a_library_may_require_a_jaxlib_that_only_a_tagged_build_supplies():
    offered = [release("jax 0.4.20"), release("jaxlib 0.4.20+cuda11.cudnn86"), release("lib 1", "jaxlib==0.4.20")]
    assert plan(offered, "lib", on=DRIVER_470).pins["jaxlib"] == "0.4.20+cuda11.cudnn86"


LIB = [release("lib 2", "jax>=0.10"), release("lib 1", "jax")]


@pytest.mark.parametrize(
    "requirements, settings, expected",
    [
        (["lib"], {}, ("0.6.2", "1")),
        (["jax", "lib"], {}, ("0.6.2", "1")),
        (["lib>=2"], {}, ("0.10.2", "2")),
        (["lib"], {"upgrade": True}, ("0.10.2", "2")),
        (["lib", "-c jax<0.7"], {"upgrade": True}, ("0.6.2", "1")),
        (["lib<2"], {"upgrade": True}, ("0.6.2", "1")),
        (["lib<2"], {"upgrade": True, "eager": True}, ("0.10.2", "1")),
    ],
)
@pytest.mark.parametrize("present", [[], LIB[1:]], ids=["new", "installed"])
def test_the_installed_jax_stays_and_a_library_goes_back_unless_it_is_upgraded(
    present, requirements, settings, expected
):
    chosen = plan([*JAXES, *LIB], *requirements, installed=[*HAS_MIDDLE, *as_installed(present)], **settings)
    assert versions(chosen, "jax", "lib") == expected


def test_a_measured_floor_moves_the_installed_jax_only_under_upgrade_too():
    request = ([*JAXES, release("lib 2", "jax"), release("lib 1", "jax")], "lib")
    settings = {"installed": HAS_MIDDLE, "patches": [patch("lib 2", ">0.7")]}
    assert versions(plan(*request, **settings), "jax", "lib") == ("0.6.2", "1")
    assert versions(plan(*request, upgrade=True, **settings), "jax", "lib") == ("0.10.2", "2")


def test_upgrade_moves_the_installed_jax_where_it_is_a_dependency_that_needs_a_newer_one():
    offered = [*JAXES, *LIB, release("app 2", "lib>=2"), release("app 1", "lib")]
    assert versions(plan(offered, "app", installed=HAS_MIDDLE, upgrade=True), "jax", "app") == ("0.10.2", "2")


# Whose bounds count.

CAPPED = [release("lib 1", "jax<0.7", "numpy<2"), release("lib 2", "jax"), release("app 1", "lib>=2")]


@pytest.mark.parametrize(
    "requirements, upgrade, expected",
    [
        (["jax"], False, ("0.6.2", None)),
        (["jax", "lib"], False, ("0.6.2", "1")),
        (["jax", "lib"], True, ("0.10.2", "2")),
        (["jax", "lib>=2"], False, ("0.10.2", "2")),
        (["jax>=0.10", "lib"], False, ("0.10.2", "2")),
        (["jax", "app"], False, ("0.10.2", "2")),
        (["jax>=0.10", "app"], False, ("0.10.2", "2")),
    ],
)
def test_an_installed_package_binds_only_for_as_long_as_it_stays(requirements, upgrade, expected):
    chosen = plan([*JAXES, *CAPPED], *requirements, installed=as_installed(CAPPED[:1]), upgrade=upgrade)
    assert (versions(chosen, "jax", "lib"), chosen.warnings) == (expected, ())


@pytest.mark.parametrize("older", [[], [release("app 0.9", "jax", "dep")]], ids=["alone", "with an older release"])
def test_a_package_may_replace_an_installed_one_whose_bounds_clash_with_its_own(older):
    offered = [*JAXES, *older, release("dep 2", "numpy>=2"), release("app 1", "jax", "dep>=2")]
    chosen = plan(offered, "app", installed=[*HAS_MIDDLE, dist("dep 1", "numpy<2")])
    assert changes(chosen) == ["app 1", "dep 2", "numpy 2.3.0"]


def test_as_with_pip_breaking_a_bound_outside_the_stack_is_only_a_warning():
    chosen = plan([*JAXES, release("dep 2")], "jax", "dep>=2", installed=[dist("dep 1"), dist("tool 1", "dep<2")])
    assert facts(chosen.warnings, Topic.BREAKS_PACKAGE) == [
        {"dist": "tool 1", "requirement": "dep<2", "coming": "dep 2"}
    ]


@pytest.mark.parametrize("bound, asked", [("jax<0.7", "jax>=0.10"), ("numpy<2", "numpy>=2")])
def test_allow_lifts_a_bound_on_the_stack_that_only_the_resolution_finds(bound, asked):
    offered = [*JAXES, release("app 1", "lib"), release("lib 1", bound)]
    error = refusal(offered, asked, "app")
    assert error.cause is Cause.PYTHON_DEP_DRIFT and f"lib 1 needs {bound}" in say(error.message)
    assert "--allow python-dep-drift" in say(error.remedy)
    chosen = plan(offered, asked, "app", allow=DRIFT)
    assert (versions(chosen, "jax", "lib"), topics(chosen.warnings)) == (("0.10.2", "1"), [Topic.GOING_AHEAD])
    assert f"lib 1 needs {bound}" in say(chosen.warnings[0])
    assert not plan(offered, "app", allow=DRIFT).warnings


def test_allow_looks_past_a_newest_jax_that_fails_for_another_reason():
    offered = [*jax("0.10.2", needs=["numpy>=9"]), *MIDDLE, release("lib 1", "numpy<2")]
    assert versions(plan(offered, "numpy>=2", "lib", allow=DRIFT), "jax", "numpy") == ("0.6.2", "2.3.0")


def test_allow_lifts_no_bound_between_two_other_packages():
    offered = [*JAXES, release("app 1", "dep<2"), *releases("dep", "1", "2")]
    assert "app 1 needs dep<2" in say(refusal(offered, "app", "dep>=2", allow=DRIFT).message)


# Wheels from before NumPy 2.


def built(pin, day, tag="cp312-cp312-manylinux2014_x86_64", requires=("numpy",)):
    return release(pin, *requires, files=Files.of(File(f"{pin.replace(' ', '-')}-{tag}.whl", uploaded=day)))


@pytest.mark.parametrize(
    "wheel, numpy",
    [
        (built("fast 1", "2024-03-29T23:00:00Z"), "1.26.4"),
        (built("fast 1", "2024-03-30T01:00:00Z"), "2.3.0"),
        (built("fast 1", ""), "2.3.0"),
        (built("fast 1", "2023-01-01T00:00:00Z", tag="py3-none-any"), "2.3.0"),
        (built("fast 1", "2023-01-01T00:00:00Z", requires=()), "2.3.0"),
    ],
)
def test_a_wheel_that_was_compiled_before_numpy_2_holds_numpy_back(wheel, numpy):
    chosen = plan([*MIDDLE, wheel], "jax", "fast")
    told = [say(each["why"]) for each in facts(chosen.reasons, Topic.PIN_HELD)]
    assert chosen.pins["numpy"] == numpy
    assert told == ["fast 1 was compiled for NumPy 1"] * (numpy == "1.26.4")


EARLY = built("fast 1", "2023-01-01T00:00:00Z")


def test_such_a_wheel_holds_jax_back_too_and_is_refused_beside_numpy_2_unless_allowed():
    assert versions(plan([*JAXES, EARLY], "jax", "fast"), "jax", "numpy") == ("0.6.2", "1.26.4")
    assert "compiled for NumPy 1" in say(refusal([*JAXES, EARLY], "numpy>=2", "fast").message)
    assert topics(plan([*JAXES, EARLY], "numpy>=2", "fast", allow=DRIFT).warnings) == [Topic.GOING_AHEAD]


def test_an_installed_release_may_have_been_built_since_and_holds_nothing_back():
    installed = [dist("fast 1", "numpy"), dist("numpy 2.3.0")]
    assert changes(plan([*JAXES, EARLY], "jax", "fast", installed=installed)) == ["jax 0.10.2", "jaxlib 0.10.2"]


# Requests that do not name JAX.

TOOLS = [
    release("rich 1"),
    release("pandas 1", "numpy"),
    release("pandas 2", "numpy>=2"),
    release("app 1", "lib"),
    *LIB,
]


def install(*requirements, **settings):
    return plan([*JAXES, *TOOLS], *requirements, always_jax=False, **settings)


@pytest.mark.parametrize(
    "requirement, installed, is_involved",
    [
        ("pandas", [], False),
        ("rich", HAS_MIDDLE, False),
        ("pandas<2", HAS_MIDDLE, False),
        ("pandas", HAS_MIDDLE, True),
        ("app", [], True),
    ],
)
def test_jax_is_involved_where_the_request_leads_to_it_or_changes_what_it_runs_on(requirement, installed, is_involved):
    chosen = install(requirement, installed=installed)
    assert (chosen.backend is not None, "jax" in chosen.versions) == (is_involved, is_involved)


def test_a_change_of_numpy_takes_along_what_jax_has_built_on_it():
    stack = jax("0.4.30", needs=["numpy", "ml-dtypes"])
    offered = [*stack, release("ml-dtypes 0.5", "numpy"), release("ml-dtypes 0.7", "numpy>=2")]
    installed = [*as_installed(stack), dist("numpy 2.3.0"), dist("ml-dtypes 0.7", "numpy>=2")]
    assert changes(plan(offered, "numpy<2", installed=installed, always_jax=False)) == ["ml-dtypes 0.5", "numpy 1.26.4"]


def test_a_change_of_one_of_jaxs_small_dependencies_is_held_to_its_bounds():
    stack = jax("0.6.2", needs=["opt-einsum<4"])
    offered, installed = [*stack, *releases("opt-einsum", "3.4", "4.0")], [*as_installed(stack), dist("opt-einsum 3.3")]
    assert changes(plan(offered, "opt-einsum", installed=installed, upgrade=True, always_jax=False)) == [
        "opt-einsum 3.4"
    ]


def test_the_undeclared_ceilings_of_the_installed_jax_hold_another_package_back():
    assert changes(install("pandas", installed=HAS_OLD)) == ["pandas 1"]
    assert changes(install("numpy", installed=HAS_OLD, upgrade=True)) == []


def test_a_jax_that_must_make_room_gains_no_gpu_and_loses_none():
    assert install("numpy>=2", installed=HAS_OLD, on=DRIVER_580).backend.name == "cpu"
    with_cuda = [*as_installed(MIDDLE), NUMPY_1]
    chosen = install("numpy>=2", installed=with_cuda, on=DRIVER_575)
    assert (chosen.backend.name, chosen.pins["jax"], chosen.remove) == ("cuda12", "0.6.2", ())


@pytest.mark.parametrize("settings", [{"force": True}, {"upgrade": True, "eager": True}])
def test_renewing_a_package_that_merely_shares_numpy_leaves_jax_alone(settings):
    installed = [*HAS_MIDDLE, dist("pandas 1", "numpy"), dist("lib 1", "jax")]
    assert changes(install("pandas", installed=installed, **settings)) == ["numpy 2.3.0", "pandas 2"]


def test_and_takes_numpy_no_further_than_that_jax_can_bear():
    installed = [*HAS_OLD, dist("pandas 1", "numpy")]
    assert changes(install("pandas<2", installed=installed, upgrade=True, eager=True)) == []
    forced = install("pandas<2", installed=installed, force=True).changes
    assert [(str(pin), pin.action) for pin in forced] == [
        ("numpy 1.26.4", Action.REINSTALL),
        ("pandas 1", Action.REINSTALL),
    ]


def test_renewing_a_library_renews_jax_as_pip_would():
    assert versions(install("lib", installed=HAS_MIDDLE, force=True), "jax", "lib") == ("0.10.2", "2")


# --no-deps and --only-deps.


def test_with_no_deps_a_package_asks_nothing_of_the_stack_and_brings_nothing():
    offered = [*JAXES, release("lib 1", "jax<0.5", "rich"), release("rich 1")]
    for requirement in ("lib", "lib==1"):
        chosen = plan(offered, "jax", requirement, no_deps=True, patches=[patch("lib 1", "<0.5")])
        assert (changes(chosen), chosen.partial) == (["jax 0.10.2", "lib 1"], True)
        assert facts(chosen.warnings, Topic.NO_DEPS_LEAVES_OUT) == [{"names": ("jaxlib", "numpy")}]


def test_with_no_deps_a_library_leaves_the_installed_jax_alone():
    assert changes(install("lib", installed=HAS_MIDDLE, no_deps=True)) == ["lib 2"]


def test_with_no_deps_a_package_of_the_stack_brings_nothing_either():
    offered = [*JAXES, release("scipy 1.16", "numpy>=2")]
    assert changes(plan(offered, "scipy", installed=HAS_MIDDLE, no_deps=True, always_jax=False)) == ["scipy 1.16"]


def test_with_no_deps_a_numpy_that_breaks_a_bound_of_the_installed_jax_is_planned_with_it():
    chosen = install("numpy<2", installed=[*as_installed(NEW[:2]), dist("numpy 2.3.0")], no_deps=True)
    assert (changes(chosen), topics(chosen.warnings)) == (["numpy 1.26.4"], [Topic.NO_DEPS_LEAVES_OUT])


def test_only_deps_leaves_out_the_package_and_heeds_its_bounds():
    offered = [*JAXES, release("app 1", "jax<0.7", "rich"), release("rich 1")]
    assert changes(plan(offered, "app", only_deps=True)) == ["jax 0.6.2", "jaxlib 0.6.2", "numpy 2.3.0", "rich 1"]
