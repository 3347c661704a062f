"""Every cause that jaxfix can name, with what to do about it."""

from __future__ import annotations

from typing import NamedTuple


class Cause(NamedTuple):
    summary: str
    remedy: str
    outside_packages: bool = False  # reinstalling cannot help, so a failed smoke test is no reason to roll back


_NO_REINSTALL = " Reinstalling JAX will not help."


def _outside(summary: str, remedy: str) -> Cause:
    return Cause(summary, remedy + _NO_REINSTALL, True)


CAUSES: dict[str, Cause] = {
    "version-skew": Cause(
        "jax, jaxlib and the CUDA plugin come from different releases.",
        "Run `jaxfix install` to put them on one release. Run it again after installing a package that moves jax.",
    ),
    "ptxas-old-or-missing": Cause(
        "The ptxas that XLA uses to compile kernels is missing, or is the wrong version for this JAX or GPU.",
        "Run `jaxfix install --libs pip` for a ptxas that fits. If another on PATH still wins, start your program "
        "with `jaxfix run -- COMMAND`.",
    ),
    "cudnn-mismatch": Cause(
        "cuDNN is missing, or is not a version that this JAX can use.",
        "Run `jaxfix install --libs pip` for the cuDNN that fits. If a system copy still loads, start your program "
        "with `jaxfix run -- COMMAND`.",
    ),
    "cuda-library-mismatch": Cause(
        "A CUDA library is missing, or is not a version that this JAX can use.",
        "Run `jaxfix install --libs pip` for libraries that fit, or `jaxfix install --libs local` for a JAX that "
        "suits the toolkit you have.",
    ),
    "nvidia-wheel-drift": Cause(
        "pip chose nvidia-* wheels that do not work with this JAX or with each other.",
        "Run `jaxfix install`, which pins the whole set. If that changes nothing, run `jaxfix install -U`.",
    ),
    "wheel-not-resolvable": Cause(
        "pip found no wheel for this Python, platform, index or extra.",
        "Give the same requirement to `jaxfix install`. It understands the old CUDA extras and where their wheels "
        "are, and names the limit when none can work.",
    ),
    "python-dep-drift": Cause(
        "NumPy, SciPy, ml_dtypes or a library built on JAX is from a different era than the installed jax.",
        "Run `jaxfix install`, which holds NumPy, SciPy and ml_dtypes to what your jax can use. For a library such "
        "as flax, upgrade both together: `jaxfix install -U jax flax`.",
    ),
    "driver-too-old": Cause(
        "The NVIDIA driver is older than the CUDA that this JAX needs.",
        "Run `jaxfix install` for a JAX that this driver can run, or upgrade the driver (525 for CUDA 12, 580 for "
        "CUDA 13). A newer CUDA toolkit does not help, and neither does reinstalling the same JAX.",
        True,
    ),
    "system-libs-shadow-pip": _outside(
        "CUDA libraries from LD_LIBRARY_PATH, a module or an earlier import load ahead of the ones pip installed.",
        "Start your program with `jaxfix run -- COMMAND`, or take the CUDA folders out of LD_LIBRARY_PATH.",
    ),
    "cpu-only-jaxlib": Cause(
        "The installed JAX has no CUDA support.",
        "Run `jaxfix install`. Where no GPU is in sight, as in an image build or on a login node, run "
        "`jaxfix install --cuda 12`.",
    ),
    "aarch64-wheel-gap": Cause(
        "This ARM machine has no wheel of that release, or the wheel holds no code for its GPU.",
        "On an ARM server, run `jaxfix install` for a release that has wheels. On a Jetson, use NVIDIA's build or "
        "build jaxlib from source; `jaxfix install --cpu` works meanwhile.",
    ),
    "non-nvidia-accelerator": _outside(
        "The accelerator is not an NVIDIA GPU, so it needs its vendor's plugin and not CUDA.",
        "Follow the vendor's instructions: `pip install 'jax[tpu]'` on a TPU, AMD's ROCm plugin on an AMD GPU.",
    ),
    "gpu-too-new": Cause(
        "The GPU is newer than this JAX or its ptxas.",
        "Run `jaxfix install -U` to raise JAX and ptxas together. Lift any pin that holds jax back.",
    ),
    "framework-pins-nvidia-wheels": Cause(
        "PyTorch or TensorFlow pins, or loads first, NVIDIA libraries that this JAX cannot use.",
        "Run `jaxfix install` for a JAX that fits beside it. If none does, use its CPU build or two environments.",
    ),
    "gpu-not-exposed": _outside(
        "This process cannot reach a GPU or its driver.",
        "Check with `nvidia-smi`. Start the container with `docker run --gpus all` or `apptainer exec --nv`, ask the "
        "scheduler for a GPU (`srun --gres=gpu:1`), or install the NVIDIA driver on the host.",
    ),
    "native-windows": _outside(
        "JAX has no CUDA build for native Windows.",
        "Run `wsl --install`, then `jaxfix install` inside WSL2. To stay on Windows, run `jaxfix install --cpu`.",
    ),
    "conda-build-or-mix": Cause(
        "conda chose a JAX build that cannot work here, or conda and pip each own a part of JAX.",
        "Leave it to one of them: `conda remove --force jax jaxlib` and then `jaxfix install`, or "
        "`CONDA_OVERRIDE_CUDA=12.9 conda install -c conda-forge jax 'jaxlib=*=*cuda*'`.",
    ),
    "driver-not-ready": _outside(
        "The NVIDIA driver is installed but cannot start the GPU.",
        "Reboot, or have an administrator run `sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm`; on an NVSwitch "
        "machine, `sudo systemctl restart nvidia-fabricmanager`.",
    ),
    "cpu-no-avx": _outside(
        "jaxlib needs AVX instructions, which this CPU, virtual machine or emulator lacks.",
        "In a virtual machine, pass the host's CPU through. On Apple silicon, use an arm64 Python. Otherwise build "
        "jaxlib from source.",
    ),
    "libdevice-missing": Cause(
        "XLA cannot find libdevice.10.bc, the GPU's maths library.",
        "Run `jaxfix install --libs pip`, or point XLA at a toolkit: "
        "`export XLA_FLAGS=--xla_gpu_cuda_data_dir=/usr/local/cuda`.",
    ),
    "dual-cuda-plugins": Cause(
        "Two CUDA plugins are installed, and both try to register.",
        "Run `jaxfix install`, which keeps one and repairs the files they shared. Add `--cuda 12` or `--cuda 13` "
        "to choose.",
    ),
    "driver-library-mismatch": _outside(
        "The NVIDIA kernel module and libcuda come from different driver versions.",
        "Reboot if the driver was just updated. In a container, remove the image's own libcuda or its cuda/compat "
        "folder from the library path. `nvidia-smi` works again once they agree.",
    ),
    "gpu-memory-exhausted": _outside(
        "The GPU has too little free memory.",
        "See what holds it with `nvidia-smi`. `export XLA_PYTHON_CLIENT_PREALLOCATE=false` stops JAX from taking "
        "75% at start-up; if the program itself needs more, use smaller batches.",
    ),
    "macos": Cause(
        "macOS has no CUDA, and jax-metal works with only a few jax releases.",
        "Run `pip uninstall jax-metal` and `jaxfix install --cpu`, or install the jax that your jax-metal names.",
    ),
    "gpu-too-old": Cause(
        "The GPU is older than this JAX, CUDA or cuDNN supports.",
        "Run `jaxfix install`, which picks the last CUDA and cuDNN that hold code for it. From another machine, "
        "name the GPU: `jaxfix install --gpu v100`.",
    ),
    "env-hides-gpu": _outside(
        "An environment variable hides the GPU or names the wrong platform.",
        "Run `unset CUDA_VISIBLE_DEVICES JAX_PLATFORMS JAX_PLATFORM_NAME`, or correct them: NVIDIA's platform is "
        "called cuda, not gpu.",
    ),
    "nvidia-wheel-file-collision": Cause(
        "NVIDIA wheels for different CUDA versions share a folder, and one overwrote or deleted the other's files.",
        "Run `jaxfix install`, which keeps one set and restores its files.",
    ),
    "glibc-too-old": Cause(
        "The system's C or C++ library is older than these wheels need.",
        "Run `jaxfix install` for the newest wheels that this system can load, or use a container with a newer one.",
    ),
    "jax-not-installed": Cause(
        "jax or jaxlib is not installed for this Python.",
        "Run `jaxfix install` in the environment that runs your program.",
    ),
    "damaged-install": Cause(
        "Files of an installed package are missing or damaged.",
        "Run `jaxfix install`, which restores them. Delete any folder in site-packages whose name starts with ~.",
    ),
    "stale-jax-shadows": _outside(
        "Python imports another jax first, from the user site, PYTHONPATH or the working folder.",
        "`python -c 'import importlib.util as u; print(u.find_spec(\"jax\").origin)'` shows which. Remove or rename "
        "that copy, or run `unset PYTHONPATH; export PYTHONNOUSERSITE=1`.",
    ),
    "interrupted-install": Cause(
        "An install was cut off before it finished.",
        "Run `jaxfix install` again.",
    ),
    "smoke-test-failed": Cause(
        "JAX failed the smoke test for a reason that jaxfix does not recognise.",
        "Try `jaxfix install -U`. If it still fails, report it with the output of `jaxfix doctor` and "
        "`jaxfix detect --json`.",
    ),
    "nccl-failure": _outside(
        "NCCL loaded, but could not connect the GPUs.",
        "Run again with `NCCL_DEBUG=WARN` for the reason. In Docker add `--shm-size=1g`; `NCCL_P2P_DISABLE=1` rules "
        "out the links between GPUs.",
    ),
    "bad-xla-flags": _outside(
        "XLA_FLAGS holds a flag that this JAX does not know.",
        "Take that flag out of XLA_FLAGS, or run `unset XLA_FLAGS`.",
    ),
    "disk-full": _outside(
        "The disk, the quota or the temporary folder is full. The CUDA wheels need about 8 GB while they install.",
        "Free some space (`pip cache purge`), or point TMPDIR at a larger disk.",
    ),
    "harmless-warning": Cause(
        "This message looks alarming, but JAX works in spite of it.",
        "Nothing to do. `jaxfix verify --require-gpu` confirms that the GPU works.",
    ),
}
