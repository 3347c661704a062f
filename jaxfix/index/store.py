"""The bundled snapshot, and the cached copy of the user's own index that supersedes it."""

from __future__ import annotations

import os
import time
from typing import Callable, NamedTuple

from jaxfix.index import text_format
from jaxfix.model.options import Sources
from jaxfix.model.releases import Index
from jaxfix.pip.programs import default_index_url
from jaxfix.system import cache

SNAPSHOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "snapshot.txt")
_DAY = 24 * 3600
_RETRY_AFTER = 3600


class Refreshed(NamedTuple):
    """The result of reading the user's indexes."""

    listing: Index
    skipped: list[str]  # releases whose requirements could not be read
    stored: bool


def snapshot() -> Index:
    with open(SNAPSHOT, "rb") as file:
        return text_format.load(file.read())


def _path(sources: Sources) -> str:
    return cache.path_for("index", sources.index_url or "", *sources.extra_index_urls)


def cached(sources: Sources) -> Index | None:
    try:
        with open(_path(sources), "rb") as file:
            return text_format.load(file.read())
    except (OSError, ValueError, RecursionError):
        return None


def _younger_than(path: str, seconds: float) -> bool:
    try:
        return abs(time.time() - os.path.getmtime(path)) < seconds
    except OSError:
        return False


def current(sources: Sources, held: Index | None, warn: Callable[[str], None]) -> Index | None:
    """The cached index, refreshed first if it is a day old. `held` is the cached one."""
    path = _path(sources)
    fresh = (held and _younger_than(path, _DAY)) or _younger_than(path + ".failed", _RETRY_AFTER)
    if fresh and not sources.no_cache:
        return held
    from jaxfix.index.web import Unreachable

    try:
        return refresh(sources, patience=4, budget=20).listing
    except Unreachable as error:
        copy = "cached" if held else "bundled"
        warn(f"Could not refresh the wheel index ({error}); planning from the {copy} copy.")
        if not sources.no_cache:
            cache.store(path + ".failed", "")
        return held


def main_index_url(sources: Sources) -> str:
    from jaxfix.index.web import Unreachable

    url = sources.index_url or default_index_url()
    if url is None:
        raise Unreachable("pip's default index", "pip did not name it; set --index-url")
    return url


def refresh(sources: Sources, patience: float, budget: float) -> Refreshed:
    from jaxfix.index.crawl import crawl
    from jaxfix.index.web import Web

    urls = (main_index_url(sources), *sources.extra_index_urls)
    known = snapshot().plus(cached(sources) or Index())
    skipped: list[str] = []
    with Web(sources, patience, budget) as web:
        listing = crawl(urls, known, web, skipped)
    return Refreshed(listing, skipped, stored=not sources.no_cache and keep(sources, listing))


def keep(sources: Sources, listing: Index) -> bool:
    return cache.store(_path(sources), text_format.dump(listing, {}))
