"""Describe one CUDA toolkit: its release, the libraries that would load with it, and what it lacks."""

from __future__ import annotations

import os
from typing import NamedTuple

from jaxfix.base.text import dotted, numbers
from jaxfix.detection import libraries, toolkit_layout
from jaxfix.detection.search import Loader, same_file
from jaxfix.detection.versions import VersionFinder, header_version
from jaxfix.model.machine import FoundBy, Library, Toolkit
from jaxfix.rules.cuda import NEWEST_MAJOR, SONAMES, wheel_series

_PACKAGED_APART = ("cudnn", "nccl")  # not part of a toolkit, so they may lie anywhere
_NUMBERED_LIKE_THE_TOOLKIT = ("cudart", "cupti")


class _Installation(NamedTuple):
    """What is learnt first about a toolkit, and every later step needs."""

    root: str
    own: list[Library]  # the libraries inside it
    release: str | None  # such as 12.4
    major: int  # 0 if unknown


def describe(root: str, found_by: list[str], loader: Loader, versions: VersionFinder) -> Toolkit:
    own = toolkit_layout.own_libraries(root, loader)
    ptxas_path = toolkit_layout.ptxas_path(root)
    ptxas = versions.of("ptxas", ptxas_path) if os.path.isfile(ptxas_path) else None
    runtimes = _named("cudart", own)
    version = (
        toolkit_layout.stated_version(root)
        or next(filter(None, (versions.of("cudart", runtime.path) for runtime in runtimes)), None)
        or header_version("cudart", toolkit_layout.header_folders(root, loader.arch))
        or ptxas
    )
    release, major = None, 0
    if version:
        release, major = dotted(numbers(version)[:2]), numbers(version)[0]
    elif runtimes:
        major = libraries.series_of(runtimes[0].path)
    installation = _Installation(root, own, release, major)

    chosen = _choose_libraries(installation, loader, versions)
    chosen = {name: _with_version(library, installation, versions) for name, library in chosen.items()}
    cudnn = _cudnn_version(installation, chosen, loader)

    contents = list(chosen.values())
    missing = [name for name in _required_names(major) if name not in chosen]
    if ptxas:
        contents.append(Library("ptxas", ptxas_path, ptxas, FoundBy.TOOLKIT))
    else:
        missing.append("ptxas")
    if not toolkit_layout.has_libdevice(root):
        missing.append("libdevice")
    return Toolkit(
        root=root,
        cuda=release,
        cudnn=cudnn,
        ptxas=ptxas,
        missing=tuple(missing),
        on_loader_path=_loads_unaided(chosen, cudnn, loader),
        libraries=tuple(contents),
        found_by=tuple(found_by),
    )


def _named(name: str, copies: list[Library]) -> list[Library]:
    return [library for library in copies if library.name == name]


def _required_names(major: int) -> list[str]:
    """The libraries that JAX needs a toolkit itself to hold."""
    names = [name for name in SONAMES if name not in _PACKAGED_APART]
    if major < 12:
        names.remove("nvjitlink")
    return names


def _choose_libraries(installation: _Installation, loader: Loader, versions: VersionFinder) -> dict[str, Library]:
    """The one copy of each library that JAX would use with this toolkit."""
    major = installation.major
    required = _required_names(major)
    chosen: dict[str, Library] = {}
    for library in installation.own:
        if library.name in required and _has_soname_for(library, major):
            chosen.setdefault(library.name, library)

    sought_anywhere = list(_PACKAGED_APART)
    if major == 10 and "cublas" not in chosen:  # CUDA 10.1 and 10.2 put cuBLAS in the system's folder
        sought_anywhere.append("cublas")
    runtime = chosen.get("cudart")  # a toolkit is active if its runtime is the one that would load now
    is_active = runtime is not None and same_file(runtime.path, loader.find(os.path.basename(runtime.path)))
    for name in sought_anywhere:
        for candidate in _candidates(name, installation, loader, is_active):
            if _was_built_for(candidate, major, versions):
                chosen[name] = candidate
                break
    return chosen


def _has_soname_for(library: Library, major: int) -> bool:
    """Whether a file has the soname that a build for this CUDA major asks for."""
    suffix = libraries.suffix_of(library.path)
    if major <= NEWEST_MAJOR:
        _stem, suffixes = SONAMES[library.name]
        if suffixes.get(major):
            return suffix == suffixes[major]
    if library.name in _PACKAGED_APART:
        return True
    if major > NEWEST_MAJOR:
        return suffix == str(wheel_series(library.name, major))
    if library.name == "cusolver" and major == 11 and suffix == "10":  # as in CUDA 11.0
        return True
    return libraries.series_of(library.path) == major


def _was_built_for(library: Library, major: int, versions: VersionFinder) -> bool:
    if library.name == "cudnn":
        return versions.cuda_major_of_cudnn(library.path) in (None, major)
    return _has_soname_for(library, major)


def _candidates(name: str, installation: _Installation, loader: Loader, is_active: bool) -> list[Library]:
    """The copies of a library that could load with a toolkit, the likeliest first."""
    inside = _named(name, installation.own)
    outside = libraries.in_loaders_reach(name, loader)
    # To use a toolkit that is not active, its folders must be put first.
    search_order = outside + inside if is_active else inside + outside
    for position, library in enumerate(search_order):  # one record for a file, whichever link or folder led to it
        search_order[position] = next((own for own in inside if same_file(own.path, library.path)), library)

    # Sonames do not compete, so take the newest that JAX has a build for.
    newest_first = sorted(search_order, key=lambda library: -libraries.series_of(library.path))
    if name == "cudnn" and installation.major < 12:  # no build pairs cuDNN 9 with CUDA 11
        return sorted(newest_first, key=lambda library: libraries.series_of(library.path) >= 9)
    return newest_first


def _with_version(library: Library, installation: _Installation, versions: VersionFinder) -> Library:
    version = versions.of(library.name, library.path)
    # CUPTI never tells its version, and CUDA 11's runtime does only with a driver.
    if not version and library.name in _NUMBERED_LIKE_THE_TOOLKIT:
        version = toolkit_layout.stated_library_version(installation.root, library.name) or installation.release
    return library._replace(version=version)


def _cudnn_version(installation: _Installation, chosen: dict[str, Library], loader: Loader) -> str | None:
    """The library's own version. A header stands in only for a library that cannot be asked or seen."""
    if "cudnn" in chosen:
        if chosen["cudnn"].version:
            return chosen["cudnn"].version
    elif _named("cudnn", installation.own) or libraries.in_loaders_reach("cudnn", loader):
        return None  # each copy was built for another CUDA major
    return header_version("cudnn", toolkit_layout.header_folders(installation.root, loader.arch))


def _loads_unaided(chosen: dict[str, Library], cudnn: str | None, loader: Loader) -> bool:
    """Whether the loader finds these very libraries with no environment variable. NCCL is optional."""
    if cudnn and "cudnn" not in chosen:  # only its header was seen
        return False
    paths = [library.path for library in chosen.values() if library.name != "nccl"]
    if not paths:
        return False
    return all(same_file(path, loader.find_unaided(os.path.basename(path))) for path in paths)
