"""Which releases of a project the user's indexes have: as read now, as cached, or as last known."""

from __future__ import annotations

from functools import partial
from typing import AbstractSet, Callable, Collection

from jaxfix.base.text import some_of
from jaxfix.index import grouping
from jaxfix.index.routing import Router
from jaxfix.index.simple import Indexes
from jaxfix.index.store import Store
from jaxfix.index.web import Fault, Unreachable
from jaxfix.model import names
from jaxfix.model.links import Link
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Release
from jaxfix.system import threads


class Listings:
    """Decides when an index is asked, and what stands in for one that fails.

    It is asked about the stack once a day, and about any other project every time, as pip would ask.
    `old_prereleases` names the projects of which those are wanted, and `to_refresh` is --refresh-package.
    """

    def __init__(
        self,
        indexes: Indexes,
        router: Router,
        store: Store,
        read_metadata: Callable[[Link], dict[str, list[str]]],
        progress: Progress,
        fetching: bool,
        old_prereleases: Collection[str],
        to_refresh: AbstractSet[str],
    ) -> None:
        self._indexes, self._store, self._read_metadata, self._progress = indexes, store, read_metadata, progress
        self._router = router
        self._fetching, self._old_prereleases, self._to_refresh = fetching, old_prereleases, to_refresh
        self.from_the_cache: set[str] = set()  # the projects for which reading now might give something else
        self.unread: set[str] = set()  # the projects for which the last known list stands in
        self._trusts_the_cache = True
        self._said: set[object] = set()

    def distrust_the_cache(self) -> None:
        self._trusts_the_cache = False

    @property
    def may_be_stale(self) -> bool:
        return self._trusts_the_cache and bool(self.from_the_cache)

    def last_known(self, name: str) -> list[Release]:
        self.unread.add(name)
        return self._store.last_known(name)

    def of_the_stack(self, name: str) -> list[Release]:
        cached = self._store.cached(name)
        is_trusted = self._trusts_the_cache and self._to_refresh.isdisjoint((name, ":all:"))
        if cached is not None and is_trusted and self._store.is_fresh(name):
            self.from_the_cache.add(name)
            return cached
        try:
            return self.refresh(name)
        except Unreachable as error:
            return self._fall_back(name, error)

    def outside_the_stack(self, name: str) -> tuple[list[Link], list[Release]]:
        """A project's links or else, if jaxfix ships a list of it, its last known releases."""
        try:
            return self._links(name), []
        except Unreachable as error:
            if name not in self._store.bundled.projects:
                raise
            return [], self._fall_back(name, error)

    def refresh(self, name: str) -> list[Release]:
        """Read a project of the stack from the indexes now, and store it if they all answered in full."""
        last_known = self._store.last_known(name)
        known, links = [*self._store.bundled.releases(name), *last_known], self._links(name)
        if not names.is_jax(name) and name not in self._old_prereleases:
            links = grouping.without_old_prereleases(links, known)
        skipped: list[Unreachable] = []
        found = grouping.described(links, known, self._read_metadata, skipped)
        denial = self._indexes.denial(name)
        if skipped:
            problems = some_of(list(map(str, skipped)), 1)
            self.say_once(name, f"The plan may miss a release of {name}: cannot read {problems}.")
        elif denial is None:
            if found:
                self._store.keep(name, found)
        elif last_known and not found:
            self.say_once(name, f"The index refuses to list {name} ({denial}), so that cannot be fetched from it.")
            if not self._fetching:
                return self.last_known(name)
        return found

    def say_once(self, subject: object, text: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            threads.in_foreground(partial(self._progress.note, text))

    def _links(self, name: str) -> list[Link]:
        has_a_stand_in = name in self._store.bundled.projects and not self._router.routes.is_routed(name)
        if self._trusts_the_cache and has_a_stand_in and self._store.is_silent():
            self.from_the_cache.add(name)
            raise Unreachable("the index", "it gave no answer a few minutes ago", Fault.REFUSED)
        links = self._router.links(name)
        self.unread.discard(name)
        return links

    def _fall_back(self, name: str, error: Unreachable) -> list[Release]:
        """A plan can do with the last list. Fetching asks the index itself, and so takes nothing from another."""
        if self._router.routes.is_routed(name):  # that list may be of another index
            raise error
        if error.fault is Fault.SILENT:
            self._store.note_silence()
        self.say_once(Unreachable, f"Could not refresh the wheel index ({error}); planning from an earlier list.")
        return self.last_known(name)
