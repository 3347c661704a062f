"""`jaxfix doctor`: what is wrong with this install, or with a pasted error."""

from __future__ import annotations

import errno
import os
import sys
from typing import TYPE_CHECKING

from jaxfix.base.text import excerpt
from jaxfix.cli import inputs, results, show
from jaxfix.cli.commands.verify import installation_of
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.doctor import privacy
from jaxfix.environment import interpreter, kernel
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
    given = invocation.arguments.given
    invocation.arguments.take_no_words()
    path, looks = given.one("log"), "here" in given or "code" in invocation.arguments.typed
    stale = kernel.evidence_that_it_is_stale()
    from_log: list[Finding] = []
    if path is not None and not (stale and path == "-"):  # whatever failed there may have failed for that alone
        invocation, from_log, is_from_here = _explain_log(invocation, _read_log(path))
        looks = looks or is_from_here
    findings: tuple[Finding, ...]
    details: dict[str, object] = {}
    if stale:
        findings = (finding(Cause.STALE_KERNEL, stale), *from_log)
    elif path is None or looks:
        findings, details = _examine(invocation, from_log)
    else:
        findings = tuple(from_log)
        if not findings:
            invocation.console.insist(_NOTHING_KNOWN)
    results.show_findings(invocation.console, findings)
    invocation.console.document(
        {"findings": results.findings_json(findings), **details, **results.error_json(findings)}
    )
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


def _explain_log(invocation: Invocation, log: Log) -> tuple[Invocation, list[Finding], bool]:
    """The same command for the log's environment if that is on this machine, the findings, and whether it is."""
    from jaxfix.doctor.log import origin
    from jaxfix.workflows import log_diagnosis

    python = origin.python_of(log)
    theirs = python and not invocation.inspection.python_was_named and _at(invocation, python)
    is_from_here = bool(theirs) or (python is not None and _works_on(invocation, python))
    invocation = theirs or invocation
    reading = inputs.without_requirements(invocation if is_from_here else _at_own_python(invocation))
    options, services = pip_options_of(reading.settings), inputs.services(invocation)
    found = log_diagnosis.diagnose(log, reading.environment, is_from_here, options, services)
    if is_from_here:
        invocation.console.say(privacy.scrub(f"The log is from {reading.environment.prefix}, so that is examined too."))
    return invocation, list(results.for_pasting(found, invocation.arguments.typed)), is_from_here


def _works_on(invocation: Invocation, python: str) -> bool:
    """Environments share an interpreter through links, so only its folder tells them apart."""
    try:
        chosen = interpreter.choose_python(
            invocation.arguments.given.one("venv") or invocation.arguments.given.one("python")
        )
    except BadInput:
        return False
    return os.path.samefile(os.path.dirname(chosen), os.path.dirname(python))


def _at(invocation: Invocation, python: str) -> Invocation:
    """Its commands name that Python, unless it is the one that they would take anyway."""
    if _works_on(invocation, python):
        return invocation
    typed = invocation.arguments.typed.replacing({"python": [python]})
    return invocation.at(python)._replace(arguments=invocation.arguments._replace(typed=typed))


def _at_own_python(invocation: Invocation) -> Invocation:
    """For pip's settings. The options may name an environment of the log's machine."""
    return invocation.at(sys.executable).with_options({name: [] for name in Destination._fields})


def _examine(invocation: Invocation, from_log: list[Finding]) -> tuple[tuple[Finding, ...], dict[str, object]]:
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
