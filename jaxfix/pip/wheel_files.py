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
_COMPILE_COST = 30  # compiling a byte of Python takes as long as unpacking about thirty
_SCRIPT_SECTION = re.compile(r"^\[(?:console|gui)_scripts\]$(.*?)(?=^\[|\Z)", re.MULTILINE | re.DOTALL)
_SCRIPT_NAME = re.compile(r"^\s*([^\s=/]+)\s*=", re.MULTILINE)


def metadata(wheel: zipfile.ZipFile) -> dict[str, list[str]]:
    """The fields of a wheel's METADATA. ValueError means that it has none."""
    for name in wheel.namelist():
        if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
            with wheel.open(name) as file:
                return dists.parse_headers(file.read(_MAX_METADATA_BYTES).decode("utf-8", "replace").splitlines())
    raise ValueError("no METADATA")


def contents(path: str, layout: Layout) -> WheelContents:
    with zipfile.ZipFile(path) as wheel:
        members = [member for member in wheel.infolist() if not member.is_dir()]
        scripts = [os.path.join(layout.scripts, name) for name in _scripts(wheel)]
        requires = metadata(wheel).get("requires-dist", [])
    size = sum(member.file_size for member in members)
    source_size = sum(member.file_size for member in members if member.filename.endswith(".py"))
    paths = [_destination(member.filename, layout) for member in members]
    return WheelContents((*paths, *scripts), size, tuple(requires), effort=size + _COMPILE_COST * source_size)


def _destination(member: str, layout: Layout) -> str:
    top, _, rest = member.partition("/")
    if not top.endswith(".data"):
        return os.path.normpath(os.path.join(layout.platlib, member))
    scheme, _, rest = rest.partition("/")
    folders = {"purelib": layout.purelib, "platlib": layout.platlib, "scripts": layout.scripts, "data": layout.data}
    return os.path.normpath(os.path.join(folders.get(scheme, os.path.join(layout.data, "include")), rest))


def _scripts(wheel: zipfile.ZipFile) -> Iterator[str]:
    """The programs that an installer makes from a wheel's entry points."""
    suffix = ".exe" if os.name == "nt" else ""
    for member in wheel.namelist():
        if re.fullmatch(r"[^/]*\.dist-info/entry_points\.txt", member):
            text = wheel.read(member).decode("utf-8", "replace").replace("\r", "")
            for section in _SCRIPT_SECTION.findall(text):
                yield from (name + suffix for name in _SCRIPT_NAME.findall(section))
