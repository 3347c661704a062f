"""Find other Pythons on this machine, for the tests and the audit. Nothing is downloaded."""

from __future__ import annotations

import glob
import os
import subprocess
import sys
from functools import lru_cache


@lru_cache(maxsize=None)
def find(minor: int) -> str | None:
    if minor == sys.version_info[1]:
        return sys.executable
    pyenv = os.environ.get("PYENV_ROOT") or os.path.expanduser("~/.pyenv")
    for folder in (*os.get_exec_path(), *sorted(glob.glob(f"{pyenv}/versions/3.{minor}.*/bin"))):
        path = os.path.join(folder, f"python3.{minor}")
        # pyenv's shims exist for versions that are not active.
        if os.path.exists(path) and subprocess.run([path, "-V"], capture_output=True).returncode == 0:
            return path
    return None


def newest() -> str:
    return next(filter(None, map(find, range(20, 7, -1))))
