"""Links to wheels and sdists, and what their file names say."""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from jaxfix.model import names

_WHEEL = re.compile(r"([\w.]+)-(\d[\w.!+]*)(?:-\d\w*)?-[\w.]+-[\w.]+-[\w.]+\.whl", re.ASCII)
_SDIST = re.compile(r"([\w.-]+?)-(\d[\w.!+]*|\d+\.\d[\w.!+-]*)\.(?:zip|tar\.(?:gz|bz2|xz)|t[gbx]z|tar)", re.ASCII)
_OTHER_HASH = re.compile(r"(sha512|sha384|sha224|sha1|md5)=([0-9a-fA-F]+)")
_SHA256 = re.compile(r"[0-9a-fA-F]{64}")
_LONGEST_FILE_NAME = 255


class Link(NamedTuple):
    """One file on an index page, on a page of links or in a folder."""

    name: str
    version: str
    filename: str
    base: str
    href: str
    sha256: str | None = None
    size: int | None = None
    requires_python: str = ""
    yanked: bool = False
    uploaded: str = ""  # the moment, as the index gives it
    has_metadata: bool = False
    metadata_sha256: str | None = None
    is_outside_index: bool = False
    page: str | None = None  # the -f page or folder that it is from
    other_hash: tuple[str, str] | None = None  # the algorithm and the digits, from an index that gives no SHA-256

    @property
    def url(self) -> str:
        return urljoin(self.base, self.href)

    @property
    def digest(self) -> tuple[str, str] | None:
        return ("sha256", self.sha256) if self.sha256 else self.other_hash

    @property
    def date(self) -> str:
        return self.uploaded[:10]

    @property
    def is_wheel(self) -> bool:
        return self.filename.endswith(".whl")


def release_of(filename: str) -> tuple[str, str] | None:
    """The project and the version, or None if it is no wheel or sdist."""
    if len(filename) > _LONGEST_FILE_NAME:
        return None
    match = _WHEEL.fullmatch(filename) or _SDIST.fullmatch(filename)
    if not match:
        return None
    version = names.normal_version(match[2])
    if version is None:
        return None
    return names.normalise(match[1]), version


def link_to(href: str, base: str = "") -> Link | None:
    """What a URL's file name says, or None if it names no wheel or sdist."""
    href, _, fragment = href.partition("#")
    filename = unquote(href.partition("?")[0].rpartition("/")[2])
    release = release_of(filename)
    if release is None or not is_well_formed(href):
        return None
    sha256 = sha256_or_none(fragment.partition("sha256=")[2].partition("&")[0])
    return Link(*release, filename, base, href, sha256, other_hash=None if sha256 else other_hash(fragment))


def is_well_formed(href: str) -> bool:
    if href.isascii() and "[" not in href and "]" not in href:  # nothing else can fail, and parsing is slow
        return True
    try:
        urlsplit(href)
    except ValueError:
        return False
    return True


def other_hash(text: str) -> tuple[str, str] | None:
    """The first ALGORITHM=DIGITS that pip would check, SHA-256 aside."""
    match = _OTHER_HASH.search(text)
    return (match[1], match[2].lower()) if match else None


def sha256_or_none(value: object) -> str | None:
    if isinstance(value, str) and _SHA256.fullmatch(value):
        return value.lower()
    return None
