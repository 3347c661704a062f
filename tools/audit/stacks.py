"""Have jaxfix install each release for the CPU and for some GPUs, run its smoke test, and look into the plugin."""

from __future__ import annotations

import concurrent.futures
import functools
import os
import pathlib
import threading
from typing import Any, Iterable, Iterator, NamedTuple, Sequence

from tools import pythons
from tools.audit import catalog, command, gpu_code, predictions
from tools.audit.catalog import JaxRelease
from tools.audit.command import Jaxfix
from tools.audit.common import new_environment, scratch, uv
from tools.audit.store import remembered_until_changed

SOURCES = [*command.SOURCES, pathlib.Path(__file__)]
# The libraries that a plugin can be asked about: their names in the rules, and the plugin's own spelling.
PLUGIN_LIBRARIES = {
    "cudart": "cuda_runtime",
    "cudnn": "cudnn",
    "cufft": "cufft",
    "cupti": "cupti",
    "cublas": "cublas",
    "cusparse": "cusparse",
    "cusolver": "cusolver",
}
# Releases that have no plugin for a CUDA major, and accept an older jaxlib that has one.
_BORROWED_MAJORS = {"0.4.26": (11,), "0.4.27": (11,)}
_COMMON_GPU = "8.0"
_MAX_WORKERS = 4
_INSTALLS_PER_CLEANUP = 16  # Each release leaves about a gigabyte of its own wheels in uv's cache.
# Two installs at once would each fetch and keep their own copy of a wheel. The slow step, the smoke test, overlaps.
_ONE_INSTALL_AT_A_TIME = threading.Lock()


class Combination(NamedTuple):
    """One install to try: a release of jax, for the CPU or for a CUDA major and a GPU."""

    release: JaxRelease
    major: int | None = None
    capability: str | None = None

    def __str__(self) -> str:
        if self.major is None:
            return f"jax {self.release.jax} on the CPU"
        return f"jax {self.release.jax} on CUDA {self.major} for {self.capability}"


def _capabilities(release: JaxRelease, major: int) -> list[str]:
    """The oldest and the newest GPU that the rules allow, and any that this release is the first to serve."""
    allowed = predictions.plugin_gpus(release.jaxlib, major)
    if not allowed:
        # The plugin exists, so it is tried all the same, and a refusal is reported.
        return [_COMMON_GPU]
    first_served = [gpu for gpu in allowed if gpu.first_jaxlib == release.jax]
    return list(dict.fromkeys(gpu.capability for gpu in (allowed[0], allowed[-1], *first_served)))


def combinations(releases: Sequence[JaxRelease]) -> Iterator[Combination]:
    for release in releases:
        yield Combination(release)
        for major in (*_BORROWED_MAJORS.get(release.jax, ()), *release.cuda_majors):
            for capability in _capabilities(release, major):
                yield Combination(release, major, capability)


def _python_for(release: JaxRelease) -> str:
    for minor in release.python_minors:
        python = pythons.find(minor)
        if python:
            return python
    raise RuntimeError(f"jax {release.jax} needs Python 3 of one of the minor versions {release.python_minors}")


def _install(shared: pathlib.Path, combination: Combination) -> dict[str, Any]:
    release, major, capability = combination
    jaxfix = Jaxfix(shared)
    target = ["--cpu"]
    libs = []
    if capability:
        target = ["--cuda", str(major), *command.two_gpus(capability)]
        libs = ["--libs", "pip"]
    with scratch(shared) as folder:
        python = new_environment(folder, _python_for(release))
        with _ONE_INSTALL_AT_A_TIME:
            result = {"install": jaxfix.install(python, [f"jax=={release.jax}", *target, *libs])}
        if "error" in result["install"]:
            return result
        result["verify"] = jaxfix.verify(python, target)
        if major and catalog.plugin_name(major) in result["install"]["pins"]:
            result["plugin"] = jaxfix.probe(python, "plugin_libraries.py", major, *PLUGIN_LIBRARIES.values())
            result["kernels"] = gpu_code.of_plugin(python, major)
        return result


def _result(work: pathlib.Path, shared: pathlib.Path, combination: Combination) -> dict[str, Any]:
    install = functools.partial(_install, shared, combination)
    result = remembered_until_changed(work, "stacks", str(combination), SOURCES, install)
    print(f"  tried {combination}\n", end="", flush=True)
    return dict(result)


def _packages(results: Iterable[dict[str, Any]]) -> set[str]:
    return {package for result in results for package in result["install"].get("pins", ())}


def _trim_cache(shared: pathlib.Path, out_of_use: Iterable[str]) -> None:
    """Drop JAX's own wheels and those no longer in use. The next releases will want the others."""
    packages = ["jax", "jaxlib", *out_of_use]
    for major in catalog.CUDA_MAJORS:
        packages += [catalog.plugin_name(major), f"jax-cuda{major}-pjrt"]
    uv(shared, "cache", "clean", *packages)


def measure(work: pathlib.Path, wanted: Sequence[Combination]) -> dict[Combination, dict[str, Any]]:
    """Try each combination in an empty environment of its own, one per core at a time. A result holds:

    - "install": the JSON of `jaxfix install`. After a refusal there is nothing else.
    - "verify": the JSON of `jaxfix verify`.
    - "plugin": for a CUDA build, what probes/plugin_libraries.py printed.
    - "kernels": for a CUDA build, `{"sass": [target], "ptx": [target]}`.
    """
    results: dict[Combination, dict[str, Any]] = {}
    workers = min(os.cpu_count() or 1, _MAX_WORKERS)
    with scratch(work) as shared, concurrent.futures.ThreadPoolExecutor(workers) as pool:
        for start in range(0, len(wanted), _INSTALLS_PER_CLEANUP):
            batch = wanted[start : start + _INSTALLS_PER_CLEANUP]
            latest = list(pool.map(functools.partial(_result, work, shared), batch))
            results.update(zip(batch, latest))
            _trim_cache(shared, _packages(results.values()) - _packages(latest))
    return results
