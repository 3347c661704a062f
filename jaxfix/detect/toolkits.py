"""Find every CUDA toolkit, and what each holds."""

from __future__ import annotations

import os
import re
from typing import Iterator

from jaxfix.base.text import dotted, numbers
from jaxfix.detect import host, parsers
from jaxfix.detect.libraries import Versions, copies, header_version, suffix_of
from jaxfix.detect.search import Loader, absolute, programs, same_file
from jaxfix.model.machine import Library, Toolkit
from jaxfix.rules.cuda import NEWEST_MAJOR, SONAMES, wheel_series
from jaxfix.system.files import list_folder, read_or_empty

ROOT_VARIABLES = (
    "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_DIR", "CUDA_TOOLKIT_PATH", "CUDA_TOOLKIT_ROOT_DIR", "CUDAToolkit_ROOT",
    "CUDA_INSTALL_PATH", "EBROOTCUDA", "CONDA_PREFIX",
)  # fmt: skip
_APART = ("cudnn", "nccl")  # packaged on their own, so they may lie anywhere
_BELOW_ROOT = re.compile(r"(?:/targets/[^/]+|/extras/CUPTI)?(?:/(?:bin|lib|lib64|lib/[^/]+-linux-gnu))?$")
_DEBIAN = re.compile(r"(?<=/usr)/lib/(?:cuda|nvidia-cuda-toolkit)$")
_PIP = re.compile(r"-packages/nvidia(?:/|$)|/nvidia/cuda_(?:runtime|nvcc)$")
_WRAPPER = re.compile(r"^exec +\"?(/[^\s\"]+)", re.M)
_LIBDEVICE_FOLDERS = ("nvvm/libdevice", "lib", "lib/nvidia-cuda-toolkit/libdevice", "lib/cuda/nvvm/libdevice")


def find_roots(loader: Loader) -> dict[str, list[str]]:
    """Each toolkit's real path, and what led to it."""
    found: dict[str, list[str]] = {}
    verdicts: dict[str, bool] = {}
    for source, guesses in _leads(loader):
        for root in (_DEBIAN.sub("", _BELOW_ROOT.sub("", os.path.realpath(guess), count=1)) for guess in guesses):
            if root not in verdicts:
                verdicts[root] = bool(root) and not _PIP.search(root) and _is_toolkit(root, loader)
            if verdicts[root]:
                found[root] = list(dict.fromkeys([*found.get(root, ()), source]))
                break
    return found


def _leads(loader: Loader) -> Iterator[tuple[str, list[str]]]:
    """A source, and folders of which the first that lies in a toolkit counts."""
    for program in programs("nvcc") + programs("ptxas"):
        start = host.head(program)
        wrapped = _WRAPPER.findall(start) if start.startswith("#!") and "\0" not in start else []
        yield "PATH", [os.path.dirname(path) for path in (program, os.path.realpath(program), *wrapped)]
    for variable in ROOT_VARIABLES:
        if os.environ.get(variable):
            yield variable, absolute([os.environ[variable]])
    for parent in ("/usr/local", "/opt"):
        for name in list_folder(loader.root + parent):
            if name.startswith("cuda"):
                yield f"{parent}/cuda{'*' * (name != 'cuda')}", [f"{loader.root}{parent}/{name}"]
    yield "distribution packages", [f"{loader.root}/usr"]
    for name, path in loader.cache.items():
        if name.startswith("libcudart.so."):
            yield "the loader's cache", [os.path.dirname(path)]
    for folder in loader.folders:
        if any(name.startswith("libcudart.so.") for name in loader.names(folder)):
            yield "LD_LIBRARY_PATH", [folder]


def _is_toolkit(root: str, loader: Loader) -> bool:
    if not os.path.isdir(root):
        return False
    if _stated_version(root) or (os.path.isfile(f"{root}/bin/ptxas") and _has_libdevice(root)):
        return True
    return any(name == "cudart" for name, _ in _own_copies(root, loader))


def _stated_version(root: str) -> str | None:
    files = ("version.json", "version.txt", "lib/cuda/version.txt")
    return next(filter(None, (parsers.toolkit_version(read_or_empty(f"{root}/{file}")) for file in files)), None)


def _has_libdevice(root: str) -> bool:
    return any(os.path.isfile(f"{root}/{folder}/libdevice.10.bc") for folder in _LIBDEVICE_FOLDERS)


def _targets(root: str, arch: str) -> list[str]:
    return [f"{root}/targets/{target}-linux" for target in ([arch, "sbsa"] if arch == "aarch64" else [arch])]


def _own_copies(root: str, loader: Loader) -> list[tuple[str, str]]:
    folders = [f"{root}/{folder}" for folder in ("lib64", "lib", f"lib/{loader.arch}-linux-gnu", "extras/CUPTI/lib64")]
    folders += [f"{target}/lib" for target in _targets(root, loader.arch)]
    # NVIDIA's HPC SDK keeps the maths libraries of cuda/X.Y in math_libs/X.Y.
    above, release = os.path.split(root)
    if os.path.basename(above) == "cuda":
        folders.append(f"{os.path.dirname(above)}/math_libs/{release}/lib64")
    return [copy for folder in folders for copy in copies(folder, loader.names(folder))]


def _serves(name: str, path: str, major: int) -> bool:
    """Whether a file has the soname that a build for this CUDA major asks for."""
    suffix = suffix_of(path)
    if major > NEWEST_MAJOR:
        return name in _APART or suffix == str(wheel_series(name, major))
    wanted = SONAMES[name][1].get(major)
    if wanted or name in _APART:
        return wanted in (None, suffix)
    return numbers(suffix)[0] == major or (name, major, suffix) == ("cusolver", 11, "10")


def describe(root: str, found_by: list[str], loader: Loader, versions: Versions) -> Toolkit:
    own = _own_copies(root, loader)
    headers = [f"{folder}/include" for folder in (root, *_targets(root, loader.arch))]
    ptxas_path = f"{root}/bin/ptxas"
    ptxas = versions.of("ptxas", ptxas_path) if os.path.isfile(ptxas_path) else None
    runtimes = (versions.of(name, path) for name, path in own if name == "cudart")
    release = numbers(
        _stated_version(root) or next(filter(None, runtimes), None) or header_version("cudart", headers) or ptxas or ""
    )[:2]
    major = release[0] if release else next((numbers(suffix_of(path))[0] for name, path in own if name == "cudart"), 0)

    needed = [name for name in SONAMES if name not in _APART and (name != "nvjitlink" or major >= 12)]
    found: dict[str, Library] = {}
    for name, path in own:
        if name in needed and name not in found and _serves(name, path, major):
            found[name] = Library(name, path, found_by="toolkit")
    runtime = found["cudart"].path if "cudart" in found else ""
    active = same_file(runtime, loader.find(os.path.basename(runtime)))
    # CUDA 10.1 and 10.2 put cuBLAS in the system's folder.
    for name in (*_APART, *(["cublas"] if major == 10 and "cublas" not in found else [])):
        fitting = (copy for copy in _reachable(name, own, loader, active, major) if _fits(copy, major, versions))
        copy = next(fitting, None)
        if copy:
            found[name] = copy

    stated = read_or_empty(f"{root}/version.json")
    libraries = []
    for name, copy in found.items():
        version = versions.of(name, copy.path)
        # These two are numbered like the toolkit. CUPTI never tells, and CUDA 11's runtime only with a driver.
        if name in ("cupti", "cudart") and not version:
            version = parsers.toolkit_version(stated, f"cuda_{name}") or dotted(release) or None
        libraries.append(copy._replace(version=version))
    cudnn = next((copy.version for copy in libraries if copy.name == "cudnn"), None)
    # A header stands in for a library that cannot be asked or seen, never for one of another CUDA major.
    if not cudnn and ("cudnn" in found or not _reachable("cudnn", own, loader, active, major)):
        cudnn = header_version("cudnn", headers)
    if ptxas:
        libraries.append(Library("ptxas", ptxas_path, ptxas, "toolkit"))
    present = {**dict.fromkeys(needed, False), **dict.fromkeys(found, True)}
    present.update(ptxas=bool(ptxas), libdevice=_has_libdevice(root))
    loaded = [copy.path for name, copy in found.items() if name != "nccl"]
    return Toolkit(
        root=root,
        cuda=dotted(release) or None,
        cudnn=cudnn,
        ptxas=ptxas,
        missing=tuple(name for name, there in present.items() if not there),
        on_loader_path=bool(loaded)
        and bool(cudnn) <= ("cudnn" in found)
        and all(same_file(path, loader.find_unaided(os.path.basename(path))) for path in loaded),
        libraries=tuple(libraries),
        found_by=tuple(found_by),
    )


def _reachable(name: str, own: list[tuple[str, str]], loader: Loader, active: bool, major: int) -> list[Library]:
    """The copies of a library that could load with a toolkit, the likeliest first."""
    inside = [Library(name, path, found_by="toolkit") for kind, path in own if kind == name]
    outside = [
        Library(name, path, found_by="LD_LIBRARY_PATH")
        for folder in loader.folders
        for kind, path in copies(folder, loader.names(folder))
        if kind == name
    ]
    sonames = [*loader.cache, *(file for folder in loader.defaults for file in loader.names(folder))]
    for soname in dict.fromkeys(file for file in sonames if file.startswith(f"{SONAMES[name][0]}.so.")):
        folder = os.path.dirname(loader.find_unaided(soname) or "/")
        outside += [Library(name, path, found_by="loader") for _, path in copies(folder, [soname])]
    # To use a toolkit that does not load now, its folders must be put first.
    ordered = outside + inside if active else inside + outside
    ordered = [next((mine for mine in inside if same_file(mine.path, copy.path)), copy) for copy in ordered]
    # Sonames do not compete, so take the newest that JAX has a build for: none pairs cuDNN 9 with CUDA 11.
    series = {copy: numbers(suffix_of(copy.path))[0] for copy in ordered}
    return sorted(series, key=lambda copy: (name == "cudnn" and major < 12 and series[copy] > 8, -series[copy]))


def _fits(copy: Library, major: int, versions: Versions) -> bool:
    if copy.name == "cudnn":
        return versions.cudnn_major(copy.path) in (None, major)
    return _serves(copy.name, copy.path, major)
