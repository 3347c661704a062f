"""Paths as URLs, and back."""

from __future__ import annotations

import os
import re
import sys
from urllib.parse import quote, unquote

_URL = re.compile(r"[A-Za-z][\w+.-]+://|file:")


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def as_url(location: str) -> str:
    if is_url(location):
        return location
    path = os.path.abspath(os.path.expanduser(location)).replace(os.sep, "/")
    if sys.getfilesystemencoding() == "utf-8":
        return "file:///" + _quoted(path.lstrip("/"))
    # Versions of Python differ on which encoding an escape is in, and all take the character itself.
    return "file:///" + re.sub(r"[\x00-\x7f]+", lambda match: _quoted(match[0]), path.lstrip("/"))


def _quoted(path: str) -> str:
    return quote(path, safe="/:+", errors="surrogateescape")


def local_path(url: str) -> str | None:
    """The path in a file: URL, or None for any other."""
    if not url.startswith("file:"):
        return None
    # Not urlsplit, which raises on a host that it does not like.
    path = unquote(re.split(r"[?#]", re.sub(r"^file:(//[^/]*)?", "", url), maxsplit=1)[0], errors="surrogateescape")
    if sys.platform == "win32":
        return path.lstrip("/")
    return path


def escaped(url: str) -> str:
    """A URL that brings no options or variables into a requirements file."""
    return re.sub(r"""[\s$;\\'"]""", lambda match: quote(match[0]), url)
