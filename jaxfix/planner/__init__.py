"""Choose the stack. Nothing here touches a file, a process or the network."""

from __future__ import annotations

from jaxfix.planner import advice, changes, explain
from jaxfix.planner.choose import choose, choose_for
from jaxfix.planner.records import Inputs, Plan


def plan(inputs: Inputs) -> Plan:
    """The best stack for these inputs, or a Refusal that says what binds and what would lift it."""
    outcome = choose(inputs)
    choice = outcome.choice
    if choice is None:
        raise advice.refusal(inputs, outcome)
    option = choice.option
    pins, remove = changes.work_out(choice, outcome.shelf)
    reasons = list(explain.reasons(outcome, choice, pins))
    usable_toolkit = any(kit.complete for machine in outcome.target.machines for kit in machine.toolkits)
    if option.libs == "pip" and usable_toolkit and not outcome.target.libs and not choice.kept:
        other = choose_for(outcome.target._replace(libs="local"), outcome.shelf).choice
        local = other.option if other else None
        if local and local.toolkit:
            reasons.append(
                f"--libs local would use {local.toolkit.root} with {local.jax}, and spare most of the download."
            )
    return Plan(
        outcome.target,
        option.backend,
        option.libs,
        option.toolkit if option.libs == "local" else None,
        pins,
        tuple(sorted({f"{need.name}{need.spec}" for need in choice.resolution.unpinned})),
        remove,
        tuple(dict.fromkeys(reasons)),
        tuple(dict.fromkeys(explain.warnings(outcome, choice, pins))),
    )
