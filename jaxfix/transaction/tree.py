"""List the parts of an environment that a transaction watches. Standard library only, like `journal`."""

from __future__ import annotations

import os
import re
from typing import Iterable, Iterator

from jaxfix.system.files import list_folder
from jaxfix.transaction import journal


def walk(top: str) -> Iterator[str]:
    """A path and all below it, without following links."""
    if os.path.lexists(top):
        yield top
    if not os.path.islink(top):
        for folder, folders, files in os.walk(top):
            yield from (os.path.join(folder, name) for name in folders + files)


def watched(roots: Iterable[str], touched: Iterable[str]) -> set[str]:
    """The entries of each root, and everything under the touched ones."""
    entries = {os.path.join(root, name) for root in roots for name in list_folder(root) if name != journal.FOLDER}
    return entries | {path for top in touched for path in walk(top)}


def is_develop_file(name: str) -> bool:
    """What `setup.py develop` leaves, and no RECORD lists."""
    return name == "easy-install.pth" or name.endswith(".egg-link")


def project_of(name: str) -> str | None:
    """The project that a .dist-info folder records. pip renames one to ~… while it replaces it."""
    if not name.endswith(".dist-info") or name.startswith("~"):
        return None
    return re.sub(r"[_.]+", "-", name.partition("-")[0]).lower()


def versions_in(paths: Iterable[str]) -> dict[str, str]:
    """The version of each project whose .dist-info is among these paths."""
    versions = {}
    for name in map(os.path.basename, paths):
        project = project_of(name)
        if project:
            versions[project] = os.path.splitext(name)[0].partition("-")[2]
    return versions
