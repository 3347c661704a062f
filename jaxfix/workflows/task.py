"""What the planning workflows start from."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.model.declaration import Declaration
from jaxfix.model.environment import Environment
from jaxfix.model.machine import Machine
from jaxfix.model.options import InstallerName, PipOptions
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Release
from jaxfix.model.request import Request
from jaxfix.system.scratch import Scratch


class Task(NamedTuple):
    """A request, and the environment and machines to plan it for."""

    request: Request
    options: PipOptions
    machines: tuple[Machine, ...]
    environment: Environment  # the real one, in which pip runs
    imagined: Environment | None = None  # the empty one to plan for in its place
    machines_from_files: bool = False
    fetching: bool = False  # wheels will really be wanted
    always_jax: bool = False  # plan for jax even if the request does not lead to it
    installer: InstallerName | None = None  # None: pip, or uv where the environment has no pip
    declaration: Declaration | None = None  # for an install to keep with the environment
    known_places: dict[str, Release | None] | None = None  # what its paths and URLs hold, shared with other tasks
    may_compile: bool = True  # False where its Python was chosen for having the wheels
    is_new: bool = False  # this command made the environment, and takes it away if it fails
    was_restored: bool = False  # an install that had been killed was taken back first

    @property
    def destination(self) -> Environment:
        return self.imagined or self.environment


class Services(NamedTuple):
    """What a workflow needs beside its records: a place for temporary files, and somebody to report to."""

    scratch: Scratch
    progress: Progress
