"""Find the copies of CUDA's libraries and of ptxas. `versions` says which version each one is."""

from __future__ import annotations

import os
import re
from typing import Iterable

from jaxfix.base.text import Numbers, numbers
from jaxfix.detection.search import Loader, programs, same_file
from jaxfix.model.machine import FoundBy, Library
from jaxfix.rules.cuda import SONAMES

_NAME_BY_STEM = {stem: name for name, (stem, _) in SONAMES.items()}
_FILE_NAME = re.compile(r"(lib[A-Za-z]+)\.so\.[0-9]{1,9}(?:\.[0-9]{1,9})*")


def identify(file_name: str) -> str | None:
    """Which of JAX's libraries a file is: "cublas" for libcublas.so.12."""
    match = _FILE_NAME.fullmatch(file_name)
    if not match:
        return None
    return _NAME_BY_STEM.get(match[1])


def suffix_of(path: str) -> str:
    """What follows ".so." in a file's name: "11.0" for libcudart.so.11.0."""
    return os.path.basename(path).partition(".so.")[2]


def series_of(path: str) -> int:
    """The first number of the suffix: 9 for libcudnn.so.9."""
    return numbers(suffix_of(path))[0]


def in_folder(folder: str, file_names: Iterable[str], found_by: FoundBy) -> list[Library]:
    """Those of a folder's files that the loader could ask for by name, newest first."""
    found = []
    for file_name in file_names:
        name = identify(file_name)
        path = os.path.join(folder, file_name)
        if name and _is_soname(name, numbers(suffix_of(path))) and os.path.isfile(path):
            found.append(Library(name, path, found_by=found_by))
    found.sort(key=lambda library: (numbers(suffix_of(library.path)), library.name, library.path), reverse=True)
    return found


def _is_soname(name: str, suffix: Numbers) -> bool:
    """Sonames had a minor number up to CUDA 10, and in CUDA 11's runtime and CUPTI."""
    if len(suffix) == 1:
        return True
    if len(suffix) > 2 or name in ("cudnn", "nccl"):
        return False
    if name in ("cudart", "cupti"):
        return suffix[0] <= 11
    return suffix[0] <= 10


def in_loaders_reach(name: str, loader: Loader) -> list[Library]:
    """The copies of one library on LD_LIBRARY_PATH, then those in the loader's cache and default folders."""
    found = [library for library in _on_library_path(loader) if library.name == name]
    file_names = list(loader.cache)
    for folder in loader.defaults:
        file_names += loader.names(folder)
    for file_name in dict.fromkeys(file_names):
        if identify(file_name) != name:
            continue
        path = loader.find_unaided(file_name)
        if path:
            found += in_folder(os.path.dirname(path), [file_name], found_by=FoundBy.LOADER)
    return found


def shadowing(loader: Loader) -> list[Library]:
    """The copies that environment variables put ahead of any other, in search order, still without versions."""
    compilers = [Library("ptxas", path, found_by=FoundBy.PATH) for path in programs("ptxas")]
    return [
        *_without_aliases(_preloaded(loader)),
        *_without_aliases(_on_library_path(loader)),
        *_without_aliases(compilers),
    ]


def _on_library_path(loader: Loader) -> list[Library]:
    found = []
    for folder in loader.folders:
        found += in_folder(folder, loader.names(folder), found_by=FoundBy.LD_LIBRARY_PATH)
    return found


def _preloaded(loader: Loader) -> list[Library]:
    found = []
    for path in loader.preloaded:
        name = identify(os.path.basename(path)) or identify(os.path.basename(os.path.realpath(path)))
        if name:
            found.append(Library(name, _soname_path(path, loader), found_by=FoundBy.LD_PRELOAD))
    return found


def _soname_path(path: str, loader: Loader) -> str:
    """A preloaded library answers to its soname, whichever of its names the variable gives."""
    folder = os.path.dirname(path)
    for sibling in in_folder(folder, loader.names(folder), found_by=FoundBy.LD_PRELOAD):
        if same_file(sibling.path, path):
            return sibling.path
    return path


def _without_aliases(copies: list[Library]) -> list[Library]:
    """Each file once: /bin is often /usr/bin, and lib64 often lib."""
    unique: dict[str, Library] = {}
    for library in copies:
        folder, file_name = os.path.split(library.path)
        unique.setdefault(os.path.join(os.path.realpath(folder), file_name), library)
    return list(unique.values())
