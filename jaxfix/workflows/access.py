"""Get the sole right to change an environment."""

from __future__ import annotations

import contextlib
from typing import Iterator

from jaxfix.environment import pythons, survey
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.rules.causes import Cause
from jaxfix.transaction import journal, lock, recovery, rollback
from jaxfix.workflows.task import Services, Task


@contextlib.contextmanager
def exclusive(task: Task, services: Services) -> Iterator[Task]:
    """Lock the environment and undo any install that was killed. The block gets the task with a fresh survey."""
    environment, site = task.environment, task.environment.layout.purelib
    _check_that_it_may_be_changed(task)
    if environment.virtual and not task.is_new:
        pythons.refuse_one_on_trial(environment.prefix)
    with lock.held(site, services.progress):
        if journal.pending(site) and Cause.INTERRUPTED_INSTALL not in task.request.allow:
            recovery.refuse_if_superseded(survey.reread(environment))
        rollback.recover(site, services.progress)
        yield task._replace(environment=survey.reread_if_changed(environment))


def require_a_site(environment: Environment) -> None:
    if environment.destination.target:
        raise BadInput(
            "--persist cannot work with --target, since Python runs no .pth file of a folder on PYTHONPATH.",
            "Use --prefix, or start programs with `jaxfix run --target DIR -- COMMAND`.",
        )


def _check_that_it_may_be_changed(task: Task) -> None:
    environment = task.environment
    if task.request.persist:
        require_a_site(environment)
    if environment.destination.root and any(entry.editable for entry in task.request.entries):
        # For a plain setup.py, pip ignores --root and changes the interpreter's own environment.
        raise BadInput("An editable cannot be installed under --root.", "Leave out -e.")
    if task.options.require_virtualenv and not environment.virtual:
        raise BadInput(
            "pip is set to require a virtual environment, and this is none.", "Activate one, or use --python."
        )
    if environment.managed_by is not None and not task.options.break_system_packages:
        raise BadInput(
            f"{environment.executable} is managed by the system (PEP 668). {environment.managed_by}".strip(),
            "Make an environment with `python3 -m venv .venv`, then add --python .venv. "
            "--break-system-packages overrides this, as it does with pip.",
            Cause.EXTERNALLY_MANAGED,
        )
