"""Write values as TOML, so that text stays text."""

from __future__ import annotations

import re
from typing import Iterable, Mapping, Sequence

from jaxfix.base.text import one_line
from jaxfix.model.platforms import Platform


def value(item: object) -> str:
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, int):
        return str(item)
    if isinstance(item, Timestamp):
        return item
    if isinstance(item, tuple):
        return f"[{', '.join(map(value, item))}]"
    if isinstance(item, Mapping):
        return "{ " + ", ".join(f"{key} = {value(each)}" for key, each in item.items() if each is not None) + " }"
    return '"' + re.sub(r'[\x00-\x1f\x7f"\\]', lambda match: f"\\u{ord(match[0]):04x}", str(item)) + '"'


def array(key: str, items: Sequence[object]) -> list[str]:
    return [f"{key} = [", *(f"    {value(item)}," for item in items), "]"]


def comments(texts: Iterable[str]) -> list[str]:
    return [f"# {one_line(text)}" for text in texts]


class Timestamp(str):
    """A moment in UTC, which TOML writes without quotes."""

    @classmethod
    def of(cls, text: str) -> Timestamp | None:
        if re.fullmatch(r"\d{4}-[01]\d-[0-3]\dT[0-2]\d:[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|\+00:00)", text, re.ASCII):
            return cls(text)
        return None


def marker_for(platform: Platform, with_python: bool = True) -> str:
    markers, keys = platform.markers(), ["sys_platform", "platform_machine"]
    if with_python:
        keys.insert(0, "python_version")
    return " and ".join(f"{key} == '{markers[key]}'" for key in keys)
