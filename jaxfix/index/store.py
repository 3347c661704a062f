"""The bundled snapshot, and the cached copy of the user's own index that supersedes it."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING, Collection, NamedTuple

from jaxfix.base.text import some_of
from jaxfix.index import text_format
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Index
from jaxfix.pip.programs import default_index_url
from jaxfix.system import cache, process

if TYPE_CHECKING:
    from jaxfix.index.crawl import Crawled

SNAPSHOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "snapshot.txt")
_DAY = 24 * 3600
_QUIET_PERIOD = 300  # after an index gave no answer, so that not every command waits for it


class Listing(NamedTuple):
    """The releases of the user's indexes, as well as they are known."""

    releases: Index
    may_be_stale: bool  # reading the indexes now might give something else


class Refreshed(NamedTuple):
    """The result of reading the user's indexes."""

    found: Crawled
    stored: bool
    is_settled: bool  # nothing in it is in doubt, or the last reading gave the same


def snapshot() -> Index:
    with open(SNAPSHOT, "rb") as file:
        return text_format.load(file.read())


def path_of(sources: Sources, part: str = "") -> str:
    """`part` names a listing that is kept apart from the main one."""
    return cache.path_for(f"index-{part}".rstrip("-"), sources.index_url or "", *sources.extra_index_urls)


def cached(sources: Sources) -> Index | None:
    return stored_at(path_of(sources))


def stored_at(path: str) -> Index | None:
    try:
        with open(path, "rb") as file:
            return text_format.load(file.read())
    except (OSError, ValueError, RecursionError):
        return None


def _younger_than(path: str, seconds: float) -> bool:
    try:
        return abs(time.time() - os.path.getmtime(path)) < seconds
    except OSError:
        return False


def is_fresh(sources: Sources, part: str = "") -> bool:
    return not sources.no_cache and _younger_than(path_of(sources, part), _DAY)


def is_silent(sources: Sources) -> bool:
    """Whether the index gave no answer a few minutes ago."""
    return not sources.no_cache and _younger_than(path_of(sources) + ".failed", _QUIET_PERIOD)


def current(sources: Sources, held: Index | None, progress: Progress, old_prereleases: Collection[str] = ()) -> Listing:
    """The cached index, refreshed first if it is a day old. `held` is the cached one."""
    if held and is_fresh(sources):
        return Listing(held, may_be_stale=True)
    if is_silent(sources):
        return Listing(_fallback(held, "it gave no answer a few minutes ago", progress), may_be_stale=True)
    return reread(sources, held, progress, old_prereleases)


def reread(sources: Sources, held: Index | None, progress: Progress, old_prereleases: Collection[str] = ()) -> Listing:
    """Read the indexes now. A failure costs a warning."""
    from jaxfix.index.web import Fault, Unreachable

    try:
        found, _, is_settled = refresh(sources, progress, old_prereleases)
    except Unreachable as error:
        gave_no_answer = error.fault is Fault.SILENT
        if gave_no_answer and not sources.no_cache:
            cache.store(path_of(sources) + ".failed", "")
        return Listing(_fallback(held, str(error), progress), may_be_stale=not gave_no_answer)
    if is_settled:
        return Listing(found.listing, may_be_stale=False)
    held = held or Index()
    vanished = sorted((found.taken_on_trust & held.projects) - found.listing.projects)
    problems = [*map(str, found.skipped), *vanished]
    if problems:
        progress.note(
            f"Part of the wheel index could not be read, so the plan may miss a release: {some_of(problems, 2)}."
        )
    kept = Index.of(release for name in vanished for release in held.releases(name))
    return Listing(found.listing.plus(kept), may_be_stale=True)


def _fallback(held: Index | None, problem: str, progress: Progress) -> Index:
    copy = "cached" if held else "bundled"
    progress.note(f"Could not refresh the wheel index ({problem}); planning from the {copy} copy.")
    return held or snapshot()


def main_index_url(sources: Sources) -> str:
    from jaxfix.index.web import Fault, Unreachable

    url = sources.index_url or default_index_url()
    if url is None:
        raise Unreachable("pip's default index", "pip did not name it; set --index-url", Fault.REFUSED)
    return url


def refresh(sources: Sources, progress: Progress, old_prereleases: Collection[str] = ()) -> Refreshed:
    from jaxfix.index.crawl import crawl
    from jaxfix.index.web import Web

    main_url = process.Background(lambda: main_index_url(sources))  # pip may have to be asked, which is slow
    main_url.start()
    held = cached(sources) or Index()
    known = snapshot().plus(held)
    if not sources.index_url:
        from jaxfix.index import connection

        connection.prepare(sources)
    with Web(sources, progress) as web:
        found = crawl((main_url.result(), *sources.extra_index_urls), known, web, old_prereleases)
    if found.gaps:
        return Refreshed(found, stored=False, is_settled=False)
    # A dead link or a denied project may be how the index is, or a passing fault. Two readings that agree settle it.
    is_in_doubt = bool(found.skipped or found.taken_on_trust)
    is_settled = not is_in_doubt or text_format.dump(found.listing, {}) == text_format.dump(held, {})
    stored = not sources.no_cache and keep(sources, found.listing)
    if stored and not is_settled:
        with contextlib.suppress(OSError):
            os.utime(path_of(sources), (0, 0))  # so that the next command reads the index again
    return Refreshed(found, stored, is_settled)


def keep(sources: Sources, listing: Index) -> bool:
    return cache.store(path_of(sources), text_format.dump(listing, {}))
