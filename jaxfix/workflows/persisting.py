"""Make the corrections of `jaxfix run` hold for a whole environment, or stop doing so."""

from __future__ import annotations

from jaxfix.backends.cuda import paths
from jaxfix.environment import persisted
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.installation import Installation
from jaxfix.model.progress import Progress
from jaxfix.rules.causes import Cause
from jaxfix.transaction import lock
from jaxfix.workflows import access


def persist(installation: Installation, progress: Progress, break_system_packages: bool) -> None:
    environment = installation.environment
    access.require_a_site(environment)
    if environment.managed_by is not None and not break_system_packages:
        raise BadInput(
            f"{environment.executable} is managed by the system (PEP 668).",
            "Use a virtual environment, or `jaxfix run -- COMMAND`. --break-system-packages overrides this.",
            Cause.EXTERNALLY_MANAGED,
        )
    with lock.held(environment.layout.purelib, progress):
        write(installation)


def write(installation: Installation) -> Environment:
    """For a caller that holds the environment's lock."""
    persisted.write(installation.environment.layout.purelib, paths.toolkit_in_use(installation))
    return persisted.noted(installation.environment)


def forget(environment: Environment) -> bool:
    """Whether there was anything to forget."""
    return persisted.remove(environment.layout.purelib)
