"""Sort a library's releases by whether their patches admit a jax."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Need
from jaxfix.model.releases import Release


class Sorted(NamedTuple):
    """Releases that may work with a jax, and those that are known not to."""

    fitting: list[Release]
    unfit: list[Release]


def misfits(library: Release | Dist, jax: str, finder: ReleaseFinder) -> list[Need]:
    """Its patches that this jax breaks."""
    return [need for need in finder.patched(library) if not names.admits(need.spec, public(jax))]


def sort_out(newest_first: Sequence[Release], jax: str, finder: ReleaseFinder) -> Sorted:
    """Below a release that this jax is too new for, one of which nothing is known is no better, and is left out."""
    found, is_outgrown = Sorted([], []), False
    for release in newest_first:
        broken = misfits(release, jax, finder)
        if broken:
            found.unfit.append(release)
            is_outgrown = is_outgrown or any(names.is_below(need.spec, public(jax)) for need in broken)
        elif not is_outgrown or finder.patched(release):
            found.fitting.append(release)
    return found
