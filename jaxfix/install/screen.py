"""What pip would check or warn of when it installs, done beforehand since it is handed exact wheels."""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping, Sequence

from jaxfix.base.text import listed
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import BadInput
from jaxfix.pip.report import Item
from jaxfix.planner.records import Plan
from jaxfix.request.entries import Entry


def hashes_for(name: str, version: str, entries: Iterable[Entry], markers: Mapping[str, str]) -> tuple[str, ...]:
    """A lock file for several platforms has one line for each version of a package."""
    return tuple(
        digest
        for entry in entries
        if entry.name == name and entry.requirement and names.applies(entry.requirement, markers)
        if names.admits(str(entry.requirement.specifier), version)
        for digest in entry.hashes
    )


def require_hashes(plan: Plan, items: Sequence[Item], entries: Sequence[Entry], installed: Iterable[str]) -> None:
    """As with pip, one hash means that nothing comes in without one."""
    markers = plan.target.platform.markers()
    lacking = [pin.name for pin in plan.changes if not hashes_for(pin.name, pin.version, entries, markers)]
    present = {*installed, *(item.dist.name for item in items), *(pin.name for pin in plan.packages)}
    required = (wanted for item in items for wanted in names.active(item.dist.requires, markers, item.extras))
    lacking += [name for name in (names.normalise(wanted.name) for wanted in required) if name not in present]
    if lacking:
        raise BadInput(
            f"Hashes are required, but none is given for {listed(lacking)}, which this machine needs.",
            "Write a file for this machine with `jaxfix requirements --generate-hashes`, or add --cpu.",
        )


def only_named(plan: Plan, named: set[str]) -> Plan:
    """The plan under --no-deps."""
    skipped = [pin.name for pin in plan.changes if pin.name not in named]
    if not skipped:
        return plan
    warning = f"--no-deps leaves out {listed(skipped)}, so JAX may not work."
    packages = tuple(pin for pin in plan.packages if pin.name not in skipped)
    return plan._replace(packages=packages, remove=(), warnings=(*plan.warnings, warning), partial=True)


def broken_requirements(staying: Iterable[Dist], items: Sequence[Item], markers: Mapping[str, str]) -> Iterator[str]:
    coming = {item.dist.name: item.dist for item in items}
    for dist in staying if coming else ():
        lines = [line for line in dist.requires if names.required_name(line) in coming and dist.name not in coming]
        for wanted in names.active(lines, markers):
            other = coming[names.normalise(wanted.name)]
            if not names.admits(str(wanted.specifier), other.version):
                yield f"{dist} needs {other.name}{wanted.specifier}, and this installs {other}."
