"""Read a project's page on each of the user's indexes, and pages of links."""

from __future__ import annotations

import contextlib
import ipaddress
import os
from functools import cached_property
from urllib.parse import urlsplit

from jaxfix.index import legacy, pages
from jaxfix.index.web import SIMPLE, Fault, Reply, Unreachable, Web
from jaxfix.model import names
from jaxfix.model.links import Link, link_to
from jaxfix.model.options import Sources
from jaxfix.model.platforms import Platform
from jaxfix.pip.programs import default_index_url
from jaxfix.system.files import list_folder
from jaxfix.system.threads import Memo
from jaxfix.system.urls import as_url, local_path

_NO_LISTING = "the page lists no files, and may be a login form or a notice of maintenance"


class Indexes:
    """pip's main index and its extra ones. One that fails raises Unreachable, and never seems to lack a project."""

    def __init__(self, sources: Sources, web: Web) -> None:
        self._sources, self._web = sources, web
        self.platform: Platform | None = None  # once it is known, the wheels for other systems are passed over
        self._have_served: set[str] = set()
        self._denials: dict[str, dict[str, Unreachable]] = {}  # by index and project
        self._default: Memo[None, str | None] = Memo(lambda _: default_index_url())
        self.links_by_index, self._front_pages = Memo(self._read_all), Memo(self._has_front_page)

    @cached_property
    def urls(self) -> list[str]:
        main = self._sources.index_url or self._default(None)
        if main is None:
            raise Unreachable("pip's default index", "pip did not name it; set --index-url", Fault.REFUSED)
        return list(dict.fromkeys(as_url(url).rstrip("/") for url in (main, *self._sources.extra_index_urls)))

    def links(self, name: str) -> list[Link]:
        """Those of the last index come first: of two files with one name, that is the one pip takes."""
        return [link for links in reversed(self.links_by_index(name).values()) for link in links]

    def denial(self, name: str, index: str | None = None) -> Unreachable | None:
        """The answer of an index, or of this one, that has left open whether it has this project."""
        denials = (denied for url, denied in list(self._denials.items()) if index in (None, url))
        return next((denied[name] for denied in denials if name in denied), None)

    def check_that_it_answers(self, index: str, denial: Unreachable | None) -> None:
        """For an index that gave no files for a project. A folder that is not there would seem to lack them all."""
        path = local_path(index)
        if path and not os.path.isdir(path):
            raise Unreachable(index, "there is no such folder", Fault.REFUSED)
        if denial and not self._front_pages((index, denial.status == 403)):
            raise denial

    def check_denials(self) -> None:
        """Object storage says 403 for a project that it lacks. So does an index that has shut this user out.

        Likewise a static site may answer with some other page, and so does an index that is down or wants a login.
        In each pair the first serves something, if only its front page.
        """
        for url, denied in list(self._denials.items()):
            denial = next(iter(denied.values()))
            if url not in self._have_served and not self._front_pages((url, denial.status == 403)):
                raise denial
            self._have_served.add(url)

    def _has_front_page(self, key: tuple[str, bool]) -> bool:
        index, any_page_will_do = key
        try:
            if any_page_will_do:
                self._web.probe(f"{index}/")
                return True
            return pages.lists_projects(self._web.get(f"{index}/", SIMPLE).body)
        except Unreachable:
            return False

    def _read_all(self, name: str) -> dict[str, list[Link]]:
        return {url: self.links_on(url, name) or [] for url in self.urls}

    def links_on(self, index: str, name: str) -> list[Link] | None:
        """None where it has no page for the project."""
        require_secure(index, self._sources)
        url = f"{index}/{name}/"
        try:
            reply = _whole_page(url, SIMPLE, self._web)
        except Unreachable as error:
            if error.status == 403:
                self._denials.setdefault(index, {})[name] = error
            elif error.fault is not Fault.ABSENT:
                raise
            return None
        # The stack's listing is cached, and serves every platform.
        links = _links_in(reply, url, None if names.in_stack(name) else self.platform)
        if not links and pages.is_something_else(reply.body, name):
            self._denials.setdefault(index, {})[name] = Unreachable(url, _NO_LISTING, Fault.REFUSED)
            return None
        self._have_served.add(index)
        return [link for link in links if link.name == name]


def require_secure(url: str, sources: Sources) -> None:
    """As with pip, a page comes over plain HTTP only from this machine or from a trusted host."""
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise Unreachable(url, error, Fault.UNUSABLE) from None
    host = parts.hostname or ""
    spellings = {host, f"[{host}]", parts.netloc.rpartition("@")[2].lower()}
    if (
        parts.scheme == "http"
        and not _is_this_machine(host)
        and spellings.isdisjoint(map(str.lower, sources.trusted_hosts))
    ):
        raise Unreachable(url, f"it is plain HTTP; use HTTPS, or allow it with --trusted-host {host}", Fault.REFUSED)


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def links_at(location: str, web: Web) -> list[Link]:
    """The files in a -f folder or on a page of links, or the one file that the location names."""
    url = as_url(location)
    single = link_to(url)
    if single:
        return [single._replace(is_outside_index=True)]
    path = local_path(url)
    links = _in_folder(path, web) if path and os.path.isdir(path) else _on_page(url, web)
    return [link._replace(is_outside_index=True, page=url) for link in links]


def _in_folder(path: str, web: Web) -> list[Link]:
    """As with pip, the pages in a folder count too."""
    links = []
    for url in (as_url(os.path.join(path, name)) for name in list_folder(path)):
        link = link_to(url)
        if link:
            links.append(link)
        elif url.endswith((".html", ".htm")) and not legacy.is_page(url):
            with contextlib.suppress(Unreachable):  # it may be any stray file
                links += _on_page(url, web)
    return links


def _on_page(url: str, web: Web) -> list[Link]:
    reply = _whole_page(url, "text/html", web)
    links = _links_in(reply, url)
    if not links and pages.is_something_else(reply.body, "index", "listing"):  # as servers head a folder's page
        raise Unreachable(url, _NO_LISTING, Fault.REFUSED)
    return links


def _whole_page(url: str, accept: str, web: Web) -> Reply:
    reply = web.get(url, accept)
    if not reply.is_measured and not pages.is_closed(reply.body):  # such a server can break off without any error
        first, reply = reply, web.get(url, accept)
        is_its_habit = reply.body == first.body and not pages.is_left_open(reply.body)
        if not (reply.is_measured or pages.is_closed(reply.body) or is_its_habit):
            raise Unreachable(url, "the page was cut off", Fault.BUSY)
    return reply


def _links_in(reply: Reply, url: str, platform: Platform | None = None) -> list[Link]:
    try:
        return pages.parse(reply.body, _with_login_of(url, reply.url), platform)
    except ValueError as error:
        raise Unreachable(url, error, Fault.UNUSABLE) from None


def _with_login_of(asked: str, answered: str) -> str:
    """pip needs the login in the links that it fetches, and a redirect may have lost it."""
    if "@" not in asked:
        return answered
    first, last = urlsplit(asked), urlsplit(answered)
    if (first.scheme, first.netloc.rpartition("@")[2]) == (last.scheme, last.netloc):
        return last._replace(netloc=first.netloc).geturl()
    return answered
