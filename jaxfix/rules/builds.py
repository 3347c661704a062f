"""The CUDA builds of jaxlib and its plugins, and what each needs from a machine."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.rules import audited, cuda
from jaxfix.rules.basis import DOCUMENTED, MEASURED, REPORTED, Basis

PLUGIN = "plugin"


class Build(NamedTuple):
    """One CUDA build of jaxlib or of a plugin, and the toolkit and cuDNN that it runs on."""

    kind: str  # a local version tag, or PLUGIN
    first: str  # the first jaxlib this row describes; it holds until the next row of its kind and major
    built_cuda: str
    min_cuda: str
    cudnn: str  # the oldest cuDNN it accepts; the major must match
    basis: Basis
    exact_cuda: bool = False  # links against the sonames of one toolkit
    full_driver: bool = False  # needs a driver as new as the toolkit, not just one of its major
    tolerated_cuda: str | None = None  # older toolkits that are only reported to work

    @property
    def major(self) -> int:
        return numbers(self.built_cuda)[0]

    @property
    def cudnn_major(self) -> int:
        return numbers(self.cudnn)[0]

    def soname(self, library: str) -> str | None:
        """The name by which this build asks the loader for a library, where that is known."""
        stem, suffixes = cuda.SONAMES[library]
        suffix = suffixes.get(self.major)
        if library == "cudnn":
            suffix = str(self.cudnn_major)
        elif library == "cusolver" and self.major == 11 and self.built_cuda != "11.0":
            suffix = "11"
        if suffix is None:
            return None
        return f"{stem}.so.{suffix}"

    @property
    def suits_cuda_11_wheels(self) -> bool:
        """Whether it asks the loader for the names that NVIDIA's wheels for CUDA 11.8 have."""
        return self.major == 11 and not self.exact_cuda

    @property
    def oldest_cuda(self) -> Numbers:
        """The oldest toolkit that is not ruled out."""
        return numbers(self.tolerated_cuda or self.min_cuda)


_DOCS = Basis(DOCUMENTED, "JAX's README and build scripts at each tag")
_WHEELS = Basis(MEASURED, "the build constants in the plugin wheels")
_GUESS = Basis(REPORTED, "the wheel's name alone")

BUILDS = (
    Build("cuda100", "0.1.52", "10.0", "10.0", "7", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda101", "0.1.52", "10.1", "10.1", "7", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda102", "0.1.52", "10.2", "10.2", "7", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda110", "0.1.52", "11.0", "11.0", "8", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda111", "0.1.56", "11.1", "11.1", "8", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda111", "0.1.66", "11.1", "11.1", "8", _DOCS, full_driver=True),
    Build("cuda112", "0.1.61", "11.2", "11.2", "8", _DOCS, exact_cuda=True, full_driver=True),
    Build("cuda11.cudnn805", "0.1.73", "11.1", "11.1", "8.0.5", _DOCS, full_driver=True),
    Build("cuda11.cudnn82", "0.1.73", "11.4", "11.4", "8.2", _DOCS, full_driver=True, tolerated_cuda="11.1"),
    Build("cuda11.cudnn82", "0.4.0", "11.4", "11.4", "8.2", _DOCS, full_driver=True),
    Build("cuda11.cudnn86", "0.4.1", "11.8", "11.8", "8.6", _DOCS, full_driver=True),
    Build("cuda11.cudnn86", "0.4.7", "11.8", "11.8", "8.6", _DOCS),
    Build("cuda12.cudnn88", "0.4.7", "12.0", "12.0", "8.8", _DOCS),
    Build("cuda12.cudnn89", "0.4.12", "12.0", "12.0", "8.9", _DOCS),
    Build("cuda12.cudnn89", "0.4.17", "12.2", "12.2", "8.9", _DOCS),
    Build("cuda12.cudnn89", "0.4.24", "12.3", "12.3", "8.9", _DOCS),
    Build("cuda12.cudnn89", "0.4.26", "12.3", "12.1", "8.9", _DOCS),
    Build("cuda12.cudnn91", "0.4.29", "12.3", "12.1", "9.1", _DOCS),
    Build(PLUGIN, "0.4.22", "11.8", "11.8", "8.6", _WHEELS),
    Build(PLUGIN, "0.4.22", "12.2", "12.2", "8.9", _WHEELS),
    Build(PLUGIN, "0.4.24", "12.3", "12.3", "8.9", _WHEELS),
    Build(PLUGIN, "0.4.26", "12.3", "12.1", "8.9", _WHEELS),
    Build(PLUGIN, "0.4.29", "12.3", "12.1", "9.1", _WHEELS),
    Build(PLUGIN, "0.6.0", "12.8", "12.1", "9.8", _WHEELS),
    Build(PLUGIN, "0.7.1", "12.9", "12.1", "9.8", _WHEELS),
    Build(PLUGIN, "0.11.2", "12.9", "12.1", "9.10.2", _WHEELS),
    Build(PLUGIN, "0.7.2", "13.0", "13.0", "9.12", _WHEELS),
    Build(PLUGIN, "0.12.1", "13.4", "13.0", "9.12", _WHEELS),
)

_LAST_AUDITED = {major: numbers(listed.split()[-1]) for major, listed in audited.PASSED.items()}
LAST_AUDITED = _LAST_AUDITED[None]

# Points in jaxlib's history at which its behaviour changes.
LAST_PREFERRING_LEGACY = (0, 4, 25)
FIRST_BUILT_WITH_CUDA_11_8 = (0, 4, 1)
FIRST_WITH_PIP_LIBRARIES = (0, 4, 7)
FIRST_WITH_HOPPER_CODE = (0, 4, 12)  # before it the driver compiles PTX, which JAX's changelog calls a long delay
FIRST_WITH_VERSIONS = (0, 4, 17)  # a module that reports the libraries it was built with and has loaded
FIRST_WITH_RPATH = (0, 4, 19)  # before it, LD_LIBRARY_PATH beats every pip library; after, only nvJitLink
FIRST_WITHOUT_LIBDEVICE = (0, 4, 31)
FIRST_WANTING_NEW_PTXAS, NEW_PTXAS = (0, 4, 34), (12, 6)
FIRST_READING_CUDA_ROOT = (0, 4, 35)
FIRST_WITH_COMPILE = (0, 4, 38)
# Before it, the ptxas on PATH and then /usr/local/cuda's beat the wheel's, unless XLA_FLAGS names a folder.
FIRST_PREFERRING_WHEEL_PTXAS = (0, 5, 0)
FIRST_PREFERRING_CU13 = (0, 7, 2)
FIRST_NEEDING_NVML = (0, 8, 1)  # measured on a stand-in driver: without NVML, it sees no GPU
FIRST_WITHOUT_PTXAS = (0, 12, 0)  # it compiles with nvJitLink, and turns to ptxas only if that is too old

# (first jaxlib, oldest GPU it has code for)
_OLDEST_GPU = (("0", "3.5"), ("0.4.4", "5.2"), ("0.4.21", "5.0"))
_TAG = re.compile(r"\+cuda(\d\d)(\d?)(?:\.cudnn(\d)(\d+))?")


def is_audited(version: str, major: int | None = None) -> bool:
    """Whether the audit has got as far as this jax or jaxlib, or as this plugin of a CUDA major."""
    return numbers(version) <= _LAST_AUDITED.get(major, ())


@lru_cache(maxsize=None)
def oldest_gpu(jaxlib: Numbers) -> str:
    return [gpu for first, gpu in _OLDEST_GPU if numbers(first) <= jaxlib][-1]


@lru_cache(maxsize=None)
def tag_major(version: str) -> int | None:
    """The CUDA major in a version such as 0.4.7+cuda11.cudnn82."""
    match = _TAG.search(version)
    if not match:
        return None
    return int(match[1])


@lru_cache(maxsize=None)
def build_for(jaxlib: str, major: int) -> Build:
    """The row for a tagged jaxlib, or for the plugin of a plain one. What the table lacks is read from the name."""
    tag = _TAG.search(jaxlib)
    kind = PLUGIN
    if tag:
        kind = jaxlib.partition("+")[2]
    rows = [row for row in BUILDS if row.kind == kind and row.major == major]
    if rows:
        begun = [row for row in rows if numbers(row.first) <= numbers(jaxlib)]
        return (begun or rows[:1])[-1]
    if not tag:
        return Build(kind, jaxlib, f"{major}.0", f"{major}.0", BUILDS[-1].cudnn, _GUESS)
    toolkit, cudnn = f"{major}.{tag[2] or 0}", "8"
    if tag[3]:
        cudnn = f"{tag[3]}.{tag[4]}"
    return Build(kind, jaxlib, toolkit, toolkit, cudnn, _GUESS)
