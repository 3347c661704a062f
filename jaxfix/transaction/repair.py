"""Mend what an uninstall leaves behind, or takes that it should not."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterable

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Layout


def can_be_uninstalled(dist: Dist) -> bool:
    """Whether its record is sound enough for pip or uv."""
    return dist.info.endswith(".dist-info") and "METADATA" not in dist.damage and bool(dists.recorded(dist))


def remove_remains(leaving: Iterable[Dist]) -> None:
    """Remove what an uninstall cannot: a second record of a package, or one with no metadata."""
    for dist in leaving:
        if not os.path.lexists(dist.info):
            continue
        for path in dists.paths(dist):
            with contextlib.suppress(OSError):
                os.unlink(path)
        if os.path.isdir(dist.info):
            shutil.rmtree(dist.info)
        else:
            os.unlink(dist.info)


def remake_shared_files(layout: Layout, removed: Iterable[str]) -> None:
    """NVIDIA's wheels share empty `__init__.py` files, and removing one wheel removes them for all."""
    lost = {path for path in removed if path.endswith("__init__.py")}
    if not lost:
        return
    survivors = (dist for site in layout.sites for dist in dists.in_folder(site))
    for dist in survivors:
        if not names.is_nvidia(dist.name) and not dist.name.startswith("jax-"):
            continue
        for name, size in dists.recorded(dist).items():
            path = os.path.normpath(os.path.join(dist.site, name))
            if size == 0 and path in lost and not os.path.exists(path):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                open(path, "x").close()
