"""Which of NVIDIA's wheels a build can use, and which of them load together."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.text import numbers
from jaxfix.rules import cuda
from jaxfix.rules.basis import DOCUMENTED, MEASURED, Basis
from jaxfix.rules.causes import Cause
from jaxfix.rules.releases import Bound

FLOORS_BASIS = Basis(DOCUMENTED, "the extras of jax 0.4.8 to 0.4.29")
# For builds whose own metadata names no libraries: the oldest wheel of each, by the oldest toolkit they accept.
_ORDER = ("cudart", "cublas", "cupti", "ptxas", "cufft", "cusolver", "cusparse", "nccl")
_FLOORS = {
    "11": ("11.8", "11.11", "11.8", "11.8", "10.9", "11.4", "11.7", "2.16"),
    "12.0": ("12.0", "12.0", "12.0", "12.0", "11.0", "11.4", "12.0", "2.16"),
    "12.1": ("12.1.105", "12.1.3.1", "12.1.105", "12.1.105", "11.0.2.54", "11.4.5.107", "12.1.0.106", "2.18.1"),
    "12.2": ("12.2.140", "12.2.5.6", "12.2.142", "12.2.140", "11.0.8.103", "11.5.2", "12.1.2.141", "2.18.3"),
    "12.3": ("12.3.101", "12.3.4.1", "12.3.101", "12.3.107", "11.0.12.1", "11.5.4.101", "12.2.0.103", "2.19.3"),
}
FIRST_WITH_NCCL_WHEEL = (0, 4, 18)
CUDA_11_WHEELS = (11, 8)  # the toolkit that the CUDA 11 floors amount to


def floors(min_cuda: str) -> dict[str, str]:
    """A toolkit that is newer than the table gets the last row, since no library went back in version."""
    row = _FLOORS.get(min_cuda) or _FLOORS.get(min_cuda.partition(".")[0]) or _FLOORS["12.3"]
    return dict(zip(_ORDER, row))


class GpuRange(NamedTuple):
    """Versions of a library that hold code for GPUs from `oldest` up to, but not including, `before`."""

    library: str
    majors: tuple[int, ...]
    oldest: str
    before: str
    versions: str
    why: str
    basis: Basis
    several_gpus_only: bool = False

    def covers(self, major: int, capability: str) -> bool:
        return major in self.majors and numbers(self.oldest) <= numbers(capability) < numbers(self.before)

    @property
    def cause(self) -> Cause:
        """A range that starts at the oldest GPU is one that newer libraries have dropped."""
        if self.oldest == "0":
            return Cause.GPU_TOO_OLD
        return Cause.GPU_TOO_NEW


_CODE = Basis(MEASURED, "the GPU code in NVIDIA's wheels")

GPU_RANGES = (
    GpuRange("cudnn", (11, 12), "0", "7.5", "<9.11", "cuDNN 9.11 dropped the GPUs before Turing", _CODE),
    GpuRange("cudnn", (11,), "0", "5.0", "<8.8", "cuDNN 8.8 dropped Kepler", _CODE),
    GpuRange("cudnn", (12,), "10.0", "99", ">=9.7", "cuDNN has code for Blackwell from 9.7", _CODE),
    GpuRange("nccl", (12,), "0", "6.0", "<2.28", "NCCL 2.28 dropped Maxwell", _CODE, several_gpus_only=True),
    GpuRange(
        "nccl", (12,), "10.0", "99", ">=2.25.1.post1,!=2.26.2",
        "NCCL has code for Blackwell from 2.25.1.post1, except in 2.26.2", _CODE, several_gpus_only=True,
    ),
    GpuRange("nccl", (11,), "9.0", "99", "<2.17", "NCCL for CUDA 11 lost its Hopper code after 2.16", _CODE, True),
)  # fmt: skip

# Libraries that must come from a toolkit that knows the GPU. Their versions follow the toolkit's.
NEED_THE_GPUS_TOOLKIT = ("ptxas", "nvjitlink", "cudart", "cublas")

_JAX = Basis(DOCUMENTED, "the start-up check in JAX's CUDA plugin")
_DRIFT = Cause.NVIDIA_WHEEL_DRIFT

CEILINGS = (
    Bound(
        "jax", "==0.4.35", "nvidia-cuda-nvcc-cu12", "<12.9", "jax 0.4.35 cannot import later nvcc wheels",
        Basis(DOCUMENTED, "jax-ml/jax#24684"), _DRIFT,
    ),
    Bound(
        "jaxlib", ">=0.6.2", "nvidia-cudnn-cu12", "!=9.10.0.*", "JAX refuses cuDNN 9.10.0", _JAX, Cause.CUDNN_MISMATCH,
    ),
)  # fmt: skip

FIRST_CHECKING_SEVERAL_GPUS = (0, 6, 2)
SEVERAL_GPUS = Bound(
    "nvidia-cudnn-cu12", "<9.10.1", "nvidia-cublas-cu12", "<12.9",
    "on several GPUs JAX refuses cuDNN before 9.10.1 beside cuBLAS 12.9", _JAX, _DRIFT,
)  # fmt: skip

_SYMBOLS = Basis(MEASURED, "the symbols that NVIDIA's wheels import and define")
# (CUDA major, library, what it links): {first version of the library: oldest version of what it links}
_LINKED = {
    (12, "cusparse", "nvjitlink"): {
        "12.0.2": "12.1", "12.1.1": "12.2", "12.1.3": "12.3", "12.3": "12.4", "12.4": "12.5", "12.5.2": "12.6",
        "12.5.7": "12.8", "12.5.9": "12.9",
    },
    (12, "cusolver", "cublas"): {"11.7.4": "12.9"},
    (13, "cusolver", "cublas"): {"12.1": "13.1"},
}  # fmt: skip

LINKS = tuple(
    Bound(
        cuda.wheel_name(library, major),
        f">={first}",
        cuda.wheel_name(linked, major),
        f">={oldest}",
        f"{cuda.TITLES[library]} {first} does not load with an older {cuda.TITLES[linked]}",
        _SYMBOLS,
        _DRIFT,
    )
    for (major, library, linked), steps in _LINKED.items()
    for first, oldest in steps.items()
)
