"""Judge the failure of a library: does it not fit jax, or has it a reason of its own?"""

from __future__ import annotations

import os
import re
from typing import Any, Mapping, NamedTuple, Sequence

from jaxfix.base.text import numbers, one_line
from jaxfix.compat import dependents
from jaxfix.environment import dists
from jaxfix.libraries import jax_names, messages, reader
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.libraries import LibraryFailure, Trouble
from jaxfix.system.files import read_or_empty

_MAX_ERROR = 300
# What Python raises when a caller and a callee disagree. A RuntimeError from jax is about devices.
MISMATCHES = ("AttributeError", "ImportError", "TypeError", "ValueError", "KeyError", "NotImplementedError")
_WANTS_ANOTHER_JAX = r"(?i)\bjax(lib)?\W{0,3}(version\W{0,3})?(of at least |is |[<>=]=? ?)?v?\d+\.\d"
_LACKING_MODULE = r"No module named '([\w.]+)'"
_LACKING_IN_MODULE = r"(?:^module |cannot import name '\w+' from |No module named )'([\w.]+)'|^`np\.\w+` was removed"
# NumPy's, Cython's and pybind11's words for a binary that was built against another NumPy.
NUMPY_ABI = (
    r"compiled using NumPy 1|numpy\.\w+ size changed|_ARRAY_API not found|numpy\._?core\.\w+ failed to import"
    r"|module compiled against A[BP]I version"
)
_PATH = r"\S*[/\\]\S*"


class Raised(NamedTuple):
    """One exception, as the probe reports it."""

    kind: str
    message: str
    frames: Sequence[tuple[str, int]] = ()  # file and line, outermost first
    about_jax_object: bool = False  # its message names a class or a function of jax
    was_caught: bool = False  # it was only written to the log

    @classmethod
    def of(cls, event: Mapping[str, Any]) -> Raised:
        flags = (event.get(key, False) for key in ("about_jax_object", "was_caught"))
        return cls(event["type"], event["message"], event["frames"], *flags)

    def __str__(self) -> str:
        return one_line(f"{self.kind}: {self.message}")[:_MAX_ERROR]


class Blamer:
    """Traces errors to the packages of one environment."""

    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._owners = {path: dist for dist in environment.dists.values() for path in dists.paths(dist)}

    def judge(self, library: Dist, chain: Sequence[Raised]) -> LibraryFailure:
        """`chain` has the error that ended the trial, and then those that led to it."""
        last = chain[0]
        lacking = re.match(_LACKING_MODULE, last.message)
        own = LibraryFailure(library, str(last), Trouble.ITS_OWN, library, missing_module=lacking and lacking[1])
        misfits = (self._built_for_another_numpy(library, each) or self._misfit(library, each) for each in chain[::-1])
        owners = (dist.name for raised in chain for dist in self._owners_of(raised))
        return next(filter(None, misfits), own)._replace(passed_through=tuple(dict.fromkeys(owners)))

    def _owners_of(self, raised: Raised) -> list[Dist]:
        """jaxfix may be installed there too, and its probe is in every traceback."""
        owners = filter(None, (self.owner_of(path) for path, _ in raised.frames))
        return [dist for dist in owners if dist.name != "jaxfix"]

    def _built_for_another_numpy(self, library: Dist, raised: Raised) -> LibraryFailure | None:
        """A package that the library can do without is not its affair."""
        present = self._environment.dists
        if "numpy" not in present or not re.search(NUMPY_ABI, raised.message):
            return None
        culprit = next((dist for dist in self._owners_of(raised)[::-1] if dist.name != "numpy"), library)
        if culprit.name not in dependents.in_use_by([library.name], present, self._environment.platform.markers()):
            return None
        failure = LibraryFailure(library, str(raised), Trouble.FELLOW, culprit, fellow=present["numpy"])
        return failure._replace(needs_numpy_1=numbers(present["numpy"].version) >= (2,))

    def _misfit(self, library: Dist, raised: Raised) -> LibraryFailure | None:
        owners = self._owners_of(raised)
        callers = [dist for dist in owners if not names.in_stack(dist.name)]
        culprit = next(filter(libraries.is_library, reversed(callers)), library)
        failure = LibraryFailure(library, str(raised), Trouble.JAX, culprit)
        name = messages.missing_name(f"{raised.kind}: {raised.message}")
        if name and "jax" in self._environment.dists:
            gap = jax_names.bundled().gap(name, self._environment.dists["jax"].version)
            return failure._replace(gap=gap)
        if re.search(_WANTS_ANOTHER_JAX, re.sub(_PATH, "", raised.message)) and raised.kind != "ModuleNotFoundError":
            return failure
        lacking = self._package_that_lacks_something(raised)
        if lacking and names.is_jax(lacking.name):
            return failure
        if lacking and callers and lacking != callers[-1]:
            return failure._replace(trouble=Trouble.FELLOW, fellow=lacking)
        is_about_devices = raised.kind == "ValueError" and re.search(r"\bdevices\b", raised.message)
        if (raised.kind not in MISMATCHES and "Version" not in raised.kind) or is_about_devices:
            return None
        if raised.about_jax_object or (owners and names.is_jax(owners[-1].name)):
            return failure
        if raised.kind in ("TypeError", "AttributeError") and raised.frames and _calls_jax(*raised.frames[-1]):
            return failure
        if culprit != library and raised.kind != "ImportError":
            return failure._replace(trouble=Trouble.FELLOW, culprit=library, fellow=culprit)
        if callers and callers[-1] != library and _is_a_refusal(raised):
            return failure._replace(trouble=Trouble.FELLOW, fellow=callers[-1])
        return None

    def owner_of(self, path: str) -> Dist | None:
        """The file itself may be one of uv's links, which leads out of the environment."""
        folder, name = os.path.split(path)
        resolved = os.path.join(os.path.realpath(folder), name)
        return self._owners.get(os.path.normpath(path)) or self._owners.get(resolved)

    def _package_that_lacks_something(self, raised: Raised) -> Dist | None:
        """A namespace such as `orbax` is nobody's."""
        match = re.search(_LACKING_IN_MODULE, raised.message)
        if match is None:
            return None
        top = (match[1] or "numpy").partition(".")[0]
        sites = dict.fromkeys(dist.site for dist in self._environment.dists.values())
        return next(filter(None, (self.owner_of(os.path.join(site, top, "__init__.py")) for site in sites)), None)


def _is_a_refusal(raised: Raised) -> bool:
    """Whether a dependency rejects the way it is used, as protobuf does old code. A None tells of a missing library."""
    is_of_that_kind = raised.kind in ("TypeError", "AttributeError") or "Version" in raised.kind
    return is_of_that_kind and "NoneType" not in raised.message


def _calls_jax(path: str, line: int) -> bool:
    """Python blames the caller for a wrong argument, so jax is then not in the traceback."""
    uses = reader.read(read_or_empty(path).encode("utf-8", "replace")).uses
    return any(use.line == line for use in uses)
