"""Everything on offer for one request: the index, the legacy page and the user's own links."""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Iterable

from jaxfix.index import legacy, store
from jaxfix.index.model import Index, Release
from jaxfix.index.pages import Link, link_to, links_in_folder
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.request.entries import Entry
from jaxfix.request.settings import Settings, as_url, local_path

if TYPE_CHECKING:
    from jaxfix.index.web import Web


class Offer:
    def __init__(
        self, settings: Settings, entries: Iterable[Entry], fetching: bool, warn: Callable[[str], None]
    ) -> None:
        """`fetching` means that wheels will really be wanted, so only those within reach count."""
        self._warn = warn
        self._offline = "offline" in settings
        self.pages_of: dict[str, str] = {}  # a file's URL -> the page or folder that links to it
        links = list(dict.fromkeys(settings.every("find-links")))
        named = settings.one("legacy-index")
        pasted = [link for link in links if legacy.is_page(link)]
        self.legacy_page = None if (named or "").lower() == "none" else named or next(iter(pasted), legacy.PAGE)
        self.settings = settings
        held = store.cached(settings.sources)
        self._known = held or store.snapshot()
        usable = [link for link in links if link not in pasted]
        self._own, usable = self._read_links(usable, [entry.wheel for entry in entries if entry.wheel])
        # pip must not wait for pages that jaxfix has dealt with, or could not reach.
        self.settings = settings.replacing({"find-links": usable})
        whole_stack = self._own.projects >= {"jax", "jaxlib", "numpy"}
        self.closed = "no-index" in settings or (self._offline and (fetching or whole_stack))
        refreshed = None if self.closed or self._offline else store.current(settings.sources, held, warn)
        self._index = Index() if self.closed else refreshed or self._known
        self._legacy = legacy.bundled() if self.legacy_page else Index()
        self._legacy_read = False
        if self.closed and not (
            self.legacy_page and self._within_reach(self.legacy_page) and self.legacy_page != legacy.PAGE
        ):
            self._legacy = Index()

    @property
    def catalog(self) -> Index:
        return self._index.plus(self._legacy).plus(self._own)

    def _within_reach(self, location: str) -> bool:
        return not self._offline or local_path(as_url(location)) is not None

    def _web(self, patience: float = 10) -> Web:
        from jaxfix.index.web import Web

        return Web(self.settings.sources, patience, budget=120)

    def _read_links(self, locations: list[str], wheels: list[str]) -> tuple[Index, list[str]]:
        found: list[Link] = []
        usable = []
        for location in filter(self._within_reach, locations):
            links = links_in_folder(location)
            links = self._page(location, f"Ignoring -f {location}") if links is None else links
            if links is not None:
                usable.append(location)
                found += (link for link in links if names.in_stack(link.name) or link.name in self._known.projects)
                self.pages_of.update((link.url, as_url(location)) for link in links)
        exact = [link for link in map(link_to, wheels) if link]
        described = self._describe(exact + found)
        for link in exact:
            if not any(file.url == link.url for release in described for file in release.files):
                raise BadInput(f"The wheel {link.url} cannot be used.", "Check the path or URL, and that it is whole.")
        return Index.of(described), usable

    def _page(self, location: str, failure: str) -> list[Link] | None:
        from jaxfix.index.crawl import links_at
        from jaxfix.index.web import Unreachable

        try:
            with self._web(patience=6) as web:
                return links_at(location, web)
        except Unreachable as error:
            self._warn(f"{failure}: cannot read {error}.")
            return None

    def _describe(self, links: list[Link]) -> list[Release]:
        if not links:
            return []
        from jaxfix.index.crawl import releases_from

        skipped: list[str] = []
        with self._web() as web:
            releases = releases_from(links, self._known.plus(legacy.bundled()), web, skipped)
        for problem in skipped[:3]:
            self._warn(f"Ignoring {problem}.")
        return releases

    def read_legacy_page(self) -> bool:
        """Replace the bundled list with what the page holds, the first time. False if that changes nothing."""
        if self._legacy_read or not self.legacy_page:
            return False
        self._legacy_read = True
        page, links = self.legacy_page, None
        if self._within_reach(page):
            links = links_in_folder(page)
            links = self._page(page, "Going on without the +cuda wheels") if links is None else links
        tagged = [link for link in links or () if link.name == "jaxlib" and "+cuda" in link.version]
        self.pages_of.update((link.url, as_url(page)) for link in tagged)
        self._legacy = Index.of(self._describe(tagged))
        if not tagged:
            self.legacy_page = None
        return True

    def drop_legacy(self) -> None:
        self._legacy, self.legacy_page = Index(), None

    def learn(self, name: str, version: str, requires: tuple[str, ...]) -> bool:
        """Take a fetched wheel's own requirements in place of the table's. False if they are known already."""
        release = self.catalog.get(name, version)
        if release is None or release.requires == requires:
            return False
        self._own = self._own.plus(Index.of([release._replace(requires=requires)]))
        return True
