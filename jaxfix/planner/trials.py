"""Small changes to a refused request or its machine, each of which might give a plan."""

from __future__ import annotations

from typing import Iterable, Iterator

from jaxfix.backends.vendor import Advice, Trial
from jaxfix.base.text import counted, dotted
from jaxfix.candidates.inputs import Inputs
from jaxfix.model import names
from jaxfix.model.dating import Cutoff
from jaxfix.model.errors import Change
from jaxfix.model.moves import Move
from jaxfix.model.needs import Distance, Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.planner import dates, relax, user_pins

_SMALLEST_FIRST = (
    *(Change.LIBS, Change.PERSIST, Change.CUDA, Change.LEGACY, Change.DATE, Change.UNPIN),
    *(Change.SEPARATE, Change.TOOLKIT, Change.GPU, Change.GFX_OVERRIDE, Change.PYTHON, Change.ROCM, Change.DRIVER),
    Change.GLIBC,
)
_OLDEST_PYTHON, _NEWEST_PYTHON = 8, 14
_GLIBC_FOR_EVERY_WHEEL = (2, 28)


def smallest_first(inputs: Inputs, target: Target, objection: Objection, vendors: Advice) -> Iterator[Iterable[Trial]]:
    """Groups of alternatives. One from each group is worth suggesting."""
    groups = {
        Change.LIBS: _other_libraries(inputs, target),
        Change.DATE: _later_date(inputs),
        Change.UNPIN: _moved_pins(inputs),
        Change.GLIBC: _newer_glibc(inputs, target),
        **vendors.trials,
    }
    if objection.blames:
        groups[Change.SEPARATE] = _without_neighbour(inputs, objection.blames)
    else:
        groups[Change.PYTHON] = _other_pythons(inputs)
    return (groups[change] for change in sorted(groups, key=_SMALLEST_FIRST.index))


def for_an_impasse(inputs: Inputs, objection: Objection) -> Iterator[Iterable[Trial]]:
    """The same where the trouble has nothing to do with JAX."""
    if objection.why.topic is Topic.DOES_NOT_SETTLE:  # each trial would take as long again
        return
    yield _moved_pins(inputs)
    yield _later_date(inputs)
    if objection.distance > Distance.HAS_WHEEL:
        yield _other_pythons(inputs)


def on_the_cpu(inputs: Inputs) -> Trial:
    return Trial(Change.CPU, "", remark(Topic.WITH_CPU), inputs.asking(inputs.request.on_the_cpu()))


def _other_libraries(inputs: Inputs, target: Target) -> Iterator[Trial]:
    for libs in Libs:
        if target.libs not in (None, libs):
            request = inputs.request._replace(libs=libs)
            yield Trial(Change.LIBS, libs, remark(Topic.WITH_LIBS, libs=libs), inputs.asking(request))


def _later_date(inputs: Inputs) -> Iterator[Trial]:
    later = inputs.request.cutoff.day and dates.earliest(inputs, Cutoff)
    if later:
        yield Trial(Change.DATE, later.day, remark(Topic.WITH_DATE, day=later.day), dates.as_of(inputs, later))


def _moved_pins(inputs: Inputs) -> Iterator[Trial]:
    if inputs.request.relax:
        return
    found = relax.smallest(inputs)
    if found:
        yield _of_moves(found.moves, found.inputs)


def _of_moves(moves: tuple[Move, ...], moved: Inputs) -> Trial:
    change = Change.UNPIN
    if any(move.to is None or "[" in move.name or "+" in move.spec for move in moves):
        change = Change.RELAX
    value = " ".join(sorted(move.name for move in moves))
    return Trial(change, value, remark(Topic.WITH_MOVES, pins=counted(len(moves), "pin"), moves=moves), moved, moves)


def _without_neighbour(inputs: Inputs, neighbour: str) -> Iterator[Trial]:
    alone = user_pins.stack_alone(inputs._replace(environment=inputs.environment.emptied()))
    yield Trial(Change.SEPARATE, neighbour, remark(Topic.WITHOUT_NEIGHBOUR, neighbour=neighbour), alone)


def _other_pythons(inputs: Inputs) -> Iterator[Trial]:
    for python, other in _on_other_pythons(inputs):
        yield Trial(Change.PYTHON, python, remark(Topic.WITH_PYTHON, python=python), other)


def needs_another_python(inputs: Inputs) -> bool:
    """Whether no move of the stack's pins can help here, even with no other package asking anything."""
    alone = user_pins.stack_alone(inputs)
    return next(relax.openings(alone, user_pins.on_the_stack(alone)), None) is None


def other_pythons_with_moved_pins(inputs: Inputs) -> Iterator[Trial]:
    """For pins from the time of a Python that the GPU has outgrown."""
    for python, other in _on_other_pythons(inputs):
        found = relax.smallest(user_pins.stack_alone(other))
        if found:
            text = remark(Topic.WITH_PYTHON_AND_MOVES, python=python, moves=found.moves)
            yield Trial(Change.PYTHON_AND_PINS, python, text, found.inputs, found.moves)


def _on_other_pythons(inputs: Inputs) -> Iterator[tuple[str, Inputs]]:
    """The nearest first, and of two as near, the newer."""
    environment = inputs.environment
    present = environment.platform.python[1]
    minors = set(range(_OLDEST_PYTHON, max(present, _NEWEST_PYTHON) + 1)) - {present}
    # The neighbours come along, or their absence would get the credit.
    neighbours = {name: dist for name, dist in environment.dists.items() if not names.in_stack(name)}
    for minor in sorted(minors, key=lambda minor: (abs(minor - present), -minor)):
        other = environment.emptied()._replace(platform=environment.platform.with_python(minor), dists=neighbours)
        yield f"3.{minor}", inputs._replace(environment=other, is_for_elsewhere=True)


def _newer_glibc(inputs: Inputs, target: Target) -> Iterator[Trial]:
    if target.platform.os != "linux" or target.platform.glibc >= _GLIBC_FOR_EVERY_WHEEL:
        return
    wanted = dotted(_GLIBC_FOR_EVERY_WHEEL)
    machines = tuple(machine._replace(glibc=wanted, musl=False) for machine in inputs.machines)
    platform = inputs.environment.platform._replace(glibc=_GLIBC_FOR_EVERY_WHEEL)
    changed = inputs._replace(machines=machines, environment=inputs.environment._replace(platform=platform))
    text = remark(Topic.WITH_GLIBC, wanted=wanted, present=dotted(target.platform.glibc) or "musl")
    yield Trial(Change.GLIBC, wanted, text, changed)
