"""Find the root folder of every CUDA toolkit. `toolkits` says what each one holds."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

from jaxfix.detect import host, toolkit_layout
from jaxfix.detect.search import Loader, absolute, programs
from jaxfix.system.files import list_folder

ROOT_VARIABLES = (
    "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_TOOLKIT_PATH", "CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT",
    "CUDA_INSTALL_PATH", "EBROOTCUDA", "CONDA_PREFIX",
)  # fmt: skip
_BELOW_ROOT = re.compile(r"(?:/targets/[^/]+|/extras/CUPTI)?(?:/(?:bin|lib|lib64|lib/[^/]+-linux-gnu))?$")
_BELOW_DEBIAN_ROOT = re.compile(r"(?<=/usr)/lib/(?:cuda|nvidia-cuda-toolkit)$")
_PIP_FOLDER = re.compile(r"-packages/nvidia(?:/|$)|/nvidia/cuda_(?:runtime|nvcc)$")
_EXEC_LINE = r"(?m)^exec +\"?(/[^\s\"]+)"


class _Lead(NamedTuple):
    """A hint at where a toolkit is."""

    source: str  # what gave the hint, as `detect` shows it
    folders: list[str]  # the first of these that lies in a toolkit counts


def find(loader: Loader) -> dict[str, list[str]]:
    """Each toolkit's real path, and the sources that led to it."""
    sources_by_root: dict[str, list[str]] = {}
    is_toolkit: dict[str, bool] = {}  # many leads end at the same root
    for lead in _leads(loader):
        for folder in lead.folders:
            root = _root_above(folder)
            if root not in is_toolkit:
                is_toolkit[root] = _is_toolkit(root, loader)
            if is_toolkit[root]:
                sources = sources_by_root.setdefault(root, [])
                if lead.source not in sources:
                    sources.append(lead.source)
                break
    return sources_by_root


def _leads(loader: Loader) -> Iterator[_Lead]:
    for program in programs("nvcc") + programs("ptxas"):
        paths = [program, os.path.realpath(program), *_wrapped_programs(program)]
        yield _Lead("PATH", [os.path.dirname(path) for path in paths])
    for variable in ROOT_VARIABLES:
        if os.environ.get(variable):
            yield _Lead(variable, absolute([os.environ[variable]]))
    yield from _usual_places(loader.root)
    for soname, path in loader.cache.items():
        if _is_runtime(soname):
            yield _Lead("the loader's cache", [os.path.dirname(path)])
    for folder in loader.folders:
        if any(_is_runtime(file_name) for file_name in loader.names(folder)):
            yield _Lead("LD_LIBRARY_PATH", [folder])


def _usual_places(system_root: str) -> Iterator[_Lead]:
    for parent in ("/usr/local", "/opt"):
        for name in list_folder(system_root + parent):
            folder = f"{system_root}{parent}/{name}"
            if name == "cuda":
                yield _Lead(f"{parent}/cuda", [folder])
            elif name.startswith("cuda"):
                yield _Lead(f"{parent}/cuda*", [folder])
    yield _Lead("distribution packages", [f"{system_root}/usr"])


def _wrapped_programs(program: str) -> list[str]:
    """The programs that a wrapper script hands over to."""
    start = host.head(program)
    if not start.startswith("#!") or "\0" in start:
        return []
    return re.findall(_EXEC_LINE, start)


def _is_runtime(file_name: str) -> bool:
    return file_name.startswith("libcudart.so.")


def _root_above(folder: str) -> str:
    """Where the root would be, if this were one of a toolkit's folders."""
    root = _BELOW_ROOT.sub("", os.path.realpath(folder), count=1)
    return _BELOW_DEBIAN_ROOT.sub("", root)


def _is_toolkit(root: str, loader: Loader) -> bool:
    if _PIP_FOLDER.search(root) or not os.path.isdir(root):
        return False
    if toolkit_layout.stated_version(root):
        return True
    if os.path.isfile(toolkit_layout.ptxas_path(root)) and toolkit_layout.has_libdevice(root):
        return True
    return any(library.name == "cudart" for library in toolkit_layout.own_libraries(root, loader))
