"""The day on which each release of the stack came out, where the index misleads."""

from __future__ import annotations

from jaxfix.model.releases import Index


def release_days(listing: Index, name: str) -> dict[str, str]:
    """The day of each version. One that the index gives none is at least as late as the versions below it."""
    days, latest = {}, ""
    for release in reversed(listing.releases(name)):
        days[release.version] = release.date
        if not release.date and not any(file.url for file in release.files) and "+" not in release.version:
            days[release.version] = latest
        latest = max(latest, release.date)
    if name == "jaxlib":
        days.update(_uploaded_again(listing))
    return days


def _uploaded_again(listing: Index) -> dict[str, str]:
    """The jaxlibs that left the index and came back after later ones, each with the day of its jax."""
    days, earliest = {}, "9999"
    for jaxlib in listing.releases("jaxlib"):
        jax = listing.get("jax", jaxlib.version)
        if jax and jax.date and jax.date < earliest < jaxlib.date:
            days[jaxlib.version] = jax.date
        earliest = min(earliest, jaxlib.date or earliest)
    return days
