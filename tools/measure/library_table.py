"""Measure each library after those that it depends on, and gather the rows of the table."""

from __future__ import annotations

import pathlib
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Mapping, Sequence

from jaxfix.libraries.measured import Table
from jaxfix.model.libraries import Span
from tools.measure import published, search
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


def measure(work: pathlib.Path, workers: int) -> Table:
    bench = Bench(work)
    has_jaxlib = published.releases("jaxlib")[0].version
    recent = [jax for jax in published.releases("jax") if jax.date >= _date_of_jax(has_jaxlib)]
    jaxes = [jax for jax in recent if any(bench.stack(jax.version, minor) for minor in MINORS)]
    jobs: dict[str, Future[list[Span]]] = {}

    def measure_after_its_dependencies(name: str) -> list[Span]:
        rows = _rows(name, jaxes, bench, {other: jobs[other].result() for other in LIBRARIES[name]})
        print(f"{name}: {len(rows)} releases", flush=True)
        return rows

    with ThreadPoolExecutor(workers) as pool:
        for name in LIBRARIES:
            jobs[name] = pool.submit(measure_after_its_dependencies, name)
    return Table([jax.version for jax in jaxes], {name: job.result() for name, job in jobs.items()})


def _date_of_jax(version: str) -> str:
    return next(jax.date for jax in published.releases("jax") if jax.version == version)


def _rows(name: str, jaxes: Sequence[Published], bench: Bench, known: Mapping[str, list[Span]]) -> list[Span]:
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
    rows = []
    for release, oldest, newest in zip(releases, search.edges(grid, search.OLDER), search.edges(grid, search.NEWER)):
        span = Span(release.version, release.date, None, None)
        if oldest and newest:
            span = span._replace(oldest=versions[oldest.jax], newest=versions[newest.jax])
            if oldest.next_fails:
                span = span._replace(fails_up_to=versions[oldest.jax - 1])
            if newest.next_fails:
                span = span._replace(fails_from=versions[newest.jax + 1])
        rows.append(span)
    return rows


def _limit(name: str, rows: Sequence[Span], jax: str) -> str:
    """Keep a dependency to the releases that fit. If none does, the trial shows whether the library needs it to."""
    fits = [row.version for row in rows if row.covers(jax)]
    if not fits:
        return name
    everything = [row.version for row in rows]
    between = everything[everything.index(fits[0]) : everything.index(fits[-1])]
    return ",".join([f"{name}>={fits[0]}", f"<={fits[-1]}", *(f"!={each}" for each in between if each not in fits)])
