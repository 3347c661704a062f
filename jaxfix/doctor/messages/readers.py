"""Read the numbers in a message: they often say more than its words do."""

from __future__ import annotations

from jaxfix.base.text import dotted, numbers, size
from jaxfix.doctor.messages.rule import CERTAIN, CLUE, GUESS, LIKELY, ROOT, VAGUE, Rule
from jaxfix.rules import cuda, gpus

_TITLES = {**cuda.TITLES, "cuda": "CUDA", "cublaslt": "cuBLAS", "nvrtc": "NVRTC", "nvshmem": "NVSHMEM"}
_BLACKWELL = (10, 0)

# code: (meaning, cause, rank)
_CUDA_ERRORS = {
    2: ("out of memory", "gpu-memory-exhausted", LIKELY),
    3: ("the driver did not initialise", "driver-not-ready", GUESS),
    34: ("the libcuda that loaded is the toolkit's stub", "gpu-not-exposed", CERTAIN),
    35: ("the driver is older than the CUDA runtime", "driver-too-old", LIKELY),
    46: ("the GPU is busy or unavailable", "driver-not-ready", LIKELY),
    100: ("no GPU is visible", "gpu-not-exposed", LIKELY),
    209: ("the library holds no code for this GPU", "gpu-too-old", GUESS),
    222: ("the driver cannot compile PTX this new", "driver-too-old", LIKELY),
    302: ("the driver's library did not load", "gpu-not-exposed", LIKELY),
    303: ("the driver's library did not load", "gpu-not-exposed", LIKELY),
    500: ("the driver lacks a function that this CUDA calls", "driver-too-old", GUESS),
    802: ("the system is not ready, usually because Fabric Manager is down", "driver-not-ready", CERTAIN),
    803: ("libcuda and the kernel module do not match", "driver-library-mismatch", CERTAIN),
    804: ("a forward-compatibility libcuda loaded on a GPU that cannot use it", "driver-library-mismatch", CERTAIN),
    999: ("an unknown driver error, common after a suspend", "driver-not-ready", LIKELY),
}


def library_version(library: str, number: int) -> str:
    """The version that a library reports as one number. The encoding differs by library and by era."""
    if library == "cupti" and number < 1000:
        return f"API {number}"
    if library in ("cuda", "cudart"):
        return f"{number // 1000}.{number % 1000 // 10}"
    wide = number >= (20000 if library in ("cudnn", "nccl") else 100000)
    major, rest = divmod(number, 10000 if wide else 1000)
    return dotted((major, *divmod(rest, 100)))


def _about(rule: Rule, library: str, summary: str, rank: int | None = None) -> Rule:
    cause = "cudnn-mismatch" if library == "cudnn" else "cuda-library-mismatch"
    return rule.saying(summary[0].upper() + summary[1:] if summary.startswith("the") else summary, cause, rank)


def older_library(rule: Rule, library: str, found: str, built: str) -> Rule:
    has, wants = (library_version(library, int(number)) for number in (found, built))
    return _about(rule, library, f"{_TITLES[library]} {has} loaded, but this JAX was built against {wants}.")


def outdated_library(rule: Rule, library: str, built: str, floor: str, found: str) -> Rule | None:
    if int(found) == 0:  # what the check reports when the call itself failed
        return missing_library(rule, library)
    has, needs = (library_version(library, int(number)) for number in (found, floor))
    summary = f"{_TITLES[library]} {has} loaded, but this JAX needs {needs} or later."
    # jax 0.6.1 was built against a cuBLAS newer than its own wheels allowed.
    if library == "cublas" and int(built) // 100 == 1209 and int(found) // 100 == 1208:
        return rule.saying(summary, "nvidia-wheel-drift")
    return _about(rule, library, summary)


def some_outdated_library(rule: Rule, library: str) -> Rule:
    return _about(rule, library, f"{_TITLES[library]} is older than this JAX needs.")


def missing_library(rule: Rule, library: str, soname: str = "") -> Rule | None:
    if library == "cuda" and soname:
        return None  # libcuda is the driver, which has rules of its own
    if library == "cusparse" and not soname:
        summary = "cuSPARSE did not load, which usually means that an older libnvJitLink is on LD_LIBRARY_PATH."
        return rule.saying(summary, "system-libs-shadow-pip", LIKELY)._replace(
            follows=frozenset({"cuda-library-mismatch", "framework-pins-nvidia-wheels"})
        )
    series = f" (lib{library}.so{soname.rstrip('.')})" if soname.strip(".") and "jit" not in library else ""
    # cuSOLVER fails whenever cuSPARSE does, and the runtime whenever the driver does.
    rank = GUESS if library in ("cusolver", "cuda") and not soname else None
    return _about(rule, library, f"{_TITLES[library]}{series} could not be loaded.", rank)


def missing_file(rule: Rule, library: str, part: str, soname: str) -> Rule | None:
    if part in ("-net", "-tuner", "-profiler", "-env", "-gin"):
        return None  # NCCL's optional plugins
    return missing_library(rule, library, soname or ".")


def loaded_cudnn(rule: Rule, found: str, built: str) -> Rule:
    wants = numbers(built)
    return rule.saying(
        f"cuDNN {found} loaded, but this JAX was built against {built} and needs a cuDNN {wants[0]} from "
        f"{dotted(wants[:2])} on."
    )


def ptx_version(rule: Rule, wanted: str, known: str) -> Rule:
    def named(ptx: str) -> str:
        toolkit = cuda.toolkit_of_ptx(ptx)
        return f"PTX {ptx} (CUDA {toolkit})" if toolkit else f"PTX {ptx}"

    return rule.saying(f"XLA wrote {named(wanted)}, but the ptxas it found reads only up to {named(known)}.")


def ptxas_lacks_gpu(rule: Rule, capability: str) -> Rule:
    """XLA says "too old" both ways round, so the GPU's age decides."""
    if "." not in capability:
        capability = f"{capability[:-1]}.{capability[-1]}"
    row = gpus.generation(capability)
    gpu = f"compute capability {capability}" + ("" if row.family == "unknown" else f" ({row.family})")
    if numbers(capability) >= _BLACKWELL:
        return rule.saying(f"ptxas is too old for {gpu}, which needs CUDA {row.first_ptxas} or later.", "gpu-too-new")
    if row.last_major is None:
        return rule.saying(f"ptxas is too old for {gpu}, which needs CUDA {row.first_ptxas} or later.")
    summary = f"ptxas is too new for {gpu}: CUDA {row.last_major} is the last that compiles for it."
    return rule.saying(summary, "gpu-too-old" if row.last_major < 12 else "")


def xla_lacks_gpu(rule: Rule, capability: str) -> Rule | None:
    if "." not in capability:
        capability = f"{capability[:-1]}.{capability[-1]}"
    if numbers(capability) < _BLACKWELL:
        return None  # XLA takes the previous generation's code, which runs
    row = gpus.generation(capability)
    return rule.saying(
        f"This JAX does not know compute capability {capability}, which needs jax {row.first_jaxlib} or later."
    )


def gpu_age(rule: Rule, capability: str) -> Rule | None:
    if numbers(capability) >= _BLACKWELL:
        return rule.saying("", "new-gpu")
    return rule.saying("", "jetson") if capability in gpus.UNSERVED_JETSONS else None


def free_memory(rule: Rule, free: str, total: str) -> Rule:
    """XLA prints this after any cuDNN failure, and preallocation leaves only 10 to 25% free on a sound GPU."""
    summary = f"Only {size(int(free))} of the GPU's {size(int(total))} was free."
    if int(free) < max(200e6, int(total) / 100):
        return rule.saying(summary)
    if int(free) < 600e6:
        return rule.saying(summary, rank=LIKELY)._replace(follows=frozenset({"cudnn-mismatch", "driver-too-old"}))
    return rule.saying("", "ample-memory", CLUE)


def allocation(rule: Rule, count: str) -> Rule:
    return rule.saying(f"The GPU had no room for {size(int(count))} more.")


def suspected_driver(rule: Rule, version: str) -> Rule:
    """XLA prints this whenever cuDNN does not start, whatever the driver."""
    ceiling = cuda.ceiling_of_branch(version)
    if ceiling >= (12, 0):
        summary = f"cuDNN did not start. Driver {version} runs CUDA {dotted(ceiling)}, so suspect cuDNN first."
        return rule.saying(summary, "cudnn-mismatch", VAGUE)
    return rule.saying(f"Driver {version} runs CUDA up to {dotted(ceiling)}, and cuDNN probably needs a later one.")


def driver_behind_ptxas(rule: Rule, driver: str, ptxas: str) -> Rule:
    if numbers(driver)[0] < numbers(ptxas)[0]:
        summary = f"The driver runs CUDA up to {driver}, but ptxas is from CUDA {ptxas}."
        return rule.saying(summary, "driver-too-old", LIKELY)
    return rule.saying(f"The driver (CUDA {driver}) is behind ptxas ({ptxas}), which only slows compilation.")


def driver_halves(rule: Rule, kernel: str, library: str) -> Rule:
    return rule.saying(f"The NVIDIA kernel module is version {kernel}, but libcuda is {library}.")


def cuda_error(rule: Rule, code: str) -> Rule | None:
    if int(code) not in _CUDA_ERRORS:
        return None
    meaning, cause, rank = _CUDA_ERRORS[int(code)]
    read = rule.saying(f"CUDA error {code}: {meaning}.", cause, rank)
    if rank == CERTAIN:
        return read._replace(follows=frozenset())
    when = {100: (("hidden", "env-hides-gpu"),), 209: (("jetson", "aarch64-wheel-gap"), ("new-gpu", "gpu-too-new"))}
    return read._replace(when=when.get(int(code), ()))


def old_jaxlib(rule: Rule, found: str, needed: str) -> Rule:
    return rule.saying(f"jaxlib is {found}, but this jax needs {needed} or later.")


def new_jaxlib(rule: Rule, jaxlib: str, jax: str) -> Rule:
    return rule.saying(f"jaxlib {jaxlib} is newer than jax {jax}.")


def plugin_skew(rule: Rule, plugin: str, jaxlib: str) -> Rule:
    return rule.saying(f"The CUDA plugin is {plugin} but jaxlib is {jaxlib}, and the two must be equal.", rank=ROOT)


def jaxlib_attribute(rule: Rule, _module: str, name: str) -> Rule | None:
    """A CPU build lacks the GPU and TPU entry points by design."""
    return None if name.startswith(("gpuallocatorconfig", "get-tpu-client", "get-gpu-client")) else rule


def not_advice(rule: Rule, advice: str) -> Rule | None:
    """JAX's own errors suggest JAX_PLATFORMS=cpu, which does not mean that it was set."""
    return None if advice else rule


def cpu_instruction(rule: Rule, ending: str) -> Rule | None:
    """CUDA uses the same words for a fault in a kernel."""
    return rule if ending in ("", "coredumped") else None


def glibc(rule: Rule, version: str) -> Rule:
    return rule.saying(f"A library needs glibc {version}, which is newer than this system's.")
