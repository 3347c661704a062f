"""The text format that the bundled snapshot and the cached index share.

The first line is a JSON header with the format number and a checksum of the rest. Each further line is a project's name
and one release as a JSON list, so that a diff shows what changed. A project's lines stand together.

    NAME [version, requires-python, [requirement, ...], yanked, date, [[file name, sha256, size], ...]]
"""

from __future__ import annotations

import json
import zlib
from typing import Any, Iterator, Mapping

from jaxfix.model.releases import File, Files, Index, Release

FORMAT = 1
_MAX_HEADER_BYTES = 1000


def dump(index: Index, header: Mapping[str, object]) -> str:
    lines = []
    for name in sorted(index.projects):
        for release in index.releases(name):
            lines.append(f"{name} {json.dumps(_row(release), separators=(',', ':'))}\n")
    body = "".join(lines)
    return json.dumps({"format": FORMAT, **header, "crc32": zlib.crc32(body.encode())}) + "\n" + body


def load(data: bytes) -> Index:
    """The inverse of `dump`. ValueError means a damaged file or a later format."""
    first, _, body = data.partition(b"\n")
    header = json.loads(first[:_MAX_HEADER_BYTES])
    if b"\r" in first:  # a Windows checkout
        body = body.replace(b"\r\n", b"\n")
    if not isinstance(header, dict) or (header.get("format"), header.get("crc32")) != (FORMAT, zlib.crc32(body)):
        raise ValueError("not an intact index of this format")
    spans = _project_spans(body)

    def parse(name: str) -> Iterator[Release]:
        rows = [line.partition(b" ")[2] for line in body[spans[name]].split(b"\n")]
        return (_release(name, row) for row in json.loads(b"[" + b",".join(rows) + b"]"))

    return Index(spans, parse)


def _project_spans(body: bytes) -> dict[str, slice]:
    """Where each project's lines lie, found without copying them."""
    spans: dict[str, slice] = {}
    start = 0
    while start < len(body):
        prefix = body[start : body.index(b" ", start) + 1]
        end = body.index(b"\n", start)
        while body.startswith(prefix, end + 1):
            end = body.index(b"\n", end + 1)
        spans[prefix.decode().strip()] = slice(start, end)
        start = end + 1
    return spans


def _row(release: Release) -> list[object]:
    files = [[file.filename, file.sha256, file.size] for file in release.files]
    return [release.version, release.requires_python, release.requires, release.yanked, release.date, files]


def _release(name: str, row: Any) -> Release:
    version, requires_python, requires, yanked, date, file_rows = row

    def files() -> Iterator[File]:
        return (File(filename=filename, sha256=sha256, size=size) for filename, sha256, size in file_rows)

    return Release(
        name=name,
        version=version,
        requires_python=requires_python,
        requires=tuple(requires),
        yanked=yanked,
        date=date,
        files=Files(files),
    )
