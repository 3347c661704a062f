"""Which jax a library fits, going by the names in its code. This is good for a preference, and never for a refusal."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from jaxfix.libraries.jax_names import JaxNames
from jaxfix.libraries.reader import Use
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import Gap, Name
from jaxfix.model.needs import Need, on_jax
from jaxfix.model.remarks import Remark, Topic, remark

# A name that is missed only inside functions may belong to a corner that few programs reach. It is taken to matter
# if this many of the modules that use jax have such a name, or this share of them.
_MANY_MODULES, _LARGE_SHARE = 3, 0.2


class Shortfall(NamedTuple):
    """The names that one jax lacks for one library, all too new or all too old for it."""

    gaps: tuple[Gap, ...]  # the one that is furthest from this jax first
    matters: bool  # ordinary use would run into it

    @property
    def jax_is_too_new(self) -> bool:
        return self.gaps[0].jax_is_too_new

    def why(self, library: Dist) -> Remark:
        return about(self.gaps[0], library)

    def needs(self, library: Dist) -> list[Need]:
        """One for each release that removed something, so that the jax which lacks least wins."""
        if not self.jax_is_too_new:
            return [on_jax(f">={self.gaps[0].first}", self.why(library), hard=False)]
        by_release = {gap.removed_in: gap for gap in reversed(self.gaps)}
        return [on_jax(f"<{gone}", about(gap, library), hard=False) for gone, gap in by_release.items()]


def about(gap: Gap, library: Dist) -> Remark:
    if gap.jax_is_too_new:
        return remark(Topic.NAME_HAS_GONE, library=str(library), name=str(gap.name), jax=gap.last)
    return remark(Topic.NAME_CAME_LATER, library=str(library), name=str(gap.name), jax=gap.first)


def shortfalls(uses: Mapping[str, Sequence[Use]], jax: str, table: JaxNames) -> list[Shortfall]:
    """`uses` has those of each module. There is at most one shortfall for each direction."""
    wanted = {use.name for in_module in uses.values() for use in in_module}
    gaps = {name: gap for name in sorted(wanted) for gap in [table.gap(name, jax)] if gap}
    gone = {name: gap for name, gap in gaps.items() if gap.jax_is_too_new}
    later = {name: gap for name, gap in gaps.items() if not gap.jax_is_too_new}
    found = []
    if gone:
        in_order = sorted(gone.values(), key=lambda gap: names.version(gap.last))
        found.append(Shortfall(tuple(in_order), _matters(gone, uses)))
    if later:
        in_order = sorted(later.values(), key=lambda gap: names.version(gap.first), reverse=True)
        found.append(Shortfall(tuple(in_order), _matters(later, uses)))
    return found


def _matters(missing: Mapping[Name, Gap], uses: Mapping[str, Sequence[Use]]) -> bool:
    if any(use.on_import and use.name in missing for in_module in uses.values() for use in in_module):
        return True
    modules = sum(any(use.name in missing for use in in_module) for in_module in uses.values())
    return modules >= min(_MANY_MODULES, _LARGE_SHARE * len(uses))
