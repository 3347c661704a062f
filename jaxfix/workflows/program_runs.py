"""Run the user's program in the environment, once for each set of versions."""

from __future__ import annotations

import os
import re
from typing import Sequence

from jaxfix.base.text import command_line
from jaxfix.libraries.drift import DriftFinder
from jaxfix.model.environment import Environment
from jaxfix.model.options import InstallOptions
from jaxfix.model.plan import Plan
from jaxfix.model.program import Outcome, Run
from jaxfix.model.progress import Progress
from jaxfix.system import process, supervised
from jaxfix.system.files import read_or_empty, which

_FOR_A_WHOLE_TRACEBACK = {"PYTHONUNBUFFERED": "1", "JAX_TRACEBACK_FILTERING": "off", "HYDRA_FULL_ERROR": "1"}


class ProgramRunner:
    """Runs the command of --prove, and judges its failures."""

    def __init__(self, options: InstallOptions, progress: Progress) -> None:
        self._command, self._seconds, self._progress = options.program, options.seconds, progress
        self._runs: dict[frozenset[tuple[str, str]], Run] = {}

    def run(self, plan: Plan, environment: Environment) -> Run:
        key = frozenset(plan.versions.items())
        if key not in self._runs:
            self._runs[key] = self._run(environment)
        return self._runs[key]

    def settle_on(self, plan: Plan, run: Run) -> None:
        """The search may have found that a failure is the program's own after all."""
        self._runs[frozenset(plan.versions.items())] = run

    def _run(self, environment: Environment) -> Run:
        variables = _variables(environment)
        program = _program_in(self._command[0], environment, variables["PATH"])
        if program is None:
            return Run(Outcome.FAILED, f"could not start, since this environment has no {self._command[0]}")
        self._progress.step(f"Running {command_line(*self._command)}")
        try:
            done = supervised.run([program, *self._command[1:]], variables, self._seconds, self._tick)
        except OSError as error:
            return Run(Outcome.FAILED, f"could not start ({error.strerror})")
        if done.code is None:
            return Run(Outcome.STARTED, f"was still running after {self._seconds:g} s", done.out)
        if done.code == 0:
            return Run(Outcome.FINISHED, done.ending, done.out)
        drift = DriftFinder(environment).find(done.out) if done.code > 0 else None
        return Run(Outcome.FAILED, done.ending, done.out, drift)

    def _tick(self) -> None:
        self._progress.working("Running the program")


def _variables(environment: Environment) -> dict[str, str]:
    """As if the environment were active."""
    folders = [environment.layout.scripts, os.path.dirname(environment.executable), *os.get_exec_path()]
    variables = process.environment(
        PATH=os.pathsep.join(dict.fromkeys(folders)),
        VIRTUAL_ENV=environment.prefix if environment.virtual else None,
        PYTHONDONTWRITEBYTECODE="1",  # the packages may yet be put back
        PYTEST_ADDOPTS=f"{os.environ.get('PYTEST_ADDOPTS', '')} --tb=native",
        **_FOR_A_WHOLE_TRACEBACK,
    )
    if environment.destination:
        variables["PYTHONPATH"] = _joined([*environment.layout.sites, variables.get("PYTHONPATH", "")])
    return variables


def _joined(folders: Sequence[str]) -> str:
    return os.pathsep.join(filter(None, folders))


def _program_in(word: str, environment: Environment, path: str) -> str | None:
    """Another environment's pytest would prove nothing of this one. A program such as make may be anywhere."""
    if word in ("python", "python3"):
        return environment.executable
    if os.path.dirname(word):
        return word
    own = which(word, _joined([environment.layout.scripts]))
    found = own or which(word, path)
    if own or not found:
        return own
    start = read_or_empty(found, "latin-1")[:200].partition("\n")[0]
    is_of_another_python = re.match(r"#!(?!\S*/env python3?\s*$).*python", start) or "shims" in found.split(os.sep)
    return None if is_of_another_python or re.fullmatch(r"python[\d.]*", word) else found
