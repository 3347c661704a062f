"""What to watch for in a plan that goes ahead."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import numbers, some_of
from jaxfix.compat.demands import Demands
from jaxfix.model import names
from jaxfix.model.plan import Action, Pin
from jaxfix.model.releases import Index
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.planner.choose import Choice, Outcome, best_option
from jaxfix.planner.records import Inputs, Option
from jaxfix.rules import builds


def warnings(outcome: Outcome, choice: Choice, pins: Sequence[Pin]) -> Iterator[Remark]:
    option = choice.option
    yield from outcome.target.warnings
    yield from _about_the_choice(choice)
    yield from _gone_back_unasked(outcome, option)
    yield from _idle_plugins(outcome, option)
    yield from _broken_repeats(outcome.finder.demands, pins)
    yield from _yanked(outcome.finder.inputs.listing, pins)
    yield from _about_the_date(outcome.finder.inputs, pins)
    yield from _about_the_environment(outcome.finder.inputs, option, pins)


def _about_the_choice(choice: Choice) -> Iterator[Remark]:
    option = choice.option
    for objection in choice.objections:
        problem = remark(Topic.DESPITE, option=option.label, objection=objection)
        if objection.hard:
            yield remark(Topic.GOING_AHEAD, problem=problem, cause=objection.cause)
        elif not objection.unseats:  # the names that the user's code will miss are listed in full later
            yield problem
    if numbers(option.jax.version) > builds.LAST_AUDITED:
        yield remark(Topic.JAX_UNAUDITED, jax=str(option.jax))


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


def _broken_repeats(demands: Demands, pins: Sequence[Pin]) -> Iterator[Remark]:
    """Under --allow, the neighbours that are broken in the same way as those that the search weighed."""
    versions = {pin.name: pin.version for pin in pins if names.in_stack(pin.name)}
    pinned = (need for need in demands.repeats if need.name in versions)
    broken = tuple(need.by for need in pinned if not names.admits(need.spec, versions[need.name]))
    if broken:
        yield remark(Topic.BREAKS_MORE, packages=broken)


def _yanked(listing: Index, pins: Sequence[Pin]) -> Iterator[Remark]:
    for pin in pins:
        release = listing.get(pin.name, pin.version)
        if release and release.yanked:
            yield remark(Topic.YANKED, release=str(release))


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
    undated = [str(release) for release in releases if not release.date and not names.has_cuda_tag(release.version)]
    if undated:
        yield remark(Topic.NO_DATE, releases=some_of(undated, 3))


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
        incoming = {dist.name for dist in inputs.incoming}
        for dist in environment.dists.values():
            if names.is_foreign_plugin(dist.name) and dist.name not in incoming:
                yield remark(Topic.VENDOR_PLUGIN_STAYS, dist=str(dist), jaxlib=str(option.jaxlib))
    if environment.leftovers:
        yield remark(Topic.LEFTOVERS, paths=environment.leftovers[:3])
