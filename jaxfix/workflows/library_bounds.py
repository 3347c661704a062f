"""What the measured table says of a request before pip is asked: limits on jax, and bounds on the libraries."""

from __future__ import annotations

from typing import Callable, Sequence

from jaxfix.environment import dists
from jaxfix.libraries import measured
from jaxfix.model import names
from jaxfix.model.libraries import JaxLimit
from jaxfix.model.plan import PipChoice
from jaxfix.planner import neighbours
from jaxfix.planner.records import Inputs
from jaxfix.planner.target import platform_of
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES


def users_spec(inputs: Inputs, name: str) -> str:
    """All that the user's requirements and constraints ask of one package."""
    markers = platform_of(inputs).markers()
    wanted = (entry.requirement for entry in inputs.request.entries if entry.name == name and entry.requirement)
    return ",".join(str(each.specifier) for each in wanted if each.specifier and names.applies(each, markers))


def _named(inputs: Inputs) -> list[str]:
    return [entry.name for entry in neighbours.applicable(inputs) if entry.name in KNOWN_LIBRARIES and not entry.direct]


def limits_of_pins(inputs: Inputs, is_complete: Callable[[str], bool]) -> tuple[JaxLimit, ...]:
    """What the named libraries need of jax, whichever of their releases comes to be chosen.

    `is_complete` says whether the table has a library's last release. It may cost a request, so it is asked sparingly.
    """
    table, limits = measured.bundled(), []
    for name in _named(inputs):
        spec = users_spec(inputs, name)
        certain, likely = (table.limits_of_pin(name, spec, complete) for complete in (False, True))
        limits += likely if likely != certain and is_complete(name) else certain
    return tuple(dict.fromkeys(limits))


def for_exact_jax(inputs: Inputs, jax: str, choices: Sequence[PipChoice] = ()) -> list[str]:
    """Constraints that leave each library the releases which work with this jax."""
    table, bounded = measured.bundled(), _in_the_tables_hands(inputs, choices)
    return _constraints({name: table.only_fitting(name, jax, users_spec(inputs, name)) for name in bounded})


def for_jax_up_to(inputs: Inputs, jax: str) -> list[str]:
    """Constraints that hold for this jax and for any older one."""
    table, bounded = measured.bundled(), _in_the_tables_hands(inputs, ())
    return _constraints({name: table.none_too_new(name, jax, users_spec(inputs, name)) for name in bounded})


def _in_the_tables_hands(inputs: Inputs, choices: Sequence[PipChoice]) -> list[str]:
    """The table must not dislodge a release that it never ran, nor one from a path, a URL or conda."""
    table, installed = measured.bundled(), inputs.environment.dists
    present = {**installed, **{choice.dist.name: choice.dist for choice in choices}}
    spared = {entry.name for entry in inputs.request.entries if entry.direct}
    spared.update(choice.dist.name for choice in choices if choice.place)
    for name in table.libraries.keys() & present.keys():
        if table.span(present[name]) is None or (name in installed and dists.is_from_a_place(installed[name])):
            spared.add(name)
    return [name for name in table.libraries if name not in spared]


def of_named(inputs: Inputs, jax: str) -> tuple[str, ...]:
    """The bounds for the named libraries alone. It is all that can be said where pip could not be asked."""
    named = _named(inputs)
    if not named:
        return ()
    return tuple(line for line in for_exact_jax(inputs, jax) if names.required_name(line) in named)


def _constraints(specs: dict[str, str]) -> list[str]:
    return [name + spec for name, spec in specs.items() if spec]
