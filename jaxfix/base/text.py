"""Small helpers for text that people read or type."""

from __future__ import annotations

import re
import shlex
from functools import lru_cache
from typing import Iterable, Tuple

Numbers = Tuple[int, ...]

_USERINFO = r"(://)[^/\s]{1,2048}@"
_BARE_USERINFO = r"(proxy[= ]'?)[^/\s:]{1,256}:[^/\s]{1,2048}@"
_QUERY = r"(://[^\s?'\"]{1,2048}\?)[^\s#'\")]+"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]"


@lru_cache(maxsize=None)
def numbers(version: str) -> Numbers:
    """The leading dotted numbers of a version: "535.54.03" gives (535, 54, 3), and other text gives ()."""
    match = re.match(r"[0-9]{1,18}(?:\.[0-9]{1,18})*", version)
    if not match:
        return ()
    return tuple(map(int, match[0].split(".")))


def public(version: str) -> str:
    """A version without its local tag: 0.4.7 for 0.4.7+cuda11.cudnn82."""
    return version.partition("+")[0]


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))


def redact(text: str) -> str:
    """Hide the user, password and query of every URL: any of them can be a token."""
    if "@" in text:
        text = re.sub(_BARE_USERINFO, r"\1****@", re.sub(_USERINFO, r"\1****@", text))
    if "?" in text:
        text = re.sub(_QUERY, r"\1****", text)
    return text


def printable(text: str) -> str:
    """Outside text made safe for a terminal or a log."""
    text = redact(text)
    if text.isprintable():
        return text
    return re.sub(_CONTROL, "?", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def command_line(*words: str) -> str:
    """A command to paste into a shell."""
    return " ".join(map(shlex.quote, words))


def listed(items: Iterable[str], last: str = "and") -> str:
    """Words joined as "a, b and c", each once."""
    words = list(dict.fromkeys(items))
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {last} {words[-1]}"


def counted(count: int, noun: str) -> str:
    """A number with its noun, in the singular or the plural."""
    if count == 1:
        return f"1 {noun}"
    return f"{count} {noun}s"


def size(count: float) -> str:
    if count >= 1e9:
        return f"{count / 1e9:.1f} GB"
    if count >= 1e6:
        return f"{count / 1e6:.0f} MB"
    return f"{count / 1e3:.0f} kB"
