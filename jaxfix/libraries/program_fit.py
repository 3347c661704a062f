"""Which jax the user's own code fits, going by its names, and what is left to edit."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import public, some_of
from jaxfix.libraries import jax_names, program
from jaxfix.libraries.program import Place, Program
from jaxfix.model import names
from jaxfix.model.libraries import Gap
from jaxfix.model.needs import Need, on_jax
from jaxfix.model.remarks import Remark, Topic, remark

_PLACES_SHOWN, _FILES_SHOWN = 8, 3


def needs(code: Program) -> tuple[Need, ...]:
    """One preference for each release that took a name away, so that the jax which lacks least wins."""
    table = jax_names.bundled()
    found: dict[str, Need] = {}
    for gap, places in _gaps(code, table.releases[-1]):
        found.setdefault(f"<{gap.removed_in}", on_jax(f"<{gap.removed_in}", _why(gap, places[:1]), hard=False))
    # A name that came late matters only against an older jax, which is then no cure.
    oldest = min((spec[1:] for spec in found), key=names.version, default=None)
    for gap, places in _gaps(code, table.before(oldest)) if oldest else ():
        if not gap.jax_is_too_new:
            found.setdefault(f">={gap.first}", on_jax(f">={gap.first}", _why(gap, places[:1]), hard=False))
    return tuple(found.values())


def lacking(code: Program, jax: str) -> list[Remark]:
    """Each name that this jax lacks, with the lines that use it."""
    return [_why(gap, places) for gap, places in _gaps(code, public(jax))]


def unread(code: Program) -> Iterator[Remark]:
    if code.unparsed:
        yield remark(Topic.CODE_UNPARSED, files=some_of(code.unparsed, _FILES_SHOWN))
    if code.too_large:
        script, notebook = program.MAX_SCRIPT_BYTES // 2**20, program.MAX_NOTEBOOK_BYTES // 2**20
        yield remark(
            Topic.CODE_TOO_LARGE, files=some_of(code.too_large, _FILES_SHOWN), script=script, notebook=notebook
        )
    if code.is_cut_short:
        yield remark(Topic.CODE_CUT_SHORT, size=program.MAX_BYTES // 2**20, paths=f"{program.MAX_PATHS:,}")


def _gaps(code: Program, jax: str) -> list[tuple[Gap, list[Place]]]:
    """Several names may fall into one gap, as all those of a module that has gone do."""
    table = jax_names.bundled()
    found: dict[str, tuple[Gap, list[Place]]] = {}
    for name, places in code.places.items():
        gap = table.gap(name, jax)
        if gap:
            found.setdefault(str(gap.name), (gap, []))[1].extend(places)
    return [(gap, sorted(places)) for gap, places in found.values()]


def where(places: Sequence[Place], limit: int = _PLACES_SHOWN) -> str:
    return some_of(list(dict.fromkeys(map(str, sorted(places)))), limit)


def _why(gap: Gap, places: Sequence[Place]) -> Remark:
    if gap.jax_is_too_new:
        return remark(Topic.CODE_NAME_HAS_GONE, name=str(gap.name), where=where(places), release=f"jax {gap.last}")
    return remark(Topic.CODE_NAME_CAME_LATER, name=str(gap.name), where=where(places), release=f"jax {gap.first}")
