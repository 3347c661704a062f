"""Set a choice against what is installed: what stays, what comes and what goes."""

from __future__ import annotations

from typing import Sequence

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import Refusal
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Action, Pin, Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner.choose import Choice
from jaxfix.planner.finder import ReleaseFinder
from jaxfix.planner.records import Option
from jaxfix.rules.causes import Cause


def work_out(choice: Choice, target: Target, finder: ReleaseFinder) -> tuple[tuple[Pin, ...], tuple[str, ...]]:
    """The pins, jax first, and the names to remove."""
    releases = [*choice.option.releases, *sorted(choice.resolution.releases, key=lambda release: release.name)]
    brought = {release.name for release in releases if _pip_brings(release, finder)}
    releases = [release for release in releases if release.name not in brought or names.in_stack(release.name)]
    planned = {release.name for release in releases}
    remove = tuple(sorted(_removals(choice.option, target, finder) - planned))
    hurt = _hurt(releases, remove, finder)
    # A neighbour's NVIDIA wheel is no part of the plan, unless it has to be made whole again.
    for name in sorted(hurt - planned - set(remove)):
        if names.is_nvidia(name) and name in finder.demands.held:
            releases += filter(finder.is_installed, finder.offered(name))
    pins = []
    for release in releases:
        if release.name in brought:
            pins.append(Pin(release.name, release.version, Action.KEEP))
        else:
            pins.append(_pin(release, choice, finder, release.name in hurt))
    _spare_conda(pins, remove, finder)
    return tuple(pins), remove


def _pip_brings(release: Release, finder: ReleaseFinder) -> bool:
    """Whether this release comes in with the other packages, so that the plan need not fetch it."""
    if not finder.is_installed(release) or all(dist.name != release.name for dist in finder.inputs.incoming):
        return False
    # A file of pins must hold jax's small dependencies even where pip would bring them anyway.
    return finder.inputs.environment.is_real or names.in_stack(release.name) or not finder.files(release)


def _removals(option: Option, target: Target, finder: ReleaseFinder) -> set[str]:
    """Every plugin and libtpu, and what else the vendor finds in the way."""
    installed = finder.inputs.environment.dists
    found = {name for name, dist in installed.items() if _is_a_spare_plugin(dist, option, target, finder)}
    found.update(finder.inputs.vendor_of(target).conflicts(option, finder))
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


def _pin(release: Release, choice: Choice, finder: ReleaseFinder, hurt: bool) -> Pin:
    pin = Pin(release.name, release.version, Action.INSTALL, finder.files(release))
    dist = finder.inputs.environment.dists.get(release.name)
    if dist:
        pin = pin._replace(previous=dist.version)
    if dist and finder.is_installed(release):
        forced = finder.inputs.request.forces(release.name) and not dist.conda
        if not hurt and not forced:
            return pin._replace(action=Action.KEEP)
        pin = pin._replace(action=Action.REINSTALL)
    need = _binding_need(release, choice, finder)
    if need and need.origin is not Origin.USER:  # the user's own bound is no surprise
        return pin._replace(held_by=need)
    return pin


def _binding_need(release: Release, choice: Choice, finder: ReleaseFinder) -> Need | None:
    """The need that keeps a dependency from its next newer release, unless a wheel plainly declares it."""
    if names.is_jax(release.name):
        return None
    offered = finder.offered(release.name)
    newer = offered[: [other.version for other in offered].index(release.version)]
    following = next(filter(finder.usable, reversed(newer)), None)
    if following is None:
        return None
    for need in choice.resolution.needs:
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
