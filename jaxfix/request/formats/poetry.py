"""Poetry's own notation for versions and dependencies, as in a pyproject.toml.

poetry-core is imported on first use, since most projects are not Poetry's.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterator, Sequence

from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table

if TYPE_CHECKING:
    from poetry.core.constraints.version import VersionConstraint

_WHERE_RANGES_TOUCH = r",<(\d+(?:\.\d+)*?)(?:\.0)* \|\| >=\1(?:\.0)*(?=,)"
_EXCLUSION = r"!= *([\w.*+!-]+)[ ,]*"


def _parsed(constraint: str) -> VersionConstraint:
    from poetry.core.constraints.version import parse_constraint

    try:
        parsed = parse_constraint(constraint.strip(", ") or "*")
    except ValueError:
        raise Malformed(f"{excerpt(constraint)!r} is not a version constraint") from None
    if parsed.is_empty():
        raise Malformed(f"no version can meet {excerpt(constraint)!r}")
    return parsed


def specifiers(constraint: str) -> list[str]:
    """A constraint in PEP 440's words, one for each of its alternatives."""
    found = []
    if "|" in constraint and "!=" not in constraint:  # poetry-core sorts the ranges
        constraint = re.sub(_WHERE_RANGES_TOUCH, "", str(_parsed(constraint)))
    for alternative in re.split(r"\|\|?", constraint):
        # poetry-core turns an exclusion into two ranges, and pip could take only one of them.
        bounds = str(_parsed(re.sub(_EXCLUSION, "", alternative)))
        if bounds == "*":
            clauses = []
        elif bounds.startswith(("<", ">", "=")):
            clauses = [re.sub(r"\+[^,]*", "", bounds)]  # PEP 440 allows no local tag in a range
        else:
            clauses = [f"=={bounds}"]
        clauses += (f"!={version}" for version in re.findall(_EXCLUSION, alternative))
        found.append(",".join(clauses))
    return found


def admits(constraint: str, version: str) -> bool:
    return any(names.admits(spec, version) for spec in specifiers(constraint))


def admits_python(constraint: str, contents: Contents) -> bool:
    """By way of a marker, as in Poetry, so that "3.11" means any 3.11."""
    from poetry.core.packages.utils.utils import create_nested_marker

    return contents.holds(create_nested_marker("python_version", _parsed(constraint)))


def check_python(constraint: str, contents: Contents) -> None:
    if not admits_python(constraint, contents):
        contents.check_python(*specifiers(constraint))


def _admits_system(constraint: str, contents: Contents) -> bool:
    from poetry.core.constraints.generic import Constraint, parse_constraint

    try:
        systems = parse_constraint(constraint or "*")
    except (ValueError, KeyError):
        raise Malformed(f"{excerpt(constraint)!r} is not a constraint on the platform") from None
    return systems.allows(Constraint(contents.platform.markers()["sys_platform"]))


def main_dependencies(document: Table) -> Table:
    """The main group may also be written like any other."""
    poetry = document.table("tool", "poetry")
    return poetry.table("dependencies").merged(poetry.table("group", "main", "dependencies"))


def in_force(dependencies: Table, name: str, contents: Contents, extras: Sequence[str] = ()) -> Iterator[Table]:
    """Of the forms that a dependency takes, those that hold on the platform."""
    for each in dependencies.one_or_more(name):
        form = Table({"version": each}) if isinstance(each, str) else each
        if (
            _admits_system(form.text("platform"), contents)
            and admits_python(form.text("python"), contents)
            and contents.holds(form.text("markers"), extras)
        ):
            yield form


def read_dependencies(dependencies: Table, contents: Contents) -> None:
    check_python(dependencies.text("python"), contents)
    for name in dependencies:
        for form in in_force(dependencies, name, contents):
            if name == "python" or form.flag("optional"):
                continue
            wanted = with_extras(name, form.texts("extras"))
            if not contents.add_from_a_source(wanted, form):
                contents.add_one_of(wanted, specifiers(form.text("version")))


def read_as_constraints(dependencies: Table, contents: Contents) -> None:
    """Since Poetry 2, its own table may narrow what [project] asks for."""
    for name in (name for name in dependencies if name != "python"):
        for form in in_force(dependencies, name, contents):
            ranges = specifiers(form.text("version"))
            if ranges != [""]:
                contents.add_one_of(with_extras(name, ()), ranges, constraint=True)
