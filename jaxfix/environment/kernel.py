"""The notebook kernel that has started this command, if one has, and what can be seen of it from outside."""

from __future__ import annotations

import os
import re
from typing import Iterator, Mapping, Sequence

from jaxfix.base.enums import StrEnum
from jaxfix.base.text import some_of
from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.system.files import read_or_empty

CALLER, STALE = "JAXFIX_CALLER", "JAXFIX_STALE"  # the API and the magic set these for their child


class Caller(StrEnum):
    """Who has started the command."""

    TERMINAL = "terminal"
    SHELL_ESCAPE = "shell-escape"  # a kernel, with `!`
    CELL = "cell"  # a kernel, with %jaxfix; like the API, it knows best what it has loaded
    PROGRAM = "program"


def caller() -> Caller:
    named = next((each for each in Caller if each == os.environ.get(CALLER)), None)
    is_of_ipykernel = "JPY_PARENT_PID" in os.environ or "backend_inline" in os.environ.get("MPLBACKEND", "")
    return named or (Caller.SHELL_ESCAPE if is_of_ipykernel else Caller.TERMINAL)


def versions_in_use(installed: Mapping[str, Dist]) -> dict[str, str]:
    """Each with its place, if any. That of jax includes its build, since a loaded jax takes up no new plugin."""
    versions = {name: dist.version + _place_of(dist) for name, dist in installed.items()}
    builds = sorted({backend.name for backend in map(names.backend_of, installed) if backend})
    if builds and "jax" in versions:
        versions["jax"] += f" for {', '.join(builds)}"
    return versions


def _place_of(dist: Dist) -> str:
    origin = dists.origin(dist)
    if origin is None:
        return ""
    return f" from {origin['url']} {origin.get('vcs_info', {}).get('commit_id', '')}".rstrip()


def restart_notice(packages: Sequence[str]) -> str:
    return f"Restart the kernel before you go on: it still has the earlier {some_of(packages, 6)} loaded."


def mapped_files() -> set[str]:
    """The binaries that the processes above this one have loaded. Only Linux tells."""
    maps = (read_or_empty(f"/proc/{pid}/maps") for pid in _ancestors())
    return {path for text in maps for path in re.findall(r"(?m)^[^/\n]*(/.*)$", text)}


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    while pid:
        yield pid
        pid = int("".join(re.findall(r"(?m)^PPid:\s*(\d+)", read_or_empty(f"/proc/{pid}/status"))) or 0)


def evidence_that_it_is_stale() -> str:
    if caller() is not Caller.SHELL_ESCAPE:
        return os.environ.get(STALE, "")
    gone = [path for path in mapped_files() if re.search(r"-packages/.* \(deleted\)$", path)]
    return "The kernel has loaded compiled modules that have since been replaced" if gone else ""
