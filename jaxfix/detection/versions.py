"""Find the version of a CUDA library or of ptxas: from its file name, from its header, or by asking it."""

from __future__ import annotations

import os
import threading
from typing import Iterable, NamedTuple

from jaxfix.base.text import Numbers, dotted, numbers, one_line
from jaxfix.detection import children, parsers
from jaxfix.detection.libraries import suffix_of
from jaxfix.rules.cuda import decode_version
from jaxfix.system import binaries
from jaxfix.system.files import read_or_empty


class _Header(NamedTuple):
    """Where a library's C headers state its version."""

    file_names: list[str]
    macros: list[str]  # one for each number of the version, or one that packs them all


class _Reply(NamedTuple):
    """What a library or ptxas said about itself in a child process."""

    version: str | None = None
    cuda_major: int | None = None  # the CUDA that it was built for, which only cuDNN tells
    failure: str | None = None


_PARTS = ("MAJOR", "MINOR", "PATCH", "BUILD")
_HEADERS = {
    "cudart": _Header(["cuda_runtime_api.h"], ["CUDART_VERSION"]),
    "cublas": _Header(["cublas_api.h"], [f"CUBLAS_VER_{part}" for part in _PARTS]),
    "cufft": _Header(["cufft.h"], [f"CUFFT_VER_{part}" for part in _PARTS]),
    "cusolver": _Header(["cusolver_common.h"], [f"CUSOLVER_VER_{part}" for part in _PARTS]),
    "cusparse": _Header(["cusparse.h"], [f"CUSPARSE_VER_{part}" for part in _PARTS]),
    "cupti": _Header(["cupti_version.h"], ["CUPTI_API_VERSION"]),
    "cudnn": _Header(["cudnn_version.h", "cudnn.h"], ["CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL"]),
    "nccl": _Header(["nccl.h"], ["NCCL_MAJOR", "NCCL_MINOR", "NCCL_PATCH"]),
}


class VersionFinder:
    """Finds versions the cheapest way. Threads share one, so that no child starts twice for the same file."""

    def __init__(self, notes: set[str]) -> None:
        self._notes = notes  # gains a sentence for each file that does not answer
        self._replies: dict[str, _Reply] = {}
        self._locks: dict[str, threading.Lock] = {}

    def of(self, name: str, path: str) -> str | None:
        if name == "ptxas":
            return self._ask(name, path).version
        in_name = _version_in_name(name, path)
        if in_name:
            return in_name
        if name == "nvjitlink":
            return dotted(binaries.nvjitlink_provides(path) or ()) or None
        if name == "cupti":  # it cannot be asked
            return _version_in_own_header(name, path)
        if name == "cudnn":  # people copy it about by hand, and leave old headers behind
            return self._ask(name, path).version or _version_in_own_header(name, path)
        return _version_in_own_header(name, path) or self._ask(name, path).version

    def cuda_major_of_cudnn(self, path: str) -> int | None:
        """The CUDA major for which a cuDNN was built. Neither its name nor its header says."""
        return self._ask("cudnn", path).cuda_major

    def _ask(self, name: str, path: str) -> _Reply:
        real_path = os.path.realpath(path)
        with self._locks.setdefault(real_path, threading.Lock()):
            if real_path not in self._replies:
                reply = _ask_ptxas(path) if name == "ptxas" else _ask_library(name, path)
                self._replies[real_path] = reply
                if reply.failure:
                    self._notes.add(one_line(f"{path} did not tell its version: {reply.failure}."))
            return self._replies[real_path]


def header_version(name: str, folders: Iterable[str]) -> str | None:
    """The version in the first of these folders that holds the library's header."""
    header = _HEADERS.get(name)
    if header is None:
        return None
    for folder in folders:
        for file_name in header.file_names:
            values = parsers.defines(read_or_empty(f"{folder}/{file_name}"), header.macros)
            if values:
                return _version_from_macros(name, values)
    return None


def _version_from_macros(name: str, values: Numbers) -> str | None:
    if name == "cudart":
        return parsers.cuda_release(values[0])
    if name == "cupti":
        version = decode_version(name, values[0])
        if len(version) == 1:  # a mere counter, before CUDA 13
            return None
        return dotted(version[:2])
    return dotted(values)


def _version_in_name(name: str, path: str) -> str | None:
    real_suffix = parsers.version(suffix_of(os.path.realpath(path)))
    if real_suffix:
        parts = numbers(real_suffix)
        if len(parts) >= 3 and parts[0] < 2000:  # CUPTI's files are numbered by year
            return real_suffix
    # A soname with a minor number is the release, but CUDA 11's runtime is always 11.0.
    suffix = suffix_of(path)
    if len(numbers(suffix)) == 2 and (name == "cupti" or numbers(suffix) < (11,)):
        return suffix
    return None


def _version_in_own_header(name: str, path: str) -> str | None:
    """From the headers that came with a library, unless they are plainly another release's."""
    folder = os.path.dirname(path)
    real_folder = os.path.dirname(os.path.realpath(path))
    prefixes = [os.path.dirname(real_folder), os.path.dirname(folder)]
    if folder.endswith("-linux-gnu"):  # Debian's /usr/lib/x86_64-linux-gnu goes with /usr/include
        prefixes.append(os.path.dirname(os.path.dirname(folder)))
    version = header_version(name, [f"{prefix}/include" for prefix in dict.fromkeys(prefixes)])
    if version and numbers(version)[:1] == numbers(suffix_of(path))[:1]:
        return version
    return None


def _ask_ptxas(path: str) -> _Reply:
    done = children.run(path, "--version")
    version = parsers.compiler_version(done.out)
    if version:
        return _Reply(version)
    return _Reply(failure=f"it {done.ending}")


def _ask_library(name: str, path: str) -> _Reply:
    if not binaries.is_elf(path):
        return _Reply()
    # It loads its siblings by name, and they must be its own.
    folders = [os.path.dirname(os.path.realpath(path)), os.path.dirname(path), os.environ.get("LD_LIBRARY_PATH")]
    library_path = ":".join(folder for folder in folders if folder)
    answer = children.ask("version", path, name, LD_LIBRARY_PATH=library_path, LD_PRELOAD=None)

    version = answer.text("version")
    packed_version = answer.number("packed_version")
    if packed_version is not None:
        version = dotted(decode_version(name, packed_version))
    cuda_major = None
    packed_cuda = answer.number("cuda")
    if packed_cuda:
        cuda_major = decode_version("cudart", packed_cuda)[0]
    return _Reply(parsers.version(version), cuda_major, answer.failure or answer.text("load_error"))
