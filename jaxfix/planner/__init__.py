"""Choose the stack. Nothing here touches a file, a process or the network."""

from __future__ import annotations

from jaxfix.model.plan import Plan
from jaxfix.planner import advice, changes, explain, warnings
from jaxfix.planner.choose import choose
from jaxfix.planner.records import Inputs


def plan(inputs: Inputs) -> Plan:
    """The best stack for these inputs, or a Refusal that says what binds and what would lift it."""
    outcome = choose(inputs)
    choice = outcome.choice
    if choice is None:
        raise advice.refusal(inputs, outcome)
    pins, remove = changes.work_out(choice, outcome.finder)
    return Plan(
        outcome.target,
        choice.option.backend,
        libs=choice.option.libs,
        toolkit=choice.option.toolkit,
        packages=pins,
        unpinned=tuple(sorted({need.requirement for need in choice.resolution.unpinned})),
        remove=remove,
        reasons=tuple(dict.fromkeys(explain.reasons(outcome, choice, pins))),
        warnings=tuple(dict.fromkeys(warnings.warnings(outcome, choice, pins))),
    )
