"""Have uv lock and sync a project. It goes by its own settings, as it will when the user runs it."""

from __future__ import annotations

import os
from typing import Mapping, Sequence

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.options import InstallerName, Sources
from jaxfix.model.progress import Progress
from jaxfix.pip import uv_settings
from jaxfix.pip.failures import Operation, ToolFailed
from jaxfix.pip.programs import find_uv
from jaxfix.system import process
from jaxfix.system.files import read_whole
from jaxfix.system.scratch import Scratch

_NOT_INHERITED = ("VIRTUAL_ENV", "UV_FROZEN", "UV_LOCKED", "UV_NO_SYNC")


class Uv:
    """uv as a child process, for the project in one folder."""

    def __init__(self, folder: str, scratch: Scratch, progress: Progress) -> None:
        program = find_uv()
        if program is None:
            raise BadInput("`jaxfix add` needs uv, and there is none on PATH.", "Install uv, or use `jaxfix install`.")
        self._program, self._folder, self._scratch, self._progress = program, folder, scratch, progress

    def make_environment(self, path: str) -> None:
        """With the Python that the project asks for."""
        self._run(Operation.MAKE, path, ["venv", "--allow-existing", path])

    def lock(self, environment: Environment, moving: Sequence[str] = ()) -> None:
        """`moving` has a requirement for each package that is not to keep its locked version."""
        steering = (f"--upgrade-package={line}" for line in moving)
        self._run(Operation.LOCK, "the project", ["lock", "--python", environment.executable, *steering])

    def locked(self, environment: Environment, everything: bool = False) -> dict[str, str]:
        """What a sync would install here, or one of every extra, group and member. Folders and URLs are left out."""
        path = os.path.join(self._scratch.new_folder(), "requirements.txt")
        words = ["export", "--frozen", "--quiet", "--no-hashes", "--no-annotate", "--output-file", path]
        if everything:
            words += ["--all-extras", "--all-groups", "--all-packages"]
        self._run(Operation.READ, "uv.lock", words)
        pins = names.active(read_whole(path).splitlines(), environment.platform.markers())
        return {names.normalise(pin.name): clause.version for pin in pins for clause in pin.specifier}

    def stage(self, environment: Environment) -> tuple[str, list[Dist]]:
        """Sync a spare environment, with links. That fills uv's cache, and lists the files of the real sync."""
        prefix = os.path.join(os.path.realpath(self._scratch.new_folder_for_links()), "environment")
        words = ["sync", "--frozen", "--python", environment.executable]
        words += ["--link-mode", "hardlink" if os.name == "nt" else "symlink"]
        self._run(Operation.FETCH, "or build the locked packages", words, UV_PROJECT_ENVIRONMENT=prefix)
        site = os.path.relpath(environment.layout.purelib, os.path.realpath(environment.prefix))
        return prefix, list(dists.in_folder(os.path.join(prefix, site)))

    def sync(self, environment: Environment) -> None:
        """As with `uv add`, other packages stay."""
        words = ["sync", "--frozen", "--inexact", "--python", environment.executable]
        self._run(Operation.INSTALL, "the locked packages", words, UV_PROJECT_ENVIRONMENT=environment.prefix)

    def _run(self, operation: Operation, what: str, words: Sequence[str], **more: str) -> None:
        cache: Mapping[str, str] = uv_settings.cache(Sources(), self._scratch)
        variables = process.environment(**{**dict.fromkeys(_NOT_INHERITED), **cache, **more})
        command = [self._program, *words, "--project", self._folder, "--color", "never"]
        done = process.run(command, env=variables, on_line=self._hear)
        if done.code != 0:
            raise ToolFailed(InstallerName.UV, operation, what, done)

    def _hear(self, line: str) -> None:
        self._progress.detail(line)
        self._progress.working(line.strip())
