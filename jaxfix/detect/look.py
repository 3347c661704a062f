"""Look at this machine, with no root and no JAX."""

from __future__ import annotations

from functools import partial
from typing import Any, Callable

from jaxfix.detect import children, driver, evidence, host, libraries, toolkits
from jaxfix.detect.search import Loader
from jaxfix.model.machine import Library, Machine, Toolkit
from jaxfix.system import process


def detect(root: str = "") -> Machine:
    """Describe this machine. Tests give a `root` under which to look for /proc, /sys, /usr and the like."""
    children.time_limit()  # a bad setting is an error even where nothing is probed
    system, arch = host.platform()
    pci = host.pci_devices(root)
    machine = host.describe(root, system, arch, pci)
    loader = Loader(root, arch)
    versions = libraries.Versions()

    def with_version(copy: Library) -> Library:
        return copy._replace(version=versions.of(copy.name, copy.path))

    jobs: list[Callable[[], Any]] = [partial(evidence.collect, machine, loader, pci)]
    if system == "linux":  # JAX has CUDA builds for no other
        jobs += [partial(toolkits.describe, *found, loader, versions) for found in toolkits.find_roots(loader).items()]
        jobs += [partial(with_version, copy) for copy in libraries.shadowing(loader)]
    seen, *results = process.in_parallel(lambda job: job(), jobs)
    machine = driver.describe(machine, seen)
    return machine._replace(
        toolkits=tuple(result for result in results if isinstance(result, Toolkit)),
        shadowing=tuple(result for result in results if isinstance(result, Library)),
        notes=(*machine.notes, *sorted(versions.notes)),
    )
