"""A plan with all that a file for other tools needs beside it."""

from __future__ import annotations

from typing import Mapping, NamedTuple, Sequence

from jaxfix.model.links import Link
from jaxfix.model.options import Sources
from jaxfix.model.plan import Plan
from jaxfix.model.request import Entry
from jaxfix.model.routes import Offer


class Lock(NamedTuple):
    """Every package that an empty environment needs, and where each comes from."""

    plan: Plan
    asked: Sequence[Entry]  # the user's requirements, which also hold for other targets
    sources: Sources  # the indexes and -f places that the request names, or that alone have one of its packages
    indexes: Mapping[str, str] | None = None  # by package, for those that only an extra index has; None is unknown
    links: Mapping[str, Sequence[Link]] = {}  # by package, each with its hash; only where those were asked for
    routed: Mapping[str, Offer] = {}  # by package, for those from a source that `sources` does not name

    def with_addresses(self, others: Mapping[str, str]) -> Lock:
        """With other words for some of the indexes and -f places."""
        sources = self.sources
        return self._replace(
            sources=sources._replace(
                index_url=others.get(sources.index_url or "", sources.index_url),
                extra_index_urls=tuple(others.get(url, url) for url in sources.extra_index_urls),
                find_links=tuple(others.get(url, url) for url in sources.find_links),
            )
        )

    @property
    def urls(self) -> list[str]:
        """All that may be written, and may hold a login."""
        places = (pin.place.entry.line or pin.place.entry.text for pin in self.plan.packages if pin.place)
        return [*places, *self.sources.addresses, *(offer.link.url for offer in self.routed.values())]
