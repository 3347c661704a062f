"""Find the installations of ROCm, and the sonames that each has."""

from __future__ import annotations

import os
import re

from jaxfix.base.text import dotted, numbers
from jaxfix.detection.host import head
from jaxfix.detection.search import Loader, absolute, programs, same_file
from jaxfix.model.accelerators import Rocm
from jaxfix.system.files import list_folder

_SONAME = r"lib(?:amd|hip|hsa|roc|rccl|MIOpen)[\w-]*\.so(?:\.[0-9]+)?"
_HIP = "libamdhip64.so."  # every ROCm has it
_HIP_MAJORS = range(5, 12)


def find(loader: Loader) -> tuple[Rocm, ...]:
    """Those that the loader reaches come first."""
    reached = [*loader.folders, *(os.path.dirname(path) for name, path in loader.cache.items() if _HIP in name)]
    reached += (folder for folder in loader.defaults if _has_hip(folder))
    found: dict[str, Rocm] = {}
    for folder in (*reached, *(f"{root}/{lib}" for root in _roots(loader.root) for lib in ("lib", "lib64"))):
        real = os.path.realpath(folder)
        if real not in found and _has_hip(folder):
            found[real] = _described(folder, folder in reached, loader.root)
    return tuple(found.values())


def _has_hip(folder: str) -> bool:
    return os.path.isdir(folder) and any(os.path.isfile(f"{folder}/{_HIP}{major}") for major in _HIP_MAJORS)


def _roots(root: str) -> list[str]:
    named = absolute(filter(None, (os.environ.get(name) for name in ("ROCM_PATH", "ROCM_HOME"))))
    of_programs = [os.path.dirname(os.path.dirname(os.path.realpath(path))) for path in programs("rocminfo")]
    in_opt = [f"{root}/opt/{name}" for name in sorted(list_folder(f"{root}/opt")) if name.startswith("rocm")]
    # From 7.9 the files are in core-X.Y, and only some packages link /opt/rocm/lib to that.
    cores = [f"{root}/opt/rocm/{name}" for name in sorted(list_folder(f"{root}/opt/rocm")) if name.startswith("core")]
    return [*named, *in_opt, *cores, *of_programs]


def _described(folder: str, is_reached: bool, root: str) -> Rocm:
    sonames: set[str] = set()
    for place in (folder, f"{folder}/rocm_sysdeps/lib"):
        names = (name for name in list_folder(place) if re.fullmatch(_SONAME, name))
        sonames.update(name for name in names if os.path.isfile(f"{place}/{name}"))
    home = os.path.dirname(folder)
    return Rocm(
        root=home,
        version=_version(folder, sonames),
        sonames=tuple(sorted(sonames)),
        folder=None if is_reached else folder,
        is_default=same_file(folder, f"{root}/opt/rocm/lib"),
    )


def _version(folder: str, sonames: set[str]) -> str | None:
    """A distribution's own packages have no version file. HIP's soname then gives the major, up to ROCm 7."""
    for home in (os.path.dirname(os.path.realpath(folder)), os.path.dirname(folder)):
        stem, _, suffix = os.path.basename(home).partition("-")
        version = numbers(head(f"{home}/.info/version"))
        if not version and stem in ("rocm", "core"):
            version = numbers(suffix)
        if version:
            return dotted(version[:3])
    major = max(major for major in _HIP_MAJORS if f"{_HIP}{major}" in sonames)
    return str(major) if major < 7 else None
