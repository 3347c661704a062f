"""What the index lists of jax and the libraries. The index is the one that pip is configured to use."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import NamedTuple

from packaging.version import Version

from jaxfix.index.simple import Indexes
from jaxfix.index.web import Web
from jaxfix.model.links import Link
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.request.options import sources_of
from jaxfix.request.settings import configured


class Published(NamedTuple):
    """One unyanked release."""

    version: str
    date: str
    file: Link  # a wheel, if it has one


@lru_cache(maxsize=None)
def sources() -> Sources:
    return sources_of(configured(sys.prefix))._replace(timeout=120, extra_index_urls=())


def index_url() -> str:
    return Indexes(sources(), Web(sources(), Progress())).urls[0]


@lru_cache(maxsize=None)
def releases(name: str) -> list[Published]:
    """Oldest first."""
    with Web(sources(), Progress()) as web:
        links = Indexes(sources(), web).links(name)
    files: dict[str, list[Link]] = {}
    unyanked = [link for link in links if not link.yanked]
    finals = [link for link in unyanked if not Version(link.version).is_prerelease]
    for link in finals or unyanked:  # jraph has had nothing but pre-releases
        files.setdefault(link.version, []).append(link)
    if not files:
        sys.exit(f"The index lists no {name}.")
    if not all(link.date for link in links):
        sys.exit(f"The index gives no dates for {name}, and the search needs them.")
    return [
        Published(version, min(link.date for link in files[version]), max(files[version], key=lambda f: f.is_wheel))
        for version in sorted(files, key=Version)
    ]
