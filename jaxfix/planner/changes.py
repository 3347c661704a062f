"""Set a choice against what is installed: what stays, what comes and what goes."""

from __future__ import annotations

from typing import Sequence

from jaxfix.backends import vendor_of
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.candidates.outcome import Choice, Resolution
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Action, Pin, Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.rules.causes import Cause


def work_out(choice: Choice, target: Target, finder: ReleaseFinder) -> tuple[tuple[Pin, ...], tuple[str, ...]]:
    """The pins, jax first, and the names to remove."""
    resolution = choice.resolution
    releases = [*choice.option.releases, *sorted(resolution.releases, key=lambda release: release.name)]
    planned = {release.name for release in releases}
    remove = tuple(sorted(_removals(choice.option, target, finder) - planned))
    hurt = _hurt(releases, remove, finder)
    # A neighbour's NVIDIA wheel is no part of the plan, unless it has to be made whole again.
    for name in sorted(hurt - planned - set(remove)):
        if names.is_nvidia(name) and name in finder.demands.held:
            releases += filter(finder.is_installed, finder.offered(name))
    pins = _pins(releases, resolution, hurt, finder)
    _spare_conda(pins, remove, finder)
    return pins, remove


def of_the_request(resolution: Resolution, finder: ReleaseFinder) -> tuple[Pin, ...]:
    """The pins of a plan without JAX."""
    return _pins(sorted(resolution.releases, key=lambda release: release.name), resolution, set(), finder)


def _pins(
    releases: Sequence[Release], resolution: Resolution, hurt: set[str], finder: ReleaseFinder
) -> tuple[Pin, ...]:
    extras: dict[str, set[str]] = {}
    for entry in finder.inputs.wanted:
        if entry.requirement and not entry.implied and not entry.of_project:
            extras.setdefault(entry.name, set()).update(entry.requirement.extras)
    pins = []
    for release in releases:
        pin = _pin(release, resolution, finder, release.name in hurt)
        if release.name in extras:
            pin = pin._replace(requested=True, extras=tuple(sorted(extras[release.name])))
        if not (finder.inputs.request.only_deps and pin.requested and not names.in_stack(pin.name)):
            pins.append(pin)
    return tuple(pins)


def _removals(option: Option, target: Target, finder: ReleaseFinder) -> set[str]:
    """Every plugin and libtpu, and what else the vendor finds in the way."""
    installed = finder.inputs.environment.dists
    found = {name for name, dist in installed.items() if _is_a_spare_plugin(dist, option, target, finder)}
    found.update(vendor_of(target.accelerator).conflicts(option, finder))
    return {name for name in found if not installed[name].inherited}


def _is_a_spare_plugin(dist: Dist, option: Option, target: Target, finder: ReleaseFinder) -> bool:
    backend = names.backend_of(dist.name)
    if backend is None:
        return False
    if backend.accelerator in target.passed_over and not target.is_accelerated and finder.is_installed(option.jaxlib):
        return False  # nobody asked for it to go, and it may work where jaxfix cannot see
    serves_another = any(need.origin is Origin.NEIGHBOUR for need in finder.demands.on(dist.name))
    return names.is_jax(dist.name) or not (serves_another or dist.conda)


def _hurt(releases: Sequence[Release], remove: Sequence[str], finder: ReleaseFinder) -> set[str]:
    """The installed packages that have lost files, or will: removing a wheel takes the files of any twin with it."""
    environment = finder.inputs.environment
    going = {*remove, *(release.name for release in releases if not finder.is_installed(release))}
    hurt = {dist.name for dist in environment.duplicates}
    for dist in environment.dists.values():
        if not dist.inherited and (dist.damage or going.intersection(dist.shares_files_with)):
            hurt.add(dist.name)
    return hurt


def _pin(release: Release, resolution: Resolution, finder: ReleaseFinder, hurt: bool) -> Pin:
    pin = Pin(release.name, release.version, Action.INSTALL, requires=release.requires, place=release.place)
    dist = finder.installed.get(release.name)
    if dist:
        pin = pin._replace(previous=dist.version)
    if dist and finder.is_installed(release):
        forced = finder.inputs.request.forces(release.name) and not dist.conda
        if not hurt and not forced and not _may_differ(release, dist):
            return pin._replace(action=Action.KEEP)
        pin = pin._replace(action=Action.REINSTALL)
        release = next(filter(finder.is_installed, finder.offered(release.name)), release)
    pin = pin._replace(files=finder.files(release))
    need = _binding_need(release, resolution, finder)
    if need and need.origin is not Origin.USER:  # the user's own bound is no surprise
        return pin._replace(held_by=need)
    return pin


def _may_differ(release: Release, installed: Dist) -> bool:
    """As with pip, source on this machine is installed again even if its version is the same."""
    if release.place is None:
        return False
    is_a_wheel = any(file.is_wheel for file in release.files)
    return (
        installed.from_folder
        or release.place.entry.editable
        or (release.place.url.startswith("file:") and not is_a_wheel)
    )


def _binding_need(release: Release, resolution: Resolution, finder: ReleaseFinder) -> Need | None:
    """The need that keeps a package of the stack from its next newer release, unless its own wheels declare it."""
    if names.is_jax(release.name) or not names.in_stack(release.name):
        return None
    own = names.version(release.version)
    newer = [other for other in finder.offered(release.name) if names.version(other.version) > own]
    following = next(filter(finder.usable, reversed(newer)), None)
    if following is None:
        return None
    for need in resolution.needs:
        if need.name != release.name or need.origin is Origin.DECLARED:
            continue
        if names.admits(need.spec, release.version) and not names.admits(need.spec, following.version):
            return need
    return None


def _spare_conda(pins: Sequence[Pin], remove: Sequence[str], finder: ReleaseFinder) -> None:
    owned = [dist.name for dist in finder.inputs.environment.dists.values() if dist.conda and names.is_jax(dist.name)]
    touched = [*(pin.name for pin in pins if pin.action is not Action.KEEP), *remove]
    if owned and any(names.is_jax(name) or names.is_nvidia(name) for name in touched):
        # conda's plugins come inside its jaxlib.
        packages = tuple(name for name in ("jax", "jaxlib") if name in owned) or ("jaxlib",)
        raise Refusal(
            Cause.CONDA_BUILD_OR_MIX,
            remark(Topic.CONDA_OWNS_JAX, packages=packages),
            remark(Topic.REMOVE_FROM_CONDA, packages=packages),
        )
