"""Small changes to a refused request or its machine, each of which might give a plan."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

from jaxfix.base.text import dotted, numbers
from jaxfix.compat.demands import Demands
from jaxfix.model import names
from jaxfix.model.errors import Change
from jaxfix.model.machine import Toolkit
from jaxfix.model.needs import Objection, Origin
from jaxfix.model.plan import Target
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.planner.choose import Outcome
from jaxfix.planner.records import Inputs
from jaxfix.rules import cuda
from jaxfix.rules.causes import Cause

# (CUDA, cuDNN): what the builds from before pip's libraries run on.
_OLD_TOOLKITS = (("11.8", "8.6"), ("11.4", "8.2"), ("11.1", "8.0.5"), ("10.2", "7.6"))
_DRIVER_BRANCHES = ("470", "520", "535", "580")
_OLDEST_PYTHON, _NEWEST_PYTHON = 8, 14
_GLIBC_FOR_EVERY_WHEEL = (2, 28)
_MAX_SINGLE_UNPINS = 8


class Trial(NamedTuple):
    """One change, and the inputs once it has been made."""

    change: Change
    value: str
    text: Remark
    inputs: Inputs


def smallest_first(inputs: Inputs, outcome: Outcome, objection: Objection) -> Iterator[Iterator[Trial]]:
    """Groups of alternatives. One from each group is worth suggesting."""
    target = outcome.target
    if target.gpu:
        yield _other_libraries(inputs, target)
        yield _other_majors(inputs, target)
        yield _with_legacy_page(inputs)
    yield _fewer_pins(inputs, outcome.finder.demands)
    if objection.blames:
        yield _without_neighbour(inputs, objection.blames)
    elif target.gpu and target.libs is not Libs.PIP and objection.cause is not Cause.DRIVER_TOO_OLD:
        yield _old_toolkits(inputs)
    yield _one_kind_of_gpu(inputs, target)
    if not objection.blames:
        yield _other_pythons(inputs)
    yield _newer_drivers(inputs, target)
    yield _newer_glibc(inputs, target)


def on_the_cpu(inputs: Inputs) -> Trial:
    request = inputs.request._replace(cpu=True, cuda=None, driver=None, gpus=())
    return Trial(Change.CPU, "", remark(Topic.WITH_CPU), inputs.asking(request))


def _other_libraries(inputs: Inputs, target: Target) -> Iterator[Trial]:
    for libs in Libs:
        if target.libs not in (None, libs):
            request = inputs.request._replace(libs=libs)
            yield Trial(Change.LIBS, libs, remark(Topic.WITH_LIBS, libs=libs), inputs.asking(request))


def _other_majors(inputs: Inputs, target: Target) -> Iterator[Trial]:
    for major in sorted(cuda.MIN_DRIVER, reverse=True):
        if target.major not in (None, major):
            request = inputs.request._replace(cuda=major)
            yield Trial(Change.CUDA, str(major), remark(Topic.WITH_CUDA, major=major), inputs.asking(request))


def _with_legacy_page(inputs: Inputs) -> Iterator[Trial]:
    if inputs.out_of_reach is not None:
        changed = inputs._replace(listing=inputs.listing.plus(inputs.out_of_reach), out_of_reach=None)
        yield Trial(Change.LEGACY, "", remark(Topic.WITH_LEGACY_INDEX), changed)


def _fewer_pins(inputs: Inputs, demands: Demands) -> Iterator[Trial]:
    pinned = sorted({need.name for need in demands.needs if need.origin is Origin.USER and need.spec})
    for name in pinned[:_MAX_SINGLE_UNPINS]:
        yield _unpinned(inputs, [name])
    if len(pinned) > 1:
        yield _unpinned(inputs, pinned)


def _unpinned(inputs: Inputs, packages: Sequence[str]) -> Trial:
    entries = []
    for entry in inputs.request.entries:
        if entry.name in packages and entry.requirement:
            entry = entry._replace(requirement=names.requirement(f"{entry.name}[{','.join(entry.requirement.extras)}]"))
        entries.append(entry)
    text = remark(Topic.WITH_VERSIONS_OPEN, names=tuple(packages))
    if len(packages) > 3:
        text = remark(Topic.WITH_ALL_VERSIONS_OPEN)
    request = inputs.request._replace(entries=tuple(entries))
    return Trial(Change.UNPIN, " ".join(packages), text, inputs.asking(request))


def _without_neighbour(inputs: Inputs, neighbour: str) -> Iterator[Trial]:
    alone = inputs._replace(environment=inputs.environment.emptied(), incoming=(), library_limits=())
    yield Trial(Change.SEPARATE, neighbour, remark(Topic.WITHOUT_NEIGHBOUR, neighbour=neighbour), alone)


def _old_toolkits(inputs: Inputs) -> Iterator[Trial]:
    for version, cudnn in _OLD_TOOLKITS:
        kit = Toolkit(f"/usr/local/cuda-{version}", cuda=version, cudnn=cudnn, ptxas=version)
        machines = tuple(machine._replace(toolkits=(*machine.toolkits, kit)) for machine in inputs.machines)
        text = remark(Topic.WITH_TOOLKIT, cuda=version, cudnn=cudnn)
        yield Trial(Change.TOOLKIT, f"{version} {cudnn}", text, inputs._replace(machines=machines))


def _one_kind_of_gpu(inputs: Inputs, target: Target) -> Iterator[Trial]:
    if len(target.capabilities) < 2:
        return
    for capability in sorted(target.capabilities, key=numbers, reverse=True):
        request = inputs.request._replace(gpus=(capability,))
        yield Trial(Change.GPU, capability, remark(Topic.WITH_ONE_GPU, capability=capability), inputs.asking(request))


def _other_pythons(inputs: Inputs) -> Iterator[Trial]:
    """The nearest first, and of two as near, the newer."""
    environment = inputs.environment
    present = environment.platform.python[1]
    minors = set(range(_OLDEST_PYTHON, max(present, _NEWEST_PYTHON) + 1)) - {present}
    # The neighbours come along, or their absence would get the credit.
    neighbours = {name: dist for name, dist in environment.dists.items() if not names.in_stack(name)}
    for minor in sorted(minors, key=lambda minor: (abs(minor - present), -minor)):
        other = environment.emptied()._replace(platform=environment.platform.with_python(minor), dists=neighbours)
        text = remark(Topic.WITH_PYTHON, python=f"3.{minor}")
        yield Trial(Change.PYTHON, f"3.{minor}", text, inputs._replace(environment=other))


def _newer_drivers(inputs: Inputs, target: Target) -> Iterator[Trial]:
    ceilings = [machine.cuda_ceiling for machine in target.machines if machine.cuda_ceiling]
    for branch in _DRIVER_BRANCHES:
        if ceilings and min(ceilings) < cuda.ceiling_of_branch(branch):
            request = inputs.request._replace(driver=branch)
            yield Trial(Change.DRIVER, branch, remark(Topic.WITH_DRIVER, branch=branch), inputs.asking(request))


def _newer_glibc(inputs: Inputs, target: Target) -> Iterator[Trial]:
    if target.platform.os != "linux" or target.platform.glibc >= _GLIBC_FOR_EVERY_WHEEL:
        return
    wanted = dotted(_GLIBC_FOR_EVERY_WHEEL)
    machines = tuple(machine._replace(glibc=wanted, musl=False) for machine in inputs.machines)
    platform = inputs.environment.platform._replace(glibc=_GLIBC_FOR_EVERY_WHEEL)
    changed = inputs._replace(machines=machines, environment=inputs.environment._replace(platform=platform))
    text = remark(Topic.WITH_GLIBC, wanted=wanted, present=dotted(target.platform.glibc) or "musl")
    yield Trial(Change.GLIBC, wanted, text, changed)
