"""Parse a machine file's JSON, and give typed access to it. A wrong value is refused by the name of its key."""

from __future__ import annotations

import json
import re
from typing import Any, Mapping, NoReturn, Sequence, TypeVar

from jaxfix.base.text import listed, numbers, one_line
from jaxfix.model.errors import BadInput
from jaxfix.system import files

HOW_TO_WRITE = "`jaxfix detect --json > machine.json` writes a machine file; run it on the machine to plan for."

_VERSION = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9}){0,4}")
_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udc7f\udd00-\udfff]"  # not the bytes of file names

_Choice = TypeVar("_Choice", bound=str)


class TypedNumber(str):
    """A JSON number as it was typed, since 12.10 is not 12.1."""


class JsonObject:
    """One object of a machine file. Each getter gives None, or an empty list, for a key that is absent or null."""

    def __init__(self, values: Mapping[str, Any], path: str, prefix: str = "") -> None:
        self.values = values
        self._path = path
        self._prefix = prefix  # where the object stands in the file, such as "gpus[1]."

    def reject(self, key: str, wanted: str) -> NoReturn:
        shown = one_line(_shown(self.values.get(key)))[:60]
        raise BadInput(
            f'In the machine file {self._path}, "{self._prefix}{key}" is {shown}, but should be {wanted}.',
            f"Correct it, or remove it if the fact is unknown. {HOW_TO_WRITE}",
        )

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is None or value == "":
            return None
        if not isinstance(value, str):
            self.reject(key, "text")
        if value.isprintable():
            return str(value)
        return re.sub(_UNSAFE, "?", value)

    def required_text(self, key: str) -> str:
        value = self.text(key)
        if value is None:
            self.reject(key, "text")
        return value

    def word(self, key: str) -> str:
        """Text whose case and surrounding space do not matter. It is empty if absent."""
        return (self.text(key) or "").strip().lower()

    def choice(self, key: str, choices: Sequence[_Choice]) -> _Choice | None:
        typed = self.word(key)
        if not typed:
            return None
        for choice in choices:
            if choice.lower() == typed:
                return choice
        self.reject(key, listed(map(json.dumps, choices), "or"))

    def version(self, key: str, example: str, least_parts: int = 1) -> str | None:
        value = self.values.get(key)
        if value is None:
            return None
        if isinstance(value, str):
            typed = str(value).strip()
            if not typed:
                return None
            if _VERSION.fullmatch(typed) and len(numbers(typed)) >= least_parts:
                return typed
        self.reject(key, f'a version such as "{example}"')

    def whole_number(self, key: str, may_be_negative: bool = False) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        pattern = r"[0-9]{1,15}(?:\.0+)?"
        if may_be_negative:
            pattern = "-?" + pattern
        if not isinstance(value, str) or not re.fullmatch(pattern, value.strip()):
            self.reject(key, "a whole number")
        return int(float(value))

    def flag(self, key: str) -> bool | None:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            self.reject(key, "true or false")
        return value

    def object(self, key: str) -> JsonObject | None:
        if self.values.get(key) is None:
            return None
        return self._required_object(key)

    def texts(self, key: str) -> tuple[str, ...]:
        items = self._items(key)
        return tuple(items.required_text(item) for item in items.values)

    def whole_numbers(self, key: str) -> tuple[int, ...]:
        items = self._items(key)
        return tuple(items.whole_number(item) or 0 for item in items.values)

    def objects(self, key: str) -> list[JsonObject]:
        items = self._items(key)
        return [items._required_object(item) for item in items.values]

    def _required_object(self, key: str) -> JsonObject:
        value = self.values.get(key)
        if not isinstance(value, dict):
            self.reject(key, "an object")
        return JsonObject(value, self._path, f"{self._prefix}{key}.")

    def _items(self, key: str) -> JsonObject:
        """A list as an object with keys such as "gpus[0]", so that a wrong item is named like any other value."""
        value = self.values.get(key)
        if value is None:
            value = []
        if not isinstance(value, list):
            self.reject(key, "a list")
        items = {f"{key}[{position}]": item for position, item in enumerate(value)}
        return JsonObject(items, self._path, self._prefix)


def load(path: str) -> object:
    """The JSON value in a machine file, with its numbers as typed."""
    data = files.read_input(path, "machine file")
    if not data.strip():
        raise BadInput(f"The machine file {path} is empty.", HOW_TO_WRITE)
    too_deep = BadInput(f"The machine file {path} is nested deeper than the limit of {files.MAX_DEPTH}.", HOW_TO_WRITE)
    try:
        document = json.loads(data, parse_int=TypedNumber, parse_float=TypedNumber)
    except ValueError as error:
        raise BadInput(f"The machine file {path} is not JSON: {error}.", f"Correct that. {HOW_TO_WRITE}") from None
    except RecursionError:
        raise too_deep from None
    if files.is_too_deep(document):
        raise too_deep
    return document


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, list):
        return "a list"
    if isinstance(value, TypedNumber):
        return value
    return json.dumps(value)
