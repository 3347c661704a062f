"""The signs in a log of what kind of machine wrote it."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.rule import Clue, clue_rule

# Old releases try every backend on every machine, so a backend's name says nothing unless its plugin answered.
_ANSWERED = "': {INVALID_ARGUMENT|INTERNAL|FAILED_PRECONDITION|UNKNOWN|}: {Mismatched|Unexpected} PJRT"

# The rules of rocm.py and tpu.py show their vendors too. ROCR_VISIBLE_DEVICES does not: Slurm sets it for any GPU.
_VENDORS = (
    clue_rule(
        Clue.NVIDIA_GPU,
        "CudaDevice(id=", "initialized for platform CUDA", "Loaded cuDNN version", "CUDA_ERROR_OUT_OF_MEMORY",
    ),
    clue_rule(
        Clue.NVIDIA,
        "jax_plugins{.|/}xla_cuda", "jax_cuda{n:12}_{plugin|pjrt}", "{for|on|on a} platform CUDA",
        "An NVIDIA GPU may be present",  # no proof of one: JAX says it on any WSL
        "CUDA backend failed to initialize", "already exists for device type cuda",
        "list of known backends: ['{cpu|}', '{tpu|}', 'cuda'",
        "initialize backend 'cuda': FAILED_PRECONDITION", "initialize backend 'cuda" + _ANSWERED,
    ),
    clue_rule(
        Clue.AMD,
        "/opt/rocm{/|-}", "jax_plugins{.|/}xla_rocm", "jax_rocm{n:7}_{plugin|pjrt}", "{for|on|on a} platform ROCM",
        "RocmDevice(id=", "stream_executor/rocm/", "rocm_executor.cc", "hipGetLastError",
        "already exists for device type rocm", "initialize backend 'rocm" + _ANSWERED,
    ),
    clue_rule(
        Clue.TPU,
        "TpuDevice(id=", "XLA:TPU compile", "That was not possible. There are", "already exists for device type tpu",
        "initialize backend 'tpu" + _ANSWERED,
    ),
    clue_rule(
        Clue.METAL,
        "Platform 'METAL' is experimental", "Metal device set to", "initialize backend 'METAL'",
        "jax_plugins{.|/}metal_plugin",
    ),
)  # fmt: skip

RULES = (
    *_VENDORS,
    clue_rule(Clue.WINDOWS, r"\Lib\site-packages", "-win_amd64.whl", "system='Windows'"),
    clue_rule(Clue.WSL, "/usr/lib/wsl/", "microsoft-standard-WSL", "/mnt/{c|d}/Users/"),
    clue_rule(Clue.CONTAINER, "File '/workspace/", "/usr/local/nvidia/lib", "/.singularity.d/", "/cuda/compat/"),
    clue_rule(
        Clue.CONDA, "conda3/envs/", "conda/envs/", "miniforge3/", "mambaforge/", "/.pixi/envs/", "/opt/conda/lib"
    ),
    clue_rule(Clue.MAC, "-macosx_{n:11}_", "system='Darwin'", "/opt/homebrew/", "/Library/Frameworks/"),
    clue_rule(Clue.ARM, "{manylinux2014|linux|_17|_27|_28}_aarch64.whl", "machine='aarch64'"),
    clue_rule(Clue.JETSON, "Jetson", "nv_tegra_release", "aarch64-linux-gnu/tegra", "Orin (nvgpu)"),
    clue_rule(Clue.NEW_GPU, "RTX 50{50|60|70|80|90}", "NVIDIA {B200|GB200|B300|GB10|RTX PRO}"),
    clue_rule(Clue.NEW_GPU, "compute capability {cc:12.0}", read=readers.kind_of_gpu),
    clue_rule(Clue.GPUS_HIDDEN, "CUDA_VISIBLE_DEVICES'{=|}'{-1|NoDevFiles}", "CUDA_VISIBLE_DEVICES'={blank}"),
    clue_rule(Clue.CPU_FORCED, "JAX_PLATFORM{S|_NAME}'='cpu'{one: to skip|}", read=readers.cpu_forced),
    clue_rule(Clue.CONDA_CPU_BUILD, "jaxlib{|-}{v:0.4.23}{|-}cpu_py3"),
)
