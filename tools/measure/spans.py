"""Bring one library's rows up to date: search for its new releases, and carry the others on to a new jax."""

from __future__ import annotations

from typing import AbstractSet, Mapping, Sequence

from jaxfix.model.libraries import Span
from tools.measure import search
from tools.measure.search import NEWER, OLDER, Grid, Outcome

# For each way: the field for the last jax that works, and the one for the next, if that was seen to fail.
_FIELDS = {OLDER: ("oldest", "fails_up_to"), NEWER: ("newest", "fails_from")}


def updated(
    grid: Grid, jaxes: Sequence[str], blank: Sequence[Span], before: Mapping[str, Span], untried: AbstractSet[int]
) -> list[Span]:
    """A row for each release. `blank` names the releases, and `before` has their earlier rows, by version."""
    rows = [before.get(span.version, span) for span in blank]
    known = [release for release, row in enumerate(rows) if row.oldest]
    fresh = []
    for release, row in enumerate(rows):
        # One that worked with no jax may have come out just before the jax that it needs.
        came_early = not row.oldest and grid.contemporaries[release] + 1 in untried
        if row.version not in before or came_early:
            fresh.append(release)
    for release, row in zip(fresh, _searched(grid, jaxes, fresh, blank)):
        rows[release] = row
    for way, (last, _) in _FIELDS.items():
        for start, jax in enumerate(jaxes):
            stopping = [release for release in known if getattr(before[rows[release].version], last) == jax]
            if stopping and start + way in untried:
                _carry_on(rows, stopping, grid, jaxes, _run_from(start, way, untried), way)
    return rows


def _searched(grid: Grid, jaxes: Sequence[str], releases: Sequence[int], blank: Sequence[Span]) -> list[Span]:
    part = Grid(
        grid.jax_count,
        [grid.contemporaries[release] for release in releases],
        lambda release, jax: grid.trial(releases[release], jax),
        lambda release, jax: grid.is_declared(releases[release], jax),
    )
    rows = []
    for release, oldest, newest in zip(releases, search.edges(part, OLDER), search.edges(part, NEWER)):
        row = blank[release]
        if oldest and newest:
            row = _ending(row, jaxes, oldest.jax, OLDER, oldest.next_fails)
            row = _ending(row, jaxes, newest.jax, NEWER, newest.next_fails)
        rows.append(row)
    return rows


def _run_from(start: int, way: int, untried: AbstractSet[int]) -> list[int]:
    run = [start]
    while run[-1] + way in untried:
        run.append(run[-1] + way)
    return run


def _carry_on(
    rows: list[Span], releases: Sequence[int], grid: Grid, jaxes: Sequence[str], run: Sequence[int], way: int
) -> None:
    """Move one end of some rows along a run of jax releases. They are known to work with the first."""

    def trial(release: int, step: int) -> Outcome:
        if step == 0:
            return Outcome.WORKS
        return grid.trial(releases[release], run[step])

    # A pair that the declared requirements rule out comes back as unresolved, without being run.
    part = Grid(len(run), [0] * len(releases), trial, is_declared=lambda release, step: True)
    for release, edge in zip(releases, search.edges(part, NEWER)):
        failed_before = getattr(rows[release], _FIELDS[way][1])
        row = _ending(rows[release], jaxes, run[edge.jax], way, edge.next_fails)
        is_still_beyond = failed_before not in [jaxes[jax] for jax in run[: edge.jax + 1]]
        if not edge.next_fails and is_still_beyond:
            row = row._replace(**{_FIELDS[way][1]: failed_before})
        rows[release] = row


def _ending(row: Span, jaxes: Sequence[str], jax: int, way: int, next_fails: bool) -> Span:
    last, failing = _FIELDS[way]
    return row._replace(**{last: jaxes[jax], failing: jaxes[jax + way] if next_fails else None})
