"""What jax releases need and do not declare, and which are best avoided."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, dotted, numbers, public
from jaxfix.rules.basis import DOCUMENTED, MEASURED, REPORTED, Basis
from jaxfix.rules.causes import Cause


class Bound(NamedTuple):
    """While `package` is within `versions`, the package `name` must be within `spec`."""

    package: str
    versions: str
    name: str
    spec: str
    why: str
    basis: Basis
    cause: Cause = Cause.PYTHON_DEP_DRIFT

    @property
    def requirement(self) -> str:
        return self.name + self.spec


class Flaw(NamedTuple):
    """Why a jax release is skipped unless it is asked for."""

    what: str
    basis: Basis
    cuda_only: bool = False


_RUN = Basis(MEASURED, "the smoke test on each side of the limit")

CEILINGS = (
    Bound("jaxlib", "<0.4.26", "numpy", "<2", "jaxlib before 0.4.26 was built for NumPy 1", _RUN),
    Bound("jax", "<0.4.24", "scipy", "<1.13", "jax before 0.4.24 uses functions that SciPy 1.13 removed", _RUN),
    Bound(
        "jax", ">=0.4.7,<0.4.12", "ml-dtypes", "<0.3", "jax 0.4.7 to 0.4.11 use a type that ml_dtypes 0.3 removed",
        Basis(REPORTED, "jax-ml/jax#17693 and #16277"),
    ),
    Bound(
        "ml-dtypes", "<0.4", "numpy", "<2", "ml_dtypes before 0.4 was built for NumPy 1",
        Basis(DOCUMENTED, "the ml_dtypes changelog"),
    ),
)  # fmt: skip

FIRST_DAY_OF_NUMPY_2 = "2024-03-30"  # its first release candidate, which wheels could be built against

# Plugins that jaxfix installs as it would any other package.
METAL = "jax-metal"
LAST_JAX_FOR_METAL = "0.5.0"  # reported in jax-ml/jax#27062
FIRST_WITH_EXTRA = {"oneapi": "0.11.0"}

# The newest major of each that the audited releases have been run with.
AUDITED_MAJORS = {"numpy": 2, "scipy": 1}

KNOWN_BAD = {
    "0.4.35": Flaw("fails on import beside recent nvcc wheels", Basis(DOCUMENTED, "jax-ml/jax#24684"), cuda_only=True),
    "0.4.36": Flaw("has jit and while_loop regressions that 0.4.37 fixes", Basis(DOCUMENTED, "JAX's changelog")),
    "0.6.1": Flaw(
        "caps cuBLAS below what recent cuSOLVER needs",
        Basis(MEASURED, "the symbols in NVIDIA's wheels"),
        cuda_only=True,
    ),
}

# Where the CPU jaxlibs that left the main index are kept, by JAX's installation guide. jaxfix only ever names it.
ARCHIVE = "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple/"

SHAKY_DRIVERS = range(525, 535)
LAST_JAX_FOR_SHAKY_DRIVERS = (0, 4, 33)
SHAKY_DRIVERS_BASIS = Basis(REPORTED, "jax-ml/jax#24749 and #25075")

# Before 0.3, jax and jaxlib were numbered apart: (first jax, its jaxlib). From each release's setup.py.
_EARLY_PAIRS = (
    ("0.2.0", "0.1.55"), ("0.2.4", "0.1.56"), ("0.2.6", "0.1.57"), ("0.2.9", "0.1.59"), ("0.2.10", "0.1.61"),
    ("0.2.11", "0.1.64"), ("0.2.13", "0.1.65"), ("0.2.14", "0.1.67"), ("0.2.16", "0.1.68"), ("0.2.18", "0.1.69"),
    ("0.2.19", "0.1.70"), ("0.2.20", "0.1.71"), ("0.2.22", "0.1.72"), ("0.2.23", "0.1.73"), ("0.2.26", "0.1.75"),
    ("0.2.28", "0.1.76"),
)  # fmt: skip
# Releases that came without a jaxlib of their own.
_ODD_PAIRS = {
    "0.3.1": "0.3.0", "0.3.3": "0.3.2", "0.3.4": "0.3.2", "0.3.6": "0.3.5", "0.3.8": "0.3.7", "0.3.9": "0.3.7",
    "0.3.11": "0.3.10", "0.3.12": "0.3.10", "0.3.13": "0.3.10", "0.3.16": "0.3.15", "0.3.17": "0.3.15",
    "0.3.19": "0.3.15", "0.3.21": "0.3.20", "0.3.23": "0.3.22", "0.4.5": "0.4.4", "0.4.8": "0.4.7",
}  # fmt: skip
# Before 0.4.30, jax checks jaxlib on import and declares nothing: (first jax, oldest jaxlib). From jax/version.py.
_OLDEST_JAXLIB = (
    ("0", "0.1.55"), ("0.2.9", "0.1.59"), ("0.2.10", "0.1.60"), ("0.2.11", "0.1.62"), ("0.2.12", "0.1.64"),
    ("0.2.13", "0.1.65"), ("0.2.18", "0.1.69"), ("0.2.26", "0.1.74"), ("0.3.2", "0.3.0"), ("0.3.7", "0.3.2"),
    ("0.3.8", "0.3.7"), ("0.3.15", "0.3.14"), ("0.3.18", "0.3.15"), ("0.3.24", "0.3.22"), ("0.4.2", "0.4.1"),
    ("0.4.3", "0.4.2"), ("0.4.5", "0.4.4"), ("0.4.7", "0.4.6"), ("0.4.8", "0.4.7"), ("0.4.12", "0.4.11"),
    ("0.4.15", "0.4.14"), ("0.4.21", "0.4.19"), ("0.4.25", "0.4.20"), ("0.4.27", "0.4.23"), ("0.4.28", "0.4.27"),
)  # fmt: skip


_FIRST_NUMBERED_ALIKE = (0, 3)


def _latest(table: tuple[tuple[str, str], ...], jax: Numbers) -> str:
    """The value of the last row that has begun by this jax."""
    found = table[0][1]
    for first, value in table:
        if numbers(first) <= jax:
            found = value
    return found


@lru_cache(maxsize=None)
def paired_jaxlib(jax: str) -> str:
    """The jaxlib released with a jax that declares none."""
    if numbers(jax) < _FIRST_NUMBERED_ALIKE:
        return _latest(_EARLY_PAIRS, numbers(jax))
    return _ODD_PAIRS.get(jax, jax)


def accepted_jaxlibs(jax: str) -> str:
    """The range of jaxlib that a jax which declares none can import."""
    oldest = _latest(_OLDEST_JAXLIB, numbers(jax))
    if numbers(jax) < _FIRST_NUMBERED_ALIKE:  # the check against a newer jaxlib came with 0.3.0
        return f">={oldest},<{dotted(_FIRST_NUMBERED_ALIKE)}"
    return f">={oldest},<={public(jax)}"
