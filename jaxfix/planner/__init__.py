"""Choose the stack. Nothing here touches a file, a process or the network."""

from __future__ import annotations

from jaxfix.model.plan import Plan
from jaxfix.model.remarks import Topic, remark, sentences
from jaxfix.planner import advice, changes, explain, requirements, warnings
from jaxfix.planner.choose import choose
from jaxfix.planner.records import Inputs


def plan(inputs: Inputs) -> Plan:
    """The best stack for these inputs, or a Refusal that says what binds and what would lift it."""
    outcome = choose(inputs)
    choice = outcome.choice
    if choice is None:
        raise advice.refusal(inputs, outcome)
    target, finder = outcome.target, outcome.finder
    pins, remove = changes.work_out(choice, target, finder)
    told: explain.Told = set()
    reasons = list(explain.of_the_jax(outcome, choice, told))
    vendors = inputs.vendor_of(target).remarks(outcome, choice, pins, told)
    reasons += (*vendors.reasons, *explain.of_the_changes(outcome, pins, remove))
    cautions = [*warnings.warnings(outcome, choice, pins), *vendors.warnings]
    unserved = [advice.why_passed_over(inputs, passed) for passed in outcome.passed_over]
    if unserved and not target.is_accelerated:
        target = target._replace(notice=remark(Topic.CPU_IN_ITS_PLACE, why=sentences(*unserved)))
    else:
        cautions += unserved
    unpinned = {need.requirement for need in choice.resolution.unpinned}
    unpinned.update(requirements.of_vendor(choice.option, target, finder).for_pip)
    return Plan(
        target,
        choice.option.backend,
        libs=choice.option.libs,
        toolkit=choice.option.toolkit,
        packages=pins,
        unpinned=tuple(sorted(unpinned)),
        remove=remove,
        reasons=tuple(dict.fromkeys(reasons)),
        warnings=tuple(dict.fromkeys(cautions)),
    )
