"""The reasons for a choice: why this, and why not something newer."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import public, some_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Outcome, Rejection, Told, nearest
from jaxfix.model import names
from jaxfix.model.needs import ObjectionsTo, Origin
from jaxfix.model.plan import Action, Pin
from jaxfix.model.remarks import Remark, Topic, remark, sentences
from jaxfix.model.stack import Libs
from jaxfix.planner.choose import choose_for
from jaxfix.planner.options import OptionLister
from jaxfix.rules import releases
from jaxfix.rules.basis import REPORTED
from jaxfix.rules.causes import Cause


def of_the_jax(outcome: Outcome, choice: Choice, told: Told) -> Iterator[Remark]:
    yield from outcome.target.reasons
    yield from _why_this_jax(outcome, choice, told)


def of_the_changes(outcome: Outcome, choice: Choice, pins: Sequence[Pin], remove: Sequence[str]) -> Iterator[Remark]:
    yield from _local_alternative(outcome, choice)
    for backend in filter(None, map(names.backend_of, remove)):
        if outcome.target.is_accelerated and backend.accelerator is not outcome.target.accelerator:
            yield remark(Topic.PLUGIN_REMOVED, kind=backend.accelerator.label)
    for pin in pins:
        yield from _about_a_pin(pin, outcome.finder)
    yield from _about_the_libraries(choice, pins, outcome.finder)
    yield from _about_old_clashes(outcome.finder)


def _about_old_clashes(finder: ReleaseFinder) -> Iterator[Remark]:
    forgiven = finder.demands.forgiven
    if forgiven:
        packages = list(dict.fromkeys(need.by for need in forgiven))
        wanted = list(dict.fromkeys(need.name for need in forgiven))
        yield remark(Topic.OLD_CLASHES, packages=some_of(packages, 3), names=some_of(wanted, 3))


def _local_alternative(outcome: Outcome, choice: Choice) -> Iterator[Remark]:
    """The jax that `--libs local` would allow, where `auto` took pip's CUDA libraries."""
    target = outcome.target
    if not choice.option.build or choice.option.libs is not Libs.PIP or target.libs or choice.kept:
        return
    if not any(kit.complete for machine in target.machines for kit in machine.toolkits):
        return
    local = choose_for(target._replace(libs=Libs.LOCAL), outcome.finder).choice
    if local and local.option.toolkit:
        yield remark(Topic.COULD_USE_TOOLKIT, root=local.option.toolkit.root, jax=str(local.option.jax))


def _about_the_libraries(choice: Choice, pins: Sequence[Pin], finder: ReleaseFinder) -> Iterator[Remark]:
    jax, needs = public(choice.option.jax.version), choice.resolution.needs
    coming = [pin for pin in pins if pin.action is Action.INSTALL]
    on_scipy = [need.why for need in needs if need.name == "scipy" and need.installs]
    if any(pin.name == "scipy" for pin in coming) and all(isinstance(why, Remark) for why in on_scipy):
        yield from (why for why in on_scipy if isinstance(why, Remark))
    given_a_version = {need.name for need in needs if need.origin is Origin.USER and need.spec}
    held = []
    for pin in coming:
        if not names.in_stack(pin.name) and pin.name not in given_a_version:
            newest = next(filter(finder.usable, finder.offered(pin.name)), None)
            patched = finder.patched(newest) if newest and newest.version != pin.version else []
            if any(not names.admits(need.spec, jax) for need in patched):
                held.append(pin.name)
    if held:
        yield remark(Topic.LIBRARIES_HELD, names=tuple(held), jax=jax)
    in_the_way = {need.name for need in needs if need.why == remark(Topic.MOVES_WITH_JAX)}
    moved = tuple(f"{pin.name} {pin.previous}" for pin in coming if pin.name in in_the_way and not pin.requested)
    if moved:
        yield remark(Topic.LIBRARIES_MOVED, libraries=moved, jax=jax)


def _why_this_jax(outcome: Outcome, choice: Choice, told: Told) -> Iterator[Remark]:
    option, finder = choice.option, outcome.finder
    jax, newest = str(option.jax), finder.offered("jax")[0]
    if "jax" in finder.inputs.places:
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
    named: set[str | None] = {None}  # each library that holds jax back is worth a line
    for version in _versions_worth_a_word(list(by_version), option, outcome.finder):
        rejections = by_version.get(version, [])
        same_backend = [rejection for rejection in rejections if rejection.option.backend == option.backend]
        miss = nearest(same_backend) or nearest(rejections)
        if miss is None:
            continue
        for objection in miss.objections:
            is_of_a_library = objection.cause is Cause.PYTHON_DEP_DRIFT and objection.blames not in named
            is_new = is_of_a_library or (objection.cause, objection.distance) not in told
            if is_new and not objection.unseats:
                named.add(objection.blames)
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
    if pin.action is Action.REINSTALL and not pin.place and not finder.inputs.request.forces(pin.name):
        damage = finder.installed[pin.name].damage
        if damage:
            yield remark(Topic.REINSTALLED_FOR_DAMAGE, name=pin.name, path=damage[0])
        else:
            yield remark(Topic.REINSTALLED_FOR_TWIN, name=pin.name)
