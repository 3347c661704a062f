"""For `!python -m jaxfix` in a notebook: say whether the kernel must be restarted."""

from __future__ import annotations

import os
import sys

from jaxfix.base.text import some_of
from jaxfix.cli.invocation import Invocation
from jaxfix.environment import dists, kernel, owners, survey
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment


class KernelWatch:
    """Made before a change. From outside, only compiled modules show, so of other packages it cannot be sure."""

    def __init__(self, invocation: Invocation, environment: Environment) -> None:
        self._console, self._before = invocation.console, environment
        self._applies = kernel.caller() is kernel.Caller.SHELL_ESCAPE and not environment.destination
        self._versions = kernel.versions_in_use(environment.dists) if self._applies else {}
        mapped = kernel.mapped_files() if self._applies else set()
        self._loaded: set[str] = set()
        self._unloaded: set[str] = set()
        for dist in environment.dists.values() if mapped else ():
            binaries = {os.path.realpath(path) for path in dists.paths(dist) if ".so" in os.path.basename(path)}
            if binaries & mapped:
                self._loaded.add(dist.name)
            elif binaries and names.in_stack(dist.name):  # no import of those does without them
                self._unloaded.add(dist.name)
        if mapped and not self._loaded and not owners.is_a_tools(sys.prefix):  # not even its own pyzmq is from here
            self._applies = False
            if not invocation.inspection.python_was_named:
                self._console.note(
                    f"This works on {environment.prefix}, which is not the kernel's environment. For the kernel's, use "
                    "%jaxfix, or `!{sys.executable} -m jaxfix`."
                )

    def tell(self) -> None:
        if not self._applies:
            return
        before, after = self._versions, kernel.versions_in_use(survey.reread(self._before).dists)
        replaced = [dist for name, dist in self._before.dists.items() if before[name] != after.get(name)]
        surely = [dist.name for dist in replaced if ("jaxlib" if dist.name == "jax" else dist.name) in self._loaded]
        perhaps = [dist.name for dist in replaced if not self._cannot_be_loaded(dist)]
        if surely:
            self._console.note(kernel.restart_notice(surely))
        elif perhaps:
            self._console.note(f"Restart the kernel if it has imported any of these: {some_of(perhaps, 12)}.")

    def _cannot_be_loaded(self, dist: Dist) -> bool:
        needs_jax = names.is_jax(dist.name) or libraries.depends_on_jax(dist, self._before.platform.markers())
        return dist.name in self._unloaded or (needs_jax and "jaxlib" in self._unloaded)
