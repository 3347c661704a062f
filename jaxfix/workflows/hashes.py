"""The user's hashes, and pip's rule that one hash means that nothing comes in without one."""

from __future__ import annotations

from typing import Iterable, Sequence

from jaxfix.base.text import some_of
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.request import Entry


def given_for(name: str, version: str, entries: Iterable[Entry], plan: Plan) -> tuple[str, ...]:
    """The user's hashes for one release. A lock file for several platforms has one line for each version."""
    hashes: list[str] = []
    for entry in entries:
        wanted = entry.requirement
        if not entry.hashes or entry.name != name or wanted is None:
            continue
        # A lock knows nothing of the +cuda build that stands in for its plain jaxlib.
        if names.has_cuda_tag(version) and not names.has_cuda_tag(entry.text) and not entry.line:
            continue
        if names.applies(wanted, plan.target.platform.markers()) and names.admits(str(wanted.specifier), version):
            hashes += entry.hashes
    return tuple(hashes)


def vouches_for_its_place(entry: Entry) -> bool:
    """A hash in a URL counts if the user gave it, and not if a package's metadata did."""
    is_the_users = entry.line is not None or not entry.constraint
    return bool(entry.hashes) or (is_the_users and "sha256=" in entry.text.partition("#")[2])


def _in_need_of_one(plan: Plan) -> list[Pin]:
    return [pin for pin in plan.changes if not (pin.place and vouches_for_its_place(pin.place.entry))]


def lacking(plan: Plan, entries: Sequence[Entry]) -> list[str]:
    """The packages that come in with no hash."""
    return [pin.name for pin in _in_need_of_one(plan) if not given_for(pin.name, pin.version, entries, plan)]


def require(plan: Plan, entries: Sequence[Entry]) -> None:
    """Every package that comes in needs a hash, and an exact version or a URL."""
    unhashed = lacking(plan, entries)
    if unhashed:
        raise BadInput(
            f"Hashes are required, but none is given for {some_of(unhashed)}, which this machine needs.",
            "Write a file for this machine with `jaxfix requirements --generate-hashes`, or add --cpu.",
        )
    pinned = {each.name for each in entries if each.requirement and names.is_exact(str(each.requirement.specifier))}
    loose = [pin.name for pin in _in_need_of_one(plan) if pin.name not in pinned]
    if loose:
        raise BadInput(
            f"Where hashes are required, so are exact versions, and there is none for {some_of(loose)}.",
            "Pin each with ==, or write the file with `jaxfix requirements --generate-hashes`.",
        )
