"""When to read the page of +cuda wheels. Many firewalls drop the request, so it is put off for as long as possible."""

from __future__ import annotations

from jaxfix.base.text import numbers
from jaxfix.index.catalog import Catalog
from jaxfix.model import names
from jaxfix.model.plan import Pin, Plan
from jaxfix.rules import builds
from jaxfix.workflows.task import Task


def may_read_own(task: Task, found: Catalog) -> bool:
    """A page that the user names may hold more than the bundled list does."""
    return found.has_own_legacy_page and (task.fetching or not found.sources.offline)


def must_be_read(chosen: Plan, task: Task, found: Catalog) -> bool:
    """Whether a plan rests on the bundled list where only the page itself will do."""
    if not found.legacy_page_unread:
        return False
    if may_read_own(task, found):
        return any(_lacks_its_url(pin) or _stands_in_for_a_tag(pin) for pin in chosen.changes)
    return task.fetching and any(map(_lacks_its_url, chosen.changes))


def _lacks_its_url(pin: Pin) -> bool:
    return names.has_cuda_tag(pin.version) and not any(file.url for file in pin.files)


def _stands_in_for_a_tag(pin: Pin) -> bool:
    return names.plugin_major(pin.name) is not None and numbers(pin.version) <= builds.LAST_PREFERRING_LEGACY
