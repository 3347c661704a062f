"""Set a choice against what is installed: what stays, what comes and what goes."""

from __future__ import annotations

from jaxfix.base.text import listed
from jaxfix.index.model import Release
from jaxfix.model import names
from jaxfix.model.errors import Refusal
from jaxfix.planner.choose import Choice
from jaxfix.planner.records import DECLARED, INSTALL, KEEP, REINSTALL, RULE, USER, Need, Pin
from jaxfix.planner.shelf import Shelf
from jaxfix.rules import cuda


def work_out(choice: Choice, shelf: Shelf) -> tuple[tuple[Pin, ...], tuple[str, ...]]:
    """The pins, jax first, and the names to remove."""
    environment = shelf.inputs.environment
    releases = [*choice.option.releases, *sorted(choice.resolution.releases, key=lambda release: release.name)]
    incoming = {dist.name for dist in shelf.inputs.incoming}
    # A file of pins must hold jax's small dependencies even where pip would bring them anyway.
    brought = {
        release.name
        for release in releases
        if release.name in incoming and shelf.is_installed(release)
        if environment.executable or names.in_stack(release.name) or not shelf.files(release)
    }
    releases = [release for release in releases if release.name not in brought or names.in_stack(release.name)]
    remove = _removals(choice, shelf, {release.name for release in releases})
    going = {*remove, *(release.name for release in releases if not shelf.is_installed(release))}
    # Removing a wheel takes the files of any twin with it.
    hurt = {
        dist.name
        for dist in environment.dists.values()
        if not dist.inherited and dist.name not in remove and (dist.damage or going & set(dist.shares_files_with))
    }
    hurt |= {dist.name for dist in environment.duplicates}
    planned = {release.name for release in releases}
    for name in sorted(hurt - planned - set(remove)):
        survivor = [release for release in shelf.offered(name) if shelf.is_installed(release)]
        if name.startswith("nvidia-") and name in shelf.demands.held:
            releases += survivor
    pins = tuple(
        Pin(r.name, r.version, KEEP) if r.name in brought else _pin(r, choice, shelf, r.name in hurt) for r in releases
    )
    _spare_conda(pins, remove, shelf)
    return pins, remove


def _pin(release: Release, choice: Choice, shelf: Shelf, hurt: bool) -> Pin:
    dist = shelf.inputs.environment.dists.get(release.name)
    action = INSTALL
    if dist and shelf.is_installed(release):
        action = REINSTALL if hurt or (shelf.inputs.request.forces(release.name) and not dist.conda) else KEEP
    need = None if action == KEEP else binding_need(release, choice, shelf)
    why = None if need is None or need.kind == USER else need.by if need.kind == RULE else str(need)
    return Pin(release.name, release.version, action, shelf.files(release), dist.version if dist else None, why)


def binding_need(release: Release, choice: Choice, shelf: Shelf) -> Need | None:
    """The need that keeps a dependency from its next newer release, unless a wheel plainly declares it."""
    if names.is_jax(release.name):
        return None
    offered = shelf.offered(release.name)
    newer = offered[: next(i for i, other in enumerate(offered) if other.version == release.version)]
    following = next(filter(shelf.usable, reversed(newer)), None)
    for need in choice.resolution.needs:
        holds = need.name == release.name and need.kind != DECLARED and names.admits(need.spec, release.version)
        if holds and following and not names.admits(need.spec, following.version):
            return need
    return None


def _removals(choice: Choice, shelf: Shelf, planned: set[str]) -> tuple[str, ...]:
    build, remove = choice.option.build, []
    for dist in shelf.inputs.environment.dists.values():
        if dist.name in planned or dist.inherited:
            continue
        major = cuda.wheel_major(dist.name, dist.version)
        if names.plugin_major(dist.name):
            remove.append(dist.name)
        elif build and major and dist.name not in shelf.demands.held and not dist.conda:
            # JAX would load a wheel of its own major ahead of the local toolkit.
            in_the_way = choice.option.libs == "local" and cuda.library_of(dist.name) is not None
            if major != build.major or in_the_way:
                remove.append(dist.name)
    return tuple(sorted(remove))


def _spare_conda(pins: tuple[Pin, ...], remove: tuple[str, ...], shelf: Shelf) -> None:
    owned = [dist.name for dist in shelf.inputs.environment.dists.values() if dist.conda and names.is_jax(dist.name)]
    touched = [*(pin.name for pin in pins if pin.action != KEEP), *remove]
    if owned and any(names.is_jax(name) or name.startswith("nvidia-") for name in touched):
        packages = [name for name in ("jax", "jaxlib") if name in owned] or ["jaxlib"]
        raise Refusal(
            "conda-build-or-mix",
            f"conda owns {listed(packages)} here, and pip must not overwrite or mix with its files.",
            f"Run `conda remove --force {' '.join(packages)}`, then this command again.",
        )
