"""Choose where wheels wait, and check that everything will fit."""

from __future__ import annotations

import os
import shutil
import tempfile
from typing import Sequence

from jaxfix.base.text import listed, size
from jaxfix.model.errors import JaxfixError
from jaxfix.pip.fetch import Parcel

_SLACK = 2**20


def _existing(path: str) -> str:
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


def shortage(needs: Sequence[tuple[str, int]]) -> JaxfixError | None:
    """`needs` holds folders and the bytes each will take; those on one file system add up."""
    devices: dict[int, list[tuple[str, int]]] = {}
    for path, count in needs:
        devices.setdefault(os.stat(_existing(path)).st_dev, []).append((path, count))
    for sharing in devices.values():
        wanted, free = sum(count for _, count in sharing), shutil.disk_usage(_existing(sharing[0][0])).free
        if wanted + _SLACK > free:
            return JaxfixError(
                "disk-full",
                f"About {size(wanted + _SLACK)} is needed for {listed(path for path, _ in sharing)}, "
                f"and {size(free)} is free.",
                "Free some space. Downloads can go elsewhere: set JAXFIX_CACHE_DIR, or TMPDIR with --no-cache-dir.",
            )
    return None


def to_fetch(parcels: Sequence[Parcel], folder: str) -> list[tuple[str, int]]:
    coming = [
        parcel.size
        for parcel in parcels
        if not (parcel.file.url or "").startswith("file:")
        and not os.path.isfile(os.path.join(folder, parcel.file.filename))
    ]
    # pip holds each download twice for a moment.
    return [(folder, sum(coming) + max(coming, default=0)), (tempfile.gettempdir(), 0)]


def to_unpack(parcels: Sequence[Parcel]) -> int:
    """An estimate: NVIDIA's libraries hardly compress, and the rest shrink to about a third."""
    return sum(int(parcel.size * (1.5 if parcel.name.startswith("nvidia-") else 3.3)) for parcel in parcels)


def choose_folder(parcels: Sequence[Parcel], site: str, candidates: Sequence[str]) -> str:
    """The first folder that can be written and has room, along with the environment."""
    problem = None
    for folder in candidates:
        short = shortage([*to_fetch(parcels, folder), (site, to_unpack(parcels))])
        problem = problem or short
        try:
            if not short:
                os.makedirs(folder, exist_ok=True)
                os.rmdir(tempfile.mkdtemp(dir=folder))
                return folder
        except OSError:
            continue
    raise problem or JaxfixError(
        "file-system", "No folder for downloads can be written.", "Set TMPDIR to one that can."
    )
