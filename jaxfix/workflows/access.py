"""Get the sole right to change an environment."""

from __future__ import annotations

import contextlib
from typing import Iterator
from urllib.parse import urlsplit

from jaxfix.base import logins
from jaxfix.environment import history, pythons, survey
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.options import Sources
from jaxfix.rules.causes import Cause
from jaxfix.system.texts import NO_FILES, Texts
from jaxfix.transaction import journal, lock, recovery, rollback
from jaxfix.workflows.task import Services, Task


@contextlib.contextmanager
def exclusive(task: Task, services: Services, files: Texts = NO_FILES) -> Iterator[Task]:
    """Lock the environment and undo any install that was killed. The block gets the task with a fresh survey.

    Whatever the block has changed by its end is recorded for `jaxfix undo`. `files` are the earlier texts of a
    project's files that change with it.
    """
    environment, site = task.environment, task.environment.layout.purelib
    _check_that_it_may_be_changed(task)
    if environment.virtual and not task.is_new:
        pythons.refuse_one_on_trial(environment.prefix)
    with lock.held(site, services.progress):
        if journal.pending(site) and Cause.INTERRUPTED_INSTALL not in task.request.allow:
            recovery.refuse_if_superseded(survey.reread(environment))
        was_cut_off = journal.pending(site)
        rollback.recover(site, services.progress)
        task = task._replace(environment=survey.reread_if_changed(environment), was_restored=was_cut_off)
        before = history.state_of(task.environment, files)
        try:
            yield task
        finally:
            _record_the_change(before, task, services)


def _record_the_change(before: history.State, task: Task, services: Services) -> None:
    after, site = survey.reread_if_changed(task.environment), task.environment.layout.purelib
    if after is task.environment or journal.pending(site):
        return
    try:
        history.note(before, after, hosts_of(task.options.sources))
    except OSError as error:
        services.progress.note(f"This change could not be recorded ({error}), so `jaxfix undo` will not know of it.")


def hosts_of(sources: Sources) -> list[str]:
    """Those of the indexes that were named. The rest of an address may hold a token."""
    urls = (sources.index_url or "", *sources.extra_index_urls, *(source.url for source in sources.routes.sources))
    return sorted(set(filter(None, (urlsplit(logins.removed(url)).hostname for url in urls))))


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
