"""One check per rule. Each says why an option cannot work, or why another would be better."""

from __future__ import annotations

from typing import Iterator

from jaxfix.base.text import Numbers, dotted, numbers
from jaxfix.model import names
from jaxfix.model.machine import Machine
from jaxfix.planner import extras, toolkits
from jaxfix.planner.needs import FRAMEWORK
from jaxfix.planner.records import NEIGHBOUR, USER, Objection, Option, Target
from jaxfix.planner.shelf import Shelf
from jaxfix.rules import builds, cuda, gpus, libraries, releases
from jaxfix.rules.builds import Build

_DRIVER = "driver-too-old"


def objections(option: Option, target: Target, shelf: Shelf) -> list[Objection]:
    found = [*_wheels(option, shelf), *_neighbours(option, shelf), *_release(option)]
    if option.build:
        found += _major(option.build, target, shelf)
        found += gpu_objections(option.build, numbers(option.jaxlib.version), target.capabilities)
        for machine in target.machines:
            found += _driver(option, machine)
            found += _libraries(option, machine)
    return list(dict.fromkeys(found))


def _wheels(option: Option, shelf: Shelf) -> Iterator[Objection]:
    for release in option.releases:
        if not shelf.usable(release):
            yield shelf.why_unusable([release])
            return


def _neighbours(option: Option, shelf: Shelf) -> Iterator[Objection]:
    versions = {release.name: release.version for release in option.releases}
    for need in shelf.jax_needs:
        if need.name in versions:
            broken = not names.admits(need.spec, versions[need.name])
        else:
            broken = option.build is not None and names.plugin_major(need.name) == option.build.major
        if broken and need.kind == NEIGHBOUR:
            yield Objection(need.cause, str(need), blames=need.by)
        elif broken and need.installs:
            yield Objection(need.cause, str(need), waivable=False)


def _release(option: Option) -> Iterator[Objection]:
    if option.jax.version in releases.KNOWN_BAD:
        flaw, basis, cuda_only = releases.KNOWN_BAD[option.jax.version]
        if option.build or not cuda_only:
            yield Objection("version-skew", f"it {flaw}", False, basis)
    if not option.paired:
        yield Objection("version-skew", f"it accepts {option.jaxlib}, but was released with a newer one", False)


def _major(build: Build, target: Target, shelf: Shelf) -> Iterator[Objection]:
    tied = list(shelf.demands.majors)
    for need in shelf.jax_needs:
        if need.kind != USER and need.extras:
            spelled = need._replace(name=f"{need.name}[{','.join(need.extras)}]", cause="dual-cuda-plugins")
            tied += [(major, spelled) for major in extras.read([need]).majors]
    for major, need in tied:
        if major != build.major:
            text = f"an environment holds one CUDA major, and {need}"
            cause = FRAMEWORK if need.kind == NEIGHBOUR and need.cause != "dual-cuda-plugins" else "dual-cuda-plugins"
            yield Objection(cause, text, blames=need.by or None)
            break
    if target.major or tied or build.major <= 12:
        return
    if build.major > cuda.NEWEST_MAJOR:
        yield Objection("wheel-not-resolvable", f"CUDA {build.major} is newer than jaxfix's rules", False)
    if any(machine.cuda_ceiling is None for machine in target.machines):
        yield Objection(_DRIVER, "the driver is unknown, and CUDA 12 runs on more drivers", False)
    elif target.gpu_unknown:
        yield Objection("gpu-too-old", "the GPU is unknown, and CUDA 12 runs on more GPUs", False)


def gpu_objections(build: Build, jaxlib: Numbers, capabilities: tuple[str, ...]) -> Iterator[Objection]:
    for capability in capabilities:
        generation = gpus.generation(capability)
        gpu = f"a {generation.family} GPU (capability {capability})".replace("a unknown", "this")
        gpu = gpu.replace("a A", "an A")
        if generation.last_major and build.major > generation.last_major:
            yield Objection("gpu-too-old", f"CUDA {build.major} cannot use {gpu}")
        elif numbers(capability) < numbers(builds.oldest_gpu(jaxlib)):
            yield Objection("gpu-too-old", f"it has no code for {gpu}")
        if jaxlib < numbers(generation.first_jaxlib):
            yield Objection(
                "gpu-too-new", f"{gpu} needs jax {generation.first_jaxlib} or later", basis=generation.basis
            )
        elif build.major < numbers(generation.first_ptxas)[0]:
            yield Objection("gpu-too-new", f"{gpu} needs CUDA {generation.first_ptxas}", basis=generation.basis)


def driver_objection(build: Build, machine: Machine) -> Objection | None:
    ceiling, version = machine.cuda_ceiling, machine.driver_version
    if ceiling is None:
        return None
    floor = cuda.MIN_DRIVER.get(build.major)
    have = f"this one is {version}" if version else f"this one runs CUDA {dotted(ceiling)} at most"
    # A bare branch such as 525 stands for its later releases.
    below_floor = floor and version and numbers(version) < numbers(floor)[: len(numbers(version))]
    if ceiling[0] < build.major or (below_floor and not build.full_driver):
        wanted = f"driver {floor} or later" if floor else "a driver made for it"
        return Objection(_DRIVER, f"CUDA {build.major} needs {wanted}, and {have}", basis=cuda.MIN_DRIVER_BASIS)
    return None


def _driver(option: Option, machine: Machine) -> Iterator[Objection]:
    assert option.build
    too_old, ceiling = driver_objection(option.build, machine), machine.cuda_ceiling
    if too_old:
        yield too_old
    elif option.build.full_driver and option.libs == "pip" and ceiling and ceiling < libraries.CUDA_11_WHEELS:
        yield Objection(
            _DRIVER, "with pip's libraries it needs a driver for CUDA 11.8 (520 or later)", basis=cuda.TOOLKITS_BASIS
        )
    elif numbers(option.jax.version) > releases.LAST_JAX_FOR_SHAKY_DRIVERS and has_shaky_driver(machine):
        text = "jax after 0.4.33 may fail on drivers 525 to 534, and works from 535"
        yield Objection(_DRIVER, text, False, releases.SHAKY_DRIVERS_BASIS)


def has_shaky_driver(machine: Machine) -> bool:
    version = machine.driver_version
    return numbers(version)[0] in releases.SHAKY_DRIVERS if version else machine.cuda_ceiling in ((12, 0), (12, 1))


def _libraries(option: Option, machine: Machine) -> Iterator[Objection]:
    if option.libs == "local":
        yield from toolkits.objections(option, toolkits.best(option, machine), machine)
    elif numbers(option.jaxlib.version) < builds.FIRST_WITH_PIP_LIBRARIES:
        yield Objection(toolkits.LIBRARIES, "jaxlib before 0.4.7 cannot use pip's CUDA libraries", waivable=False)
