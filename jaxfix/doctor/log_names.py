"""Find the jax names that a log says are missing, and the library that wanted each."""

from __future__ import annotations

import re
from typing import Iterator

from jaxfix.base.text import one_line
from jaxfix.doctor.drift import releases_with
from jaxfix.libraries import jax_names, messages
from jaxfix.model.findings import Finding, finding
from jaxfix.model.libraries import Gap
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES
from jaxfix.rules.remedies import Remedy, install

_MAX_FINDINGS, _MAX_MATCHES = 3, 200
_TRACEBACK_REACH = 6000
_HINTS = (b"hasnoattribute", b"cannotimportname", b"nomodulenamed", b"attributeerror")
# A frame as Python, IPython and pytest write it.
_FRAME = r"""File "?([^\n"]{1,400}?\.py)\b|(?m:^([^\s"]{1,400}\.py)(?::\d| in ))|File "(<)|Cell (In)"""
_INSTALLED = r"(?:site|dist)-packages[/\\]+([A-Za-z_]\w{0,80})"
_PROJECTS = {module: project for project, module in reversed(list(KNOWN_LIBRARIES.items()))}


class MissingNames:
    """Reads a log a stretch at a time."""

    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}

    def read(self, text: str, squeezed: bytes) -> None:
        if len(self._found) < _MAX_FINDINGS and b"jax" in squeezed and any(hint in squeezed for hint in _HINTS):
            self._search(text)
            self._search("".join(map(str.strip, text.splitlines())))  # a terminal wraps a line even inside a name

    def _search(self, text: str) -> None:
        for _, match in zip(range(_MAX_MATCHES), re.finditer(messages.MISSING_NAME, text, re.ASCII)):
            gap = jax_names.bundled().gap_in_unknown_jax(messages.name_in(match))
            if gap and str(gap.name) not in self._found:
                module = _caller(text[max(0, match.start() - _TRACEBACK_REACH) : match.start()])
                self._found[str(gap.name)] = _finding(gap, module, one_line(match[0]))

    def findings(self) -> list[Finding]:
        return list(self._found.values())[:_MAX_FINDINGS]


def _caller(traceback: str) -> str | None:
    """The top module of the last frame outside jax. None if that is the user's own code, or there is no frame."""
    for path in reversed(list(_paths(traceback.rpartition("Traceback (most recent call last)")[2]))):
        installed = re.search(_INSTALLED, path)
        if installed is None:
            return None
        if installed[1] not in ("jax", "jaxlib"):
            return installed[1]
    return None


def _paths(traceback: str) -> Iterator[str]:
    for frame in re.finditer(_FRAME, traceback):
        path = frame[frame.lastindex or 0]
        if "importlib" not in path and not traceback.startswith("frozen", frame.end()):
            yield path


def _finding(gap: Gap, module: str | None, evidence: str) -> Finding:
    # An unknown module's project may have another name, and a guess must not be installed.
    project = _PROJECTS.get(module or "")
    package = project or module
    verdict, bound = "too old", f"jax>={gap.first}"
    if gap.jax_is_too_new:
        verdict, bound = "too new", f"jax<={gap.last}"
    having = releases_with(gap, jax_names.bundled().releases[-1])
    command = install(bound)
    remedy = Remedy("Run {}, or change the code so that it does without that name.", command)
    if project:
        command = install(bound, project)
        remedy = Remedy(
            f"Run {{}}. Or run {{}}, which keeps jax if another {project} fits it.", command, install(project)
        )
    elif module:
        remedy = Remedy(
            f"Run {{}}. Or give the package of {module} to {{}}, which looks for a release that fits.",
            command,
            install(),
        )
    found = finding(Cause.PYTHON_DEP_DRIFT, evidence, remedy=remedy)
    summary = f"{package or 'The program'} uses {gap.name}, which {having}, so this jax is {verdict} for it."
    return found._replace(summary=summary, package=package, command=command)
