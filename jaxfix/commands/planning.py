"""From a session to a plan, for every command that needs one."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Callable, TypeVar

from jaxfix import planner
from jaxfix.base.text import listed, numbers
from jaxfix.commands.session import Session
from jaxfix.index import legacy
from jaxfix.index.offer import Offer
from jaxfix.install.gather import Gathered, Gatherer
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.machine import Machine
from jaxfix.planner.advice import NoPlan
from jaxfix.planner.records import Inputs, Pin
from jaxfix.request.model import Request
from jaxfix.rules import builds

if TYPE_CHECKING:
    from jaxfix.pip.runner import Pip

Result = TypeVar("Result")


class Planning:
    def __init__(
        self,
        session: Session,
        environment: Environment,
        machines: tuple[Machine, ...],
        fetching: bool,
        request: Request | None = None,
    ) -> None:
        self.session, self.environment, self.machines = session, environment, machines
        self.request = request or session.request
        self._fetching = fetching
        self._notes: list[str] = []
        self.offer = Offer(session.settings, self.request.entries, fetching, self._note)

    def _note(self, text: str) -> None:
        self._notes.append(text)
        self.session.console.warn(text)

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings that were shown as they arose."""
        return tuple(self._notes)

    @cached_property
    def pip(self) -> Pip:
        chosen = self.offer.settings
        if chosen.sources.no_cache and any(not entry.ours for entry in self.request.wanted):
            # A cache for this run alone, so that resolving and fetching do not each download a wheel.
            chosen = chosen.replacing({"no-cache-dir": [], "cache-dir": [f"{self.session.scratch()}/pip-cache"]})
        return self.session.pip(chosen)

    def plan(self, always_jax: bool = False) -> Gathered:
        """Plan from the bundled list of +cuda wheels, and again from their page if one is wanted."""
        # A page that the user names may hold more than the list does.
        own_page = self.offer.legacy_page not in (None, legacy.PAGE) and (
            self._fetching or "offline" not in self.offer.settings
        )
        try:
            gathered = self._gather(always_jax)
        except NoPlan:
            if not (own_page and self.offer.read_legacy_page()):
                raise
            return self._gather(always_jax)
        changes = gathered.plan.changes
        wanted = (own_page or self._fetching) and any(map(_is_unlocated, changes))
        if (wanted or (own_page and any(map(_is_stand_in, changes)))) and self.offer.read_legacy_page():
            return self._gather(always_jax)
        return gathered

    def _gather(self, always_jax: bool) -> Gathered:
        request = self.request._replace(legacy=self.offer.legacy_page is not None)
        try:
            asking = (self.offer.settings, lambda: self.pip, self.session.scratch, self.session.console)
            return Gatherer(self._inputs(request), *asking).gather(always_jax)
        except JaxfixError as error:
            if isinstance(error, Refusal) and self.offer.closed:
                error.remedy += " With no index, only -f folders count: fill one with `jaxfix download -d DIR`."
            elif "on offer" in error.message and "refresh" not in error.remedy:
                error.remedy += " If the release is very new, run `jaxfix refresh`."
            if error.exit_code != 1 or self._fetching or not self._may_plan_blind():
                raise
        unread = [entry for entry in request.wanted if not entry.ours]
        unknown = listed(entry.text for entry in unread) or "an extra of jax"
        self._note(f"pip could not say what {unknown} needs, so the plan ignores it.")
        rest = tuple(entry for entry in request.entries if entry not in unread)
        return Gathered(planner.plan(self._inputs(request._replace(entries=rest))))

    def _may_plan_blind(self) -> bool:
        """Offline, or for another machine's Python, pip may fail through no fault of the request."""
        return "offline" in self.offer.settings or not self.environment.executable

    def _inputs(self, request: Request) -> Inputs:
        return Inputs(self.machines, self.environment, request, self.offer.catalog)

    def fetched(
        self, gathered: Gathered, fetch: Callable[[Gathered], Result], always_jax: bool = False
    ) -> tuple[Gathered, Result]:
        """Fetch a plan. If a wheel of the legacy page will not come, plan again without that page."""
        from jaxfix.pip.fetch import FetchFailed

        try:
            return gathered, fetch(gathered)
        except FetchFailed as failure:
            if not self.offer.legacy_page or not any("+cuda" in parcel.version for parcel in failure.parcels):
                raise
            self.offer.drop_legacy()
            try:
                second = self._gather(always_jax)
            except Refusal:
                raise failure from None
            if second.plan.pins == gathered.plan.pins:
                raise
        self._note(
            f"The +cuda wheel could not be fetched, so the plugin of jax {second.plan.pins['jax']} stands in for it."
        )
        return second, fetch(second)


def _is_stand_in(pin: Pin) -> bool:
    return names.plugin_major(pin.name) is not None and numbers(pin.version) <= builds.LAST_PREFERRING_LEGACY


def _is_unlocated(pin: Pin) -> bool:
    return "+cuda" in pin.version and not any(file.url for file in pin.files)
