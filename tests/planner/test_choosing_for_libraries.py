"""What the planner makes of a library's limit on jax."""

import random

import pytest
from tiny_index import DRIVER_470, dist, facts, jax, plan, refusal, topics

from jaxfix.libraries.measured import Table
from jaxfix.model.errors import Change
from jaxfix.model.libraries import Span
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause

JAXES = ["0.4.25", "0.4.38", "0.5.3", "0.6.2", "0.7.2", "0.8.0"]
OFFERED = [each for version in JAXES for each in jax(version)]
SPANS = [
    Span("1", "", "0.4.25", "0.4.38", None, "0.5.3"),
    Span("2", "", "0.4.25", "0.4.38", None, "0.5.3"),
    Span("3", "", "0.5.3", "0.6.2", "0.4.38", "0.7.2"),
    Span("4", "", "0.7.2", "0.7.2", "0.6.2", "0.8.0"),
    Span("5", "", "0.7.2", "0.7.2", "0.6.2", "0.8.0"),
]
TABLE = Table(JAXES, {"lib": SPANS, "other": [SPANS[-1]._replace(newest="0.8.0", fails_from=None)]})


def limits(*libraries, **changes):
    return tuple(limit._replace(**changes) for each in libraries for limit in TABLE.limits(dist(each)))


def repins(error):
    return [suggestion.value for suggestion in error.suggestions if suggestion.change is Change.REPIN]


@pytest.mark.parametrize(
    "pinned, advice",
    [
        ("0.4.25", ["lib==2", "jax==0.5.3"]),
        ("0.7.2", ["lib==4", "jax==0.6.2"]),
        ("0.8.0", ["jax==0.6.2"]),
    ],
)
def test_a_clash_names_the_nearest_pair_on_each_side(pinned, advice):
    error = refusal(OFFERED, f"jax=={pinned}", library_limits=limits("lib 3"))
    assert (error.cause, repins(error)) == (Cause.PYTHON_DEP_DRIFT, advice)


def test_the_advice_is_about_the_library_that_binds_and_keeps_the_other_requirements():
    error = refusal(OFFERED, "jax==0.8.0", "numpy>9; os_name == 'nt'", library_limits=limits("other 5", "lib 4"))
    assert repins(error) == ["jax==0.7.2"]
    offered = [*jax("0.5.3"), *jax("0.6.2", needs=["numpy>=2"]), *jax("0.8.0")]
    assert repins(refusal(offered, "jax==0.8.0", "numpy<2", library_limits=limits("lib 3"))) == ["jax==0.5.3"]


@pytest.mark.parametrize("pinned, libraries, strictest", [("0.8.0", "43", "lib 3"), ("0.4.25", "34", "lib 4")])
def test_the_strictest_library_is_the_one_that_is_named(pinned, libraries, strictest):
    error = refusal(OFFERED, f"jax=={pinned}", library_limits=limits(*(f"lib {each}" for each in libraries)))
    assert error.dead_end.objection.blames == strictest


def test_no_jax_is_suggested_that_the_machine_cannot_run():
    offered = [*jax("0.4.25", 11), *jax("0.5.3", 12)]
    assert repins(refusal(offered, "jax==0.4.25", on=DRIVER_470, library_limits=limits("lib 3"))) == ["lib==2"]


def test_no_jax_is_suggested_that_the_library_rules_out_by_its_own_word():
    span = Span("1", "", "0.6.2", "0.6.2", None, "0.7.2")
    offered = [*jax("0.5.3"), *jax("0.8.0")]
    assert repins(refusal(offered, "jax==0.8.0", library_limits=Table(JAXES, {"lib": [span]}).limits(dist("lib 1")))) == []  # fmt: skip


def test_a_limit_from_a_failed_run_has_no_pairs_to_offer():
    assert repins(refusal(OFFERED, "jax==0.8.0", library_limits=limits("lib 3", releases=()))) == []


def test_a_preference_yields_to_a_pin_with_a_warning():
    soft = limits("lib 3", hard=False)
    assert plan(OFFERED, "jax", library_limits=soft).pins["jax"] == "0.6.2"
    assert Topic.DESPITE in topics(plan(OFFERED, "jax==0.8.0", library_limits=soft).warnings)


def test_each_library_that_holds_jax_back_is_named_once():
    def told(*library_limits):
        reasons = facts(plan(OFFERED, "jax", library_limits=library_limits).reasons, Topic.NOT_THIS_OPTION)
        return [each["objections"].objections[0].blames for each in reasons]

    ceiling = TABLE.limits(dist("lib 3"))[-1]
    assert told(ceiling, *limits("lib 1", hard=False)) == ["lib 3", "lib 1"]
    assert told(*limits("lib 1")) == ["lib 1"]


def test_the_refusal_says_that_naming_a_library_would_let_it_move():
    installed = [dist("flax 0.12", "jax>=0.8"), dist("chex 0.1"), dist("tool 1", "jax<0.8.1")]
    assert facts(refusal(OFFERED, "jax==0.5.3", installed=installed).hints, Topic.NAME_THE_LIBRARY) == [{"name": "flax"}]  # fmt: skip
    assert not refusal(OFFERED, "jax==0.5.3", "flax==0.12", installed=installed).hints
    measured = limits("lib 3", library=dist("flax 0.12"), releases=())
    assert not refusal(OFFERED, "jax==0.8.0", installed=installed, library_limits=measured).hints
    assert not refusal(OFFERED, "jax==0.5.3", installed=[dist("tool 1", "jax>=0.8")]).hints


@pytest.mark.parametrize("seed", range(25))
def test_the_plan_has_the_newest_jax_that_every_library_fits(seed):
    rng = random.Random(seed)
    spans = rng.sample(SPANS, rng.choice([1, 1, 2]))
    ceiling = rng.choice(JAXES)
    fitting = [each for each in JAXES[: JAXES.index(ceiling) + 1] if all(span.covers(each) for span in spans)]
    settings = {"library_limits": limits(*(f"lib {span.version}" for span in spans))}
    if fitting:
        assert plan(OFFERED, f"jax<={ceiling}", **settings).pins["jax"] == fitting[-1]
    else:
        assert refusal(OFFERED, f"jax<={ceiling}", **settings).cause is Cause.PYTHON_DEP_DRIFT
