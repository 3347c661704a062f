"""Requirements that name a place: build their wheels before anything changes, and record where each came from."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import json
import os
from typing import Collection, Mapping, Sequence

from jaxfix.model.environment import Dist
from jaxfix.model.links import link_to
from jaxfix.model.releases import File
from jaxfix.model.request import Entry
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip import arguments
from jaxfix.pip.failures import Operation
from jaxfix.pip.runner import Pip
from jaxfix.system.files import list_folder, read_whole, write_atomically
from jaxfix.system.urls import as_url

_ORIGIN_FILE = "direct_url.json"


def build_into(folder: str, entries: Sequence[Entry], pip: Pip) -> None:
    words = ["wheel", "--no-deps", "--wheel-dir", folder, *pip.options.build_flags]
    # One --hash makes pip demand them of every line.
    for group in ([each for each in entries if each.hashes], [each for each in entries if not each.hashes]):
        if group:
            requirements = arguments.for_entries(group, pip.scratch)
            pip.check([*words, *requirements], Operation.BUILD, "the requirements", pip.for_builds())


def wheels_for(entries: Sequence[Entry], projects: Collection[str], pip: Pip) -> tuple[PinnedPackage, ...]:
    """A wheel on disk for each of the projects that these entries turn out to be."""
    folder = pip.scratch.new_folder()
    build_into(folder, entries, pip)
    links = filter(None, (link_to(as_url(os.path.join(folder, name))) for name in list_folder(folder)))
    return tuple(
        PinnedPackage(link.name, link.version, File(link.filename), url=link.url, named_by_url=True)
        for link in links
        if link.name in projects
    )


def may_need_setup_py_install(pip: Pip) -> bool:
    """Before 23.1, and without the package `wheel`, pip installs a plain setup.py and cannot make a wheel of it."""
    return pip.program().version < (23, 1) and "wheel" not in pip.environment.dists


def record_origin(dist: Dist, origin: Mapping[str, object]) -> None:
    """Write the file of PEP 610, by which `pip freeze` names the place that the user gave."""
    path, text = os.path.join(dist.info, _ORIGIN_FILE), json.dumps(origin, sort_keys=True)
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    write_atomically(path, text)
    _replace_row(dist, f"sha256={digest},{len(text)}")


def forget_origin(dist: Dist) -> None:
    """For a package that the user asked for by name, though the installer was given its URL."""
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.path.join(dist.info, _ORIGIN_FILE))
        _replace_row(dist, None)


def _replace_row(dist: Dist, hash_and_size: str | None) -> None:
    record, name = os.path.join(dist.info, "RECORD"), f"{os.path.basename(dist.info)}/{_ORIGIN_FILE}"
    rows = [row for row in read_whole(record).splitlines(keepends=True) if not row.startswith(f"{name},")]
    if hash_and_size:
        rows.append(f"{name},{hash_and_size}\n")
    write_atomically(record, "".join(rows))
