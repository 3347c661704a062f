"""Look into a wheel or an sdist without installing or building it. Of a wheel, only the parts that are read come."""

from __future__ import annotations

import re
import tarfile
import zipfile
import zlib
from typing import Callable, Iterable, NamedTuple

from jaxfix.index import metadata
from jaxfix.index.repository import Repository
from jaxfix.index.web import Unreachable
from jaxfix.model.errors import JaxfixError
from jaxfix.model.releases import File
from jaxfix.system.urls import local_path

_MAX_MEMBER_BYTES = 2**21
_MAX_SDIST_BYTES = 2**24
_DAMAGED = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class Archive(NamedTuple):
    """Its files, by the paths that they would have in site-packages."""

    paths: Iterable[str] = ()
    load: Callable[[str], bytes] = lambda _: b""


def of(name: str, file: File, repository: Repository) -> Archive:
    """It is empty where the file cannot be read. If it is to be installed, the installer will say why."""
    if repository.sources.offline and not local_path(file.url or ""):
        return Archive()
    try:
        link = repository.link_to(name, file)
        if link and link.is_wheel:
            return _of_wheel(zipfile.ZipFile(local_path(link.url) or metadata.opened(link, repository.web, None)))
        if link and (link.size or 0) < _MAX_SDIST_BYTES:
            return _of_sdist(repository.download(link))
    except (*_DAMAGED, Unreachable, JaxfixError):
        pass
    return Archive()


def _of_wheel(wheel: zipfile.ZipFile) -> Archive:
    def load(path: str) -> bytes:
        """What cannot be read is no Python, and so leaves a doubt."""
        try:
            return wheel.read(path) if wheel.getinfo(path).file_size < _MAX_MEMBER_BYTES else b"\0"
        except (*_DAMAGED, Unreachable):
            return b"\0"

    return Archive(wheel.namelist(), load)


def _of_sdist(path: str) -> Archive:
    sources = {}
    with tarfile.open(path) as sdist:
        for member in sdist:
            file = member.name.endswith(".py") and member.size < _MAX_MEMBER_BYTES and sdist.extractfile(member)
            if file:
                sources[re.sub(r"^[^/]+/((src|lib)/)?", "", member.name)] = file.read()
    return Archive(sources, sources.__getitem__)
