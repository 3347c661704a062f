"""Measure each library after those that it depends on, and gather the rows of the table."""

from __future__ import annotations

import itertools
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Iterator, Mapping, Sequence

from packaging.version import Version

from jaxfix.libraries.measured import Table
from jaxfix.model.libraries import Span
from tools.measure import published, search, spans
from tools.measure.published import Published
from tools.measure.search import Outcome
from tools.measure.trials import MINORS, Bench

SINCE = "2022-10"  # earlier releases predate every jaxlib that is left on the index
# Each library, and those above it that some release of it depends on. Its use is in jaxfix/probes/libraries.py.
LIBRARIES: dict[str, tuple[str, ...]] = {
    "orbax-checkpoint": (),
    "chex": (),
    "jaxtyping": (),
    "optax": ("chex",),
    "equinox": ("jaxtyping",),
    "jmp": (),
    "tensorflow-probability": (),
    "numpyro": (),
    "jaxopt": (),
    "flax": ("chex", "optax", "orbax-checkpoint"),
    "lineax": ("jaxtyping", "equinox"),
    "blackjax": ("chex", "optax", "jaxopt"),
    "distrax": ("chex", "tensorflow-probability"),
    "optimistix": ("jaxtyping", "equinox", "lineax"),
    "dm-haiku": ("jmp", "chex", "optax", "orbax-checkpoint", "flax"),
    "diffrax": ("jaxtyping", "equinox", "lineax", "optimistix"),
    "jraph": (),
    "dm-pix": ("chex",),
    "rlax": ("chex", "tensorflow-probability", "distrax"),
    "clu": ("chex", "optax", "orbax-checkpoint", "flax"),
    "e3nn-jax": (),
}


def measure(bench: Bench, old: Table, workers: int) -> Table:
    """Only what `old` lacks is tried, so an empty table has everything measured."""
    jaxes = _jaxes(bench, old)
    jobs: dict[str, Future[list[Span]]] = {}

    def measure_after_its_dependencies(name: str) -> list[Span]:
        known = {other: jobs[other].result() for other in LIBRARIES[name]}
        return _rows(name, jaxes, bench, known, old)

    with ThreadPoolExecutor(workers) as pool:
        for name in LIBRARIES:
            jobs[name] = pool.submit(measure_after_its_dependencies, name)
    versions = sorted({*old.jaxes, *(jax.version for jax in jaxes)}, key=Version)
    return Table(versions, {name: job.result() for name, job in jobs.items()})


def changes(old: Table, new: Table) -> Iterator[str]:
    added = [jax for jax in new.jaxes if jax not in old.jaxes]
    if added:
        yield f"jax: added {', '.join(added)}"
    for name, rows in new.libraries.items():
        before = {row.version: row for row in old.libraries.get(name, ())}
        differing = [row for row in rows if before.pop(row.version, None) != row]
        for (oldest, newest), run in itertools.groupby(differing, lambda row: (row.oldest, row.newest)):
            jaxes = f"jax {oldest} to {newest}" if oldest else "no jax"
            yield f"{name} {', '.join(row.version for row in run)}: {jaxes}"
        if before:
            yield f"{name}: gone {', '.join(before)}"


def _jaxes(bench: Bench, old: Table) -> list[Published]:
    """Those that can be installed."""
    first = next(jax for jax in published.releases("jax") if jax.version == published.releases("jaxlib")[0].version)
    recent = [jax for jax in published.releases("jax") if jax.date >= first.date]
    return [jax for jax in recent if jax.version in old.jaxes or any(bench.stack(jax.version, n) for n in MINORS)]


def _rows(
    name: str, jaxes: Sequence[Published], bench: Bench, known: Mapping[str, list[Span]], old: Table
) -> list[Span]:
    listed = [release for release in published.releases(name) if release.file.is_wheel]
    releases = [release for release in listed if release.date >= SINCE] or listed[-1:]
    versions = [jax.version for jax in jaxes]

    @lru_cache(maxsize=None)
    def trial(release: int, jax: int) -> Outcome:
        limits = [_limit(other, rows, versions[jax]) for other, rows in known.items()]
        outcome = bench.trial(releases[release], jaxes[jax], limits)
        print(f"  {name} {releases[release].version} with jax {versions[jax]}: {outcome.name.lower()}", flush=True)
        return outcome

    def is_declared(release: int, jax: int) -> bool:
        return bench.minor_for(releases[release], versions[jax]) is not None

    contemporaries = [max(0, sum(jax.date <= release.date for jax in jaxes) - 1) for release in releases]
    grid = search.Grid(len(jaxes), contemporaries, trial, is_declared)
    untried = {position for position, jax in enumerate(versions) if _is_untried(jax, known, old)}
    before = {span.version: span for span in old.libraries.get(name, ())}
    blank = [Span(release.version, release.date, None, None) for release in releases]
    return spans.updated(grid, versions, blank, before, untried)


def _is_untried(jax: str, known: Mapping[str, list[Span]], old: Table) -> bool:
    """A new jax, or one that a dependency has only now come to work with, which may mend the library too."""
    if jax not in old.jaxes:
        return True
    return any(not old.fitting(other, jax) and any(row.covers(jax) for row in rows) for other, rows in known.items())


def _limit(name: str, rows: Sequence[Span], jax: str) -> str:
    """Keep a dependency to the releases that fit. If none does, the trial shows whether the library needs it to."""
    fits = [row.version for row in rows if row.covers(jax)]
    if not fits:
        return name
    everything = [row.version for row in rows]
    between = everything[everything.index(fits[0]) : everything.index(fits[-1])]
    return ",".join([f"{name}>={fits[0]}", f"<={fits[-1]}", *(f"!={each}" for each in between if each not in fits)])
