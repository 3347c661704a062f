"""Every objection to an option that can be found without resolving its dependencies."""

from __future__ import annotations

from typing import Iterator

from jaxfix.backends import vendor_of
from jaxfix.base.text import Numbers, numbers, public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.compat import limits
from jaxfix.model import names
from jaxfix.model.needs import Need, Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import conflicts
from jaxfix.rules.causes import Cause


def objections(option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
    yield from _missing_wheel(option, finder)
    yield from limits.package_objections(option, finder.demands)
    yield from _unfit_code(option, finder)
    yield from _other_jaxlib(option)
    yield from vendor_of(target.accelerator).objections(option, target, finder)


def _missing_wheel(option: Option, finder: ReleaseFinder) -> Iterator[Objection]:
    for release in option.releases:
        objection = finder.objection_to(release)
        if objection:
            yield objection
            return


def _unfit_code(option: Option, finder: ReleaseFinder) -> Iterator[Objection]:
    """That of the pinned libraries, and the user's own."""
    jax = public(option.jax.version)
    needs = (*(need for dist in finder.pinned for need in finder.patched(dist)), *finder.inputs.needs_of_code)
    broken = [need for need in needs if not names.admits(need.spec, jax)]
    ceilings = [need for need in broken if names.is_below(need.spec, jax)]
    floors = [need for need in broken if need not in ceilings]
    # The strictest goes first, since it is the one that decides which jax is taken.
    for need in (*sorted(ceilings, key=_bound), *sorted(floors, key=_bound, reverse=True)):
        if need.by:
            yield conflicts.broken(need)
        else:
            assert not isinstance(need.why, str)
            yield Objection(need.cause, need.why, hard=False, unseats=True)


def _bound(need: Need) -> Numbers:
    return numbers(need.spec.lstrip("<>="))


def _other_jaxlib(option: Option) -> Iterator[Objection]:
    if not option.paired:
        yield Objection(Cause.VERSION_SKEW, remark(Topic.OTHER_JAXLIB, jaxlib=str(option.jaxlib)), hard=False)
