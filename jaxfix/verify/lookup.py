"""Find the ptxas and the libdevice that XLA would use, and the folders of the right libraries."""

from __future__ import annotations

import os
import re
import shutil
from typing import Mapping

from jaxfix.environment import dists
from jaxfix.rules import builds, cuda
from jaxfix.verify.records import Subject

DATA_DIR_FLAG = re.compile(r"""--xla_gpu_cuda_data_dir=("[^"]*"|'[^']*'|\S*)""")


def _site(subject: Subject) -> str:
    return os.path.dirname(subject.environment.dists["jaxlib"].info)


def wheel_files(subject: Subject, major: int) -> list[str]:
    """The files of the installed NVIDIA wheels of one CUDA major."""
    own = (dist for dist in subject.environment.dists.values() if cuda.wheel_major(dist.name, dist.version) == major)
    return [path for dist in own for path in dists.paths(dist)]


def _flagged(subject: Subject, env: Mapping[str, str]) -> str | None:
    """From 0.5.0, JAX's own choice of folder overrides the flag."""
    flagged = DATA_DIR_FLAG.findall(env.get("XLA_FLAGS", ""))
    overridden = subject.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS and _jax_choice(subject, env)
    return str(flagged[-1]).strip("'\"") if flagged and not overridden else None


def data_dir(subject: Subject, env: Mapping[str, str]) -> str | None:
    """The toolkit root that XLA is given."""
    return _flagged(subject, env) or _jax_choice(subject, env)


def _jax_choice(subject: Subject, env: Mapping[str, str]) -> str | None:
    if subject.jaxlib >= builds.FIRST_READING_CUDA_ROOT and "CUDA_ROOT" in env:
        return env["CUDA_ROOT"]
    folders = ["nvidia/cu13"] * (subject.jaxlib >= builds.FIRST_PREFERRING_CU13)
    folders += ["nvidia/cuda_nvcc"] * (subject.jaxlib >= builds.FIRST_WITH_PIP_LIBRARIES) + ["jaxlib/cuda"]
    return next(filter(os.path.isdir, (os.path.join(_site(subject), folder) for folder in folders)), None)


def _fallback_roots(subject: Subject) -> list[str]:
    nearby = [os.path.join(_site(subject), "nvidia", "cuda_nvcc"), subject.environment.prefix]
    return ["/usr/local/cuda", "/opt/cuda", *(nearby if subject.jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE else ())]


def ptxas(subject: Subject, env: Mapping[str, str]) -> str | None:
    def inside(*roots: str | None) -> list[str | None]:
        return [root and os.path.join(root, "bin", "ptxas") for root in roots]

    on_path = shutil.which("ptxas", path=env.get("PATH", ""))
    given, fallbacks = inside(data_dir(subject, env)), inside(*_fallback_roots(subject))
    if subject.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS or _flagged(subject, env):
        order = [*given, on_path, *fallbacks]
    elif subject.jaxlib >= builds.FIRST_WITH_COMPILE:
        order = [on_path, *fallbacks, *given]
    else:  # this cannot be measured without a GPU; that PATH wins is from jax-ml/jax#17976
        order = [on_path, *given, *fallbacks]
    return next((path for path in order if path and os.access(path, os.X_OK)), None)


def has_libdevice(root: str) -> bool:
    return os.path.isfile(os.path.join(root, "nvvm", "libdevice", "libdevice.10.bc"))


def finds_libdevice(subject: Subject, env: Mapping[str, str]) -> bool:
    return any(map(has_libdevice, filter(None, (data_dir(subject, env), *_fallback_roots(subject)))))
