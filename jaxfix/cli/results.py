"""How smoke tests and findings read, for people and as JSON."""

from __future__ import annotations

import re
from typing import Iterable, Sequence

from jaxfix.base.text import command_line
from jaxfix.cli.console import Colour, Console
from jaxfix.doctor import privacy
from jaxfix.model.findings import Finding, Severity, first_fault
from jaxfix.model.verification import Verification
from jaxfix.request.settings import Settings

EXIT_FAULT = 4
_COLOURS = {Severity.FAULT: Colour.RED, Severity.WARNING: Colour.YELLOW}
# A remedy marks each command to paste with backticks.
_OWN_COMMAND = re.compile(r"`jaxfix (install|run)([^`]*)`")
_TARGET_OPTIONS = ("machine", "cuda", "driver", "gpu")


def for_pasting(findings: Iterable[Finding], typed: Settings) -> tuple[Finding, ...]:
    """Make each suggested command name the same environment and target as this one did, and hide what is private."""

    def with_our_options(match: re.Match[str]) -> str:
        command, rest = match.groups()
        its_own = rest.split()
        carried = ["python"]
        if command == "install" and "--cpu" not in its_own:
            carried += _TARGET_OPTIONS
        words = ["jaxfix", command]
        for name in carried:
            if f"--{name}" not in its_own:
                for value in typed.every(name):
                    words += [f"--{name}", value]
        return f"`{command_line(*words)}{rest}`"

    completed = (found._replace(remedy=_OWN_COMMAND.sub(with_our_options, found.remedy)) for found in findings)
    return tuple(map(privacy.scrubbed, completed))


def presentable(result: Verification, typed: Settings) -> Verification:
    checks = tuple(check._replace(detail=privacy.scrub(check.detail)) for check in result.checks)
    return result._replace(checks=checks, findings=for_pasting(result.findings, typed))


def show_verification(console: Console, result: Verification) -> None:
    if result.remembered:
        console.say(f"Passed at level {result.level} before, with the same files, driver and variables.", Colour.GREEN)
    else:
        _show_checks(console, result)
    if result.passed and result.unproven:
        console.say(result.unproven)
    show_findings(console, result.findings)


def _show_checks(console: Console, result: Verification) -> None:
    console.say(f"  ok: {', '.join(check.name for check in result.checks if check.passed) or 'nothing'}")
    for check in result.checks:
        if not check.passed:
            console.insist(f"  FAILED {check.name}: {check.detail}")
        elif check.detail:
            console.detail(f"{check.name}: {check.detail}")
    if result.passed:
        console.say(f"Passed at level {result.level}.", Colour.GREEN)
    else:
        console.insist(f"The smoke test failed at level {result.level}.", Colour.RED)


def show_findings(console: Console, findings: Sequence[Finding]) -> None:
    for found in findings:
        console.insist("")
        console.insist(f"{found.severity} ({found.cause}): {found.summary}", _COLOURS.get(found.severity))
        console.insist(f"  Seen: {found.evidence}")
        for symptom in found.symptoms:
            console.insist(f"  Also: {symptom}")
        console.insist(f"  Fix:  {found.remedy}")


def verification_json(result: Verification) -> dict[str, object]:
    checks = [{"name": name, "passed": True, "detail": "", "unproved": None} for name in result.remembered]
    for check in result.checks:
        checks.append({"name": check.name, "passed": check.passed, "detail": check.detail, "unproved": check.unproved})
    return {
        "level": result.level,
        "passed": result.passed,
        "checks": checks,
        "findings": findings_json(result.findings),
        "unproven": result.unproven,
        "remembered": bool(result.remembered),
    }


def findings_json(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return [
        {
            "cause": found.cause,
            "summary": found.summary,
            "evidence": found.evidence,
            "remedy": found.remedy,
            "severity": found.severity,
            "symptoms": found.symptoms,
        }
        for found in findings
    ]


def error_json(findings: Iterable[Finding]) -> dict[str, object]:
    """The `error` key that every failure has, if any of these is a fault."""
    root = first_fault(findings)
    if root is None:
        return {}
    return {"error": {"cause": root.cause, "message": root.summary, "remedy": root.remedy}}
