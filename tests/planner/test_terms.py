"""What a resolution adds to a release's metadata, and which releases it passes over."""

import pytest
from tiny_index import as_installed, changes, dist, inputs, jax, patch, plan, release

from jaxfix.base.text import dotted
from jaxfix.model.errors import Change, JaxfixError, Refusal
from jaxfix.model.releases import Unbuildable
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import planning
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import FIRST_JAX_WITHOUT_SCIPY
from jaxfix.wording.sentences import say

OLD, NEW = jax("0.6.2"), jax("0.10.2")
HAS_OLD = [*as_installed(OLD), dist("numpy 2.3.0")]
WITHOUT_SCIPY = jax(dotted(FIRST_JAX_WITHOUT_SCIPY))
SCIPY = release("scipy 1.16")


@pytest.mark.parametrize(
    "stack, library, settings, is_added",
    [
        (WITHOUT_SCIPY, release("lib 1", "jax"), {}, True),
        (WITHOUT_SCIPY, release("lib 1", "numpy"), {}, False),
        (WITHOUT_SCIPY, release("lib 1", "jax"), {"no_deps": True}, False),
        (WITHOUT_SCIPY, release("lib 1", "jax"), {"require_hashes": True}, False),
        (NEW, release("lib 1", "jax"), {}, False),
    ],
)
def test_a_jax_library_gets_the_scipy_that_jax_no_longer_brings(stack, library, settings, is_added):
    chosen = plan([*stack, library, SCIPY], "jax", "lib==1", **settings)
    assert ("scipy" in chosen.versions) == is_added


def test_an_index_with_no_scipy_does_not_stop_a_library():
    assert "lib 1" in changes(plan([*WITHOUT_SCIPY, release("lib 1", "jax")], "jax", "lib", online=True))


def test_a_constraint_on_jax_does_not_involve_it():
    offered = [*OLD, release("rich 1")]
    assert changes(plan(offered, "rich", "-c jax<1", always_jax=False)) == ["rich 1"]


def test_an_inherited_library_is_not_moved_with_jax():
    offered = [*OLD, *NEW, release("lib 2", "jax"), release("lib 1", "jax")]
    settings = {"patches": [patch("lib 1", "<0.7")]}
    assert "lib 2" in changes(plan(offered, "jax>=0.10", installed=[*HAS_OLD, dist("lib 1", "jax")], **settings))
    inherited = dist("lib 1", "jax", inherited=True)
    assert "lib 2" not in changes(plan(offered, "jax>=0.10", installed=[*HAS_OLD, inherited], **settings))


# What only a file's metadata shows.


def revealing(offered, *requirements, **hidden):
    """Plan where the listing does not tell all. `hidden` has, for each NAME_VERSION, its fields or an error."""
    given = inputs(offered, *requirements, online=True)

    def described(made, file):
        found = hidden.get(f"{made.name}_{made.version}", {})
        if isinstance(found, Exception):
            raise found
        return made._replace(**found)

    given.listing.described = described
    return planning.plan(given, True)


def refused(*arguments, **hidden):
    with pytest.raises(Refusal) as raised:
        revealing(*arguments, **hidden)
    return raised.value


LIBS = [*OLD, release("lib 2"), release("lib 1")]
FOR_A_LATER_PYTHON = {"requires_python": ">=3.13"}
FLAWED = {"flaw": remark(Topic.RULE_BROKEN, why="its metadata is unsound")}


@pytest.mark.parametrize("fields, said", [(FOR_A_LATER_PYTHON, ">=3.13"), (FLAWED, "its metadata is unsound")])
def test_a_release_that_rules_itself_out_is_passed_over_and_cannot_be_allowed(fields, said):
    assert revealing(LIBS, "jax", "lib", lib_2=fields).versions["lib"] == "1"
    error = refused(LIBS, "jax", "lib==2", lib_2=fields)
    assert said in say(error.message)
    assert not error.dead_end.objection.waivable and error.dead_end.objection.blames is None
    assert Change.SEPARATE not in [suggestion.change for suggestion in error.suggestions]


def test_a_failed_build_is_blamed_only_if_that_release_was_the_first_choice():
    failure = Unbuildable(JaxfixError(Cause.PIP_FAILED, "The compiler is missing", ""), "lib")
    with pytest.raises(JaxfixError) as raised:
        revealing(LIBS, "jax", "lib", lib_2=failure)
    assert "The compiler is missing" in say(raised.value.message)
    error = refused(LIBS, "jax", "lib", lib_2={"requires": ("absent",)}, lib_1=failure)
    assert "absent" in say(error.message) and "compiler" not in say(error.message)
