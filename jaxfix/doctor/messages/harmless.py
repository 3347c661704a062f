"""Messages that send people on a needless reinstall."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.rule import Rank, Wording, rule, worded_rule
from jaxfix.rules.causes import Cause

ABSENT = Wording(
    Cause.HARMLESS_WARNING,
    "JAX tries every kind of accelerator at start-up and notes the ones that are absent.",
    "",
    Rank.HARMLESS,
)
NO_CUDA_NEEDED = Wording(
    Cause.HARMLESS_WARNING,
    "Something looked for an NVIDIA GPU, which this machine's accelerator does not need.",
    "Nothing to do.",
    Rank.HARMLESS,
)

RULES = (
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "The NVIDIA driver's CUDA version is {v:12.2} which is older than the {ptxas CUDA|PTX compiler} version "
        "{v:12.9.86}",
        read=readers.driver_behind_ptxas,
    ),
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "Unable to register {cuDNN|cuFFT|cuBLAS} factory",
        "computation placer already registered",
        summary="Two copies of XLA, usually JAX's and TensorFlow's, registered the same thing. Both still work.",
    ),
    worded_rule(ABSENT, Rank.HARMLESS, "Unable to initialize backend '{rocm|tpu|plugin}'"),
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "TF-TRT Warning{-:: Could not find TensorRT}",
        "Could not load dynamic library '{=:libnvinfer}{-:.so.7'}",
        "Could not find cuda drivers on your machine",
        "TensorFlow binary is optimized{-: to use available CPU instructions}",
        "oneDNN custom operations are on",
        summary="This comes from TensorFlow, and says nothing about JAX.",
    ),
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "successful NUMA node read from SysFS had negative value",
        "could not open file to read NUMA node",
        "All log messages before absl::InitializeLog() is called are written to STDERR",
        "'{=:+ptx}{n:85}' is not a recognized feature for this target",
        "{=:libnccl-net.so}: cannot open shared object file",
        "Could not get kernel mode driver version",
        summary="This is start-up chatter from XLA or NCCL, and changes nothing.",
    ),
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "Delay kernel timed out{-:: measured time has sub-optimal accuracy}",
        "Trying algorithm {*:eng0 for conv ... }is taking a while",
        "Constant folding an instruction is taking{-: > 1s}",
        "Very slow compile",
        "Registers are spilled to local memory",
        summary="XLA is commenting on how compilation or tuning went. The results are not affected.",
    ),
)  # fmt: skip
