"""No smaller move than the one that is advised gives a plan, for pins drawn at random."""

import itertools
import random

import pytest
from machines import A100, RTX_5090, V100
from planning import LISTING, box, inputs, moves

from jaxfix.model import names
from jaxfix.planner import planning as planner
from jaxfix.planner.choose import best_option
from jaxfix.rules import releases

MACHINES = [RTX_5090, V100, A100, box("535.54", "8.6"), box("550.54", "6.1"), box()]
PINNED = ["jax", "jaxlib", "numpy", "scipy", "ml-dtypes", "nvidia-cudnn-cu12"]


def versions_to_move_to(name):
    usable = (each for each in LISTING.releases(name) if not each.yanked and "+" not in each.version)
    return [each.version for each in usable if not names.version(each.version).is_prerelease]


def draw(seed):
    """Pins from about one time, some of them swapped for any other release."""
    chance = random.Random(seed)
    machine, python = chance.choice(MACHINES), chance.choice([10, 11, 12])
    jax = chance.choice(["0.4.26", "0.4.30", "0.4.33", "0.4.38", "0.5.3", "0.6.2"])
    pins = planner.plan(inputs(A100, f"jax[cuda12]=={jax}", python=python, libs="pip")).pins
    pins = {name: pins[name] for name in chance.sample(PINNED[: 5 + bool(machine.gpus)], chance.randint(2, 4))}
    for name in chance.sample(sorted(pins), chance.randint(0, 2)):
        pins[name] = chance.choice(versions_to_move_to(name)[:30])
    return machine, python, pins


def solution(machine, python, pins):
    """The jax of the plan, if there is one that is not known to be bad. A pin of None is left open."""
    lines = [f"{name}=={version}" if version else name for name, version in pins.items()]
    if pins.get("jax") is None:
        lines += (f"jax!={bad}" for bad in releases.KNOWN_BAD)
    option = best_option(inputs(machine, "jax", *lines, python=python, legacy=False))
    return option and option.jax.version


def nearer_than(name, pinned, taken):
    """Counted afresh, and not with the planner's own measure."""
    ordered = sorted({*versions_to_move_to(name), pinned, taken}, key=names.version)
    start, steps = ordered.index(pinned), abs(ordered.index(taken) - ordered.index(pinned))
    direction = 1 if ordered.index(taken) > start else -1
    return [ordered[start + direction * step] for step in range(1, steps)]


def check_that_nothing_smaller_works(seed):
    machine, python, pins = draw(seed)
    found = moves(
        machine, "jax", *(f"{name}=={version}" for name, version in pins.items()), python=python, legacy=False
    )
    if solution(machine, python, pins):
        assert found is None, seed
        return 0
    assert found and solution(machine, python, {**pins, **found}), seed
    for fewer in itertools.combinations(pins, len(found) - 1):
        assert not solution(machine, python, {**pins, **dict.fromkeys(fewer)}), (seed, found, fewer)
    for name, taken in found.items():
        for version in nearer_than(name, pins[name], taken):
            is_bad = names.is_jax(name) and version in releases.KNOWN_BAD
            assert is_bad or not solution(machine, python, {**pins, **found, name: version}), (seed, found, version)
    return 1


@pytest.mark.parametrize(
    "seeds",
    [range(16), pytest.param(range(16, 600), marks=pytest.mark.thorough)],
    ids=str,
)
def test_no_smaller_move_than_the_one_advised_gives_a_plan(seeds):
    assert sum(map(check_that_nothing_smaller_works, seeds)) > len(seeds) // 4
