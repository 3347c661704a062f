"""Read what pip recorded about installed distributions."""

from __future__ import annotations

import csv
import os
from functools import lru_cache
from typing import Iterable, Iterator, Mapping

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.system.files import list_folder, read_or_empty


def parse_headers(lines: Iterable[str]) -> dict[str, list[str]]:
    """The fields of a METADATA file, by lower-case name."""
    fields: dict[str, list[str]] = {}
    for line in lines:
        if not line.strip("\r\n"):
            break
        key, colon, value = line.partition(":")
        if colon and not line[0].isspace():
            fields.setdefault(key.lower(), []).append(value.strip())
    return fields


def parse_egg_requires(text: str) -> list[str]:
    """The lines of setuptools' requires.txt, with each section turned into a marker."""
    found, marker = [], ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            marker = _section_marker(line)
        elif marker:
            found.append(f"{line} ; {marker}")
        else:
            found.append(line)
    return found


def _section_marker(heading: str) -> str:
    """The marker for a heading of the form [extra:condition], in which either part may be missing."""
    extra, _, condition = heading.strip("[]").partition(":")
    clauses = []
    if condition:
        clauses.append(f"({condition})")
    if extra:
        clauses.append(f'extra == "{extra}"')
    return " and ".join(clauses)


def in_folder(folder: str) -> Iterator[Dist]:
    for entry in list_folder(folder):
        if entry.endswith((".dist-info", ".egg-info")) and not entry.startswith("~"):
            dist = _read(os.path.join(folder, entry))
            if dist:
                yield dist


def _metadata_file(info: str) -> str:
    if os.path.isfile(info):
        return info
    if info.endswith(".egg-info"):
        return os.path.join(info, "PKG-INFO")
    return os.path.join(info, "METADATA")


def _read(info: str) -> Dist | None:
    try:
        with open(_metadata_file(info), encoding="utf-8", errors="replace") as file:
            fields = parse_headers(file)
    except OSError:
        fields = {}
    if "name" not in fields or "version" not in fields:
        return _from_folder_name(info)
    requires = fields.get("requires-dist", [])
    if not requires and info.endswith(".egg-info"):
        requires = parse_egg_requires(read_or_empty(os.path.join(info, "requires.txt")))
    return Dist(names.normalise(fields["name"][0]), fields["version"][0], tuple(requires), info)


def _from_folder_name(info: str) -> Dist | None:
    name, _, version = os.path.basename(info).rpartition(".")[0].partition("-")
    if not version:
        return None
    return Dist(names.normalise(name), version, info=info, damage=("METADATA",))


def recorded(dist: Dist) -> Mapping[str, int | None]:
    """A distribution's files, relative to its site folder, with their sizes where recorded."""
    if dist.info.endswith(".egg-info"):
        lines = read_or_empty(os.path.join(dist.info, "installed-files.txt")).splitlines()
        return {os.path.normpath(os.path.join(os.path.basename(dist.info), line)): None for line in lines if line}
    return _parse_record(read_or_empty(os.path.join(dist.info, "RECORD")))


@lru_cache(maxsize=64)  # one command reads the stack's records several times, and NumPy's and SciPy's are long
def _parse_record(text: str) -> Mapping[str, int | None]:
    try:
        rows = list(csv.reader(text.splitlines()))
    except csv.Error:
        return {}
    files: dict[str, int | None] = {}
    for row in rows:
        if len(row) > 2 and row[0]:
            files[row[0]] = int(row[2]) if row[2].isdecimal() else None
    return files


def paths(dist: Dist) -> list[str]:
    return [os.path.normpath(os.path.join(dist.site, path)) for path in recorded(dist)]
