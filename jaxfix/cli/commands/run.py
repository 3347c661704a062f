"""`jaxfix run`: start a command with the library and ptxas paths put right, for that process alone."""

from __future__ import annotations

import os
import shlex
import sys

from jaxfix.cli.commands.verify import installation_of
from jaxfix.cli.invocation import Invocation
from jaxfix.model.errors import BadInput
from jaxfix.system import calls, process
from jaxfix.verify import paths


def main(invocation: Invocation) -> int:
    command, console = invocation.arguments.words, invocation.console
    console.stdout_taken = True
    if bool(command) == ("print" in invocation.arguments.given):
        raise BadInput("`jaxfix run` takes a command, or --print.", "For example: jaxfix run -- python train.py")
    installation = installation_of(invocation)
    if not installation.build:
        console.warn("This environment has no CUDA build of JAX, so there is nothing to put right.")
    changes = paths.corrections(installation, os.environ)
    if command:
        try:
            calls.become(command, process.environment(**changes))
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise BadInput(f"Cannot run {command[0]!r}: {reason}.", "Check its name and PATH.") from None
    if console.as_json:
        console.document({"variables": changes})
    else:
        script = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in changes.items())
        console.raw(script, sys.getfilesystemencoding())
    return 0
