"""The table of library releases that `tools/measure` ran against real jax releases.

The first line is a JSON header with the format number and the jax releases that were used. Each further line is one
release of a library, oldest first, with the fields of a `Span`:

    NAME [version, date, oldest jax, newest jax, fails up to, fails from]
"""

from __future__ import annotations

import json
import os
from functools import lru_cache
from typing import Iterator, Mapping, Sequence

from jaxfix.base.text import public
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.libraries import JaxLimit, Span
from jaxfix.model.remarks import Topic, remark

FORMAT = 1
PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "measured.txt")
_FAR_FUTURE = "9999"


class Table:
    """Answers which releases of a library work with which jax."""

    def __init__(self, jaxes: Sequence[str], libraries: Mapping[str, Sequence[Span]]) -> None:
        self.jaxes = jaxes
        self.libraries = libraries

    def span(self, dist: Dist) -> Span | None:
        """None for a release that was not measured, or that worked with no jax at all."""
        version = names.version(dist.version)
        return next((span for span in self._working(dist.name) if names.version(span.version) == version), None)

    def speaks_for(self, dist: Dist, jax: str) -> bool:
        """Whether the table says of this pair that it works, or that it does not."""
        span = self.span(dist)
        return span is not None and (span.covers(self._as_measured(jax)) or self.rules_out(dist, jax))

    def rules_out(self, dist: Dist, jax: str) -> bool:
        return any(not names.admits(limit.spec, public(jax)) for limit in self.limits(dist))

    def limits(self, dist: Dist) -> list[JaxLimit]:
        span = self.span(dist)
        if span is None:
            return []
        return [*self._floor(dist.name, span), *self._ceiling(dist.name, span)]

    def limits_of_pin(self, name: str, spec: str, is_complete: bool) -> list[JaxLimit]:
        """What holds whichever release is chosen. Unless the table `is_complete`, there may be newer ones."""
        spans = [span for span in self._working(name) if names.admits(spec, span.version)]
        if not spans:
            return []
        limits = list(self._floor(name, min(spans, key=lambda span: names.version(span.oldest))))
        if is_complete or not names.admits(spec, _FAR_FUTURE):
            limits += self._ceiling(name, max(reversed(spans), key=lambda span: names.version(span.newest)))
        return limits

    def fitting(self, name: str, jax: str, spec: str = "") -> list[Span]:
        """The releases within `spec` that work with this jax, oldest first."""
        jax = self._as_measured(jax)
        return [span for span in self._working(name) if span.covers(jax) and names.admits(spec, span.version)]

    def unfit(self, name: str, jax: str) -> set[str]:
        """The versions that work with some jax, but not with this one."""
        return {span.version for span in self._working(name) if not span.covers(self._as_measured(jax))}

    def only_fitting(self, name: str, jax: str, spec: str = "") -> str:
        """A specifier that leaves the releases which work with this jax. Empty if none within `spec` does."""
        fitting = self.fitting(name, jax)
        if not self.fitting(name, jax, spec):
            return ""
        return ",".join([f">={fitting[0].version}", *self._leaving_only(name, fitting)])

    def none_too_new(self, name: str, jax: str, spec: str = "") -> str:
        """The same where an older jax may yet be chosen, so that older releases must stay on offer."""
        newest = max(names.version(self.jaxes[0]), names.version(public(jax)))
        left = [span for span in self._working(name) if names.version(span.oldest) <= newest]
        if not any(names.admits(spec, span.version) for span in left):
            return ""
        return ",".join(self._leaving_only(name, left))

    def _leaving_only(self, name: str, wanted: Sequence[Span]) -> Iterator[str]:
        """If the newest measured release is wanted, so are those that have come out since."""
        spans = self.libraries[name]
        if wanted[-1] != spans[-1]:
            yield f"<={wanted[-1].version}"
        between = spans[spans.index(wanted[0]) : spans.index(wanted[-1])]
        yield from (f"!={span.version}" for span in between if span not in wanted)

    def _working(self, name: str) -> list[Span]:
        return [span for span in self.libraries.get(name, ()) if span.oldest]

    def _as_measured(self, jax: str) -> str:
        """A jax that came out after the table is taken to be like the last one in it."""
        return min(public(jax), self.jaxes[-1], key=names.version)

    def _floor(self, name: str, span: Span) -> Iterator[JaxLimit]:
        if span.fails_up_to:
            library = Dist(name, span.version)
            why = remark(Topic.MEASURED_FLOOR, library=str(library), jax=span.oldest)
            yield JaxLimit(library, f">{span.fails_up_to}", why, releases=tuple(self.libraries[name]))

    def _ceiling(self, name: str, span: Span) -> Iterator[JaxLimit]:
        if span.fails_from:
            library = Dist(name, span.version)
            why = remark(Topic.MEASURED_CEILING, library=str(library), jax=span.newest)
            yield JaxLimit(library, f"<{span.fails_from}", why, releases=tuple(self.libraries[name]))


def dump(table: Table) -> str:
    lines = [json.dumps({"format": FORMAT, "jax": table.jaxes})]
    for name, spans in sorted(table.libraries.items()):
        for span in spans:
            row = [span.version, span.date, span.oldest, span.newest, span.fails_up_to, span.fails_from]
            lines.append(f"{name} {json.dumps(row)}")
    return "\n".join(lines) + "\n"


def load(text: str) -> Table:
    first, *lines = text.splitlines()
    header = json.loads(first)
    if header["format"] != FORMAT:
        raise ValueError(f"format {header['format']} needs a later jaxfix")
    libraries: dict[str, list[Span]] = {}
    for line in lines:
        name, _, row = line.partition(" ")
        libraries.setdefault(name, []).append(Span(*json.loads(row)))
    return Table(header["jax"], libraries)


@lru_cache(maxsize=None)
def bundled() -> Table:
    with open(PATH, encoding="utf-8") as file:
        return load(file.read())
