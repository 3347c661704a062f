"""The ROCm plugins, and what each needs from a machine. `nox -s audit -- rocm` holds every row against its wheels."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, numbers, public
from jaxfix.rules import amd_gpus
from jaxfix.rules.basis import MEASURED, Basis

BASIS = Basis(MEASURED, "the plugin's wheels")
PLUGIN_TAGS = {6: "60", 7: "7", 10: "10"}  # as in jax-rocm60-plugin
# Where ROCm itself is on offer as packages, by jax's README. jaxfix only ever names it.
AMD_INDEX = "https://repo.amd.com/rocm/whl-multi-arch/"
METAPACKAGE, CORE_PACKAGE = "rocm", "rocm-sdk-core"
USUAL_VERSION = "7.2"  # the last that was laid out as ROCm 6 is, and so the best guess for an unknown machine
FIRST_WITH_COMPILE = (0, 10, 2)  # measured: from here on, the linker and the device library are inside the plugin


class RocmBuild(NamedTuple):
    """What some releases of one plugin have in common."""

    major: int
    versions: tuple[str, ...]
    rocm: str  # the ROCm that they were built for; where a wheel does not say, that of the release before
    sonames: tuple[str, ...]
    code: tuple[str, ...]  # the targets of their precompiled kernels
    accepted: tuple[str, ...]  # XLA ignores any other GPU
    looks_in_opt_rocm: bool = True
    looks_in_wheels: bool = True  # it finds a ROCm that pip installed

    def serves(self, gfx: str) -> bool:
        return gfx in self.accepted and amd_gpus.has_code_for(gfx, self.code)


def _sonames(*groups: str) -> tuple[str, ...]:
    """MIOpen.1 stands for libMIOpen.so.1."""
    parts = (word.partition(".") for group in groups for word in group.split())
    return tuple(sorted(f"lib{stem}.so{dot}{suffix}" for stem, dot, suffix in parts))


def _gfx(*groups: str) -> tuple[str, ...]:
    return tuple(sorted(f"gfx{word}" for group in groups for word in group.split()))


_ROCM_6 = "MIOpen.1 amdhip64.6 hipblas.2 hipfft.0 hipsolver.0 hipsparse.1 rccl.1 rocsolver.0"
_ROCM_7 = "MIOpen.1 amdhip64.7 hipblas.3 hipsolver.1 hipsparse.4 rccl.1"
_PROFILER = "hipsparselt.0 rocprofiler-register.0 rocprofiler-sdk.1 rocprofiler-sdk-rocpd.1 rocprofiler-sdk-roctx.1"
_OF_0_9 = (
    f"{_ROCM_7} {_PROFILER} amd_comgr.3 hiprtc.7 hiprtc-builtins.7 hsa-runtime64.1 rocm-core.1 rocm_smi64.1 "
    "rocprofiler-sdk-attach.1 rocsolver.0 rocsparse.1 roctracer64.4 roctx64.4"
)
_OF_0_10 = f"{_ROCM_7} hipblaslt.1 hipfft.0 rocblas.5 rocprofiler-sdk.1 rocsolver.0"
_OF_0_12 = f"{_OF_0_10} hsa-runtime64.1 rocm_sysdeps_drm.2 rocm_sysdeps_drm_amdgpu.1 rocm_sysdeps_numa.1"
_WITH_ROCM_SMI = _sonames(_OF_0_10, "rocm_smi64.1")

_BASE = "908 90a 942 950 1030 1100 1101 1200 1201"
_WIDE = f"{_BASE} 900 906 1010 1011 1012 1031 1032 1033 1034 1035 1036 1102 1103 1150 1151 1152 1153"
_GENERIC = _gfx("908 90a 9-4-generic 10-3-generic 11-generic 12-generic")
_OF_ROCM_6 = "900 906 908 90a 942 1030 1100"
_EARLIER_GPUS = _gfx(_BASE, "900 906 1103 1150 1151")
_LATER_GPUS = _gfx(_BASE, "1103 1150 1151 1250")

BUILDS = (
    RocmBuild(
        6, ("0.4.35",), "6.0", _sonames(_ROCM_6, "rocblas.4"), _gfx(_OF_ROCM_6, "940 941"), _gfx(_OF_ROCM_6, "940 941"),
        looks_in_opt_rocm=False, looks_in_wheels=False,
    ),
    RocmBuild(  # librocm_smi64.so.7 came with ROCm 6.1 (ROCm/ROCm#4403)
        6, ("0.5.0",), "6.1",
        _sonames(_ROCM_6, "amd_comgr.2 hipsparselt.0 hsa-runtime64.1 rocm_smi64.7 rocprofiler-register.0"),
        _gfx(_OF_ROCM_6, "940 941 1200 1201"), _gfx(_OF_ROCM_6, "1200 1201"),
        looks_in_opt_rocm=False, looks_in_wheels=False,
    ),
    RocmBuild(
        7, ("0.6.0",), "7.0", _sonames(_ROCM_7, _PROFILER, "hipfft.0 hipsolver_fortran rocsolver.0"),
        _gfx(_BASE, "906"), _EARLIER_GPUS, looks_in_wheels=False,
    ),
    RocmBuild(  # 7.1 is from AMD's release notes
        7, ("0.7.1",), "7.1",
        _sonames(_ROCM_7, _PROFILER, "hipfft.0 hipfftw hipsolver_fortran.1 rocprofiler-sdk-attach.1 rocsolver.0"),
        _gfx(_BASE, "906"), _EARLIER_GPUS, looks_in_wheels=False,
    ),
    RocmBuild(
        7, ("0.9.1", "0.9.1.post1"), "7.2", _sonames(_OF_0_9),
        _gfx("1030 9-generic 9-4-generic 11-generic 12-generic"), _EARLIER_GPUS, looks_in_wheels=False,
    ),
    RocmBuild(
        7, ("0.9.1.post2", "0.9.1.post3"), "7.2", _sonames(_OF_0_9), _gfx(_BASE), _EARLIER_GPUS, looks_in_wheels=False
    ),
    RocmBuild(
        7, ("0.9.1.post4", "0.9.1.post5"), "7.2", _sonames(_OF_0_9), _GENERIC, _EARLIER_GPUS, looks_in_wheels=False
    ),
    RocmBuild(
        7, ("0.9.1.post6",), "7.2", _sonames(_ROCM_7, "hipblaslt.1 hipfft.0 rocblas.5 roctracer64.4"), _GENERIC,
        _EARLIER_GPUS,
    ),
    RocmBuild(
        7, ("0.9.2", "0.9.2.post1", "0.10.0"), "7.2", _sonames(_OF_0_9, "hipblaslt.1"), _GENERIC, _EARLIER_GPUS,
        looks_in_wheels=False,
    ),
    RocmBuild(7, ("0.10.0.post1",), "7.2", _sonames(_OF_0_10), _gfx(_WIDE, "90c"), _EARLIER_GPUS),
    RocmBuild(
        7, ("0.10.1", "0.10.1.post1"), "7.2", _WITH_ROCM_SMI, _gfx(_WIDE, "90c"),
        _gfx(_BASE, "900 906 1103 1150 1151 1250"),
    ),
    RocmBuild(7, ("0.10.2",), "7.2", _WITH_ROCM_SMI, _gfx(_WIDE, "90c"), _LATER_GPUS),
    RocmBuild(7, ("0.11.0",), "7.2", _WITH_ROCM_SMI, _gfx(_BASE), _LATER_GPUS),
    RocmBuild(7, ("0.11.0.post1", "0.11.1"), "7.2", _WITH_ROCM_SMI, _gfx(_WIDE), _LATER_GPUS),
    RocmBuild(7, ("0.11.2",), "7.14", _sonames(_OF_0_10, "amd_smi.26"), _gfx(_WIDE), _LATER_GPUS),
    RocmBuild(7, ("0.12.0",), "7.14", _sonames(_OF_0_12, "amd_smi.26"), _gfx(_WIDE, "1250"), _LATER_GPUS),
    RocmBuild(10, ("0.11.1",), "10.0", _WITH_ROCM_SMI, _gfx(_WIDE), _LATER_GPUS),
    RocmBuild(10, ("0.11.2",), "10.0", _sonames(_OF_0_10, "amd_smi.27"), _gfx(_WIDE), _LATER_GPUS),
    RocmBuild(10, ("0.12.0",), "10.1", _sonames(_OF_0_12, "amd_smi.27"), _gfx(_WIDE, "1250"), _LATER_GPUS),
)  # fmt: skip


@lru_cache(maxsize=None)
def build_for(major: int, version: str) -> RocmBuild:
    """The row of a release. One that the table lacks gets that of the release before it, as a guess."""
    rows = [row for row in BUILDS if row.major == major]
    if not rows:
        return BUILDS[-1]._replace(major=major, versions=(), rocm=f"{major}.0", sonames=())
    begun = [row for row in rows if _order(row.versions[0]) <= _order(version)]
    return (begun or rows[:1])[-1]


def _order(version: str) -> tuple[Numbers, Numbers]:
    return numbers(version), numbers(public(version).partition(".post")[2])


def major_of_tag(tag: str) -> int:
    """For the digits in a plugin's name, or in the local tag of a jaxlib such as 0.4.30+rocm621."""
    if tag[0] in "456789":
        return int(tag[0])
    return int(tag[:2])
