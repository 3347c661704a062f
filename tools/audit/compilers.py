"""Whether each jax can compile for an absent GPU, and which ptxas it runs to do so.

Needs uv, and Python 3.12 or 3.13: the versions for which all of these releases have wheels.
"""

from __future__ import annotations

import functools
import pathlib
import shutil
import sys
from typing import Any

from tools.audit.common import PROBES, attempt, new_environment, probe_result, scratch, uv, without
from tools.audit.store import remembered

RELEASES = ["0.4.34", "0.4.35", "0.4.36", "0.4.38", "0.5.0", "0.5.1", "0.5.3", "0.6.0", "0.6.2"]
RELEASES += ["0.7.0", "0.7.2", "0.8.0", "0.8.1", "0.8.2", "0.8.3", "0.9.0", "0.10.2"]
RELEASES += ["0.11.0", "0.11.1", "0.11.2", "0.12.0", "0.12.1"]
# The last wheel with the __init__.py that jax 0.4.35 needs.
NVCC = "nvidia-cuda-nvcc-cu12==12.8.93"

# Volta, which a CUDA 13 toolkit in /usr/local/cuda cannot compile for: XLA falling back on one shows as a failure.
CAPABILITY = "7.0"

# Stands where a ptxas would, and logs that it was the one chosen. XLA asks several for their version first.
SPY = """#!{python} -IS
import os, sys
if "--version" not in sys.argv:
    with open({log!r}, "a") as log:
        log.write({place!r} + "\\n")
    if os.environ.get("AUDIT_PTXAS_FAILS"):
        sys.exit("ptxas fatal   : made to fail")
os.execv({real!r}, [{real!r}, *sys.argv[1:]])
"""


def _plant_spies(folder: pathlib.Path, nvcc: pathlib.Path, log: pathlib.Path) -> None:
    """Put a spy in place of the wheel's ptxas, and in three more folders that look like toolkits."""
    real = folder / "real-ptxas"
    (nvcc / "bin/ptxas").rename(real)
    roots = {"wheel": nvcc}
    for place in ("path", "flag", "root"):
        roots[place] = folder / place
        (roots[place] / "bin").mkdir(parents=True)
        (roots[place] / "nvvm").symlink_to(nvcc / "nvvm")
    for place, root in roots.items():
        spy = root / "bin/ptxas"
        spy.write_text(SPY.format(python=sys.executable, log=str(log), place=place, real=str(real)))
        spy.chmod(0o755)


def _release(shared: pathlib.Path, version: str) -> dict[str, Any]:
    with scratch(shared) as folder:
        python = new_environment(folder, sys.executable)
        pins = [f"{name}=={version}" for name in ("jax", "jaxlib", "jax-cuda12-plugin[with-cuda]")]
        uv(shared, "pip", "install", "--python", python, *pins, NVCC)
        uv(shared, "cache", "clean", "jaxlib", "jax-cuda12-plugin", "jax-cuda12-pjrt")

        (nvcc,) = folder.glob("venv/lib/*/site-packages/nvidia/cuda_nvcc")
        log = folder / "log"
        _plant_spies(folder, nvcc, log)

        base = without("CUDA_ROOT", "CUDA_DIR", "XLA_FLAGS", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")
        base.update(PATH=str(folder / "path/bin"), JAX_SKIP_CUDA_CONSTRAINTS_CHECK="1")

        def probe(**variables: str) -> dict[str, Any]:
            log.write_text("")
            done = attempt(python, PROBES / "compile_kernel.py", CAPABILITY, env={**base, **variables})
            return {**probe_result(done), "ptxas": sorted(set(log.read_text().split()))}

        found = {"default": probe()}
        if found["default"]["error"] and not found["default"]["ptxas"]:
            return found
        found["flag"] = probe(XLA_FLAGS=f"--xla_gpu_cuda_data_dir={folder / 'flag'}")
        found["root"] = probe(CUDA_ROOT=str(folder / "root"))
        found["failing"] = probe(AUDIT_PTXAS_FAILS="1")
        found["wheel_only"] = probe(PATH=str(folder / "empty"))
        (nvcc / "bin/ptxas").unlink()
        found["missing"] = probe(PATH=str(folder / "empty"))
        shutil.rmtree(nvcc.parent / "nvjitlink")
        found["missing_nvjitlink_too"] = probe(PATH=str(folder / "empty"))
        return found


def measure(work: pathlib.Path) -> dict[str, Any]:
    """Compile an elementwise function for an absent GPU with the CUDA 12 plugin of each release.

    Returns `{jax version: {case: {"error": str | None, "ptxas": [place], "nvjitlink_loaded": bool}}}`. The last key
    is absent after a crash. `ptxas` names the copies that were asked to compile, out of "wheel", "path", "flag" and
    "root"; none and no error means that XLA used a library instead. Some releases compile and then fail
    with "Could not find memory addressable by device" while wrapping the result. The cases:

    - default: one ptxas in the nvcc wheel and one on PATH. The only case, if it fails before any ptxas runs.
    - flag, root: a third as well, named by --xla_gpu_cuda_data_dir in XLA_FLAGS, or by CUDA_ROOT.
    - failing: as default, but both refuse to compile.
    - wheel_only: none on PATH.
    - missing: none on PATH or in the wheel, whose libdevice stays.
    - missing_nvjitlink_too: nor the nvJitLink wheel.
    """
    # One cache for all releases, which share gigabytes of NVIDIA's wheels.
    with scratch(work) as shared:
        return {v: remembered(work, "compilers", v, functools.partial(_release, shared, v)) for v in RELEASES}
