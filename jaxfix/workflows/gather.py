"""Plan the stack together with the other packages that were asked for.

The planner resolves the stack and pip resolves the rest, so each is told what the other needs: pip gets limits on jax,
and the planner gets pip's choices as neighbours.
"""

from __future__ import annotations

from typing import Sequence

from jaxfix import planner
from jaxfix.compat.demands import intent_of
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.options import PipOptions
from jaxfix.model.plan import PipChoice, Plan, Target
from jaxfix.model.request import Entry
from jaxfix.pip import report
from jaxfix.pip.failures import ToolFailed
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.records import Inputs
from jaxfix.planner.target import platform_of
from jaxfix.rules import cuda
from jaxfix.workflows import preflight


def gather(inputs: Inputs, pip: Pip, always_jax: bool) -> Plan:
    options = pip.options
    wanted = neighbours.applicable(inputs)
    names_nothing = not (inputs.request.wanted or options.has_groups or options.has_files)
    jax_asked = always_jax or names_nothing or any(entry.ours and names.is_jax(entry.name) for entry in wanted)
    for_pip = _for_pip(wanted, jax_asked, options)
    if for_pip or options.has_groups:
        return _with_others(inputs, pip, for_pip, jax_asked)
    if jax_asked:
        return _finished(planner.plan(inputs), [], inputs, pip)
    return _finished(_without_jax(inputs), [], inputs, pip)


def _for_pip(wanted: Sequence[Entry], jax_asked: bool, options: PipOptions) -> list[Entry]:
    """The requirements that pip resolves. Unless jax is asked for, numpy and the like are among them."""
    entries = [entry for entry in wanted if not (jax_asked and entry.ours)]
    foreign_extras = intent_of(entry for entry in wanted if entry.ours).requirement_for_pip
    if foreign_extras and not options.require_hashes:
        entries.append(Entry.of(foreign_extras))
    return entries


def _without_jax(inputs: Inputs) -> Plan:
    return Plan(Target(platform_of(inputs), gpu=False), backend=None)


def _with_others(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], jax_asked: bool) -> Plan:
    alone = neighbours.without_replaced(inputs, for_pip)
    pip.progress.step("Asking pip what the other packages need")
    choices = _first_report(inputs, pip, for_pip, neighbours.loose_limits(alone, jax_asked))
    if not jax_asked and not _need_jax(choices, inputs, pip.options):
        if not _disturb_jax(choices, inputs, pip.options):
            return _finished(_without_jax(inputs), choices, inputs, pip)
        # The installed JAX must move to make room, but nobody asked for it to gain a GPU.
        if not inputs.environment.cuda_majors and not inputs.request.declares_gpu:
            inputs = inputs.asking(inputs.request._replace(cpu=True))
    try:
        return _beside(choices, inputs, pip)
    except Refusal as refusal:
        # pip chose for a jax that cannot work here. Name the one that can, and let it choose again.
        limits = neighbours.exact_limits(alone, choices)
        if not limits or pip.options.require_hashes:
            raise
        try:
            return _beside(_ask(inputs, pip, for_pip, limits), inputs, pip)
        except JaxfixError:
            raise refusal from None


def _first_report(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], limits: Sequence[str]) -> list[PipChoice]:
    try:
        return _ask(inputs, pip, for_pip, limits)
    except ToolFailed as failure:
        if not limits or pip.options.require_hashes or not failure.may_be_our_constraints:
            raise
    # Without our limits pip may succeed, and then the planner can say which one binds.
    return _ask(inputs, pip, for_pip, [])


def _ask(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], limits: Sequence[str]) -> list[PipChoice]:
    constraints = [entry for entry in inputs.request.entries if entry.constraint and not entry.ours]
    if not pip.options.require_hashes:  # a limit has no hash
        constraints += (Entry.of(limit, constraint=True) for limit in (*limits, *neighbours.users_limits(inputs)))
    imagined = None
    if not inputs.environment.is_real:
        imagined = platform_of(inputs)
    return report.ask(pip, [*for_pip, *constraints], imagined, neighbours.jaxlibs_only_tagged(inputs))


def _need_jax(choices: Sequence[PipChoice], inputs: Inputs, options: PipOptions) -> bool:
    if options.no_deps:
        return any(names.is_jax(choice.dist.name) for choice in choices)
    demands = neighbours.with_choices(inputs, choices).demands(platform_of(inputs).markers())
    return any(need.installs for need in demands.on_jax)


def _disturb_jax(choices: Sequence[PipChoice], inputs: Inputs, options: PipOptions) -> bool:
    """Whether packages that have nothing to do with the installed JAX would change the ground under it."""
    if options.no_deps:
        return False
    coming = {choice.dist.name: choice.dist.version for choice in choices}
    if inputs.environment.cuda_majors and any(map(cuda.library_of, coming)):
        return True
    bounds = neighbours.bounds_of_installed_jax(inputs)
    return any(need.name in coming and not names.admits(need.spec, coming[need.name]) for need in bounds)


def _beside(choices: Sequence[PipChoice], inputs: Inputs, pip: Pip) -> Plan:
    """The plan for the stack, given what pip chose."""
    stack = planner.plan(neighbours.with_choices(inputs, choices, pip.options.no_deps))
    return _finished(stack, choices, inputs, pip)


def _finished(plan: Plan, choices: Sequence[PipChoice], inputs: Inputs, pip: Pip) -> Plan:
    """The plan with those of pip's choices that the planner has not overruled, and checked as pip would check it."""
    options, environment = pip.options, inputs.environment
    # pip is not given --only-deps: it would hide the projects, and with them what they ask of the stack.
    others = [choice for choice in choices if not (options.only_deps and choice.requested)]
    if plan.backend:
        planned = {pin.name for pin in plan.changes}
        others = [choice for choice in others if choice.place or not _is_the_planners(choice, planned)]
    if options.no_deps and plan.backend:
        plan = preflight.only_named(plan, {entry.name for entry in neighbours.applicable(inputs)} or {"jax"})
    elif plan.unpinned and environment.is_real:
        present = {choice.dist.name for choice in others}
        more = _ask(inputs, pip, list(map(Entry.of, plan.unpinned)), [])
        others += (choice for choice in more if choice.dist.name not in present)
    plan = plan._replace(others=tuple(others))
    if options.require_hashes:
        preflight.require_hashes(plan, inputs.request.entries, environment, with_dependencies=not options.no_deps)
    if options.warn_conflicts:
        plan = plan._replace(warnings=(*plan.warnings, *preflight.broken_requirements(plan, environment)))
    return plan


def _is_the_planners(choice: PipChoice, planned: set[str]) -> bool:
    return names.in_stack(choice.dist.name) or choice.dist.name in planned
