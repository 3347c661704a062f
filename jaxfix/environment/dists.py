"""Read what pip recorded about installed distributions."""

from __future__ import annotations

import json
import os
import re
import zlib
from functools import lru_cache
from typing import Any, Iterable, Iterator, Mapping

from jaxfix.base import logins
from jaxfix.environment import develop
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.system.files import csv_rows, list_folder, read_whole
from jaxfix.system.urls import as_url

_SCRIPT_SECTION = r"(?ms)^\[(?:console|gui)_scripts\]$(.*?)(?=^\[|\Z)"
_SCRIPT_NAME = r"(?m)^[ \t]*([^\s=/]+)[ \t]*="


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
            extra, _, condition = line.strip("[]").partition(":")  # either part may be missing
            clauses = [f"({condition})"] if condition else []
            if extra:
                clauses.append(f'extra == "{extra}"')
            marker = " and ".join(clauses)
        elif marker:
            found.append(f"{line} ; {marker}")
        else:
            found.append(line)
    return found


def in_folder(folder: str) -> Iterator[Dist]:
    """Every record in a folder, of each kind that pip or setuptools has ever written."""
    for name in list_folder(folder):
        path, dist = os.path.join(folder, name), None
        if name.startswith("~"):
            continue
        if name.endswith((".dist-info", ".egg-info")):
            dist = _read(path) or _from_file_name(path, path)
        elif name.endswith(".egg"):
            dist = _egg(path)
        elif name.endswith(".egg-link"):
            dist = _developed(path)
        if dist:
            yield dist


def _egg(path: str) -> Dist | None:
    info = os.path.join(path, "EGG-INFO")
    dist = _read(info) or _from_file_name(path, info)
    return dist and dist._replace(pointer=path)


def _developed(link: str) -> Dist | None:
    source, project = develop.link_target(link), names.normalise(os.path.basename(link)[: -len(".egg-link")])
    if source is None:
        return None
    found = (_read(os.path.join(source, name)) for name in list_folder(source) if name.endswith(".egg-info"))
    return next((dist._replace(pointer=link) for dist in found if dist and dist.name == project), None)


def _text_in(info: str, name: str) -> str:
    """One file of a record, which may lie in a zipped egg."""
    egg = os.path.dirname(info)
    if not egg.endswith(".egg") or not os.path.isfile(egg):
        return read_whole(os.path.join(info, name))
    import zipfile  # at the top, it would slow every plan

    try:
        with zipfile.ZipFile(egg) as archive:
            return archive.read(f"EGG-INFO/{name}").decode("utf-8", "replace")
    except (OSError, KeyError, zipfile.BadZipFile, zlib.error):
        return ""


def _headers(info: str) -> dict[str, list[str]]:
    path = info  # distutils writes one file
    if info.endswith(".dist-info"):
        path = os.path.join(info, "METADATA")
    elif not os.path.isfile(info):
        return parse_headers(_text_in(info, "PKG-INFO").splitlines())
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return parse_headers(file)
    except OSError:
        return {}


def _read(info: str) -> Dist | None:
    fields = _headers(info)
    if "name" not in fields or "version" not in fields:
        return None
    requires = fields.get("requires-dist", [])
    if not requires and not info.endswith(".dist-info"):
        requires = parse_egg_requires(_text_in(info, "requires.txt"))
    return Dist(names.normalise(fields["name"][0]), fields["version"][0], tuple(requires), info)


def _from_file_name(path: str, info: str) -> Dist | None:
    name, *more = os.path.splitext(os.path.basename(path))[0].split("-")
    if not more or not more[0]:
        return None
    return Dist(names.normalise(name), more[0], info=info, damage=("METADATA",))


def recorded(dist: Dist) -> Mapping[str, int | None]:
    """A distribution's files, relative to its site folder, with their sizes where recorded."""
    if dist.pointer:
        return {}
    if dist.info.endswith(".egg-info"):
        lines = read_whole(os.path.join(dist.info, "installed-files.txt")).splitlines()
        return {os.path.normpath(os.path.join(os.path.basename(dist.info), line)): None for line in lines if line}
    return _parse_record(read_whole(os.path.join(dist.info, "RECORD")))


@lru_cache(maxsize=64)  # one command reads the stack's records several times, and NumPy's and SciPy's are long
def _parse_record(text: str) -> Mapping[str, int | None]:
    files: dict[str, int | None] = {}
    for row in csv_rows(text):
        files[row[0]] = int(row[2]) if len(row) > 2 and row[2].isdecimal() else None
    return files


def hashes(dist: Dist) -> dict[str, str]:
    return hashes_in(read_whole(os.path.join(dist.info, "RECORD")))


def hashes_in(record: str) -> dict[str, str]:
    """What the text of a RECORD gives for each file."""
    return {row[0]: "".join(row[1:2]) for row in csv_rows(record)}


def paths(dist: Dist) -> list[str]:
    return [os.path.normpath(os.path.join(dist.site, path)) for path in recorded(dist)]


def requires_python(dist: Dist) -> str:
    return _headers(dist.info).get("requires-python", [""])[0]


def is_from_a_place(dist: Dist) -> bool:
    """Whether it came from a path, a URL, a repository or conda, so that no release of an index can stand in for it."""
    return bool(dist.pointer or dist.conda or _text_in(dist.info, "direct_url.json"))


def origin(dist: Dist) -> dict[str, Any] | None:
    """The place that it came from, as in PEP 610. None for a release of an index, or of conda."""
    if dist.pointer.endswith(".egg-link"):
        return {"url": as_url(project_folder(dist)), "dir_info": {"editable": True}}
    try:
        found = json.loads(_text_in(dist.info, "direct_url.json"))
        is_whole = {"vcs", "commit_id"} <= found["vcs_info"].keys() if "vcs_info" in found else True
        return {**found, "url": logins.removed(found["url"])} if is_whole and not is_condas(dist) else None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None


def is_condas(dist: Dist) -> bool:
    return dist.conda or _text_in(dist.info, "INSTALLER").strip() == "conda"


def is_users_own(dist: Dist) -> bool:
    """Whether the user installed it from a folder. conda's packages name the folder in which they were built."""
    if is_condas(dist):
        return False
    return dist.pointer.endswith(".egg-link") or '"dir_info"' in _text_in(dist.info, "direct_url.json")


def project_folder(developed: Dist) -> str:
    """The second line of an .egg-link leads from the code to the setup.py."""
    way_back = "".join(read_whole(developed.pointer).splitlines()[1:2])
    return os.path.normpath(os.path.join(developed.site, way_back))


def script_names(dist: Dist) -> list[str]:
    """The programs that it put in bin, which an egg's record lists nowhere else."""
    return [
        *entry_point_scripts(_text_in(dist.info, "entry_points.txt")),
        *list_folder(os.path.join(dist.info, "scripts")),
    ]


def entry_point_scripts(text: str) -> Iterator[str]:
    """The programs that an installer makes from an entry_points.txt."""
    suffix = ".exe" if os.name == "nt" else ""
    for section in re.findall(_SCRIPT_SECTION, text.replace("\r", "")):
        yield from (name + suffix for name in re.findall(_SCRIPT_NAME, section))
