"""`jaxfix doctor`: what is wrong with this install, or with a pasted error."""

from __future__ import annotations

import errno
import sys

from jaxfix.base.text import excerpt
from jaxfix.cli import results, show
from jaxfix.cli.commands.verify import installation_of
from jaxfix.cli.console import Colour
from jaxfix.cli.invocation import Invocation
from jaxfix.doctor import privacy
from jaxfix.environment import kernel
from jaxfix.model.errors import BadInput
from jaxfix.model.findings import Finding, finding, first_fault
from jaxfix.model.installation import Installation
from jaxfix.request.options import code_of
from jaxfix.rules.causes import Cause
from jaxfix.workflows import examine

_NOTHING_KNOWN = (
    "Nothing in this log is known to jaxfix. `jaxfix doctor`, run where it failed, looks at the install itself."
)


def main(invocation: Invocation) -> int:
    given, console = invocation.arguments.given, invocation.console
    invocation.arguments.take_no_words()
    log = given.one("log")
    from_log: list[Finding] = []
    if log is not None:
        from_log = list(results.for_pasting(_explain_log(log), invocation.arguments.typed))
    stale = kernel.evidence_that_it_is_stale()
    findings: tuple[Finding, ...]
    details: dict[str, object] = {}
    if stale:  # whatever has failed there may have failed for that alone, but a file may be from anywhere
        findings = (finding(Cause.STALE_KERNEL, stale), *(from_log if log != "-" else ()))
    elif log is None or "here" in given or "code" in invocation.arguments.typed:
        findings, details = _examine(invocation, from_log)
    else:
        findings = examine.merged((), from_log)
        if not findings:
            console.insist(_NOTHING_KNOWN)
    results.show_findings(console, findings)
    console.document({"findings": results.findings_json(findings), **details, **results.error_json(findings)})
    if first_fault(findings):
        return results.EXIT_FAULT
    return 0


def _explain_log(path: str) -> list[Finding]:
    from jaxfix.doctor.logs import explain_stream  # its rules take long to load

    try:
        if path == "-" and sys.stdin is None:
            raise OSError(errno.EBADF, "standard input is closed")
        if path == "-":
            return explain_stream(sys.stdin.buffer)
        with open(path, "rb") as file:
            return explain_stream(file)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(
            f"Cannot read the log {excerpt(path)}: {reason}.", "Name a file, or pipe the text to --log -."
        ) from None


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
