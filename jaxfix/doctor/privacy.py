"""Make a diagnosis safe to paste into a bug report."""

from __future__ import annotations

import contextlib
import os
import re
from functools import lru_cache

from jaxfix.base.text import printable
from jaxfix.model.findings import Finding


def _user_pattern(user: str) -> str:
    """A user's name in a path, or before an @. A short one counts only as a whole folder."""
    name = re.escape(user)
    in_a_path = rf"(?<=/){name}(?=/)"
    if len(user) > 3:
        in_a_path = rf"(?<=[/\\_-]){name}(?![A-Za-z0-9])|(?<=[/\\]){name}(?=[_-])"
    return rf"{in_a_path}|\b{name}(?=@)"


@lru_cache(maxsize=None)
def _replacements() -> list[tuple[str, str]]:
    import getpass  # these two would slow an install that has nothing to report
    import socket

    found = [(r"\b(GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*", r"\1-…")]
    home = os.path.expanduser("~").rstrip("/\\")
    if len(home) > 1:
        found += [(rf"(?<![\w/.-]){re.escape(path)}(?![\w.-])", "~") for path in (os.path.realpath(home), home)]
    users = {os.environ.get(name) for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(OSError, KeyError, ImportError):
        users.add(getpass.getuser())
    # A shell puts the name back, so that a command with such a path can still be pasted.
    found += [(_user_pattern(user), "${USER}") for user in users if user]
    found.append((r"(/home/|/Users/|\\Users\\)(?!\$)[^/\\\s]+", r"\1${USER}"))
    host = socket.gethostname()
    found += [
        (rf"(?<![\w-]){re.escape(name)}(?![\w-])", "<host>") for name in (host, host.partition(".")[0]) if len(name) > 3
    ]
    return found


def scrub(text: str) -> str:
    text = printable(text)
    for pattern, replacement in _replacements():
        text = re.sub(pattern, replacement, text)
    return text


def scrubbed(finding: Finding) -> Finding:
    return finding._replace(
        summary=scrub(finding.summary),
        evidence=scrub(finding.evidence),
        remedy=scrub(finding.remedy),
        symptoms=tuple(map(scrub, finding.symptoms)),
    )
