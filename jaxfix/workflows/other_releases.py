"""The releases to look among, when one release of a library does not fit."""

from __future__ import annotations

from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.model import names
from jaxfix.model.needs import Origin
from jaxfix.model.releases import Index, Release


def admitted(name: str, finder: ReleaseFinder) -> list[Release]:
    """Those that the user allows, and that have a wheel. The newest comes first."""
    specs = frozenset(need.spec for need in finder.demands.on(name) if need.origin is Origin.USER)
    return [each for each in finder.admitted(name, specs) if finder.usable(each) and finder.has_wheel(each)]


def superseded_on(jax: str, listing: Index) -> str:
    """The day on which the next jax came out, or "" if that is not known. jaxlib's dates mislead."""
    later = (release for release in listing.releases("jax") if names.version(release.version) > names.version(jax))
    return min((release.date for release in later if release.date), default="")


def ready_made(name: str, finder: ReleaseFinder) -> list[Release]:
    """Those that need no compiler, whatever the user allows. One with no wheel at all is taken for pure Python."""
    usable = filter(finder.usable, finder.offered(name))
    return [each for each in usable if finder.has_wheel(each) or not any(file.is_wheel for file in each.files)]


def within(name: str, spec: str, finder: ReleaseFinder) -> str | None:
    """A requirement for a bound, which leads the resolver to no release that must be compiled. None if all must."""
    fitting = (release for release in ready_made(name, finder) if names.admits(spec, release.version))
    newest = next(fitting, None)
    if newest is None:
        return None
    return name + spec if names.in_stack(name) or spec.startswith(">") else f"{name}<={newest.version}"
