"""What the measuring scripts share: running tools, listing releases and remembering results."""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
from typing import Any, Callable, Iterator, Mapping

from packaging.version import Version


def tool(name: str) -> str:
    """The full path of a program on PATH."""
    path = shutil.which(name)
    if path is None:
        raise RuntimeError(f"the audit needs {name} on PATH")
    return path


def attempt(*command: object, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Run a command whose failure is a result. `env` replaces the environment."""
    words = [str(word) for word in command]
    return subprocess.run(words, env=env, capture_output=True, text=True, errors="replace", timeout=900)


def run(*command: object, env: Mapping[str, str] | None = None) -> str:
    """Run a command that must succeed, so that a failed download is never remembered as a finding."""
    done = attempt(*command, env=env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} exited {done.returncode}:\n{done.stderr[-2000:]}")
    return done.stdout


def last_line(done: subprocess.CompletedProcess[str]) -> str:
    """Why a command failed, in one line."""
    lines = done.stderr.strip().splitlines()
    return lines[-1][:300] if lines else f"exit status {done.returncode}"


def without(*names: str) -> dict[str, str]:
    """This process's environment, less the variables that would sway a measurement."""
    return {key: value for key, value in os.environ.items() if key not in names}


def remembered(work: pathlib.Path, kind: str, key: str, compute: Callable[[], Any]) -> Any:
    """The JSON data in work/kind/key.json, computed first if that file is missing."""
    path = work / kind / (re.sub(r"[^\w.+-]+", "_", key) + ".json")
    if not path.exists():
        text = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        # Renamed into place: an interrupted run must not leave half a result.
        with tempfile.NamedTemporaryFile("w", dir=path.parent, suffix=".part", delete=False) as partial:
            partial.write(text)
        os.replace(partial.name, path)
    return json.loads(path.read_text())


@contextlib.contextmanager
def scratch(work: pathlib.Path) -> Iterator[pathlib.Path]:
    """A folder for big files, deleted on leaving."""
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=work) as folder:
        yield pathlib.Path(folder).resolve()


def uv(folder: pathlib.Path, *arguments: object) -> str:
    """Run uv with its cache inside a scratch folder, so that the downloads go when the folder does."""
    return run(tool("uv"), "--quiet", "--no-python-downloads", "--cache-dir", folder / "uv-cache", *arguments)


def releases(work: pathlib.Path, package: str) -> list[str]:
    """A package's unyanked releases, oldest first. Delete work/releases to see newer ones."""

    def ask() -> list[str]:
        listing = run(sys.executable, "-m", "pip", "index", "versions", package)
        return sorted(listing.split("Available versions:")[1].splitlines()[0].replace(",", " ").split(), key=Version)

    return list(remembered(work, "releases", package, ask))
