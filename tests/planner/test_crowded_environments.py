"""Environments with very many packages, and indexes with pre-releases and yanked releases."""

import pytest
import tiny_index
from tiny_index import dist, facts, jax, release, releases

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model.remarks import Topic
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say


def test_the_one_package_that_binds_is_named_among_thousands():
    installed = [dist(f"p{number} 1.0", "jax>=0.1") for number in range(2000)] + [dist("z 1.0", "jax<0.6")]
    offered = [*jax("0.6.0"), *jax("0.5.3")]
    assert tiny_index.plan(offered, installed=installed).pins["jax"] == "0.5.3"
    assert "z 1.0" in say(tiny_index.refusal(offered, "jax>=0.6", installed=installed).message)


def test_every_package_that_allow_lets_a_plan_break_is_named():
    installed = [dist(f"p{number} 1.0", "jax<0.6") for number in range(30)]
    allow = frozenset({Cause.PYTHON_DEP_DRIFT})
    warnings = " ".join(map(say, tiny_index.plan(jax("0.6.0"), installed=installed, allow=allow).warnings))
    assert all(f"p{number} 1.0" in warnings for number in range(30))


def test_a_neighbour_that_is_not_broken_is_not_named():
    installed = [dist(f"p{number} 1.0", "jax>=0.1", "opt-einsum<1") for number in range(30)]
    offered = [*jax("0.6.0", needs=("opt-einsum",)), release("opt-einsum 3.4")]
    warnings = tiny_index.plan(offered, installed=[*installed, dist("opt-einsum 3.4")]).warnings
    assert not facts(warnings, Topic.BREAKS_MORE)


def test_a_version_that_is_only_installed_is_weighed_against_every_neighbour():
    crowd = [dist(f"p{number} 1.0", "numpy") for number in range(30)]
    installed = [*crowd, dist("z 1.0", "numpy!=2.1.0"), dist("numpy 2.1.0")]
    assert tiny_index.plan(jax("0.6.0"), "z", installed=installed).pins["numpy"] == "2.3.0"


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ((), ("0.8.0", "2.0.0")),
        (("jax==0.9.0rc1",), ("0.9.0rc1", "2.0.0")),
        (("jax>=0.7.0rc1",), ("0.9.0rc1", "2.0.0")),
        (("jax>0.8.0",), ("0.9.0rc1", "2.0.0")),
        (("jax!=0.7.0rc1", "numpy>2.0.0"), ("0.8.0", "2.1.0rc1")),
    ],
)
def test_a_pre_release_is_taken_where_pip_would_take_it(requirements, expected):
    offered = [*jax("0.8.0"), *jax("0.9.0rc1"), *releases("numpy", "2.0.0", "2.1.0rc1")]
    pins = tiny_index.plan(offered, *requirements).pins
    assert (pins["jax"], pins["numpy"]) == expected and pins["jaxlib"] == pins["jax"]


def test_any_yanked_release_in_a_plan_is_warned_of():
    offered = [*jax("0.8.0"), release("numpy 2.0.0", yanked=True)]
    assert facts(tiny_index.plan(offered, "jax", "numpy==2.0.0").warnings, Topic.YANKED) == [{"release": "numpy 2.0.0"}]


def test_a_requirement_that_nothing_meets_does_not_let_in_the_pre_releases_of_jax():
    offered = [*jax("0.8.0", 12), *jax("0.9.0rc1", 12)]
    assert tiny_index.plan(offered, "jax", "-c jax-cuda12-pjrt>9").pins["jax"] == "0.8.0"
    finder = ReleaseFinder(tiny_index.inputs(offered, "jax", "jaxlib>9"))
    assert [each.version for each in finder.offered("jax")] == ["0.8.0"]


def test_a_release_with_no_wheel_takes_no_requirement_to_rule_it_out():
    offered = [*jax("0.8.0"), release("numpy 1.0"), release("numpy 2.0", tags="cp27-none-win32")]
    refusal = tiny_index.refusal(offered, "jax", "numpy>1.5", installed=[dist("p 1.0", "numpy!=2.0")])
    assert "p 1.0" not in say(refusal.dead_end.objection)
