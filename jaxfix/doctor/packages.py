"""Look at the installed set, and hold it against the planner's own rules."""

from __future__ import annotations

import os
from typing import Iterator

from jaxfix.base.text import listed
from jaxfix.index.model import Index, Release
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.findings import Finding, Severity
from jaxfix.planner import bounds, limits, needs, shadows
from jaxfix.planner.records import NEIGHBOUR, Inputs, Option, Target
from jaxfix.planner.shelf import Shelf
from jaxfix.request.model import Request
from jaxfix.rules import cuda, releases
from jaxfix.rules.causes import CAUSES
from jaxfix.transaction import journal
from jaxfix.verify.records import Subject

SUSPECT = Severity.SUSPECT  # a fault if the smoke test fails too, and otherwise nothing


def found(cause: str, evidence: str, severity: str = Severity.FAULT, remedy: str | None = None) -> Finding:
    return Finding(cause, CAUSES[cause].summary, evidence, remedy or CAUSES[cause].remedy, severity)


def look(subject: Subject) -> Iterator[Finding]:
    environment = subject.environment
    if journal.pending(environment.layout.purelib):
        yield found("interrupted-install", f"{journal.location(environment.layout.purelib)} exists")
    for path in environment.shadows:
        yield found(
            "stale-jax-shadows",
            f"Python finds {path} before this environment's copy",
            SUSPECT if path.endswith("-info") else Severity.FAULT,
        )
    for path in ("jax.py", "jaxlib.py", os.path.join("jax", "__init__.py")):
        if os.path.isfile(path):
            yield found(
                "stale-jax-shadows", f"./{path} would be imported by programs started in this folder", Severity.WARNING
            )
    for path in environment.leftovers:
        loaded = os.path.basename(os.path.dirname(path)) == "jax_plugins"
        remedy = f"Delete {path}."
        yield found("dual-cuda-plugins" if loaded else "damaged-install", f"An interrupted pip left {path}",
                    Severity.FAULT if loaded else Severity.WARNING, remedy)  # fmt: skip
    absent = [name for name in ("jax", "jaxlib") if name not in environment.dists]
    if absent:
        yield found("jax-not-installed", f"{environment.executable} has no {listed(absent, 'or')}")
        return
    yield from _pairing(subject)
    yield from _files(subject)
    yield from _rules(subject)


def _pairing(subject: Subject) -> Iterator[Finding]:
    environment = subject.environment
    dists = environment.dists
    jax, jaxlib = dists["jax"], dists["jaxlib"]
    parts = [dist for dist in dists.values() if names.plugin_major(dist.name)]
    if len(environment.cuda_majors) > 1 or (parts and "+cuda" in jaxlib.version):
        yield found("dual-cuda-plugins", f"{listed(map(str, [jaxlib, *parts]))} are installed together")
    declared = [w for w in names.active(jax.requires, environment.platform.markers()) if w.name == "jaxlib"]
    accepted = str(declared[0].specifier) if declared else releases.accepted_jaxlibs(jax.version)
    public = jaxlib.version.partition("+")[0]
    if not names.admits(accepted, public):
        yield found("version-skew", f"{jax} needs jaxlib{accepted}, and {jaxlib} is installed")
    for part in parts:
        if part.version.partition("+")[0] != public:
            yield found("version-skew", f"{part} does not match {jaxlib}")
        for name in names.plugin_names(names.plugin_major(part.name) or 0):
            if name not in dists and not part.conda:
                yield found("version-skew", f"{part} is installed without {name}")
    if jax.conda != jaxlib.conda:
        yield found("conda-build-or-mix", f"conda owns {jax if jax.conda else jaxlib}, and pip the other", SUSPECT)
    if "jax-metal" in dists:
        yield found("macos", f"{dists['jax-metal']} is installed beside {jax}", SUSPECT)


def _files(subject: Subject) -> Iterator[Finding]:
    for dist in subject.environment.duplicates:
        yield found("damaged-install", f"{dist.name} is recorded twice, once as {dist.version}")
    for dist in subject.environment.dists.values():
        if dist.damage and (subject.build or not dist.name.startswith("nvidia-")):
            more = f" and {len(dist.damage) - 1} more" * (len(dist.damage) > 1)
            finding = found(_damage_cause(dist), f"{dist.damage[0]}{more} of {dist}: missing, or not its own")
            yield finding._replace(remedy="Run `jaxfix install`, which restores the files.")


def _damage_cause(dist: Dist) -> str:
    library = cuda.library_of(dist.name)
    if library == "cudnn" and not dist.shares_files_with:
        return "cudnn-mismatch"
    # These lie in folders that the wheels of every CUDA major share.
    shared = dist.shares_files_with or library in ("nccl", "nvshmem")
    return "nvidia-wheel-file-collision" if shared else "damaged-install"


def _as_release(dist: Dist) -> Release:
    return Release(dist.name, dist.version, requires=dist.requires)


def _rules(subject: Subject) -> Iterator[Finding]:
    environment, build = subject.environment, subject.build
    dists = environment.dists
    plugin = [dists[name] for name in names.plugin_names(build.major) if name in dists] if build else []
    libs = build and ("pip" if environment.has_pip_libraries(build.major) else "local")
    option = Option(
        _as_release(dists["jax"]), _as_release(dists["jaxlib"]), build, tuple(map(_as_release, plugin)), libs
    )
    target = Target(environment.platform, bool(build), subject.targets, build.major if build else None)
    inputs = Inputs(subject.targets, environment, Request(), Index())
    shelf = Shelf(inputs, environment.platform, needs.collect(inputs, environment.platform.markers()))
    for objection in limits.objections(option, target, shelf):
        if objection.cause == "wheel-not-resolvable":  # it is installed; damage is reported above
            continue
        from_toolkit = libs == "local" and objection.cause not in ("driver-too-old", "gpu-too-new")
        severity = (
            Severity.WARNING if objection.blames else Severity.FAULT if objection.hard and not from_toolkit else SUSPECT
        )
        if objection.hard or objection.cause == "driver-too-old":
            remedy = None if objection.hard else "Run `jaxfix install 'jax<=0.4.33'`, or upgrade the driver to 535."
            yield found(objection.cause, f"{dists['jax']}: {objection.text}", severity, remedy)
    wanted = bounds.of_option(option, target, shelf)
    wanted += [need for dist in dists.values() for need in bounds.implied(_as_release(dist), option, target)]
    for need in wanted:
        dist = dists.get(need.name)
        cause = "python-dep-drift" if need.cause == "wheel-not-resolvable" else need.cause
        if dist and not names.admits(need.spec, dist.version):
            holder = next((n for n in shelf.demands.on(need.name) if n.kind == NEIGHBOUR and "==" in n.spec), None)
            if holder and need.name.startswith("nvidia-"):
                yield found(needs.FRAMEWORK, f"{need}, but {holder}")
            else:
                yield found(cause, f"{dist} is installed, but {need}")
        elif not dist and need.installs and cuda.library_of(need.name) not in ("nccl", "nvshmem", "nvrtc"):
            yield found(cause, f"{need}, and it is not installed", SUSPECT)
    for need in shelf.demands.needs:
        dist = dists.get(need.name)
        if dist and not names.is_jax(need.name) and not names.admits(need.spec, dist.version):
            yield found(need.cause, f"{need}, and {dist} is installed", Severity.WARNING)
    if build:
        versions = {name: dist.version for name, dist in dists.items()}
        for problem in shadows.library_problems(subject.host, build, subject.jaxlib, versions):
            yield found(problem.cause, problem.text)
