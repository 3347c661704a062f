"""Choose where wheels wait, and check that everything will fit."""

from __future__ import annotations

import os
import shutil
import tempfile
from typing import NamedTuple, Sequence

from jaxfix.base.text import listed, size
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.wheels import PinnedPackage
from jaxfix.rules.causes import Cause
from jaxfix.system.files import nearest_existing

_SLACK = 2**20
# Unpacked size over packed size: NVIDIA's libraries hardly compress.
_NVIDIA_GROWTH, _USUAL_GROWTH = 1.5, 3.3


class Room(NamedTuple):
    """Space that will be taken in one folder."""

    folder: str
    size: int


class NoRoom(JaxfixError):
    """A file system is too full for what is about to be written to it."""


def require(rooms: Sequence[Room]) -> None:
    """Raise NoRoom unless all of them fit. Those on one file system add up."""
    by_device: dict[int, list[Room]] = {}
    for room in rooms:
        by_device.setdefault(os.stat(nearest_existing(room.folder)).st_dev, []).append(room)
    for sharing in by_device.values():
        wanted = sum(room.size for room in sharing) + _SLACK
        free = shutil.disk_usage(nearest_existing(sharing[0].folder)).free
        if wanted > free:
            folders = listed(room.folder for room in sharing)
            raise NoRoom(
                Cause.DISK_FULL,
                f"About {size(wanted)} is needed for {folders}, and {size(free)} is free.",
                "Free some space. Downloads can go elsewhere: set JAXFIX_CACHE_DIR, or TMPDIR with --no-cache-dir.",
            )


def to_fetch(packages: Sequence[PinnedPackage], folder: str) -> list[Room]:
    coming = [package.size for package in packages if not _is_on_disk(package, folder)]
    # pip holds each download twice for a moment.
    return [Room(folder, sum(coming) + max(coming, default=0)), Room(tempfile.gettempdir(), 0)]


def _is_on_disk(package: PinnedPackage, folder: str) -> bool:
    return (package.url or "").startswith("file:") or os.path.isfile(os.path.join(folder, package.file.filename))


def _unpacked_size(package: PinnedPackage) -> int:
    """An estimate, for use before the wheel is here."""
    if names.is_nvidia(package.name):
        return int(package.size * _NVIDIA_GROWTH)
    return int(package.size * _USUAL_GROWTH)


def choose_folder(packages: Sequence[PinnedPackage], site: str, candidates: Sequence[str]) -> str:
    """The first folder that can be written and has room, along with the environment."""
    shortages = []
    for folder in candidates:
        try:
            require([*to_fetch(packages, folder), Room(site, sum(map(_unpacked_size, packages)))])
        except NoRoom as shortage:
            shortages.append(shortage)
            continue
        if _can_be_written(folder):
            return folder
    if shortages:
        raise shortages[0]
    raise JaxfixError(Cause.FILE_SYSTEM, "No folder for downloads can be written.", "Set TMPDIR to one that can.")


def _can_be_written(folder: str) -> bool:
    try:
        os.makedirs(folder, exist_ok=True)
        os.rmdir(tempfile.mkdtemp(dir=folder))
    except OSError:
        return False
    return True
