"""Get pip's first answer, under bounds that spare most requests a second one."""

from __future__ import annotations

from typing import Sequence

from jaxfix import planner
from jaxfix.base.text import public
from jaxfix.model.plan import PipChoice
from jaxfix.model.request import Entry
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.choose import best_option
from jaxfix.planner.records import Inputs, Option
from jaxfix.workflows import library_bounds, resolving


def ask(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], jax_asked: bool) -> list[PipChoice]:
    alone = neighbours.without_replaced(inputs, for_pip)
    best, newest = best_option(alone), neighbours.newest_option(alone)
    if best is None and jax_asked and inputs.library_limits:
        _refuse_a_clash_of_pins(inputs)
    loose = neighbours.loose_limits(alone, newest, best, jax_asked)
    sets = [loose]
    if newest:
        sets.insert(0, [*loose, *library_bounds.for_jax_up_to(inputs, newest.jax.version)])
    if best and _stays(best, inputs):  # an older library is a smaller change than another jax
        jax = public(best.jax.version)
        sets.insert(0, [*loose, f"jax=={jax}", *library_bounds.for_exact_jax(inputs, jax)])
    pip.progress.step(f"Asking {pip.resolver} what the other packages need")
    return resolving.ask_in_turn(inputs, pip, for_pip, sets)


def _refuse_a_clash_of_pins(inputs: Inputs) -> None:
    """If the request's own pins rule every jax out, no answer of pip's could help."""
    bare = inputs._replace(environment=inputs.environment._replace(dists={}))
    if best_option(bare) is None and best_option(bare._replace(library_limits=())):
        planner.plan(bare)


def _stays(option: Option, inputs: Inputs) -> bool:
    installed, request = inputs.environment.dists.get("jax"), inputs.request
    return installed is not None and installed.version == option.jax.version and not (request.upgrade or request.force)
