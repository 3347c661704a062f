"""The variables that put the right libraries and ptxas ahead of those that shadow them."""

from __future__ import annotations

import os
import re
from typing import Mapping, Sequence

from jaxfix.compat import toolkits
from jaxfix.model.installation import Installation
from jaxfix.rules import cuda
from jaxfix.verify import lookup

_STEMS = frozenset(stem for stem, _ in cuda.SONAMES.values())


def corrections(installation: Installation, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to change. The rest of each one is kept."""
    files = _chosen_files(installation)
    libraries = [path for path in files if os.path.basename(path).startswith("lib") and ".so" in path]
    ptxas = next((path for path in files if os.path.basename(path) == "ptxas"), None)
    changed = {}
    if libraries:
        changed.update(_for_libraries(libraries, env))
    if ptxas:
        changed.update(_for_ptxas(ptxas, env))
    return {name: value for name, value in changed.items() if env.get(name) != value}


def _chosen_files(installation: Installation) -> list[str]:
    """pip's wheels first; without those, the local toolkit that suits the build best."""
    build = installation.build
    if build is None:
        return []
    in_wheels = lookup.wheel_files(installation, build.major)
    files = [path for path in in_wheels if not path.endswith((".h", ".hpp")) and os.path.exists(path)]
    if not installation.environment.has_pip_libraries(build.major):
        kit = toolkits.best(build, installation.jaxlib, installation.host)
        if kit:
            files += (copy.path for copy in kit.libraries)
    return files


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".so")[0]


def _for_libraries(libraries: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    nvjitlink_first = sorted(libraries, key=lambda path: "nvJitLink" not in path)
    folders = list(dict.fromkeys(map(os.path.dirname, nvjitlink_first)))
    changed = {"LD_LIBRARY_PATH": _ahead(folders, env.get("LD_LIBRARY_PATH", ""))}
    supplied = _STEMS.intersection(map(_stem, libraries))
    preloaded = [entry for entry in re.split(r"[:\s]+", env.get("LD_PRELOAD", "")) if entry]
    kept = [entry for entry in preloaded if entry in libraries or _stem(entry) not in supplied]
    if kept != preloaded:
        changed["LD_PRELOAD"] = ":".join(kept)
    return changed


def _for_ptxas(ptxas: str, env: Mapping[str, str]) -> dict[str, str]:
    folder = os.path.dirname(ptxas)
    root = os.path.dirname(folder)
    changed = {"PATH": _ahead([folder], env.get("PATH", os.defpath))}
    if not lookup.has_libdevice(root):
        return changed
    flag = f"--xla_gpu_cuda_data_dir={root}"
    if re.search(r"\s", root):
        flag = f'--xla_gpu_cuda_data_dir="{root}"'
    other_flags = lookup.DATA_DIR_FLAG.sub("", env.get("XLA_FLAGS", "")).strip()
    changed["XLA_FLAGS"] = f"{other_flags} {flag}".strip()
    if "CUDA_ROOT" in env:
        changed["CUDA_ROOT"] = root
    return changed


def _ahead(folders: Sequence[str], existing: str) -> str:
    entries = list(folders)
    if existing:
        entries += (entry for entry in existing.split(os.pathsep) if entry not in folders)
    return os.pathsep.join(entries)
