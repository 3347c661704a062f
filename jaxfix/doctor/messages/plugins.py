"""What jaxlib and a plugin say when they are from different releases. Most of it is the same for every vendor."""

from __future__ import annotations

from jaxfix.doctor.messages import rocm, tpu
from jaxfix.doctor.messages.rule import Clue, Rank, Rule, Wording, rule, worded_rule
from jaxfix.rules.causes import CAUSES, Cause
from jaxfix.rules.remedies import Remedy, install

METAL_REMEDY = Remedy(
    "Run {}, which caps jax at 0.5.0: jax-metal has had no release since October 2024. For a later jax, or an "
    "operation that it lacks, run `pip uninstall jax-metal` and {}.",
    install("jax-metal"),
    install("--cpu"),
)
_ANY_PLUGIN = Wording(
    Cause.VERSION_SKEW,
    "jaxlib and an accelerator's plugin come from different releases. The log does not show which plugin.",
    Remedy(
        "To put them on one release, run {} for an NVIDIA or AMD GPU, {} for a TPU, or {} for Apple's GPU.",
        install(),
        install("jax[tpu]"),
        install("jax-metal"),
    ),
)
_BY_VENDOR = {
    Clue.NVIDIA: Wording(
        Cause.VERSION_SKEW,
        "jaxlib and the CUDA plugin come from different releases.",
        CAUSES[Cause.VERSION_SKEW].remedy,
    ),
    Clue.AMD: rocm.PLUGIN_SKEW,
    Clue.TPU: tpu.PLUGIN_SKEW,
    Clue.METAL: Wording(Cause.MACOS, "jax-metal does not fit this jaxlib.", METAL_REMEDY),
}
_FOLLOWS = {Cause.DUAL_CUDA_PLUGINS, Cause.DAMAGED_INSTALL, Cause.MACOS}


def _unequal_versions(rule: Rule, package: str, plugin: str, jaxlib: str) -> Rule:
    """The message names the plugin, which is surer than anything else in the log."""
    versions = f"is {plugin} but jaxlib is {jaxlib}, and the two must be equal."
    if "rocm" in package:
        rule = rule.worded(rocm.PLUGIN_SKEW)
        return rule.saying(f"The ROCm plugin {versions}")
    if "cuda" in package:
        return rule.saying(f"The CUDA plugin {versions}")
    return rule.saying(f"The plugin {versions}")


RULES = (
    rule(
        Cause.VERSION_SKEW, Rank.ROOT,
        "JAX plugin {name:jax_cuda12_plugin} version {v:0.6.2}{*:} is installed, but it is not compatible with the "
        "installed jaxlib version {v:0.6.0}",
        read=_unequal_versions,
    ),
    worded_rule(
        _ANY_PLUGIN, Rank.LIKELY,
        "is not compatible with the installed jaxlib{-: version}",
        "Mismatched PJRT plugin PJRT API version{-: (0.54) and framework PJRT API version 0.51}",
        "Unexpected PJRT_{*:Client_Create_}Args size: expected{-: 88, got 72}",
        "The plugin is likely built with a later version than the framework",
        "register_custom_{call_target|type_id|type}(): incompatible function arguments",
        "XLA FFI handler registration for {*:cusolver_getrf_ffi on platform CUDA }failed because the{-: handler's API}",
        "Failed to deserialize StableHLO",
        follows=_FOLLOWS, by_vendor=_BY_VENDOR,
    ),
    worded_rule(
        _BY_VENDOR[Clue.NVIDIA], Rank.LIKELY,
        "{-:ImportError: }cannot import name '{name:_versions}' from '{=:jax_cuda}{-:12_plugin'}",
        "No module named '{=:jax_cuda}{n:12}{=:_plugin}{-:'}",
        "cuda_plugin_extension is not found",
        follows=_FOLLOWS, shows=Clue.NVIDIA,
    ),
    rule(
        Cause.VERSION_SKEW, Rank.GUESS,
        "No FFI handler registered for {cusolver|cu|hip|lapack}{-:_getrf_ffi on a platform CUDA}",
        "No registered implementation for {custom|FFI custom|untyped custom} call to '{cu|hip|lapack|__gpu}"
        "{-:_threefry2x32'}",
        summary="A kernel that jax asked for is not registered, usually because the plugin and jaxlib differ.",
    ),
    rule(
        Cause.DUAL_CUDA_PLUGINS, Rank.ROOT,
        "{-:ALREADY_EXISTS: }PJRT_Api already exists for device type{-: cuda}",
    ),
)  # fmt: skip
