"""Read what pip recorded about installed distributions."""

from __future__ import annotations

import csv
import os
from typing import Iterable, Iterator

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
            extra, _, condition = line.strip("[]").partition(":")
            marker = " and ".join(filter(None, (condition and f"({condition})", extra and f'extra == "{extra}"')))
        else:
            found.append(f"{line} ; {marker}" if marker else line)
    return found


def in_folder(folder: str) -> Iterator[Dist]:
    for entry in list_folder(folder):
        if entry.endswith((".dist-info", ".egg-info")) and not entry.startswith("~"):
            dist = _read(os.path.join(folder, entry))
            if dist:
                yield dist


def _read(info: str) -> Dist | None:
    egg = info.endswith(".egg-info")
    try:
        path = info if os.path.isfile(info) else os.path.join(info, "PKG-INFO" if egg else "METADATA")
        with open(path, encoding="utf-8", errors="replace") as file:
            fields = parse_headers(file)
    except OSError:
        fields = {}
    if "name" not in fields or "version" not in fields:
        name, _, version = os.path.basename(info).rpartition(".")[0].partition("-")
        return Dist(names.normalise(name), version, info=info, damage=("METADATA",)) if version else None
    requires = fields.get("requires-dist", [])
    if egg and not requires:
        requires = parse_egg_requires(read_or_empty(os.path.join(info, "requires.txt")))
    return Dist(names.normalise(fields["name"][0]), fields["version"][0], tuple(requires), info)


def recorded(dist: Dist) -> dict[str, int | None]:
    """A distribution's files, relative to its site folder, with their sizes where recorded."""
    if dist.info.endswith(".egg-info"):
        lines = read_or_empty(os.path.join(dist.info, "installed-files.txt")).splitlines()
        return {os.path.normpath(os.path.join(os.path.basename(dist.info), line)): None for line in lines if line}
    try:
        rows = list(csv.reader(read_or_empty(os.path.join(dist.info, "RECORD")).splitlines()))
    except csv.Error:
        return {}
    return {row[0]: int(row[2]) if row[2].isdecimal() else None for row in rows if len(row) > 2 and row[0]}


def paths(dist: Dist) -> list[str]:
    site = os.path.dirname(dist.info)
    return [os.path.normpath(os.path.join(site, path)) for path in recorded(dist)]


def with_damage(found: dict[str, Dist]) -> dict[str, Dist]:
    """Note which of the stack's wheels have lost files, and which claim the same ones."""
    checked = {
        name: recorded(dist)
        for name, dist in found.items()
        if (names.in_stack(name) or name.startswith("nvidia-")) and not dist.conda
    }
    owners: dict[str, list[str]] = {}
    for name, files in checked.items():
        if name not in names.NUMERIC:
            for path, size in files.items():
                if size:
                    owners.setdefault(path, []).append(name)
    shared = {tuple(claimants) for claimants in owners.values() if len(claimants) > 1}
    result = dict(found)
    for name, files in checked.items():
        twins = {other for claimants in shared if name in claimants for other in claimants} - {name}
        damage = found[name].damage + tuple(_damaged(found[name], files))
        result[name] = found[name]._replace(damage=damage, shares_files_with=tuple(sorted(twins)))
    return result


def _damaged(dist: Dist, files: dict[str, int | None]) -> Iterator[str]:
    site = os.path.dirname(dist.info) + os.sep
    # People strip or patch jaxlib on purpose, so only NVIDIA's files are held to their size.
    nvidia = dist.name.startswith("nvidia-")
    for path, size in files.items():
        binary = ".so" in path or path.endswith((".pyd", ".dll", ".bc", "/ptxas"))
        if not (binary or (size and path.endswith(".py") and names.is_jax(dist.name))) or path.endswith(".pyc"):
            continue
        try:
            if os.stat(site + path).st_size != size and nvidia and size is not None:
                yield path
        except (OSError, ValueError):
            yield path
