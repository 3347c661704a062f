"""`jaxfix refresh`: update the cached wheel index now."""

from __future__ import annotations

from jaxfix.cli import inputs
from jaxfix.cli.invocation import Invocation
from jaxfix.pip.runner import Pip
from jaxfix.request.options import pip_options_of, request_of
from jaxfix.workflows.refresh import refresh


def main(invocation: Invocation) -> int:
    invocation.arguments.take_no_words()
    console = invocation.console
    environment, settings, *_ = inputs.with_requirements(invocation)
    request_of(settings)  # it has no use for a target, but a mistyped one is an error here as everywhere
    found = refresh(Pip(environment, pip_options_of(settings), invocation.scratch, console))
    console.say(
        f"{found.releases} releases of {found.projects} projects, and {found.legacy_builds} +cuda builds. "
        f"The newest jax is {found.newest_jax}."
    )
    console.document(
        {
            "releases": found.releases,
            "legacy_builds": found.legacy_builds,
            "newest_jax": found.newest_jax,
            "warnings": console.notes,
        }
    )
    return 0
