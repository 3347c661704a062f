"""Find the ptxas and the libdevice that XLA would use."""

from __future__ import annotations

import os
import re
import shutil
from typing import Iterable, Mapping

from jaxfix.environment import dists
from jaxfix.model.installation import Installation
from jaxfix.rules import builds, cuda

DATA_DIR_FLAG = re.compile(r"""--xla_gpu_cuda_data_dir=("[^"]*"|'[^']*'|\S*)""")


def _site(installation: Installation) -> str:
    return installation.environment.dists["jaxlib"].site


def wheel_files(installation: Installation, major: int) -> list[str]:
    """The files of the installed NVIDIA wheels of one CUDA major."""
    installed = installation.environment.dists.values()
    own = (dist for dist in installed if cuda.wheel_major(dist.name, dist.version) == major)
    return [path for dist in own for path in dists.paths(dist)]


def _flagged_root(installation: Installation, env: Mapping[str, str]) -> str | None:
    """The toolkit that XLA_FLAGS names, if that counts. From 0.5.0, JAX's own choice overrides the flag."""
    flagged: list[str] = DATA_DIR_FLAG.findall(env.get("XLA_FLAGS", ""))
    overridden = installation.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS and _root_chosen_by_jax(installation, env)
    if not flagged or overridden:
        return None
    return flagged[-1].strip("'\"")


def _root_chosen_by_jax(installation: Installation, env: Mapping[str, str]) -> str | None:
    if installation.jaxlib >= builds.FIRST_READING_CUDA_ROOT and "CUDA_ROOT" in env:
        return env["CUDA_ROOT"]
    folders = []
    if installation.jaxlib >= builds.FIRST_PREFERRING_CU13:
        folders.append("nvidia/cu13")
    if installation.jaxlib >= builds.FIRST_WITH_PIP_LIBRARIES:
        folders.append("nvidia/cuda_nvcc")
    folders.append("jaxlib/cuda")
    return next(filter(os.path.isdir, (os.path.join(_site(installation), folder) for folder in folders)), None)


def _given_root(installation: Installation, env: Mapping[str, str]) -> str | None:
    """The toolkit root that XLA is given."""
    return _flagged_root(installation, env) or _root_chosen_by_jax(installation, env)


def _fallback_roots(installation: Installation) -> list[str]:
    roots = ["/usr/local/cuda", "/opt/cuda"]
    if installation.jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE:
        roots += [os.path.join(_site(installation), "nvidia", "cuda_nvcc"), installation.environment.prefix]
    return roots


def _ptxas_in(roots: Iterable[str | None]) -> list[str]:
    return [os.path.join(root, "bin", "ptxas") for root in roots if root]


def ptxas(installation: Installation, env: Mapping[str, str]) -> str | None:
    on_path = shutil.which("ptxas", path=env.get("PATH", ""))
    given = _ptxas_in([_given_root(installation, env)])
    fallbacks = _ptxas_in(_fallback_roots(installation))
    if installation.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS or _flagged_root(installation, env):
        order = [*given, on_path, *fallbacks]
    elif installation.jaxlib >= builds.FIRST_WITH_COMPILE:
        order = [on_path, *fallbacks, *given]
    else:  # this cannot be measured without a GPU; that PATH wins is from jax-ml/jax#17976
        order = [on_path, *given, *fallbacks]
    return next((path for path in order if path and os.access(path, os.X_OK)), None)


def has_libdevice(root: str) -> bool:
    return os.path.isfile(os.path.join(root, "nvvm", "libdevice", "libdevice.10.bc"))


def finds_libdevice(installation: Installation, env: Mapping[str, str]) -> bool:
    roots = (_given_root(installation, env), *_fallback_roots(installation))
    return any(has_libdevice(root) for root in roots if root)
