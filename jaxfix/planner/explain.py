"""The reasons for a choice: why this, and why not something newer."""

from __future__ import annotations

from typing import Iterator, Sequence, Set, Tuple

from jaxfix.model import names
from jaxfix.model.needs import Distance, ObjectionsTo, Origin
from jaxfix.model.plan import Action, Pin
from jaxfix.model.remarks import Remark, Topic, remark, sentences
from jaxfix.planner.choose import Choice, Outcome, Rejection, nearest
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.options import OptionLister
from jaxfix.planner.records import Option
from jaxfix.rules import releases
from jaxfix.rules.basis import REPORTED
from jaxfix.rules.causes import Cause

Told = Set[Tuple[Cause, Distance]]  # the kinds of objection that have been given, so that none is given twice


def of_the_jax(outcome: Outcome, choice: Choice, told: Told) -> Iterator[Remark]:
    yield from outcome.target.reasons
    yield from _why_this_jax(outcome, choice, told)


def of_the_changes(outcome: Outcome, pins: Sequence[Pin], remove: Sequence[str]) -> Iterator[Remark]:
    for backend in filter(None, map(names.backend_of, remove)):
        if outcome.target.is_accelerated and backend.accelerator is not outcome.target.accelerator:
            yield remark(Topic.PLUGIN_REMOVED, kind=backend.accelerator.label)
    for pin in pins:
        yield from _about_a_pin(pin, outcome.finder)


def _why_this_jax(outcome: Outcome, choice: Choice, told: Told) -> Iterator[Remark]:
    option, finder = choice.option, outcome.finder
    jax, newest = str(option.jax), finder.offered("jax")[0]
    if any(dist.name == "jax" for dist in finder.inputs.incoming):
        yield remark(Topic.JAX_FROM_PLACE, jax=jax)
    elif choice.kept and newest is option.jax:
        yield remark(Topic.JAX_STAYS, jax=jax)
    elif choice.kept:
        yield remark(Topic.OLDER_JAX_STAYS, jax=jax)
    else:
        if newest is option.jax and finder.inputs.request.cutoff.rules_out("jax", newest.date):
            yield remark(Topic.JAX_STAYS, jax=jax)
        elif newest is option.jax and finder.inputs.request.cutoff.day:
            yield remark(Topic.JAX_WAS_NEWEST, jax=jax, day=finder.inputs.request.cutoff.day)
        elif newest is option.jax:
            yield remark(Topic.JAX_IS_NEWEST, jax=jax)
        elif all(rejection.option.jax.version != newest.version for rejection in outcome.rejections):
            yield _why_newest_was_no_option(option, outcome)
        yield from _why_not_others(outcome, option, told)
    yield from _set_by_the_code(outcome, choice)


def _set_by_the_code(outcome: Outcome, choice: Choice) -> Iterator[Remark]:
    """The name that the next jax up would lack, where that is all that speaks against it."""
    chosen = names.version(choice.option.jax.version)
    newer = [each for each in outcome.rejections if names.version(each.option.jax.version) > chosen]
    for rejection in sorted(newer, key=lambda each: names.version(each.option.jax.version)):
        if any(objection.hard for objection in rejection.objections):
            continue
        for objection in rejection.objections:
            if objection.unseats and objection not in choice.objections:
                yield remark(Topic.NOT_THIS_OPTION, option=str(rejection.option.jax), objections=objection)
                return


def _why_newest_was_no_option(option: Option, outcome: Outcome) -> Remark:
    finder = outcome.finder
    newest, asked = finder.offered("jax")[0], [need for need in finder.demands.on_jax if need.origin is Origin.USER]
    against = tuple(need for need in asked if not names.admits(need.spec, newest.version))
    against = tuple(need for need in against if not need.by_pip) or against
    against = tuple(need for need in against if need.name == "jax") or against  # a lock pins each of its builds too
    if against:
        return remark(Topic.NEWEST_RULED_OUT, jax=str(newest), needs=against)
    no_build = remark(Topic.NEWEST_HAS_NO_BUILD, jax=str(newest), backend=option.backend.name)
    half = OptionLister(finder, outcome.target).half_a_plugin(newest, option.backend.major)
    if half:
        return sentences(no_build, half)
    return no_build


def _why_not_others(outcome: Outcome, option: Option, told: Told) -> Iterator[Remark]:
    by_version: dict[str, list[Rejection]] = {}
    for rejection in outcome.rejections:
        by_version.setdefault(rejection.option.jax.version, []).append(rejection)
    unnamed = {str(limit.library) for limit in outcome.finder.inputs.library_limits}
    for version in _versions_worth_a_word(list(by_version), option, outcome.finder):
        rejections = by_version.get(version, [])
        same_backend = [rejection for rejection in rejections if rejection.option.backend == option.backend]
        miss = nearest(same_backend) or nearest(rejections)
        if miss is None:
            continue
        for objection in miss.objections:
            is_new = (objection.cause, objection.distance) not in told or objection.blames in unnamed
            if is_new and not objection.unseats:
                unnamed.discard(objection.blames)
                told.add((objection.cause, objection.distance))
                objections = ObjectionsTo(str(miss.option.jax), (objection,))
                yield remark(Topic.NOT_THIS_OPTION, option=miss.option.label, objections=objections)
                break


def _versions_worth_a_word(rejected: list[str], option: Option, finder: ReleaseFinder) -> list[str]:
    """The newest jax, the next one up, and the one that is being replaced."""
    chosen = names.version(option.jax.version)
    newer = sorted((version for version in rejected if names.version(version) > chosen), key=names.version)
    versions = [*newer[-1:], *newer[:1]]
    if newer and newer[0] in releases.KNOWN_BAD:  # its flaw does not say why the one after it lost
        versions += newer[1:2]
    installed = finder.installed.get("jax")
    if installed and installed.version != option.jax.version:
        versions.append(installed.version)
    return list(dict.fromkeys(versions))


def _about_a_pin(pin: Pin, finder: ReleaseFinder) -> Iterator[Remark]:
    need = pin.held_by
    if need and names.in_stack(pin.name):
        why = need.why or need
        if need.basis and need.basis.kind is REPORTED:
            source = need.basis.source
            yield remark(Topic.PIN_HELD_ON_REPORTS, name=pin.name, version=pin.version, why=why, source=source)
        else:
            yield remark(Topic.PIN_HELD, name=pin.name, version=pin.version, why=why)
    if pin.action is Action.REINSTALL and not finder.inputs.request.forces(pin.name):
        damage = finder.installed[pin.name].damage
        if damage:
            yield remark(Topic.REINSTALLED_FOR_DAMAGE, name=pin.name, path=damage[0])
        else:
            yield remark(Topic.REINSTALLED_FOR_TWIN, name=pin.name)
