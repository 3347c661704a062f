"""What JAX says when it has no GPU backend, or runs on a machine on which it can have none."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.harmless import NO_CUDA_NEEDED
from jaxfix.doctor.messages.plugins import METAL_REMEDY
from jaxfix.doctor.messages.rule import ANY_GPU_FAULT, Clue, Rank, Wording, rule
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install

_NO_CUDA = {
    Clue.WINDOWS: Cause.NATIVE_WINDOWS,
    Clue.METAL: Cause.MACOS,
    Clue.MAC: Cause.MACOS,
    Clue.GPUS_HIDDEN: Cause.ENV_HIDES_GPU,
    Clue.CPU_FORCED: Cause.ENV_HIDES_GPU,
    Clue.JETSON: Cause.AARCH64_WHEEL_GAP,
    Clue.CONDA_CPU_BUILD: Cause.CONDA_BUILD_OR_MIX,
}
# Old releases try CUDA on every machine.
_ROUTINE_ELSEWHERE = {Clue.AMD: NO_CUDA_NEEDED, Clue.TPU: NO_CUDA_NEEDED}
_WRONG_PLATFORM = Wording(
    Cause.ENV_HIDES_GPU,
    "JAX_PLATFORMS, or the program, names a platform that this machine does not have.",
    "Run `unset JAX_PLATFORMS`, or set it to rocm for an AMD GPU or tpu for a TPU. Reinstalling JAX will not help.",
)
_WRONG_ELSEWHERE = {Clue.AMD: _WRONG_PLATFORM, Clue.TPU: _WRONG_PLATFORM}

RULES = (
    rule(
        Cause.CPU_ONLY_JAXLIB, Rank.FALLBACK,
        "{-:An NVIDIA GPU may be present on this machine, but a }CUDA-enabled jaxlib is not installed"
        "{-:. Falling back to cpu.}",
        "No GPU/TPU found, falling back to CPU",
        when=_NO_CUDA,
    ),
    rule(
        Cause.CPU_ONLY_JAXLIB, Rank.FALLBACK,
        "Unknown backend: '{gpu|cuda}'{-: requested, but no platforms that are instances of gpu are present}",
        "no platforms that are instances of {=:gpu} are present",
        when=_NO_CUDA, by_vendor={Clue.TPU: _WRONG_PLATFORM},
    ),
    rule(
        Cause.CPU_ONLY_JAXLIB, Rank.FALLBACK,
        "Backend '{=:cuda}' is not in the list of known backends",
        when=_NO_CUDA, by_vendor=_WRONG_ELSEWHERE,
    ),
    rule(
        Cause.CPU_ONLY_JAXLIB, Rank.FALLBACK,
        "backend '{cuda|gpu}': module '{=:jaxlib}{name:.xla_extension}' has no attribute '{=:GpuAllocatorConfig}'",
        "Could not find registered platform with name: '{=:cuda}'",
        when=_NO_CUDA, by_vendor=_ROUTINE_ELSEWHERE,
    ),
    rule(
        Cause.CUDA_LIBRARY_MISMATCH, Rank.WRAPPER,
        "Jax plugin configuration error: Exception when calling {=:jax_plugins.xla_cuda}{-:12.initialize()}",
        "CUDA backend failed to initialize",
        summary="JAX's CUDA support is installed but did not start, most often because a library did not load.",
        remedy=Remedy(
            "Run `jaxfix doctor` on that machine to see which, or {} for a full set.",
            install("--libs", "pip"),
        ),
        follows=ANY_GPU_FAULT | {Cause.PYTHON_DEP_DRIFT},
    ),
    rule(
        Cause.CPU_ONLY_JAXLIB, Rank.FALLBACK,
        "Unable to initialize backend '{cuda|gpu}'",
        "Backend '{cuda|gpu}' failed to initialize",
        summary="JAX has no working CUDA backend, most often because only its CPU build is installed.",
        when=_NO_CUDA, by_vendor=_ROUTINE_ELSEWHERE,
    ),
    rule(
        Cause.ENV_HIDES_GPU, Rank.LIKELY,
        "Backend '{gpu|nvidia|cuda0|cuda12}' is not in the list of known backends",
        summary="JAX_PLATFORMS names a platform that is not there.",
        remedy="Run `export JAX_PLATFORMS=cuda`, or `unset JAX_PLATFORMS`. Reinstalling JAX will not help.",
        by_vendor=_WRONG_ELSEWHERE,
    ),
    rule(
        Cause.CPU_NO_AVX, Rank.CERTAIN,
        "{-:This version of }jaxlib was built using {=:AVX} instructions",
        "{-:The TensorFlow library }was compiled to use AVX{|2} instructions, but these aren't available",
    ),
    rule(
        Cause.CPU_NO_AVX, Rank.GUESS,
        "Illegal instruction{one: (core dumped)| was encountered|: an illegal instruction|}",
        read=readers.cpu_instruction,
    ),
    rule(
        Cause.NATIVE_WINDOWS, Rank.LIKELY,
        "DLL load failed while importing {xla_extension|_jax|cpu_feature_guard|_mlir}",
        r"{jax\_src\lib|jaxlib}{*:\__init__.py ... ImportError: }DLL load failed while importing{-: utils}",
        summary="jaxlib's Windows build did not load, usually for want of Microsoft's C++ runtime. It has no CUDA.",
        remedy=Remedy(
            "Install the Microsoft Visual C++ Redistributable for the CPU build. For the GPU, run `wsl --install` "
            "and then {} inside WSL2.",
            install(),
        ),
    ),
    rule(
        Cause.NATIVE_WINDOWS, Rank.CERTAIN,
        "Could not load dynamic library '{cudart64|cudnn64|cublas64|nvcuda}{-:_110.dll'}",
    ),
    rule(
        Cause.MACOS, Rank.CERTAIN,
        "Unable to initialize backend '{=:METAL}'",
        "{-:UNIMPLEMENTED: }default_memory_space is not supported",
        "{-:error: }unknown attribute code: {n:22}",
        "failed to legalize operation '{=:mhlo.}{-:cholesky'}",
        summary="jax-metal does not work with this jax release, or lacks an operation that the program uses.",
        remedy=METAL_REMEDY,
    ),
    rule(
        Cause.MACOS, Rank.CERTAIN,
        "jaxlib/{*:xla_extension.so' (mach-o file, but is an }incompatible architecture{-:)}",
        summary="Python and jaxlib were built for different processors.",
        remedy=Remedy("Make a new environment with an arm64 Python, and run {} in it.", install()),
    ),
)  # fmt: skip
