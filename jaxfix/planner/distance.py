"""How far a version is from a pin, counted in releases."""

from __future__ import annotations

import bisect
import re
from functools import lru_cache
from typing import Iterable

from jaxfix.base.text import public
from jaxfix.model import names
from jaxfix.model.releases import Release

FURTHEST = 60  # of the releases outside the stack that might fit, each costs a request, so --relax tries so many


def steps_from(spec: str, versions: Iterable[str]) -> dict[str, int]:
    """For each version, how many releases lie between it and the nearest that a specifier admits or names."""
    versions = list(versions)
    ordered = sorted({names.version(public(version)) for version in versions})
    anchors = [version for version in versions if names.admits(spec, version)]
    anchors = anchors or re.findall(r"\d[^,*]*(?<!\.)", spec)
    points = {names.version(public(anchor)) for anchor in anchors}

    def steps(version: str) -> int:
        own = names.version(public(version))
        spans = (sorted((own, point)) for point in points)
        return min(
            (bisect.bisect_left(ordered, high) - bisect.bisect_right(ordered, low) + 1 for low, high in spans),
            default=0,
        )

    return {version: steps(version) for version in versions}


def nearest_first(spec: str, releases: Iterable[Release], offered: Iterable[Release]) -> list[Release]:
    """Sort some of a project's releases. Of two that are as near, the newer comes first."""
    releases = sorted(releases, key=lambda release: names.version(release.version), reverse=True)
    steps = _kept_steps(spec, frozenset(release.version for release in (*offered, *releases)))
    return sorted(releases, key=lambda release: steps[release.version])


_kept_steps = lru_cache(maxsize=None)(steps_from)
