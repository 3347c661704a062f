"""Small helpers for text that people read or type."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache
from typing import Iterable, Tuple

Numbers = Tuple[int, ...]

_USERINFO = re.compile(r"(://)[^/\s]{1,2048}@")
_BARE_USERINFO = re.compile(r"(proxy[= ]'?)[^/\s:]{1,256}:[^/\s]{1,2048}@")
_QUERY = re.compile(r"(://[^\s?'\"]{1,2048}\?)[^\s#'\")]+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


@lru_cache(maxsize=None)
def numbers(version: str) -> Numbers:
    """The leading dotted numbers of a version: "535.54.03" gives (535, 54, 3), and other text gives ()."""
    match = re.match(r"[0-9]{1,18}(?:\.[0-9]{1,18})*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def redact(text: str) -> str:
    """Hide the user, password and query of every URL: any of them can be a token."""
    if "@" in text:
        text = _BARE_USERINFO.sub(r"\1****@", _USERINFO.sub(r"\1****@", text))
    return _QUERY.sub(r"\1****", text) if "?" in text else text


def printable(text: str) -> str:
    """Outside text made safe for a terminal or a log."""
    return _CONTROL.sub("?", redact(text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def command_line(*words: str) -> str:
    """A command to paste into a shell."""
    return " ".join(map(shlex.quote, words))


def listed(items: Iterable[str], last: str = "and") -> str:
    words = list(dict.fromkeys(items))
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def size(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    return f"{count / 1e6:.0f} MB" if count >= 1e6 else f"{count / 1e3:.0f} kB"
