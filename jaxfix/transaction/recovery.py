"""Decide whether an install that was killed can still be undone without harm."""

from __future__ import annotations

from typing import Iterator

from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.rules.causes import Cause
from jaxfix.transaction import journal, tree
from jaxfix.transaction.journal import Journal


def refuse_if_superseded(environment: Environment) -> None:
    """Going back is wrong once the user has mended a killed install by hand and built on the result."""
    site = environment.layout.purelib
    sign = next(_signs_of_later_work(environment, journal.read(site)), None)
    if sign:
        raise JaxfixError(
            Cause.INTERRUPTED_INSTALL,
            f"An install was cut off here, and since then {sign}. Restoring would undo that.",
            f"To keep the environment as it is now, delete {journal.folder(site)}. "
            "To go back to how it was before that install, add --allow interrupted-install.",
        )


def _signs_of_later_work(environment: Environment, record: Journal) -> Iterator[str]:
    earlier = tree.versions_in(record.before)
    markers = environment.platform.markers()
    before = set(record.before)
    for dist in environment.dists.values():
        if dist.inherited or dist.entry in before:
            continue
        if dist.name in record.versions:
            if _is_neither_old_nor_new(dist, record.versions[dist.name], earlier.get(dist.name)):
                yield f"{dist} was installed"
        else:
            for wanted in names.active(dist.requires, markers):
                name = names.normalise(wanted.name)
                earlier_would_do = name in earlier and names.admits(str(wanted.specifier), earlier[name])
                if name in record.versions and not earlier_would_do:
                    yield f"{dist} was installed, and needs the new {name}"


def _is_neither_old_nor_new(dist: Dist, planned: str, earlier: str | None) -> bool:
    if not planned:  # it was to be removed or built, so no version of it is a surprise
        return False
    if dist.pointer:  # no wheel leaves an egg or an egg-link
        return True
    return names.version(dist.version) not in (names.version(planned), names.version(earlier or planned))
