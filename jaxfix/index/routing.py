"""Read a project from the sources that the routes give it, and from no other."""

from __future__ import annotations

from typing import Iterator
from urllib.parse import urljoin

from jaxfix.base import logins
from jaxfix.index import legacy, simple
from jaxfix.index.simple import Indexes
from jaxfix.index.web import Web
from jaxfix.model import names
from jaxfix.model.links import Link, is_well_formed, link_to
from jaxfix.model.options import Sources
from jaxfix.model.routes import PUBLIC, Offer, Routes, Source, Strategy, Tier
from jaxfix.pip.programs import default_file_host, default_index_url
from jaxfix.system.threads import Memo


def settled(sources: Sources) -> Sources:
    """The public index and its files become PUBLIC, so that a mirror serves them. The legacy page goes to -f."""
    if not sources.routes:
        return sources
    pages = [source.url for source in sources.routes.sources if legacy.is_page(source.url)]
    public = logins.bare(default_index_url() or "")
    # A server may have several repositories, and keeps the files of each beside its pages.
    folders = [f"https://{default_file_host()}/"]
    folders += (urljoin(logins.bare(url), ".") for url in (public, sources.index_url) if url and is_well_formed(url))

    def settle(source: Source) -> Source | None:
        if source.url in pages:
            return None
        url = logins.bare(source.url)
        if url == public or (link_to(source.url) and url.startswith(tuple(folders))):
            return PUBLIC
        return source

    return sources._replace(routes=sources.routes.rewritten(settle), find_links=(*sources.find_links, *pages))


class Router:
    """Asks the tiers of sources in turn. One that fails raises Unreachable, and the next is not asked."""

    def __init__(self, sources: Sources, indexes: Indexes, web: Web) -> None:
        self._sources, self._indexes, self._web = sources, indexes, web
        self.routes: Routes = sources.routes
        self._flat, self._offers = Memo(self._read_flat), Memo(self._read_tier)

    def links(self, name: str) -> list[Link]:
        """Those of the first tier that has the project."""
        return [offer.link for offer in next(self.tiers(name), ())]

    def tiers(self, name: str) -> Iterator[list[Offer]]:
        """What each tier offers that has the project and may serve it. Each is read only when it is reached."""
        for tier in self.routes.tiers(name):
            offers = self._offers((tier, name))
            if offers:
                yield offers
            if offers is not None and self.routes.strategy is not Strategy.FIRST_MATCH:
                return

    def copies_of(self, name: str, filename: str) -> list[Offer]:
        """From the first tier that has such a file."""
        found = ([offer for offer in offers if offer.link.filename == filename] for offers in self.tiers(name))
        return next(filter(None, found), [])

    def is_from_elsewhere(self, name: str, version: str) -> bool:
        """Whether a project is served by sources of its own, and none of them has this release."""
        if not self.routes.is_routed(name):
            return False
        sources = set()
        for offer in (offer for offers in self.tiers(name) for offer in offers):
            if names.version(offer.link.version) == names.version(version):
                return False
            sources.add(offer.source)
        return bool(sources - {PUBLIC})

    def _read_tier(self, key: tuple[Tier, str]) -> list[Offer] | None:
        """None if no source knows the project. One that knows it may list no file."""
        tier, name = key
        answers = {source: self._read(source, name) for source in tier}
        offers: list[Offer] = []
        for source, links in answers.items():
            taken = {offer.link.version for offer in offers}
            offers += (Offer(source, link) for link in links or () if link.version not in taken)
        return None if all(links is None for links in answers.values()) else offers

    def _read(self, source: Source, name: str) -> list[Link] | None:
        if source == PUBLIC:
            return self._indexes.links(name) or None
        if source.is_flat:
            return [link for link in self._flat(source.url) if link.name == name] or None
        index = source.url.rstrip("/")
        links, denial = self._indexes.links_on(index, name), self._indexes.denial(name, index)
        if denial and denial.status == 403 and not source.denies_what_it_lacks:
            raise denial
        if links is None and self.routes.tiers(name) != [(source,)]:  # before the name goes to another
            self._indexes.check_that_it_answers(index, denial)
        return links

    def _read_flat(self, url: str) -> list[Link]:
        simple.require_secure(url, self._sources)
        return [link._replace(is_outside_index=False, page=None) for link in simple.links_at(url, self._web)]
