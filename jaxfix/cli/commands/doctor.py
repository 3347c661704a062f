"""`jaxfix doctor`: what is wrong with this install, or with a pasted error."""

from __future__ import annotations

import errno
import os
import sys
from typing import TYPE_CHECKING, Sequence

from jaxfix.base.text import excerpt
from jaxfix.cli import inputs, results, show
from jaxfix.cli.commands.verify import installation_of
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.doctor import privacy
from jaxfix.environment import kernel
from jaxfix.model.environment import Destination
from jaxfix.model.errors import EXIT_FAULT, BadInput
from jaxfix.model.findings import Finding, finding, first_fault
from jaxfix.model.installation import Installation
from jaxfix.request.options import code_of, pip_options_of
from jaxfix.rules.causes import Cause
from jaxfix.workflows import examine

if TYPE_CHECKING:
    from jaxfix.doctor.log.reading import Log

_NOTHING_KNOWN = (
    "Nothing in this log is known to jaxfix. `jaxfix doctor`, run where it failed, looks at the install itself."
)


def main(invocation: Invocation) -> int:
    given, console = invocation.arguments.given, invocation.console
    invocation.arguments.take_no_words()
    path, stale = given.one("log"), kernel.evidence_that_it_is_stale()
    log = None if path is None else _read_log(path)
    findings: tuple[Finding, ...]
    details: dict[str, object] = {}
    if stale:  # whatever has failed there may have failed for that alone, but a file may be from anywhere
        findings = (finding(Cause.STALE_KERNEL, stale), *(_explain(invocation, log) if log and path != "-" else ()))
    elif log is None:
        findings, details = _examine(invocation, ())
    else:
        at_home = _in_its_environment(invocation, log)
        findings = _explain(at_home or invocation, log, is_from_here=at_home is not None)
        if at_home or "here" in given or "code" in invocation.arguments.typed:
            findings, details = _examine(at_home or invocation, findings)
        elif not findings:
            console.insist(_NOTHING_KNOWN)
    results.show_findings(console, findings)
    console.document({"findings": results.findings_json(findings), **details, **results.error_json(findings)})
    if first_fault(findings):
        return EXIT_FAULT
    return 0


def _read_log(path: str) -> Log:
    from jaxfix.doctor.log import reading  # its rules take long to load

    try:
        if path == "-" and sys.stdin is None:
            raise OSError(errno.EBADF, "standard input is closed")
        if path == "-":
            return reading.of_stream(sys.stdin.buffer)
        with open(path, "rb") as file:
            return reading.of_stream(file)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(
            f"Cannot read the log {excerpt(path)}: {reason}.", "Name a file, or pipe the text to --log -."
        ) from None


def _explain(invocation: Invocation, log: Log, is_from_here: bool = False) -> tuple[Finding, ...]:
    from jaxfix.workflows import log_diagnosis

    # Otherwise only pip's settings are wanted, and the options may name an environment of the log's machine.
    own = invocation.at(sys.executable).with_options({name: [] for name in Destination._fields})
    reading = inputs.without_requirements(invocation if is_from_here else own)
    options, services = pip_options_of(reading.settings), inputs.services(invocation)
    found = log_diagnosis.diagnose(log, reading.environment, is_from_here, options, services)
    return results.for_pasting(found, invocation.arguments.typed)


def _in_its_environment(invocation: Invocation, log: Log) -> Invocation | None:
    """The same command for the environment that wrote the log, if that is here and the user has named no other."""
    from jaxfix.doctor.log import origin

    python = origin.python_of(log)
    if python is None:
        return None
    if not _works_on(invocation, python):
        if invocation.inspection.python_was_named:
            return None
        arguments = invocation.arguments._replace(typed=invocation.arguments.typed.replacing({"python": [python]}))
        invocation = invocation.at(python)._replace(arguments=arguments)
        if not _works_on(invocation, python):  # it does not start
            return None
    invocation.console.say(privacy.scrub(f"The log is from {python}, so that environment is examined too."))
    return invocation


def _works_on(invocation: Invocation, python: str) -> bool:
    """Environments share an interpreter through links, so only its folder tells them apart."""
    try:
        chosen = invocation.inspection.interpreter().executable
    except BadInput:
        return False
    return os.path.samefile(os.path.dirname(chosen), os.path.dirname(python))


def _examine(invocation: Invocation, from_log: Sequence[Finding]) -> tuple[tuple[Finding, ...], dict[str, object]]:
    """All the findings, and what the JSON document says of this installation."""
    installation = installation_of(invocation)
    seen, result = examine.examine(installation, "require-gpu" in invocation.arguments.given)
    seen += examine.of_code(installation, code_of(invocation.arguments.given))
    findings = examine.merged(results.for_pasting(seen, invocation.arguments.typed), from_log)
    summary = privacy.scrub(_summary(installation))
    if first_fault(seen):
        invocation.console.insist(summary)
    if result is None:
        return findings, {"summary": summary, "level": None, "passed": False}
    if not first_fault(findings):
        invocation.console.insist(f"No fault found: {summary}. Passed at level {result.level}.", Colour.GREEN)
        if result.unproven:
            invocation.console.say(result.unproven)
    return findings, {"summary": summary, "level": result.level, "passed": result.passed}


def _summary(installation: Installation) -> str:
    stack = installation.stack
    installed = "no JAX"
    if stack:
        installed = f"{stack.jax} ({stack.backend.title} build)"
    return f"{installed}, {installation.environment.platform}, {show.hardware_text(installation.host)}"
