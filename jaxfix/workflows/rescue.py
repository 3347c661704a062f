"""Undo a killed install that took away the packages that jaxfix itself imports. Standard library only."""

from __future__ import annotations

import importlib
import os
import sys

from jaxfix.model.progress import Progress
from jaxfix.system import calls
from jaxfix.transaction import journal, lock, rollback

_OWN_DEPENDENCIES = frozenset({"packaging", "resolvelib", "platformdirs"})


def rescue_own_environment(progress: Progress) -> None:
    for site in filter(journal.pending, map(os.path.realpath, sys.path)):
        if _OWN_DEPENDENCIES.isdisjoint(journal.read(site).versions):
            continue
        with lock.held(site, progress):
            if journal.pending(site):  # it may have been running, and have finished while we waited
                progress.warn("An earlier install was cut off. Restoring the environment first.")
                with calls.uninterrupted():
                    rollback.restore(site)
        importlib.invalidate_caches()
