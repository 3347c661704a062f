"""Work out, from installed metadata, which packages and extras are in use. pip records neither."""

from __future__ import annotations

import re
from typing import Iterable, Mapping

from packaging.requirements import Requirement

from jaxfix.model import names
from jaxfix.model.environment import Dist

_EXTRA_MARKER = r"""extra *== *["']([^"']+)"""


def active_extras(
    present: Mapping[str, Dist], requested: Iterable[Requirement], markers: Mapping[str, str]
) -> dict[str, set[str]]:
    """The extras in force for each package outside the stack, going by who asks for them."""
    extras: dict[str, set[str]] = {}
    queue = list(requested)
    for dist in present.values():
        if not names.in_stack(dist.name):
            queue += names.active(_lines_naming_extras(dist), markers)
            extras[dist.name] = _evident_extras(dist, present, markers)
    while queue:
        wanted = queue.pop()
        name = names.normalise(wanted.name)
        if name not in extras:
            continue
        spellings = {*wanted.extras, *map(names.normalise, wanted.extras)}
        fresh = spellings - extras[name]
        if fresh:
            extras[name] |= fresh
            queue += names.active(_lines_naming_extras(present[name]), markers, fresh)
    return extras


def _lines_naming_extras(dist: Dist) -> list[str]:
    return [line for line in dist.requires if "[" in line]


def _evident_extras(dist: Dist, present: Mapping[str, Dist], markers: Mapping[str, str]) -> set[str]:
    """An extra such as tensorflow[and-cuda] shows in that all of its NVIDIA wheels are there as it pins them.

    The same goes for torch_xla[tpu] and its libtpu.
    """
    grouped: dict[str, list[str]] = {}
    for line in dist.requires:
        extra = line.startswith(("nvidia", "libtpu")) and re.search(_EXTRA_MARKER, line)
        if extra:
            grouped.setdefault(extra[1], []).append(line)

    def is_met(wanted: Requirement) -> bool:
        there = present.get(names.normalise(wanted.name))
        return there is not None and names.admits(str(wanted.specifier), there.version)

    return {extra for extra, lines in grouped.items() if all(map(is_met, names.active(lines, markers, [extra])))}


def reachable(
    present: Mapping[str, Dist],
    requested: Iterable[Requirement],
    extras: Mapping[str, set[str]],
    markers: Mapping[str, str],
) -> set[str]:
    """The requested packages and all that they require, stopping at the stack."""
    seen: set[str] = set()
    queue = list(requested)
    while queue:
        name = names.normalise(queue.pop().name)
        if name in seen:
            continue
        seen.add(name)
        if name in present and not names.in_stack(name):
            queue += names.active(present[name].requires, markers, extras.get(name, ()))
    return seen


def in_use_by(chosen: Iterable[str], present: Mapping[str, Dist], markers: Mapping[str, str]) -> set[str]:
    """Some packages and all that they require, without extras."""
    found = set(chosen)
    queue = list(found)
    for name in queue:
        if name in present:
            fresh = {names.normalise(wanted.name) for wanted in names.active(present[name].requires, markers)} - found
            found |= fresh
            queue += fresh
    return found


def resting_on(chosen: Iterable[str], present: Mapping[str, Dist], markers: Mapping[str, str]) -> set[str]:
    """Some packages and all that require them, directly or not, with the extras that others ask of them."""
    extras = active_extras(present, (), markers)
    lines: dict[str, list[tuple[str, str]]] = {}
    for dist in present.values():
        for line in dist.requires:
            lines.setdefault(names.required_name(line), []).append((dist.name, line))
    found = set(chosen)
    queue = list(found)
    for name in queue:
        users = ((user, line) for user, line in lines.get(name, ()) if user not in found)
        fresh = {user for user, line in users if names.active([line], markers, extras.get(user, ()))}
        found |= fresh
        queue += fresh
    return found


def with_dependencies(chosen: Iterable[str], present: Mapping[str, Dist]) -> frozenset[str]:
    """Some packages and all that they may require, under any marker."""
    found = set(chosen)
    queue = list(found)
    while queue:
        dist = present.get(queue.pop())
        if dist:
            fresh = set(map(names.required_name, dist.requires)) - found
            found |= fresh
            queue += fresh
    return frozenset(found)


def specs_on(name: str, dependents: Iterable[Dist], markers: Mapping[str, str]) -> list[str]:
    """The bounds that these packages put on another."""
    lines = (line for dist in dependents for line in dist.requires if names.required_name(line) == name)
    return [str(wanted.specifier) for wanted in names.active(lines, markers) if wanted.specifier]
