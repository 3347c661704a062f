"""Wheels on their way into an environment."""

from __future__ import annotations

import re
from typing import Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.releases import File

_SIZE_OF_A_TAGGED_JAXLIB = 200 * 10**6  # their page gives no sizes


class PinnedPackage(NamedTuple):
    """An exact version of a package, with all that is known about the file to fetch for it."""

    name: str
    version: str
    file: File = File("")
    hashes: tuple[str, ...] = ()  # the user's
    url: str | None = None  # where the file is; without one, the installer looks for it by name
    named_by_url: bool = False  # the user gave this very file, by path or URL

    @property
    def must_be_built(self) -> bool:
        return bool(self.file.filename) and not self.file.is_wheel

    @property
    def requirement(self) -> str:
        # `==X` would also match X+cuda….
        return f"{self.name}==={self.version}"

    @property
    def digests(self) -> tuple[str, ...]:
        """The file must have one of these, if there are any."""
        planned = f"sha256:{self.file.sha256}"
        if self.file.sha256 and (not self.hashes or planned in self.hashes):
            return (planned,)
        return self.hashes

    @property
    def size(self) -> int:
        if not self.file.size and names.has_cuda_tag(self.version):
            return _SIZE_OF_A_TAGGED_JAXLIB
        return self.file.size or 0


class WheelContents(NamedTuple):
    """What a fetched wheel will put into the environment."""

    paths: tuple[str, ...]  # where its files will go
    size: int  # unpacked
    version: str = ""  # by its metadata, with which the name of a file need not agree
    hashes: Mapping[str, str] = {}  # of each file, by its name in the wheel, as its RECORD has them

    @property
    def rows_in_the_site(self) -> list[tuple[str, str]]:
        """The path and hash of each file that goes to site-packages, as the installed RECORD will have them."""
        rows = ((re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", name), value) for name, value in self.hashes.items())
        return [row for row in rows if not row[0].partition("/")[0].endswith(".data")]


class Wheelhouse(NamedTuple):
    """The wheels that have been fetched for one install."""

    folder: str | None = None
    packages: tuple[PinnedPackage, ...] = ()
    contents: Mapping[str, WheelContents] = {}  # by package name
    incidental: tuple[str, ...] = ()  # paths that the installer makes on the way, and may leave behind
    by_url: Mapping[str, PinnedPackage] = {}  # the files that uv was pointed at, since a name could lead it to others
