"""When to read JAX's legacy page of +cuda wheels, and the requirements that it leaves out.

Many firewalls drop the request for the page, so a bundled list stands in until only the page itself will do.
"""

from __future__ import annotations

from jaxfix.base.text import numbers
from jaxfix.index.repository import Repository
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.progress import Progress
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules import builds


def read_page(repository: Repository, progress: Progress) -> None:
    repository.legacy_page.read(progress)
    repository.reread(trusting_the_cache=True)


def about_the_stand_in(chosen: Plan) -> Remark:
    """For a plan that does without a +cuda wheel which could not be fetched."""
    if any(map(names.plugin_major, chosen.pins)):
        return remark(Topic.FELL_BACK_ON_PLUGIN, version=chosen.pins["jax"])
    return remark(Topic.FELL_BACK_ON_JAXLIB, version=chosen.pins["jaxlib"])


class LegacyWheels:
    """Replaces the bundled guesses with facts. Each method says whether it did, and so whether to plan again."""

    def __init__(self, repository: Repository, fetching: bool, progress: Progress) -> None:
        self._repository, self._fetching, self._progress = repository, fetching, progress
        self._checked: set[str] = set()

    def read_the_users_page(self) -> bool:
        """It may hold more than the bundled list does. JAX's own page is frozen."""
        page, offline = self._repository.legacy_page, self._repository.sources.offline
        if not page.is_unread or not page.is_the_users_own or (offline and not self._fetching):
            return False
        read_page(self._repository, self._progress)
        return True

    def read_the_page_for(self, chosen: Plan) -> bool:
        lacks_a_url = any(map(_lacks_a_url, chosen.changes))
        if lacks_a_url and self._fetching and self._repository.legacy_page.is_unread:
            read_page(self._repository, self._progress)
            return True
        return (lacks_a_url or any(map(_stands_in_for_a_tag, chosen.changes))) and self.read_the_users_page()

    def correct_the_requirements(self, chosen: Plan) -> bool:
        """A page gives none, so a tagged jaxlib is listed with those of a table, and libtpu with none."""
        if not self._fetching:
            return False
        for pin in filter(_has_guessed_requirements, chosen.changes):
            if str(pin) not in self._checked:
                self._checked.add(str(pin))
                requires = self._declared_by(pin)
                if requires != pin.requires:
                    self._repository.correct(pin.name, pin.version, requires)
                    return True
        return False

    def _declared_by(self, pin: Pin) -> tuple[str, ...]:
        try:
            link = self._repository.link_to(pin.name, pin.files[0])
            if link is None:
                return pin.requires
            return tuple(self._repository.metadata(link).get("requires-dist", ()))
        except JaxfixError:  # fetching it fails too, and there may be a way round that
            return pin.requires


def _lacks_a_url(pin: Pin) -> bool:
    return names.has_cuda_tag(pin.version) and not pin.place and not any(file.url for file in pin.files)


def _stands_in_for_a_tag(pin: Pin) -> bool:
    return names.plugin_major(pin.name) is not None and numbers(pin.version) <= builds.LAST_PREFERRING_LEGACY


def _has_guessed_requirements(pin: Pin) -> bool:
    return (names.has_cuda_tag(pin.version) or names.is_libtpu(pin.name)) and bool(pin.files) and not pin.place
