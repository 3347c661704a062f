"""`jaxfix run`: put the library and ptxas paths right, for one command or for a whole environment."""

from __future__ import annotations

import os
import shlex
import sys

from jaxfix.backends.cuda import paths
from jaxfix.base.text import numbers
from jaxfix.cli import inputs
from jaxfix.cli.commands.verify import installation_of
from jaxfix.cli.invocation import Invocation
from jaxfix.environment import persisted
from jaxfix.model.errors import BadInput
from jaxfix.rules import builds
from jaxfix.system import calls, process
from jaxfix.workflows import persisting


def main(invocation: Invocation) -> int:
    arguments = invocation.arguments
    invocation.console.stdout_taken = True
    # JAXFIX_PERSIST is meant for installs, and must not get in the way of a command.
    jobs = [
        bool(arguments.words),
        "print" in arguments.given,
        "persist" in arguments.typed,
        "forget" in arguments.typed,
    ]
    if sum(jobs) != 1:
        raise BadInput(
            "`jaxfix run` takes a command, or one of --print, --persist and --forget.",
            "For example: jaxfix run -- python train.py",
        )
    changes_files = "persist" in arguments.typed or "forget" in arguments.typed
    for name in ("dry-run", "python-version"):
        if changes_files and name in arguments.given:
            raise BadInput(f"--persist and --forget cannot take --{name}.", "`jaxfix run --print` changes nothing.")
    if "persist" in arguments.typed:
        _persist(invocation)
    elif "forget" in arguments.typed:
        _forget(invocation)
    else:
        _run(invocation)
    return 0


def _run(invocation: Invocation) -> None:
    command, console = invocation.arguments.words, invocation.console
    installation = installation_of(invocation, with_the_last_target=False)
    if not installation.build:
        console.warn("This environment has no CUDA build of JAX, so there is nothing to put right.")
    changes = paths.corrections(installation, os.environ)
    if installation.environment.destination:
        folders = [*installation.environment.layout.sites, os.environ.get("PYTHONPATH")]
        changes = {**changes, "PYTHONPATH": os.pathsep.join(filter(None, folders))}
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


def _persist(invocation: Invocation) -> None:
    installation, console = installation_of(invocation, with_the_last_target=False), invocation.console
    persisting.persist(installation, console, "break-system-packages" in invocation.arguments.given)
    console.output_is_incidental = True
    environment = installation.environment
    console.say(
        f"Every program of {environment.location} now gets the corrections when it imports jax. "
        "Restart any notebook that is running. `jaxfix verify` tests this, and `jaxfix run --forget` undoes it."
    )
    build = installation.build
    if not build:
        console.warn("This environment has no CUDA build of JAX, so there is nothing to put right until it has.")
    elif not environment.has_pip_libraries(build.major) and not paths.toolkit_in_use(installation):
        console.warn(f"No CUDA {build.major} was found. Load its module or set CUDA_HOME, and run this again.")
    if "LD_PRELOAD" in paths.corrections(installation, os.environ):
        console.warn("LD_PRELOAD loads a CUDA library before Python starts. Only `jaxfix run -- COMMAND` undoes that.")
    console.document({"persisted": True, "files": persisted.paths(environment.layout.purelib)})


def _forget(invocation: Invocation) -> None:
    environment, console = inputs.without_requirements(invocation).environment, invocation.console
    was_there = persisting.forget(environment)
    console.output_is_incidental = True
    if was_there:
        console.say(f"The programs of {environment.location} no longer get the corrections.")
    else:
        console.say(f"Nothing was persisted in {environment.location}.")
    jaxlib = environment.dists.get("jaxlib")
    is_too_old = jaxlib and numbers(jaxlib.version) < builds.FIRST_WITH_PIP_LIBRARIES
    if was_there and is_too_old and environment.has_pip_libraries(11):
        console.warn(f"{jaxlib} now finds pip's CUDA libraries only under `jaxfix run -- COMMAND`.")
    console.document({"persisted": False, "files": []})
