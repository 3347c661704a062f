"""Have jaxfix detect real toolkits, install for them with `--libs local`, and run its smoke test."""

from __future__ import annotations

import functools
import os
import pathlib
import shutil
import sys
from typing import Any, NamedTuple

from tools.audit import command
from tools.audit.command import Jaxfix
from tools.audit.common import new_environment, run, scratch, tool, uv
from tools.audit.store import remembered_until_changed

SOURCES = [*command.SOURCES, pathlib.Path(__file__)]


class Toolkit(NamedTuple):
    """A CUDA toolkit that the audit lays out on disk, and what jaxfix should read from it."""

    folder: str
    cuda: str
    cudnn: str | None  # The leading numbers of its version.
    packages: tuple[str, ...]
    from_conda: bool = False


class Case(NamedTuple):
    """A machine with some toolkits, and the back end that jaxfix should choose there or the cause it should refuse."""

    name: str
    toolkits: tuple[Toolkit, ...]
    arguments: tuple[str, ...] = ()
    backend: str | None = None
    refusal: str | None = None


def _wheels(major: int, *more: str) -> tuple[str, ...]:
    parts = ("cublas", "cuda-cupti", "cuda-nvcc", "cuda-runtime", "cufft", "cusolver", "cusparse")
    return (*(f"nvidia-{part}-cu{major}" for part in parts), *more)


_CONDA_PACKAGES = (
    "cuda-version=12.6", "cuda-cudart", "cuda-cupti", "cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-nvrtc",
    "libcublas", "libcufft", "libcusolver", "libcusparse", "cudnn=9", "nccl",
)  # fmt: skip
_CUDA_11 = Toolkit("cuda-11.8", "11.8", "8.9.6", _wheels(11, "nvidia-nccl-cu11", "nvidia-cudnn-cu11==8.9.6.50"))
_CUDA_12 = Toolkit("cuda-12.9", "12.9", "9.10.2", _wheels(12, "nvidia-nccl-cu12", "nvidia-cudnn-cu12==9.10.2.21"))
_NO_CUDNN = Toolkit("bare-12.9", "12.9", None, _wheels(12))
_CONDA = Toolkit("conda", "12.6", "9", _CONDA_PACKAGES, from_conda=True)

CASES = (
    Case("CUDA 11 with cuDNN 8", (_CUDA_11,), backend="cuda11"),
    Case("CUDA 12 with cuDNN 9", (_CUDA_12,), backend="cuda12"),
    Case("side by side, driver 550", (_CUDA_11, _CUDA_12), ("--driver", "550"), backend="cuda12"),
    Case("side by side, driver 470", (_CUDA_11, _CUDA_12), ("--driver", "470"), backend="cuda11"),
    Case("no cuDNN", (_NO_CUDNN,), ("--cuda", "12"), refusal="cudnn-mismatch"),
    Case("conda-forge", (_CONDA,), backend="cuda12"),
)


def _lay_out(shared: pathlib.Path, toolkit: Toolkit) -> pathlib.Path:
    """Make conda-forge's toolkit, or one in the shape of NVIDIA's installer out of NVIDIA's wheels."""
    root = shared / toolkit.folder
    if root.exists():
        return root
    if toolkit.from_conda:
        options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
        folders = ["--root-prefix", shared / "mamba", "--prefix", root]
        run(tool("micromamba"), "create", *options, *folders, *toolkit.packages)
        return root
    wheels = shared / "wheels"
    uv(shared, "pip", "install", "--python", sys.executable, "--target", wheels, *toolkit.packages)
    for path in list(wheels.glob("nvidia/*/*/**/*")):
        top, *rest = path.relative_to(wheels).parts[2:]
        if top == "lib":
            top = "lib64"
        if path.is_file() and path.suffix not in (".py", ".pyc"):
            place = root.joinpath(top, *rest)
            place.parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, place)
    shutil.rmtree(wheels)
    return root


def _variables(shared: pathlib.Path, case: Case) -> dict[str, str]:
    """The first toolkit is named by a variable and any other is on PATH, as environment modules would leave them."""
    first, *others = [_lay_out(shared, toolkit) for toolkit in case.toolkits]
    path = os.pathsep.join([*(str(root / "bin") for root in others), os.environ["PATH"]])
    if case.toolkits[0].from_conda:
        return {"PATH": path, "CONDA_PREFIX": str(first)}
    return {"PATH": path, "CUDA_HOME": str(first)}


def _install(shared: pathlib.Path, case: Case) -> dict[str, Any]:
    jaxfix = Jaxfix(shared, _variables(shared, case))
    with scratch(shared) as folder:
        python = new_environment(folder, sys.executable)
        result = {
            "toolkits": {os.path.basename(found["root"]): found for found in jaxfix.detect()["toolkits"]},
            "install": jaxfix.install(python, ["--libs", "local", "--gpu", "8.0", *case.arguments]),
        }
        if "error" not in result["install"]:
            result["verify"] = jaxfix.verify(python, command.two_gpus("8.0"))
        return result


def measure(work: pathlib.Path) -> dict[Case, dict[str, Any]]:
    """Try each case. A result holds:

    - "toolkits": what `jaxfix detect` found, by the name of each toolkit's folder.
    - "install": the JSON of `jaxfix install`.
    - "verify": the JSON of `jaxfix verify`, unless the install was refused.
    """
    results = {}
    with scratch(work) as shared:
        for case in CASES:
            install = functools.partial(_install, shared, case)
            results[case] = remembered_until_changed(work, "local", case.name, SOURCES, install)
            print(f"  tried {case.name}", flush=True)
    return results
