"""Put the files and variables of an installation to the model of XLA's search."""

from __future__ import annotations

import os
import shutil
from typing import Mapping

from jaxfix.backends.cuda.lookup import Search
from jaxfix.environment import dists
from jaxfix.model.installation import Installation
from jaxfix.probes.at_import import DATA_DIR_FLAG
from jaxfix.rules import cuda


def wheel_files(installation: Installation, major: int) -> list[str]:
    """The files of the installed NVIDIA wheels of one CUDA major."""
    installed = installation.environment.dists.values()
    own = (dist for dist in installed if cuda.wheel_major(dist.name, dist.version) == major)
    return [path for dist in own for path in dists.paths(dist)]


def search(installation: Installation, env: Mapping[str, str]) -> Search:
    environment, flags = installation.environment, DATA_DIR_FLAG.findall(env.get("XLA_FLAGS", ""))
    return Search(
        installation.jaxlib,
        _is_usable,
        on_path=shutil.which("ptxas", path=env.get("PATH", "")),
        site=environment.dists["jaxlib"].site,
        prefix=environment.prefix,
        flag=flags[-1].strip("'\"") if flags else None,
        cuda_root=env.get("CUDA_ROOT"),
    )


def _is_usable(path: str) -> bool:
    if os.path.basename(path) == "ptxas":
        return os.access(path, os.X_OK)
    return os.path.exists(path)
