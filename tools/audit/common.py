"""What the measuring scripts share: running tools and probes, and listing releases."""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Iterator, Mapping

from packaging.version import Version

from tools.audit.store import remembered

PROBES = pathlib.Path(__file__).with_name("probes")
TIME_LIMIT = 900  # Seconds for any one command.


def work_folder() -> pathlib.Path:
    """Where measurements are kept."""
    return pathlib.Path(os.environ.get("JAXFIX_AUDIT_DIR", ".audit")).resolve()


def tool(name: str) -> str:
    """The full path of a program on PATH."""
    path = shutil.which(name)
    if path is None:
        raise RuntimeError(f"the audit needs {name} on PATH")
    return path


def attempt(
    *command: object, env: Mapping[str, str] | None = None, seconds: float = TIME_LIMIT
) -> subprocess.CompletedProcess[str]:
    """Run a command whose failure is a result. `env` replaces the environment."""
    words = [str(word) for word in command]
    return subprocess.run(words, env=env, capture_output=True, text=True, errors="replace", timeout=seconds)


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Run a command that must succeed, so that a failed download is never remembered as a finding."""
    done = attempt(*command, env=env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def last_line(done: subprocess.CompletedProcess[str]) -> str:
    """Why a command failed, in one line."""
    lines = done.stderr.strip().splitlines()
    if not lines:
        return f"exit status {done.returncode}"
    return lines[-1][:300]


def probe_result(done: subprocess.CompletedProcess[str]) -> dict[str, Any]:
    """The JSON that a probe printed last, which has the key "error". After a crash there is only that key."""
    if done.returncode:
        return {"error": last_line(done)}
    return dict(json.loads(done.stdout.splitlines()[-1]))


def without(*names: str) -> dict[str, str]:
    """This process's environment, less the variables that would sway a measurement."""
    return {key: value for key, value in os.environ.items() if key not in names}


@contextlib.contextmanager
def scratch(work: pathlib.Path) -> Iterator[pathlib.Path]:
    """A folder for big files, deleted on leaving."""
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as folder:
        yield pathlib.Path(folder).resolve()


def uv(folder: pathlib.Path, *arguments: object) -> str:
    """Run uv with its cache inside a scratch folder, so that the downloads go when the folder does."""
    return run(tool("uv"), "--quiet", "--no-python-downloads", "--cache-dir", folder / "uv-cache", *arguments)


def new_environment(folder: pathlib.Path, python: str) -> pathlib.Path:
    """Make an empty virtual environment in a scratch folder, and return its interpreter."""
    uv(folder, "venv", "--no-project", "--python", python, folder / "venv")
    return folder / "venv/bin/python"


def releases(work: pathlib.Path, package: str) -> list[str]:
    """A package's unyanked releases, oldest first. Delete work/releases to see newer ones."""

    def ask() -> list[str]:
        listing = run(sys.executable, "-m", "pip", "index", "versions", package)
        line = listing.split("Available versions:")[1].splitlines()[0]
        return sorted(line.replace(",", " ").split(), key=Version)

    return list(remembered(work, "releases", package, ask))
