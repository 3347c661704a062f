"""What to watch for in a plan that goes ahead."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import numbers, some_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome
from jaxfix.compat import demands, extras, unaudited
from jaxfix.compat.demands import Demands
from jaxfix.model import names
from jaxfix.model.errors import Refusal
from jaxfix.model.moves import Move
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Action, Pin
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Request
from jaxfix.planner.choose import best_option
from jaxfix.rules.causes import Cause


def warnings(outcome: Outcome, choice: Choice, pins: Sequence[Pin]) -> Iterator[Remark]:
    option = choice.option
    yield from outcome.target.warnings
    yield from _about_the_choice(choice)
    yield from _beyond_the_rules(option, pins, outcome.finder)
    yield from _gone_back_unasked(outcome, option)
    yield from _idle_plugins(outcome, option)
    yield from _broken_repeats(outcome.finder.demands, pins)
    yield from about_the_packages(pins, outcome.finder, with_jax=True)
    yield from _empty_extras_of_jax(option, outcome.finder)
    yield from _about_the_date(outcome.finder.inputs, pins)
    yield from _about_the_environment(outcome.finder.inputs, option, pins)


def about_the_packages(pins: Sequence[Pin], finder: ReleaseFinder, with_jax: bool = False) -> Iterator[Remark]:
    """What pip would warn of. It is handed a finished list, and its output is not shown."""
    for pin in pins:
        is_listed = not pin.place and (names.in_stack(pin.name) or pin.action is not Action.KEEP)
        release = is_listed and finder.inputs.listing.get(pin.name, pin.version)
        if release and release.yanked:
            yield remark(Topic.YANKED, release=str(release))
        for extra in map(names.normalise, pin.extras):
            is_read = not names.in_stack(pin.name) and not finder.inputs.request.no_deps
            if is_read and not extras.brings_anything(pin.requires, extra):
                yield remark(Topic.EXTRA_BRINGS_NOTHING, package=str(pin), extra=extra)
    yield from _undated(pins, finder)
    coming = {pin.name: str(pin) for pin in pins}
    for need in broken_needs(pins, finder, with_jax):
        yield remark(Topic.BREAKS_PACKAGE, dist=need.by, requirement=need.requirement, coming=coming[need.name])


def about_moves(moves: Sequence[Move], request: Request) -> Iterator[Remark]:
    for source in dict.fromkeys(move.source for move in moves):
        own = tuple(move for move in moves if move.source == source)
        if source:
            yield remark(Topic.PINS_OF_SOURCE_MOVED, moves=own, source=source)
        else:
            yield remark(Topic.PINS_MOVED, moves=own)
    hashed = {entry.name for entry in request.entries if entry.hashes}
    if hashed or request.require_hashes:
        dropped = tuple(move.name for move in moves if move.to and move.name in hashed)
        yield remark(Topic.HASHES_DROPPED, names=(*dropped, "any package that the moves bring in"))


def _undated(pins: Sequence[Pin], finder: ReleaseFinder) -> Iterator[Remark]:
    """As with pip and uv, a release that an index gives no date is refused. A pin leaves the date nothing to decide."""
    inputs, undated, refused = finder.inputs, [], []
    for pin in pins:
        is_chosen = pin.action is Action.INSTALL and not pin.place and not names.has_cuda_tag(pin.version)
        release = is_chosen and inputs.request.cutoff_for(pin.name).day and inputs.listing.get(pin.name, pin.version)
        if not release or release.date:
            continue
        undated.append(str(pin))
        is_pinned = any(names.is_exact(need.spec) for need in finder.demands.on(pin.name))
        is_from_an_index = inputs.listing.is_complete(pin.name) and not any(file.url for file in pin.files)
        is_for_jax = pin.name in inputs.listing.projects  # so that jax alone can be had from any mirror
        if is_from_an_index and not is_pinned and not is_for_jax:
            refused.append(str(pin))
    if refused:
        problem = remark(Topic.NO_DATE, releases=some_of(refused, 3))
        raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remark(Topic.DO_WITHOUT_THE_DATE))
    if undated:
        yield remark(Topic.NO_DATE, releases=some_of(undated, 3))


def broken_needs(pins: Sequence[Pin], finder: ReleaseFinder, with_jax: bool) -> Iterator[Need]:
    """The requirements of installed packages that the changes would break."""
    coming = {pin.name: pin for pin in pins if pin.action is Action.INSTALL}
    for dist in finder.installed.values():
        if dist.name in coming or (with_jax and names.in_stack(dist.name)):
            continue
        lines = [line for line in dist.requires if names.required_name(line) in coming]
        for need in demands.declared_by(dist, lines, finder.markers):
            was_weighed = with_jax and names.in_stack(need.name) and dist.name not in finder.replaceable
            if not was_weighed and not names.admits(need.spec, coming[need.name].version):
                yield need


def _empty_extras_of_jax(option: Option, finder: ReleaseFinder) -> Iterator[Remark]:
    """For an accelerator, that is a refusal."""
    intent = extras.read(need for need in finder.demands.on("jax") if need.origin is Origin.USER)
    for extra in intent.others:
        if extra in intent.foreign and not finder.inputs.listing.is_complete(f"jax-{extra}-plugin"):  # offline
            continue
        if not extras.brings_anything(finder.requirements(option.jax, with_extras=True), extra):
            problem = remark(Topic.EXTRA_BRINGS_NOTHING, package=str(option.jax), extra=extra)
            if extra in intent.foreign:
                raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remark(Topic.NAME_THE_PLUGIN))
            yield problem


def _about_the_choice(choice: Choice) -> Iterator[Remark]:
    option = choice.option
    for objection in choice.objections:
        problem = remark(Topic.DESPITE, option=option.label, objection=objection)
        if objection.hard:
            yield remark(Topic.GOING_AHEAD, problem=problem, cause=objection.cause)
        elif not objection.unseats:  # the names that the user's code will miss are listed in full later
            yield problem


def _beyond_the_rules(option: Option, pins: Sequence[Pin], finder: ReleaseFinder) -> Iterator[Remark]:
    versions = {pin.name: pin.version for pin in pins}
    unknowns = unaudited.unknowns(option.releases, versions, [option.backend.accelerator], finder.markers)
    if unknowns:
        yield remark(Topic.JAX_UNAUDITED, jax=str(option.jax), unknowns=unknowns)


def _gone_back_unasked(outcome: Outcome, option: Option) -> Iterator[Remark]:
    """Where an accelerator that nobody asked for is what takes the installed jax back."""
    target, inputs = outcome.target, outcome.finder.inputs
    jax = inputs.environment.dists.get("jax")
    if jax and target.optional and not target.installed and numbers(option.jax.version) < numbers(jax.version):
        for_the_cpu = best_option(inputs.asking(inputs.request.on_the_cpu()))
        if for_the_cpu and numbers(for_the_cpu.jax.version) >= numbers(jax.version):
            yield remark(Topic.JAX_GOES_BACK, jax=str(jax), kind=target.accelerator.label)


def _idle_plugins(outcome: Outcome, option: Option) -> Iterator[Remark]:
    target, finder = outcome.target, outcome.finder
    if target.is_accelerated or not finder.is_installed(option.jaxlib):  # then they are removed
        return
    for dist in finder.inputs.environment.dists.values():
        backend = names.plugin_backend(dist.name)
        if backend and backend.accelerator in target.passed_over and dist.name == names.halves_of(dist.name)[0]:
            yield remark(Topic.IDLE_PLUGIN_STAYS, dist=str(dist))


def _broken_repeats(weighed: Demands, pins: Sequence[Pin]) -> Iterator[Remark]:
    """Under --allow, the neighbours that are broken in the same way as those that the search weighed."""
    versions = {pin.name: pin.version for pin in pins if names.in_stack(pin.name)}
    pinned = (need for need in weighed.repeats if need.name in versions)
    broken = tuple(need.by for need in pinned if not names.admits(need.spec, versions[need.name]))
    if broken:
        yield remark(Topic.BREAKS_MORE, packages=broken)


def _about_the_date(inputs: Inputs, pins: Sequence[Pin]) -> Iterator[Remark]:
    day = inputs.request.cutoff.day
    if not day:
        return
    from_an_index = [pin for pin in pins if pin.action is Action.INSTALL and not any(file.url for file in pin.files)]
    releases = list(filter(None, (inputs.listing.get(pin.name, pin.version) for pin in from_an_index)))
    newer = tuple(str(release) for release in releases if names.is_nvidia(release.name) and release.date >= day)
    if newer:
        yield remark(Topic.NEWER_THAN_THE_DATE, day=day, releases=newer)
    jax = next(inputs.listing.get("jax", pin.version) for pin in pins if pin.name == "jax")
    if jax and jax.date >= day:
        yield remark(Topic.INSTALLED_AFTER_THE_DATE, release=str(jax), day=day)


def _about_the_environment(inputs: Inputs, option: Option, pins: Sequence[Pin]) -> Iterator[Remark]:
    environment = inputs.environment
    planned = {pin.name: pin for pin in pins}
    for path in (*environment.shadowing_packages, *environment.shadowing_records):
        yield remark(Topic.JAX_SHADOWED, path=path)
    for pin in pins:
        dist = environment.dists.get(pin.name)
        if dist and dist.inherited and pin.version != dist.version:
            yield remark(Topic.COPY_OUTSIDE, dist=str(dist), path=dist.info)
    for dist in environment.dists.values():
        if dist.waived:
            yield dist.about_waived
        if dist.inherited and names.plugin_backend(dist.name) and dist.name not in planned:
            yield remark(Topic.PLUGIN_OUTSIDE, dist=str(dist))
    if planned["jaxlib"].previous not in (None, option.jaxlib.version):
        for dist in environment.dists.values():
            if names.is_foreign_plugin(dist.name) and dist.name not in planned:
                yield remark(Topic.VENDOR_PLUGIN_STAYS, dist=str(dist), jaxlib=str(option.jaxlib))
    if environment.leftovers:
        yield remark(Topic.LEFTOVERS, paths=environment.leftovers[:3])
