"""The variables that put the right libraries and ptxas ahead of those that shadow them."""

from __future__ import annotations

import os
import re
from typing import Mapping

from jaxfix.index.model import Release
from jaxfix.planner import toolkits
from jaxfix.planner.records import Option
from jaxfix.rules import cuda
from jaxfix.verify import lookup
from jaxfix.verify.records import Subject

_STEMS = tuple(stem for stem, _ in cuda.SONAMES.values())


def corrections(subject: Subject, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to change. The rest of each one is kept."""
    files = _chosen_files(subject)
    libraries = [path for path in files if os.path.basename(path).startswith("lib") and ".so" in path]
    folders = list(dict.fromkeys(map(os.path.dirname, sorted(libraries, key=lambda path: "nvJitLink" not in path))))
    changed = {}
    if folders:
        changed["LD_LIBRARY_PATH"] = _ahead(folders, env.get("LD_LIBRARY_PATH"))
        ours = {os.path.basename(path).partition(".so")[0] for path in libraries} & set(_STEMS)
        preloaded = [entry for entry in re.split(r"[:\s]+", env.get("LD_PRELOAD", "")) if entry]
        kept = [
            entry
            for entry in preloaded
            if entry in libraries or os.path.basename(entry).partition(".so")[0] not in ours
        ]
        if kept != preloaded:
            changed["LD_PRELOAD"] = ":".join(kept)
    ptxas = next((path for path in files if os.path.basename(path) == "ptxas"), None)
    if ptxas:
        root = os.path.dirname(os.path.dirname(ptxas))
        changed["PATH"] = _ahead([os.path.dirname(ptxas)], env.get("PATH", os.defpath))
        if lookup.has_libdevice(root):
            quoted = f'"{root}"' if re.search(r"\s", root) else root
            others = lookup.DATA_DIR_FLAG.sub("", env.get("XLA_FLAGS", "")).strip()
            changed["XLA_FLAGS"] = f"{others} --xla_gpu_cuda_data_dir={quoted}".strip()
            if "CUDA_ROOT" in env:
                changed["CUDA_ROOT"] = root
    return {name: value for name, value in changed.items() if env.get(name) != value}


def _chosen_files(subject: Subject) -> list[str]:
    """pip's wheels first; without those, the local toolkit that suits the build best."""
    build = subject.build
    if build is None:
        return []
    files = [
        path for path in lookup.wheel_files(subject, build.major) if "/include/" not in path and os.path.exists(path)
    ]
    if not subject.environment.has_pip_libraries(build.major):
        jaxlib = Release("jaxlib", subject.environment.dists["jaxlib"].version)
        kit = toolkits.best(Option(jaxlib, jaxlib, build), subject.host)
        files += [copy.path for copy in kit.libraries] if kit else []
    return files


def _ahead(folders: list[str], existing: str | None) -> str:
    rest = existing.split(os.pathsep) if existing else []
    return os.pathsep.join([*folders, *(entry for entry in rest if entry not in folders)])
