"""Every other pip command, handed to the target's pip."""

from __future__ import annotations

import os
import subprocess

from jaxfix.cli import inputs
from jaxfix.cli.invocation import Invocation
from jaxfix.pip.runner import Pip
from jaxfix.request.options import pip_options_of, request_of
from jaxfix.system import calls
from jaxfix.workflows.task import Task


def main(invocation: Invocation) -> int:
    if invocation.arguments.command == "uninstall":
        return _uninstall(invocation)
    reading = inputs.without_requirements(invocation)
    pip = Pip(reading.environment, pip_options_of(reading.settings), invocation.scratch, invocation.console)
    command = [*pip.program().command, *invocation.arguments.pip_words]
    if invocation.scratch.in_use:  # it holds a borrowed pip, and must be removed afterwards
        return subprocess.call(command)
    calls.become(command, os.environ)


def _uninstall(invocation: Invocation) -> int:
    from jaxfix.cli.kernel_notice import KernelWatch
    from jaxfix.workflows.uninstall import uninstall  # the other commands should start at once

    reading = inputs.with_requirements(invocation)
    task = Task(request_of(reading.settings), pip_options_of(reading.settings), (), reading.environment)
    watch = KernelWatch(invocation, reading.environment)
    status = uninstall(task, invocation.arguments.pip_words, inputs.services(invocation))
    watch.tell()
    return status
