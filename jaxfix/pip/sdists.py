"""What the user's own lines say about building an sdist from an index: its hashes and its options."""

from __future__ import annotations

import re
import shlex

from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.request import Entry
from jaxfix.pip.runner import Pip

_FIRST_WITH_SETTINGS_ON_A_LINE = (23, 1)


def hashes_for(name: str, version: str, pip: Pip) -> tuple[str, ...]:
    """Building runs the sdist's code, so where hashes are required, one without any is refused."""
    hashes = tuple(value for entry in _entries_for(name, version, pip) for value in entry.hashes)
    request = pip.request
    may_have_moved = request.relax and any(entry.name == name and entry.hashes for entry in request.entries)
    if request.require_hashes and not hashes and not may_have_moved:
        raise unhashed(f"{name} {version}")
    return hashes


def unhashed(what: str) -> BadInput:
    return BadInput(
        f"Hashes are required, but none is given for {what}, which would have to be built.",
        "Give it a --hash. A folder or a repository cannot have one: install that apart, with --no-deps.",
    )


def options_for(name: str, version: str, pip: Pip) -> str:
    """The end of its line in a requirements file, such as --config-settings."""
    markers = pip.environment.platform.markers()
    for entry in _entries_for(name, version, pip):
        if entry.constraint or not (entry.requirement and names.applies(entry.requirement, markers)):
            continue
        if entry.line:
            options = re.search(r" -.*", entry.line)  # as pip splits a line
            return re.sub(r"\s--hash[=\s]+\S+", "", options[0] if options else "")
        # pip gives the settings of the command line only to what is named there, and the sdist goes into a file.
        settings = [flag for flag in pip.options.build_flags if flag.startswith("--config-settings=")]
        if settings:
            pip.program(oldest=_FIRST_WITH_SETTINGS_ON_A_LINE)
            return f" {shlex.join(settings)}"
    return ""


def _entries_for(name: str, version: str, pip: Pip) -> list[Entry]:
    named = (entry for entry in pip.request.entries if entry.name == name)
    return [entry for entry in named if entry.requirement and names.admits(str(entry.requirement.specifier), version)]
