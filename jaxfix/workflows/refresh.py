"""Update the cached wheel index."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.index import accelerators, catalog, store
from jaxfix.index.catalog import Catalog
from jaxfix.index.web import Unreachable
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.system import cache

_MAX_SKIPPED_SHOWN = 5


class Census(NamedTuple):
    """What the indexes and the legacy page were found to hold."""

    projects: int
    releases: int
    legacy_builds: int
    newest_jax: str | None


def refresh(sources: Sources, progress: Progress) -> Census:
    if sources.offline or sources.no_index:
        raise BadInput("There is no index to refresh from with --offline or --no-index.", "Leave that option out.")
    progress.step("Reading the index")
    try:
        found, stored, _ = store.refresh(sources, progress)
    except Unreachable as error:
        remedy = "Check pip's index settings (`pip config list`). Planning still works from the copy jaxfix has."
        raise JaxfixError(Cause.DOWNLOAD_FAILED, f"Cannot read the index at {error}.", remedy) from None
    listing = found.listing
    for problem in found.skipped[:_MAX_SKIPPED_SHOWN]:
        progress.note(f"Left out {problem}.")
    if found.gaps:
        progress.note("The index was not stored, since part of it could not be read. Run this again later.")
    elif not stored:
        progress.note(f"The index was not stored: {cache.folder()} cannot be written, or caching is off.")
    for kind in accelerators.PROJECTS:
        if accelerators.is_cached(kind, sources):  # the others have never been needed here
            accelerators.read(kind, sources, listing, fetching=False, progress=progress)
    unread = Catalog(sources, known=listing, legacy_page=catalog.legacy_page_of(sources))
    tagged = catalog.with_legacy_page_read(unread, progress).tagged
    return Census(
        projects=len(listing.projects),
        releases=sum(len(listing.releases(name)) for name in listing.projects),
        legacy_builds=len(tagged.releases("jaxlib")),
        newest_jax=next((release.version for release in listing.releases("jax") if not release.yanked), None),
    )
