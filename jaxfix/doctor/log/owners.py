"""Whose code a path or a module in a log is."""

from __future__ import annotations

import re
import sys
from typing import Mapping, NamedTuple, Sequence

from jaxfix.libraries.tracebacks import Frame
from jaxfix.model import names
from jaxfix.rules import imports
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES

_INSTALLED = r"(?:site|dist)-packages/+(?:[^/]+\.egg/)?([A-Za-z_]\w{0,80})(?:/+(\w{1,80})(?=/))?"
_CUT_SHORT = r"(?:^|\.\.\./|…/)(\w+)/(\w+)|/(\w+)/(_src)/"  # by the reporter, or it is a clone's
_OF_PYTHON = r"^<frozen|(?i:/lib(?:64)?/(?:python3[.\w]*/|importlib/))(?!(?:site|dist)-packages)|\.pyx$"
_NAMESPACES = ("google", "jax_plugins", "nvidia", "orbax")
_PLUGIN = r"jax_plugins\.xla_(cuda|rocm)(\d+)|jax_(cuda|rocm)(\d+)_(?:plugin|pjrt)"
# Python has a list of them from 3.10. These are the ones that logs most often name.
_OF_THE_STANDARD_LIBRARY = {
    *getattr(sys, "stdlib_module_names", ()),
    *(name.partition(".")[0] for name in imports.GONE_FROM_PYTHON),
    *imports.ONLY_ON_UNIX,
    *("_bz2", "_ctypes", "_lzma", "_sqlite3", "_ssl", "importlib", "random", "types", "typing"),
}
_PROJECTS = {
    **{module: names.normalise(module) for module in imports.OFTEN_BESIDE_JAX},
    **{module: names.required_name(line) for module, line in imports.SMALL_AND_WELL_KNOWN.items()},
    **{module: project for module, project in imports.UNDER_ANOTHER_NAME.items() if module not in _NAMESPACES},
    **{module: project for project, module in reversed(list(KNOWN_LIBRARIES.items()))},
    "google.protobuf": "protobuf",
    "orbax": "orbax-checkpoint",
}


class Package(NamedTuple):
    """Code with one owner. The project is empty where it would be a guess, since a guess must not be installed."""

    module: str
    project: str = ""

    def __str__(self) -> str:
        return self.project or self.module

    @property
    def is_jax(self) -> bool:
        return names.is_jax(self.project)

    @property
    def is_installed(self) -> bool:
        return self not in (PROGRAM, SOME_CODE, PYTHON)

    def installed_again(self, versions: Mapping[str, str]) -> tuple[str, ...]:
        """The words of an install that replaces its files. Any install does so for the damaged files of the stack."""
        if not self.is_installed or names.in_stack(self.project) or self.module.startswith("nvidia."):
            return ()
        pin = f"=={versions[self.project]}" if self.project in versions else ""
        return "--force-reinstall", "--no-deps", (self.project or "NAME") + pin


class Call(NamedTuple):
    """A frame, and whose code it is."""

    package: Package
    frame: Frame


PROGRAM, PYTHON, JAX = Package("The program"), Package("Python"), Package("jax", "jax")
SOME_CODE = Package("Some code")  # where the log has no traceback


class Owners:
    """Knows the usual projects, those that the log lists, and those of an environment that could be read."""

    def __init__(self, listed: Mapping[str, str], installed: Mapping[str, str]) -> None:
        self._listed, self._projects = listed, {**_PROJECTS, **installed}

    def of_module(self, dotted: str) -> Package:
        top, second, *_ = f"{dotted}.".split(".")
        module = f"{top}.{second}" if top in _NAMESPACES and second else top
        plugin = re.fullmatch(_PLUGIN, module)
        if plugin:
            return Package(module, "jax-{}{}-plugin".format(*filter(None, plugin.groups())))
        if module in self._projects:
            return Package(module, self._projects[module])
        if top in _OF_THE_STANDARD_LIBRARY:
            return PYTHON
        project = names.normalise(module)
        is_listed = self._listed.get(project, "").count(".") > 1  # "loss 0.53" looks like a line of a list too
        return Package(module, project if is_listed else "")

    def of_path(self, path: str) -> Package:
        installed = re.findall(_INSTALLED, path)
        if installed:
            return self.of_module(".".join(installed[-1]))
        if re.search(_OF_PYTHON, path):
            return PYTHON
        for match in re.finditer(_CUT_SHORT, path):
            package = self.of_module(".".join(filter(None, match.groups())))
            if package.project:
                return package
        return PROGRAM

    def calls(self, frames: Sequence[Frame]) -> list[Call]:
        """The innermost comes first, and Python's own are left out."""
        owned = (Call(self.of_path(frame.path), frame) for frame in reversed(frames))
        return [call for call in owned if call.package != PYTHON]

    def imported_by(self, calls: Sequence[Call]) -> Package | None:
        """Where a traceback ends at the program's `import flax`, the frames of flax have only been left out."""
        statement = caller_of(None, calls) == PROGRAM and re.match(
            r"(?:import|from) ([\w.]+)[^,]*$", calls[0].frame.code
        )
        package = self.of_module(statement[1]) if statement else PROGRAM
        return package if package.project else None


def caller_of(provider: Package | None, calls: Sequence[Call]) -> Package:
    """The innermost code that is not the provider's own."""
    return next((call.package for call in calls if call.package != provider), SOME_CODE)
