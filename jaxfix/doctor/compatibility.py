"""Hold the installed stack against the same checks that the planner applies."""

from __future__ import annotations

from typing import Iterator

from jaxfix.compat import bounds, limits
from jaxfix.compat.demands import Demands, collect
from jaxfix.model import names
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation, InstalledStack
from jaxfix.model.needs import Need, Origin
from jaxfix.rules import builds, cuda, releases
from jaxfix.rules.causes import Cause
from jaxfix.rules.remedies import Remedy, install
from jaxfix.wording.sentences import say

_OPTIONAL_LIBRARIES = ("nccl", "nvshmem", "nvrtc")  # JAX starts without them
_AFTER_RELAX = "Nothing, if it works. `jaxfix doctor --code PATH` lists the names in its code that this jax lacks."


def look(installation: Installation) -> Iterator[Finding]:
    stack, environment = installation.stack, installation.environment
    if stack is None:
        return
    demands = collect(environment.dists, environment.platform.markers())
    for objection in limits.package_objections(stack, demands):
        if objection.hard:  # with no request, only a neighbour can object
            yield finding(
                objection.cause, f"{stack.jax}: {say(objection.why)}", Severity.WARNING, _to_mend(objection.blames)
            )
    for need in _needs_of(stack, installation):
        yield from from_need(need, installation, demands)
    for need in demands.needs:
        dist = environment.dists.get(need.name)
        if dist and not names.is_jax(need.name) and not names.admits(need.spec, dist.version):
            yield finding(need.cause, f"{say(need)}, and {dist} is installed", Severity.WARNING, _to_mend(need.by))
    for dist in environment.dists.values():
        if dist.waived:
            yield finding(Cause.PYTHON_DEP_DRIFT, say(dist.about_waived), Severity.WARNING, _AFTER_RELAX)._replace(
                summary="A project runs with other versions than it pins.", package=dist.name
            )


def _to_mend(neighbour: str | None) -> str | None:
    """An install leaves an old clash alone unless the package is named."""
    if not neighbour:
        return None
    command = install("jax", names.required_name(neighbour))
    return Remedy("Nothing, if that package works. Otherwise run {}, for versions that suit both.", command)


def _needs_of(stack: InstalledStack, installation: Installation) -> Iterator[Need]:
    markers = installation.environment.platform.markers()
    yield from bounds.own_needs(stack, markers)
    if builds.is_audited(stack.jax.version):  # a later one may be made for a later major
        yield from bounds.major_caps(stack, releases.AUDITED_MAJORS)
    for dist in installation.environment.dists.values():
        yield from bounds.implied(dist, stack, installation.targets)


def _is_neighbours_pin(need: Need) -> bool:
    return need.origin is Origin.NEIGHBOUR and not names.operators(need.spec).isdisjoint(("==", "==="))


def from_need(need: Need, installation: Installation, demands: Demands) -> Iterator[Finding]:
    dist = installation.environment.dists.get(need.name)
    cause = need.cause
    if cause is Cause.WHEEL_NOT_RESOLVABLE:  # a plain dependency, and nothing is being resolved here
        cause = Cause.PYTHON_DEP_DRIFT
    if dist is None:
        if need.installs and cuda.library_of(need.name) not in _OPTIONAL_LIBRARIES:
            yield finding(cause, f"{say(need)}, and it is not installed", Severity.SUSPECT)
    elif not names.admits(need.spec, dist.version):
        pins = [other for other in demands.on(need.name) if _is_neighbours_pin(other)]
        if pins and names.is_nvidia(need.name):
            yield finding(Cause.FRAMEWORK_PINS_NVIDIA_WHEELS, f"{say(need)}, but {say(pins[0])}")
        else:
            yield finding(cause, f"{dist} is installed, but {say(need)}")
