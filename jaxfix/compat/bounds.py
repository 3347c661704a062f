"""The requirements that come with a stack: what its wheels declare, and what they should have."""

from __future__ import annotations

from typing import Iterable, Iterator, Mapping, Sequence

from jaxfix.base.text import numbers
from jaxfix.compat.demands import need_from
from jaxfix.model import names
from jaxfix.model.machine import Machine, has_several_gpus
from jaxfix.model.needs import Need, Origin
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.model.stack import Package, Stack, packages_of
from jaxfix.rules import libraries, releases
from jaxfix.rules.basis import Basis
from jaxfix.rules.causes import Cause
from jaxfix.rules.releases import Bound


def rule(name: str, spec: str, why: Wordable, cause: Cause, basis: Basis | None = None) -> Need:
    """A constraint from jaxfix's own knowledge."""
    return Need(name, spec, Origin.RULE, cause=cause, installs=False, why=why, basis=basis)


def triggered(package: Package, table: Iterable[Bound]) -> Iterator[Need]:
    """The rows of a table that apply to this version of a package."""
    for bound in table:
        if bound.package == package.name and names.admits(bound.versions, package.version):
            yield rule(bound.name, bound.spec, bound.why, bound.cause, bound.basis)


def declared(package: Package, markers: Mapping[str, str], extras: Iterable[str] = ()) -> list[Need]:
    """What a package's metadata requires, apart from jax, jaxlib and the plugins."""
    lines = (line for line in package.requires if not names.is_jax(names.required_name(line)))
    return [need_from(wanted, Origin.DECLARED, str(package)) for wanted in names.active(lines, markers, extras)]


def implied(package: Package, stack: Stack, machines: Sequence[Machine]) -> Iterator[Need]:
    """What a dependency needs of its fellows without saying so."""
    table = [*releases.CEILINGS, *libraries.LINKS]
    if has_several_gpus(machines) and numbers(stack.jaxlib.version) >= libraries.FIRST_CHECKING_SEVERAL_GPUS:
        table.append(libraries.SEVERAL_GPUS)
    return (need._replace(installs=True) for need in triggered(package, table))


def own_needs(stack: Stack, markers: Mapping[str, str]) -> list[Need]:
    """The dependencies of jax, jaxlib and the plugin, with their undeclared ceilings."""
    ceilings: Sequence[Bound] = releases.CEILINGS
    if stack.build:
        ceilings = (*ceilings, *libraries.CEILINGS)
    needs: list[Need] = []
    for package in packages_of(stack):
        needs += declared(package, markers)
        needs += triggered(package, ceilings)
    return needs


def major_caps(stack: Stack, newest_majors: Mapping[str, int]) -> Iterator[Need]:
    """Keep a jax away from a NumPy or SciPy major that it is not known to work with."""
    for name, major in newest_majors.items():
        why = remark(Topic.UNPROVEN_MAJOR, jax=str(stack.jax), name=name, major=major + 1)
        yield rule(name, f"<{major + 1}", why, Cause.PYTHON_DEP_DRIFT)
