"""Read one requirement, as pip would take it on the command line."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable

from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.request import Entry, split_extras
from jaxfix.request import addresses, pasted
from jaxfix.system.urls import as_url, is_url, local_path

_ARCHIVES = (".whl", ".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_PATH = r"[.~/]|[^@\[<>=! ]*[/\\]"
_LONGEST_PATH = 4096


def rejoined(words: Iterable[str]) -> list[str]:
    """A shell splits at spaces inside curly quotes; put such a requirement together again."""
    joined: list[str] = []
    for word in words:
        if joined and _has_open_quote(joined[-1]):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _has_open_quote(word: str) -> bool:
    is_open = word.startswith(pasted.OPENING_QUOTES) and not word.endswith(pasted.CLOSING_QUOTES)
    return is_open and not os.path.lexists(split_extras(word)[0])


def parse_entry(typed: str, where: str = "", editable: bool = False) -> Entry:
    """`where` names the file and line, to begin an error with. Text is straightened only if it is no good as it is."""
    text = addresses.accept(_unquoted(typed))
    try:
        return _parse(text, where, editable)
    except BadInput:
        if pasted.may_be_pasted(text):
            with contextlib.suppress(BadInput):
                return _parse(_unquoted(pasted.straightened(text)), where, editable)
        raise


def folder_of(entry: Entry) -> str | None:
    """The folder on this machine that holds the project which an entry names."""
    place = split_extras(before_marker(entry.text))[0]
    if entry.requirement:
        place = entry.requirement.url or ""
    path = local_path(place) or os.path.expanduser(place)
    if is_url(place):
        path = os.path.join(path, *re.findall(r"[#&]subdirectory=([^&]+)", place))
    if os.path.isdir(path):
        return path
    return None


def starting_from(folder: str, text: str, editable: bool) -> str:
    """A requirement as it would read with this as the working folder."""
    relative_url = re.match(r"((?:[^@]*@ *)?)file:(?!/)", text)
    if relative_url:
        return f"{relative_url[1]}{as_url(folder)}/{text[relative_url.end() :]}"
    if not is_url(text) and not text.startswith("~") and _names_a_place(text, editable):
        return os.path.normpath(os.path.join(folder, text))
    return text


def _is_archive(place: str) -> bool:
    return split_extras(place)[0].lower().endswith(_ARCHIVES)


def _names_a_place(text: str, editable: bool) -> bool:
    place = before_marker(text)
    return bool(editable or is_url(text) or re.match(_PATH, place) or (_is_archive(place) and "@" not in place))


def _parse(text: str, where: str, editable: bool) -> Entry:
    place = before_marker(text)
    if _names_a_place(text, editable):
        return _from_place(text, place, where, editable)
    parsed = names.requirement(text)
    if parsed:
        addresses.check(parsed.url or "", where)
        return Entry(text, parsed)
    if _is_archive(place):  # a file with @ in its name
        return _from_place(text, place, where, editable)
    raise BadInput(f"{where}{excerpt(text)!r} is not a requirement.", _hint(text))


def _unquoted(typed: str) -> str:
    text = pasted.unquoted(typed).strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return text


def before_marker(text: str) -> str:
    if is_url(text):  # a URL may hold a semicolon of its own
        return text.partition("; ")[0].strip()
    return text.partition(";")[0].strip()


def _from_place(text: str, place: str, where: str, editable: bool) -> Entry:
    addresses.check(place, where)
    text = place + pasted.straightened(text[len(place) :])
    path: str | None = split_extras(place)[0]
    if is_url(place):
        path = local_path(path or "")
    if path and not os.path.exists(path) and "#" not in path:
        raise BadInput(
            f"{where}There is nothing at {excerpt(place, _LONGEST_PATH)}.",
            "Check the path; it is relative to this folder.",
        )
    return Entry(text, editable=editable)


def _hint(typed: str) -> str:
    if re.search("[“”‘’]", typed):
        return "It holds curly quotes, which the shell does not treat as quotes. Retype them."
    if re.search(r"(?<![=<>!~])=(?!=)", typed):
        return "A version is pinned with two equals signs, as in jax==0.4.30."
    return "Write it as pip would want it, such as 'jax[cuda12]>=0.4.30'."
