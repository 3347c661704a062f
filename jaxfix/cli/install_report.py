"""How a change to an environment is announced, and how its outcome reads."""

from __future__ import annotations

from typing import Mapping, Sequence

from jaxfix.base.text import dotted
from jaxfix.cli import program_results, results, show
from jaxfix.cli.invocation import Invocation
from jaxfix.cli.kernel_notice import KernelWatch
from jaxfix.environment import owners
from jaxfix.model.environment import Environment
from jaxfix.model.errors import EXIT_FAULT, BadInput
from jaxfix.model.machine import Machine
from jaxfix.workflows.attempts import InstallResult


def refuse_foreign_machines(paths: Sequence[str], machines: Sequence[Machine], host: Machine) -> None:
    for path, machine in zip(paths, machines):
        if (machine.os, machine.arch) != (host.os, host.arch):
            raise BadInput(
                f"{path} describes {machine.os} {machine.arch}, whose wheels cannot be installed here.",
                "Use `jaxfix download` or `jaxfix requirements` here, and install there.",
            )


def report(
    invocation: Invocation,
    result: InstallResult,
    before: Environment,
    undone: str,
    watch: KernelWatch | None = None,
    more: Mapping[str, object] = {},
) -> int:
    """`undone` is what to say if the change was taken back, and `more` goes into the JSON document."""
    console = invocation.console
    console.output_is_incidental = True
    document: dict[str, object] = {"restored": result.restored, "verification": None, **more}
    document["python"] = dotted(before.platform.python)
    if result.verification:
        verification = results.presentable(result.verification, invocation.arguments.typed)
        results.show_verification(console, verification, is_the_last_word=result.program is None)
        document["verification"] = results.verification_json(verification)
        document.update(results.error_json(verification.findings))
    if result.program:
        program_results.show(console, result.program)
        document.update(program_results.as_json(result.program))
    if result.restored and undone:
        console.insist(f"\n{undone}")
    if result.kept:
        show.kept_changes(console, result.plan, before, result.kept)
    show.notice(console, result.plan)
    has_failed = "error" in document or (result.verification and not result.verification.passed)
    if not has_failed:
        document.update(_how_to_keep_it(invocation, result, before))
    if watch:
        watch.tell()
    console.document({**show.plan_json(result.plan, console.notes), **document})
    return EXIT_FAULT if has_failed else 0


def _how_to_keep_it(invocation: Invocation, result: InstallResult, before: Environment) -> dict[str, object]:
    keys: dict[str, object] = {}
    project = None if before.destination else owners.project_of(before.prefix)
    if project and project.manager is not owners.Manager.UV and result.plan.backend:
        from jaxfix.export import other_managers

        keys["lasting"] = text = other_managers.render(result.plan, project, before)
        invocation.console.say(f"To make this last, merge these lines into {project.manifest}, and lock again:")
        invocation.console.say_exactly(text)
    if result.program or "venv" in invocation.arguments.given:
        keys["lock_command"] = program_results.show_how_to_lock(invocation, before, result.plan)
    return keys
