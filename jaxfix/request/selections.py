"""The pairs of options that undo each other, such as --no-binary and --only-binary, where the later one wins."""

from __future__ import annotations

from typing import Iterable

from jaxfix.model import names
from jaxfix.model.request import Selection

_SAYING_YES = ("only-binary", "all-releases")


def selection(values: Iterable[str]) -> Selection:
    """What the values of one pair come to, by pip's rules."""
    yes: set[str] = set()
    no: set[str] = set()
    for option, _, text in (value.partition("=") for value in values):
        own, other = (yes, no) if option in _SAYING_YES else (no, yes)
        for word in filter(None, map(str.strip, text.split(","))):
            if word == ":none:":
                own.clear()
            elif word == ":all:":
                own.clear()
                other.clear()
                own.add(word)
            else:
                other.discard(names.normalise(word))
                own.add(names.normalise(word))
    return Selection(frozenset(yes), frozenset(no))


def projects(values: Iterable[str]) -> frozenset[str]:
    """The same for an option that has no opposite."""
    return selection(f"={value}" for value in values).no
