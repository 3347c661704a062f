"""Which of NVIDIA's wheels load together, and which GPUs they hold code for. Needs uv, nm and readelf."""

from __future__ import annotations

import concurrent.futures
import pathlib
import re
import sys
from typing import Any

from tools.audit import gpu_code
from tools.audit.common import attempt, last_line, releases, run, scratch, tool, uv, without
from tools.audit.store import remembered

MATH = ("nvjitlink", "cublas", "cusparse", "cusolver", "cufft")
SUFFIXES = ("-cu12", "")  # CUDA 13's wheels have none.
# Every NCCL is read, since its targets come and go: CUDA 11's gained 9.0 and lost it again.
NCCL = ("nvidia-nccl-cu12", "nvidia-nccl-cu11", "nvidia-nccl-cu13")
# cuDNN's wheels are many and large, so only enough are read to place each change in the watched targets.
BISECTED = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu11", "nvidia-cudnn-cu13")
WATCHED = {35, 50, 60, 70, 90, 100, 120}
# The library of each wheel that JAX cannot do without; cuSOLVER's multi-GPU one, for instance, is never loaded.
MAIN = re.compile(r"lib(nvJitLink|cublas|cublasLt|cusparse|cusolver|cufft|nccl|cudnn_ops|cudnn_ops_infer)\.so")
# Sets to load for real: what jax and torch resolve to, then both sides of some floors.
LOADS = [f"jax[cuda12]=={version}" for version in ("0.6.0", "0.6.1", "0.6.2")]
LOADS += ["jax[cuda12]==0.6.1 nvidia-cusolver-cu12<11.7.4"]
LOADS += [f"torch=={version}" for version in ("2.1.2", "2.3.1", "2.4.1", "2.5.1", "2.7.1", "2.9.1")]
LOADS += [f"nvidia-cusolver-cu12==11.7.4.40 nvidia-cublas-cu12=={version}" for version in ("12.8.5.5", "12.9.0.13")]
LOADS += [f"nvidia-cusparse-cu12==12.5.7.53 nvidia-nvjitlink-cu12=={version}" for version in ("12.6.85", "12.8.61")]
LOADS += [f"nvidia-cusolver==12.1.0.51 nvidia-cublas=={version}" for version in ("13.0.2.14", "13.1.0.3")]


def _install(folder: pathlib.Path, *pins: str) -> list[pathlib.Path]:
    uv(folder, "pip", "install", "--python", sys.executable, "--no-deps", "--no-build", "--target", folder / "t", *pins)
    return sorted(folder.glob("t/nvidia/*/lib/lib*.so*"))


def wheel(work: pathlib.Path, package: str, version: str) -> dict[str, Any]:
    """The symbols that a wheel's main libraries import and define, and the GPU code in each of its libraries."""

    def read() -> dict[str, Any]:
        with scratch(work) as folder:
            paths = _install(folder, f"{package}=={version}")
            imports, defines, needed = set(), set(), set()
            for path in (path for path in paths if MAIN.match(path.name)):
                needed.update(re.findall(r"\(NEEDED\).*\[(.*)\]", run(tool("readelf"), "-d", path)))
                for line in run(tool("nm"), "-D", "--with-symbol-versions", path).splitlines():
                    kind, name = line.replace("@@", "@").split()[-2:]
                    if kind == "U" and not re.search("@(GLIBC|GCC|CXXABI)", name):
                        imports.add(name)
                    elif kind not in "Uwv" and re.search("cublas|cusparse|nvjitlink", package):
                        defines.add(name)
            code = {path.name: gpu_code.read(path) for path in paths}
        return {"imports": sorted(imports), "defines": sorted(defines), "needed": sorted(needed), "code": code}

    return dict(remembered(work, "wheels", f"{package}-{version}", read))


def targets(work: pathlib.Path, package: str, version: str) -> dict[str, list[int]]:
    """The targets for which a wheel's main libraries hold code."""
    found: dict[str, set[int]] = {"sass": set(), "ptx": set()}
    for filename, code in wheel(work, package, version)["code"].items():
        if MAIN.match(filename):
            for kind in found:
                found[kind].update(int(target) for target in code[kind])
    return {kind: sorted(found[kind]) for kind in found}


def bisect(work: pathlib.Path, package: str) -> dict[str, dict[str, list[int]]]:
    """The targets of just enough releases to place every change in the watched ones."""
    versions = releases(work, package)
    seen: dict[int, dict[str, list[int]]] = {}
    spans = [(0, len(versions) - 1)]
    while spans:
        low, high = spans.pop()
        seen.update({index: targets(work, package, versions[index]) for index in (low, high)})
        if high - low > 1 and WATCHED & (set(seen[low]["sass"]) ^ set(seen[high]["sass"])):
            spans += [(low, (low + high) // 2), ((low + high) // 2, high)]
    return {versions[index]: seen[index] for index in sorted(seen)}


def _oldest_defining(work: pathlib.Path, package: str, symbols: set[str]) -> dict[str, Any]:
    oldest = None
    newer_but_lacking = []
    for version in releases(work, package):
        complete = symbols <= set(wheel(work, package, version)["defines"])
        if complete and oldest is None:
            oldest = version
        if not complete and oldest is not None:
            newer_but_lacking.append(version)
    return {"oldest": oldest, "newer_but_lacking": newer_but_lacking}


def floors(work: pathlib.Path, part: str, suffix: str, version: str) -> dict[str, Any]:
    """For each wheel that a release links to, the oldest one that defines all the symbols it takes from there."""
    user = wheel(work, f"nvidia-{part}{suffix}", version)
    found = {}
    for provider in MATH:
        if provider == part or not any(name.lower().startswith(f"lib{provider}") for name in user["needed"]):
            continue
        package = f"nvidia-{provider}{suffix}"
        wanted = {name for name in user["imports"] if f"@lib{provider}" in name.lower()}
        found[package] = _oldest_defining(work, package, wanted)
    return found


def load(work: pathlib.Path, *requirements: str) -> dict[str, Any]:
    """Resolve the requirements, then really load each maths library of the result in a process of its own."""

    def compute() -> dict[str, Any]:
        with scratch(work) as folder:
            (folder / "in.txt").write_text("\n".join(requirements))
            uv(folder, "pip", "compile", "--python-version", "3.11", "-o", folder / "out", folder / "in.txt")
            listing = (folder / "out").read_text()
            pins = dict(re.findall(rf"^(nvidia-(?:{'|'.join(MATH)})(?:-cu12)?)==(\S+)", listing, re.M))
            assert pins, f"{requirements} bring none of the maths libraries"
            paths = _install(folder, *(f"{name}=={version}" for name, version in pins.items()))
            # Old wheels cannot find their neighbours unaided, and a system toolkit must not stand in for them.
            env = {**without(), "LD_LIBRARY_PATH": ":".join(sorted({str(path.parent) for path in paths}))}
            main = [path for path in paths if MAIN.match(path.name)]
            assert len(main) >= len(pins), f"some of {pins} hold no library to load"
            errors = {}
            for path in main:
                done = attempt(sys.executable, "-c", "import ctypes, sys; ctypes.CDLL(sys.argv[1])", path, env=env)
                if done.returncode:
                    errors[path.name] = re.sub(r"\S*/", "", last_line(done))
        return {"versions": pins, "errors": errors}

    return dict(remembered(work, "loads", " ".join(requirements), compute))


def measure(work: pathlib.Path) -> dict[str, Any]:
    """Read every maths wheel for CUDA 12 and 13 and every NCCL, bisect cuDNN, and load some sets. Returns:

    - "floors": `{package: {version: {linked package: {"oldest": version | None, "newer_but_lacking": [version]}}}}`,
      from the dynamic symbol tables.
    - "targets": `{package: {version: {"sass": [int], "ptx": [int]}}}`, oldest release first, with 7.5 written 75.
      For cuDNN, its ops library, and only the releases that the bisection opened.
    - "loads": `{requirements joined by spaces: {"versions": {package: version}, "errors": {library: message}}}`.
    """
    math = [(part, suffix, f"nvidia-{part}{suffix}") for suffix in SUFFIXES for part in MATH]
    packages = [package for _, _, package in math] + list(NCCL)
    every = [(package, version) for package in packages for version in releases(work, package)]
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda item: wheel(work, *item), every))
        bisected = dict(zip(BISECTED, pool.map(lambda package: bisect(work, package), BISECTED)))
    read = {package: {v: targets(work, package, v) for v in releases(work, package)} for package in packages}
    return {
        "floors": {name: {v: floors(work, part, suffix, v) for v in read[name]} for part, suffix, name in math},
        "targets": {**read, **bisected},
        "loads": {line: load(work, *line.split()) for line in LOADS},
    }
