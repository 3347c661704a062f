"""Whose an environment is: a tool's private one, the active one, or that of a project which another tool manages."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.system.files import read_or_empty, upwards


class Manager(StrEnum):
    """A tool that puts a project's environment back to its lock."""

    UV = "uv"
    POETRY = "poetry"
    PDM = "pdm"
    PIXI = "pixi"


class Project(NamedTuple):
    """A folder with a pyproject.toml or a pixi.toml, and the tool that manages it."""

    folder: str
    manager: Manager

    @property
    def manifest(self) -> str:
        own = os.path.join(self.folder, "pixi.toml")
        return (
            own if self.manager is Manager.PIXI and os.path.isfile(own) else os.path.join(self.folder, "pyproject.toml")
        )


def is_a_tools(prefix: str) -> bool:
    """Whether pipx or uv made it to run a program from, and not for the user's work."""
    if any(os.path.exists(os.path.join(prefix, mark)) for mark in ("pipx_metadata.json", "uv-receipt.toml")):
        return True
    return bool(re.search(r"[/\\](archive|environments|builds)-v\d+[/\\]", os.path.realpath(prefix)))  # uv's cache


def extended_by(prefix: str) -> str | None:
    """The environment over which `uv run --with` has laid this one."""
    below = _setting(prefix, "extends-environment")
    return below if below and _setting(below, "home") and not is_a_tools(below) else None


def _setting(prefix: str, name: str) -> str | None:
    found = re.search(rf"(?m)^{name} *= *(.*\S)", read_or_empty(os.path.join(prefix, "pyvenv.cfg")))
    return found[1] if found else None


def other_active_environment(prefix: str) -> str | None:
    actives = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    active = next((each for each in actives if not is_a_tools(each)), None)
    if not active or os.path.realpath(active) == os.path.realpath(prefix):
        return None
    return active


def environment_in_use(own: str) -> str | None:
    """For a jaxfix in a tool's environment. As with uv, conda's base comes last, since it is active unasked."""
    active = other_active_environment(own)
    is_base = active == os.environ.get("CONDA_PREFIX") and os.environ.get("CONDA_DEFAULT_ENV") == "base"
    nearest = next((path for path in map(environment_of, upwards(os.getcwd())) if _setting(path, "home")), None)
    return extended_by(own) or (nearest if is_base else active) or nearest or active


def environment_of(folder: str) -> str:
    """Where uv keeps that of a project."""
    is_a_project = os.path.isfile(os.path.join(folder, "pyproject.toml"))
    return os.path.join(folder, (is_a_project and os.environ.get("UV_PROJECT_ENVIRONMENT")) or ".venv")


def manager_of(folder: str) -> Manager | None:
    """Going by its lock, or else by its settings."""
    text = read_or_empty(os.path.join(folder, "pyproject.toml"))
    locked = (each for each in Manager if os.path.isfile(os.path.join(folder, f"{each}.lock")))
    tables = {Manager.UV: r"uv\b", Manager.POETRY: r"poetry\b", Manager.PDM: r"pdm\]", Manager.PIXI: r"pixi\b"}
    set_up = (each for each in Manager if re.search(rf"(?m)^\s*\[+tool\.{tables[each]}", text))
    by_manifest = Manager.PIXI if os.path.isfile(os.path.join(folder, "pixi.toml")) else None
    return next(locked, None) or by_manifest or next(set_up, None)


def project_of(prefix: str) -> Project | None:
    """The project whose tool would undo an install in this environment."""
    real = os.path.realpath(prefix)
    of_pixi = re.fullmatch(r"(.*)[/\\]\.pixi[/\\]envs[/\\][^/\\]+", real)
    if of_pixi:
        return Project(of_pixi[1], Manager.PIXI)
    kept_apart = re.search(r"[/\\](?:py(poetry)[/\\](?:Cache[/\\])?virtualenvs|(pdm)[/\\]venvs)[/\\]", real)
    for folder in (os.path.dirname(os.path.abspath(prefix)), *upwards(os.getcwd())):
        is_its_own = os.path.realpath(environment_of(folder)) == real
        manager = manager_of(folder) if is_its_own or kept_apart else None
        if is_its_own and not manager and _setting(prefix, "uv"):
            manager = Manager.UV if "[project]" in read_or_empty(os.path.join(folder, "pyproject.toml")) else None
        if manager and manager is not Manager.PIXI and (is_its_own or (kept_apart and manager in kept_apart.groups())):
            return Project(folder, manager)
    return None
