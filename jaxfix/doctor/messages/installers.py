"""What pip, uv, Poetry and conda say when they cannot install JAX, or install it wrongly."""

from __future__ import annotations

from jaxfix.doctor.messages import readers
from jaxfix.doctor.messages.rule import Clue, Rank, rule
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install

_STACK = "{jaxlib|jax-cuda|jax=|jax<|jax~|jaxcuda|jaxall|nvidia-cu|nvidia-nccl|nvidia-nv}"
_FRAMEWORK = "{torch|tensorflow}"
_WHEEL_GAPS = {
    Clue.WINDOWS: Cause.NATIVE_WINDOWS,
    Clue.MAC: Cause.MACOS,
    Clue.JETSON: Cause.AARCH64_WHEEL_GAP,
    Clue.ARM: Cause.AARCH64_WHEEL_GAP,
}
_EXPLAINED = {
    Cause.FRAMEWORK_PINS_NVIDIA_WHEELS,
    Cause.GLIBC_TOO_OLD,
    Cause.NATIVE_WINDOWS,
    Cause.MACOS,
    Cause.AARCH64_WHEEL_GAP,
    Cause.VERSION_SKEW,
    Cause.PYTHON_DEP_DRIFT,
}

RULES = (
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.LIKELY,
        "Could not find a version that satisfies the requirement " + _STACK + "{-:==0.4.7+cuda11.cudnn82}",
        "No matching distribution found for " + _STACK + "{-:==0.4.7+cuda11.cudnn82}",
        "{-:ERROR: }{=:jaxlib-}{*:0.4.7-cp38-cp38-manylinux2014_x86_64}{=:.whl} "
        "is not a supported wheel on this platform",
        "{-:Because }there is no version of " + _STACK + "{-:==0.4.7}",
        "{jaxlib|jax-cuda}{*:==0.4.13 }has no wheels with a matching{-: Python ABI tag}",
        "Distribution `{jaxlib|jax-cuda|nvidia-}{*:==0.4.13` can't be installed because it }doesn't have a source "
        "distribution or wheel",
        "Unable to find installation candidates for {jaxlib|jax-cuda|nvidia-}",
        follows=_EXPLAINED, when=_WHEEL_GAPS,
    ),
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.LIKELY,
        "No matching distribution found for {=:jax}{|==}{v:0.9.0}",
        "Could not find a version that satisfies the requirement {=:jax} (from versions{-:: none)}",
        "Package '{jax|jaxlib}' requires a different Python",
        "Cannot install {=:jax}{*:[cuda12]==0.4.30 and jaxlib==0.4.23 }because these package versions have conflicting",
        "HTTP error {=:404} while getting {*:}{=:jax-releases}",
        "The package you are trying to install is only a placeholder project",
        follows=_EXPLAINED,
    ),
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.LIKELY,
        "{-:WARNING: }jax {v:0.4.13} does not provide the extra '{name:cuda12}'",
        "{-:jax-cuda12-plugin 0.5.3 }does not provide the extra '{=:with_cuda}'",
        "{-:The package `}jax=={v:0.6.2}` does not have an extra named{-: `cuda11_pip`}",
        summary="That release has no such extra, so the installer left out the accelerator's packages and carried on.",
    ),
    rule(
        Cause.WHEEL_NOT_RESOLVABLE, Rank.CERTAIN,
        "{-:zsh: }no matches found: jax{-:[cuda12]}",
        summary="The shell took the brackets for a file pattern, so pip never ran.",
        remedy=Remedy("Put the requirement in quotes: {}.", install("jax[cuda12]")),
    ),
    rule(
        Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, Rank.CERTAIN,
        _FRAMEWORK + " {v:2.1.2}{name:} {requires|has requirement} {=:nvidia-}{*:cudnn-cu12==8.9.2.26, }"
        "but you have {=:nvidia-}{-:cudnn-cu12 9.5.1.17}",
        _FRAMEWORK + "{*: 2.1.2 }depends on {=:nvidia-}{-:cudnn-cu12==8.9.2.26}",
        "{-:cuDNN version incompatibility: }PyTorch was compiled against{-: (9, 1, 0) but found runtime version}",
        "{=:libtorch_cuda.so}: undefined symbol: {nccl|cu}{-:CommRegister}",
    ),
    rule(
        Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, Rank.LIKELY,
        "{-:jax-cuda12-plugin 0.6.2 requires nvidia-cudnn-cu12>=9.8, }but you have {=:nvidia-}{-:cudnn-cu12 9.1.0.70}",
    ),
    rule(
        Cause.VERSION_SKEW, Rank.CERTAIN,
        "jax {v:0.4.38} {requires|has requirement} {=:jaxlib}{*:<=0.4.38,>=0.4.38, }but you have {=:jaxlib}{-: 0.4.23}",
        "{-:jax-cuda12-plugin 0.5.0 requires jax-cuda12-pjrt==0.5.0, }but you have {=:jax-cuda}{-:12-pjrt 0.4.38}",
    ),
    rule(
        Cause.PYTHON_DEP_DRIFT, Rank.LIKELY,
        "{jax|jaxlib} {v:0.6.2} requires {ml_dtypes|numpy|scipy}{*:>=0.5.0, }which is incompatible",
        "{-:flax 0.10.4 }{requires|has requirement} jax{*:>=0.4.27, }but you have {=:jax}{-: 0.4.23}",
        "{-:tensorflow 2.15.0 requires ml-dtypes~=0.2.0, }but you have {=:ml-dtypes}{-: 0.5.1}",
        follows={Cause.VERSION_SKEW},
    ),
    rule(
        Cause.DAMAGED_INSTALL, Rank.WARNING,
        "Ignoring invalid distribution {~|-}{axlib|ax|vidia}",
        summary="An interrupted pip left a renamed copy of a package behind.",
    ),
    rule(
        Cause.DISK_FULL, Rank.ROOT,
        "Could not install packages due to an {OSError|EnvironmentError}: [Errno {28|122}]{-: No space left on device}",
    ),
    rule(
        Cause.CONDA_BUILD_OR_MIX, Rank.CERTAIN,
        "nothing provides __cuda{-: needed by jaxlib}",
        "{-:jaxlib would require }__cuda{*:, }which is missing on the system",
        "{=:jaxlib/}{*:xla_extension.so: }undefined symbol: {=:_ZN}{4absl|6google|4grpc|3re2}{-:12lts_20220623}",
        "Symbol not found: __ZN4absl{-:12lts_20240722}",
        "{libabsl_|libprotobuf|libgrpc}{name:strings.so.2407.0.0}: cannot open shared object file",
        "ClobberError{*:: This transaction has incompatible packages due to a shared path: }jax",
        "{-:PackagesNotFoundError: The following packages are }not available from current channels: - {jaxlib|jax}",
        "Cannot uninstall {jaxlib|jax}{*: 0.4.30 ... }was installed by {=:conda}",
    ),
    rule(
        Cause.CONDA_BUILD_OR_MIX, Rank.CERTAIN,
        "{=:jaxlib/}{*:xla_extension.so: }cannot enable executable stack as shared object requires",
        summary="This build of jaxlib asks for an executable stack, which glibc refuses from 2.41.",
        remedy=Remedy(
            "Run `conda update jax jaxlib` for a later build, or `conda remove --force jax jaxlib` and then {}.",
            install(),
        ),
    ),
    rule(
        Cause.CONDA_BUILD_OR_MIX, Rank.CERTAIN,
        "'{neoverse|cortex}{name:-v2}' is not a recognized processor for this target",
        "'{=:+neon}' is not a recognized feature for this target",
        summary="This jaxlib was built without the compiler for ARM processors, as some of conda-forge's were.",
        remedy=Remedy("Run `conda remove --force jax jaxlib`, and then {} for JAX's own ARM wheels.", install()),
    ),
    rule(
        Cause.GLIBC_TOO_OLD, Rank.CERTAIN,
        "{-:libm.so.6: }version `GLIBC_{v:2.27}' not found",
        read=readers.glibc,
    ),
    rule(
        Cause.GLIBC_TOO_OLD, Rank.CERTAIN,
        "{-:libstdc++.so.6: }version `{GLIBCXX|CXXABI}_{v:3.4.29}' not found",
        summary="The libstdc++ that loaded is older than these wheels need.",
        remedy="In a conda environment, run `conda install -c conda-forge libstdcxx-ng`. On a cluster, load a newer "
        "GCC module. Otherwise use a container with a newer system.",
    ),
    rule(
        Cause.GLIBC_TOO_OLD, Rank.CERTAIN,
        "nothing provides __glibc{-: >=2.28}",
        "You're on {=:Linux (`manylinux_2_}{17|12|24|26}_{*:x86_64`), but `jaxlib` }only has wheels for",
    ),
)  # fmt: skip
