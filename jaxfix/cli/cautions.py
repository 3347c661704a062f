"""What to say before an install, or its plan, that may not be the one the user has in mind."""

from __future__ import annotations

import os
import sys

from jaxfix.base.text import command_line, listed
from jaxfix.cli.inputs import Reading
from jaxfix.cli.invocation import Invocation
from jaxfix.environment import owners
from jaxfix.environment.owners import Manager
from jaxfix.request.table import LISTS
from jaxfix.system.files import read_or_empty

# In the order in which to suggest them: a lock says more than the file that it was made from.
_PROJECT_FILES = (
    *("pylock.toml", "uv.lock", "poetry.lock", "requirements.txt"),
    *("environment.yml", "environment.yaml", "pyproject.toml"),
)
_UNDONE = {
    Manager.UV: "`uv run` and `uv sync` will undo a change to it. `jaxfix add` makes one that lasts.",
    Manager.POETRY: "`poetry install`, `poetry add` and `poetry sync` will undo a change to it.",
    Manager.PDM: "`pdm install`, `pdm add` and `pdm sync` will undo a change to it.",
    Manager.PIXI: "`pixi install` and `pixi add` will undo a change to it, and so may `pixi run`.",
}


def give(invocation: Invocation, reading: Reading) -> None:
    console, prefix = invocation.console, reading.environment.prefix
    has_requirements = any(not entry.constraint for entry in reading.entries)
    if not (has_requirements or any(name in reading.settings for name in LISTS)):
        _mention_project_files(invocation)
    if "python-version" in reading.settings or reading.environment.destination:
        return
    active = owners.other_active_environment(prefix)
    if active and not invocation.inspection.python_was_named and not owners.is_a_tools(sys.prefix):
        console.note(
            f"{active} is active, but jaxfix works on its own environment, {prefix}. "
            f"For the active one, add `{command_line('--python', active)}`."
        )
    project = owners.project_of(prefix)
    if project:
        console.note(f"This environment belongs to the project in {project.folder}. {_UNDONE[project.manager]}")


def _mention_project_files(invocation: Invocation) -> None:
    found = list(filter(os.path.isfile, _PROJECT_FILES))
    is_our_own_clone = 'name = "jaxfix"' in read_or_empty("pyproject.toml")
    if found and not is_our_own_clone:
        invocation.console.say(
            f"This folder has {listed(found)}, but no requirement was given, so only JAX is planned. "
            f"For the project, add `-r {found[0]} --code .`"
        )
