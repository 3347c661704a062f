"""The variables that put the right libraries and ptxas ahead of those that shadow them."""

from __future__ import annotations

import os
import re
from typing import Mapping, Sequence

from jaxfix.backends.cuda import toolkits
from jaxfix.backends.cuda.files import wheel_files
from jaxfix.model.installation import Installation
from jaxfix.model.machine import Toolkit
from jaxfix.probes.at_import import ahead, ptxas_variables
from jaxfix.rules import cuda

_STEMS = frozenset(stem for stem, _ in cuda.SONAMES.values())


def corrections(installation: Installation, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to change. The rest of each one is kept."""
    files = _chosen_files(installation)
    libraries = [path for path in files if os.path.basename(path).startswith("lib") and ".so" in path]
    ptxas = next((path for path in files if os.path.basename(path) == "ptxas"), None)
    driver = installation.build and installation.host.driver_folder
    changed = {}
    if libraries:
        changed.update(_for_libraries(libraries, env))
    if driver:
        existing = {**env, **changed}.get("LD_LIBRARY_PATH", "")
        if driver not in existing.split(os.pathsep):
            changed["LD_LIBRARY_PATH"] = f"{existing}{os.pathsep}{driver}" if existing else driver
    if ptxas:
        changed.update(ptxas_variables(ptxas, installation.jaxlib, env))
    return {name: value for name, value in changed.items() if env.get(name) != value}


def as_jax_sees(installation: Installation) -> Mapping[str, str]:
    """The variables once jax has been imported."""
    environment = installation.environment
    if not environment.persisted or os.environ.get("JAXFIX_CORRECTIONS") == "off":
        return os.environ
    stored = installation.host._replace(toolkits=tuple(filter(None, [environment.persisted_toolkit])))
    return {**os.environ, **corrections(installation._replace(host=stored), os.environ)}


def _chosen_files(installation: Installation) -> list[str]:
    """pip's wheels first; without those, the local toolkit that suits the build best."""
    build = installation.build
    if build is None:
        return []
    in_wheels = wheel_files(installation, build.major)
    files = [path for path in in_wheels if not path.endswith((".h", ".hpp")) and os.path.exists(path)]
    kit = toolkit_in_use(installation)
    if kit:
        files += (copy.path for copy in kit.libraries)
    return files


def toolkit_in_use(installation: Installation) -> Toolkit | None:
    build = installation.build
    if build is None or installation.environment.has_pip_libraries(build.major):
        return None
    return toolkits.best(build, installation.jaxlib, installation.host)


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".so")[0]


def _for_libraries(libraries: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    nvjitlink_first = sorted(libraries, key=lambda path: "nvJitLink" not in path)
    folders = list(dict.fromkeys(map(os.path.dirname, nvjitlink_first)))
    changed = {"LD_LIBRARY_PATH": ahead(folders, env.get("LD_LIBRARY_PATH", ""))}
    supplied = _STEMS.intersection(map(_stem, libraries))
    preloaded = [entry for entry in re.split(r"[:\s]+", env.get("LD_PRELOAD", "")) if entry]
    kept = [entry for entry in preloaded if entry in libraries or _stem(entry) not in supplied]
    if kept != preloaded:
        changed["LD_PRELOAD"] = ":".join(kept)
    return changed
