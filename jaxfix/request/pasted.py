"""Undo what a blog or a word processor does to a command: curly quotes, full-width signs and long dashes.

The same characters are at home in the names of files, so a path loses nothing but quotes that enclose all of it.
"""

from __future__ import annotations

import os
import re

OPENING_QUOTES, CLOSING_QUOTES = ("“", "„", "‘"), ("”", "“", "’", "‘")
_PLAIN = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\u00a0": " ", "\u200b": None,
                        "［": "[", "］": "]", "＝": "=", "，": ","})  # fmt: skip
_INVISIBLE = "\u00a0\u200b"
_LONG_DASH = r"[–—−]-?([A-Za-z][\w-]*)"


def may_be_pasted(text: str) -> bool:
    return not text.isascii() and (text.translate(_PLAIN) != text or re.search(_LONG_DASH, text) is not None)


def unquoted(word: str) -> str:
    """For a path or a URL."""
    if word.isascii() or os.path.lexists(word):
        return word
    word = word.strip(_INVISIBLE)
    if len(word) > 1 and word.startswith((*OPENING_QUOTES, "”")) and word.endswith(CLOSING_QUOTES):
        return word[1:-1]
    return word


def straightened(word: str) -> str:
    """For anything else."""
    if word.isascii():
        return word
    return unquoted(word).translate(_PLAIN)


def with_plain_dashes(word: str) -> str:
    """An option as it was meant, up to its value. Any other word comes back as it is."""
    if word.isascii() or os.path.lexists(word):
        return word
    plain = unquoted(word)
    dash = re.match(_LONG_DASH, plain)
    if dash:
        plain = ("-" if len(dash[1]) == 1 else "--") + plain[dash.start(1) :]
    if not plain.startswith("-"):
        return word
    return re.sub(r"^(--[\w-]+)＝", r"\1=", plain)
