"""Write a plan as the lines for a uv project's pyproject.toml.

uv locks for every platform at once, so each pin has a marker. The pins are constraints, which `uv lock -U` keeps.
"""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base import logins
from jaxfix.export import pinfile, toml
from jaxfix.export.pinfile import PinFile
from jaxfix.model import names
from jaxfix.model.plan import Plan
from jaxfix.model.request import Entry


def render(contents: PinFile, header: Sequence[str]) -> str:
    pinfile.refuse_ambiguous_urls(pinfile.given_texts(contents))
    plan, marker = contents.plan, toml.marker_for(contents.plan.target.platform)
    # No extra of jax is relied on: the plugin and NVIDIA's wheels are named one by one.
    own = [f"{pin.name}; {marker}" for pin in plan.changes if pin.name != "jax" and names.in_stack(pin.name)]
    own += (f"{requirement}; {marker}" for requirement in plan.unpinned)
    pins = [*(f"{pin.name}=={pin.version}" for pin in plan.changes), *plan.library_pins]
    pins += (entry.text for entry in contents.carried if _is_a_locked_release(entry))
    lines = toml.comments([*header, "Merge these into the tables of the same names, in place of other pins of JAX."])
    lines += toml.comments(pinfile.remarks(plan))
    lines += ["", "[project]", *toml.array("dependencies", [*_limits(contents), *_carried(contents), *own])]
    lines += [
        "",
        "[tool.uv]",
        *toml.array("constraint-dependencies", [f"{pin}; {marker}" for pin in dict.fromkeys(pins)]),
    ]
    if contents.find_links:
        lines += toml.array("find-links", [logins.removed(contents.find_links)])
    return "\n".join(lines) + "\n"


def _limits(contents: PinFile) -> Iterator[str]:
    """jax, and the user's bounds on the packages that every platform has."""
    bounded = []
    for entry in contents.limits:
        wanted, is_everywhere = entry.requirement, entry.name in ("jax", "jaxlib", *names.NUMERIC)
        if wanted and wanted.specifier and is_everywhere and not entry.wheel and not names.has_cuda_tag(entry.text):
            bounded.append(entry.name)
            line = f"{entry.name}{wanted.specifier}"
            yield f"{line}; {wanted.marker}".replace('"', "'") if wanted.marker else line
    if "jax" not in bounded:
        yield "jax"


def _is_a_locked_release(entry: Entry) -> bool:
    """A lock was read for one target, so its versions may not exist for the others."""
    return entry.locked and not entry.direct


def _carried(contents: PinFile) -> Iterator[str]:
    for entry in contents.carried:
        if entry.requirement and not _is_a_locked_release(entry):
            yield logins.removed(entry.text).replace('"', "'")
    yield from _from_places(contents.plan, {entry.name for entry in contents.carried})


def _from_places(plan: Plan, named: set[str]) -> Iterator[str]:
    """A project in the working folder is the one that these lines are for."""
    for choice in plan.others:
        if choice.place and choice.requested and choice.dist.name not in named and not pinfile.is_at(choice.url, "."):
            extras = f"[{','.join(choice.extras)}]".replace("[]", "")
            yield f"{choice.dist.name}{extras} @ {logins.removed(choice.place)}"
