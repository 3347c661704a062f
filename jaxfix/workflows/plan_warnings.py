"""The warnings of a plan that the planner cannot give, since they rest on what was read around it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterable, Iterator

from jaxfix.base.text import some_of
from jaxfix.libraries import measured
from jaxfix.model.options import PipOptions
from jaxfix.model.plan import Plan
from jaxfix.model.remarks import Remark, Topic, remark

if TYPE_CHECKING:
    from jaxfix.libraries.program import Program


def added_to(chosen: Plan, code: Program | None, about_libraries: Iterable[Remark], options: PipOptions) -> Plan:
    guessed = (f"{pin.name}=={pin.version}" for pin in chosen.changes if measured.is_a_guess(pin.files))
    unresolved = (*chosen.unresolved, *guessed)
    warnings = [*chosen.warnings, *_about_the_code(chosen, code)]
    if unresolved:
        warnings.append(remark(Topic.PLANNED_WITHOUT, requirements=some_of(unresolved, 4)))
    warnings += about_libraries
    if not options.warn_conflicts:
        warnings = [warning for warning in warnings if warning.topic is not Topic.BREAKS_PACKAGE]
    return chosen._replace(unresolved=unresolved, warnings=tuple(warnings))


def _about_the_code(chosen: Plan, code: Program | None) -> Iterator[Remark]:
    if code is None:
        if any(move.name == "jax" for move in chosen.relaxed):
            yield remark(Topic.TRY_CODE)
        return
    jax = next((pin for pin in chosen.packages if pin.name == "jax"), None)
    if jax is None or jax.place:  # the code of a jax that is itself being installed from a folder is no program
        return
    from jaxfix.libraries import program_fit  # most plans have no code to read

    yield from program_fit.unread(code)
    for why in program_fit.lacking(code, jax.version):
        yield remark(Topic.CODE_NEEDS_EDITING, release=str(jax), why=why)
