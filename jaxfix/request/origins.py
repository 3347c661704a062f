"""Gather what several files say of where packages come from."""

from __future__ import annotations

from jaxfix.base import logins
from jaxfix.base.text import excerpt
from jaxfix.model.errors import BadInput
from jaxfix.model.routes import PUBLIC, Routes, Source, Tier
from jaxfix.request import addresses
from jaxfix.request.settings import Settings
from jaxfix.system.urls import as_url

_PLACES = ("index-url", "extra-index-url", "find-links")


class Origins:
    """The routes of one command. What is read first has the say, but two projects may not contradict each other."""

    def __init__(self, settings: Settings) -> None:
        places = (url for name in _PLACES for url in settings.every(name) if logins.removed(url) != url)
        self._with_logins = {logins.removed(url).rstrip("/"): url for url in places}
        self._ignores_projects = "ignore-project-indexes" in settings
        self._routes = self._of_projects = Routes()

    def with_its_login(self, url: str) -> str:
        """A file has no logins, and pip too goes on using those that it has."""
        return self._with_logins.get(url.rstrip("/"), url)

    def add(self, routes: Routes, location: str, is_a_project: bool = True) -> None:
        if is_a_project and self._ignores_projects:
            routes = Routes(tied={name: tier for name, tier in routes.tied.items() if not tier})
        routes = routes.rewritten(lambda source: self._accepted(source, location))
        if is_a_project:
            self._refuse_a_contradiction(routes, location)
            self._of_projects = self._of_projects.plus(routes)
        self._routes = self._routes.plus(routes)

    def routes(self, named: Settings) -> Routes:
        """The request's own index comes before uv's default, and its extra ones count where pip's are turned off."""
        routes = self._routes
        if "index-url" in named:
            routes = routes._replace(default=self._of_projects.default)
        if any(PUBLIC in tier for tier in routes.tiers("")):
            return routes
        return routes.plus(Routes(last=tuple(Source(as_url(url)) for url in named.every("extra-index-url"))))

    def _accepted(self, source: Source, location: str) -> Source:
        if source == PUBLIC:
            return source
        url = addresses.accept(self.with_its_login(source.url))
        addresses.check(url, f"{location}: ")
        logins.remember_index(url)
        return source._replace(url=url)

    def _refuse_a_contradiction(self, routes: Routes, location: str) -> None:
        earlier = self._of_projects
        pairs = [("the default index", earlier.default, routes.default)]
        pairs += ((f"the source of {name}", earlier.tied.get(name), tier) for name, tier in routes.tied.items())
        for subject, one, other in pairs:
            if one is not None and other is not None and _urls(one) != _urls(other):
                raise BadInput(
                    f"{location} and another file of this request disagree on {excerpt(subject)}.",
                    "Install them one at a time, or make them agree.",
                )


def _urls(tier: Tier) -> list[str]:
    return [logins.removed(source.url).rstrip("/") for source in tier]
