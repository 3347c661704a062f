"""`jaxfix doctor`: what is wrong with this install, or with a pasted error."""

from __future__ import annotations

import sys

from jaxfix.commands import show, verify
from jaxfix.commands.session import Session
from jaxfix.doctor import diagnose, privacy
from jaxfix.model.errors import BadInput
from jaxfix.model.findings import Finding, Severity
from jaxfix.verify import smoke


def main(session: Session) -> int:
    session.take_no_arguments()
    log = session.options.one("log")
    findings = _from_log(log) if log is not None else ()
    document: dict[str, object] = {}
    all_clear = (
        "Nothing in this log is known to jaxfix. `jaxfix doctor`, run where it failed, looks at the install itself."
    )
    if log is None or "here" in session.options:
        seen, document, all_clear = _from_looking(session)
        findings = (*seen, *(finding for finding in findings if all(finding.cause != other.cause for other in seen)))
    findings = tuple(sorted(findings, key=lambda finding: finding.severity != Severity.FAULT))
    faulty = any(finding.severity == Severity.FAULT for finding in findings)
    if not faulty and (document or not findings):
        session.console.insist(all_clear, "green" if document else None)
    show.findings(session.console, findings)
    session.console.document(
        {
            "findings": [dict(list(f._asdict().items())[:-1]) for f in findings],
            **document,
            **verify.fault_json(findings),
        }
    )
    return 4 if faulty else 0


def _from_log(path: str) -> tuple[Finding, ...]:
    from jaxfix.doctor.logs import explain_stream

    try:
        if path == "-":
            return tuple(map(privacy.scrubbed, explain_stream(sys.stdin.buffer)))
        with open(path, "rb") as file:
            return tuple(map(privacy.scrubbed, explain_stream(file)))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(
            f"Cannot read the log {path[:200]}: {reason}.", "Name a file, or pipe the text to --log -."
        ) from None


def _from_looking(session: Session) -> tuple[tuple[Finding, ...], dict[str, object], str]:
    session.look_around()
    subject = verify.subject_of(session)
    dists = subject.environment.dists
    result = smoke.run(subject, "require-gpu" in session.options) if "jax" in dists and "jaxlib" in dists else None
    findings = verify.for_pasting(session, diagnose.findings(subject, result))
    build = f"CUDA {subject.build.major}" if subject.build else "CPU"
    installed = f"{dists['jax']} ({build} build)" if result else "no JAX"
    summary = privacy.scrub(f"{installed}, {subject.environment.platform}, {show.hardware_text(subject.host)}")
    if any(finding.severity == Severity.FAULT for finding in findings):
        session.console.insist(summary)
    document: dict[str, object] = {
        "summary": summary,
        "level": result and result.level,
        "passed": bool(result and result.passed),
    }
    return findings, document, f"No fault found: {summary}. Passed at level {result.level if result else None}."
