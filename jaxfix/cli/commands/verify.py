"""`jaxfix verify`: the smoke test alone."""

from __future__ import annotations

from jaxfix.cli import inputs, results, targets
from jaxfix.cli.invocation import Invocation
from jaxfix.model.errors import EXIT_FAULT
from jaxfix.model.installation import Installation
from jaxfix.request.options import request_of
from jaxfix.workflows import examine


def main(invocation: Invocation) -> int:
    arguments, console = invocation.arguments, invocation.console
    arguments.take_no_words()
    installation = installation_of(invocation)
    result = examine.verify(installation, "require-gpu" in arguments.given, console)
    result = results.presentable(result, arguments.typed)
    results.show_verification(console, result)
    if result.passed and any(map(installation.leaves_idle, installation.host.accelerators)):
        console.warn(
            "This machine has a GPU or a TPU, and this JAX cannot use it. `jaxfix install` would, or says why."
        )
    console.document({**results.verification_json(result), **results.error_json(result.findings)})
    if result.passed:
        return 0
    return EXIT_FAULT


def installation_of(invocation: Invocation, with_the_last_target: bool = True) -> Installation:
    """The installation that `verify`, `doctor` and `run` work on."""
    invocation.inspection.start(with_host=True)
    environment = inputs.without_requirements(invocation).environment
    declared = targets.of_command(invocation)
    if with_the_last_target and not declared:
        declared = targets.in_force(invocation, environment) or declared
    request = request_of(invocation.arguments.given.replacing(declared.options))
    request = request._replace(allow=request.allow | declared.allow)
    installation = examine.installation_of(environment, invocation.host(), declared.machines, request)
    if declared.is_earlier:  # this may be that very machine, so a GPU that is broken or out of reach is still reported
        return installation._replace(gpu_declared=False)
    return installation
