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
from jaxfix.model.libraries import Span
from jaxfix.model.needs import Need, Patch, on_jax
from jaxfix.model.releases import File, Files, Index, Release
from jaxfix.model.remarks import Topic, remark

FORMAT = 1
PATH = os.path.join(os.path.dirname(os.path.abspath(__file__)), "measured.txt")
_NO_FILE = File("unknown-0-py3-none-any.whl")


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
        if span is None:
            return False
        is_ruled_out = any(not names.admits(need.spec, public(jax)) for need in _needs(dist.name, span))
        return is_ruled_out or span.covers(self._as_measured(jax))

    def patches(self) -> list[Patch]:
        """A release that worked with no jax is taken to be like the next one that worked with some."""
        found: list[Patch] = []
        for name, spans in self.libraries.items():
            oldest = None
            for span in spans:
                oldest = oldest or span.version
                if span.oldest:
                    found += (Patch(name, oldest, span.version, need) for need in _needs(name, span))
                    oldest = None
        return found

    def as_releases(self) -> Index:
        """The measured releases, for a plan that can read no index. Nothing else is known of what they need."""

        def load(name: str) -> Iterator[Release]:
            for span in self._working(name):
                needs = () if span.oldest == self.jaxes[0] or span.fails_up_to else (f"jax>={span.oldest}",)
                yield Release(name, span.version, requires=needs, date=span.date, files=Files.of(_NO_FILE))

        return Index(self.libraries, load)

    def fitting(self, name: str, jax: str) -> list[Span]:
        """The releases that work with this jax, oldest first."""
        jax = self._as_measured(jax)
        return [span for span in self._working(name) if span.covers(jax)]

    def unfit(self, name: str, jax: str) -> set[str]:
        """The versions that work with some jax, but not with this one."""
        return {span.version for span in self._working(name) if not span.covers(self._as_measured(jax))}

    def _working(self, name: str) -> list[Span]:
        return [span for span in self.libraries.get(name, ()) if span.oldest]

    def _as_measured(self, jax: str) -> str:
        """A jax that came out after the table is taken to be like the last one in it."""
        return min(public(jax), self.jaxes[-1], key=names.version)


def _needs(name: str, span: Span) -> list[Need]:
    library, needs = f"{name} {span.version}", []
    if span.fails_up_to:
        needs.append(on_jax(f">{span.fails_up_to}", remark(Topic.MEASURED_FLOOR, library=library, jax=span.oldest)))
    if span.fails_from:
        needs.append(on_jax(f"<{span.fails_from}", remark(Topic.MEASURED_CEILING, library=library, jax=span.newest)))
    return needs or [on_jax("")]


def is_a_guess(files: Sequence[File]) -> bool:
    """Whether a release is one of `as_releases`."""
    return tuple(files) == (_NO_FILE,)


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
