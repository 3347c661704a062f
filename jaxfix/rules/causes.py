"""Every cause that jaxfix can name, with what to do about it."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.rules.remedies import PERSIST, RUN, Remedy, install


class Cause(StrEnum):
    """The `cause` of a finding or an error. Programs read these values, so none is ever renamed."""

    VERSION_SKEW = "version-skew"
    PTXAS_OLD_OR_MISSING = "ptxas-old-or-missing"
    CUDNN_MISMATCH = "cudnn-mismatch"
    CUDA_LIBRARY_MISMATCH = "cuda-library-mismatch"
    NVIDIA_WHEEL_DRIFT = "nvidia-wheel-drift"
    WHEEL_NOT_RESOLVABLE = "wheel-not-resolvable"
    PYTHON_DEP_DRIFT = "python-dep-drift"
    DRIVER_TOO_OLD = "driver-too-old"
    SYSTEM_LIBS_SHADOW_PIP = "system-libs-shadow-pip"
    CPU_ONLY_JAXLIB = "cpu-only-jaxlib"
    AARCH64_WHEEL_GAP = "aarch64-wheel-gap"
    NON_NVIDIA_ACCELERATOR = "non-nvidia-accelerator"
    GPU_TOO_NEW = "gpu-too-new"
    FRAMEWORK_PINS_NVIDIA_WHEELS = "framework-pins-nvidia-wheels"
    GPU_NOT_EXPOSED = "gpu-not-exposed"
    NATIVE_WINDOWS = "native-windows"
    CONDA_BUILD_OR_MIX = "conda-build-or-mix"
    DRIVER_NOT_READY = "driver-not-ready"
    CPU_NO_AVX = "cpu-no-avx"
    LIBDEVICE_MISSING = "libdevice-missing"
    DUAL_CUDA_PLUGINS = "dual-cuda-plugins"
    DRIVER_LIBRARY_MISMATCH = "driver-library-mismatch"
    GPU_MEMORY_EXHAUSTED = "gpu-memory-exhausted"
    MACOS = "macos"
    GPU_TOO_OLD = "gpu-too-old"
    ENV_HIDES_GPU = "env-hides-gpu"
    NVIDIA_WHEEL_FILE_COLLISION = "nvidia-wheel-file-collision"
    GLIBC_TOO_OLD = "glibc-too-old"
    JAX_NOT_INSTALLED = "jax-not-installed"
    DAMAGED_INSTALL = "damaged-install"
    STALE_JAX_SHADOWS = "stale-jax-shadows"
    STALE_KERNEL = "stale-kernel"
    INTERRUPTED_INSTALL = "interrupted-install"
    SMOKE_TEST_FAILED = "smoke-test-failed"
    LIBRARY_FAILED = "library-failed"
    NCCL_FAILURE = "nccl-failure"
    BAD_XLA_FLAGS = "bad-xla-flags"
    DISK_FULL = "disk-full"
    HARMLESS_WARNING = "harmless-warning"
    # Failures of jaxfix's own work. Doctor never finds these, so CAUSES does not explain them.
    BAD_INPUT = "bad-input"
    EXTERNALLY_MANAGED = "externally-managed"
    DOWNLOAD_FAILED = "download-failed"
    PIP_FAILED = "pip-failed"
    PROGRAM_FAILED = "program-failed"
    FILE_SYSTEM = "file-system"
    ENVIRONMENT_BUSY = "environment-busy"
    INTERRUPTED = "interrupted"
    INTERNAL_ERROR = "internal-error"


class Explanation(NamedTuple):
    """What a cause means, and the remedy to give where nothing more is known."""

    summary: str
    remedy: str
    outside_packages: bool = False  # reinstalling cannot help, so a failed smoke test is no reason to roll back


def _outside(summary: str, remedy: str) -> Explanation:
    return _not_for_reinstalling(summary, remedy)._replace(outside_packages=True)


def _not_for_reinstalling(summary: str, remedy: str) -> Explanation:
    """The remedy lies elsewhere, and yet the earlier packages may have worked in spite of the cause."""
    if not isinstance(remedy, Remedy):
        remedy = Remedy(remedy)
    return Explanation(summary, remedy.followed_by("Reinstalling JAX will not help."))


CAUSES: dict[Cause, Explanation] = {
    Cause.VERSION_SKEW: Explanation(
        "jax, jaxlib and the accelerator's plugin come from different releases.",
        Remedy("Run {} to put them on one release. Run it again after installing a package that moves jax.", install()),
    ),
    Cause.PTXAS_OLD_OR_MISSING: Explanation(
        "The ptxas that XLA uses to compile kernels is missing, or is the wrong version for this JAX or GPU.",
        Remedy(
            "Run {} for a ptxas that fits. If another on PATH still wins, start your program with {}.",
            install("--libs", "pip"),
            RUN,
        ),
    ),
    Cause.CUDNN_MISMATCH: Explanation(
        "cuDNN is missing, or is not a version that this JAX can use.",
        Remedy(
            "Run {} for the cuDNN that fits. If a system copy still loads, start your program with {}.",
            install("--libs", "pip"),
            RUN,
        ),
    ),
    Cause.CUDA_LIBRARY_MISMATCH: Explanation(
        "A CUDA library is missing, or is not a version that this JAX can use.",
        Remedy(
            "Run {} for libraries that fit, or {} for a JAX that suits the toolkit you have.",
            install("--libs", "pip"),
            install("--libs", "local"),
        ),
    ),
    Cause.NVIDIA_WHEEL_DRIFT: Explanation(
        "pip chose nvidia-* wheels that do not work with this JAX or with each other.",
        Remedy("Run {}, which pins the whole set. If that changes nothing, run {}.", install(), install("-U")),
    ),
    Cause.WHEEL_NOT_RESOLVABLE: Explanation(
        "pip found no wheel for this Python, platform, index or extra.",
        Remedy(
            "Give the same requirement to {}. It understands the old CUDA extras and where their wheels are, and "
            "names the limit when none can work.",
            install(),
        ),
    ),
    Cause.PYTHON_DEP_DRIFT: Explanation(
        "NumPy, SciPy, ml_dtypes or a library built on JAX is from a different era than the installed jax.",
        Remedy(
            "Run {}, which holds NumPy, SciPy and ml_dtypes to what your jax can use. If a library fails, add its "
            "name to that command, and a release that fits is chosen.",
            install(),
        ),
    ),
    # Not counted as outside the packages: a JAX for an older CUDA may work with this driver.
    Cause.DRIVER_TOO_OLD: Explanation(
        "The NVIDIA driver is older than the CUDA that this JAX needs.",
        Remedy(
            "Run {} for a JAX that this driver can run, or upgrade the driver (525 for CUDA 12, 580 for CUDA 13). A "
            "newer CUDA toolkit does not help, and neither does reinstalling the same JAX.",
            install(),
        ),
    ),
    Cause.SYSTEM_LIBS_SHADOW_PIP: _outside(
        "CUDA libraries from LD_LIBRARY_PATH, a module or an earlier import load ahead of the ones pip installed.",
        Remedy(
            "Start your program with {}, run {} once, or take the CUDA folders out of LD_LIBRARY_PATH.", RUN, PERSIST
        ),
    ),
    Cause.CPU_ONLY_JAXLIB: Explanation(
        "The installed JAX has no CUDA support.",
        Remedy(
            "Run {}. Where no GPU is in sight, as in an image build or on a login node, run {}.",
            install(),
            install("--cuda", "12"),
        ),
    ),
    Cause.AARCH64_WHEEL_GAP: Explanation(
        "This ARM machine has no wheel of that release, or the wheel holds no code for its GPU.",
        Remedy(
            "On an ARM server, run {} for a release that has wheels. On a Jetson, use NVIDIA's build or build jaxlib "
            "from source; {} works meanwhile.",
            install(),
            install("--cpu"),
        ),
    ),
    Cause.NON_NVIDIA_ACCELERATOR: Explanation(
        "The accelerator is an AMD GPU or a TPU, and its vendor's plugin is missing or cannot use it.",
        Remedy(
            "On an AMD GPU, run {}, which picks the ROCm plugin that fits. On a TPU, run {}. Reinstalling a build for "
            "NVIDIA's GPUs changes nothing.",
            install(),
            install("jax[tpu]"),
        ),
        outside_packages=True,
    ),
    Cause.GPU_TOO_NEW: Explanation(
        "The GPU is newer than this JAX or its ptxas.",
        Remedy("Run {} to raise JAX and ptxas together. Lift any pin that holds jax back.", install("-U")),
    ),
    Cause.FRAMEWORK_PINS_NVIDIA_WHEELS: Explanation(
        "PyTorch or TensorFlow pins, or loads first, NVIDIA libraries that this JAX cannot use.",
        Remedy("Run {} for a JAX that fits beside it. If none does, use its CPU build or two environments.", install()),
    ),
    Cause.GPU_NOT_EXPOSED: _outside(
        "This process cannot reach a GPU or its driver.",
        "Check with `nvidia-smi`. Start the container with `docker run --gpus all` or `apptainer exec --nv`, ask the "
        "scheduler for a GPU (`srun --gres=gpu:1`), or install the NVIDIA driver on the host. From jax 0.8.1, a "
        "container also needs NVIDIA_DRIVER_CAPABILITIES=compute,utility.",
    ),
    Cause.NATIVE_WINDOWS: _outside(
        "JAX has no CUDA build for native Windows.",
        Remedy("Run `wsl --install`, then {} inside WSL2. To stay on Windows, run {}.", install(), install("--cpu")),
    ),
    Cause.CONDA_BUILD_OR_MIX: Explanation(
        "conda chose a JAX build that cannot work here, or conda and pip each own a part of JAX.",
        Remedy(
            "Leave it to one of them: `conda remove --force jax jaxlib` and then {}, or `CONDA_OVERRIDE_CUDA=12.9 "
            "conda install -c conda-forge jax 'jaxlib=*=*cuda*'`.",
            install(),
        ),
    ),
    Cause.DRIVER_NOT_READY: _outside(
        "The NVIDIA driver is installed but cannot start the GPU.",
        "Reboot, or have an administrator run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`; on an NVSwitch "
        "machine, `sudo systemctl restart nvidia-fabricmanager`.",
    ),
    Cause.CPU_NO_AVX: _not_for_reinstalling(
        "jaxlib needs AVX instructions, which this CPU, virtual machine or emulator lacks.",
        "In a virtual machine, pass the host's CPU through. On Apple silicon, use an arm64 Python. Otherwise build "
        "jaxlib from source.",
    ),
    Cause.LIBDEVICE_MISSING: Explanation(
        "XLA cannot find libdevice.10.bc, the GPU's maths library.",
        Remedy(
            "Run {}, or point XLA at a toolkit: `export XLA_FLAGS=--xla_gpu_cuda_data_dir=/usr/local/cuda`.",
            install("--libs", "pip"),
        ),
    ),
    Cause.DUAL_CUDA_PLUGINS: Explanation(
        "Two GPU plugins are installed, for two CUDA versions or two vendors, and both try to register.",
        Remedy(
            "Run {}, which keeps the one for this machine and repairs the files they shared. Between CUDA versions, "
            "add `--cuda 12` or `--cuda 13` to choose.",
            install(),
        ),
    ),
    Cause.DRIVER_LIBRARY_MISMATCH: _outside(
        "The NVIDIA kernel module and libcuda come from different driver versions.",
        "Reboot if the driver was just updated. In a container, remove the image's own libcuda or its cuda/compat "
        "folder from the library path. `nvidia-smi` works again once they agree.",
    ),
    Cause.GPU_MEMORY_EXHAUSTED: _outside(
        "The GPU has too little free memory.",
        "See what holds it with `nvidia-smi`. `export XLA_PYTHON_CLIENT_PREALLOCATE=false` stops JAX from taking "
        "75% at start-up; if the program itself needs more, use smaller batches.",
    ),
    Cause.MACOS: Explanation(
        "macOS has no CUDA, and jax-metal, last released in October 2024, works with no jax after 0.5.0.",
        Remedy(
            "Run {}, after `pip uninstall jax-metal` if you have it. To use jax-metal, run {}, which caps jax.",
            install("--cpu"),
            install("jax-metal"),
        ),
    ),
    Cause.GPU_TOO_OLD: Explanation(
        "The GPU is older than this JAX, CUDA or cuDNN supports.",
        Remedy(
            "Run {}, which picks the last CUDA and cuDNN that hold code for it. From another machine, name the GPU: "
            "{}.",
            install(),
            install("--gpu", "v100"),
        ),
    ),
    Cause.ENV_HIDES_GPU: _outside(
        "An environment variable hides the GPU or names the wrong platform.",
        "Run `unset CUDA_VISIBLE_DEVICES JAX_PLATFORMS JAX_PLATFORM_NAME`, or correct them: NVIDIA's platform is "
        "called cuda, not gpu.",
    ),
    Cause.NVIDIA_WHEEL_FILE_COLLISION: Explanation(
        "NVIDIA wheels for different CUDA versions share a folder, and one overwrote or deleted the other's files.",
        Remedy("Run {}, which keeps one set and restores its files.", install()),
    ),
    Cause.GLIBC_TOO_OLD: Explanation(
        "The system's C or C++ library is older than these wheels need.",
        Remedy(
            "Run {} for the newest wheels that this system can load, or use a container with a newer one.", install()
        ),
    ),
    Cause.JAX_NOT_INSTALLED: Explanation(
        "jax or jaxlib is not installed for this Python.",
        Remedy("Run {} in the environment that runs your program.", install()),
    ),
    Cause.DAMAGED_INSTALL: Explanation(
        "Files of an installed package are missing or damaged.",
        Remedy("Run {}, which restores them. Delete any folder in site-packages whose name starts with ~.", install()),
    ),
    Cause.STALE_JAX_SHADOWS: _outside(
        "Python imports another jax first, from the user site, PYTHONPATH or the working folder.",
        "`python -c 'import importlib.util as u; print(u.find_spec(\"jax\").origin)'` shows which. Remove or rename "
        "that copy, or run `unset PYTHONPATH; export PYTHONNOUSERSITE=1`.",
    ),
    Cause.STALE_KERNEL: _outside(
        "Packages were replaced after this kernel imported them, so it runs a mix of two versions.",
        "Restart the kernel, and run the cells again.",
    ),
    Cause.INTERRUPTED_INSTALL: Explanation(
        "An install was cut off before it finished.",
        Remedy("Run {} again.", install()),
    ),
    Cause.SMOKE_TEST_FAILED: Explanation(
        "JAX failed the smoke test for a reason that jaxfix does not recognise.",
        Remedy(
            "Try {}. If it still fails, report it with the output of `jaxfix doctor` and `jaxfix detect --json`.",
            install("-U"),
        ),
    ),
    Cause.LIBRARY_FAILED: Explanation(
        "A library could not be imported or used, for a reason that does not seem to lie with jax.",
        "Read its error: it may need a display, a setting or an optional dependency.",
    ),
    Cause.NCCL_FAILURE: _outside(
        "NCCL loaded, but could not connect the GPUs.",
        "Run again with `NCCL_DEBUG=WARN` for the reason. In Docker add `--shm-size=1g`; `NCCL_P2P_DISABLE=1` rules "
        "out the links between GPUs.",
    ),
    Cause.BAD_XLA_FLAGS: _not_for_reinstalling(
        "XLA_FLAGS holds a flag that this JAX does not know.",
        "Take that flag out of XLA_FLAGS, or run `unset XLA_FLAGS`.",
    ),
    Cause.DISK_FULL: _not_for_reinstalling(
        "The disk, the quota or the temporary folder is full. The CUDA wheels need about 8 GB while they install.",
        "Free some space (`pip cache purge`), or point TMPDIR at a larger disk.",
    ),
    Cause.HARMLESS_WARNING: Explanation(
        "This message looks alarming, but JAX works in spite of it.",
        "Nothing to do. `jaxfix verify --require-gpu` confirms that the GPU works.",
    ),
}
