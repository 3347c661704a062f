"""Mend what an uninstall takes that it should not."""

from __future__ import annotations

import os
from typing import Iterable

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Layout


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
