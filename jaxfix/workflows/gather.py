"""Plan the stack together with the other packages that were asked for.

The planner resolves the stack and pip resolves the rest, so each is told what the other needs: pip gets limits on jax,
and the planner gets pip's choices as neighbours.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

from jaxfix import planner
from jaxfix.compat.demands import intent_of
from jaxfix.model import libraries, names
from jaxfix.model.libraries import Lessons
from jaxfix.model.options import PipOptions
from jaxfix.model.plan import PipChoice, Plan, Target
from jaxfix.model.request import Entry
from jaxfix.pip.runner import Pip
from jaxfix.planner import neighbours
from jaxfix.planner.records import Inputs
from jaxfix.planner.target import platform_of
from jaxfix.rules import cuda
from jaxfix.rules.releases import METAL
from jaxfix.workflows import preflight, resolving

if TYPE_CHECKING:
    from jaxfix.workflows.evidence import Evidence


def gather(inputs: Inputs, pip: Pip, always_jax: bool, lessons: Lessons) -> Plan:
    options = pip.options
    if not (inputs.request.wanted or options.has_groups or options.has_files):
        inputs = inputs.also_asking([Entry.of("jax")])
    jax_asked = always_jax or any(entry.ours and names.is_jax(entry.name) for entry in neighbours.applicable(inputs))
    inputs = inputs.also_asking(lessons.requirements)._replace(library_limits=(*inputs.library_limits, *lessons.limits))
    for_pip = _for_pip(neighbours.applicable(inputs), jax_asked, options)
    if for_pip or options.has_groups:
        return _with_others(inputs, pip, for_pip, jax_asked)
    if not jax_asked:
        return _finished(_without_jax(inputs), [], inputs, pip)
    plan = planner.plan(inputs)
    jax_changes = any(pin.name == "jax" for pin in plan.changes)
    if jax_changes and any(map(libraries.is_library, inputs.environment.dists.values())):
        return _fitted(inputs, pip, [], [])
    return _finished(plan, [], inputs, pip)


def without_pip(inputs: Inputs) -> Plan:
    """The stack alone, for the libraries that the measured table knows."""
    if all(entry.ours or entry.constraint for entry in inputs.request.entries):
        return planner.plan(inputs)
    from jaxfix.workflows import library_bounds

    entries = tuple(each for each in inputs.request.entries if each.ours or each.constraint or each.name == METAL)
    limits = (*inputs.library_limits, *library_bounds.limits_of_pins(inputs, is_complete=lambda name: True))
    plan = planner.plan(inputs.asking(inputs.request._replace(entries=entries))._replace(library_limits=limits))
    return plan._replace(library_pins=library_bounds.of_named(inputs, plan.pins["jax"]))


def _for_pip(wanted: Sequence[Entry], jax_asked: bool, options: PipOptions) -> list[Entry]:
    """The requirements that pip resolves. Unless jax is asked for, numpy and the like are among them."""
    entries = [entry for entry in wanted if not (jax_asked and entry.ours)]
    foreign_extras = intent_of(entry for entry in wanted if entry.ours).requirement_for_pip
    if foreign_extras and not options.require_hashes:
        entries.append(Entry.of(foreign_extras))
    return entries


def _without_jax(inputs: Inputs) -> Plan:
    return Plan(Target(platform_of(inputs)), backend=None)


def _with_others(inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], jax_asked: bool) -> Plan:
    # A plan for jax alone has no use for these, and imports are most of its time.
    from jaxfix.workflows import first_choices, library_bounds
    from jaxfix.workflows.evidence import Evidence

    evidence = Evidence(pip, platform_of(inputs), inputs.listing)
    pinned = library_bounds.limits_of_pins(inputs, evidence.table_is_complete)
    inputs = inputs._replace(library_limits=(*pinned, *inputs.library_limits))
    choices = first_choices.ask(inputs, pip, for_pip, jax_asked)
    evidence.note(choices)
    if not jax_asked and not _need_jax(choices, inputs, pip.options):
        if not _disturb_jax(choices, inputs, pip.options) and not _use_jax(choices, inputs, pip.options, evidence):
            return _finished(_without_jax(inputs), choices, inputs, pip)
        # The installed JAX may have to move to make room, but nobody asked for it to gain a GPU.
        if not inputs.environment.backends and not inputs.request.declared:
            inputs = inputs.asking(inputs.request._replace(cpu=True))
    return _fitted(inputs, pip, for_pip, choices, evidence)


def _fitted(
    inputs: Inputs, pip: Pip, for_pip: Sequence[Entry], choices: Sequence[PipChoice], evidence: Evidence | None = None
) -> Plan:
    from jaxfix.workflows.evidence import Evidence
    from jaxfix.workflows.fitting import Fitter

    evidence = evidence or Evidence(pip, platform_of(inputs), inputs.listing)
    plan, choices = Fitter(inputs, pip, evidence, for_pip).fit(choices)
    return _finished(plan, choices, inputs, pip)


def _use_jax(choices: Sequence[PipChoice], inputs: Inputs, options: PipOptions, evidence: Evidence) -> bool:
    """Whether one of these will run on the installed JAX without requiring it, as dm-haiku does."""
    if options.no_deps or not inputs.environment.has_jax:
        return False
    named = {entry.name for entry in neighbours.applicable(inputs)}
    coming = {choice.dist.name: choice.dist for choice in choices}
    staying = (dist for name, dist in inputs.environment.dists.items() if name in named and name not in coming)
    return any(evidence.uses_jax(dist, dist.name in named) for dist in (*coming.values(), *staying))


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
    elif pip.fetching or (environment.is_real and not options.sources.offline):
        others += _for_unpinned(plan, others, inputs, pip)
    plan = plan._replace(others=tuple(others))
    if plan.backend:
        plan = preflight.with_a_word_on_extras(plan, choices, environment, neighbours.applicable(inputs))
    if options.require_hashes:
        preflight.require_hashes(plan, inputs.request.entries, environment, with_dependencies=not options.no_deps)
    if options.warn_conflicts:
        plan = plan._replace(warnings=(*plan.warnings, *preflight.broken_requirements(plan, environment)))
    return plan


def _for_unpinned(plan: Plan, others: Sequence[PipChoice], inputs: Inputs, pip: Pip) -> list[PipChoice]:
    """pip's choices for what the stack requires and the planner's index does not cover."""
    present = {*(choice.dist.name for choice in others), *(pin.name for pin in plan.changes)}
    lacking = [line for line in plan.unpinned if line not in present]  # one with bounds or extras is asked about again
    if not lacking:
        return []
    more = resolving.ask(inputs, pip, list(map(Entry.implying, lacking)), [])
    return [choice for choice in more if choice.dist.name not in present]


def _is_the_planners(choice: PipChoice, planned: set[str]) -> bool:
    return names.in_stack(choice.dist.name) or choice.dist.name in planned
