"""Whose accelerator a log is about, and how the messages that every vendor's JAX prints read for it."""

from __future__ import annotations

import re
from typing import AbstractSet

from jaxfix.doctor.log_text import squeeze
from jaxfix.doctor.messages import rocm, tpu
from jaxfix.doctor.messages.harmless import NO_CUDA_NEEDED
from jaxfix.doctor.messages.rule import Clue, Rank, Rule, Wording
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install

_VENDORS = frozenset({Clue.NVIDIA, Clue.AMD, Clue.TPU, Clue.METAL})
_NAMES_CUDA = re.compile(rb"cu(?:da|dnn|blas|fft|solver|sparse|init|bin)|ptx|nvidia")

# These replace the wording of every message with that cause.
_BY_CAUSE: dict[Clue, dict[Cause, Wording]] = {
    Clue.AMD: {
        Cause.CPU_ONLY_JAXLIB: rocm.NO_PLUGIN,
        Cause.GPU_MEMORY_EXHAUSTED: rocm.NO_MEMORY,
        Cause.VERSION_SKEW: rocm.PLUGIN_SKEW._replace(summary=""),
        Cause.DUAL_CUDA_PLUGINS: Wording(
            Cause.DUAL_CUDA_PLUGINS,
            "Two ROCm plugins are installed, and both try to register.",
            Remedy("Run {}, which keeps the one that fits the installed ROCm.", install("jax[rocm]")),
        ),
    },
    Clue.TPU: {
        Cause.CPU_ONLY_JAXLIB: tpu.NOT_STARTED,
        Cause.GPU_MEMORY_EXHAUSTED: tpu.NO_MEMORY,
        Cause.VERSION_SKEW: tpu.PLUGIN_SKEW._replace(summary=""),
        Cause.DUAL_CUDA_PLUGINS: Wording(
            Cause.DUAL_CUDA_PLUGINS, "libtpu was registered twice in one process.", tpu.PLUGIN_SKEW.remedy
        ),
        # TensorFlow, which often reads the data there, looks for CUDA.
        Cause.GPU_NOT_EXPOSED: NO_CUDA_NEEDED,
        Cause.ENV_HIDES_GPU: NO_CUDA_NEEDED,
    },
    Clue.METAL: {
        Cause.GPU_MEMORY_EXHAUSTED: Wording(
            Cause.GPU_MEMORY_EXHAUSTED, "", "Use smaller batches, or close other programs: the GPU shares their memory."
        ),
    },
}
# XLA has one source for both kinds of GPU, and HIP copies CUDA's sentences. So the unsure messages with these causes
# are AMD's too, unless they name a part of CUDA.
_SHARED_WITH_ROCM = {
    Cause.GPU_NOT_EXPOSED: rocm.NO_DEVICE,
    Cause.GPU_TOO_OLD: rocm.NO_CODE,
    Cause.DRIVER_TOO_OLD: rocm.NO_CODE,
    Cause.PTXAS_OLD_OR_MISSING: rocm.NO_CODE,
    Cause.CUDNN_MISMATCH: rocm.LIBRARY_FAILED,
    Cause.CUDA_LIBRARY_MISMATCH: rocm.LIBRARY_FAILED,
}


def shown_by(clues: AbstractSet[Clue]) -> Clue | None:
    """None if the log shows no vendor, or several. An NVIDIA GPU outweighs whatever else is installed beside it."""
    if Clue.NVIDIA_GPU in clues:
        return Clue.NVIDIA
    shown = _VENDORS & clues
    if len(shown) == 1:
        return next(iter(shown))
    return None


def wording_for(vendor: Clue | None, rule: Rule, quote: str) -> Wording | None:
    """How a message reads for this vendor, or None if its rule's own words stand."""
    if vendor is None:
        return None
    if vendor in rule.by_vendor:
        return rule.by_vendor[vendor]
    names_cuda = _NAMES_CUDA.search(squeeze(quote))
    if vendor is Clue.AMD and rule.cause is Cause.GPU_MEMORY_EXHAUSTED and names_cuda:
        return None
    if vendor is Clue.AMD and rule.cause in _SHARED_WITH_ROCM:
        if Rank.GUESS <= rule.rank <= Rank.VAGUE and not names_cuda:
            return _SHARED_WITH_ROCM[rule.cause]
        return None
    return _BY_CAUSE.get(vendor, {}).get(rule.cause)
