"""Get pip's first answer, under bounds that spare most requests a second one."""

from __future__ import annotations

from typing import Sequence

from jaxfix import planner
from jaxfix.base.text import public
from jaxfix.compat import extras
from jaxfix.model import names
from jaxfix.model.errors import Refusal
from jaxfix.model.plan import PipChoice
from jaxfix.model.request import Entry
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.advice import NoPlan
from jaxfix.planner.choose import best_option
from jaxfix.planner.records import Inputs, Option
from jaxfix.planner.target import platform_of
from jaxfix.workflows import library_bounds, resolving


def ask(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], jax_asked: bool) -> list[PipChoice]:
    alone = neighbours.without_replaced(inputs, for_pip)
    best, newest = best_option(alone), neighbours.newest_option(alone)
    if best is None and jax_asked:
        _refuse_a_clash_of_pins(inputs, for_pip)
    loose = neighbours.loose_limits(alone, newest, best, jax_asked)
    sets = [loose]
    if newest:
        sets.insert(0, [*loose, *library_bounds.for_jax_up_to(inputs, newest.jax.version)])
    if best and _stays(best, inputs):  # an older library is a smaller change than another jax
        jax = public(best.jax.version)
        sets.insert(0, [*loose, f"jax=={jax}", *library_bounds.for_exact_jax(inputs, jax)])
    pip.progress.step(f"Asking {pip.resolver} what the other packages need")
    return resolving.ask_in_turn(inputs, pip, for_pip, sets)


def _refuse_a_clash_of_pins(inputs: Inputs, for_pip: Sequence[Entry]) -> None:
    """If the request's own pins rule every jax out, no answer of pip's could help, and it may take minutes."""
    stack = {name: dist for name, dist in inputs.environment.dists.items() if names.in_stack(name)}
    bare = inputs._replace(environment=inputs.environment._replace(dists=stack))
    needs = bare.demands(platform_of(bare).markers()).needs
    has_pins = any(need.spec for need in needs) or bool(extras.read(needs).foreign)  # only some releases have those
    may_bring_jax = any(entry.direct for entry in for_pip)
    if best_option(bare) is None and (
        (has_pins and not may_bring_jax) or best_option(bare._replace(library_limits=()))
    ):
        try:
            planner.plan(bare)
        except NoPlan:
            raise
        except Refusal:  # of the machine, which a package that asks for a GPU build may yet lift
            return


def _stays(option: Option, inputs: Inputs) -> bool:
    installed, request = inputs.environment.dists.get("jax"), inputs.request
    return installed is not None and installed.version == option.jax.version and not (request.upgrade or request.force)
