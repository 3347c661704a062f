"""What every command is handed."""

from __future__ import annotations

import os
from typing import Mapping, NamedTuple

from jaxfix.cli.arguments import CHANGING, Arguments
from jaxfix.cli.console import Console
from jaxfix.environment import kernel
from jaxfix.model.machine import Machine
from jaxfix.request.settings import Settings
from jaxfix.system.scratch import Scratch
from jaxfix.workflows.inspection import Inspection

_PLANNING_COMMANDS = ("plan", "requirements", "download")


class Invocation(NamedTuple):
    """One run of one command."""

    arguments: Arguments
    inspection: Inspection
    console: Console
    scratch: Scratch

    def host(self) -> Machine:
        """This machine, with a word if looking at it takes long."""
        return self.inspection.host(self.console)

    def at(self, environment: str) -> Invocation:
        """The same command, for an environment that has just been made."""
        return self._replace(inspection=self.inspection.of(os.path.abspath(environment)))

    def with_options(self, values: Mapping[str, list[str]]) -> Invocation:
        return self._replace(arguments=self.arguments._replace(given=self.arguments.given.replacing(values)))


def start(arguments: Arguments, console: Console, scratch: Scratch) -> Invocation:
    console.as_json = "json" in arguments.given
    console.is_in_a_cell = kernel.caller() is kernel.Caller.CELL
    set_tone(console, arguments.given)
    return Invocation(arguments, _inspection(arguments), console, scratch)


def set_tone(console: Console, settings: Settings) -> None:
    console.verbosity = len(settings.every("verbose")) - len(settings.every("quiet"))
    console.colour = "no-color" not in settings
    console.bar = settings.one("progress-bar") != "off"


def _inspection(arguments: Arguments) -> Inspection:
    given, command = arguments.given, arguments.command
    venv = given.one("venv")
    folder = venv and os.path.abspath(os.path.expanduser(venv))  # a bare name would be looked for on PATH
    inspection = Inspection(folder or given.one("python") or os.environ.get("PIP_PYTHON"))
    if command in (*CHANGING, "detect"):
        inspection.start(with_host=True)
    elif command in _PLANNING_COMMANDS:
        inspection.start(with_host="machine" not in given)
    return inspection
