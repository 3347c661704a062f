"""Force in what the rules forbid, and see whether it really fails.

The trials are derived from the rules, so they move when a rule does. Each takes the two releases on either side of a
limit. The allowed one must work, which shows that the other fails because of the limit and for no other reason.
"""

from __future__ import annotations

import enum
import functools
import pathlib
import subprocess
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.rules import builds, cuda, libraries, releases
from jaxfix.rules.basis import MEASURED
from tools.audit import catalog, command, common, predictions
from tools.audit.catalog import JaxRelease
from tools.audit.command import Jaxfix
from tools.audit.experiments import Evidence, Laboratory, State
from tools.audit.versions import admits, numbers, split

_COMMON_GPU = "8.0"
PLAN_SECONDS = 40  # A plan takes about one, and the first of a run may spend twenty on refreshing its index.


class Side(NamedTuple):
    """A set of packages on one side of a limit."""

    pins: Mapping[str, str]
    target: Sequence[str]  # The options that tell `jaxfix plan` what machine it is for.
    experiment: Callable[[], Evidence]


class Trial(NamedTuple):
    """One limit, with the nearest set that it forbids and the nearest that it allows."""

    name: str
    forbidden: Side
    allowed: Side
    operator: str = "=="  # How the planner is asked for the pins.


class Answer(enum.Enum):
    """What the planner did when it was asked for a set."""

    OFFERS = enum.auto()
    REFUSES = enum.auto()  # Or, for a known-bad release, chooses another.
    HANGS = enum.auto()


class Observed(NamedTuple):
    """What became of one side of a trial."""

    answer: Answer
    evidence: Evidence


class Outcome(NamedTuple):
    """What became of both sides of a trial."""

    name: str
    forbidden: Observed
    allowed: Observed


class Supplies(NamedTuple):
    """What trials are made from."""

    laboratory: Laboratory
    jax_releases: Sequence[JaxRelease]
    versions_of: Callable[[str], list[str]]  # A package's releases, oldest first.


def edges(versions: Sequence[str], allows: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    """Each pair of neighbouring versions that a rule separates, the forbidden one first."""
    for older, newer in zip(versions, versions[1:]):
        if allows(older) and not allows(newer):
            yield newer, older
        if allows(newer) and not allows(older):
            yield older, newer


def _target(major: int, capability: str = _COMMON_GPU) -> list[str]:
    return ["--cuda", str(major), "--libs", "pip", *command.two_gpus(capability)]


def gpu_libraries(supplies: Supplies) -> Iterator[Trial]:
    """A cuDNN or an NCCL that is too new or too old for a GPU."""

    def side(package: str, version: str, major: int, capability: str) -> Side:
        experiment = functools.partial(supplies.laboratory.holds_code, package, version, capability)
        return Side({package: version}, _target(major, capability), experiment)

    for span in libraries.GPU_RANGES:
        for major in span.majors:
            package = cuda.wheel_name(span.library, major)
            covered = [gpu.capability for gpu in predictions.x86_gpus() if predictions.range_covers(span, major, gpu)]
            for bad, good in edges(supplies.versions_of(package), functools.partial(admits, span.versions)):
                for capability in covered:
                    sides = [side(package, version, major, capability) for version in (bad, good)]
                    yield Trial(f"{package} {bad} for {capability}", *sides)


def ptxas(supplies: Supplies) -> Iterator[Trial]:
    """A ptxas that is too new or too old for a GPU."""
    majors = {}
    for major in sorted(cuda.MIN_DRIVER):
        for version in supplies.versions_of(cuda.wheel_name("ptxas", major)):
            if numbers(version)[0] == major:
                majors[version] = major

    def side(version: str, capability: str) -> Side:
        package = cuda.wheel_name("ptxas", majors[version])
        experiment = functools.partial(supplies.laboratory.assembles, package, version, capability)
        return Side({package: version}, _target(majors[version], capability), experiment)

    for gpu in predictions.x86_gpus():
        for bad, good in edges(list(majors), functools.partial(predictions.ptxas_serves, gpu=gpu)):
            yield Trial(f"ptxas {bad} for {gpu.capability}", side(bad, gpu.capability), side(good, gpu.capability))


def _jax_for_gpu(supplies: Supplies, jax: str, major: int, capability: str) -> Side:
    experiment = functools.partial(supplies.laboratory.serves_gpu, jax, major, capability)
    return Side({"jax": jax}, _target(major, capability), experiment)


def cuda_majors(supplies: Supplies) -> Iterator[Trial]:
    """The newest jax with two CUDA majors, on one that has dropped a GPU. The newest GPU that it dropped is tried."""
    release = [found for found in supplies.jax_releases if len(found.cuda_majors) > 1][-1]
    for last, dropping in zip(release.cuda_majors, release.cuda_majors[1:]):
        dropped = [gpu.capability for gpu in predictions.x86_gpus() if gpu.last_major == last]
        for capability in dropped[-1:]:
            sides = [_jax_for_gpu(supplies, release.jax, major, capability) for major in (dropping, last)]
            yield Trial(f"jax {release.jax} on CUDA {dropping} for {capability}", *sides)


def new_gpus(supplies: Supplies) -> Iterator[Trial]:
    """A jax that is too old for a GPU, where that limit is said to be measured."""
    for gpu in predictions.x86_gpus():
        if gpu.basis.kind != MEASURED:
            continue
        major = numbers(gpu.first_ptxas)[0]
        for bad, good in edges(_with_plugin(supplies, major), functools.partial(admits, f">={gpu.first_jaxlib}")):
            sides = [_jax_for_gpu(supplies, jax, major, gpu.capability) for jax in (bad, good)]
            yield Trial(f"jax {bad} for {gpu.capability}", *sides)


def _with_plugin(supplies: Supplies, major: int) -> list[str]:
    """The releases of jax that have a jaxlib and a plugin of their own version."""
    own = [release for release in supplies.jax_releases if release.jax == release.jaxlib]
    return [release.jax for release in own if major in release.cuda_majors]


def links(supplies: Supplies) -> Iterator[Trial]:
    """A maths library beside too old a release of a library that it links to."""

    def side(pins: dict[str, str], major: int) -> Side:
        return Side(pins, _target(major), functools.partial(supplies.laboratory.loads, *_requirements(pins)))

    for link in libraries.LINKS:
        linked, specifier = split(link.requirement)
        covered = [version for version in supplies.versions_of(link.package) if admits(link.versions, version)]
        for first in covered[:1]:
            major = cuda.wheel_major(link.package, first)
            assert major
            for bad, good in edges(supplies.versions_of(linked), functools.partial(admits, specifier)):
                sides = [side({link.package: first, linked: version}, major) for version in (bad, good)]
                yield Trial(f"{link.package} {first} with {linked} {bad}", *sides)


def ceilings(supplies: Supplies) -> Iterator[Trial]:
    """A NumPy, SciPy or nvcc wheel above a ceiling, under the newest jax that the ceiling applies to."""

    def side(release: JaxRelease, package: str, version: str) -> Side:
        pins = {**_jax_pins(release), package: version}
        in_force = predictions.bounds_in_force(releases.CEILINGS, _jax_pins(release))
        others = [bound.requirement for bound in in_force if split(bound.requirement)[0] != package]
        experiment = functools.partial(supplies.laboratory.computes, *_requirements(pins), *others)
        major = cuda.wheel_major(package, version)
        if major:
            return Side(pins, _target(major), experiment)
        return Side(pins, ["--cpu"], experiment)

    for bound in (*releases.CEILINGS, *libraries.CEILINGS):
        package, specifier = split(bound.requirement)
        if cuda.library_of(package) == "cudnn":
            continue  # JAX refuses a cuDNN release only once it has met a driver.
        covered = [found for found in supplies.jax_releases if predictions.bounds_in_force([bound], _jax_pins(found))]
        for release in covered[-1:]:
            for bad, good in edges(supplies.versions_of(package), functools.partial(admits, specifier)):
                sides = [side(release, package, version) for version in (bad, good)]
                yield Trial(f"jax {release.jax} with {package} {bad}", *sides)


def _jax_pins(release: JaxRelease) -> dict[str, str]:
    return {"jax": release.jax, "jaxlib": release.jaxlib}


def cudnn_majors(supplies: Supplies) -> Iterator[Trial]:
    """The releases on either side of a change of cuDNN major, each with the other's cuDNN."""

    def cudnn_for(jax: str, major: int) -> str:
        floor = builds.build_for(jax, major).cudnn
        versions = supplies.versions_of(cuda.wheel_name("cudnn", major))
        return next(version for version in versions if admits(f">={floor}", version))

    def side(jax: str, major: int, cudnn: str) -> Side:
        pins = {catalog.plugin_name(major): jax, cuda.wheel_name("cudnn", major): cudnn}
        experiment = functools.partial(supplies.laboratory.finds_cudnn, major, *_requirements(pins))
        return Side(pins, _target(major), experiment)

    for major in catalog.CUDA_MAJORS:
        jaxes = _with_plugin(supplies, major)
        for older, newer in zip(jaxes, jaxes[1:]):
            if numbers(cudnn_for(older, major))[0] == numbers(cudnn_for(newer, major))[0]:
                continue
            for jax, other in ((older, newer), (newer, older)):
                bad, good = cudnn_for(other, major), cudnn_for(jax, major)
                yield Trial(f"jax {jax} with cuDNN {bad}", side(jax, major, bad), side(jax, major, good))


def known_bad(supplies: Supplies) -> Iterator[Trial]:
    """A release that the planner skips unless it is asked for, against the next one that it does not skip."""
    laboratory = supplies.laboratory

    def with_cuda(jax: str) -> Evidence:
        computed = laboratory.computes(f"jax=={jax}", cuda.wheel_name("ptxas", 12))
        if computed.state is State.FAILS:
            return computed
        return laboratory.loads(f"jax[cuda12]=={jax}")

    def side(jax: str, needs_cuda: bool) -> Side:
        if needs_cuda:
            return Side({"jax": jax}, _target(12), functools.partial(with_cuda, jax))
        return Side({"jax": jax}, ["--cpu"], functools.partial(laboratory.has_no_regression, f"jax=={jax}"))

    sound = [release.jax for release in supplies.jax_releases if release.jax not in releases.KNOWN_BAD]
    for bad in releases.KNOWN_BAD:
        later = [jax for jax in sound if numbers(jax) > numbers(bad)]
        good = next(iter(later), sound[-1])
        needs_cuda = releases.KNOWN_BAD[bad].cuda_only
        yield Trial(f"jax {bad}", side(bad, needs_cuda), side(good, needs_cuda), operator="<=")


KINDS: dict[str, Callable[[Supplies], Iterator[Trial]]] = {
    "cuDNN or NCCL for a GPU": gpu_libraries,
    "ptxas for a GPU": ptxas,
    "CUDA major for a GPU": cuda_majors,
    "jax for a GPU": new_gpus,
    "linked library": links,
    "ceiling": ceilings,
    "cuDNN major": cudnn_majors,
    "known-bad release": known_bad,
}


def _requirements(pins: Mapping[str, str], operator: str = "==") -> list[str]:
    return [f"{package}{operator}{version}" for package, version in pins.items()]


def _ask(jaxfix: Jaxfix, side: Side, operator: str) -> Answer:
    try:
        plan = jaxfix.plan(["jax", *_requirements(side.pins, operator), *side.target], PLAN_SECONDS)
    except subprocess.TimeoutExpired:
        return Answer.HANGS
    if side.pins.items() <= plan.get("pins", {}).items():
        return Answer.OFFERS
    return Answer.REFUSES


def try_both(jaxfix: Jaxfix, trial: Trial) -> Outcome:
    forbidden = Observed(_ask(jaxfix, trial.forbidden, trial.operator), trial.forbidden.experiment())
    allowed = Observed(_ask(jaxfix, trial.allowed, trial.operator), trial.allowed.experiment())
    print(f"  tried {trial.name}: {forbidden.evidence.detail}", flush=True)
    return Outcome(trial.name, forbidden, allowed)


def measure(work: pathlib.Path) -> dict[str, list[Outcome]]:
    """The outcomes of each kind of trial. The planner is asked again on every run."""
    with common.scratch(work) as shared:
        jaxfix = Jaxfix(shared)
        versions_of = functools.partial(common.releases, work)
        supplies = Supplies(Laboratory(work, shared), catalog.jax_releases(), versions_of)
        return {kind: [try_both(jaxfix, trial) for trial in trials(supplies)] for kind, trials in KINDS.items()}
