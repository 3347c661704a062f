"""What pip would check or warn of when it installs. It is handed exact wheels, so this is done beforehand."""

from __future__ import annotations

from typing import AbstractSet, Iterable, Iterator, Sequence

from jaxfix.base.text import listed
from jaxfix.compat import extras
from jaxfix.compat.demands import intent_of
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput, Refusal
from jaxfix.model.plan import PipChoice, Plan
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.rules.causes import Cause


def hashes_for(name: str, version: str, entries: Iterable[Entry], plan: Plan) -> tuple[str, ...]:
    """The user's hashes for one release. A lock file for several platforms has one line for each version."""
    hashes: list[str] = []
    for entry in entries:
        wanted = entry.requirement
        if not entry.hashes or entry.name != name or wanted is None:
            continue
        # A lock knows nothing of the +cuda build that stands in for its plain jaxlib.
        if names.has_cuda_tag(version) and not names.has_cuda_tag(entry.text) and not entry.line:
            continue
        if names.applies(wanted, plan.target.platform.markers()) and names.admits(str(wanted.specifier), version):
            hashes += entry.hashes
    return tuple(hashes)


def require_hashes(plan: Plan, entries: Sequence[Entry], environment: Environment, with_dependencies: bool) -> None:
    """As with pip, one hash means that nothing comes in without one."""
    lacking = [pin.name for pin in plan.changes if not hashes_for(pin.name, pin.version, entries, plan)]
    if with_dependencies:
        lacking += _unlisted_dependencies(plan, environment)
    if lacking:
        raise BadInput(
            f"Hashes are required, but none is given for {listed(lacking)}, which this machine needs.",
            "Write a file for this machine with `jaxfix requirements --generate-hashes`, or add --cpu.",
        )


def _unlisted_dependencies(plan: Plan, environment: Environment) -> Iterator[str]:
    present = {*environment.dists, *(other.dist.name for other in plan.others), *(pin.name for pin in plan.packages)}
    for other in plan.others:
        for wanted in names.active(other.dist.requires, plan.target.platform.markers(), other.extras):
            if names.normalise(wanted.name) not in present:
                yield names.normalise(wanted.name)


def only_named(plan: Plan, named: AbstractSet[str]) -> Plan:
    """The plan under --no-deps."""
    skipped = tuple(pin.name for pin in plan.changes if pin.name not in named)
    if not skipped:
        return plan
    warning = remark(Topic.NO_DEPS_LEAVES_OUT, names=skipped)
    packages = tuple(pin for pin in plan.packages if pin.name not in skipped)
    return plan._replace(packages=packages, remove=(), warnings=(*plan.warnings, warning), partial=True)


def with_a_word_on_extras(
    plan: Plan, choices: Sequence[PipChoice], environment: Environment, wanted: Sequence[Entry]
) -> Plan:
    """pip only warns of an extra that jax lacks, and its output is not shown. For an accelerator, that is a refusal."""
    intent = intent_of(entry for entry in wanted if entry.ours)
    jax = next((choice.dist for choice in choices if choice.dist.name == "jax"), environment.dists.get("jax"))
    if jax is None or jax.version != plan.pins.get("jax"):
        return plan
    for extra in intent.for_pip:
        if extras.brings_anything(jax.requires, extra):
            continue
        problem = remark(Topic.EXTRA_BRINGS_NOTHING, jax=str(jax), extra=extra)
        if extra in intent.foreign:
            raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remark(Topic.NAME_THE_PLUGIN))
        plan = plan._replace(warnings=(*plan.warnings, problem))
    return plan


def broken_requirements(plan: Plan, environment: Environment) -> Iterator[Remark]:
    """The installed packages whose requirements pip's choices would break."""
    coming = {other.dist.name: other.dist for other in plan.others}
    if not coming:
        return
    markers = plan.target.platform.markers()
    for dist in environment.dists.values():
        if dist.name in coming or (plan.backend and names.in_stack(dist.name)):
            continue
        lines = [line for line in dist.requires if names.required_name(line) in coming]
        for wanted in names.active(lines, markers):
            other = coming[names.normalise(wanted.name)]
            if not names.admits(str(wanted.specifier), other.version):
                requirement = f"{other.name}{wanted.specifier}"
                yield remark(Topic.BREAKS_PACKAGE, dist=str(dist), requirement=requirement, coming=str(other))
