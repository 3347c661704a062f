"""Read the files that -r, -c, --group and --requirements-from-script name, and those that they include."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
from typing import TYPE_CHECKING, Callable, Iterator
from urllib.parse import urljoin

from jaxfix.base import logins
from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.options import Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry
from jaxfix.request import addresses, parser, pasted, words
from jaxfix.request.entries import parse_entry
from jaxfix.request.options import sources_of
from jaxfix.request.settings import BY_NAME, Settings
from jaxfix.request.table import HASH
from jaxfix.system.files import decode_requirements, read_input
from jaxfix.system.urls import is_url, local_path

if TYPE_CHECKING:
    from jaxfix.request.formats.contents import Contents

MAX_DEPTH = 32
MAX_FILES = 1000
_FILE_OPTIONS = [HASH] + [
    BY_NAME[name]
    for name in (
        *("requirement", "constraint", "editable", "index-url", "extra-index-url", "no-index", "find-links"),
        *("trusted-host", "pre", "require-hashes", "prefer-binary", "no-binary", "only-binary", "use-feature"),
        *("config-settings", "global-option", "all-releases", "only-final"),
    )
]
_PLACES = ("index-url", "extra-index-url", "find-links")
_VARIABLE = r"\$\{([A-Z0-9_]+)\}"
_LOCKED_PACKAGE = r"\[\[(?:package|distribution)\]\]|\[metadata\]|^\s*version *= *\d"
_COMMENT = r"(?:^|\s)#"
# A no-break space is part of a path, unless an option stands on either side of it.
_HARD_SPACE_BY_AN_OPTION = r"(?<!\S)([-–—][\w-]+)\u00a0|\u00a0(?=-|[–—]-?[A-Za-z])"

FetchText = Callable[[str, Sources], str]


class RequirementsReader:
    """Collects the entries of requirements files, and adds their option lines to the settings."""

    def __init__(self, settings: Settings, fetch: FetchText, target: Callable[[], Platform]) -> None:
        """A lock lists packages for many platforms, and is read for the `target`."""
        self._given = settings
        self._values: dict[str, list[str]] = {}
        self.as_written: dict[str, str] = {}  # each index and -f place whose line has a ${VARIABLE}
        self.entries: list[Entry] = []
        self.files: list[str] = []
        self.notes: list[str] = []
        self._fetch, self._target = fetch, target
        places = (url for name in _PLACES for url in settings.every(name) if logins.removed(url) != url)
        self._with_logins = {logins.removed(url).rstrip("/"): url for url in places}

    @property
    def settings(self) -> Settings:
        return self.added_to(self._given)

    def added_to(self, settings: Settings) -> Settings:
        if "index-url" in self._values:  # as in pip, this line replaces every index named before it
            settings = settings.replacing({"extra-index-url": []})
        return settings.plus(self._values)

    def read(self, location: str, constraint: bool, parents: tuple[str, ...] = ()) -> None:
        addresses.check(location)
        location = local_path(location) or location
        parents = (*parents, self._register(location, parents))
        if is_url(location):
            text = self._fetch(location, sources_of(self.settings))
        else:
            text = decode_requirements(read_input(location, "requirements file"))
        name = location.partition("?")[0].lower()
        # Rye's requirements.lock is a plain requirements file.
        is_a_lock = name.endswith(".lock") and re.search(_LOCKED_PACKAGE, text) is not None
        is_toml = is_a_lock or name.endswith((".toml", "uv.lock", "poetry.lock"))
        if is_toml or name.endswith((".yml", ".yaml")):
            self._read_other_format(location, text, is_toml, constraint, parents)
            return
        for number, line in _logical_lines(text):
            self._read_line(line, f"{location}, line {number}: ", location, constraint, parents)

    def read_group(self, typed: str) -> None:
        """NAME, or PATH:NAME."""
        from jaxfix.request import formats

        path, colon, name = typed.rpartition(":")
        path = os.path.expanduser(path) if colon else "pyproject.toml"
        if not path or not name or not path.lower().endswith(".toml") or is_url(path):
            raise BadInput(
                f"--group cannot be {excerpt(typed)!r}.",
                "Give NAME, PATH/pyproject.toml:NAME or PATH/pylock.toml:NAME.",
            )
        contents = self._contents_of(path)
        self._register(path, ())
        formats.read_group(decode_requirements(read_input(path, "project file")), name, contents)
        self._take(contents, constraint=False)

    def read_script(self, path: str) -> None:
        from jaxfix.request import formats

        contents, any_python = self._contents_of(path), "ignore-requires-python" in self._given
        self._register(path, ())
        formats.read_script(decode_requirements(read_input(path, "script")), any_python, contents)
        self._take(contents, constraint=False)

    def _read_line(
        self, line: str, where: str, location: str, constraint: bool, parents: tuple[str, ...], beside: bool = False
    ) -> None:
        """With `beside`, a project's path is relative to the file, as it is for conda."""
        try:
            values, requirement = _split(_expanded(line))
        except BadInput as error:
            raise BadInput(f"{where}{error.message}", error.remedy) from None
        if not requirement and "editable" not in values:
            written = re.findall(r"""(?<![^\s"'=])(?:[^\s"'=]*://|\$\{)[^\s"']*""", line)
            self.as_written.update((addresses.accept(_expanded(url)), url) for url in written if _expanded(url) != url)
            self._apply(values, location, parents)
            return
        text = requirement or values["editable"][0]
        is_moved = beside and (text.startswith(".") or not requirement) and not is_url(text)
        entry = parse_entry(os.path.abspath(_beside(location, text)) if is_moved else text, where, not requirement)
        hashes = tuple(_checked(digest, where) for digest in values.get("hash", ()))
        if is_moved or pasted.may_be_pasted(line):
            line = _written_plainly(entry, values)
        line = addresses.accept(line)
        self.entries.append(entry._replace(constraint=constraint, hashes=hashes, line=line, source=location))

    def _read_other_format(
        self, location: str, text: str, is_toml: bool, constraint: bool, parents: tuple[str, ...]
    ) -> None:
        from jaxfix.request import formats  # few plans need these

        contents = self._contents_of(location)
        formats.read(text, is_toml, contents)
        self._take(contents, constraint)
        for _, line in _logical_lines("\n".join(contents.pip_lines)):
            self._read_line(line, f"{location}, under pip: ", location, constraint, parents, beside=True)
        for included in contents.includes:
            self.read(included, constraint, parents)
        asks_for_something = (
            contents.pip_lines or contents.includes or any(not each.constraint for each in contents.items)
        )
        if not constraint and not asks_for_something:
            self.notes.append(f"{location} lists nothing to install, outside any extras and groups.")

    def _contents_of(self, location: str) -> Contents:
        from jaxfix.request.formats.contents import Contents

        return Contents(location, self._target(), lambda path: _beside(location, path))

    def _take(self, contents: Contents, constraint: bool) -> None:
        location = contents.location
        for item in contents.items:
            entry = parse_entry(item.text, f"{location}: ", item.editable)
            entry = entry._replace(constraint=constraint or item.constraint, hashes=item.hashes, source=location)
            entry = entry._replace(locked=contents.is_a_lock)
            if not entry.constraint:
                self.entries.append(entry)
            elif not entry.direct:
                self.entries.append(entry if entry.ours or "[" not in entry.text else _without_extras(entry))
        self.notes += contents.notes

    def _register(self, location: str, parents: tuple[str, ...]) -> str:
        """Count a file against the limits, and give the name by which a cycle would show."""
        if "\0" in location:
            raise BadInput(f"No file can be named {excerpt(location)!r}.", "Check the path.")
        identity = location
        if not is_url(location):
            identity = os.path.realpath(location)
        if identity in parents:
            chain = " -> ".join((*parents[parents.index(identity) :], identity))
            raise BadInput(f"Requirements files include each other: {chain}.", "Remove one of the -r or -c lines.")
        if len(parents) >= MAX_DEPTH or len(self.files) >= MAX_FILES:
            raise BadInput(
                f"{location} is past the limit of {MAX_DEPTH} nested, or {MAX_FILES} included, requirements files.",
                "Merge some of the files.",
            )
        self.files.append(identity)
        return identity

    def _apply(self, values: dict[str, list[str]], location: str, parents: tuple[str, ...]) -> None:
        for name in ("requirement", "constraint"):
            for nested in values.pop(name, ()):
                self.read(_beside(location, nested), name == "constraint", parents)
        if "find-links" in values:
            values["find-links"] = [_find_links(location, link) for link in values["find-links"]]
        for name in values.keys() & _PLACES:  # a file has no logins, and pip too goes on using those that it has
            values[name] = [self._with_logins.get(url.rstrip("/"), url) for url in values[name]]
        if "index-url" in values:
            self._values["extra-index-url"] = []
        for name, more in values.items():
            self._values.setdefault(name, []).extend(more)


def _expanded(text: str) -> str:
    return re.sub(_VARIABLE, lambda match: os.environ.get(match[1], match[0]), text)


def _without_extras(entry: Entry) -> Entry:
    """pip takes none in a constraint."""
    text = re.sub(r"\[[^\]]*\]", "", entry.text, count=1)
    return entry._replace(text=text, requirement=names.requirement(text))


def _written_plainly(entry: Entry, options: dict[str, list[str]]) -> str:
    """A line as pip can read it."""
    parts = [entry.text]
    if entry.editable:
        parts = ["-e", shlex.quote(entry.text)]
    for name in ("hash", "config-settings", "global-option"):
        parts += (f"--{name}={shlex.quote(value)}" for value in options.get(name, ()))
    return " ".join(parts)


def _beside(location: str, other: str) -> str:
    if is_url(other):
        return other
    if is_url(location):
        with contextlib.suppress(ValueError):
            return urljoin(location, other)
    return os.path.join(os.path.dirname(location), other)


def _find_links(location: str, link: str) -> str:
    """As in pip, a folder is looked for beside the file first, and then from the working folder."""
    nearby = _beside(location, link)
    if os.path.exists(nearby):
        return nearby
    return link


def _checked(digest: str, where: str) -> str:
    if not re.fullmatch(r"sha(256|384|512):[0-9a-fA-F]+", digest):
        raise BadInput(f"{where}{excerpt(digest, 80)!r} is not a hash.", "Write it as --hash=sha256:DIGEST.")
    return digest.lower()


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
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


def _split(line: str) -> tuple[dict[str, list[str]], str]:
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
