"""Look at this machine, with no root and no JAX."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Any, Callable

from jaxfix.detection import amd, children, driver, evidence, host, libraries, rocm, toolkit_roots
from jaxfix.detection.search import Loader
from jaxfix.model.machine import Library, Machine, Toolkit
from jaxfix.system import process

if TYPE_CHECKING:
    from jaxfix.detection.versions import VersionFinder


def detect(root: str = "") -> Machine:
    """Describe this machine. Tests give a `root` under which to look for /proc, /sys, /usr and the like."""
    children.time_limit()  # a bad setting is an error even where nothing is probed
    system, arch = host.platform()
    pci = host.pci_devices(root)
    machine = host.describe(root, system, arch, pci)
    loader = Loader(root, arch)

    # Any of these jobs may wait for a child process, so they all run at once.
    jobs: list[Callable[[], Any]] = [partial(evidence.collect, machine, loader, pci)]
    version_notes: set[str] = set()
    if system == "linux":  # JAX has CUDA builds for no other
        jobs += _cuda_jobs(loader, version_notes)
    driver_evidence, *results = process.in_parallel(lambda job: job(), jobs)

    machine = driver.describe(machine, driver_evidence)
    if system == "linux":
        machine = machine._replace(amd=amd.describe(root, os.environ)._replace(rocm=rocm.find(loader)))
        if machine.amd.gpus:
            machine = machine._replace(sources={**machine.sources, "amd": amd.NODES})
    return machine._replace(
        toolkits=tuple(result for result in results if isinstance(result, Toolkit)),
        shadowing=tuple(result for result in results if isinstance(result, Library)),
        notes=(*machine.notes, *sorted(version_notes)),
    )


def _cuda_jobs(loader: Loader, notes: set[str]) -> list[Callable[[], Toolkit | Library]]:
    """A job for each toolkit and each shadowing copy. They add to `notes` as they run."""
    roots = toolkit_roots.find(loader)
    shadowing = libraries.shadowing(loader)
    if not roots and not shadowing:
        return []
    # Many machines have neither, and start sooner without these modules.
    from jaxfix.detection import toolkits
    from jaxfix.detection.versions import VersionFinder

    versions = VersionFinder(notes)
    jobs: list[Callable[[], Toolkit | Library]] = []
    for root, found_by in roots.items():
        jobs.append(partial(toolkits.describe, root, found_by, loader, versions))
    for library in shadowing:
        jobs.append(partial(_with_version, library, versions))
    return jobs


def _with_version(library: Library, versions: VersionFinder) -> Library:
    return library._replace(version=versions.of(library.name, library.path))
