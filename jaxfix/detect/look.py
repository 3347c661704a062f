"""Look at this machine, with no root and no JAX."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from jaxfix.detect import children, driver, evidence, host, libraries, toolkit_roots, toolkits
from jaxfix.detect.search import Loader
from jaxfix.detect.versions import VersionFinder
from jaxfix.model.machine import Library, Machine, Toolkit
from jaxfix.system import process


def detect(root: str = "") -> Machine:
    """Describe this machine. Tests give a `root` under which to look for /proc, /sys, /usr and the like."""
    children.time_limit()  # a bad setting is an error even where nothing is probed
    system, arch = host.platform()
    pci = host.pci_devices(root)
    machine = host.describe(root, system, arch, pci)
    loader = Loader(root, arch)
    versions = VersionFinder()

    # Any of these jobs may wait for a child process, so they all run at once.
    jobs: list[Callable[[], Any]] = [partial(evidence.collect, machine, loader, pci)]
    if system == "linux":  # JAX has CUDA builds for no other
        for toolkit_root, found_by in toolkit_roots.find(loader).items():
            jobs.append(partial(toolkits.describe, toolkit_root, found_by, loader, versions))
        for library in libraries.shadowing(loader):
            jobs.append(partial(_with_version, library, versions))
    driver_evidence, *results = process.in_parallel(lambda job: job(), jobs)

    machine = driver.describe(machine, driver_evidence)
    return machine._replace(
        toolkits=tuple(result for result in results if isinstance(result, Toolkit)),
        shadowing=tuple(result for result in results if isinstance(result, Library)),
        notes=(*machine.notes, *sorted(versions.notes)),
    )


def _with_version(library: Library, versions: VersionFinder) -> Library:
    return library._replace(version=versions.of(library.name, library.path))
