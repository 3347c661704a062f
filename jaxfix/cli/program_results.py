"""How the outcome of --prove reads, for people and as JSON, and how to keep an environment that works."""

from __future__ import annotations

import os

from jaxfix.base.text import command_line
from jaxfix.cli import arguments
from jaxfix.cli.console import Colour, Console
from jaxfix.cli.invocation import Invocation
from jaxfix.model.environment import Environment
from jaxfix.model.plan import Plan
from jaxfix.model.program import Outcome, Proof
from jaxfix.rules.causes import Cause
from jaxfix.wording.sentences import say

_LINES_OF_A_FAILURE, _LINES_OF_A_PASS = 40, 5
# They say how to choose and test. The lock needs the others, which say where packages come from and for which machine.
_NOT_FOR_THE_LOCK = (
    *("prove", "prove-for", "relax", "code", "keep", "no-verify", "require-gpu", "persist", "json", "quiet", "verbose"),
    *("python", "venv", "upgrade", "force-reinstall", "ignore-installed", "exclude-newer", "uploaded-prior-to", "user"),
)
_NO_VERSIONS = "The program fails with every set of versions that was tried."


def show(console: Console, proof: Proof) -> None:
    run = proof.run
    lines = run.output.replace("\r", "\n").expandtabs().strip("\n").splitlines()
    has_failed = run.outcome is Outcome.FAILED
    if console.verbosity <= 0:
        lines = lines[-(_LINES_OF_A_FAILURE if has_failed else _LINES_OF_A_PASS) :]
    if has_failed or console.verbosity >= 0:
        console.quote(lines)
    if run.outcome is Outcome.FINISHED:
        console.say("Passed: the program finished.", Colour.GREEN)
    elif run.outcome is Outcome.STARTED:
        console.insist(f"The program started, but did not finish: it {run.ending}, and was ended.", Colour.YELLOW)
    else:
        message, remedy = _failure(proof)
        console.insist(message, Colour.RED)
        console.insist(remedy)


def _failure(proof: Proof) -> tuple[str, str]:
    if proof.run.drift:
        return _NO_VERSIONS, "\n  ".join(["These are the lines to edit:", *map(say, proof.edits)])
    message = f"The program {proof.run.ending}. Nothing shows that other versions would help."
    return message, "\n  ".join(
        ["The install stays. Mend what it reports, and run this again.", *map(say, proof.edits)]
    )


def as_json(proof: Proof) -> dict[str, object]:
    run = proof.run
    output = "\n".join(run.output.splitlines()[-_LINES_OF_A_FAILURE:])
    described = {"outcome": run.outcome, "tries": proof.tries, "output": output, "edits": list(map(say, proof.edits))}
    if run.outcome is not Outcome.FAILED:
        return {"program": described}
    message, remedy = _failure(proof)
    cause = Cause.PYTHON_DEP_DRIFT if run.drift else Cause.PROGRAM_FAILED
    return {"program": described, "error": {"cause": cause, "message": message, "remedy": remedy}}


def show_how_to_lock(invocation: Invocation, environment: Environment, plan: Plan) -> list[str] | None:
    if environment.destination or not (plan.backend or environment.has_jax):
        return None
    typed = invocation.arguments._replace(command="requirements", given=invocation.arguments.typed)
    names = ("requirements.lock.txt", *(f"requirements.lock.{number}.txt" for number in range(2, 100)))
    output = next((name for name in names if not os.path.lexists(name)), names[-1])
    there = invocation.arguments.given.one("venv") or environment.executable
    words = [*arguments.repeated(typed, _NOT_FOR_THE_LOCK), "--installed", "--python", there, "-o", output]
    rebuilding = command_line("pip", "install", "--no-deps", "-r", output)
    invocation.console.say(f"To lock these versions, so that `{rebuilding}` gives them again:")
    invocation.console.say(f"  `{command_line(*words)}`")
    return words
