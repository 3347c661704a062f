"""Detect real toolkits, install for them with `--libs local`, and verify."""

from __future__ import annotations

import functools
import os
import pathlib
import shutil
from typing import Any, NamedTuple

from tools.audit.common import remembered, run, scratch, tool, uv
from tools.audit.stacks import jaxfix, new_environment, variables, verify

_PARTS = ("cublas", "cuda-cupti", "cuda-nvcc", "cuda-runtime", "cufft", "cusolver", "cusparse")
_WHEELS = {
    "cuda-11.8": [*(f"nvidia-{part}-cu11" for part in _PARTS), "nvidia-nccl-cu11", "nvidia-cudnn-cu11==8.9.6.50"],
    "cuda-12.9": [*(f"nvidia-{part}-cu12" for part in _PARTS), "nvidia-nccl-cu12", "nvidia-cudnn-cu12==9.10.2.21"],
    "bare-12.9": [f"nvidia-{part}-cu12" for part in _PARTS],
}
_CONDA = ("cuda-version=12.6", "cuda-cudart", "cuda-cupti", "cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-nvrtc",
          "libcublas", "libcufft", "libcusolver", "libcusparse", "cudnn=9", "nccl")  # fmt: skip


class Case(NamedTuple):
    toolkits: dict[str, tuple[str, str | None]]  # folder: (CUDA, the start of its cuDNN's version)
    arguments: tuple[str, ...]
    outcome: str  # the backend, or the cause of the refusal


_BOTH: dict[str, tuple[str, str | None]] = {"cuda-11.8": ("11.8", "8.9.6"), "cuda-12.9": ("12.9", "9.10.2")}
CASES = {
    "CUDA 11 with cuDNN 8": Case({"cuda-11.8": ("11.8", "8.9.6")}, (), "cuda11"),
    "CUDA 12 with cuDNN 9": Case({"cuda-12.9": ("12.9", "9.10.2")}, (), "cuda12"),
    "no cuDNN": Case({"bare-12.9": ("12.9", None)}, ("--cuda", "12"), "cudnn-mismatch"),
    "side by side, driver 550": Case(_BOTH, ("--driver", "550"), "cuda12"),
    "side by side, driver 470": Case(_BOTH, ("--driver", "470"), "cuda11"),
    "conda-forge": Case({"conda": ("12.6", "9.")}, (), "cuda12"),
}


def lay_out(shared: pathlib.Path, name: str) -> pathlib.Path:
    """A toolkit in the shape of NVIDIA's installer, made from its wheels; or conda-forge's."""
    root, wheels = shared / name, shared / "wheels"
    if root.exists():
        return root
    if name == "conda":
        create = ["create", "--yes", "--quiet", "--root-prefix", shared / "mamba", "--prefix", root]
        run(tool("micromamba"), *create, "--channel", "conda-forge", *_CONDA)
        return root
    uv(shared, "pip", "install", "--target", wheels, *_WHEELS[name])
    for path in wheels.glob("nvidia/*/*/**/*"):
        top, *rest = path.relative_to(wheels).parts[2:]
        if path.is_file() and path.suffix not in (".py", ".pyc"):
            place = root.joinpath("lib64" if top == "lib" else top, *rest)
            place.parent.mkdir(parents=True, exist_ok=True)
            os.replace(path, place)
    shutil.rmtree(wheels)
    return root


def _one(shared: pathlib.Path, case: Case) -> dict[str, Any]:
    roots = [lay_out(shared, name) for name in case.toolkits]
    # One is named by a variable and the other is on PATH, as modules would leave them.
    found_by = {"CONDA_PREFIX" if roots[0].name == "conda" else "CUDA_HOME": str(roots[0])}
    found_by["PATH"] = os.pathsep.join([*(str(root / "bin") for root in roots[1:]), os.environ["PATH"]])
    with variables(found_by):
        detected = {os.path.basename(kit["root"]): kit for kit in jaxfix(shared, "detect")["toolkits"]}
        problems = []
        for name, (cuda, cudnn) in case.toolkits.items():
            kit = detected.get(name, {})
            if kit.get("cuda") != cuda or kit.get("missing") or not str(kit.get("cudnn")).startswith(str(cudnn)):
                problems.append(f"{name} was read as {kit}")
        python = new_environment(shared, 12)
        options = ["--libs", "local", "--gpu", "a100", "--installer", "uv", "--no-verify", "--legacy-index", "none"]
        plan = jaxfix(shared, "install", "--python", python, *options, *case.arguments)
        outcome = plan.get("backend") or plan["error"]["cause"]
        problems += [f"planned {outcome}, not {case.outcome}"] * (outcome != case.outcome)
        if "error" in plan:
            return {"refused": plan["error"]["message"], "problems": problems}
        _, result = verify(python, "8.0")
    problems += [f"{check.name}: {check.detail}" for check in result.checks if not check.passed]
    problems += [f"pip's {name} was installed" for name in plan["pins"] if name.startswith("nvidia-")]
    return {"level": result.level, "pins": plan["pins"], "problems": problems}


def measure(work: pathlib.Path) -> dict[str, dict[str, Any]]:
    """`{case: {"problems", and "refused" or "level" and "pins"}}`."""
    with scratch(work) as shared:
        return {name: remembered(work, "local", name, functools.partial(_one, shared, c)) for name, c in CASES.items()}
