"""What JAX says when it has no GPU backend, and the signs of a machine on which it can have none."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.rule import ANY_GPU_FAULT, CERTAIN, CLUE, FALLBACK, GUESS, LIKELY, WRAPPER, rule

_NO_CUDA = {"windows": "native-windows", "metal": "macos", "mac": "macos", "amd": "non-nvidia-accelerator",
            "hidden": "env-hides-gpu", "cpu-forced": "env-hides-gpu", "jetson": "aarch64-wheel-gap",
            "conda-cpu": "conda-build-or-mix"}  # fmt: skip

RULES = (
    rule(
        "cpu-only-jaxlib", FALLBACK,
        "{-:An NVIDIA GPU may be present on this machine, but a }CUDA-enabled jaxlib is not installed"
        "{-:. Falling back to cpu.}",
        "No GPU/TPU found, falling back to CPU",
        "No GPU found, falling back to CPU",
        "Unknown backend: '{gpu|cuda}'{-: requested, but no platforms that are instances of gpu are present}",
        "no platforms that are instances of gpu are present",
        "Backend 'cuda' is not in the list of known backends",
        "backend '{cuda|gpu}': module 'jaxlib{name:.xla_extension}' has no attribute 'GpuAllocatorConfig'",
        "Could not find registered platform with name: 'cuda'",
        when=_NO_CUDA,
    ),
    rule(
        "cuda-library-mismatch", WRAPPER,
        "Jax plugin configuration error: Exception when calling jax_plugins.xla_cuda{-:12.initialize()}",
        "CUDA backend failed to initialize",
        summary="JAX's CUDA support is installed but did not start, most often because a library did not load.",
        remedy="Run `jaxfix doctor` on that machine to see which, or `jaxfix install --libs pip` for a full set.",
        follows=ANY_GPU_FAULT | {"python-dep-drift"},
    ),
    rule(
        "cpu-only-jaxlib", FALLBACK,
        "Unable to initialize backend '{cuda|gpu}'",
        "Backend '{cuda|gpu}' failed to initialize",
        summary="JAX has no working CUDA backend, most often because only its CPU build is installed.",
        when=_NO_CUDA,
    ),
    rule(
        "env-hides-gpu", LIKELY,
        "Unable to initialize backend 'rocm': {module|Backend|NOT_FOUND}{*: has no attribute ... }(set JAX_PLATFORMS=''"
        "{-: to automatically choose an available backend)}",
        "Backend '{rocm|gpu|nvidia|cuda0|cuda12}' is not in the list of known backends",
        summary="JAX_PLATFORMS names a platform that is not there. The value gpu asks for ROCm as well as CUDA.",
        remedy="Run `export JAX_PLATFORMS=cuda`, or `unset JAX_PLATFORMS`. Reinstalling JAX will not help.",
        when={"amd": "non-nvidia-accelerator"},
    ),
    rule(
        "cpu-no-avx", CERTAIN,
        "{-:This version of }jaxlib was built using AVX instructions",
        "{-:The TensorFlow library }was compiled to use AVX{|2} instructions, but these aren't available",
    ),
    rule(
        "cpu-no-avx", GUESS,
        "Illegal instruction{one: (core dumped)| was encountered|: an illegal instruction|}",
        read=readers.cpu_instruction,
    ),
    rule(
        "native-windows", LIKELY,
        "DLL load failed while importing {xla_extension|_jax|cpu_feature_guard|_mlir}",
        summary="jaxlib's Windows build did not load, usually for want of Microsoft's C++ runtime. It has no CUDA.",
        remedy="Install the Microsoft Visual C++ Redistributable for the CPU build. For the GPU, run `wsl --install` "
        "and then `jaxfix install` inside WSL2.",
    ),
    rule(
        "native-windows", CERTAIN,
        "Could not load dynamic library '{cudart64|cudnn64|cublas64|nvcuda}{-:_110.dll'}",
    ),
    rule(
        "macos", CERTAIN,
        "Unable to initialize backend 'METAL'",
        "{-:UNIMPLEMENTED: }default_memory_space is not supported",
        "{-:error: }unknown attribute code: {n:22}",
        "failed to legalize operation 'mhlo.{-:cholesky'}",
        summary="jax-metal does not work with this jax release, or lacks an operation that the program uses.",
    ),
    rule(
        "macos", CERTAIN,
        "jaxlib/{*:xla_extension.so' (mach-o file, but is an }incompatible architecture{-:)}",
        summary="Python and jaxlib were built for different processors.",
        remedy="Make a new environment with an arm64 Python, and run `jaxfix install` in it.",
    ),
    rule(
        "non-nvidia-accelerator", LIKELY,
        "{-:A Google TPU may be present on this machine, but either a }TPU-enabled jaxlib or libtpu is not installed",
        "{-:An AMD GPU may be present on this machine, but a }ROCm-enabled jaxlib is not installed",
        "Exception when calling jax_plugins.xla_rocm{-:60.initialize()}",
        "{libamdhip64|librocblas|libhipblas|libMIOpen|librccl}.so{so:.6}: cannot open shared object file",
        "hipErrorNo{Device|BinaryForGpu}",
        "HIP_ERROR_NoDevice",
        "TPU initialization failed",
        "{-:The }TPU is already in use by{-: another process}",
        "Unable to initialize backend 'tpu'{*:: ... }(set JAX_PLATFORMS=''{-:)}",
    ),
    rule("windows", CLUE, r"\Lib\site-packages", "-win_amd64.whl", "system='Windows'"),
    rule("mac", CLUE, "-macosx_{n:11}_", "system='Darwin'", "/opt/homebrew/", "/Library/Frameworks/"),
    rule("metal", CLUE, "Platform 'METAL' is experimental", "Metal device set to"),
    rule("arm", CLUE, "{manylinux2014|linux|_17|_27|_28}_aarch64.whl", "machine='aarch64'"),
    rule("jetson", CLUE, "Jetson", "nv_tegra_release", "aarch64-linux-gnu/tegra", "Orin (nvgpu)"),
    rule("amd", CLUE, "/opt/rocm{/|-}", "jax_plugins.xla_rocm"),
    rule("new-gpu", CLUE, "RTX 50{50|60|70|80|90}", "NVIDIA {B200|GB200|B300|GB10|RTX PRO}"),
    rule("new-gpu", CLUE, "compute capability {cc:12.0}", read=readers.gpu_age),
    rule("hidden", CLUE, "CUDA_VISIBLE_DEVICES'{=|}'{-1|NoDevFiles}", "CUDA_VISIBLE_DEVICES'={blank}"),
    rule("cpu-forced", CLUE, "JAX_PLATFORM{S|_NAME}'='cpu'{one: to skip|}", read=readers.not_advice),
    rule("conda-cpu", CLUE, "jaxlib{|-}{v:0.4.23}{|-}cpu_py3"),
)  # fmt: skip
