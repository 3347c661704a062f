"""Learn a release's requirements without downloading its wheel or building its sdist."""

from __future__ import annotations

import contextlib
import hashlib
import io
import re
import tarfile
import zipfile
import zlib
from typing import IO, TYPE_CHECKING, Callable

from jaxfix.environment import dists
from jaxfix.index.web import MAX_PAGE_BYTES, Fault, Reply, Unreachable, Web
from jaxfix.model import names
from jaxfix.model.links import Link
from jaxfix.model.releases import Release
from jaxfix.pip import wheel_files
from jaxfix.system.urls import local_path

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_BLOCK, _LARGEST_BLOCK = 2**16, 2**22
_RANGE_REFUSALS = (400, 405, 416, 501)


class _RemoteFile(io.RawIOBase):
    """A file read by range requests."""

    def __init__(self, web: Web, url: str) -> None:
        self._web, self._url = web, url
        tail = web.get(url, span=f"-{_BLOCK}")
        self._size = tail.total or len(tail.body)
        self._start, self._data = self._size - len(tail.body), tail.body
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def readinto(self, buffer: WriteableBuffer) -> int:
        view = memoryview(buffer)
        start, end = self._position, min(self._size, self._position + len(view))
        if start >= end:
            return 0
        if start < self._start or end > self._start + len(self._data):
            reads_on = self._start <= start <= self._start + len(self._data)
            block = min(2 * len(self._data), _LARGEST_BLOCK) if reads_on else _BLOCK
            reply = self._web.get(self._url, span=f"{start}-{min(self._size, max(end, start + block)) - 1}")
            self._start, self._data = start, reply.body
            if not reply.total:  # the server ignored the range
                self._start = 0
        view[: end - start] = self._data[start - self._start : end - self._start]
        self._position = end
        return end - start


def read(link: Link, web: Web, download: Callable[[], str] | None = None) -> dict[str, list[str]]:
    """The METADATA fields of a linked file. `download` gives its path, for a server that sends no parts of files."""
    path = local_path(link.url)
    if link.has_metadata:
        with contextlib.suppress(Unreachable):  # mirrors advertise more than they hold
            reply = web.get(link.url + ".metadata")
            if _is_whole(reply, link):
                return _fields(reply.body)
    try:
        if not link.is_wheel:  # an early jax
            return _of_sdist(io.BytesIO(web.get(link.url).body))
        with zipfile.ZipFile(path or opened(link, web, download)) as wheel:
            return wheel_files.metadata(wheel)
    except (OSError, EOFError, ValueError, KeyError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
        raise Unreachable(link.url, f"unreadable ({error})", Fault.UNUSABLE) from None


def release_in(fields: dict[str, list[str]]) -> Release:
    name, version, python = (fields.get(key, [""])[0] for key in ("name", "version", "requires-python"))
    return Release(names.normalise(name), version, python, tuple(fields.get("requires-dist", ())))


def opened(link: Link, web: Web, download: Callable[[], str] | None) -> _RemoteFile | str:
    """A remote wheel, for `zipfile`."""
    try:
        return _RemoteFile(web, link.url)
    except Unreachable as error:
        # The whole file came and was too large, or the server takes no such range.
        if download is None or not (error.fault is Fault.UNUSABLE or error.status in _RANGE_REFUSALS):
            raise
        return download()


def _is_whole(reply: Reply, link: Link) -> bool:
    if link.metadata_sha256:
        return hashlib.sha256(reply.body).hexdigest() == link.metadata_sha256
    return reply.is_measured and "version" in _fields(reply.body)


def _fields(data: bytes) -> dict[str, list[str]]:
    return dists.parse_headers(data.decode("utf-8", "replace").splitlines())


def _of_sdist(source: IO[bytes]) -> dict[str, list[str]]:
    fields: dict[str, list[str]] = {}
    with tarfile.open(fileobj=source) as archive:
        for member in archive:
            wanted = re.fullmatch(r"[^/]+/(PKG-INFO|[^/]+\.egg-info/requires\.txt)", member.name)
            file = wanted and archive.extractfile(member)
            if wanted and file:
                data = file.read(MAX_PAGE_BYTES)
                if wanted[1] == "PKG-INFO":
                    fields.update(_fields(data))
                else:
                    fields.setdefault("requires-dist", dists.parse_egg_requires(data.decode("utf-8", "replace")))
    return fields
