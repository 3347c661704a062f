"""Put a choice into words: why this, why not something newer, and what to watch for."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from jaxfix.base.text import listed, numbers
from jaxfix.model import names
from jaxfix.planner import changes, shadows, toolkits
from jaxfix.planner.choose import Choice, Outcome, Rejection
from jaxfix.planner.records import REINSTALL, USER, Objection, Option, Pin
from jaxfix.rules import builds, cuda, gpus, releases
from jaxfix.rules.basis import REPORTED, Basis


def label(option: Option) -> str:
    return f"{option.jax} on CUDA {option.build.major}" if option.build else str(option.jax)


def _sourced(text: str, basis: Basis | None) -> str:
    return f"{text} (reported, not reproduced: {basis.source})" if basis and basis.kind == REPORTED else text


def said(objections: Iterable[Objection]) -> str:
    return "; ".join(_sourced(objection.text, objection.basis) for objection in objections)


def said_of(option: Option, objections: Iterable[Objection]) -> str:
    """The same, for a sentence that has just named the option."""
    return re.sub(rf"^{re.escape(str(option.jax))} ", "it ", said(objections))


def nearest(rejections: Iterable[Rejection]) -> Rejection | None:
    """The option that came closest to working; among equals, the one that was preferred."""

    def distance(rejection: Rejection) -> tuple[int, ...]:
        found, build = rejection.objections, rejection.option.build
        causes = {objection.cause for objection in found}
        return (
            not rejection.option.paired,
            not rejection.resolved,
            0 if rejection.resolved else max(objection.distance for objection in found),
            len(causes),
            not any(objection.blames for objection in found),
            build.major if build and causes == {"driver-too-old"} else 0,
        )

    return min((rejection for rejection in rejections if rejection.objections), key=distance, default=None)


def _why_this_jax(outcome: Outcome, choice: Choice, told: set[tuple[str, int]]) -> Iterator[str]:
    option, shelf = choice.option, outcome.shelf
    newest = shelf.offered("jax")[0]
    if any(dist.name == "jax" for dist in shelf.inputs.incoming):
        yield f"{option.jax} comes from the place you named."
        return
    if choice.kept:
        hint = "" if newest is option.jax else "; -U looks for a newer one"
        yield f"The installed {option.jax} can work, so it stays{hint}."
        return
    misses: dict[str, list[Rejection]] = {}
    for rejection in outcome.rejections:
        misses.setdefault(rejection.option.jax.version, []).append(rejection)
    asked = [str(n) for n in shelf.jax_needs if n.kind == USER and not names.admits(n.spec, newest.version)]
    if newest is option.jax:
        yield f"{option.jax} is the newest release."
    elif newest.version not in misses:
        yield f"Not {newest}: {listed(asked) or f'no {option.backend} build of it is on offer'}."
    # The newest, the next ones up, and the one that is being replaced.
    newer = sorted((v for v in misses if names.version(v) > names.version(option.jax.version)), key=names.version)
    replaced = [shelf.installed["jax"].version] if "jax" in shelf.installed else []
    following = newer[: 2 if newer and newer[0] in releases.KNOWN_BAD else 1]
    for version in dict.fromkeys(newer[-1:] + following + [v for v in replaced if v != option.jax.version]):
        alike = [rejection for rejection in misses.get(version, ()) if rejection.option.backend == option.backend]
        miss = nearest(alike) or nearest(misses.get(version, ()))
        fresh = [o for o in miss.objections if (o.cause, o.distance) not in told] if miss else []
        if miss and fresh:
            told.add((fresh[0].cause, fresh[0].distance))
            yield f"Not {label(miss.option)}: {said_of(miss.option, fresh[:1])}."


def reasons(outcome: Outcome, choice: Choice, pins: tuple[Pin, ...]) -> Iterator[str]:
    option, shelf = choice.option, outcome.shelf
    yield from outcome.target.reasons
    told: set[tuple[str, int]] = set()
    yield from _why_this_jax(outcome, choice, told)
    if option.build:
        yield from _build_reasons(outcome, option, told)
    for pin in pins:
        if pin.why and names.in_stack(pin.name):
            need = changes.binding_need(
                next(r for r in shelf.offered(pin.name) if r.version == pin.version), choice, shelf
            )
            yield f"{pin.name} {pin.version}: {_sourced(pin.why, need.basis if need else None)}."
        if pin.action == REINSTALL and not shelf.inputs.request.forces(pin.name):
            damage = shelf.installed[pin.name].damage
            fault = f"{damage[0]} is missing or not its own" if damage else "its files are mixed with another copy's"
            yield f"{pin.name} is reinstalled: {fault}."


def _build_reasons(outcome: Outcome, option: Option, told: set[tuple[str, int]]) -> Iterator[str]:
    assert option.build
    higher = nearest(
        rejection
        for rejection in outcome.rejections
        if rejection.option.jax is option.jax and (rejection.option.build or option.build).major > option.build.major
    )
    said_already = higher and option.build.major < 12 and (higher.objections[0].cause, 0) in told
    if higher and higher.option.build and not said_already:
        yield f"Not CUDA {higher.option.build.major}: {said(higher.objections[:2])}."
    if option.toolkit and option.libs == "local":
        kit = option.toolkit
        yield f"The libraries come from CUDA {kit.cuda} and cuDNN {kit.cudnn} at {kit.root}, not from pip."
    stands_in = option.plugin and numbers(option.jaxlib.version) <= builds.LAST_PREFERRING_LEGACY
    if stands_in and not outcome.shelf.inputs.request.legacy:
        yield "Without the page of +cuda wheels, the plugin wheels of this release stand in for them."


def warnings(outcome: Outcome, choice: Choice, pins: tuple[Pin, ...]) -> Iterator[str]:
    option, target, environment = choice.option, outcome.target, outcome.shelf.inputs.environment
    yield from target.warnings
    for objection in choice.objections:
        waived = f" Going ahead, as --allow {objection.cause} asks." * objection.hard
        yield f"{label(option)}: {said([objection])}.{waived}"
    if numbers(option.jax.version) > builds.LAST_AUDITED:
        yield f"{option.jax} is newer than jaxfix's rules, so it is unaudited and planned from its own metadata."
    if option.jax.yanked:
        yield f"{option.jax} was yanked by its authors."
    for path in environment.shadows:
        yield f"Python finds {path} before this environment's copy. Remove it, or take its folder off PYTHONPATH."
    for pin in pins:
        dist = environment.dists.get(pin.name)
        if dist and dist.inherited and pin.version != dist.version:
            yield f"{dist} lies outside this environment, at {dist.info}; the new one wins only if it comes first."
    for dist in environment.dists.values():
        if dist.inherited and names.plugin_major(dist.name) and all(pin.name != dist.name for pin in pins):
            yield f"{dist} lies outside this environment, so it cannot be removed, and JAX will load it."
    if any(pin.name == "jaxlib" and pin.previous not in (None, pin.version) for pin in pins):
        for dist in environment.dists.values():
            if names.is_vendor_plugin(dist.name) and all(
                other.name != dist.name for other in outcome.shelf.inputs.incoming
            ):
                yield f"{dist} is left as it is, and may not suit {option.jaxlib}. Name its extra to move both."
    if environment.leftovers:
        yield f"An interrupted pip left {listed(environment.leftovers[:3])}. These can be deleted."
    if option.build:
        yield from _build_warnings(outcome, choice, {pin.name: pin.version for pin in pins})


def _build_warnings(outcome: Outcome, choice: Choice, pins: dict[str, str]) -> Iterator[str]:
    option, target = choice.option, outcome.target
    build, jaxlib = option.build, numbers(option.jaxlib.version)
    assert build
    if target.major and build.major > cuda.NEWEST_MAJOR:
        yield f"CUDA {build.major} is newer than jaxfix's rules: the drivers and GPUs it needs are a guess."
    elif build.basis.kind == REPORTED:
        yield f"What {option.jaxlib} needs is known from {build.basis.source}."
    for capability in target.capabilities:
        basis = gpus.generation(capability).basis
        if basis.kind == REPORTED:
            yield _sourced(f"Support for a GPU of capability {capability} is not certain", basis) + "."
    if option.toolkit and option.libs == "local" and not option.toolkit.on_loader_path:
        yield f"The loader does not find {option.toolkit.root} by itself; start programs with `jaxfix run -- COMMAND`."
    if option.toolkit and option.libs == "local" and target.gpu_unknown and build.major == 12:
        oldest = [builds.oldest_gpu(jaxlib)]
        for gap in toolkits.cudnn_objections(option.toolkit.cudnn, build, jaxlib, oldest, "the local cuDNN"):
            yield f"The GPU is unknown, and {gap.text}. For such a GPU, give --gpu or --libs pip."
    for machine in target.machines:
        problems = [
            *list(shadows.ptxas_problems(machine, build, jaxlib))[:1],
            *shadows.library_problems(machine, build, jaxlib, pins),
        ]
        for problem in problems:
            yield f"{said([problem])}. Start programs with `jaxfix run -- COMMAND`, which puts that right."
