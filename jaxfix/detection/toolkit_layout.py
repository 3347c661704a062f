"""Where a CUDA toolkit keeps its files, in the layouts of NVIDIA, conda and the Linux distributions."""

from __future__ import annotations

import os

from jaxfix.detection import libraries, parsers
from jaxfix.detection.search import Loader
from jaxfix.model.machine import FoundBy, Library
from jaxfix.system.files import read_or_empty

_VERSION_FILES = ("version.json", "version.txt", "lib/cuda/version.txt")
_LIBDEVICE_FOLDERS = ("nvvm/libdevice", "lib", "lib/nvidia-cuda-toolkit/libdevice", "lib/cuda/nvvm/libdevice")


def ptxas_path(root: str) -> str:
    return f"{root}/bin/ptxas"


def has_libdevice(root: str) -> bool:
    return any(os.path.isfile(f"{root}/{folder}/libdevice.10.bc") for folder in _LIBDEVICE_FOLDERS)


def stated_version(root: str) -> str | None:
    """The version that the toolkit's own version file gives."""
    for file in _VERSION_FILES:
        version = parsers.toolkit_version(read_or_empty(f"{root}/{file}"))
        if version:
            return version
    return None


def stated_library_version(root: str, name: str) -> str | None:
    """The version that version.json gives for the runtime or CUPTI."""
    return parsers.toolkit_version(read_or_empty(f"{root}/version.json"), f"cuda_{name}")


def header_folders(root: str, arch: str) -> list[str]:
    return [f"{folder}/include" for folder in (root, *_target_folders(root, arch))]


def own_libraries(root: str, loader: Loader) -> list[Library]:
    """The libraries that lie inside the toolkit, without their versions."""
    found = []
    for folder in _library_folders(root, loader.arch):
        found += libraries.in_folder(folder, loader.names(folder), found_by=FoundBy.TOOLKIT)
    return found


def _library_folders(root: str, arch: str) -> list[str]:
    folders = [f"{root}/lib64", f"{root}/lib", f"{root}/lib/{arch}-linux-gnu", f"{root}/extras/CUPTI/lib64"]
    folders += [f"{target}/lib" for target in _target_folders(root, arch)]
    # NVIDIA's HPC SDK keeps the maths libraries of cuda/X.Y in math_libs/X.Y.
    parent, release = os.path.split(root)
    if os.path.basename(parent) == "cuda":
        folders.append(f"{os.path.dirname(parent)}/math_libs/{release}/lib64")
    return folders


def _target_folders(root: str, arch: str) -> list[str]:
    folders = [f"{root}/targets/{arch}-linux"]
    if arch == "aarch64":
        folders.append(f"{root}/targets/sbsa-linux")  # NVIDIA's name for ARM servers
    return folders
