"""Read the numbers in a message: they often say more than its words do.

A reader takes the values that a template captured, in order. Returning None rejects the match.
"""

from __future__ import annotations

from jaxfix.base.text import dotted, numbers, size
from jaxfix.doctor.messages.rule import Clue, Rank, Rule
from jaxfix.rules import builds, cuda, gpus
from jaxfix.rules.causes import Cause
from jaxfix.rules.cuda_errors import CUDA_ERRORS, NO_DEVICE, STUB_LIBRARY

# Each library's name as it begins a sentence.
_TITLES = {
    **cuda.TITLES,
    "cudart": "The CUDA runtime",
    "cuda": "CUDA",
    "cublaslt": "cuBLAS",
    "nvrtc": "NVRTC",
    "nvshmem": "NVSHMEM",
}
_NCCL_PLUGINS = ("-net", "-tuner", "-profiler", "-env", "-gin")
_BLACKWELL = (10, 0)

# How surely a bare error code in a log names its cause, where that is not Rank.LIKELY.
_RANK_OF_CODE = {
    3: Rank.GUESS,
    STUB_LIBRARY: Rank.CERTAIN,
    209: Rank.GUESS,
    500: Rank.GUESS,
    802: Rank.CERTAIN,
    803: Rank.CERTAIN,
    804: Rank.CERTAIN,
}
_WHEN_OF_CODE = {
    NO_DEVICE: {Clue.GPUS_HIDDEN: Cause.ENV_HIDES_GPU},
    209: {Clue.JETSON: Cause.AARCH64_WHEEL_GAP, Clue.NEW_GPU: Cause.GPU_TOO_NEW},
}


def _shown_version(library: str, packed: str) -> str:
    version = cuda.decode_version(library, int(packed))
    if len(version) == 1:  # CUPTI's counter
        return f"API {version[0]}"
    return dotted(version)


def _library_fault(rule: Rule, library: str, summary: str, rank: Rank | None = None) -> Rule:
    if library == "cudnn":
        return rule.saying(summary, Cause.CUDNN_MISMATCH, rank)
    return rule.saying(summary, Cause.CUDA_LIBRARY_MISMATCH, rank)


def older_library(rule: Rule, library: str, found: str, built: str) -> Rule:
    has, wants = _shown_version(library, found), _shown_version(library, built)
    return _library_fault(rule, library, f"{_TITLES[library]} {has} loaded, but this JAX was built against {wants}.")


def outdated_library(rule: Rule, library: str, built: str, floor: str, found: str) -> Rule:
    if int(found) == 0:  # what the check reports when the call itself failed
        return missing_library(rule, library)
    has, needs = _shown_version(library, found), _shown_version(library, floor)
    summary = f"{_TITLES[library]} {has} loaded, but this JAX needs {needs} or later."
    built_release = cuda.decode_version(library, int(built))[:2]
    found_release = cuda.decode_version(library, int(found))[:2]
    # jax 0.6.1 was built against a cuBLAS newer than its own wheels allowed.
    if library == "cublas" and built_release == (12, 9) and found_release == (12, 8):
        return rule.saying(summary, Cause.NVIDIA_WHEEL_DRIFT)
    return _library_fault(rule, library, summary)


def some_outdated_library(rule: Rule, library: str) -> Rule:
    return _library_fault(rule, library, f"{_TITLES[library]} is older than this JAX needs.")


def missing_library(rule: Rule, library: str) -> Rule:
    """JAX's start-up check names a library, but not the file that failed."""
    if library == "cusparse":
        summary = "cuSPARSE did not load, which usually means that an older libnvJitLink is on LD_LIBRARY_PATH."
        shadowed = rule.saying(summary, Cause.SYSTEM_LIBS_SHADOW_PIP, Rank.LIKELY)
        return shadowed._replace(follows=frozenset({Cause.CUDA_LIBRARY_MISMATCH, Cause.FRAMEWORK_PINS_NVIDIA_WHEELS}))
    summary = f"{_TITLES[library]} could not be loaded."
    # cuSOLVER fails whenever cuSPARSE does, and the runtime whenever the driver does.
    if library in ("cusolver", "cuda"):
        return _library_fault(rule, library, summary, Rank.GUESS)
    return _library_fault(rule, library, summary)


def missing_file(rule: Rule, library: str, part: str, suffix: str) -> Rule | None:
    """The loader names a file, such as libcudnn_ops.so.9: library "cudnn", part "-ops" and suffix ".9"."""
    if library == "cuda" or part in _NCCL_PLUGINS:  # the driver has rules of its own, and the plugins are optional
        return None
    subject = _TITLES[library]
    suffix = suffix.rstrip(".")
    if suffix and library != "nvjitlink":  # its file has capitals, which matching has lost
        subject += f" (lib{library}.so{suffix})"
    return _library_fault(rule, library, f"{subject} could not be loaded.")


def loaded_cudnn(rule: Rule, found: str, built: str) -> Rule:
    wants = numbers(built)
    return rule.saying(
        f"cuDNN {found} loaded, but this JAX was built against {built} and needs a cuDNN {wants[0]} from "
        f"{dotted(wants[:2])} on."
    )


def ptx_version(rule: Rule, wanted: str, known: str) -> Rule:
    return rule.saying(f"XLA wrote {_shown_ptx(wanted)}, but the ptxas it found reads only up to {_shown_ptx(known)}.")


def _shown_ptx(ptx: str) -> str:
    toolkit = cuda.toolkit_of_ptx(ptx)
    if toolkit:
        return f"PTX {ptx} (CUDA {toolkit})"
    return f"PTX {ptx}"


def ptxas_in_use(rule: Rule, version: str) -> Rule:
    """XLA prints this for every ptxas up to 12.6.2, though only those before 12.6 are known to stop it."""
    if numbers(version) >= builds.NEW_PTXAS:
        return rule.saying(f"ptxas {version} has a known fault that can give wrong results.", rank=Rank.WARNING)
    return rule.saying(f"XLA uses ptxas {version}, which can give wrong results and is too old for recent jax.")


def _dotted_capability(typed: str) -> str:
    """8.6 for either 8.6 or the 86 of sm_86."""
    if "." in typed:
        return typed
    return f"{typed[:-1]}.{typed[-1]}"


def ptxas_lacks_gpu(rule: Rule, target: str) -> Rule:
    """XLA says "too old" both ways round, so the GPU's age decides."""
    capability = _dotted_capability(target)
    generation = gpus.generation(capability)
    gpu = f"compute capability {capability}"
    if generation.family != gpus.UNKNOWN_FAMILY:
        gpu += f" ({generation.family})"
    too_old = f"ptxas is too old for {gpu}, which needs CUDA {generation.first_ptxas} or later."
    if numbers(capability) >= _BLACKWELL:
        return rule.saying(too_old, Cause.GPU_TOO_NEW)
    if generation.last_major is None:
        return rule.saying(too_old)
    too_new = f"ptxas is too new for {gpu}: CUDA {generation.last_major} is the last that compiles for it."
    if generation.last_major < 12:
        return rule.saying(too_new, Cause.GPU_TOO_OLD)
    return rule.saying(too_new)


def xla_lacks_gpu(rule: Rule, target: str) -> Rule | None:
    capability = _dotted_capability(target)
    if numbers(capability) < _BLACKWELL:
        return None  # XLA takes the previous generation's code, which runs
    first_jax = gpus.generation(capability).first_jaxlib
    return rule.saying(f"This JAX does not know compute capability {capability}, which needs jax {first_jax} or later.")


def kind_of_gpu(capability: str) -> Clue | None:
    if numbers(capability) >= _BLACKWELL:
        return Clue.NEW_GPU
    if capability in gpus.UNSERVED_JETSONS:
        return Clue.JETSON
    return None


def free_memory(rule: Rule, free: str, total: str) -> Rule | Clue:
    """XLA prints this after any cuDNN failure, and preallocation leaves only 10 to 25% free on a sound GPU."""
    summary = f"Only {size(int(free))} of the GPU's {size(int(total))} was free."
    if int(free) < max(200e6, int(total) / 100):
        return rule.saying(summary)
    if int(free) < 600e6:
        likely = rule.saying(summary, rank=Rank.LIKELY)
        return likely._replace(follows=frozenset({Cause.CUDNN_MISMATCH, Cause.DRIVER_TOO_OLD}))
    return Clue.AMPLE_MEMORY


def allocation(rule: Rule, count: str) -> Rule:
    return rule.saying(f"The GPU had no room for {size(int(count))} more.")


def suspected_driver(rule: Rule, version: str) -> Rule:
    """XLA prints this whenever cuDNN does not start, whatever the driver."""
    ceiling = cuda.ceiling_of_branch(version)
    if ceiling >= (12, 0):
        summary = f"cuDNN did not start. Driver {version} runs CUDA {dotted(ceiling)}, so suspect cuDNN first."
        return rule.saying(summary, Cause.CUDNN_MISMATCH, Rank.VAGUE)
    return rule.saying(f"Driver {version} runs CUDA up to {dotted(ceiling)}, and cuDNN probably needs a later one.")


def driver_behind_ptxas(rule: Rule, driver: str, ptxas: str) -> Rule:
    if numbers(driver)[0] < numbers(ptxas)[0]:
        summary = f"The driver runs CUDA up to {driver}, but ptxas is from CUDA {ptxas}."
        return rule.saying(summary, Cause.DRIVER_TOO_OLD, Rank.LIKELY)
    return rule.saying(f"The driver (CUDA {driver}) is behind ptxas ({ptxas}), which only slows compilation.")


def driver_halves(rule: Rule, kernel: str, library: str) -> Rule:
    return rule.saying(f"The NVIDIA kernel module is version {kernel}, but libcuda is {library}.")


def cuda_error(rule: Rule, digits: str) -> Rule | None:
    code = int(digits)
    if code not in CUDA_ERRORS:
        return None
    rank = _RANK_OF_CODE.get(code, Rank.LIKELY)
    refined = rule.for_cuda_error(code).saying(f"CUDA error {digits}: {CUDA_ERRORS[code].meaning}.", rank=rank)
    if rank is Rank.CERTAIN:
        return refined._replace(follows=frozenset())
    return refined._replace(when=_WHEN_OF_CODE.get(code, {}))


def old_jaxlib(rule: Rule, found: str, needed: str) -> Rule:
    return rule.saying(f"jaxlib is {found}, but this jax needs {needed} or later.")


def new_jaxlib(rule: Rule, jaxlib: str, jax: str) -> Rule:
    return rule.saying(f"jaxlib {jaxlib} is newer than jax {jax}.")


def jaxlib_attribute(rule: Rule, _module: str, name: str) -> Rule | None:
    """A CPU build lacks the GPU and TPU entry points by design."""
    if name.startswith(("gpuallocatorconfig", "get-tpu-client", "get-gpu-client")):
        return None
    return rule


def cpu_forced(advice: str) -> Clue | None:
    """JAX's own errors suggest JAX_PLATFORMS=cpu, which does not mean that it was set."""
    if advice:
        return None
    return Clue.CPU_FORCED


def cpu_instruction(rule: Rule, ending: str) -> Rule | None:
    """CUDA uses the same words for a fault in a kernel."""
    if ending in ("", "coredumped"):
        return rule
    return None


def glibc(rule: Rule, version: str) -> Rule:
    return rule.saying(f"A library needs glibc {version}, which is newer than this system's.")
