"""Compile a large install to bytecode on every core. This is half of its time, and pip would use one."""

from __future__ import annotations

import json
import os
import re
from typing import AbstractSet

from jaxfix.environment import dists
from jaxfix.pip.runner import Pip
from jaxfix.system import calls, process

_MAX_PROCESSES = 8
# NumPy, SciPy and others ship their own test suites, which no program imports.
_TEST_SUITE = re.compile(r"(^|/)tests/|_test\.py$")


def compile_installed(projects: AbstractSet[str], pip: Pip, everything: bool = False) -> None:
    environment = pip.environment
    installed = (dist for site in environment.layout.sites for dist in dists.in_folder(site) if dist.name in projects)
    sizes = {
        os.path.normpath(os.path.join(dist.site, path)): size or 0
        for dist in installed
        for path, size in dists.recorded(dist).items()
        if path.endswith(".py") and (everything or not (path.startswith("..") or _TEST_SUITE.search(path)))
    }
    sources = sorted(sizes, key=sizes.__getitem__)  # so that dealing them out gives equal shares
    width = min(calls.cores(), _MAX_PROCESSES)
    root = environment.destination.root and os.path.realpath(environment.destination.root)

    def compile_share(number: int) -> None:
        listing = pip.scratch.path(f"sources-{number}.json")
        with open(listing, "w", encoding="ascii") as file:
            json.dump(sources[number::width], file)
        process.run([environment.executable, "-S", "-B", process.probe_path("bytecode"), listing, root])

    process.in_parallel(compile_share, range(width))
