"""Let a cut-off date give way to what the GPU needs, and to nothing else."""

from __future__ import annotations

from functools import partial
from typing import Callable

from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.release_days import release_days
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.dating import Cutoff
from jaxfix.model.request import Entry
from jaxfix.planner import user_pins
from jaxfix.planner.choose import best_option


def for_the_gpu(inputs: Inputs) -> Cutoff:
    """The user's date, unless only the CPU could be served then. NVIDIA's wheels get a later one before jax does."""
    asked = inputs.request.cutoff
    bare = user_pins.stack_alone(inputs._replace(environment=inputs.environment.emptied()))
    bare = user_pins.opened(bare, user_pins.on_the_stack(inputs))._replace(near={})
    on_the_cpu = bare.request.on_the_cpu()
    on_any_cuda = bare.request._replace(cuda=None, entries=(Entry.of("jax[cuda]"),))
    if best_option(bare) or best_option(bare.asking(on_any_cuda)) or not best_option(bare.asking(on_the_cpu)):
        return asked
    return earliest(bare, lambda day: asked._replace(for_nvidia=day)) or earliest(bare, Cutoff) or asked


def earliest(inputs: Inputs, cutoff_on: Callable[[str], Cutoff]) -> Cutoff | None:
    """The first of some later cut-offs that gives a plan."""

    def works(day: str) -> bool:
        return best_option(as_of(inputs, cutoff_on(day))) is not None

    listing = inputs.listing
    projects = {name for name in listing.projects if names.in_stack(name) and not _is_another_vendors(name)}
    projects.update(entry.name for entry in inputs.wanted if not entry.fixed)
    for name in projects:
        listing.in_background(partial(listing.releases, name))
    dates = {date for name in projects for date in release_days(listing, name).values()}
    days = sorted(_day_after(date) for date in dates if date >= inputs.request.cutoff.day)
    if not days or not works(days[-1]):
        return None
    low, high = 0, len(days) - 1
    while low < high:
        middle = (low + high) // 2
        if works(days[middle]):
            high = middle
        else:
            low = middle + 1
    return cutoff_on(days[low])


def _is_another_vendors(name: str) -> bool:
    backend = names.backend_of(name)
    return backend is not None and backend.accelerator is not Accelerator.CUDA


def as_of(inputs: Inputs, cutoff: Cutoff) -> Inputs:
    return inputs.asking(inputs.request._replace(cutoff=cutoff))


def _day_after(day: str) -> str:
    from datetime import date, timedelta  # at the top, it would slow every plan

    try:
        return str(date.fromisoformat(day) + timedelta(days=1))
    except (ValueError, OverflowError):  # an index may say anything
        return day
