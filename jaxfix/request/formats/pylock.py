"""pylock.toml (PEP 751), with some of its groups and no extra."""

from __future__ import annotations

import re
from typing import Sequence

from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.model.links import link_to
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table

# An older `packaging` cannot read these, so they are settled first.
_MEMBERSHIP = r"""["']([^"']*)["']\s+(not\s+)?in\s+(extras|dependency_groups)\b"""
_TRUE, _FALSE = "os_name != ''", "os_name == ''"


def read(document: Table, contents: Contents, groups: Sequence[str] = ()) -> None:
    """With no `groups`, those that the lock has as its default."""
    if document.text("lock-version").partition(".")[0] != "1":
        raise Malformed(
            f"jaxfix reads lock-version 1, and not {excerpt(document.text('lock-version'))}", "Upgrade jaxfix."
        )
    contents.check_python(document.text("requires-python"))
    if not any(map(contents.holds, document.texts("environments") or [""])):
        contents.note(f"was not made for {contents.platform}, so it may lack packages that are needed there.")
    groups = list(map(names.normalise, groups or document.texts("default-groups")))
    packages = document.tables("packages")
    wanted = [package for package in packages if contents.holds(_without_groups(package.text("marker"), groups))]
    for package in wanted:
        _add(package, contents)


def _digest(file: Table) -> str:
    return f"sha256:{file.table('hashes').text('sha256')}"


def _without_groups(marker: str, groups: Sequence[str]) -> str:
    def settled(match: re.Match[str]) -> str:
        is_member = match[3] == "dependency_groups" and names.normalise(match[1]) in groups
        return _FALSE if is_member == bool(match[2]) else _TRUE

    return re.sub(_MEMBERSHIP, settled, marker)


def _add(package: Table, contents: Contents) -> None:
    name = with_extras(package.text("name"), ())
    vcs, directory, archive = map(package.table, ("vcs", "directory", "archive"))
    if "vcs" in package:
        contents.add_repository(
            name, vcs.text("url"), vcs.text("commit-id"), vcs.text("subdirectory"), vcs.text("type")
        )
    elif "directory" in package:
        contents.add_path(
            name, f"{directory.text('path')}/{directory.text('subdirectory')}", directory.flag("editable")
        )
    elif "url" in archive:
        contents.add_url(name, archive.text("url"), archive.text("subdirectory"), _digest(archive))
    elif "archive" in package:
        contents.add_path(name, archive.text("path"), digest=_digest(archive))
    else:
        _add_release(name, package, contents)


def _add_release(name: str, package: Table, contents: Contents) -> None:
    tables = [*package.tables("wheels"), *([package.table("sdist")] if "sdist" in package else ())]
    files = {file.text("url") or file.text("path"): _digest(file) for file in tables}
    links = list(filter(None, map(link_to, files)))
    on_disk = (file.text("path") for file in tables if "path" in file)
    path = next(filter(contents.suits, on_disk), None)
    if path:
        contents.add_path(name, path, digest=files.get(path, ""))
        return
    version = package.text("version") or "".join(link.version for link in links[:1])
    contents.add_locked(name, version, files)
    suited = [link for link in links if contents.suits(link.url)]
    if package.text("index"):
        contents.tie(name, contents.source(package.text("index")))
    elif links and not names.has_cuda_tag(version):  # the legacy page, or the user's copy of it, has those
        link = max(suited or links, key=lambda link: link.is_wheel)
        contents.tie(name, contents.source(link.url, is_flat=True))
