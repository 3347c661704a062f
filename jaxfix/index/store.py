"""The bundled snapshot, and the cached copy of the user's own index that supersedes it."""

from __future__ import annotations

import os
import time
from typing import Callable, NamedTuple

from jaxfix.index import model
from jaxfix.index.model import Index
from jaxfix.request.settings import Sources
from jaxfix.system import cache

SNAPSHOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "snapshot.txt")
_DAY = 24 * 3600
_RETRY_AFTER = 3600


class Refreshed(NamedTuple):
    listing: Index
    skipped: list[str]  # releases whose requirements could not be read
    stored: bool


def snapshot() -> Index:
    with open(SNAPSHOT, "rb") as file:
        return model.load(file.read())


def _path(sources: Sources) -> str:
    return cache.path_for("index", sources.index_url or "", *sources.extra_index_urls)


def cached(sources: Sources) -> Index | None:
    try:
        with open(_path(sources), "rb") as file:
            return model.load(file.read())
    except (OSError, ValueError, RecursionError):
        return None


def _younger_than(path: str, seconds: float) -> bool:
    try:
        return abs(time.time() - os.path.getmtime(path)) < seconds
    except OSError:
        return False


def current(sources: Sources, held: Index | None, warn: Callable[[str], None]) -> Index | None:
    """The cached index, refreshed first if it is a day old."""
    path = _path(sources)
    fresh = (held and _younger_than(path, _DAY)) or _younger_than(path + ".failed", _RETRY_AFTER)
    if fresh and not sources.no_cache:
        return held
    from jaxfix.index.web import Unreachable

    try:
        return refresh(sources, patience=4, budget=20).listing
    except Unreachable as error:
        warn(f"Could not refresh the wheel index ({error}); planning from the {'cached' if held else 'bundled'} copy.")
        if not sources.no_cache:
            cache.store(path + ".failed", "")
        return held


def refresh(sources: Sources, patience: float, budget: float) -> Refreshed:
    from jaxfix.index.crawl import crawl
    from jaxfix.index.web import Web
    from jaxfix.pip.runner import default_index_url

    urls = (sources.index_url or default_index_url(), *sources.extra_index_urls)
    held = cached(sources)
    skipped: list[str] = []
    with Web(sources, patience, budget) as web:
        listing = crawl(urls, snapshot().plus(held) if held else snapshot(), web, skipped)
    return Refreshed(listing, skipped, not sources.no_cache and keep(sources, listing))


def keep(sources: Sources, listing: Index) -> bool:
    return cache.store(_path(sources), model.dump(listing, {}))
