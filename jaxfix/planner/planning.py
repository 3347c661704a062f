"""From inputs to a plan: without JAX if it is not involved, as asked, or with pins moved."""

from __future__ import annotations

import contextlib
from typing import Callable, Iterator

from jaxfix.backends import vendor_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.outcome import Choice, Outcome, Resolution, Told
from jaxfix.compat import demands, dependents, extras
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Action, Plan, Target
from jaxfix.model.remarks import Remark, Topic, remark, sentences
from jaxfix.planner import advice, arrivals, changes, explain, projects, warnings
from jaxfix.planner.advice import NoPlan
from jaxfix.planner.resolve import Unresolvable, read_ahead, resolve_alone
from jaxfix.planner.terms import NeedsJax
from jaxfix.rules.ecosystem import NEED_JAX_AND_DO_NOT_SAY_SO


def plan(inputs: Inputs, always_jax: bool = True, at_a_dead_end: Callable[[], None] = lambda: None) -> Plan:
    """The best plan for these inputs, or a Refusal that says what binds and what would lift it.

    Without `always_jax`, a request that neither leads to JAX nor disturbs it gets a plan with no backend.
    `at_a_dead_end` is called before pins are moved or advice is worked out, which take time. It may raise.
    """
    finder = ReleaseFinder(projects.with_earlier_moves(inputs))
    try:
        chosen = _first_found(finder, always_jax, at_a_dead_end)
    except NoPlan:
        despite = _despite_old_clashes(finder, always_jax)
        if despite:
            return despite
        raise
    broken = _broken_by(chosen, finder)
    if not broken:
        return chosen
    with contextlib.suppress(Refusal):  # unlike pip, spare the installed packages if other releases will do
        sparing = _first_found(ReleaseFinder(finder.inputs._replace(wishes=broken)), always_jax, at_a_dead_end)
        if len(_broken_by(sparing, finder)) < len(broken):
            return sparing
    return chosen


def _despite_old_clashes(finder: ReleaseFinder, always_jax: bool) -> Plan | None:
    """For a request that needs an installed package whose own requirements were unmet, and cannot be met."""
    forgiven = _without_old_clashes(finder)
    if not forgiven:
        return None
    environment = finder.inputs.environment._replace(dists={**finder.installed, **forgiven})
    try:
        chosen = plan(finder.inputs._replace(environment=environment, is_a_guess=True), always_jax)
    except Refusal:
        return None
    needed = tuple(str(pin) for pin in chosen.packages if pin.name in forgiven)
    warning = remark(Topic.CLASH_OF_A_DEPENDENCY, packages=needed)
    return chosen._replace(warnings=(*chosen.warnings, warning)) if needed else None


def _without_old_clashes(finder: ReleaseFinder) -> dict[str, Dist]:
    """The installed packages that clash with another, each as if it asked for the version that is there."""

    def forgiven(line: str) -> str:
        there = finder.installed.get(names.required_name(line))
        for wanted in names.active([line], finder.markers):
            if there and not names.admits(str(wanted.specifier), there.version):
                return f"{there.name}[{','.join(sorted(wanted.extras))}]==={there.version}".replace("[]", "")
        return line

    named = {entry.name for entry in finder.inputs.wanted}  # those are to be mended
    others = (dist for dist in finder.installed.values() if demands.is_neighbour(dist) and dist.name not in named)
    changed = (dist._replace(requires=tuple(map(forgiven, dist.requires))) for dist in others)
    return {dist.name: dist for dist in changed if dist != finder.installed[dist.name]}


def _broken_by(chosen: Plan, finder: ReleaseFinder) -> tuple[Need, ...]:
    """Those outside the stack that are met now. A package that the user names with -U is meant to move."""
    renewed = {pin.name for pin in chosen.packages if pin.requested and finder.inputs.request.upgrade}
    needs = warnings.broken_needs(chosen.packages, finder, with_jax=chosen.backend is not None)
    installed = finder.installed
    met = (need for need in needs if need.name in installed and names.admits(need.spec, installed[need.name].version))
    return tuple(need for need in met if not names.in_stack(need.name) and need.name not in renewed)


def _first_found(finder: ReleaseFinder, always_jax: bool, at_a_dead_end: Callable[[], None]) -> Plan:
    inputs = finder.inputs
    read_ahead(finder)
    if always_jax or any(_asks_for_jax(each.name, inputs) for each in inputs.wanted):
        return _with_the_date(finder, at_a_dead_end)
    try:
        alone = resolve_alone(finder, stops_at_jax=True)
    except NeedsJax:
        return _with_the_date(finder, at_a_dead_end)
    except Unresolvable as failure:
        if not inputs.environment.has_jax:
            at_a_dead_end()
            raise advice.without_jax(failure, inputs.request.cutoff.day) from None
        chosen = _with_the_date(finder, at_a_dead_end)
        if not chosen.relaxed or chosen.overruled:
            return chosen
        from jaxfix.planner import user_pins

        # Only now can it show whether the request has anything to do with JAX.
        moved = user_pins.moved(inputs, chosen.relaxed)
        again = plan(moved.asking(moved.request._replace(relax=False)), always_jax)
        said = warnings.about_moves(chosen.relaxed, inputs.request)
        return again._replace(relaxed=chosen.relaxed, warnings=(*said, *again.warnings))
    if alone.unresolved:  # offline, and whoever types jaxfix most likely means JAX
        return _with_the_date(finder, at_a_dead_end)
    without_jax = _without_jax(alone, finder)
    if not _bears_on_jax(without_jax, finder):
        return without_jax
    # The installed JAX may have to move to make room, but nobody asked for it to be renewed or to gain a GPU.
    request = inputs.request._replace(spared=frozenset(inputs.environment.dists) - without_jax.versions.keys())
    if not inputs.environment.backends and not request.declared:
        request = request._replace(cpu=True)
    chosen = _with_the_date(ReleaseFinder(inputs.asking(request)), at_a_dead_end)
    if inputs.request.cpu:
        return chosen
    return chosen._replace(reasons=tuple(each for each in chosen.reasons if each.topic is not Topic.CPU_ASKED_FOR))


def _asks_for_jax(name: str, inputs: Inputs) -> bool:
    lacks_it = name in NEED_JAX_AND_DO_NOT_SAY_SO and not inputs.environment.has_jax and not inputs.request.no_deps
    return lacks_it or names.is_jax(name) or names.is_foreign_plugin(name)


def _without_jax(resolution: Resolution, finder: ReleaseFinder) -> Plan:
    pins = changes.of_the_request(resolution, finder)
    if finder.inputs.request.no_deps:
        pins = tuple(pin for pin in pins if pin.requested)
    cautions = tuple(warnings.about_the_packages(pins, finder))
    versions = {pin.name: pin.version for pin in pins}
    ours = (need for need in resolution.needs if need.why and need.origin is not Origin.USER)
    rules = {need.name: need.why for need in ours if need.name in versions}
    reasons = tuple(remark(Topic.PIN_HELD, name=name, version=versions[name], why=why) for name, why in rules.items())
    return Plan(Target(finder.platform), None, packages=pins, reasons=reasons, warnings=cautions)


def _bears_on_jax(chosen: Plan, finder: ReleaseFinder) -> bool:
    """Whether these packages would change the ground under the installed JAX, or run on it as dm-haiku does."""
    environment = finder.inputs.environment
    if not environment.has_jax:
        return False
    of_jax = [name for name in environment.dists if names.is_jax(name)]
    under_jax = dependents.in_use_by(of_jax, environment.dists, finder.markers)
    for pin in chosen.packages:
        if pin.action is not Action.KEEP and (pin.name in under_jax or names.in_stack(pin.name)):
            return True
        dist = Dist(pin.name, pin.version, pin.requires)
        runs_on_jax = libraries.depends_on_jax(dist, finder.markers) or finder.patched(dist)
        if runs_on_jax and not finder.inputs.request.no_deps:
            return True
    return False


def _with_the_date(finder: ReleaseFinder, at_a_dead_end: Callable[[], None]) -> Plan:
    inputs, asked = finder.inputs, finder.inputs.request.cutoff
    if not asked.day:
        return _as_asked_or_relaxed(finder, at_a_dead_end)
    from jaxfix.planner import dates  # most plans need none of what is imported late here

    taken = dates.for_the_gpu(inputs)
    said: tuple[Remark, ...] = ()
    if taken.day != asked.day:
        said = (remark(Topic.DATE_MOVED, day=asked.day, later=taken.day),)
    try:
        chosen = _as_asked_or_relaxed(ReleaseFinder(dates.as_of(inputs, taken)), at_a_dead_end)
    except NoPlan as refusal:
        refusal.hints += said
        raise
    return chosen._replace(warnings=(*said, *chosen.warnings))


def _as_asked_or_relaxed(finder: ReleaseFinder, at_a_dead_end: Callable[[], None]) -> Plan:
    outcome = arrivals.search(finder)
    if outcome.choice:
        return _of(outcome)
    inputs = projects.unpacked(outcome.finder.inputs._replace(lenient=False))
    if inputs.request.entries != finder.inputs.request.entries:
        outcome = arrivals.search(ReleaseFinder(inputs._replace(incoming=())))
        if outcome.choice:
            return _of(outcome)
    at_a_dead_end()
    if inputs.request.relax:
        from jaxfix.planner import relax

        found = relax.smallest(outcome.finder.inputs)
        moved = found and arrivals.search(ReleaseFinder(found.inputs))
        if found and moved and moved.choice:
            chosen = _of(moved)._replace(relaxed=found.moves)
            said = warnings.about_moves(found.moves, finder.inputs.request)
            overruled = projects.overruled(finder.inputs, chosen)
            return chosen._replace(warnings=(*said, *chosen.warnings), overruled=overruled)
    raise advice.refusal(outcome.finder.inputs, outcome)


def _of(outcome: Outcome) -> Plan:
    choice, target, finder = outcome.choice, outcome.target, outcome.finder
    assert choice
    pins, remove = changes.work_out(choice, target, finder)
    told: Told = set()
    reasons = list(explain.of_the_jax(outcome, choice, told))
    vendors = vendor_of(target.accelerator).remarks(outcome, choice, pins, told)
    reasons += (*vendors.reasons, *explain.of_the_changes(outcome, choice, pins, remove))
    cautions = [*warnings.warnings(outcome, choice, pins), *vendors.warnings]
    unserved = [advice.why_passed_over(finder.inputs, passed) for passed in outcome.passed_over]
    if unserved and not target.is_accelerated:
        target = target._replace(notice=remark(Topic.CPU_IN_ITS_PLACE, why=sentences(*unserved)))
    else:
        cautions += unserved
    chosen = Plan(
        target,
        choice.option.backend,
        libs=choice.option.libs,
        toolkit=choice.option.toolkit,
        packages=pins,
        unresolved=(*_lines(choice.resolution), *_unread_extras(outcome, choice)),
        remove=remove,
        reasons=tuple(dict.fromkeys(reasons)),
        warnings=tuple(dict.fromkeys(cautions)),
    )
    if finder.inputs.request.no_deps:
        return _only_named(chosen)
    return chosen


def _only_named(chosen: Plan) -> Plan:
    """The plan under --no-deps."""
    skipped = tuple(pin.name for pin in chosen.changes if not pin.requested)
    if not skipped:
        return chosen
    warnings = (*chosen.warnings, remark(Topic.NO_DEPS_LEAVES_OUT, names=skipped))
    packages = tuple(pin for pin in chosen.packages if pin.name not in skipped)
    return chosen._replace(packages=packages, remove=(), warnings=warnings, partial=True)


def _unread_extras(outcome: Outcome, choice: Choice) -> Iterator[str]:
    """Offline, the listing does not say what the extra for another vendor's plugin brings."""
    for extra in extras.read(outcome.finder.demands.on("jax")).foreign:
        if not extras.brings_anything(outcome.finder.requirements(choice.option.jax, with_extras=True), extra):
            yield f"jax[{extra}]"


def _lines(resolution: Resolution) -> tuple[str, ...]:
    lines = (f"{need.name}[{','.join(need.extras)}]{need.spec}".replace("[]", "") for need in resolution.unresolved)
    return tuple(sorted(set(lines)))
