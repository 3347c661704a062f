"""Everything that one request can draw on: the index, the legacy page and the user's own links.

The modules that use the network are imported only when a page must be read, to keep an offline plan quick.
"""

from __future__ import annotations

from functools import reduce
from typing import AbstractSet, Mapping, NamedTuple, Sequence

from jaxfix.base.text import excerpt
from jaxfix.index import accelerators, legacy, store
from jaxfix.index.pages import links_in_folder
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput
from jaxfix.model.links import Link, link_to
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Index, Release
from jaxfix.model.request import Request
from jaxfix.system.urls import as_url, local_path

_WHOLE_STACK = frozenset({"jax", "jaxlib", "numpy"})
# Many firewalls drop requests for JAX's own page, and there is a way on without it.
_LEGACY_TIMEOUT, _LEGACY_RETRIES = 6, 1


class Catalog(NamedTuple):
    """The releases on offer, by where they come from. Learning more gives a new catalog."""

    sources: Sources  # less the -f places that pip need not try: those that jaxfix reads itself, or could not reach
    known: Index  # the cached or bundled index, which spares reading metadata
    indexed: Index = Index()
    tagged: Index = Index()  # the +cuda builds
    linked: Index = Index()  # from -f, and wheels given by path or URL
    may_be_stale: bool = False  # reading the indexes now might give something other than `indexed`
    closed: bool = False  # no index counts, only links
    legacy_page: str | None = None  # None where it is turned off or has failed
    legacy_page_read: bool = False  # otherwise `tagged` is the bundled list, which has no URLs
    pages_of: Mapping[str, str] = {}  # a file's URL -> the page or folder that links to it
    apart: Mapping[Accelerator, Index] = {}  # what the indexes have for ROCm and for TPUs
    unread: frozenset[Accelerator] = frozenset()  # those of them to read before a plan may rest on them
    just_read: frozenset[Accelerator] = frozenset()

    def listing(self) -> Index:
        return reduce(Index.plus, (*self.apart.values(), self.tagged, self.linked), self.indexed)

    @property
    def has_own_legacy_page(self) -> bool:
        return self.legacy_page not in (None, legacy.PAGE)

    @property
    def legacy_page_unread(self) -> bool:
        return self.legacy_page is not None and not self.legacy_page_read

    def without_legacy_page(self) -> Catalog:
        return self._replace(tagged=Index(), legacy_page=None)

    def correcting(self, release: Release) -> Catalog:
        return self._replace(linked=self.linked.plus(Index.of([release])))


def load(sources: Sources, request: Request, fetching: bool, progress: Progress) -> Catalog:
    """`fetching` means that wheels will really be wanted, so that only those within reach count."""
    held = store.cached(sources)
    catalog = Catalog(sources, known=held or store.snapshot(), legacy_page=legacy_page_of(sources))
    catalog = _with_links(catalog, [entry.wheel for entry in request.entries if entry.wheel], progress)
    closed = sources.no_index or (sources.offline and (fetching or catalog.linked.projects >= _WHOLE_STACK))
    if closed:
        page_counts = catalog.has_own_legacy_page and _within_reach(catalog.legacy_page or "", sources)
        catalog = catalog._replace(closed=True)
    else:
        page_counts = catalog.legacy_page is not None
        apart = {kind: accelerators.known(kind, sources) for kind in accelerators.PROJECTS}
        catalog = catalog._replace(indexed=catalog.known, apart=apart)
        if not sources.offline:
            listing = store.current(sources, held, progress, _named_with_prerelease(request))
            catalog = catalog._replace(indexed=listing.releases, may_be_stale=listing.may_be_stale)
            catalog = catalog._replace(unread=frozenset(kind for kind in apart if not store.is_fresh(sources, kind)))
    if page_counts:
        return catalog._replace(tagged=legacy.bundled())
    return catalog


def with_index_reread(catalog: Catalog, request: Request, progress: Progress) -> Catalog:
    sources = catalog.sources
    listing = store.reread(sources, store.cached(sources), progress, _named_with_prerelease(request))
    unread = frozenset(catalog.apart) - catalog.just_read
    return catalog._replace(indexed=listing.releases, may_be_stale=False, unread=unread)


def with_listings_read(
    catalog: Catalog, kinds: AbstractSet[Accelerator], fetching: bool, progress: Progress
) -> Catalog:
    """The catalog with what the indexes have now for these accelerators."""
    apart = dict(catalog.apart)
    if not store.is_silent(catalog.sources):
        for kind in sorted(kinds):
            apart[kind] = accelerators.read(kind, catalog.sources, catalog.indexed, fetching, progress)
    return catalog._replace(apart=apart, unread=catalog.unread - kinds, just_read=catalog.just_read | kinds)


def _named_with_prerelease(request: Request) -> set[str]:
    requirements = filter(None, (entry.requirement for entry in request.entries))
    return {names.normalise(wanted.name) for wanted in requirements if names.names_a_prerelease(str(wanted.specifier))}


def legacy_page_of(sources: Sources) -> str | None:
    """--legacy-index, else the page that old instructions give to -f, else JAX's own."""
    if sources.legacy_index and sources.legacy_index.lower() == "none":
        return None
    return sources.legacy_index or next(filter(legacy.is_page, sources.find_links), legacy.PAGE)


def with_legacy_page_read(catalog: Catalog, progress: Progress) -> Catalog:
    """The catalog with what the page holds in place of the bundled list."""
    page, links = catalog.legacy_page, None
    if page and _within_reach(page, catalog.sources):
        links = _links_at(page, _for_legacy_page(catalog), "Going on without the +cuda wheels", progress)
    tagged = [link for link in links or () if link.name == "jaxlib" and names.has_cuda_tag(link.version)]
    catalog = catalog._replace(legacy_page_read=True)
    if not page or not tagged:
        return catalog.without_legacy_page()
    pages_of = {**catalog.pages_of, **{link.url: as_url(page) for link in tagged}}
    return catalog._replace(tagged=Index.of(_described(tagged, catalog, progress)), pages_of=pages_of)


def _for_legacy_page(catalog: Catalog) -> Sources:
    sources = catalog.sources
    if catalog.has_own_legacy_page:
        return sources
    if sources.retries is None:
        sources = sources._replace(retries=_LEGACY_RETRIES)
    return sources._replace(timeout=sources.timeout or _LEGACY_TIMEOUT)


def _within_reach(location: str, sources: Sources) -> bool:
    return not sources.offline or local_path(as_url(location)) is not None


def _with_links(catalog: Catalog, wheel_urls: Sequence[str], progress: Progress) -> Catalog:
    sources = catalog.sources
    found: list[Link] = []
    readable: list[str] = []
    pages_of: dict[str, str] = {}
    for location in sources.find_links:
        if legacy.is_page(location) or not _within_reach(location, sources):
            continue
        links = _links_at(location, sources, f"Ignoring -f {excerpt(location)}", progress)
        if links is not None:
            readable.append(location)
            found += (link for link in links if _is_planned(link.name, catalog))
            pages_of.update((link.url, as_url(location)) for link in links)
    named = list(filter(None, map(link_to, wheel_urls)))
    releases = _described(named + found, catalog, progress)
    usable_urls = {file.url for release in releases for file in release.files}
    for link in named:
        if link.url not in usable_urls:
            raise BadInput(f"The wheel {link.url} cannot be used.", "Check the path or URL, and that it is whole.")
    sources = sources._replace(find_links=tuple(readable))
    return catalog._replace(sources=sources, linked=Index.of(releases), pages_of=pages_of)


def _is_planned(name: str, catalog: Catalog) -> bool:
    return names.in_stack(name) or name in catalog.known.projects or accelerators.lists(name)


def _links_at(location: str, sources: Sources, consequence: str, progress: Progress) -> list[Link] | None:
    """The files in a folder or on a page. If it cannot be read, warn of the consequence and give None."""
    in_folder = links_in_folder(location)
    if in_folder is not None:
        return in_folder
    from jaxfix.index.crawl import links_at
    from jaxfix.index.web import Unreachable, Web

    try:
        with Web(sources, progress) as web:
            return links_at(location, web)
    except Unreachable as error:
        progress.note(f"{consequence}: cannot read {error}.")
        return None


def _described(links: Sequence[Link], catalog: Catalog, progress: Progress) -> list[Release]:
    if not links:
        return []
    from jaxfix.index.crawl import Skipped, releases_from
    from jaxfix.index.web import Web

    skipped: list[Skipped] = []
    with Web(catalog.sources, progress) as web:
        releases = releases_from(links, catalog.known.plus(legacy.bundled()), web, skipped)
    for problem in skipped[:3]:
        progress.note(f"Ignoring {problem}.")
    return releases
