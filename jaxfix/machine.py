"""What is known about a machine. `machine_file` reads and writes these records."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple

# Values of Machine.gpu_state.
READY = "ready"  # the driver lists at least one GPU
NO_GPU = "no-gpu"
HIDDEN = "hidden"  # a working GPU that CUDA_VISIBLE_DEVICES hides
NO_DRIVER = "no-driver"  # NVIDIA hardware with no driver loaded
NOT_EXPOSED = "not-exposed"  # the host has a GPU, but this container or job cannot reach it
MISMATCH = "mismatch"  # the kernel module and libcuda differ
STUB = "stub"  # a toolkit's link stub hides the driver of NVIDIA hardware
NOT_READY = "not-ready"  # cuInit failed, hung or crashed
GPU_STATES = (READY, NO_GPU, HIDDEN, NO_DRIVER, NOT_EXPOSED, MISMATCH, STUB, NOT_READY)


class Driver(NamedTuple):
    version: str | None = None
    cuda: str | None = None  # the newest CUDA it runs; not a toolkit
    forward_compatible: bool = False  # a working cuda-compat libcuda, so `cuda` counts and `version` does not


class Gpu(NamedTuple):
    name: str | None = None
    compute_capability: str | None = None
    memory_total_mib: int | None = None
    memory_free_mib: int | None = None
    in_use: bool = True  # False where a non-empty CUDA_VISIBLE_DEVICES leaves it out


class Library(NamedTuple):
    """One copy of a CUDA library, or of ptxas."""

    name: str  # a key of rules.cuda.SONAMES, or "ptxas"
    path: str
    version: str | None = None
    found_by: str | None = None  # "LD_PRELOAD", "LD_LIBRARY_PATH", "PATH", "loader" or "toolkit"


class Toolkit(NamedTuple):
    root: str
    cuda: str | None = None
    cudnn: str | None = None
    ptxas: str | None = None  # its version; a machine file without the key means the toolkit's own
    missing: tuple[str, ...] = ()  # of the libraries JAX needs (cuDNN aside), "ptxas" and "libdevice"
    on_loader_path: bool = True  # its libraries load with no environment variable
    libraries: tuple[Library, ...] = ()  # its cuDNN and ptxas too, wherever they lie
    found_by: tuple[str, ...] = ()

    @property
    def complete(self) -> bool:
        return bool(self.cuda and self.cudnn and self.ptxas) and not self.missing


class Machine(NamedTuple):
    os: str = "linux"
    arch: str = "x86_64"
    glibc: str | None = None
    musl: bool = False
    macos: str | None = None
    avx: bool | None = None
    driver: Driver | None = None
    gpus: tuple[Gpu, ...] = ()
    gpu_state: str = NO_GPU
    gpu_problem: str | None = None  # the evidence for a state other than READY and NO_GPU, in a sentence
    toolkits: tuple[Toolkit, ...] = ()
    shadowing: tuple[Library, ...] = ()  # copies on LD_PRELOAD, LD_LIBRARY_PATH and PATH, in search order
    tegra: str | None = None
    wsl: bool = False
    container: bool = False
    base_image_cuda: str | None = None  # CUDA_VERSION, where NVIDIA_REQUIRE_CUDA is set too
    login_node: bool = False
    other_accelerator: str | None = None  # "rocm" or "tpu"
    sources: Mapping[str, str] = {}  # fact -> where it came from
    notes: tuple[str, ...] = ()  # probes that hung, crashed or returned an error

    @property
    def gpu_in_sight(self) -> bool:
        return self.gpu_state in (READY, HIDDEN)

    @property
    def gpus_in_use(self) -> tuple[Gpu, ...]:
        return tuple(gpu for gpu in self.gpus if gpu.in_use) or self.gpus


def capabilities_of(machines: Iterable[Machine]) -> tuple[str, ...]:
    """Each known capability among the GPUs in use, once."""
    found = (gpu.compute_capability for machine in machines for gpu in machine.gpus_in_use)
    return tuple(dict.fromkeys(filter(None, found)))


def has_several_gpus(machines: Iterable[Machine]) -> bool:
    return any(len(machine.gpus_in_use) > 1 for machine in machines)
