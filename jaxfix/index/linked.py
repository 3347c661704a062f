"""The files outside any index: those of the user's -f places, and the +cuda wheels of JAX's legacy page."""

from __future__ import annotations

from jaxfix.base.text import excerpt
from jaxfix.index import legacy, simple
from jaxfix.index.web import Fault, Unreachable, Web
from jaxfix.model import names
from jaxfix.model.links import Link, link_to
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.system.urls import as_url, local_path

# Many firewalls drop requests for JAX's own page, and there is a way on without it.
_LEGACY_TIMEOUT, _LEGACY_RETRIES = 6, 1


def is_within_reach(location: str, sources: Sources) -> bool:
    return not sources.offline or local_path(as_url(location)) is not None


def find_links(sources: Sources, web: Web, progress: Progress) -> dict[str, list[Link]]:
    """The files of each -f place that there is. As with an index, one that fails raises Unreachable."""
    found = {}
    for location in sources.find_links:
        if legacy.is_page(location) or not is_within_reach(location, sources):
            continue
        try:
            if link_to(location) is None:
                simple.require_secure(as_url(location), sources)
            found[location] = simple.links_at(location, web)
        except Unreachable as error:
            may_be_absent = error.fault is Fault.ABSENT and location not in sources.named_links
            if not may_be_absent and not legacy.is_beside_the_page(location):
                raise
            progress.note(f"Ignoring -f {excerpt(location)}: cannot read {error}.")
    return found


class LegacyPage:
    """The page of +cuda wheels. It is read only when one is to be fetched, and until then a bundled list stands in."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        # --legacy-index, else the page that old instructions give to -f, else JAX's own. None is none at all.
        self.location: str | None = sources.legacy_index or next(
            filter(legacy.is_page, sources.find_links), legacy.PAGE
        )
        if self.location and self.location.lower() == "none":
            self.location = None
        self.links: list[Link] | None = None  # None until it has been read

    @property
    def is_the_users_own(self) -> bool:
        """Such a page may hold more than the bundled list does."""
        return self.location not in (None, legacy.PAGE)

    @property
    def is_unread(self) -> bool:
        return self.location is not None and self.links is None

    def read(self, progress: Progress) -> None:
        self.links = []
        if self.location and is_within_reach(self.location, self._sources):
            try:
                with Web(self._patience(), progress) as web:
                    links = simple.links_at(self.location, web)
                self.links = [link for link in links if link.name == "jaxlib" and names.has_cuda_tag(link.version)]
            except Unreachable as error:
                progress.note(f"Going on without the +cuda wheels: cannot read {error}.")
        if not self.links:
            self.give_up()

    def give_up(self) -> None:
        self.location, self.links = None, []

    def _patience(self) -> Sources:
        sources = self._sources
        if self.is_the_users_own:
            return sources
        if sources.retries is None:
            sources = sources._replace(retries=_LEGACY_RETRIES)
        return sources._replace(timeout=sources.timeout or _LEGACY_TIMEOUT)
