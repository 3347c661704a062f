"""The results of a smoke test."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.findings import Finding
from jaxfix.model.libraries import LibraryFailure
from jaxfix.rules.causes import Cause


class Level(StrEnum):
    """How much a smoke test can prove, highest first."""

    GPU = "gpu"
    TPU = "tpu"  # the same operations as on a GPU
    COMPILE = "compile"
    LOAD = "load"
    CPU = "cpu"
    IMPORT = "import"  # only other packages, since the install did not affect JAX


class CheckKind(StrEnum):
    """What a check tests. The values name it in the output, and to the probe."""

    # Run by the probe.
    IMPORT = "import"
    DEVICES = "devices"
    JIT = "jit"
    MATMUL = "matmul"
    RANDOM = "random"
    CONVOLUTION = "convolution"
    FFT = "fft"
    SOLVE = "solve"
    SCIPY = "scipy"
    COLLECTIVE = "collective"
    LOAD = "load"
    COMPILE = "compile"
    # Run by the probe for libraries.
    LIBRARY = "library"
    # Judged from files and facts.
    KERNELS = "kernels"
    LIBDEVICE = "libdevice"
    PTXAS = "ptxas"
    BUILD = "build"
    DRIVER = "driver"
    GPU = "gpu"
    EVERY_GPU = "every gpu"


class Check(NamedTuple):
    """One part of a smoke test and, once it has run, its result."""

    kind: CheckKind
    argument: str = ""  # the library to load or to use, or the GPU to compile for
    passed: bool = False
    detail: str = ""
    cause: Cause | None = None  # where the check itself can tell
    facts: Mapping[str, Any] = {}  # what the probe saw
    outside_packages: bool | None = None  # as in a Finding
    remedy: str | None = None  # where that of its cause would not do
    hung: bool = False
    unproven: str | None = None  # what a check that passed could not establish

    @property
    def name(self) -> str:
        return f"{self.kind} {self.argument}".strip()

    def passing(self, detail: str) -> Check:
        return self._replace(passed=True, detail=detail)

    def failing(self, detail: str, cause: Cause | None = None) -> Check:
        return self._replace(passed=False, detail=detail, cause=cause)


class Verification(NamedTuple):
    """A whole smoke test."""

    level: Level  # the level that was tried; it was reached only if `passed`
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...] = ()
    log: str = ""  # what JAX wrote to standard error
    unproven: str | None = None
    remembered: tuple[str, ...] = ()  # in place of `checks`: the names of those that an earlier, equal run passed
    library_failures: tuple[LibraryFailure, ...] = ()  # also those that are only warnings

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]
