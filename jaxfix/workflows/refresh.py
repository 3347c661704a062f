"""Update the cached wheel index."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.index import store
from jaxfix.index.repository import Repository
from jaxfix.index.web import Unreachable
from jaxfix.model import names
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import cache, process


class Census(NamedTuple):
    """What the indexes and the legacy page were found to hold."""

    projects: int
    releases: int
    legacy_builds: int
    newest_jax: str | None


def refresh(pip: Pip) -> Census:
    sources, progress = pip.options.sources, pip.progress
    if sources.offline or sources.no_index:
        raise BadInput("There is no index to refresh from with --offline or --no-index.", "Leave that option out.")
    progress.step("Reading the index")
    with Repository(pip, fetching=False) as repository:
        repository.reread(trusting_the_cache=False)
        # ROCm's plugins and libtpu are read only where they have been needed before.
        wanted = [
            name for name in repository.projects if name in store.snapshot().projects or repository.is_cached(name)
        ]
        stack = sorted(filter(names.in_stack, wanted))
        try:
            jaxes = repository.refresh("jax")  # one request first, so that a dead index costs one wait
            listings = process.in_parallel(repository.refresh, stack)
        except Unreachable as error:
            remedy = "Check pip's index settings (`pip config list`). Planning still works from the copy jaxfix has."
            raise JaxfixError(Cause.DOWNLOAD_FAILED, f"Cannot read the index at {error}.", remedy) from None
        repository.check_denials()
        if jaxes and not repository.is_cached("jax"):
            progress.note(f"The index was not stored: {cache.folder()} cannot be written, or caching is off.")
        repository.legacy_page.read(progress)
    return Census(
        projects=sum(map(bool, listings)),
        releases=sum(map(len, listings)),
        legacy_builds=len({link.version for link in repository.legacy_page.links or ()}),
        newest_jax=max((jax.version for jax in jaxes if not jax.yanked), key=names.version, default=None),
    )
