"""Let pip uninstall, then put back the files that the survivors shared with what went."""

from __future__ import annotations

import subprocess
from typing import Sequence

from jaxfix.base.text import listed
from jaxfix.environment import dists, survey
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import JaxfixError
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip.runner import Pip
from jaxfix.pip.with_pip import PipInstaller
from jaxfix.transaction import repair
from jaxfix.workflows import access, applying
from jaxfix.workflows.changeset import ChangeSet
from jaxfix.workflows.task import Services, Task


def uninstall(task: Task, pip_words: Sequence[str], services: Services) -> int:
    """pip's exit status. It runs on the user's own terminal, since it asks for confirmation."""
    with access.exclusive(task, services) as task:
        before = task.environment
        nvidia_files = [
            path for dist in before.dists.values() if names.is_nvidia(dist.name) for path in dists.paths(dist)
        ]
        program = Pip(before, task.options, services.scratch, services.progress).program()
        status = subprocess.call([*program.command, *pip_words])
        after = survey.reread(before)
        repair.remake_shared_files(after.layout, nvidia_files)
        hurt = _twins_of_the_removed(before, after)
        if hurt:
            _reinstall(hurt, Pip(after, task.options, services.scratch, services.progress))
    return status


def _twins_of_the_removed(before: Environment, after: Environment) -> list[Dist]:
    gone = set(before.dists) - set(after.dists)
    return [
        dist for dist in before.dists.values() if dist.name not in gone and gone.intersection(dist.shares_files_with)
    ]


def _reinstall(hurt: Sequence[Dist], pip: Pip) -> None:
    pip.progress.step(f"Reinstalling {listed(map(str, hurt))}, whose files went too")
    changes, installer = ChangeSet(tuple(PinnedPackage(dist.name, dist.version) for dist in hurt)), PipInstaller(pip)
    try:
        # The cache may hold the wheels of an install that failed, and they must stay there for its rerun.
        wheelhouse = applying.fetch(changes, installer, pip, use_cache=False)
        with applying.applied(changes, wheelhouse, installer, pip) as transaction:
            transaction.commit()
    except JaxfixError as error:
        pins = " ".join(f"{dist.name}=={dist.version}" for dist in hurt)
        remedy = f"The uninstall is done, but left files missing. Run `pip install --force-reinstall --no-deps {pins}`."
        raise JaxfixError(error.cause, error.message, remedy) from None
