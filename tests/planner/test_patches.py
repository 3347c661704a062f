"""What the planner makes of what a library needs of jax and does not declare."""

import random

import pytest
from tiny_index import (
    DRIVER_470,
    as_installed,
    changes,
    dist,
    facts,
    jax,
    patch,
    plan,
    refusal,
    release,
    topics,
    versions,
)

from jaxfix.libraries.measured import Table
from jaxfix.model.errors import Change
from jaxfix.model.libraries import Span
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

JAXES = ["0.4.25", "0.4.38", "0.5.3", "0.6.2", "0.7.2", "0.8.0"]
LIBRARIES = [release(f"{name} {version}", "jax") for name in ("lib", "twin", "other") for version in "12345"]
OFFERED = [*(each for version in JAXES for each in jax(version)), *LIBRARIES]
SPANS = [
    Span("1", "", "0.4.25", "0.4.38", None, "0.5.3"),
    Span("2", "", "0.4.25", "0.4.38", None, "0.5.3"),
    Span("3", "", "0.5.3", "0.6.2", "0.4.38", "0.7.2"),
    Span("4", "", "0.7.2", "0.7.2", "0.6.2", "0.8.0"),
    Span("5", "", "0.7.2", "0.7.2", "0.6.2", "0.8.0"),
]
OTHERS = [SPANS[-1]._replace(newest="0.8.0", fails_from=None)]
MEASURED = tuple(Table(JAXES, {"lib": SPANS, "twin": SPANS, "other": OTHERS}).patches())
DRIFT = frozenset({Cause.PYTHON_DEP_DRIFT})


def repins(error):
    return [suggestion.value for suggestion in error.suggestions if suggestion.change is Change.REPIN]


def having(version, *libraries):
    return [*as_installed(jax(version)), dist("numpy 1.26.4"), *(dist(each, "jax") for each in libraries)]


# Pinned libraries.


@pytest.mark.parametrize(
    "pinned, advice",
    [
        ("0.4.25", ["lib==2", "jax==0.5.3"]),
        ("0.7.2", ["lib==4", "jax==0.6.2"]),
        ("0.8.0", ["jax==0.6.2"]),
    ],
)
def test_a_clash_names_the_nearest_pair_on_each_side(pinned, advice):
    error = refusal(OFFERED, f"jax=={pinned}", "lib==3", patches=MEASURED)
    assert (error.cause, repins(error)) == (Cause.PYTHON_DEP_DRIFT, advice)


def test_the_advice_is_about_the_library_that_binds_and_keeps_the_other_requirements():
    error = refusal(OFFERED, "jax==0.8.0", "numpy>9; os_name == 'nt'", "other==5", "lib==4", patches=MEASURED)
    assert repins(error) == ["jax==0.7.2"]
    offered = [*jax("0.5.3"), *jax("0.6.2", needs=["numpy>=2"]), *jax("0.8.0"), *LIBRARIES]
    assert repins(refusal(offered, "jax==0.8.0", "numpy<2", "lib==3", patches=MEASURED)) == ["jax==0.5.3"]


@pytest.mark.parametrize("pinned, twin, lib", [("0.8.0", "4", "3"), ("0.4.25", "3", "4")])
def test_the_strictest_library_is_the_one_that_is_named(pinned, twin, lib):
    error = refusal(OFFERED, f"jax=={pinned}", f"twin=={twin}", f"lib=={lib}", patches=MEASURED)
    assert error.dead_end.objection.blames == f"lib {lib}"


def test_no_jax_is_suggested_that_the_machine_cannot_run():
    offered = [*jax("0.4.25", 11), *jax("0.5.3", 12), *LIBRARIES]
    assert repins(refusal(offered, "jax==0.4.25", "lib==3", on=DRIVER_470, patches=MEASURED)) == ["lib==2"]


def test_no_jax_is_suggested_that_the_library_rules_out_by_its_own_word():
    patches = Table(JAXES, {"lib": [Span("1", "", "0.6.2", "0.6.2", None, "0.7.2")]}).patches()
    offered = [*jax("0.5.3"), *jax("0.8.0"), release("lib 1", "jax>=0.6")]
    assert repins(refusal(offered, "jax==0.8.0", "lib==1", patches=patches)) == []


def test_a_limit_from_a_failed_run_has_no_pairs_to_offer():
    error = refusal(OFFERED, "jax==0.8.0", "lib==3", patches=[patch("lib 3", "<0.7")])
    assert repins(error) == [] and "lib 3 works only with jax<0.7" in say(error.message)


def test_a_preference_yields_to_a_pin_with_a_warning():
    soft = [patch("lib 3", "<0.7", hard=False)]
    assert plan(OFFERED, "jax", "lib==3", patches=soft).pins["jax"] == "0.6.2"
    assert topics(plan(OFFERED, "jax==0.8.0", "lib==3", patches=soft).warnings) == [Topic.DESPITE]


def test_each_library_that_holds_jax_back_is_named_once():
    def told(*patches):
        chosen = plan(OFFERED, "jax", "lib==3", "twin==1", patches=patches)
        return [each["objections"].objections[0].blames for each in facts(chosen.reasons, Topic.NOT_THIS_OPTION)]

    assert told(patch("lib 3", "<0.7"), patch("twin 1", "<0.5", hard=False)) == ["lib 3", "twin 1"]
    assert told(patch("twin 1", "<0.5")) == ["twin 1"]


def test_the_refusal_says_that_naming_a_library_would_let_it_move():
    installed = [dist("flax 0.12", "jax>=0.8"), dist("chex 0.1"), dist("tool 1", "jax<0.8.1")]
    offered = [*OFFERED, release("flax 0.12", "jax>=0.8"), release("flax 0.10", "jax")]
    hints = refusal(offered, "jax==0.5.3", installed=installed).hints
    assert facts(hints, Topic.NAME_THE_LIBRARY) == [{"name": "flax"}]
    assert plan(offered, "jax==0.5.3", "flax", installed=installed).versions["flax"] == "0.10"
    assert not refusal(offered, "jax==0.5.3", "flax==0.12", installed=installed).hints
    assert not refusal(OFFERED, "jax==0.8.0", installed=installed, patches=[patch("flax 0.12", "<0.7")]).hints
    assert not refusal(OFFERED, "jax==0.5.3", installed=[dist("tool 1", "jax>=0.8")]).hints


@pytest.mark.parametrize("seed", range(25))
def test_the_plan_has_the_newest_jax_that_every_library_fits(seed):
    rng = random.Random(seed)
    spans = rng.sample(SPANS, rng.choice([1, 1, 2]))
    ceiling = rng.choice(JAXES)
    fitting = [each for each in JAXES[: JAXES.index(ceiling) + 1] if all(span.covers(each) for span in spans)]
    request = [f"jax<={ceiling}", *(f"{name}=={span.version}" for name, span in zip(("lib", "twin"), spans))]
    if fitting:
        assert plan(OFFERED, *request, patches=MEASURED).pins["jax"] == fitting[-1]
    else:
        assert refusal(OFFERED, *request, patches=MEASURED).cause is Cause.PYTHON_DEP_DRIFT


# Libraries that may move.


@pytest.mark.parametrize(
    "asked, expected, held",
    [("jax", ("0.7.2", "5"), []), ("jax==0.6.2", ("0.6.2", "3"), [("lib",)]), ("jax<0.5", ("0.4.38", "2"), [("lib",)])],
)
def test_a_library_comes_in_the_newest_release_that_fits_and_the_plan_says_so(asked, expected, held):
    chosen = plan(OFFERED, asked, "lib", patches=MEASURED)
    assert versions(chosen, "jax", "lib") == expected
    assert [told["names"] for told in facts(chosen.reasons, Topic.LIBRARIES_HELD)] == held


def test_a_patch_binds_a_library_that_comes_only_as_a_dependency():
    offered = [*OFFERED, release("app 1", "lib<4")]
    assert versions(plan(offered, "app", patches=MEASURED), "jax", "lib") == ("0.6.2", "3")


@pytest.mark.parametrize("hard", [True, False])
def test_an_old_release_that_was_never_measured_is_no_escape_from_a_ceiling(hard):
    patches = [patch("lib 4", "<0.7", hard), patch("lib 5", "<0.7", hard)]
    assert versions(plan(OFFERED, "lib", patches=patches), "jax", "lib") == ("0.6.2", "5")


def test_nor_is_it_where_jax_is_pinned_or_installed():
    patches = [patch("lib 4", "<0.7"), patch("lib 5", "<0.7")]
    assert refusal(OFFERED, "jax==0.8.0", "lib", patches=patches).dead_end.objection.blames == "lib 5"
    assert versions(plan(OFFERED, "lib", installed=having("0.8.0"), patches=patches), "jax", "lib") == ("0.6.2", "5")


def test_nor_does_relax_move_a_pin_to_it():
    chosen = plan(OFFERED, "jax==0.8.0", "lib==4", patches=[patch("lib 4", "<0.7"), patch("lib 5", "<0.7")], relax=True)
    assert versions(chosen, "jax", "lib") == ("0.6.2", "4")


def test_a_release_that_was_never_measured_gets_its_chance_if_it_is_newer_or_named_or_below_a_floor():
    ceiling = [patch("lib 4", "<0.7")]
    assert versions(plan(OFFERED, "lib", patches=ceiling), "jax", "lib") == ("0.8.0", "5")
    assert versions(plan(OFFERED, "lib==3", patches=ceiling), "jax", "lib") == ("0.8.0", "3")
    assert plan(OFFERED, "jax==0.5.3", "lib", patches=[patch("lib 5", ">0.7")]).versions["lib"] == "4"


def test_a_preference_does_not_refuse_where_the_release_that_meets_it_cannot_be_installed():
    offered = [*jax("0.5.3"), release("lib 2", "jax"), release("lib 1", "jax", "absent")]
    chosen = plan(offered, "lib", patches=[patch("lib 2", ">0.6", hard=False)], online=True)
    assert (chosen.versions["lib"], topics(chosen.warnings)) == ("2", [Topic.DESPITE])


@pytest.mark.parametrize("requirement", ["lib==5", "lib>=4", "app"])
def test_allow_lifts_a_patch_only_where_it_must_and_warns(requirement):
    offered = [*OFFERED, release("app 1", "lib>=4")]
    assert not plan(offered, requirement, patches=MEASURED, allow=DRIFT).warnings
    chosen = plan(offered, "jax==0.8.0", requirement, patches=MEASURED, allow=DRIFT)
    assert (chosen.versions["lib"], topics(chosen.warnings)) == ("5", [Topic.GOING_AHEAD])


def test_allow_lifts_a_patch_where_the_release_that_fits_cannot_be_installed():
    offered = [*jax("0.5.3"), release("lib 2", "jax"), release("lib 1", "jax", "absent")]
    assert plan(offered, "lib", patches=[patch("lib 2", ">0.6")], allow=DRIFT, online=True).versions["lib"] == "2"


# Installed libraries.


@pytest.mark.parametrize(
    "before, requirement, upgrade, after",
    [
        (("0.6.2", "lib 3"), "jax", True, ("0.7.2", "5")),
        (("0.6.2", "lib 3"), "jax==0.7.2", False, ("0.7.2", "5")),
        (("0.7.2", "lib 4"), "jax<0.6", False, ("0.5.3", "3")),
    ],
)
def test_an_installed_library_moves_with_jax_and_the_plan_says_so(before, requirement, upgrade, after):
    chosen = plan(OFFERED, requirement, installed=having(*before), upgrade=upgrade, patches=MEASURED)
    assert versions(chosen, "jax", "lib") == after
    assert facts(chosen.reasons, Topic.LIBRARIES_MOVED) == [{"libraries": before[1:], "jax": after[0]}]


def test_an_installed_library_that_fits_the_new_jax_or_did_not_fit_the_old_is_left_alone():
    for before in (("0.5.3", "lib 3"), ("0.5.3", "lib 1")):
        chosen = plan(OFFERED, "jax==0.6.2", installed=having(*before), patches=MEASURED)
        assert changes(chosen) == ["jax 0.6.2", "jaxlib 0.6.2"]


def test_a_library_from_a_checkout_holds_jax_and_is_never_replaced():
    installed = [*having("0.5.3"), dist("lib 3", "jax", immovable=True)]
    assert changes(plan(OFFERED, installed=installed, upgrade=True, patches=MEASURED)) == ["jax 0.6.2", "jaxlib 0.6.2"]
    assert refusal(OFFERED, "jax==0.7.2", installed=installed, patches=MEASURED).dead_end.objection.blames == "lib 3"


@pytest.mark.parametrize("bound, after", [("lib<5", ("0.7.2", "4")), ("lib<4", ("0.6.2", None))])
def test_a_library_moves_only_as_far_as_the_packages_that_use_it_allow(bound, after):
    installed = [*having("0.5.3", "lib 3"), dist("tool 1", bound)]
    assert versions(plan(OFFERED, installed=installed, upgrade=True, patches=MEASURED), "jax", "lib") == after


def test_what_an_installed_library_declares_binds_until_it_is_named():
    offered = [*jax("0.6.2"), *jax("0.7.2", needs=["numpy>=2"]), *LIBRARIES]
    settings = {"installed": [*having("0.6.2"), dist("lib 3", "jax", "numpy<2")], "patches": MEASURED}
    assert refusal(offered, "jax==0.7.2", **settings).dead_end.objection.blames == "lib 3"
    assert versions(plan(offered, "jax==0.7.2", "lib", **settings), "lib", "numpy") == ("5", "2.3.0")


def test_a_library_that_moves_with_jax_does_not_silently_break_another():
    offered = [*OFFERED, release("app 1", "jax", "lib<4"), release("app 2", "jax", "lib>=4")]
    installed = [*having("0.6.2", "lib 3"), dist("app 1", "jax", "lib<4")]
    chosen = plan(offered, installed=installed, upgrade=True, patches=MEASURED)
    is_warned_of = [told["dist"] for told in facts(chosen.warnings, Topic.BREAKS_PACKAGE)] == ["app 1"]
    assert versions(chosen, "lib", "app") in [("5", "2"), (None, None)] or is_warned_of
