"""Find the jax names that a log says are missing, and the library that wanted each."""

from __future__ import annotations

import re
from typing import Iterator

from jaxfix.base.text import numbers, one_line
from jaxfix.doctor.drift import releases_with
from jaxfix.libraries import jax_names, messages
from jaxfix.model.findings import Finding, finding
from jaxfix.model.libraries import Gap
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES, OLDEST_JAX_WITH_A_JAXLIB
from jaxfix.rules.remedies import Command, Remedy, install

_MAX_FINDINGS, _MAX_MATCHES = 3, 200
_TRACEBACK_REACH = 6000
_HINTS = (b"hasnoattribute", b"cannotimportname", b"nomodulenamed", b"attributeerror")
# A frame as Python, IPython, pytest and rich write it.
_FRAME = (
    r"""File ?"?([^\n"]{1,400}?\.py)\b|(?m:^[│ ]{0,2}([^\s"]{1,400}\.py)(?::\d| in ))"""
    r"""|(?:File "|(?m:^))(<)|Cell (In)"""
)
_START_OF_TRACEBACK = r"Traceback \(most recent call last\)|(?m:^_{3,200} \w)"
_INSTALLED = r"(?:site|dist)-packages[/\\]+(orbax[/\\]\w{1,40}|[A-Za-z_]\w{0,80})"
_PROJECTS = {module: project for project, module in reversed(list(KNOWN_LIBRARIES.items()))}


class MissingNames:
    """Reads a log a stretch at a time."""

    def __init__(self) -> None:
        self._found: dict[str, Finding] = {}

    def read(self, text: str, squeezed: bytes) -> None:
        if len(self._found) < _MAX_FINDINGS and b"jax" in squeezed and any(hint in squeezed for hint in _HINTS):
            self._search(text)
            # A terminal wraps a line even inside a name, and a prefix can leave its last mark behind.
            self._search("".join(line.lstrip(":>│ ").strip() for line in text.splitlines()))

    def _search(self, text: str) -> None:
        for _, match in zip(range(_MAX_MATCHES), re.finditer(messages.MISSING_NAME, text, re.ASCII)):
            gap = jax_names.bundled().gap_in_unknown_jax(messages.name_in(match))
            if gap and str(gap.name) not in self._found:
                module = _caller(text[max(0, match.start() - _TRACEBACK_REACH) : match.start()])
                self._found[str(gap.name)] = _finding(gap, module, match)

    def findings(self) -> list[Finding]:
        return list(self._found.values())[:_MAX_FINDINGS]


def _caller(traceback: str) -> str | None:
    """The top module of the last frame outside jax. None if that is the user's own code, or there is no frame."""
    traceback = re.split(_START_OF_TRACEBACK, traceback)[-1]
    traceback = re.sub(r'File\s"[^"]{1,500}"', lambda wrapped: "".join(wrapped[0].splitlines()), traceback)
    for path in reversed(list(_paths(traceback))):
        installed = re.search(_INSTALLED, path)
        if installed is None:
            return None
        if installed[1] not in ("jax", "jaxlib"):
            return installed[1].replace("\\", ".").replace("/", ".")
    return None


def _paths(traceback: str) -> Iterator[str]:
    for frame in re.finditer(_FRAME, traceback):
        path = frame[frame.lastindex or 0]
        if "importlib" not in path and not traceback.startswith("frozen", frame.end()):
            yield path


def _finding(gap: Gap, module: str | None, match: re.Match[str]) -> Finding:
    # An unknown module's project may have another name, and a guess must not be installed.
    project = _PROJECTS.get(module or "")
    package = project or module
    verdict, bound = _verdict(gap, says_removed=bool(match["removed"]))
    remedy, command = _way_out(bound, project, module)
    having = releases_with(gap, jax_names.bundled().releases[-1])
    summary = f"{package or 'The program'} uses {gap.name}, which {having}, so this jax is {verdict} for it."
    found = finding(Cause.PYTHON_DEP_DRIFT, one_line(match[0]), remedy=remedy)
    return found._replace(summary=summary, package=package, command=command)


def _verdict(gap: Gap, says_removed: bool) -> tuple[str, str | None]:
    """What is wrong with the jax of the log, and a requirement for one that has the name, if any can still be had."""
    if not gap.jax_is_too_new:
        return "too old", f"jax>={gap.first}"
    if numbers(gap.last) < OLDEST_JAX_WITH_A_JAXLIB:
        return "too new", None
    if says_removed or numbers(gap.first) <= OLDEST_JAX_WITH_A_JAXLIB:
        return "too new", f"jax<={gap.last}"
    return "too old or too new", f"jax>={gap.first},<={gap.last}"


def _way_out(bound: str | None, project: str | None, module: str | None) -> tuple[str, Command | None]:
    if bound and project:
        command = install(bound, project)
        words = f"Run {{}}. Or run {{}}, which keeps jax if another {project} fits it."
        return Remedy(words, command, install(project)), command
    if project:
        return Remedy(f"Run {{}}, which looks for a {project} that fits.", install(project)), install(project)
    otherwise = "change the code so that it does without that name"
    if module:
        otherwise = f"install the package of {module} with jaxfix, which looks for a release that fits"
    if bound:
        return Remedy(f"Run {{}}, or {otherwise}.", install(bound)), install(bound)
    return f"The jaxlibs of those releases have left the index, so {otherwise}.", None
