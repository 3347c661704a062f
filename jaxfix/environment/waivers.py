"""Remember which requirements of an installed project --relax has overruled, so that they stop being limits.

The record is one JSON file in site-packages. For each project it holds those lines of its metadata, each with the
version that was installed in its place, or null for a package that was left out:

    {"format": 1, "projects": {"octo": {"jax[cuda12]==0.4.33": "0.6.0"}}}
"""

from __future__ import annotations

import json
import os
from typing import Mapping

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.system.files import read_or_empty, write_atomically

FORMAT = 1
FILE_NAME = ".jaxfix-relaxed.json"


def read(site: str) -> dict[str, dict[str, str | None]]:
    """A damaged record counts as none. The pins are then old clashes like any other."""
    try:
        document = json.loads(read_or_empty(os.path.join(site, FILE_NAME)) or "0")
        if document["format"] == FORMAT:
            return {project: dict(lines) for project, lines in document["projects"].items()}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        pass
    return {}


def add(site: str, more: Mapping[str, Mapping[str, str | None]]) -> None:
    projects = read(site)
    for project, lines in more.items():
        projects.setdefault(project, {}).update(lines)
    text = json.dumps({"format": FORMAT, "projects": projects}, indent=2, sort_keys=True)
    write_atomically(os.path.join(site, FILE_NAME), text + "\n")


def noted(found: Mapping[str, Dist], site: str) -> Mapping[str, Dist]:
    """The same distributions, with each overruled line moved from `requires` to `waived`."""
    changed = {}
    for project, lines in read(site).items():
        if project in found:
            requires = found[project].requires
            waived = tuple(line for line in requires if _is_waived(line, lines, found))
            requires = tuple(line for line in requires if line not in waived)
            changed[project] = found[project]._replace(requires=requires, waived=waived)
    return {**found, **changed}


def _is_waived(line: str, recorded: Mapping[str, str | None], found: Mapping[str, Dist]) -> bool:
    """A line binds again once the user has gone back to a version that it admits."""
    key = names.canonical(line)
    if key not in recorded:
        return False
    wanted, dist = names.requirement(line), found.get(names.required_name(line))
    return (
        not wanted or not dist or dist.version == recorded[key] or not names.admits(str(wanted.specifier), dist.version)
    )
