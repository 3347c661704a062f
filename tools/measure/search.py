"""Find the oldest and the newest jax that each release of a library works with, in few trials.

Two things are assumed. A release works with an unbroken run of jax releases. And where two releases of a library stop
at the same jax, those between them stop there too. Everything is counted by position in the sorted lists.
"""

from __future__ import annotations

import enum
from typing import Callable, NamedTuple, Sequence


class Outcome(enum.Enum):
    """What came of one trial."""

    WORKS = enum.auto()
    FAILS = enum.auto()
    UNRESOLVED = enum.auto()  # the declared requirements rule the pair out, so it was not run


class Edge(NamedTuple):
    """The last jax that works, going one way."""

    jax: int
    next_fails: bool  # the one beyond it was run, and failed


class Grid(NamedTuple):
    """One library's releases against jax's."""

    jax_count: int
    contemporaries: Sequence[int]  # for each release, the jax that was newest when it came out
    trial: Callable[[int, int], Outcome]  # of a release and a jax
    is_declared: Callable[[int, int], bool]  # much cheaper than a trial


OLDER, NEWER = -1, 1
_NEARBY = (0, -1, 1, -3, 3)


def edges(grid: Grid, way: int) -> list[Edge | None]:
    """Each release's edge towards OLDER or NEWER jax. None for one that worked with no jax of its time."""
    count = len(grid.contemporaries)
    if not count:
        return []
    found = {release: _edge(grid, release, way, []) for release in {count - 1, 0}}

    def fill(first: int, last: int) -> None:
        if last - first < 2:
            return
        older, newer = found[first], found[last]
        if older and newer and older.jax == newer.jax:
            # A jax too old for the older release is too old for these. One too new for the newer is too new.
            found.update(dict.fromkeys(range(first + 1, last), {OLDER: older, NEWER: newer}[way]))
            return
        middle = (first + last) // 2
        found[middle] = _edge(grid, middle, way, [edge.jax for edge in (older, newer) if edge])
        fill(middle, last)
        fill(first, middle)

    fill(0, count - 1)
    return [found[release] for release in range(count)]


def _edge(grid: Grid, release: int, way: int, hints: Sequence[int]) -> Edge | None:
    def works(jax: int) -> bool:
        return grid.trial(release, jax) is Outcome.WORKS

    declared = [jax for jax in range(grid.jax_count) if grid.is_declared(release, jax)][::way]
    if not declared:
        return None
    home = min(declared, key=lambda jax: abs(jax - grid.contemporaries[release]))
    likely = declared[declared.index(home) :]
    if len(hints) == 2:
        likely = [jax for jax in likely if min(hints) <= jax <= max(hints)]
    start = _last_working(likely, works)
    if start is None:
        start = next((home + step for step in _NEARBY if home + step in declared and works(home + step)), None)
    if start is None:
        return None
    beyond = declared[declared.index(start) + 1 :]
    if beyond and works(beyond[0]):
        start = _last_working(beyond, works)
    following = start + way
    return Edge(start, following in declared and grid.trial(release, following) is Outcome.FAILS)


def _last_working(run: Sequence[int], works: Callable[[int], bool]) -> int | None:
    """Bisect a run that works up to some point. Its far end goes first, since most releases work all the way."""
    if run and works(run[-1]):
        return run[-1]
    good, bad = -1, len(run) - 1
    while bad - good > 1:
        middle = (good + bad) // 2
        if works(run[middle]):
            good = middle
        else:
            bad = middle
    if good < 0:
        return None
    return run[good]
