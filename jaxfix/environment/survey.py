"""Find the target environment and read what it holds."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from typing import Any

from jaxfix.base.text import numbers, one_line
from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment, Layout
from jaxfix.model.errors import BadInput
from jaxfix.model.platforms import Platform
from jaxfix.system import process
from jaxfix.system.files import list_folder, read_or_empty

_JAX_FOLDERS = ("jax", "jaxlib")


def choose_python(given: str | None) -> str:
    """The interpreter to work on: the one named, else jaxfix's own, unless that is a tool's private one."""
    if given:
        return _interpreter_at(os.path.expanduser(given))
    if not _is_tool_environment():
        return sys.executable
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    if active and not _same(active, sys.prefix):
        return _interpreter_at(active)
    own = os.path.dirname(sys.executable)
    path = os.pathsep.join(folder for folder in os.get_exec_path() if not _same(folder, own))
    found = shutil.which("python", path=path) or shutil.which("python3", path=path)
    if not found:
        raise BadInput("No environment is active.", "Activate one, or name it with --python PATH.")
    return found


def _same(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def _is_tool_environment() -> bool:
    if any(os.path.exists(os.path.join(sys.prefix, mark)) for mark in ("pipx_metadata.json", "uv-receipt.toml")):
        return True
    # uvx runs from uv's cache.
    return bool(re.search(r"[/\\](archive|environments)-v\d+[/\\]", os.path.realpath(sys.prefix)))


def _interpreter_at(given: str) -> str:
    inside = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    for path in (given, *(os.path.join(given, name) for name in inside), shutil.which(given)):
        if path and os.path.isfile(path):
            return os.path.abspath(path)
    raise BadInput(f"There is no Python at {given}.", "Give --python an interpreter or the folder of an environment.")


def survey(executable: str, facts: Any, user: bool | None = None) -> Environment:
    """`user` asks for the user site; None falls back on it as pip does, where the usual place is read-only."""
    if user and not facts["user_paths"]:
        raise BadInput("This environment does not see the user site.", "Leave out --user (or PIP_USER).")
    if user is None and facts["user_paths"] and not facts["virtual"]:
        user = not _writable(facts["paths"]["purelib"])
    paths = facts["user_paths" if user else "paths"]
    system = {"darwin": "macos", "win32": "windows"}.get(facts["platform"], facts["platform"])
    platform = Platform(
        tuple(facts["python"]),
        system,
        {"amd64": "x86_64"}.get(facts["machine"].lower(), facts["machine"]),
        numbers(facts["glibc"])[:2],
        free_threaded=facts["free_threaded"],
        implementation=facts["implementation"],
    )
    environment = Environment(
        platform,
        executable=executable,
        prefix=facts["prefix"],
        layout=Layout(*(os.path.realpath(paths[key]) for key in Layout._fields)),
        virtual=facts["virtual"],
        user=bool(user),
        managed_by=None if facts["virtual"] else _managed_by(facts["paths"]["stdlib"]),
        stdlib=facts["paths"]["stdlib"],
    )
    return _with_contents(environment, [os.path.realpath(entry) for entry in facts["path"]])


def ask(executable: str) -> Any:
    """What an interpreter says of itself, for `survey`."""
    done = process.run([executable, "-B", process.probe_path("interpreter")], timeout=60)
    try:
        return json.loads(done.out.rpartition("jaxfix-probe ")[2].partition("\n")[0])
    except ValueError:
        detail = one_line(done.err.strip().rpartition("\n")[2]) or f"it {done.ending}"
        raise BadInput(
            f"{executable} is not a working Python 3.7 or later: {detail}.", "Name another with --python PATH."
        ) from None


def _writable(folder: str) -> bool:
    while not os.path.exists(folder) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return os.access(folder, os.W_OK)


def _managed_by(stdlib: str) -> str | None:
    marker = os.path.join(stdlib, "EXTERNALLY-MANAGED")
    if not os.path.isfile(marker):
        return None
    return one_line(read_or_empty(marker).partition("Error=")[2].partition("\n\n")[0])[:300]


def _with_contents(environment: Environment, path: list[str]) -> Environment:
    sites = environment.layout.sites
    if not set(sites) & set(path):
        # A user site that does not exist yet will come before the system's packages.
        at = next((i for i, entry in enumerate(path) if entry.endswith("-packages")), len(path))
        path = path[:at] + list(sites) + path[at:]
    conda = {entry.rsplit("-", 2)[0] for entry in list_folder(os.path.join(environment.prefix, "conda-meta"))}
    found: dict[str, Dist] = {}
    shadows, duplicates = [], []
    outsiders: set[str] = set()
    ahead = True
    for folder in dict.fromkeys(path):
        own = folder in sites
        ahead = ahead and not own
        if ahead:
            shadows += [os.path.join(folder, name) for name in _JAX_FOLDERS if _is_package(folder, name)]
        for dist in dists.in_folder(folder):
            outsiders |= {dist.name} if ahead else set()
            first = found.get(dist.name)
            if ahead and names.is_jax(dist.name):
                continue
            if first is None or (own and first.inherited):
                found[dist.name] = dist._replace(inherited=not own, conda=own and _conda_owns(dist, conda))
                if first and names.in_stack(dist.name) and first.version != dist.version:
                    shadows.append(first.info)
            elif own and names.in_stack(dist.name):
                duplicates.append(dist)
    return environment._replace(
        dists=dists.with_damage(found),
        shadows=tuple(shadows),
        outsiders=frozenset(outsiders),
        duplicates=tuple(duplicates),
        leftovers=tuple(leftover for site in sites for leftover in _leftovers(site)),
    )


def _is_package(folder: str, name: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, *parts)) for parts in ((name, "__init__.py"), (f"{name}.py",)))


def _conda_owns(dist: Dist, conda: set[str]) -> bool:
    if not conda or not names.in_stack(dist.name):
        return False
    # conda's plugin packages come inside its jaxlib, and are marked as pip's.
    if names.is_jax(dist.name):
        return ("jax" if dist.name == "jax" else "jaxlib") in conda
    installer = read_or_empty(os.path.join(dist.info, "INSTALLER")).strip()
    return installer == "conda" or (installer not in ("pip", "uv") and dist.name in map(names.normalise, conda))


def _leftovers(site: str) -> list[str]:
    folders = (site, os.path.join(site, "jax_plugins"), os.path.join(site, "nvidia"))
    return [os.path.join(folder, name) for folder in folders for name in list_folder(folder) if name.startswith("~")]
