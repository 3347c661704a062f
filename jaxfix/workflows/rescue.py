"""Undo a killed install that took away the packages that jaxfix itself imports. Standard library only."""

from __future__ import annotations

import importlib
import os
import sys

from jaxfix.model.errors import JaxfixError
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.transaction import journal, lock, rollback

OWN_DEPENDENCIES = frozenset(
    {"packaging", "resolvelib", "platformdirs", "pyelftools", "poetry-core", "pyyaml", "tomli", "tomlkit"}
    | {"httpx", "httpcore", "h11", "certifi", "idna", "anyio"}
)


def sites_in_need() -> list[str]:
    """The folders on jaxfix's own path in which an unfinished install was replacing what it imports."""
    pending = filter(journal.pending, dict.fromkeys(map(os.path.realpath, sys.path)))
    return [site for site in pending if not OWN_DEPENDENCIES.isdisjoint(journal.read(site).versions)]


def rescue(sites: list[str], progress: Progress) -> None:
    for site in sites:
        with lock.held(site, progress):
            rollback.recover(site, progress)
        importlib.invalidate_caches()


def not_yet_rescued() -> JaxfixError:
    """For a command that may change nothing, and so cannot mend what it needs."""
    return JaxfixError(
        Cause.INTERRUPTED_INSTALL,
        "An install was cut off while it was replacing packages that jaxfix itself needs.",
        "Run `jaxfix install`, without --dry-run. It restores them first.",
    )
