"""Reading versions. The audit has its own code for this, so that it shares no mistake with jaxfix."""

from __future__ import annotations

from typing import Iterable

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version


def numbers(version: str) -> tuple[int, ...]:
    return Version(version).release


def dotted(version: Iterable[int]) -> str:
    return ".".join(str(number) for number in version)


def admits(specifier: str, version: str) -> bool:
    return SpecifierSet(specifier).contains(version, prereleases=True)


def split(requirement: str) -> tuple[str, str]:
    """A requirement's package and its specifier."""
    parsed = Requirement(requirement)
    return parsed.name, str(parsed.specifier)
