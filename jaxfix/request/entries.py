"""Requirements, from the command line and from requirements files."""

from __future__ import annotations

import os
import re
import shlex
from typing import Callable, Iterator, NamedTuple
from urllib.parse import urljoin

from packaging.requirements import Requirement

from jaxfix.base.text import redact
from jaxfix.index import pages
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.request import options
from jaxfix.request.settings import BY_NAME, Settings, as_url, local_path
from jaxfix.system.files import read_input

MAX_DEPTH = 32
MAX_FILES = 1000
_FILE_OPTIONS = [options.HASH] + [
    BY_NAME[name]
    for name in (
        *("requirement", "constraint", "editable", "index-url", "extra-index-url", "no-index", "find-links"),
        *("trusted-host", "pre", "require-hashes", "prefer-binary", "no-binary", "only-binary", "use-feature"),
        *("config-settings", "global-option", "all-releases", "only-final"),
    )
]
_ARCHIVE = re.compile(r"\.(whl|zip|tar|tgz|tar\.(gz|bz2|xz))(\[.*\])?$", re.IGNORECASE)
_URL = re.compile(r"[A-Za-z][\w+.-]+://|file:")


class Entry(NamedTuple):
    text: str  # as pip should get it
    requirement: Requirement | None = None  # None for a path or URL that does not name its project
    constraint: bool = False
    editable: bool = False
    hashes: tuple[str, ...] = ()
    line: str | None = None  # its whole line, if it came from a file
    wheel: str | None = None  # the URL, if it is a wheel of the stack

    @property
    def name(self) -> str:
        return names.normalise(self.requirement.name) if self.requirement else ""

    @property
    def direct(self) -> bool:
        """Whether it names a place, not a release on an index."""
        return self.requirement is None or self.editable or bool(self.requirement.url)

    @property
    def ours(self) -> bool:
        return not self.direct and names.in_stack(self.name)


def parse_entry(typed: str, where: str = "", editable: bool = False) -> Entry:
    text = typed.strip() if os.path.exists(typed) else options.unpaste(typed).strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1]
    place = re.split(r"; " if _URL.match(text) else ";", text)[0].strip()
    is_place = editable or _URL.match(text) or re.match(r"[.~/]|[^@\[<>=! ]*[/\\]", place)
    parsed = None if is_place or (_ARCHIVE.search(place) and "@" not in place) else names.requirement(text)
    if parsed is None and (is_place or _ARCHIVE.search(place)):
        path = local_path(place) if _URL.match(place) else re.sub(r"\[.*\]$", "", place)
        if path and not os.path.exists(path) and "#" not in path:
            raise BadInput(f"{where}There is nothing at {place}.", "Check the path; it is relative to this folder.")
    elif parsed is None:
        raise BadInput(f"{where}{redact(typed)[:200]!r} is not a requirement.", _hint(typed))
    link = None if editable else pages.link_to(as_url(parsed.url or "") if parsed else as_url(place))
    if link and names.in_stack(link.name) and link.filename.endswith(".whl"):
        marker = f"; {parsed.marker}" if parsed and parsed.marker else "" if parsed else text[len(place) :]
        extras = f"[{','.join(parsed.extras)}]" if parsed and parsed.extras else ""
        exact = names.requirement(f"{link.name}{extras}==={link.version} {marker}")
        return Entry(text, exact, wheel=parsed.url if parsed else as_url(place))
    return Entry(text, parsed, editable=editable)


def _hint(typed: str) -> str:
    if re.search("[“”‘’]", typed):
        return "It holds curly quotes, which the shell does not treat as quotes. Retype them."
    if re.search(r"(?<![=<>!~])=(?!=)", typed):
        return "A version is pinned with two equals signs, as in jax==0.4.30."
    return "Write it as pip would want it, such as 'jax[cuda12]>=0.4.30'."


class Reader:
    """Reads requirements files and those they include, collecting entries and option lines."""

    def __init__(self, settings: Settings, fetch: Callable[[str, Settings], str]) -> None:
        self.settings = settings
        self.entries: list[Entry] = []
        self.files: list[str] = []
        self._fetch = fetch

    def read(self, location: str, constraint: bool, parents: tuple[str, ...] = ()) -> None:
        location = local_path(location) or location
        remote = bool(_URL.match(location))
        identity = location if remote else os.path.realpath(location)
        if identity in parents:
            chain = " -> ".join((*parents[parents.index(identity) :], identity))
            raise BadInput(f"Requirements files include each other: {chain}.", "Remove one of the -r or -c lines.")
        if len(parents) >= MAX_DEPTH or len(self.files) >= MAX_FILES:
            raise BadInput(
                f"{location} is past the limit of {MAX_DEPTH} nested, or {MAX_FILES} included, requirements files.",
                "Merge some of the files.",
            )
        self.files.append(identity)
        text = self._fetch(location, self.settings) if remote else read_input(location, "requirements file")
        for number, line in _logical_lines(text):
            where = f"{location}, line {number}: "
            try:
                values, head = _split(re.sub(r"\$\{([A-Z0-9_]+)\}", lambda m: os.environ.get(m[1], m[0]), line))
            except BadInput as error:
                raise BadInput(where + error.message, error.remedy) from None
            if head or "editable" in values:
                entry = parse_entry(head or values["editable"][0], where, editable=not head)
                hashes = tuple(_checked(digest, where) for digest in values.get("hash", ()))
                whole = line if line.isascii() else options.unpaste(line)
                self.entries.append(entry._replace(constraint=constraint, hashes=hashes, line=whole))
            else:
                self._apply(values, location, (*parents, identity))

    def _apply(self, values: dict[str, list[str]], location: str, parents: tuple[str, ...]) -> None:
        for name in ("requirement", "constraint"):
            for nested in values.pop(name, ()):
                self.read(_beside(location, nested), name == "constraint", parents)
        if "find-links" in values:
            near = {link: _beside(location, link) for link in values["find-links"]}
            values["find-links"] = [path if os.path.exists(path) else link for link, path in near.items()]
        if "index-url" in values:  # as in pip, this line replaces every index named before it
            self.settings = self.settings.replacing({"extra-index-url": []})
        self.settings = self.settings.plus(values)


def _beside(location: str, other: str) -> str:
    if _URL.match(other):
        return other
    return urljoin(location, other) if _URL.match(location) else os.path.join(os.path.dirname(location), other)


def _checked(digest: str, where: str) -> str:
    if not re.fullmatch(r"sha(256|384|512):[0-9a-fA-F]+", digest):
        raise BadInput(f"{where}{digest[:80]!r} is not a hash.", "Write it as --hash=sha256:DIGEST.")
    return digest.lower()


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    lines = text.splitlines()
    for number, line in enumerate([*lines, ""], 1):
        comment = line.lstrip().startswith("#")
        if line.rstrip().endswith("\\") and not comment:
            parts.append(line.rstrip()[:-1])
            continue
        whole = re.split(r"(?:^|\s)#", "".join(parts) + " " * comment + line, maxsplit=1)[0].strip(
            " \t\u00a0\ufeff\x1a"
        )
        if whole:
            yield number - len(parts), whole
        parts = []


def _split(line: str) -> tuple[dict[str, list[str]], str]:
    """A line's options, and the requirement before them."""
    start = re.search(r"(?:^|\s)[-–—]", line)
    if not start:
        return {}, line
    tail = options.unpaste(line[start.start() :].strip())
    try:
        words = shlex.split(tail.replace("\\", "\\\\") if os.name == "nt" else tail)
    except ValueError:
        raise BadInput("A quote is not closed.", "Close it.") from None
    values, rest = options.parse(words, _FILE_OPTIONS)
    if rest:
        raise BadInput(f"{redact(rest[0])[:80]!r} follows the options.", "Put each requirement on its own line.")
    return values, line[: start.start()].strip()
