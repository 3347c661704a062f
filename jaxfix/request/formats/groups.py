"""--group: a dependency group of a pyproject.toml (PEP 735), or one that a pylock.toml holds."""

from __future__ import annotations

import os
from typing import Iterator, Mapping

from jaxfix.base.text import excerpt, some_of
from jaxfix.model import names
from jaxfix.request.formats import pylock, pyproject
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.system.files import MAX_DEPTH


def read(document: Table, name: str, contents: Contents) -> None:
    if "lock-version" in document:
        known = [*document.texts("dependency-groups"), *document.texts("default-groups")]
        _require(name, dict.fromkeys(map(names.normalise, known)))
        contents.is_a_lock = True
        pylock.read(document, contents, [name])
        return
    groups = _Groups(document.table("dependency-groups"))
    lines = dict.fromkeys(groups.lines(name))
    pyproject.read_settings(document, contents)
    places = pyproject.read_ties(document, contents, groups=list(groups.done))
    own_name = names.normalise(document.table("project").text("name"))
    if own_name in map(names.required_name, lines):  # as with uv, and no stranger's package of that name
        places[own_name] = Table({"path": os.curdir, "editable": True})
    pyproject.add_from_their_places(lines, places, contents)


def _require(name: str, known: Mapping[str, object]) -> None:
    if not known:
        raise Malformed("it has no dependency groups", "Name another file, as in --group PATH/pyproject.toml:NAME.")
    if names.normalise(name) not in known:
        raise Malformed(f"it has no group {excerpt(name)!r}", f"It has {some_of(list(known), 8)}.")


class _Groups:
    """The table [dependency-groups]. As the standard asks, only the groups that are used have to be well formed."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._keys: dict[str, str] = {}
        self.done: set[str] = set()
        for key in table:
            earlier = self._keys.setdefault(names.normalise(key), key)
            if earlier != key:
                raise Malformed(f"{excerpt(earlier)!r} and {excerpt(key)!r} name the same group", "Rename one.")

    def lines(self, name: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
        _require(name, self._keys)
        key = self._keys[names.normalise(name)]
        if key in parents:
            chain = " -> ".join((*parents[parents.index(key) :], key))
            raise Malformed(f"its groups include each other: {excerpt(chain)}", "Remove one include-group.")
        if len(parents) >= MAX_DEPTH:
            raise Malformed(f"its groups are nested past the limit of {MAX_DEPTH} levels", "Merge some of them.")
        if key in self.done:
            return
        for item in self._table.items(key, str, dict):
            if isinstance(item, str):
                yield item
            elif list(item) == ["include-group"]:
                yield from self.lines(item.text("include-group"), (*parents, key))
            else:
                raise Malformed(
                    f"the group {excerpt(key)!r} holds a table that is no include",
                    'Write each item as a requirement, or as {include-group = "NAME"}.',
                )
        self.done.add(key)
