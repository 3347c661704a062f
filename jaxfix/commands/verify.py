"""`jaxfix verify`: the smoke test alone."""

from __future__ import annotations

import re
from typing import Iterable

from jaxfix.base.text import command_line
from jaxfix.commands import show
from jaxfix.commands.session import Session
from jaxfix.doctor import diagnose, privacy
from jaxfix.model.findings import Finding, Severity
from jaxfix.planner.records import Plan
from jaxfix.planner.target import declared
from jaxfix.request import model
from jaxfix.verify import memory, smoke
from jaxfix.verify.records import Subject, Verification


def main(session: Session) -> int:
    session.take_no_arguments()
    session.look_around()
    subject = subject_of(session)
    result = prove(session, subject)
    if not result.passed:
        memory.remember(subject, result)
    show.verification(session.console, result)
    if result.passed and not subject.build and subject.host.gpu_in_sight and "cpu" not in session.options:
        session.console.warn("This machine has a GPU, and this JAX cannot use it. `jaxfix install` would.")
    session.console.document({**result.to_json(), **error_json(result)})
    return 0 if result.passed else 4


def subject_of(session: Session, plan: Plan | None = None) -> Subject:
    request = model.from_settings(session.options)
    if plan:
        wanted = plan.target.gpu and (
            request.declares_gpu or "machine" in session.options or not session.host.gpu_in_sight
        )
        return Subject(
            session.environment,
            session.host,
            plan.target.machines or (session.host,),
            wanted,
            None,
            not plan.target.gpu,
            request.allow,
        )
    on_file = "machine" in session.options and any(machine.gpu_in_sight for machine in session.machines)
    machines = [machine for machine in session.machines if machine.gpu_in_sight] or list(session.machines)
    targets = tuple(declared(machine, request) for machine in machines)
    return Subject(
        session.environment,
        session.host,
        targets,
        request.declares_gpu or on_file,
        request.cuda,
        request.cpu,
        request.allow,
    )


def prove(session: Session, subject: Subject, installing: bool = False) -> Verification:
    session.console.step("Testing JAX")
    result = smoke.run(subject, "require-gpu" in session.options)
    if not result.passed:
        # An install's own journal is no finding.
        found = diagnose.findings(subject, result, ignoring=("interrupted-install",) if installing else ())
        result = result._replace(findings=for_pasting(session, found))
    return result._replace(checks=tuple(check._replace(detail=privacy.scrub(check.detail)) for check in result.checks))


def for_pasting(session: Session, findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Make each suggested command name the same environment and target as this one did."""

    def again(match: re.Match[str]) -> str:
        command, rest = match.groups()
        target = ("machine", "cuda", "driver", "gpu") if command == "install" and "--cpu" not in rest else ()
        names = [name for name in ("python", *target) if f"--{name}" not in rest]
        words = [word for name in names for value in session.typed.get(name, ()) for word in (f"--{name}", value)]
        return f"`{command_line('jaxfix', command, *words)}{rest}`"

    commands = re.compile(r"`jaxfix (install|run)([^`]*)`")
    return tuple(privacy.scrubbed(f._replace(remedy=commands.sub(again, f.remedy))) for f in findings)


def error_json(result: Verification | None) -> dict[str, object]:
    return fault_json(result.findings) if result and not result.passed else {}


def fault_json(findings: Iterable[Finding]) -> dict[str, object]:
    root = next((finding for finding in findings if finding.severity == Severity.FAULT), None)
    return {"error": {"cause": root.cause, "message": root.summary, "remedy": root.remedy}} if root else {}
