"""What holds for every plan, over seeded random machines and requests."""

import random

import pytest
from planning import LISTING, after, box, inputs, kit, said, without_advice

from jaxfix.base.text import numbers
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.machine import Driver
from jaxfix.planner import planning as planner
from jaxfix.wording.sentences import say

DRIVERS = ["418.87", "440.33", "455.23", "470.82", "510.47", "525.85", "535.54", "550.54", "575.57", "580.65", "620.10"]
GPUS = ["3.7", "5.0", "6.1", "7.0", "7.5", "8.0", "8.6", "8.9", "9.0", "10.0", "12.0"]
KITS = [
    ("10.2", "7.6.5"),
    ("11.2", "8.1.1"),
    ("11.4", "8.2.4"),
    ("11.8", "8.9.6"),
    ("12.1", None),
    ("12.4", "9.1.0"),
    ("12.9", "9.12.0"),
    ("13.0", "9.14.0"),
]
REQUESTS = [
    "jax",
    "jax<0.5",
    "jax>=0.6",
    "jax==0.4.23",
    "jax==0.3.25",
    "jax[cuda12]",
    "jax[cuda11_pip]",
    "jax[cuda13]",
    "numpy<2",
    "jaxlib==0.4.20",
]
NEIGHBOURS = [
    Dist("torch", "2.3.1", ("nvidia-cudnn-cu12==8.9.2.26", "nvidia-cublas-cu12==12.1.3.1")),
    Dist("flax", "0.10", ("jax>=0.4.27",)),
    Dist("numba", "0.59", ("numpy<1.27",)),
]


def draw(seed):
    chance = random.Random(seed)
    toolkits = tuple(kit(*pair) for pair in chance.sample(KITS, chance.randrange(3)))
    machine = box(chance.choice(DRIVERS), *chance.sample(GPUS, chance.choice([1, 1, 2])), toolkits=toolkits)
    machine = machine._replace(glibc=chance.choice(["2.17", "2.31", "2.35", "2.39"]))
    options = {
        "python": chance.randrange(8, 15),
        "libs": chance.choice([None, None, None, "pip", "local"]),
        "legacy": chance.random() < 0.8,
    }
    return (
        machine,
        chance.sample(REQUESTS, chance.choice([0, 0, 1])),
        {**options, "installed": chance.sample(NEIGHBOURS, chance.choice([0, 0, 1]))},
    )


def outcome(machine, requirements, options, with_advice=False):
    try:
        return (planner.plan if with_advice else without_advice)(inputs(machine, *requirements, **options))
    except Refusal as refusal:
        return refusal


def check_hard_limits(plan, machine, requirements, options):
    """Stated afresh, not through the planner's own checks."""
    pins, major = plan.pins, plan.backend.major
    versions = {pin.name: pin.version for pin in plan.packages}
    jaxlib, gpus = numbers(pins["jaxlib"]), [numbers(gpu.compute_capability) for gpu in machine.gpus]
    assert numbers(machine.driver.version)[0] >= {10: 410, 11: 450, 12: 525, 13: 580}[major]
    assert min(gpus) >= ((7, 5) if major == 13 else (5, 0) if jaxlib >= (0, 4, 4) else (3, 5))
    assert max(gpus) < (10, 0) or jaxlib >= (0, 6)
    assert jaxlib >= (0, 4, 26) or numbers(pins["numpy"]) < (2,)
    plugins = [version for name, version in pins.items() if name.startswith("jax-cuda")]
    assert plugins == ([] if "+" in pins["jaxlib"] else [pins["jaxlib"]] * 2)
    assert not [name for name in pins if name[-5:-2] == "-cu" and name[-2:] != str(major)]
    cudnn = numbers(pins[f"nvidia-cudnn-cu{major}"] if plan.libs == "pip" else plan.toolkit.cudnn)
    assert cudnn[0] == (9 if jaxlib >= (0, 4, 29) else 8 if major > 10 else 7) and (
        min(gpus) >= (7, 5) or cudnn < (9, 11)
    )
    assert options["libs"] in (None, plan.libs) and (options["legacy"] or "+" not in pins["jaxlib"])
    lines = [*requirements, *(line for dist in options["installed"] for line in dist.requires)]
    for pin in plan.packages:
        release = LISTING.get(pin.name, pin.version)
        assert pin.files and names.admits(release.requires_python, f"3.{options['python']}.99")
        assert (
            machine.glibc != "2.17" or "manylinux_2_2" not in pin.files[0].filename or "2014" in pin.files[0].filename
        )
        lines += release.requires
    for wanted in names.active(lines, plan.target.platform.markers()):
        name = names.normalise(wanted.name)
        assert name not in versions or wanted.specifier.contains(versions[name]), wanted


def follow(suggestion, machine, requirements, options):
    change, value = suggestion.change, suggestion.value
    if change == "unpin":
        requirements = [
            line.split("<")[0].split(">")[0].split("=")[0] if names.required_name(line) in value.split() else line
            for line in requirements
        ]
    if change in ("relax", "python-and-pins"):
        moved = {move.name: move.to for move in suggestion.moves}
        requirements = [f"{names.required_name(line)}=={moved[names.required_name(line)]}" if names.required_name(line) in moved else line for line in requirements]  # fmt: skip
        for major in (int(to.split()[1]) for name, to in moved.items() if "[" in name):
            options = {**options, "cuda": major}
        change = change.replace("-and-pins", "")
    changes = {
        "libs": {"libs": value}, "cuda": {"cuda": value.isdigit() and int(value)}, "legacy": {"legacy": True}, "separate": {"installed": []},
        "gpu": {"gpus": (value,)}, "cpu": {"cpu": True}, "persist": {"persist": True}, "allow": {"allow": frozenset([value])},
        "python": {"python": numbers(value or "0")[-1:] and numbers(value or "0")[-1], "installed": []},
    }  # fmt: skip
    machine = machine._replace(**{"driver": {"driver": Driver(value)}, "glibc": {"glibc": value}}.get(change, {}))
    if change == "toolkit":
        machine = machine._replace(toolkits=(*machine.toolkits, kit(*value.split())))
    return machine, requirements, {**options, **changes.get(change, {})}


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 180), marks=pytest.mark.thorough)], ids=str)
def test_properties(seeds):
    plans = 0
    for seed in seeds:
        machine, requirements, options = draw(seed)
        result = outcome(machine, requirements, options, with_advice=True)
        if isinstance(result, Refusal):
            assert say(result.message) and say(result.remedy), seed
            for suggestion in result.suggestions:
                assert not isinstance(outcome(*follow(suggestion, machine, requirements, options)), Refusal), (
                    seed,
                    suggestion,
                )
            continue
        plans += 1
        assert said(result.reasons) and "{" not in said((*result.reasons, *result.warnings)), seed
        check_hard_limits(result, machine, requirements, options)
        again = outcome(machine, requirements, {**options, "installed": after(result, options["installed"])})
        assert (again.pins, again.libs, again.changes, again.remove) == (result.pins, result.libs, [], ()), seed
        for newer in DRIVERS[DRIVERS.index(machine.driver.version) + 1 :: 2]:
            assert not isinstance(outcome(machine._replace(driver=Driver(newer)), requirements, options), Refusal), (
                seed,
                newer,
            )
    assert 3 < plans < len(seeds)
