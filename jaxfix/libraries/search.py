"""Find the newest release of a library that fits, in few trials."""

from __future__ import annotations

import enum
from functools import lru_cache
from typing import Callable, Sequence

from jaxfix.model.releases import Release

_TRIES_PAST_THE_EDGE = 2


class Fit(enum.Enum):
    """What a trial says of one release of a library."""

    FITS = enum.auto()
    TOO_NEW = enum.auto()
    TOO_OLD = enum.auto()


def newest_fitting(releases: Sequence[Release], trial: Callable[[Release], Fit], as_of: str = "") -> Release | None:
    """`releases` come newest first. `as_of` is a date at which things probably fitted, and only says where to begin."""

    @lru_cache(maxsize=None)
    def fit(position: int) -> Fit:
        return trial(releases[position])

    dated = (position for position, release in enumerate(releases) if release.date and release.date <= as_of)
    too_new, other, stride = -1, next(dated, 0), 1
    # Stride back, and do not halve the whole list: the first releases of a project fit anything or nothing.
    while other < len(releases) and fit(other) is Fit.TOO_NEW:
        too_new, stride = other, stride * 2
        other = max(other + 1, min(other + stride, len(releases) - 1))
    while other - too_new > 1:
        middle = (too_new + other) // 2
        if fit(middle) is Fit.TOO_NEW:
            too_new = middle
        else:
            other = middle
    nearby = range(other, min(other + 1 + _TRIES_PAST_THE_EDGE, len(releases)))
    return next((releases[position] for position in nearby if fit(position) is Fit.FITS), None)
