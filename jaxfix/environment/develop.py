"""What `setup.py develop` and `setup.py install` leave in site-packages: egg-links, and lines in easy-install.pth.

The rollback uses this, so it imports only the standard library.
"""

from __future__ import annotations

import os
from typing import Collection, Iterable

from jaxfix.system.files import read_or_empty


def path_file(site: str) -> str:
    """Where a site's easy-install.pth really is. It is edited in place, so a link to it is followed."""
    return os.path.realpath(os.path.join(site, "easy-install.pth"))


def link_target(link: str) -> str | None:
    """The source folder that an .egg-link names."""
    for line in read_or_empty(link, encoding=None).splitlines():
        if line.strip() and "\0" not in line:
            return os.path.realpath(os.path.join(os.path.dirname(link), line.strip()))
    return None


def read_lines(path: str) -> list[bytes]:
    """Its lines with their endings, or none if it cannot be read."""
    try:
        with open(path, "rb") as file:
            return file.readlines()
    except OSError:
        return []


def without(lines: Iterable[bytes], places: Collection[str], site: str) -> list[bytes]:
    """The lines of a site's path file, less those that name one of these real paths."""
    return [line for line in lines if _place(line, site) not in places]


def _place(line: bytes, site: str) -> str | None:
    if b"\0" in line:
        return None
    return os.path.realpath(os.path.join(site, os.fsdecode(line.strip())))
