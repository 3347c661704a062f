"""Call the planner on the bundled index."""

import pytest

from jaxfix.candidates.inputs import Inputs
from jaxfix.index import legacy, store
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.machine import Driver, Gpu, GpuState, Machine, Toolkit
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Request
from jaxfix.model.stack import Libs
from jaxfix.planner import planning as planner
from jaxfix.planner import relax
from jaxfix.request.entries import parse_entry
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

SNAPSHOT = store.bundled()
TAGGED = legacy.bundled()
LISTING = SNAPSHOT.plus(TAGGED)


def box(driver=None, *gpus, **facts):
    described = Machine(glibc="2.35", driver=driver and Driver(driver), gpus=tuple(Gpu(None, cc) for cc in gpus))
    if driver or gpus:
        described = described._replace(gpu_state=GpuState.READY)
    return described._replace(**facts)


def kit(cuda, cudnn, **facts):
    return Toolkit(f"/usr/local/cuda-{cuda}", cuda, cudnn, cuda)._replace(**facts)


def inputs(machines, *requirements, python=12, installed=(), legacy=True, libs=None, **options):
    environment = Environment(Platform((3, python, 99)), {dist.name: dist for dist in installed})
    request = Request(tuple(map(parse_entry, requirements)), libs=libs and Libs(libs), **options)
    if isinstance(machines, Machine):
        machines = [machines]
    if legacy:
        return Inputs(tuple(machines), environment, request, LISTING)
    return Inputs(tuple(machines), environment, request, SNAPSHOT, out_of_reach=TAGGED)


def plan(*arguments, **options):
    return planner.plan(inputs(*arguments, **options))


def refusal(*arguments, **options):
    with pytest.raises(Refusal) as raised:
        plan(*arguments, **options)
    return raised.value


def ways_out(error):
    return {suggestion.change: suggestion.value for suggestion in error.suggestions}


def moves(machine, *requirements, **options):
    found = relax.smallest(inputs(machine, *requirements, **options))
    return found and {move.name: move.to for move in found.moves}


def said(remarks):
    """Reasons or warnings as the user reads them, one to a line."""
    return "\n".join(map(say, remarks))


def after(chosen, installed=()):
    """What is installed once a plan has been carried out."""
    dists = {dist.name: dist for dist in installed if dist.name not in chosen.remove}
    for pin in chosen.changes:
        dists[pin.name] = Dist(pin.name, pin.version, pin.requires)
    return list(dists.values())


def without_advice(given):
    """Plan, and at a dead end raise a bare refusal, which is much quicker."""

    def stop():
        raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, "a dead end", "")

    return planner.plan(given, at_a_dead_end=stop)
