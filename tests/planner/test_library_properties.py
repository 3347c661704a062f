"""The planner against brute force, on small random worlds with libraries."""

import itertools
import random
from functools import lru_cache
from typing import NamedTuple

import pytest
import tiny_index
from packaging.requirements import Requirement
from planning import without_advice

from jaxfix.model.errors import Refusal
from jaxfix.model.remarks import Topic
from jaxfix.planner import planning as planner

LIBRARIES = ("ant", "bee", "cat")
VERSIONS = {
    "jax": ("0.5.3", "0.6.2", "0.7.2"),
    "numpy": ("1.26.4", "2.0.0", "2.3.0"),
    **dict.fromkeys(LIBRARIES, ("1", "2", "3")),
}
SEEDS = [range(300), pytest.param(range(300, 3000), marks=pytest.mark.thorough)]


class World(NamedTuple):
    """What each release declares, and what it needs of jax without saying so, by its name and version."""

    declared: dict
    patches: dict


@lru_cache(maxsize=None)
def parsed(line):
    return Requirement(line)


@lru_cache(maxsize=None)
def admits(line, version):
    return parsed(line).specifier.contains(version)


def bound(chance, name, operators=(">=", ">=", "<=", "==", "!=")):
    return f"{name}{chance.choice(operators)}{chance.choice(VERSIONS[name])}"


def draw(chance, circles=True):
    """Every release of a library has a patch, if only an empty one, so that none is passed over as unmeasured."""
    world = World({("numpy", version): [] for version in VERSIONS["numpy"]}, {})
    for version, floor in zip(VERSIONS["jax"], sorted(chance.choices(VERSIONS["numpy"], k=3))):
        world.declared["jax", version] = [f"numpy>={floor}"]
    for name, version in itertools.product(LIBRARIES, "123"):
        others = [other for other in VERSIONS if other != name and chance.random() < 0.35]
        others = [other for other in others if circles or other > name]
        world.declared[name, version] = [bound(chance, other) if chance.random() < 0.8 else other for other in others]
        world.patches[name, version] = bound(chance, "jax", (">=", "<=")) if chance.random() < 0.3 else "jax"
    return world


def draw_request(chance):
    named = ["jax", *chance.sample(["numpy", *LIBRARIES], chance.randint(1, 3))]
    return [bound(chance, name) if chance.random() < 0.4 else name for name in named]


def needed(world, request, versions):
    """The projects that the request leads to, or None if these versions break something on the way."""
    lines, found = list(request), {}
    for line in lines:
        name = parsed(line).name
        if name not in versions or not admits(line, versions[name]):
            return None
        if name not in found:
            found[name] = versions[name]
            lines += (*world.declared[name, versions[name]], world.patches.get((name, versions[name]), "jax"))
    return found


def solutions(world, request):
    for versions in itertools.product(*VERSIONS.values()):
        found = needed(world, request, dict(zip(VERSIONS, versions)))
        if found:
            yield found


def is_solvable(world, request):
    return next(solutions(world, request), None) is not None


def planned(world, request, installed=(), **settings):
    """The plan, or None for a refusal."""
    offered = []
    for (name, version), lines in world.declared.items():
        if name == "jax":
            offered += tiny_index.jax(version, needs=lines)
        else:
            offered.append(tiny_index.release(f"{name} {version}", *lines))
    present = dict(installed)
    present["jaxlib"] = present.get("jax")
    dists = tiny_index.as_installed(each for each in offered if present.get(each.name) == each.version)
    patches = [tiny_index.patch(" ".join(key), line[len("jax") :]) for key, line in world.patches.items()]
    given = tiny_index.inputs(offered, *request, installed=dists, patches=patches, online=True, **settings)
    try:
        return planner.plan(given) if given.request.relax else without_advice(given)
    except Refusal:
        return None


def without_jaxlib(chosen):
    return {name: version for name, version in chosen.versions.items() if name != "jaxlib"}


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_there_is_a_plan_whenever_one_exists_and_it_holds_just_what_is_needed(seeds):
    plans = 0
    for seed in seeds:
        chance = random.Random(seed)
        world, request = draw(chance), draw_request(chance)
        chosen = planned(world, request)
        assert (chosen is not None) == is_solvable(world, request), seed
        if chosen:
            plans += 1
            versions = without_jaxlib(chosen)
            assert needed(world, request, versions) == versions, seed
            assert planned(world, request, versions).is_satisfied, seed
    assert len(seeds) // 3 < plans < len(seeds)


def broken_by(world, installed, versions):
    """The installed libraries outside a plan that cannot live with its jax or its NumPy."""

    def is_broken(key):
        lines = [line for line in (*world.declared[key], world.patches[key]) if parsed(line).name not in LIBRARIES]
        return not all(admits(line, versions[parsed(line).name]) for line in lines)

    return {
        f"{name} {version}"
        for name, version in installed.items()
        if name not in versions and is_broken((name, version))
    }


@pytest.mark.parametrize("seeds", SEEDS, ids=str)
def test_the_same_holds_beside_what_is_installed_and_nothing_breaks_in_silence(seeds):
    plans = 0
    for seed in seeds:
        chance = random.Random(seed)
        world, request, upgrade = draw(chance), draw_request(chance), chance.random() < 0.3
        installed = chance.choice(list(solutions(world, ["jax", *chance.sample(LIBRARIES, 2)])) or [{}])
        chosen = planned(world, request, installed, upgrade=upgrade)
        if chosen is None:
            # An installed library binds unless the request is sure to lead to it.
            found = list(solutions(world, request))
            sure = [name for name in VERSIONS if all(name in each for each in found)]
            assert all(broken_by(world, installed, {name: each[name] for name in sure}) for each in found), seed
            continue
        plans += 1
        versions = without_jaxlib(chosen)
        assert needed(world, [*request, *versions], versions), seed
        warned = {told["dist"] for told in tiny_index.facts(chosen.warnings, Topic.BREAKS_PACKAGE)}
        assert broken_by(world, installed, versions) <= warned, seed
    assert len(seeds) // 3 < plans < len(seeds)


@pytest.mark.parametrize("seeds", [range(120), pytest.param(range(120, 3000), marks=pytest.mark.thorough)], ids=str)
def test_relax_moves_the_fewest_pins(seeds):
    relaxed = 0
    for seed in seeds:
        chance = random.Random(seed)
        world = draw(chance, circles=False)  # where releases rule each other out in a circle, resolvelib may miss a way
        pins = {name: bound(chance, name, ("==", "==", ">=", "<=")) for name in chance.sample(list(VERSIONS), 4)}
        request = ["jax", *pins.values()]
        unpinned = solutions(world, ["jax", *pins])
        fewest = min((sum(not admits(pins[name], each[name]) for name in pins) for each in unpinned), default=None)
        chosen = planned(world, request, relax=True)
        assert (chosen and len(chosen.relaxed)) == fewest, seed
        if fewest:
            relaxed += 1
            pins.update((move.name, f"{move.name}=={move.to}") for move in chosen.relaxed)
            assert needed(world, ["jax", *pins.values()], chosen.versions), seed
    assert relaxed > len(seeds) // 3
