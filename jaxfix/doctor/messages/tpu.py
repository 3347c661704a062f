"""What JAX and libtpu say when JAX cannot use a TPU."""

from __future__ import annotations

from jaxfix.doctor.messages.harmless import ABSENT
from jaxfix.doctor.messages.rule import Clue, Rank, Rule, Wording, rule, worded_rule
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install

_INSTALL = install("jax[tpu]")

PLUGIN_SKEW = Wording(
    Cause.VERSION_SKEW,
    "The libtpu that loaded is not the one for this jaxlib.",
    Remedy(
        "Run {}, which pins the libtpu that your jax asks for. If another still loads, such as torch_xla's, run "
        "`unset TPU_LIBRARY_PATH` or keep the two in separate environments.",
        _INSTALL,
    ),
)
NOT_STARTED = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "JAX has no TPU backend: libtpu is not installed, or it did not start.",
    Remedy(
        "Run {}. If libtpu is there already, `JAX_PLATFORMS=tpu python -c 'import jax; jax.devices()'` shows why it "
        "does not start; often another process holds the TPU.",
        _INSTALL,
    ),
    Rank.FALLBACK,
)
NO_MEMORY = Wording(
    Cause.GPU_MEMORY_EXHAUSTED,
    "The program needs more memory than the TPU has free.",
    "Use smaller batches, shard the arrays over more chips, or recompute activations with `jax.checkpoint`. "
    "Reinstalling JAX will not help.",
)
_NO_LIBTPU = Wording(
    Cause.NON_NVIDIA_ACCELERATOR,
    "This machine has a TPU, but JAX did not find libtpu.",
    Remedy("Run {}, which installs the libtpu that your jax asks for.", _INSTALL),
    Rank.LIKELY,
)
# libtpu tries to start wherever it is installed, and beside a GPU nobody misses it.
_BESIDE_A_GPU = {Clue.NVIDIA: ABSENT, Clue.AMD: ABSENT}


def _needed_libtpu(rule: Rule, version: str) -> Rule:
    return rule.saying(f"libtpu is too old for Pallas in this jax, which needs {version} or later.")


_OLD_FOR_PALLAS = PLUGIN_SKEW._replace(summary="libtpu is too old for Pallas in this jax.")

RULES = (
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.CERTAIN,
        "{-:The }TPU is already in use by{-: process with pid 4242}",
        "libtpu.so already in use",
        "Internal error when accessing libtpu multi-process lockfile",
        "open(/dev/vfio/{n:0}): Device or resource busy",
        summary="Another process holds the TPU, and only one at a time can.",
        remedy="End that process, which may be a notebook's kernel: `sudo lsof -w /dev/accel* /dev/vfio/*` names it. "
        "If there is none, delete /tmp/libtpu_lockfile. Give helper processes `JAX_PLATFORMS=cpu`. Reinstalling JAX "
        "will not help.",
        shows=Clue.TPU,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.LIKELY,
        "open(/dev/accel{n:0}): {Operation not permitted|Permission denied}",
        summary="This process may not open the TPU's device files, or another process holds them.",
        remedy="See whether one does with `sudo lsof -w /dev/accel*`, and check that you may read and write them. "
        "Start a container with `--privileged`. Reinstalling JAX will not help.",
        shows=Clue.TPU,
    ),
    worded_rule(
        _OLD_FOR_PALLAS, Rank.CERTAIN,
        "Pallas TPU requires a recent libtpu version (at least {v:0.0.53})",
        read=_needed_libtpu, shows=Clue.TPU,
    ),
    worded_rule(
        _OLD_FOR_PALLAS, Rank.LIKELY,
        "Pallas TPU requires a {libtpu version that's at most a month old|recent libtpu}",
        shows=Clue.TPU,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.GUESS,
        "TPU backend initialization is taking more than{-: 60.0 seconds}",
        summary="The TPU is slow to start. On a slice of several hosts, it waits until the program runs on them all.",
        remedy="Start the program on every host at once, as with `gcloud compute tpus tpu-vm ssh NAME --worker=all "
        "--command=...`, and check that it has not failed on one. Reinstalling JAX will not help.",
        shows=Clue.TPU,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.WRAPPER,
        "TPU initialization failed",
        "Failed to get global TPU topology",
        summary="libtpu loaded, but could not start a TPU.",
        remedy=Remedy(
            "Read /tmp/tpu_logs for the reason. Check that the VM has the runtime version for its kind of TPU and "
            "that every host of a slice runs the program, and run {} for the libtpu that your jax asks for. Where "
            "there is no TPU, run `pip uninstall libtpu`.",
            _INSTALL,
        ),
        by_vendor=_BESIDE_A_GPU,
    ),
    worded_rule(
        NOT_STARTED, Rank.FALLBACK,
        "{-:A Google TPU may be present on this machine, but either a }TPU-enabled jaxlib or libtpu is not installed",
        "A Google TPU may be present",
        shows=Clue.TPU,
    ),
    rule(
        Cause.NON_NVIDIA_ACCELERATOR, Rank.FALLBACK,
        "Unable to initialize backend '{=:tpu}'{*:: ... }(set JAX_PLATFORMS=''{-:)}",
        summary="JAX was told to use a TPU, and could not start one.",
        remedy=Remedy("On a TPU machine, run {}. On any other, run `unset JAX_PLATFORMS`.", _INSTALL),
    ),
    worded_rule(
        NO_MEMORY, Rank.CERTAIN,
        "{-:XLA:TPU compile permanent error. }Ran out of memory in memory space hbm",
        shows=Clue.TPU,
    ),
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.LIKELY,
        "No matching distribution found for {=:libtpu}{-:-nightly==0.1.dev20241010}",
        summary="pip found no such libtpu. It is for x86-64 Linux only, and jax up to 0.5.0 asks for a libtpu-nightly "
        "that is not on PyPI.",
        remedy=Remedy("Run {}.", _INSTALL),
        shows=Clue.TPU,
    ),
    # JAX looks for a TPU on every machine, so these matter only where the log shows one.
    worded_rule(
        ABSENT, Rank.HARMLESS,
        "Unable to initialize backend '{=:tpu}{end}'",  # not tpu_driver, which fails on a sound TPU too
        by_vendor={Clue.TPU: NOT_STARTED},
    ),
    worded_rule(
        ABSENT, Rank.HARMLESS,
        "Failed to open {=:libtpu.so}",
        "{=:libtpu.so}: cannot open shared object file",
        by_vendor={Clue.TPU: _NO_LIBTPU},
    ),
    rule(
        Cause.HARMLESS_WARNING, Rank.HARMLESS,
        "Transparent hugepages are not enabled. TPU runtime{-: startup and shutdown time}",
        summary="Without transparent hugepages the TPU takes longer to start and stop. The results are not affected.",
        remedy="Nothing to do. To save that time, write `always` to /sys/kernel/mm/transparent_hugepage/enabled.",
        shows=Clue.TPU,
    ),
)  # fmt: skip
