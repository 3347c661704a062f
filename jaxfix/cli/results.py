"""How smoke tests and findings read, for people and as JSON."""

from __future__ import annotations

from typing import Iterable, Sequence

from jaxfix.base.text import some_of
from jaxfix.cli.console import Colour, Console
from jaxfix.doctor import privacy
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Destination
from jaxfix.model.findings import Finding, Severity, first_fault
from jaxfix.model.verification import CheckKind, Level, Verification
from jaxfix.request.options import request_of
from jaxfix.request.settings import Settings
from jaxfix.rules.remedies import Command, Remedy

_LIBRARIES_SHOWN = 16
_COLOURS = {Severity.FAULT: Colour.RED, Severity.WARNING: Colour.YELLOW}
_TARGET_OPTIONS = ("machine", "cuda", "driver", "gpu", "rocm")


def for_pasting(findings: Iterable[Finding], typed: Settings) -> tuple[Finding, ...]:
    """Make each suggested command name the same environment and target as this one did, and hide what is private."""
    ready = []
    for found in findings:
        remedy = found.remedy
        if isinstance(remedy, Remedy):
            remedy = remedy.completed(lambda command: _with_our_options(command, typed))
        command = found.command and _with_our_options(found.command, typed)
        ready.append(privacy.scrubbed(found._replace(remedy=remedy, command=command)))
    return tuple(ready)


def _with_our_options(command: Command, typed: Settings) -> Command:
    carried, words = ["venv" if "venv" in typed else "python", *Destination._fields], []
    if "root" in typed and "user" in typed:
        words.append("--user")
    if command.name == "install" and "--cpu" not in command.words and _agrees_with(command, typed):
        carried += _TARGET_OPTIONS
        if "tpu" in typed:
            words.append("--tpu")
    for name in carried:
        if f"--{name}" not in command.words:
            for value in typed.every(name):
                words += [f"--{name}", value]
    return command._replace(words=(*words, *command.words))


def _agrees_with(command: Command, typed: Settings) -> bool:
    """Whether a command asks for no other kind of build than the options declare."""
    named = {kind for kind in Accelerator if f"jax[{kind}]" in command.words or f"--{kind}" in command.words}
    return not named or request_of(typed).declared in (None, *named)


def presentable(result: Verification, typed: Settings) -> Verification:
    checks = tuple(check._replace(detail=privacy.scrub(check.detail)) for check in result.checks)
    return result._replace(checks=checks, findings=for_pasting(result.findings, typed))


def show_verification(console: Console, result: Verification, is_the_last_word: bool = True) -> None:
    """Where a program was run, it is for that to say "Passed" or not."""
    if result.passed and not is_the_last_word:
        console.say(f"The smoke test found no fault at level {result.level}.")
    elif result.remembered:
        console.say(f"Passed at level {result.level} before, with the same files, driver and variables.", Colour.GREEN)
    else:
        _show_checks(console, result)
    if result.passed and result.unproven:
        console.say(result.unproven)
    show_findings(console, result.findings)


def _show_checks(console: Console, result: Verification) -> None:
    passed = [check for check in result.checks if check.passed]
    of_jax = [check.name for check in passed if check.kind is not CheckKind.LIBRARY]
    libraries = [check.argument for check in passed if check.kind is CheckKind.LIBRARY]
    if result.level is not Level.IMPORT:
        console.say(f"  ok: {', '.join(of_jax) or 'nothing'}")
    if libraries:
        console.say(
            f"  libraries ok: {some_of(libraries, len(libraries) if console.verbosity > 0 else _LIBRARIES_SHOWN)}"
        )
    for check in result.checks:
        if not check.passed:
            console.insist(f"  FAILED {check.name}: {check.detail}")
        elif check.detail:
            console.detail(f"{check.name}: {check.detail}")
    if result.passed and passed:
        console.say(f"Passed at level {result.level}.", Colour.GREEN)
    elif not result.passed:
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
    checks = [{"name": name, "passed": True, "detail": "", "unproven": None} for name in result.remembered]
    for check in result.checks:
        checks.append({"name": check.name, "passed": check.passed, "detail": check.detail, "unproven": check.unproven})
    return {
        "level": result.level,
        "passed": result.passed,
        "checks": checks,
        "findings": findings_json(result.findings),
        "unproven": result.unproven,
        "remembered": bool(result.remembered),
    }


def findings_json(findings: Iterable[Finding]) -> list[dict[str, object]]:
    return list(map(_finding_json, findings))


def _finding_json(found: Finding) -> dict[str, object]:
    document: dict[str, object] = {
        "cause": found.cause,
        "summary": found.summary,
        "evidence": found.evidence,
        "remedy": found.remedy,
        "severity": found.severity,
        "symptoms": found.symptoms,
    }
    if found.package:
        document["package"] = found.package
    if found.command:
        document["command"] = ["jaxfix", found.command.name, *found.command.words]
    return document


def error_json(findings: Iterable[Finding]) -> dict[str, object]:
    """The `error` key that every failure has, if any of these is a fault."""
    root = first_fault(findings)
    if root is None:
        return {}
    return {"error": {"cause": root.cause, "message": root.summary, "remedy": root.remedy}}
