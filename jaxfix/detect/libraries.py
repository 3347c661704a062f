"""The copies of CUDA's libraries and ptxas on a machine, and their versions."""

from __future__ import annotations

import os
import re
import threading
from typing import Iterable

from jaxfix.base.text import dotted, numbers, one_line
from jaxfix.detect import children, parsers
from jaxfix.detect.children import Answer
from jaxfix.detect.search import Loader, programs, same_file
from jaxfix.model.machine import Library
from jaxfix.rules.cuda import SONAMES
from jaxfix.system import binaries
from jaxfix.system.files import read_or_empty

_BY_STEM = {stem: name for name, (stem, _) in SONAMES.items()}
_FILE_NAME = re.compile(r"(lib[A-Za-z]+)\.so\.([0-9]{1,9}(?:\.[0-9]{1,9})*)")
_PARTS = ("MAJOR", "MINOR", "PATCH", "BUILD")
# library: (headers, the macros that make up its version)
_HEADERS = {
    "cudart": (("cuda_runtime_api.h",), ["CUDART_VERSION"]),
    "cublas": (("cublas_api.h",), [f"CUBLAS_VER_{part}" for part in _PARTS]),
    "cufft": (("cufft.h",), [f"CUFFT_VER_{part}" for part in _PARTS]),
    "cusolver": (("cusolver_common.h",), [f"CUSOLVER_VER_{part}" for part in _PARTS]),
    "cusparse": (("cusparse.h",), [f"CUSPARSE_VER_{part}" for part in _PARTS]),
    "cupti": (("cupti_version.h",), ["CUPTI_API_VERSION"]),
    "cudnn": (("cudnn_version.h", "cudnn.h"), ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"]),
    "nccl": (("nccl.h",), [f"NCCL_{part}" for part in _PARTS[:3]]),
}


def identify(file_name: str) -> tuple[str, str] | None:
    """("cublas", "12") for libcublas.so.12."""
    match = _FILE_NAME.fullmatch(file_name)
    return (_BY_STEM[match[1]], match[2]) if match and match[1] in _BY_STEM else None


def copies(folder: str, file_names: Iterable[str]) -> list[tuple[str, str]]:
    """The library and path of each file that the loader could ask for by name, newest first."""
    found = []
    for file_name in file_names:
        name, suffix = identify(file_name) or ("", "")
        parts = numbers(suffix)
        # Sonames had a minor number up to CUDA 10, and in CUDA 11's runtime and CUPTI.
        is_soname = len(parts) == 1 or (len(parts) == 2 and parts[0] <= (11 if name in ("cudart", "cupti") else 10))
        if name and is_soname and (len(parts) == 1 or name not in ("cudnn", "nccl")):
            found.append((parts, name, os.path.join(folder, file_name)))
    return [(name, path) for _, name, path in sorted(found, reverse=True) if os.path.isfile(path)]


def suffix_of(path: str) -> str:
    return os.path.basename(path).partition(".so.")[2]


def header_version(name: str, folders: Iterable[str]) -> str | None:
    headers, macros = _HEADERS.get(name, ((), []))
    for path in (f"{folder}/{header}" for folder in folders for header in headers):
        found = parsers.defines(read_or_empty(path), macros)
        if found and name == "cupti":  # a mere counter before CUDA 13
            return f"{found[0] // 10000}.{found[0] // 100 % 100}" if found[0] >= 130000 else None
        if found:
            return parsers.cuda_release(found[0]) if name == "cudart" else dotted(found)
    return None


def _version_in_name(name: str, path: str) -> str | None:
    real = parsers.version(suffix_of(os.path.realpath(path))) or ""
    parts = numbers(real)
    if len(parts) >= 3 and parts[0] < 2000:  # CUPTI's files are numbered by year
        return real
    own = suffix_of(path)
    return own if len(numbers(own)) == 2 and (name == "cupti" or numbers(own) < (11,)) else None


def _version_beside(name: str, path: str) -> str | None:
    """From the headers that came with a library, unless they are plainly another release's."""
    parents = [os.path.dirname(os.path.dirname(file)) for file in (os.path.realpath(path), path)]
    if path.rpartition("/")[0].endswith("-linux-gnu"):
        parents.append(os.path.dirname(parents[-1]))
    found = header_version(name, [f"{parent}/include" for parent in dict.fromkeys(parents)])
    return found if numbers(found or "")[:1] == numbers(suffix_of(path))[:1] else None


class Versions:
    """Finds versions the cheapest way, and starts no child twice for one file."""

    def __init__(self) -> None:
        self.notes: set[str] = set()
        self._answers: dict[str, Answer] = {}
        self._locks: dict[str, threading.Lock] = {}

    def of(self, name: str, path: str) -> str | None:
        if name == "ptxas":
            return self._ask(name, path).text("version") or None
        named = _version_in_name(name, path)
        if named or name == "nvjitlink":
            return named or dotted(binaries.nvjitlink_provides(path) or ()) or None
        if name == "cudnn":  # people copy it about by hand, and leave old headers behind
            return parsers.version(self._ask(name, path).text("version")) or _version_beside(name, path)
        beside = _version_beside(name, path)
        return beside if beside or name == "cupti" else parsers.version(self._ask(name, path).text("version"))

    def cudnn_major(self, path: str) -> int | None:
        """The CUDA major for which a cuDNN was built. Neither its name nor its header says."""
        built_for = self._ask("cudnn", path).number("cuda")
        return built_for // 1000 if built_for else None

    def _ask(self, name: str, path: str) -> Answer:
        real = os.path.realpath(path)
        with self._locks.setdefault(real, threading.Lock()):
            if real not in self._answers:
                answer = self._answers[real] = _ask_ptxas(path) if name == "ptxas" else _ask_library(name, path)
                failure = answer.failure or answer.text("load_error")
                if failure:
                    self.notes.add(one_line(f"{path} did not tell its version: {failure}."))
            return self._answers[real]


def _ask_ptxas(path: str) -> Answer:
    done = children.run(path, "--version")
    version = parsers.compiler_version(done.out)
    return Answer({"version": version}) if version else Answer(failure=f"it {done.ending}")


def _ask_library(name: str, path: str) -> Answer:
    if not binaries.is_elf(path):
        return Answer()
    # It loads its siblings by name, and they must be its own.
    folders = [os.path.dirname(os.path.realpath(path)), os.path.dirname(path), os.environ.get("LD_LIBRARY_PATH")]
    return children.ask("version", path, name, LD_LIBRARY_PATH=":".join(filter(None, folders)), LD_PRELOAD=None)


def shadowing(loader: Loader) -> list[Library]:
    """The copies that environment variables put ahead of any other, in search order, still without versions."""
    found = []
    for path in loader.preloaded:
        known = identify(os.path.basename(path)) or identify(os.path.basename(os.path.realpath(path)))
        if known:
            # It answers to its soname, whichever of its names the variable gives.
            folder = os.path.dirname(path)
            named = (other for _, other in copies(folder, loader.names(folder)) if same_file(other, path))
            found.append(Library(known[0], next(named, path), found_by="LD_PRELOAD"))
    for folder in loader.folders:
        found += [
            Library(name, path, found_by="LD_LIBRARY_PATH") for name, path in copies(folder, loader.names(folder))
        ]
    found += [Library("ptxas", path, found_by="PATH") for path in programs("ptxas")]
    # /bin is often /usr/bin, and lib64 often lib.
    unique: dict[tuple[str | None, str, str], Library] = {}
    for copy in found:
        folder, file_name = os.path.split(copy.path)
        unique.setdefault((copy.found_by, os.path.realpath(folder), file_name), copy)
    return list(unique.values())
