"""Run pip for the target environment, with the user's settings."""

from __future__ import annotations

import os
import threading
from typing import Callable, Mapping, Sequence

from jaxfix.base.text import Numbers, dotted
from jaxfix.model.environment import Environment
from jaxfix.model.options import InstallerName, PipOptions
from jaxfix.model.progress import Progress
from jaxfix.model.request import Entry, Request
from jaxfix.pip import programs
from jaxfix.pip.arguments import for_entries
from jaxfix.pip.failures import Operation, ToolFailed
from jaxfix.pip.programs import PipProgram
from jaxfix.rules.imports import SMALL_AND_WELL_KNOWN
from jaxfix.system import process
from jaxfix.system.files import write_atomically
from jaxfix.system.scratch import Scratch
from jaxfix.system.urls import as_url

Variables = Mapping[str, "str | None"]  # None unsets one
NO_CHANGES: Variables = {}

# jaxfix has acted on these; a pip that read them from its own configuration would act again.
_NEUTRAL: Variables = {
    **dict.fromkeys(("PIP_CONSTRAINT", "PIP_REQUIREMENT"), os.devnull),
    **dict.fromkeys(("PIP_UPGRADE", "PIP_FORCE_REINSTALL", "PIP_IGNORE_INSTALLED", "PIP_NO_DEPS", "PIP_USER"), "0"),
    **dict.fromkeys(("PIP_REQUIRE_HASHES", "PIP_REQUIRE_VIRTUALENV", "PIP_DRY_RUN", "PIP_QUIET", "PIP_VERBOSE"), "0"),
    **dict.fromkeys(("PIP_PYTHON", "PIP_NO_CACHE_DIR", "PIP_EDITABLE", "PIP_ONLY_DEPENDENCIES"), None),
    **dict.fromkeys(("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT"), None),
    "PIP_ONLY_DEPS": "0",
    "PIP_UPLOADED_PRIOR_TO": None,
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "PIP_PROGRESS_BAR": "off",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONIOENCODING": "utf-8",
}
_WANTS_PKG_RESOURCES = "No module named 'pkg_resources'"
_NO_REQUEST = Request()
_NOTHING = " "  # pip skips an empty variable, and would fall back on its configuration


class Pip:
    """pip as a child process, set up for one environment and one set of options."""

    def __init__(
        self,
        environment: Environment,
        options: PipOptions,
        scratch: Scratch,
        progress: Progress,
        request: Request = _NO_REQUEST,
    ) -> None:
        self.request = request  # its lines may say how an sdist is to be checked and built
        self.environment = environment
        self.options = options
        self.scratch = scratch
        self.progress = progress
        self.index_for_builds: Callable[[], str] | None = None  # gives the URL of one that obeys the routes
        self._program: PipProgram | None = None
        self._guard = threading.Lock()

    @property
    def downloads(self) -> str:
        """The folder of the wheels that were fetched while planning."""
        return self.scratch.path("downloads")

    def program(self, oldest: Numbers = ()) -> PipProgram:
        """The pip to run, from now on at least as new as `oldest`. It is looked for only when it is needed."""
        with self._guard:
            if self._program is None or self._program.version < oldest:
                at_hand = programs.at_hand(self.environment.of_interpreter)
                new_enough = (found for found in at_hand if found.version >= oldest)
                self._program = next(new_enough, None) or self._borrow()
            return self._program

    def for_builds(self) -> Variables:
        """For a pip that chooses build tools. One from before 26 ignores the date."""
        variables: dict[str, str | None] = {"PIP_UPLOADED_PRIOR_TO": self.options.uploaded_prior_to}
        if self.index_for_builds is None:
            return variables
        sources, spared = self.options.sources, os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
        if sources.proxy_url:  # as an option, it would hold for the loopback interface too
            variables.update(
                PIP_PROXY=None, PIP_NO_PROXY_ENV=None, http_proxy=sources.proxy_url, https_proxy=sources.proxy_url
            )
            spared = ""
        variables["no_proxy"] = spared if spared == "*" else f"127.0.0.1,{spared}"
        variables.update(PIP_INDEX_URL=self.index_for_builds(), PIP_EXTRA_INDEX_URL=_NOTHING, PIP_FIND_LINKS=_NOTHING)
        return variables

    def _borrow(self) -> PipProgram:
        """Fetch the newest pip that the target can run."""
        folder, python = self.scratch.path("pip"), dotted(self.environment.platform.python[:2])
        arguments = ["download", "--no-deps", "--only-binary=:all:", "--python-version", python, "-d", folder, "pip"]
        done = self._run(programs.own_pip(), arguments, {}, self.progress.detail)
        if done.code != 0:
            raise ToolFailed(InstallerName.PIP, Operation.FETCH, "a pip recent enough for this", done)
        return programs.from_wheel(self.environment.executable, os.path.join(folder, os.listdir(folder)[0]))

    def install_exactly(self, words: Sequence[str], variables: Variables) -> process.Finished:
        """Install what is named and no more, and remove nothing: the transaction has done that."""
        arguments = ["install", "--no-deps", "--ignore-installed", "--no-warn-conflicts", "--no-warn-script-location"]
        if self.environment.user:
            arguments.append("--user")
        if self.options.no_compile:
            arguments.append("--no-compile")
        program, destination = self.program(), self.environment.destination
        if destination:  # a newer pip, taken up since the layout was asked for, may have another
            first = next(programs.at_hand(self.environment.of_interpreter), program)
            program = program if first.version == program.version else first
        if destination.target:  # pip would skip or wipe each folder that is there already, such as nvidia and bin
            destination = destination._replace(target=self.scratch.new_folder())
        done = self._run(program, [*arguments, *destination.flags, *words], variables, self.progress.detail)
        if destination.target and done.code == 0:
            with self._guard:
                _merge(destination.target, self.environment.layout.purelib)
        return done

    def install_as_asked(self, entries: Sequence[Entry]) -> None:
        """A plain `pip install`, with its output shown."""
        words = ["install", *self.options.resolve_flags, *for_entries(entries, self.scratch)]
        if self.environment.user:
            words.append("--user")
        if self.options.no_compile:
            words.append("--no-compile")
        if self.environment.destination:  # or pip would count on the interpreter's packages, and uninstall from them
            words += [*self.environment.destination.flags, "--ignore-installed"]
        if not self.options.warn_conflicts:
            words.append("--no-warn-conflicts")
        done = self.run(words, on_line=self.progress.relay)
        if done.code != 0:
            raise ToolFailed(InstallerName.PIP, Operation.INSTALL, "the requirements", done)

    def move_aside(self) -> None:
        """From now on run a copy of pip, since the install is about to replace the one in use."""
        import shutil  # at the top, it would slow every plan

        program, folder = self.program(), self.scratch.path("pip-copy")
        source = os.path.join(program.location, "pip")
        if os.path.isdir(source) and program.location != folder:
            shutil.copytree(source, os.path.join(folder, "pip"))
            self._program = program._replace(location=folder)

    def run(
        self,
        arguments: Sequence[str],
        variables: Variables = NO_CHANGES,
        on_line: Callable[[str], None] | None = None,
    ) -> process.Finished:
        return self._run(self.program(), arguments, variables, on_line or self.progress.detail)

    def check(
        self, arguments: Sequence[str], operation: Operation, what: str, variables: Variables = NO_CHANGES
    ) -> None:
        """Run pip, and raise if it fails."""
        done = self.run(arguments, variables)
        if done.code != 0:
            raise ToolFailed(InstallerName.PIP, operation, what, done)

    def _run(
        self, program: PipProgram, arguments: Sequence[str], variables: Variables, on_line: Callable[[str], None]
    ) -> process.Finished:
        louder = ["-v" for _ in range(self.options.verbosity - 1)]  # the first -v only shows pip's usual output
        env = process.environment(**{**self._settings(), **variables})
        done = process.run([*program.command, *arguments, *louder], env=env, on_line=on_line)
        if done.code and _WANTS_PKG_RESOURCES in done.out and "PIP_BUILD_CONSTRAINT" not in env:
            return self._run(program, arguments, {**variables, **self._with_pkg_resources()}, on_line)
        return done

    def _with_pkg_resources(self) -> Variables:
        """pip takes the first variable for build tools before version 26.2, and the second from 25.3."""
        setuptools, path = SMALL_AND_WELL_KNOWN["pkg_resources"], os.path.join(self.scratch.new_folder(), "build.txt")
        write_atomically(path, f"{setuptools}\n")
        self.progress.note(
            f"A setup.py imports pkg_resources, so it is built with {setuptools}. "
            "Plain pip needs that line in a file too, given to --build-constraint."
        )
        return dict.fromkeys(("PIP_CONSTRAINT", "PIP_BUILD_CONSTRAINT"), as_url(path))

    def _settings(self) -> Variables:
        """Settings travel as variables: they then hold for every pip command, and no password shows in `ps`."""
        options, sources = self.options, self.options.sources
        settings: dict[str, str | None] = dict(options.configuration)
        if options.isolated:
            settings = {name: None for name in os.environ if name.startswith("PIP_")}
            settings["PIP_CONFIG_FILE"] = os.devnull
        settings.update(_NEUTRAL)
        settings.update(options.variables)
        links = [as_url(link).replace(" ", "%20") for link in sources.find_links]
        settings["PIP_FIND_LINKS"] = " ".join(links) or _NOTHING
        if sources.index_url and not sources.extra_index_urls:
            settings["PIP_EXTRA_INDEX_URL"] = _NOTHING
        if options.timeout:
            settings["PIP_DEFAULT_TIMEOUT"] = options.timeout
        if sources.proxy == "":  # an empty variable would say nothing
            settings["PIP_NO_PROXY_ENV"] = "1"
        if sources.offline:
            settings["PIP_NO_INDEX"] = "1"
        if options.break_system_packages:
            settings["PIP_BREAK_SYSTEM_PACKAGES"] = "1"
        return settings


def _merge(source: str, destination: str) -> None:
    """Move every file of one tree to the same place in another."""
    import shutil

    for folder, _, files in os.walk(source):
        there = os.path.join(destination, os.path.relpath(folder, source))
        os.makedirs(there, exist_ok=True)
        for name in files:
            if os.path.lexists(os.path.join(there, name)):
                os.unlink(os.path.join(there, name))
            shutil.move(os.path.join(folder, name), os.path.join(there, name))
