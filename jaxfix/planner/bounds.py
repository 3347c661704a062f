"""The requirements that come with an option: what its wheels declare, and what they should have."""

from __future__ import annotations

from typing import Iterable, Iterator

from jaxfix.base.text import numbers
from jaxfix.index.model import Release
from jaxfix.model import names
from jaxfix.planner.limits import has_shaky_driver
from jaxfix.planner.needs import need_from
from jaxfix.planner.records import DECLARED, RULE, Need, Option, Target
from jaxfix.planner.shelf import Shelf
from jaxfix.rules import builds, cuda, gpus, libraries, releases
from jaxfix.rules.basis import Basis
from jaxfix.rules.releases import Bound

_LIBRARIES, _DRIFT = "cuda-library-mismatch", "nvidia-wheel-drift"


def _rule(name: str, spec: str, why: str, cause: str, basis: Basis | None = None, installs: bool = False) -> Need:
    return Need(name, spec, RULE, why, cause, installs=installs, basis=basis)


def triggered(release: Release, table: Iterable[Bound]) -> Iterator[Need]:
    for bound in table:
        if bound.package == release.name and names.admits(bound.versions, release.version):
            name = names.required_name(bound.requirement)
            yield _rule(name, bound.requirement[len(name) :], bound.why, bound.cause, bound.basis)


def declared(release: Release, shelf: Shelf, extras: Iterable[str] = ()) -> Iterator[Need]:
    lines = (line for line in release.requires if not names.is_jax(names.required_name(line)))
    return (need_from(wanted, DECLARED, str(release)) for wanted in names.active(lines, shelf.markers, extras))


def implied(release: Release, option: Option, target: Target) -> Iterator[Need]:
    """What a dependency needs of its fellows without saying so."""
    table = [*releases.CEILINGS, *libraries.LINKS]
    if target.several_gpus and numbers(option.jaxlib.version) >= libraries.FIRST_CHECKING_SEVERAL_GPUS:
        table.append(libraries.SEVERAL_GPUS)
    return (need._replace(installs=True) for need in triggered(release, table))


def of_option(option: Option, target: Target, shelf: Shelf) -> list[Need]:
    needs: list[Need] = []
    for release in option.releases:
        needs += declared(release, shelf)
        needs += triggered(release, (*releases.CEILINGS, *(libraries.CEILINGS if option.build else ())))
    needs += _unproven_majors(option, needs, shelf)
    if option.build:
        wheels = list(_library_wheels(option, target, shelf))
        # With a local toolkit, wheels that a neighbour keeps would still be loaded first.
        needs += [
            need if option.libs == "pip" else need._replace(installs=need.name in shelf.demands.held) for need in wheels
            if option.libs == "pip" or need.installs or need.name in shelf.demands.held
        ]  # fmt: skip
    return needs


def _unproven_majors(option: Option, needs: list[Need], shelf: Shelf) -> list[Need]:
    """Keep a jax away from a NumPy or SciPy major that came out after it."""
    caps = []
    for name, major in releases.AUDITED_MAJORS.items():
        if numbers(option.jax.version) > builds.LAST_AUDITED:
            for release in reversed(shelf.inputs.catalog.releases(name)):
                final = not names.version(release.version).is_prerelease
                older = final and release.date and option.jax.date and release.date < option.jax.date
                required = not all(names.admits(need.spec, f"{major}.999") for need in needs if need.name == name)
                if older or (required and numbers(release.version)[0] == major + 1):
                    major = max(major, numbers(release.version)[0])
        why = f"{option.jax} is not known to work with {name} {major + 1}"
        caps.append(_rule(name, f"<{major + 1}", why, "python-dep-drift"))
    return caps


def _library_wheels(option: Option, target: Target, shelf: Shelf) -> Iterator[Need]:
    build, jaxlib = option.build, numbers(option.jaxlib.version)
    assert build
    major = build.major
    named = [
        need._replace(cause="cudnn-mismatch" if "cudnn" in need.name else _LIBRARIES)
        for need in (declared(option.plugin[0], shelf, ["with-cuda", "with_cuda"]) if option.plugin else ())
        if need.name.startswith("nvidia-")
    ]
    yield from named
    if not named:
        for library, floor in libraries.floors(build.min_cuda).items():
            if library != "nccl" or jaxlib >= libraries.FIRST_WITH_NCCL_WHEEL:
                yield Need(
                    cuda.wheel_name(library, major),
                    f">={floor}",
                    DECLARED,
                    str(option.jaxlib),
                    _LIBRARIES,
                    basis=libraries.FLOORS_BASIS,
                )
    spec, why = (
        f">={build.cudnn},<{numbers(build.cudnn)[0] + 1}",
        f"{option.jaxlib} needs cuDNN {build.cudnn} or a later {numbers(build.cudnn)[0]}.x",
    )
    yield _rule(cuda.wheel_name("cudnn", major), spec, why, "cudnn-mismatch", build.basis, installs=True)
    if major >= 13:
        # These names no longer carry the CUDA major, and the plugin sets no cap.
        for library in cuda.UNSUFFIXED:
            cap = f"<{cuda.wheel_series(library, major) + 1}"
            yield _rule(cuda.wheel_name(library, major), cap, f"later ones belong to CUDA {major + 1}", _DRIFT)
    for capability in target.capabilities:
        yield from _for_gpu(capability, build, target.several_gpus)


def _for_gpu(capability: str, build: builds.Build, several: bool) -> Iterator[Need]:
    generation = gpus.generation(capability)
    if numbers(build.min_cuda) < numbers(generation.first_ptxas) < (build.major + 1,):
        why = f"a GPU of capability {capability} needs CUDA {generation.first_ptxas}"
        for library in libraries.NEED_THE_GPUS_TOOLKIT:
            name = cuda.wheel_name(library, build.major)
            yield _rule(name, f">={generation.first_ptxas}", why, "gpu-too-new", generation.basis)
    for span in libraries.GPU_RANGES:
        applies = build.major in span.majors and (several or not span.several_gpus_only)
        if applies and numbers(span.oldest) <= numbers(capability) < numbers(span.before):
            cause = "gpu-too-old" if span.versions.startswith("<") else "gpu-too-new"
            yield _rule(cuda.wheel_name(span.library, build.major), span.versions, span.why, cause, span.basis)


def preferences(option: Option, target: Target) -> list[Need]:
    """Bounds that order the candidates and yield to every other."""
    if not option.build or option.build.major != 12:
        return []
    wishes = []
    if any(map(has_shaky_driver, target.machines)):
        why = "later ones are reported to fail on drivers 525 to 534"
        wishes.append(_rule("nvidia-cudnn-cu12", "<9.4", why, "driver-too-old", releases.SHAKY_DRIVERS_BASIS))
    if target.gpu_unknown:
        for need in _for_gpu(builds.oldest_gpu(numbers(option.jaxlib.version)), option.build, several=False):
            wishes.append(need._replace(by=f"the GPU is unknown, and {need.by}"))
    return wishes
