"""What AMD's plugin, HIP and the loader say when JAX cannot use an AMD GPU."""

from __future__ import annotations

from jaxfix.doctor.log_text import squeeze
from jaxfix.doctor.messages.rule import Clue, Rank, Rule, Wording, rule, worded_rule
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install

_INSTALL = install("jax[rocm]")
# Every part of ROCm that some release of the plugin links, apart from the librocm_sysdeps_* family.
_LIBRARIES = (
    "amdhip64", "amd_comgr", "amd_smi", "hipblas", "hipblaslt", "hipfft", "hipfftw", "hiprtc", "hiprtc-builtins",
    "hipsolver", "hipsolver_fortran", "hipsparse", "hipsparselt", "hsa-runtime64", "MIOpen", "rccl", "rocblas",
    "rocm-core", "rocm_smi64", "rocprofiler-register", "rocprofiler-sdk", "rocprofiler-sdk-attach",
    "rocprofiler-sdk-rocpd", "rocprofiler-sdk-roctx", "rocsolver", "rocsparse", "roctracer64", "roctx64",
)  # fmt: skip
_SPELLINGS = {squeeze(name).decode(): name for name in _LIBRARIES}  # matching loses capitals and underscores
_SYSDEPS = "rocm_sysdeps_"
_FOR_NEWER_ROCM = Remedy("Run {} for a plugin that fits the installed ROCm, or upgrade ROCm.", _INSTALL)

PLUGIN_SKEW = Wording(
    Cause.VERSION_SKEW,
    "jaxlib and the ROCm plugin come from different releases.",
    Remedy("Run {} to put jax, jaxlib and the plugin on one release that fits the installed ROCm.", _INSTALL),
)
NO_PLUGIN = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "JAX has no ROCm backend: the plugin is not installed, or it did not load.",
    Remedy(
        "Run {}, which picks the plugin for the installed ROCm and GPU. If the backend is still missing, or the GPU "
        "is not AMD's, run `unset JAX_PLATFORMS`.",
        _INSTALL,
    ),
)
NO_DEVICE = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "This process cannot reach an AMD GPU.",
    "Check with `rocminfo`. You must be able to read and write /dev/kfd and /dev/dri/renderD*: run `sudo usermod -aG "
    "render,video $USER` and log in again, or give Docker `--device=/dev/kfd --device=/dev/dri`. Check too that "
    "ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES do not hide the GPU. Reinstalling JAX will not help.",
)
NO_CODE = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "The plugin or ROCm holds no code for this AMD GPU. It may be the processor's integrated GPU, taken for the card.",
    Remedy(
        "If `rocminfo` lists an integrated GPU beside the card, set ROCR_VISIBLE_DEVICES to the card's index. "
        "Otherwise run {}, which picks a plugin with code for the GPU, if there is one.",
        _INSTALL,
    ),
)
LIBRARY_FAILED = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "A ROCm library such as MIOpen or rocBLAS failed. It may not fit the plugin, or the GPU's memory may be full.",
    Remedy(
        "Run {} for the plugin that fits the installed ROCm. If that changes nothing, try "
        "`export XLA_PYTHON_CLIENT_PREALLOCATE=false`.",
        _INSTALL,
    ),
)
NO_MEMORY = Wording(
    Cause.GPU_MEMORY_EXHAUSTED,
    "",
    "See what holds it with `amd-smi process` or `rocm-smi --showpids`. `export XLA_PYTHON_CLIENT_PREALLOCATE=false` "
    "stops JAX from taking 75% at start-up; if the program itself needs more, use smaller batches.",
)
_STRAY_PLUGIN = {
    Clue.NVIDIA: Wording(
        Cause.DUAL_CUDA_PLUGINS,
        "AMD's ROCm plugin is installed on a machine with an NVIDIA GPU, and did not start.",
        Remedy("Run {}, which keeps only the plugin for this machine's GPU.", install()),
        Rank.WARNING,
    )
}
_GPU_MEANS_BOTH = Wording(
    Cause.ENV_HIDES_GPU,
    "JAX_PLATFORMS names a platform that is not there. The value gpu asks for ROCm as well as CUDA.",
    "Run `export JAX_PLATFORMS=cuda`, or `unset JAX_PLATFORMS`. Reinstalling JAX will not help.",
    Rank.LIKELY,
)


def _missing_library(rule: Rule, name: str, suffix: str) -> Rule:
    library = _SPELLINGS.get(name) or name.replace("-", "_")
    missing = f"The ROCm library lib{library}.so{suffix.rstrip('.')} could not be loaded."
    if library == "amd_smi" or library.startswith(_SYSDEPS):
        summary = f"{missing} The plugins that link it were built for a newer ROCm, 7.14 or later."
        return rule._replace(summary=summary, remedy=_FOR_NEWER_ROCM)
    return rule.saying(f"{missing} ROCm is absent, or is not the release that the plugin was built for.")


def _missing_sysdep(rule: Rule, name: str, suffix: str) -> Rule:
    return _missing_library(rule, _SYSDEPS + name, suffix)


def _unsupported_gpu(rule: Rule, target: str) -> Rule:
    return rule.saying(f"The plugin or ROCm does not support gfx{target}, which may be the processor's integrated GPU.")


_WRONG_ROCM = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "A ROCm library is missing, or is not from the release that the plugin was built for.",
    Remedy(
        "Run {}, which picks the plugin for the installed ROCm, or names the ROCm version that would do. If the "
        "library is there, add its folder, such as /opt/rocm/lib, to LD_LIBRARY_PATH.",
        _INSTALL,
    ),
)

RULES = (
    worded_rule(
        _WRONG_ROCM, Rank.CERTAIN,
        "lib{one:" + "|".join(_LIBRARIES) + "}.so{so:.7}: cannot open shared object file",
        read=_missing_library, shows=Clue.AMD,
    ),
    worded_rule(
        _WRONG_ROCM, Rank.CERTAIN,
        "{=:librocm_sysdeps_}{name:drm}.so{so:.2}: cannot open shared object file",
        read=_missing_sysdep, shows=Clue.AMD,
    ),
    worded_rule(_WRONG_ROCM, Rank.LIKELY, "{=:xla_rocm_plugin.so}: undefined symbol", shows=Clue.AMD),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.CERTAIN,
        "{=:xla_rocm_plugin.so}: {=:libnuma.so.1}: cannot open shared object file",
        summary="The ROCm plugin needs libnuma.so.1, which comes with the system and not with ROCm.",
        remedy="Run `sudo apt install libnuma1` or `sudo dnf install numactl-libs`.",
        shows=Clue.AMD,
    ),
    worded_rule(
        NO_DEVICE, Rank.LIKELY,
        "No AMD GPUs were found{-:, skipping ROCm plugin initialization}",
        shows=Clue.AMD, by_vendor=_STRAY_PLUGIN,
    ),
    worded_rule(
        NO_DEVICE, Rank.LIKELY,
        "{=:backend 'rocm': FAILED_PRECONDITION: }No visible GPU devices",
        "{-:failed call to hipInit: }HIP_ERROR_NoDevice",
        "hipErrorNoDevice",
        "failed call to hipInit",
        "Unable to open /dev/kfd read-write",
        shows=Clue.AMD,
    ),
    worded_rule(
        NO_CODE, Rank.CERTAIN,
        "{-:StreamExecutor ROCM device (1) }is of unsupported {=:AMDGPU version} '{=:gfx}{gfx:1036}{-:'}",
        "{-:rocBLAS error: Cannot read }TensileLibrary.dat: {*:Illegal seek }for GPU arch : gfx{gfx:1103}",
        read=_unsupported_gpu, shows=Clue.AMD,
    ),
    worded_rule(
        NO_CODE, Rank.LIKELY,
        "hipErrorNoBinaryForGpu",
        "HIP_ERROR_NoBinaryForGpu",
        "HIP error: invalid device function",
        shows=Clue.AMD,
    ),
    # XLA says this whatever kept it from opening each GPU.
    worded_rule(NO_CODE, Rank.GUESS, "no supported devices found for platform {=:ROCM}", shows=Clue.AMD),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.LIKELY,
        "unable to find ld.lld in PATH",
        "bitcode module not found at{-: ./opencl.bc}",
        "bitcode module is required by this HLO module but was not found",
        summary="XLA cannot find ROCm's linker, ld.lld, or its bitcode libraries.",
        remedy=Remedy(
            "Point the plugin at ROCm's folder: `export ROCM_PATH=/opt/rocm LLVM_PATH=/opt/rocm/llvm`. Or run {}: "
            "recent plugins bring their own.",
            install("-U", "jax[rocm]"),
        ),
        shows=Clue.AMD,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.WARNING,
        "{-:jax_rocm_plugin }couldn't locate amdgpu {bitcode|ld.lld}",
        summary="The plugin did not find ROCm's compiler files at start-up, so compiling may fail.",
        remedy="Set ROCM_PATH to ROCm's folder, as in `export ROCM_PATH=/opt/rocm`.",
        shows=Clue.AMD,
    ),
    worded_rule(
        LIBRARY_FAILED, Rank.GUESS,
        "could not create miopen handle",
        "failed to create rocBLAS handle",
        "Failed to initialize hipblasLt",
        shows=Clue.AMD,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.WRAPPER,
        "{-:Jax plugin configuration error: }Exception when calling {=:jax_plugins.xla_rocm}{-:7.initialize()}",
        # Without the plugin, the routine line at start-up has other words after the colon.
        "Unable to initialize backend '{=:rocm}': {INTERNAL|FAILED_PRECONDITION|INVALID_ARGUMENT|UNKNOWN|Unexpected}",
        "rocm_plugin_extension {is |}not found",
        summary="The ROCm plugin is installed but did not start, most often because it does not fit the installed "
        "ROCm.",
        remedy=Remedy("Run {}, which picks the plugin that fits, or names the ROCm version that would do.", _INSTALL),
        shows=Clue.AMD, by_vendor=_STRAY_PLUGIN,
    ),
    # These do not show AMD: JAX_PLATFORMS=gpu brings them about on any machine.
    worded_rule(
        NO_PLUGIN, Rank.FALLBACK,
        "Unable to initialize backend '{=:rocm}': Backend '{=:rocm}' is not in the list of known backends",
        "Backend '{=:rocm}' is not in the list of known backends",
        "Unknown backend {=:rocm}{-:. Available backends are ['cpu']}",
        by_vendor={Clue.NVIDIA: _GPU_MEANS_BOTH},
    ),
    worded_rule(
        _GPU_MEANS_BOTH, Rank.LIKELY,
        "Unable to initialize backend '{=:rocm}': {module|NOT_FOUND}{*: has no attribute ... }"
        "(set JAX_PLATFORMS=''{-: to automatically choose an available backend)}",
        by_vendor={Clue.AMD: NO_PLUGIN},
    ),
    worded_rule(NO_MEMORY, Rank.LIKELY, "HIP_ERROR_OutOfMemory", shows=Clue.AMD),
    worded_rule(
        PLUGIN_SKEW, Rank.LIKELY,
        "{-:jax-rocm7-plugin 0.9.2 requires jax-rocm7-pjrt==0.9.2, }but you have {=:jax-rocm}{-:7-pjrt 0.9.1}",
        shows=Clue.AMD,
    ),
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.LIKELY,
        "No matching distribution found for {=:jax-rocm}{-:60-plugin==0.6.2}",
        summary="pip found no ROCm plugin for this jax, Python or platform. Many releases of jax have none.",
        remedy=Remedy("Run {}, which picks a jax that has a plugin for the installed ROCm.", _INSTALL),
        shows=Clue.AMD,
    ),
    rule(
        Cause.NCCL_FAILURE, Rank.GUESS,
        "RCCL operation {*:ncclCommInitRank(&comm) }failed",
        summary="RCCL, AMD's counterpart of NCCL, could not connect the GPUs.",
        shows=Clue.AMD,
    ),
    rule(
        Cause.NCCL_FAILURE, Rank.WARNING,
        "RCCL may exhaust shared memory{-: during multi-GPU operations}",
        summary="/dev/shm is too small for RCCL, so work on several AMD GPUs may fail.",
        remedy="Give /dev/shm more room: in Docker, add `--shm-size=64g`.",
        shows=Clue.AMD,
    ),
)  # fmt: skip
