"""Edit a uv project's pyproject.toml, and keep its layout. Each line of jaxfix's own has a comment that says why."""

from __future__ import annotations

import os
import re
from typing import Any, Callable, Iterable, Mapping

import tomlkit
from packaging.requirements import Requirement
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array

from jaxfix.base.text import excerpt, one_line
from jaxfix.export import toml
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.lasting import Line, Reach
from jaxfix.model.platforms import Platform
from jaxfix.request.formats import uv_project
from jaxfix.system.files import read_whole, write_atomically
from jaxfix.wording.sentences import say

_MARK = "jaxfix: "
_BYTE_ORDER_MARK = "\ufeff"
_DEPENDENCIES, _LIMITS = ("project", "dependencies"), ("tool", "uv", "constraint-dependencies")


class Pyproject:
    """The file as it is now. Nothing is written before `save`."""

    def __init__(self, path: str) -> None:
        self._path, self._text = path, read_whole(path)
        try:
            self._text.encode("utf-8")
            self._document = tomlkit.parse(self._text.lstrip(_BYTE_ORDER_MARK).replace("\r\n", "\n"))
        except (UnicodeError, TOMLKitError) as error:
            problem = "it is not in UTF-8" if isinstance(error, UnicodeError) else excerpt(str(error))
            raise BadInput(f"{path} cannot be edited: {problem}.", "Mend it, so that `uv lock` can read it.") from None

    def save(self) -> None:
        text = tomlkit.dumps(self._document)
        if "\r\n" in self._text:
            text = text.replace("\n", "\r\n")
        if self._text.startswith(_BYTE_ORDER_MARK):
            text = _BYTE_ORDER_MARK + text
        if text.replace("\r\n", "\n") != self._text.replace("\r\n", "\n"):
            write_atomically(self._path, text)

    def request(self, wanted: Requirement) -> None:
        """It takes the place of a line for the same package and platforms. What it leaves open stays as it was."""
        array = self._array(_DEPENDENCIES)
        for position, line in enumerate(array):
            earlier = names.requirement(str(line))
            if earlier and _subject(earlier) == _subject(wanted):
                merged = Requirement(str(wanted if wanted.specifier else earlier))
                merged.extras = {*earlier.extras, *wanted.extras}
                if str(merged) != str(earlier):
                    array[position] = _spelt(merged)
                return
        array.append(_spelt(wanted))
        try:
            tomlkit.value(array.as_string())
        except TOMLKitError:  # it has left out a comma before a comment
            array.multiline(True)

    def depend_on(self, lines: Iterable[Line], platform: Platform) -> None:
        for line in lines:
            self._add(_DEPENDENCIES, line, platform)

    def limit(self, lines: Iterable[Line], platform: Platform) -> None:
        """A tighter limit takes the place of an earlier one of jaxfix's."""
        for line in lines:
            self._refuse_to_hide_settings()
            subject = _subject(_with_marker(line, platform))
            self._remove(_LIMITS, lambda earlier, subject=subject: _subject(earlier) == subject)
            self._add(_LIMITS, line, platform)

    def _refuse_to_hide_settings(self) -> None:
        """uv stops looking for its settings at the first [tool.uv]."""
        folder = os.path.dirname(self._path)
        nearest = uv_project.nearest_settings(folder)
        if nearest and os.path.dirname(nearest) != folder:
            raise BadInput(
                f"The limits need a [tool.uv] table in {self._path}, and uv would then no longer read {nearest}.",
                "Copy those settings into a [tool.uv] table of the project's own, and run this again.",
            )

    def drop_the_build(self, markers: Mapping[str, str]) -> None:
        """The dependencies that jaxfix added for this platform's accelerator."""
        self._remove(_DEPENDENCIES, lambda earlier: earlier.marker and names.applies(earlier, markers))

    def has_limits(self) -> bool:
        return f"# {_MARK}" in self._text.partition(_LIMITS[-1])[2]

    def drop_limits(self, markers: Mapping[str, str]) -> None:
        """Those of jaxfix's that hold on this platform."""
        self._remove(_LIMITS, lambda earlier: names.applies(earlier, markers))

    def _add(self, keys: tuple[str, ...], line: Line, platform: Platform) -> None:
        array, text = self._array(keys), _spelt(_with_marker(line, platform))
        if text not in array:
            array.add_line(text, comment=_MARK + one_line(say(line.why)))
            array.multiline(True)

    def _remove(self, keys: tuple[str, ...], is_to_go: Callable[..., object]) -> None:
        table: Any = self._document
        for key in keys:
            if key not in table:
                return
            table = table[key]
        array = self._array(keys)
        for text in re.findall(rf'(?m)"([^"\n]*)",?[ \t]*# {_MARK}', array.as_string()):
            wanted = names.requirement(text)
            if wanted and text in array and is_to_go(wanted):
                del array[array.index(text)]

    def _array(self, keys: tuple[str, ...]) -> Array:
        table: Any = self._document
        for key in keys[:-1]:
            if key not in table:
                table[key] = (
                    tomlkit.table(is_super_table=key == "tool") if _has_headers(table) else tomlkit.inline_table()
                )
            table = table[key]
        if keys[-1] not in table:
            table[keys[-1]] = tomlkit.array().multiline(True)
        array = table[keys[-1]]
        if not isinstance(array, Array):
            raise BadInput(
                f"In {self._path}, `{keys[-1]}` should be a list.", "Mend it, so that `uv lock` can read it."
            )
        return array


def _has_headers(table: object) -> bool:
    return not isinstance(table, tomlkit.items.InlineTable)


def _subject(wanted: Requirement) -> tuple[str, str]:
    return names.normalise(wanted.name), str(wanted.marker)


def _with_marker(line: Line, platform: Platform) -> Requirement:
    if line.reach is Reach.EVERYWHERE:
        return Requirement(line.requirement)
    return Requirement(f"{line.requirement}; {toml.marker_for(platform, with_python=line.reach is Reach.PYTHON)}")


def _spelt(wanted: Requirement) -> str:
    return str(wanted).replace('"', "'")
