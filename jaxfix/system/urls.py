"""Paths as URLs, and back."""

from __future__ import annotations

import os
import re
import sys
from urllib.parse import quote, unquote, urlsplit

_URL = re.compile(r"[A-Za-z][\w+.-]+://|file:")


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def as_url(location: str) -> str:
    if is_url(location):
        return location
    path = os.path.abspath(os.path.expanduser(location)).replace(os.sep, "/")
    return "file:///" + quote(path.lstrip("/"), safe="/:+", errors="surrogateescape")


def local_path(url: str) -> str | None:
    """The path in a file: URL, or None for any other."""
    if not url.startswith("file:"):
        return None
    path = unquote(urlsplit(url).path, errors="surrogateescape")
    if sys.platform == "win32":
        return path.lstrip("/")
    return path


def escaped(url: str) -> str:
    """A URL that brings no options or variables into a requirements file."""
    return re.sub(r"""[\s$;\\'"]""", lambda match: quote(match[0]), url)
