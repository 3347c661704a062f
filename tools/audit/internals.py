"""All that the audit imports from jaxfix, apart from `jaxfix.rules`. The rest goes through the command line."""

from __future__ import annotations

import functools
import pathlib
from typing import NamedTuple

import jaxfix
from jaxfix.doctor.log import templates, text
from jaxfix.index import store

PACKAGE_FOLDER = pathlib.Path(jaxfix.__file__).parent
_snapshot = functools.lru_cache(store.snapshot)


class Published(NamedTuple):
    """One release of a package, as the index bundled with jaxfix lists it."""

    version: str
    requires: tuple[str, ...]
    filenames: tuple[str, ...]


def published(package: str) -> list[Published]:
    """A package's unyanked releases, oldest first."""
    return [
        Published(release.version, release.requires, tuple(file.filename for file in release.files))
        for release in reversed(_snapshot().releases(package))
        if not release.yanked
    ]


def fixed_words(pattern: str) -> tuple[bytes, ...]:
    return templates.as_in_the_source(pattern)


def as_matched(string: str) -> bytes:
    """Text in the form in which it holds the fixed words of a pattern."""
    return text.squeeze(string).replace(b"'", b"")
