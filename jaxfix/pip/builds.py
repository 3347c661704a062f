"""Have pip build the metadata of an sdist, a folder or a repository. It resolves nothing."""

from __future__ import annotations

import json
import os
from typing import Any, Sequence

from jaxfix.base import logins
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.links import Link, sha256_or_none
from jaxfix.model.releases import File, Place, Release, Unbuildable
from jaxfix.model.request import Entry
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip import arguments, sdists
from jaxfix.pip.failures import Operation, ToolFailed
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause

_FIRST_WITH_REPORT = (22, 2)


def release_at(entry: Entry, pip: Pip) -> Release | None:
    """What a path or a URL holds. None if its marker does not hold."""
    what = logins.hidden(entry.text)
    pip.progress.step(f"Reading the requirements of {what}")
    for item in _report([entry._replace(constraint=False)], what, pip):
        origin = item["download_info"]
        place = Place(entry, _url_of(origin), origin, _sha256(origin.get("archive_info", {})))
        return _release(item["metadata"])._replace(place=place)
    return None


def release_in(sdist: Link, pip: Pip) -> Release:
    name, version, what = sdist.name, sdist.version, f"{sdist.name} {sdist.version}"
    hashes = sdists.hashes_for(name, version, pip)
    pip.progress.step(f"Building {what} to read its requirements")
    package = PinnedPackage(name, version, File(sdist.filename, sdist.sha256), hashes, sdist.url)
    line = arguments.requirement_line(package) + sdists.options_for(name, version, pip)
    try:
        (item,) = _report([Entry(line, line=line)], what, pip)
    except ToolFailed as error:
        raise Unbuildable(error, sdist.name) from None
    return _release(item["metadata"])


def _release(metadata: Any) -> Release:
    name, version = names.normalise(metadata["name"]), str(names.version(metadata["version"]))
    return Release(name, version, metadata.get("requires_python", ""), tuple(metadata.get("requires_dist", ())))


def _report(entries: Sequence[Entry], what: str, pip: Pip) -> list[Any]:
    path = os.path.join(pip.scratch.new_folder(), "report.json")
    words = ["install", "--dry-run", "--no-deps", "--ignore-installed", "--ignore-requires-python", "--report", path]
    words += pip.options.build_flags
    if not pip.options.has_src:
        words.append(f"--src={pip.scratch.path('src')}")
    pip.program(oldest=_FIRST_WITH_REPORT)
    variables = {**pip.for_builds(), "PIP_BREAK_SYSTEM_PACKAGES": "1"}  # nothing is written, so PEP 668 has no say yet
    pip.check([*words, *arguments.for_entries(entries, pip.scratch)], Operation.BUILD, what, variables)
    try:
        with open(path, encoding="utf-8") as file:
            return list(json.load(file)["install"])
    except (OSError, ValueError, KeyError) as error:
        raise JaxfixError(Cause.PIP_FAILED, f"pip's report is unreadable ({error!r}).", "Upgrade pip.") from None


def _sha256(archive: Any) -> str | None:
    """Before version 23.1, pip gives one hash as ALGORITHM=DIGITS."""
    return sha256_or_none(archive.get("hashes", {}).get("sha256") or archive.get("hash", "").partition("sha256=")[2])


def _url_of(origin: Any) -> str:
    url = str(origin["url"])
    if "vcs_info" in origin:
        url = f"{origin['vcs_info']['vcs']}+{url}@{origin['vcs_info']['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    return url
