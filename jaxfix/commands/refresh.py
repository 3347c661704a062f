"""`jaxfix refresh`: update the cached wheel index now."""

from __future__ import annotations

from jaxfix.commands.session import Session
from jaxfix.index import store
from jaxfix.index.offer import Offer
from jaxfix.index.web import Unreachable
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.system import cache


def main(session: Session) -> int:
    session.take_no_arguments()
    session.look_around()
    console, settings = session.console, session.settings
    if "offline" in settings or "no-index" in settings:
        raise BadInput("There is no index to refresh from with --offline or --no-index.", "Leave that option out.")
    console.step("Reading the index")
    try:
        refreshed = store.refresh(settings.sources, patience=30, budget=900)
    except Unreachable as error:
        remedy = "Check pip's index settings (`pip config list`). Planning still works from the copy jaxfix has."
        raise JaxfixError("download-failed", f"Cannot read the index at {error}.", remedy) from None
    warnings = [f"Left out {problem}." for problem in refreshed.skipped[:5]]
    if not refreshed.stored:
        warnings.append(f"The index was not stored: {cache.folder()} cannot be written, or caching is off.")
    offer = Offer(settings.replacing({"find-links": [], "no-index": ["1"]}), (), False, warnings.append)
    offer.read_legacy_page()
    for warning in warnings:
        console.warn(warning)
    listing = refreshed.listing
    newest = next((release.version for release in listing.releases("jax") if not release.yanked), None)
    count, tagged = sum(len(listing.releases(name)) for name in listing.projects), len(offer.catalog.releases("jaxlib"))
    console.say(
        f"{count} releases of {len(listing.projects)} projects, and {tagged} +cuda builds. The newest jax is {newest}."
    )
    console.document({"releases": count, "legacy_builds": tagged, "newest_jax": newest, "warnings": warnings})
    return 0
