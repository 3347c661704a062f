"""The syntax of a requirements file: its lines, their options and their variables."""

from __future__ import annotations

import os
import re
import shlex
from typing import Iterator

from jaxfix.base.text import excerpt
from jaxfix.model.errors import BadInput
from jaxfix.model.request import Entry
from jaxfix.request import parser, words
from jaxfix.request.settings import BY_NAME
from jaxfix.request.table import HASH

_FILE_OPTIONS = [HASH] + [
    BY_NAME[name]
    for name in (
        *("requirement", "constraint", "editable", "index-url", "extra-index-url", "no-index", "find-links"),
        *("trusted-host", "pre", "require-hashes", "prefer-binary", "no-binary", "only-binary", "use-feature"),
        *("config-settings", "global-option", "all-releases", "only-final"),
    )
]
_VARIABLE = r"\$\{([A-Z0-9_]+)\}"
_COMMENT = r"(?:^|\s)#"
# A no-break space is part of a path, unless an option stands on either side of it.
_HARD_SPACE_BY_AN_OPTION = r"(?<!\S)([-–—][\w-]+)\u00a0|\u00a0(?=-|[–—]-?[A-Za-z])"


def expanded(text: str) -> str:
    return re.sub(_VARIABLE, lambda match: os.environ.get(match[1], match[0]), text)


def written_plainly(entry: Entry, options: dict[str, list[str]]) -> str:
    """A line as pip can read it."""
    parts = [entry.text]
    if entry.editable:
        parts = ["-e", shlex.quote(entry.text)]
    for name in ("hash", "config-settings", "global-option"):
        parts += (f"--{name}={shlex.quote(value)}" for value in options.get(name, ()))
    return " ".join(parts)


def checked_hash(digest: str, where: str) -> str:
    if not re.fullmatch(r"sha(256|384|512):[0-9a-fA-F]+", digest):
        raise BadInput(f"{where}{excerpt(digest, 80)!r} is not a hash.", "Write it as --hash=sha256:DIGEST.")
    return digest.lower()


def logical(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their continuations joined and their comments cut, each with the number of its first line."""
    continued: list[str] = []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        if line.lstrip().startswith("#"):
            line = ""
        elif line.rstrip().endswith("\\"):
            continued.append(line.rstrip()[:-1])
            continue
        whole = re.split(_COMMENT, "".join(continued) + line, maxsplit=1)[0].strip(" \t\u00a0\ufeff\x1a")
        if whole:
            yield number - len(continued), whole
        continued = []


def split(line: str) -> tuple[dict[str, list[str]], str]:
    """A line's options, and the requirement before them."""
    start = re.search(r"(?:^|\s)(?:-|[–—]-?[A-Za-z])", line)
    if not start:
        return {}, line
    tail = re.sub(_HARD_SPACE_BY_AN_OPTION, r"\1 ", line[start.start() :].strip())
    if os.name == "nt":
        tail = tail.replace("\\", "\\\\")
    values, rest = parser.parse(words.split(tail), _FILE_OPTIONS)
    if rest:
        raise BadInput(f"{excerpt(rest[0], 80)!r} follows the options.", "Put each requirement on its own line.")
    return values, line[: start.start()].strip()
