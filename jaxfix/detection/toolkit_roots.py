"""Find the root folder of every CUDA toolkit. `toolkits` says what each one holds."""

from __future__ import annotations

import os
import re
from typing import Iterator

from jaxfix.detection import host, toolkit_layout
from jaxfix.detection.search import Loader, absolute, programs
from jaxfix.system.files import list_folder

ROOT_VARIABLES = (
    "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_TOOLKIT_PATH", "CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT",
    "CUDA_INSTALL_PATH", "EBROOTCUDA", "CONDA_PREFIX",
)  # fmt: skip
_BELOW_ROOT = re.compile(r"(?:/targets/[^/]+|/extras/CUPTI)?(?:/(?:bin|lib|lib64|lib/[^/]+-linux-gnu))?$")
_BELOW_DEBIAN_ROOT = re.compile(r"(?<=/usr)/lib/(?:cuda|nvidia-cuda-toolkit)$")
_PIP_FOLDER = re.compile(r"-packages/nvidia(?:/|$)|/nvidia/cuda_(?:runtime|nvcc)$")
_RUNTIME = "libcudart.so."
_EXEC_LINE = r"(?m)^exec +\"?(/[^\s\"]+)"


def find(loader: Loader) -> dict[str, list[str]]:
    """Each toolkit's real path, and the sources that led to it."""
    sources_by_root: dict[str, list[str]] = {}
    is_toolkit: dict[str, bool] = {}  # many leads end at the same root
    for source, folders in _leads(loader):
        for folder in folders:
            root = _root_above(folder)
            if root not in is_toolkit:
                is_toolkit[root] = _is_toolkit(root, loader)
            if is_toolkit[root]:
                sources = sources_by_root.setdefault(root, [])
                if source not in sources:
                    sources.append(source)
                break
    return sources_by_root


def _leads(loader: Loader) -> Iterator[tuple[str, list[str]]]:
    """Each hint's source, as `detect` shows it, and its folders. The first that lies in a toolkit counts."""
    for program in programs("nvcc") + programs("ptxas"):
        paths = [program, os.path.realpath(program), *_wrapped_programs(program)]
        yield "PATH", [os.path.dirname(path) for path in paths]
    for variable in ROOT_VARIABLES:
        if os.environ.get(variable):
            yield variable, absolute([os.environ[variable]])
    for parent in ("/usr/local", "/opt"):
        for name in list_folder(loader.root + parent):
            if name.startswith("cuda"):
                source = f"{parent}/cuda" if name == "cuda" else f"{parent}/cuda*"
                yield source, [f"{loader.root}{parent}/{name}"]
    yield "distribution packages", [f"{loader.root}/usr"]
    for soname, path in loader.cache.items():
        if soname.startswith(_RUNTIME):
            yield "the loader's cache", [os.path.dirname(path)]
    for folder in loader.folders:
        if any(file_name.startswith(_RUNTIME) for file_name in loader.names(folder)):
            yield "LD_LIBRARY_PATH", [folder]


def _wrapped_programs(program: str) -> list[str]:
    """The programs that a wrapper script hands over to."""
    start = host.head(program)
    if not start.startswith("#!") or "\0" in start:
        return []
    return re.findall(_EXEC_LINE, start)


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
