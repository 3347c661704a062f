"""Every objection to an option that can be found without resolving its dependencies."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import Numbers, numbers, public
from jaxfix.compat import limits
from jaxfix.model import names
from jaxfix.model.libraries import JaxLimit
from jaxfix.model.needs import Objection
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.records import Option
from jaxfix.rules.causes import Cause


def objections(option: Option, target: Target, finder: ReleaseFinder) -> Iterator[Objection]:
    yield from _missing_wheel(option, finder)
    yield from limits.package_objections(option, finder.demands)
    yield from _unfit_libraries(option, finder.inputs.library_limits)
    yield from _other_jaxlib(option)
    yield from finder.inputs.vendor_of(target).objections(option, target, finder)


def _missing_wheel(option: Option, finder: ReleaseFinder) -> Iterator[Objection]:
    for release in option.releases:
        objection = finder.objection_to(release)
        if objection:
            yield objection
            return


def _unfit_libraries(option: Option, library_limits: Sequence[JaxLimit]) -> Iterator[Objection]:
    broken = [limit for limit in library_limits if not names.admits(limit.spec, public(option.jax.version))]
    ceilings = [limit for limit in broken if limit.is_ceiling]
    floors = [limit for limit in broken if not limit.is_ceiling]
    # The strictest goes first, since it is the one that decides which jax is taken.
    for limit in (*sorted(ceilings, key=_bound), *sorted(floors, key=_bound, reverse=True)):
        if limit.library:
            yield Objection(Cause.PYTHON_DEP_DRIFT, limit.why, limit.hard, blames=str(limit.library))
        else:
            yield Objection(Cause.PYTHON_DEP_DRIFT, limit.why, hard=False, unseats=True)


def _bound(limit: JaxLimit) -> Numbers:
    return numbers(limit.spec.lstrip("<>="))


def _other_jaxlib(option: Option) -> Iterator[Objection]:
    if not option.paired:
        yield Objection(Cause.VERSION_SKEW, remark(Topic.OTHER_JAXLIB, jaxlib=str(option.jaxlib)), hard=False)
