"""Make a diagnosis safe to paste into a bug report."""

from __future__ import annotations

import contextlib
import getpass
import os
import re
import socket
from functools import lru_cache

from jaxfix.base.text import printable
from jaxfix.model.findings import Finding


@lru_cache(maxsize=None)
def _replacements() -> list[tuple[str, str]]:
    found = [(r"\b(GPU|MIG)-[0-9a-f]{8}[0-9a-f-]*", r"\1-…")]
    home = os.path.expanduser("~").rstrip("/\\")
    if len(home) > 1:
        found += [(rf"(?<![\w/.-]){re.escape(path)}(?![\w.-])", "~") for path in (os.path.realpath(home), home)]
    users = {os.environ.get(name) for name in ("USER", "LOGNAME", "USERNAME", "SUDO_USER")}
    with contextlib.suppress(OSError, KeyError, ImportError):
        users.add(getpass.getuser())
    # A shell puts the name back, so that a command with such a path can still be pasted.
    for user in filter(None, users):
        name = re.escape(user)
        within = (
            rf"(?<=[/\\_-]){name}(?![A-Za-z0-9])|(?<=[/\\]){name}(?=[_-])" if len(user) > 3 else rf"(?<=/){name}(?=/)"
        )
        found.append((rf"{within}|\b{name}(?=@)", "${USER}"))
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
    texts = {field: scrub(getattr(finding, field)) for field in ("summary", "evidence", "remedy")}
    return finding._replace(symptoms=tuple(map(scrub, finding.symptoms)), **texts)  # type: ignore[arg-type]
