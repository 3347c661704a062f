"""What the planner tells pip about the stack, and what it makes of pip's choices."""

import pytest
from planning import box
from tiny_index import DRIVER_470, as_installed, dist, inputs, jax, release

from jaxfix.model.plan import PipChoice
from jaxfix.model.request import Entry
from jaxfix.planner import neighbours
from jaxfix.planner.choose import best_option

OLD = jax("0.4.25", "cuda11.cudnn86")
OFFERED = [*OLD, *jax("0.6.2", 12)]
A_FOLDER = Entry("./project")


def also(given, entry):
    return given.asking(given.request._replace(entries=(*given.request.entries, entry)))


def loose_limits(given, jax_asked):
    return neighbours.loose_limits(given, neighbours.newest_option(given), best_option(given), jax_asked)


def choice(pin, *requires, requested=False, extras=(), place=None):
    return PipChoice(dist(pin, *requires), requested, extras, place, url="", sha256=None)


def test_requirements_apply_by_the_targets_markers():
    given = inputs([], "flax", "optax; os_name == 'nt'", "chex; os_name == 'posix'", "-c rich<14")
    assert [entry.name for entry in neighbours.applicable(also(given, A_FOLDER))] == ["flax", "chex", ""]


def test_a_neighbour_that_pip_may_replace_sets_no_limit_yet():
    given = inputs([], installed=[dist("flax 0.8"), dist("optax 0.2"), dist("numpy 2.3.0")])
    left = neighbours.without_replaced(given, [Entry.of("flax"), Entry.of("numpy")])
    assert sorted(left.environment.dists) == ["numpy", "optax"]


@pytest.mark.parametrize(
    "settings, jax_asked, limits",
    [
        ({}, True, ["jax<=0.6.2", "jaxlib<=0.6.2"]),
        ({"on": DRIVER_470}, True, ["jax<=0.4.25", "jaxlib<=0.4.25", "numpy<2"]),
        ({"on": DRIVER_470}, False, ["jax<=0.4.25", "jaxlib<=0.4.25"]),
        ({"installed": as_installed(OLD[:2])}, True, ["jax<=0.6.2", "jaxlib<=0.6.2", "numpy<2"]),
        ({"installed": as_installed(OLD[:2])}, False, ["jax<=0.6.2", "jaxlib<=0.6.2", "numpy<2"]),
        ({"on": box(avx=False)}, True, []),
    ],
)
def test_pip_is_told_the_newest_jax_that_can_run_and_the_ceilings_of_the_one_in_use(settings, jax_asked, limits):
    assert loose_limits(inputs(OFFERED, **settings), jax_asked) == limits


def test_pip_is_told_the_neighbours_bounds_on_the_stack():
    neighbour = dist("numba 0.59", "numpy<2", "scipy", "nvidia-ml-py<13")
    limits = loose_limits(inputs(OFFERED, "numpy>=1", installed=[neighbour]), jax_asked=True)
    assert limits == ["jax<=0.6.2", "jaxlib<=0.6.2", "numpy<2"]


@pytest.mark.parametrize(
    "chosen, settings, limits",
    [
        ("jax 0.5.0", {}, ["jax==0.4.25", "jaxlib==0.4.25", "numpy<2"]),
        ("jax 0.3.0", {}, ["jax==0.6.2", "jaxlib==0.6.2"]),
        ("flax 0.5.0", {}, ["jax==0.6.2", "jaxlib==0.6.2"]),
        ("jax 0.6.2", {"on": DRIVER_470}, ["jax==0.4.25", "jaxlib==0.4.25", "numpy<2"]),
        ("jax 0.6.2", {"on": box(avx=False)}, None),
    ],
)
def test_pips_second_try_gets_one_jax_that_works_and_if_possible_no_newer_than_its_first(chosen, settings, limits):
    option = neighbours.best_without(set(), inputs(OFFERED, **settings), [choice(chosen)], [])
    assert (option and neighbours.exact_limits(option)) == limits


def test_only_the_packages_that_can_move_lose_their_say():
    given = inputs(OFFERED, installed=[dist("flax 0.8", "jax<0.5")])
    capping = [choice("optax 0.1", "jax<0.5")]
    for movable, version in [({"flax", "optax"}, "0.6.2"), ({"flax"}, "0.4.25"), ({"optax"}, "0.4.25")]:
        assert neighbours.best_without(movable, given, capping, []).jax.version == version


def test_pip_is_told_the_users_bounds_on_the_stack_without_local_tags():
    typed = ["jax", "jaxlib===0.4.25+cuda11.cudnn86", "-c numpy<2", "scipy<1; os_name == 'nt'", "flax<0.9"]
    assert neighbours.users_limits(also(inputs([], *typed), A_FOLDER)) == ["jaxlib==0.4.25", "numpy<2"]


def test_pip_is_told_of_the_jaxlibs_that_only_a_tagged_build_supplies():
    offered = [
        *OLD,
        release("jaxlib 0.4.7+cuda11.cudnn86"),
        release("jaxlib 0.4.6+cuda11.cudnn86", tags="cp39-cp39-any"),
    ]
    assert neighbours.jaxlibs_hidden_from_pip(inputs(offered)) == ["0.4.7"]


def test_an_installed_jax_bounds_the_numeric_packages_whether_it_says_so_or_not():
    installed = [dist("jax 0.4.23", "numpy>=1.22", "ml-dtypes", "opt-einsum>=3"), dist("jaxlib 0.4.23")]
    bounds = neighbours.bounds_of_installed_jax(inputs([], installed=installed))
    assert [need.requirement for need in bounds] == ["numpy>=1.22", "scipy<1.13", "numpy<2"]


@pytest.mark.parametrize(
    "chosen, force, is_incoming, added",
    [
        (choice("flax 0.10"), False, True, []),
        (choice("flax 0.10"), True, True, []),
        (choice("flax 0.10", requested=True, extras=("all",), place="./flax"), False, True, ["flax[all]"]),
        (choice("jax 0.6.2", requested=True), False, False, []),
        (choice("jax 0.6.2", place="./jax"), False, True, ["jax===0.6.2"]),
        (choice("jax 0.6.2", extras=("tpu",)), False, False, ["jax===0.6.2"]),
        (choice("numpy 2.3.0"), True, False, ["numpy"]),
    ],
)
def test_pips_choices_become_neighbours_and_bind_the_stack_only_where_pip_alone_can_choose(
    chosen, force, is_incoming, added
):
    given = neighbours.with_choices(inputs([], force=force), [chosen])
    assert (chosen.dist in given.incoming, [entry.text for entry in given.request.entries]) == (is_incoming, added)


@pytest.mark.parametrize("no_deps, requires", [(False, ("jax<0.5",)), (True, ())])
def test_with_no_deps_a_choice_asks_nothing_of_the_stack(no_deps, requires):
    (incoming,) = neighbours.with_choices(inputs([]), [choice("flax 0.8", "jax<0.5")], no_deps).incoming
    assert incoming.requires == requires
