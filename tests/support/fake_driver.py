"""A driver that lists GPUs and computes nothing. Put the folder that `build` returns on LD_LIBRARY_PATH.

FAKE_CUDA  the newest CUDA it runs (default 12040)
FAKE_GPUS  one compute capability for each GPU, such as 70,89 (default 80); GPU N's UUID is "aN" sixteen times
FAKE_INIT  cuInit's error code, or hang, or crash (default 0)

With `nvml=True`, FAKE_DRIVER is the driver's version (default 550.54.14), and FAKE_NVML_INIT is like FAKE_INIT.
"""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeVar

import pytest

Folder = TypeVar("Folder", str, Path)


@functools.lru_cache(maxsize=None)
def compiled(source: str, *options: str) -> bytes:
    """Build C text once, or skip the test."""
    if sys.platform != "linux" or not shutil.which("cc", path=os.defpath):
        pytest.skip("needs Linux and a C compiler")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        command = ["cc", "-o", str(output), "-x", "c", "-", *options]
        subprocess.run(command, input=source.encode(), check=True, env={"PATH": os.defpath})
        return output.read_bytes()


def compile_library(path: Path, source: str, *options: str) -> Path:
    contents = compiled(source, "-shared", "-fPIC", *options)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(contents)
    path.chmod(0o755)
    return path


def build(folder: Folder, nvml: bool = False) -> Folder:
    source = Path(__file__).with_suffix(".c").read_text()
    compile_library(Path(folder, "libcuda.so.1"), source, "-Wl,-soname,libcuda.so.1")
    if nvml:
        compile_library(Path(folder, "libnvidia-ml.so.1"), source, "-DNVML")
    return folder
