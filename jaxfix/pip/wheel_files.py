"""Look inside a wheel without installing it."""

from __future__ import annotations

import os
import re
import zipfile

from jaxfix.environment import dists
from jaxfix.model.environment import Layout
from jaxfix.model.wheels import WheelContents

_MAX_METADATA_BYTES = 32 * 2**20


def metadata(wheel: zipfile.ZipFile) -> dict[str, list[str]]:
    """The fields of a wheel's METADATA. ValueError means that it has none."""
    text = _text_in(wheel, "METADATA")
    if text is None:
        raise ValueError("no METADATA")
    return dists.parse_headers(text.splitlines())


def _text_in(wheel: zipfile.ZipFile, name: str) -> str | None:
    """One file of its .dist-info."""
    for member in wheel.namelist():
        if re.fullmatch(rf"[^/]+\.dist-info/{re.escape(name)}", member):
            with wheel.open(member) as file:
                return file.read(_MAX_METADATA_BYTES).decode("utf-8", "replace")
    return None


def contents(path: str, project: str, layout: Layout) -> WheelContents:
    with zipfile.ZipFile(path) as wheel:
        members = [member for member in wheel.infolist() if not member.is_dir()]
        scripts = dists.entry_point_scripts(_text_in(wheel, "entry_points.txt") or "")
        fields, recorded = metadata(wheel), dists.hashes_in(_text_in(wheel, "RECORD") or "")
    size = sum(member.file_size for member in members)
    paths = [destination(member.filename, project, layout) for member in members]
    paths += (os.path.join(layout.scripts, name) for name in scripts)
    hashes = {member.filename: recorded.get(member.filename, "") for member in members}
    return WheelContents(tuple(paths), size, fields.get("version", [""])[0], hashes)


def destination(member: str, project: str, layout: Layout) -> str:
    """Where a file of a wheel is installed."""
    top, _, rest = member.partition("/")
    if not top.endswith(".data"):
        return os.path.normpath(os.path.join(layout.platlib, member))
    scheme, _, rest = rest.partition("/")
    folders = {"purelib": layout.purelib, "platlib": layout.platlib, "scripts": layout.scripts, "data": layout.data}
    return os.path.normpath(os.path.join(folders.get(scheme, os.path.join(layout.headers, project)), rest))
