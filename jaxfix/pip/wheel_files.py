"""Look inside a wheel without installing it."""

from __future__ import annotations

import os
import re
import zipfile
from typing import Iterator

from jaxfix.environment import dists
from jaxfix.model.environment import Layout
from jaxfix.model.wheels import WheelContents

_MAX_METADATA_BYTES = 32 * 2**20


def metadata(wheel: zipfile.ZipFile) -> dict[str, list[str]]:
    """The fields of a wheel's METADATA. ValueError means that it has none."""
    for name in wheel.namelist():
        if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
            with wheel.open(name) as file:
                return dists.parse_headers(file.read(_MAX_METADATA_BYTES).decode("utf-8", "replace").splitlines())
    raise ValueError("no METADATA")


def contents(path: str, project: str, layout: Layout) -> WheelContents:
    with zipfile.ZipFile(path) as wheel:
        members = [member for member in wheel.infolist() if not member.is_dir()]
        scripts = [os.path.join(layout.scripts, name) for name in _scripts(wheel)]
        fields = metadata(wheel)
    size = sum(member.file_size for member in members)
    paths = [destination(member.filename, project, layout) for member in members]
    return WheelContents((*paths, *scripts), size, version=fields.get("version", [""])[0])


def destination(member: str, project: str, layout: Layout) -> str:
    """Where a file of a wheel is installed."""
    top, _, rest = member.partition("/")
    if not top.endswith(".data"):
        return os.path.normpath(os.path.join(layout.platlib, member))
    scheme, _, rest = rest.partition("/")
    folders = {"purelib": layout.purelib, "platlib": layout.platlib, "scripts": layout.scripts, "data": layout.data}
    return os.path.normpath(os.path.join(folders.get(scheme, os.path.join(layout.headers, project)), rest))


def _scripts(wheel: zipfile.ZipFile) -> Iterator[str]:
    for member in wheel.namelist():
        if re.fullmatch(r"[^/]*\.dist-info/entry_points\.txt", member):
            yield from dists.entry_point_scripts(wheel.read(member).decode("utf-8", "replace"))
