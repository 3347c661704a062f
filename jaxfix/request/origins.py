"""Gather what several files say of where packages come from."""

from __future__ import annotations

import enum
import functools

from jaxfix.base import logins
from jaxfix.base.text import excerpt
from jaxfix.model.errors import BadInput
from jaxfix.model.routes import PUBLIC, Routes, Source, Tier
from jaxfix.request import addresses
from jaxfix.request.settings import Settings
from jaxfix.system.urls import as_url

PLACES = ("index-url", "extra-index-url", "find-links")


class Role(enum.Enum):
    """How a file came to be read. In this order, they have the say."""

    UV_VARIABLES = enum.auto()
    NAMED = enum.auto()  # a project of the request
    BROUGHT = enum.auto()  # a lock, or a folder that a project takes a package from
    UV_NEAREST = enum.auto()  # the settings of the project in the working folder
    UV_MACHINE = enum.auto()  # those of the user and of the system


_OF_PROJECTS = (Role.NAMED, Role.BROUGHT, Role.UV_NEAREST)


class Origins:
    """The routes of one command. Two projects that it names may not contradict each other."""

    def __init__(self, settings: Settings) -> None:
        places = (url for name in PLACES for url in settings.every(name) if logins.removed(url) != url)
        self._with_logins = {logins.bare(url): url for url in places}
        self._ignores_projects = "ignore-project-indexes" in settings
        self._by_role = dict.fromkeys(Role, Routes())
        self._is_uvs = True  # False once Poetry or PDM has ranked the indexes, which uv's settings then cannot change

    def with_its_login(self, url: str) -> str:
        """A file has no logins, and pip too goes on using those that it has."""
        return self._with_logins.get(url.rstrip("/"), url)

    def add(self, routes: Routes, location: str, role: Role, is_uvs: bool = True) -> None:
        if role in _OF_PROJECTS and self._ignores_projects:
            routes, is_uvs = Routes(tied={name: tier for name, tier in routes.tied.items() if not tier}), True
        routes = routes.rewritten(lambda source: self._accepted(source, location))
        if role is Role.NAMED:
            self._refuse_a_contradiction(routes, location)
        self._by_role[role] = self._by_role[role].plus(routes)
        self._is_uvs = self._is_uvs and is_uvs

    def main_index(self, named: Settings) -> str | None:
        """uv's default index on this machine is a mirror like pip's, and takes its place."""
        defaults = (self._by_role[role].default for role in (Role.UV_VARIABLES, Role.UV_MACHINE))
        default = next(filter(None, defaults), None)
        if default and not default[0].is_flat and "index-url" not in named:
            return default[0].url
        return None

    def routes(self, named: Settings) -> Routes:
        roles = list(Role) if self._is_uvs else [Role.NAMED, Role.BROUGHT]
        routes = functools.reduce(Routes.plus, (self._by_role[role] for role in roles))
        with_a_default = next((role for role in roles if self._by_role[role].default is not None), None)
        if with_a_default not in _OF_PROJECTS and ("index-url" in named or self.main_index(named)):
            routes = routes._replace(default=None)
        if routes.reaches_the_public_index:  # with which pip's extra indexes are pooled
            return routes
        extra = tuple(Source(as_url(url)) for url in named.every("extra-index-url"))
        return Routes(first=extra).plus(routes) if self._is_uvs else routes.plus(Routes(last=extra))

    def _accepted(self, source: Source, location: str) -> Source:
        if source == PUBLIC:
            return source
        url = addresses.accept(self.with_its_login(source.url))
        addresses.check(url, f"{location}: ")
        logins.remember_index(url)
        return source._replace(url=url)

    def _refuse_a_contradiction(self, routes: Routes, location: str) -> None:
        earlier = self._by_role[Role.NAMED]
        pairs = [("the default index", earlier.default, routes.default)]
        pairs += ((f"the source of {name}", earlier.tied.get(name), tier) for name, tier in routes.tied.items())
        for subject, one, other in pairs:
            if one is not None and other is not None and _urls(one) != _urls(other):
                raise BadInput(
                    f"{location} and another file of this request disagree on {excerpt(subject)}.",
                    "Install them one at a time, or make them agree.",
                )


def _urls(tier: Tier) -> list[str]:
    return [logins.bare(source.url) for source in tier]
