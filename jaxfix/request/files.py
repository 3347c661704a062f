"""Read the files that -r, -c, --group and --requirements-from-script name, and those that they include."""

from __future__ import annotations

import contextlib
import os
import re
from functools import partial
from typing import TYPE_CHECKING, Callable, Iterable
from urllib.parse import urljoin

from jaxfix.base.text import command_line, excerpt
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.options import Sources
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry, split_extras
from jaxfix.request import addresses, lines, pasted
from jaxfix.request.entries import before_marker, folder_of, parse_entry, starting_from
from jaxfix.request.options import sources_of
from jaxfix.request.origins import PLACES, Origins, Role
from jaxfix.request.settings import Settings
from jaxfix.system import uv_files
from jaxfix.system.files import decode_requirements, read_input
from jaxfix.system.urls import as_url, is_url, local_path

if TYPE_CHECKING:
    from jaxfix.request.formats.contents import Contents, Item

MAX_DEPTH = 32
MAX_FILES = 1000
_LOCKED_PACKAGE = r"\[\[(?:package|distribution)\]\]|\[metadata\]|^\s*version *= *\d"

FetchText = Callable[[str, Sources], str]


class RequirementsReader:
    """Collects the entries of requirements files, and adds their option lines to the settings."""

    def __init__(
        self, settings: Settings, fetch: FetchText, target: Callable[[], Platform], index_is_typed: bool = False
    ) -> None:
        """A lock lists packages for many platforms, and is read for the `target`."""
        self.origins, self._index_is_typed = Origins(settings), index_is_typed
        self._named_indexes: dict[str, str] = {}  # by uv's variables
        self._projects: set[tuple[str, frozenset[str], Role]] = set()
        self._placed: set[str] = set()  # the packages whose repository, URL or path a project has given
        self._given = settings
        self._values: dict[str, list[str]] = {}
        self.as_written: dict[str, str] = {}  # each index and -f place whose line has a ${VARIABLE}
        self.entries: list[Entry] = []
        self.files: list[str] = []
        self.notes: list[str] = []
        self.wrong_python: list[str] = []
        self._fetch, self._target = fetch, target

    @property
    def settings(self) -> Settings:
        return self.added_to(self._given)

    def added_to(self, settings: Settings) -> Settings:
        if "index-url" in self._values:  # as in pip, this line replaces every index named before it
            settings = settings.replacing({"extra-index-url": []})
        return settings.plus(self._values)

    def read(self, location: str, constraint: bool, parents: tuple[str, ...] = (), working_folder: str = "") -> None:
        """conda runs pip in the folder of its own file, which is then the `working_folder`."""
        addresses.check(location)
        if local_path(location):
            location = os.path.join(working_folder, local_path(location) or "")
        _refuse_other_kinds(location)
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
        for number, line in lines.logical(text):
            self._read_line(line, f"{location}, line {number}: ", location, constraint, parents, working_folder)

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

    def read_project(self, entry: Entry) -> None:
        """Where a folder takes its requirements from. Its metadata does not say."""
        folder = entry.direct and not entry.constraint and folder_of(entry)
        if folder:
            extras = entry.requirement.extras if entry.requirement else _extras_after(before_marker(entry.text))
            self._read_project(folder, extras, Role.NAMED)

    def read_uvs_variables(self) -> None:
        """Call this first, since they come before a project's settings."""
        if not any(name.startswith("UV_") for name in os.environ):
            return
        from jaxfix.request import formats

        contents = self._contents_of("uv's variables")
        self._named_indexes = formats.read_uv_variables(contents)
        self._take(contents, constraint=True, role=Role.UV_VARIABLES)
        for path in os.environ.get("UV_CONSTRAINT", "").split():
            self.read(path, constraint=True)
        for path in os.environ.get("UV_OVERRIDE", "").split():
            start = len(self.entries)
            self.read(path, constraint=True)
            self.entries[start:] = (entry._replace(overrides=True) for entry in self.entries[start:])

    def read_uvs_files(self) -> None:
        """Those that `uv pip install` would read in the working folder. Call this last."""
        from jaxfix.request import formats
        from jaxfix.request.formats.uv_project import nearest_settings

        nearest = nearest_settings(os.getcwd())
        for path in uv_files.in_force(nearest):
            contents = self._contents_of(path)
            formats.read_uv_settings(contents)
            self._take(contents, constraint=True, role=Role.UV_NEAREST if path == nearest else Role.UV_MACHINE)
        if "exclude-newer" in self._values:  # as with `uv sync --frozen`, what is locked stays
            locked = [f"{entry.name}=false" for entry in self.entries if entry.locked and entry.name]
            self._values["exclude-newer-package"] = [*locked, *self._values.get("exclude-newer-package", ())]

    def _read_project(self, folder: str, extras: Iterable[str], role: Role) -> None:
        key, path = (os.path.realpath(folder), frozenset(extras), role), os.path.join(folder, "pyproject.toml")
        if key in self._projects or not os.path.isfile(path):
            return
        self._projects.add(key)
        from jaxfix.request import formats

        contents = self._contents_of(path)
        formats.read_project(list(extras), role is Role.NAMED, contents)
        self._take(contents, constraint=True, role=role)

    def _read_line(
        self, line: str, where: str, location: str, constraint: bool, parents: tuple[str, ...], working_folder: str
    ) -> None:
        try:
            values, requirement = lines.split(lines.expanded(line))
        except BadInput as error:
            raise BadInput(f"{where}{error.message}", error.remedy) from None
        if not requirement and "editable" not in values:
            written = re.findall(r"""(?<![^\s"'=])(?:[^\s"'=]*://|\$\{)[^\s"']*""", line)
            self.as_written.update(
                (addresses.accept(lines.expanded(url)), url) for url in written if lines.expanded(url) != url
            )
            self._apply(values, location, parents, working_folder)
            return
        text = requirement or values["editable"][0]
        moved = starting_from(working_folder, text, editable=not requirement) if working_folder else text
        entry = parse_entry(moved, where, not requirement)
        hashes = tuple(lines.checked_hash(digest, where) for digest in values.get("hash", ()))
        if moved != text or pasted.may_be_pasted(line):
            line = lines.written_plainly(entry, values)
        line = addresses.accept(line)
        self.entries.append(entry._replace(constraint=constraint, hashes=hashes, line=line, source=location))
        self.read_project(self.entries[-1])

    def _read_other_format(
        self, location: str, text: str, is_toml: bool, constraint: bool, parents: tuple[str, ...]
    ) -> None:
        from jaxfix.request import formats  # few plans need these

        contents = self._contents_of(location)
        formats.read(text, is_toml, contents)
        self._take(contents, constraint)
        folder = "" if is_url(location) else os.path.dirname(os.path.abspath(location))
        for _, line in lines.logical("\n".join(contents.pip_lines)):
            self._read_line(line, f"{location}, under pip: ", location, constraint, parents, folder)
        for included in contents.includes:
            self.read(included, constraint, parents)
        asks_for_something = (
            contents.pip_lines or contents.includes or any(not each.constraint for each in contents.items)
        )
        if not constraint and not asks_for_something:
            self.notes.append(f"{location} lists nothing to install, outside any extras and groups.")

    def _contents_of(self, location: str) -> Contents:
        from jaxfix.request.formats.contents import Contents

        beside = partial(_beside, location)
        return Contents(location, self._target(), beside, self._named_indexes, self._index_is_typed)

    def _take(self, contents: Contents, constraint: bool, role: Role = Role.NAMED) -> None:
        location = contents.location
        self.origins.add(contents.routes, location, Role.BROUGHT if contents.is_a_lock else role, contents.is_uvs)
        for item in contents.items:
            is_a_binding = item.constraint and bool(item.name)
            if is_a_binding and item.name in self._placed:
                continue
            entry = _entry_of(item, f"{location}: ")
            entry = entry._replace(constraint=constraint or item.constraint, hashes=item.hashes, source=location)
            entry = entry._replace(locked=contents.is_a_lock, overrides=item.overrides)
            if not entry.constraint or is_a_binding or item.overrides:
                self.entries.append(entry)
                self._placed.add(item.name)
            elif not entry.direct:
                self.entries.append(entry if entry.ours or "[" not in entry.text else _without_extras(entry))
        for name, values in contents.options.items():
            if name == "exclude-newer" and name in self.settings:  # as with uv, the command line has the say
                continue
            self._values.setdefault(name, []).extend(addresses.accept_options({name: values})[name])
        self.notes += contents.notes
        self.wrong_python += contents.wrong_python
        if not contents.is_a_lock:  # which has all that they need
            for place in contents.projects:
                self._read_project(split_extras(place)[0], _extras_after(place), Role.BROUGHT)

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

    def _apply(
        self, values: dict[str, list[str]], location: str, parents: tuple[str, ...], working_folder: str
    ) -> None:
        for name in ("requirement", "constraint"):
            for nested in values.pop(name, ()):
                self.read(_beside(location, nested), name == "constraint", parents, working_folder)
        if "find-links" in values:
            values["find-links"] = [_find_links(location, link, working_folder) for link in values["find-links"]]
        for name in values.keys() & PLACES:
            values[name] = list(map(self.origins.with_its_login, values[name]))
        if "index-url" in values:
            self._values["extra-index-url"] = []
        for name, more in values.items():
            self._values.setdefault(name, []).extend(more)


def _refuse_other_kinds(location: str) -> None:
    """Read as a requirements file, one of these would give a puzzling error, or the wrong packages."""
    folder, name = os.path.split(location)
    if name in ("setup.py", "setup.cfg"):
        project = os.path.join(os.curdir, folder) if folder else os.curdir
        raise BadInput(
            f"Only a build can tell what {location} requires.",
            f"Run `{command_line('jaxfix', 'install', '-e', project)}`, or for its requirements alone, "
            f"`{command_line('jaxfix', 'install', '--only-deps', project)}`.",
        )
    if name in ("Pipfile", "Pipfile.lock"):
        raise BadInput(
            f"jaxfix does not read {location}, which is pipenv's.",
            "In its folder, run `pipenv requirements > pipenv.txt`, after `pipenv lock` if it has no Pipfile.lock. "
            "Then run `jaxfix install -r pipenv.txt`.",
        )


def _entry_of(item: Item, where: str) -> Entry:
    if item.editable and item.constraint:  # it is looked at only if it is needed
        return Entry(item.text, names.requirement(f"{item.name} @ {as_url(item.text)}"), editable=True)
    return parse_entry(item.text, where, item.editable)


def _extras_after(place: str) -> list[str]:
    return re.findall(r"[\w.-]+", split_extras(place)[1])


def _without_extras(entry: Entry) -> Entry:
    """pip takes none in a constraint."""
    text = re.sub(r"\[[^\]]*\]", "", entry.text, count=1)
    return entry._replace(text=text, requirement=names.requirement(text))


def _beside(location: str, other: str) -> str:
    if is_url(other):
        return other
    if is_url(location):
        with contextlib.suppress(ValueError):
            return urljoin(location, other)
    return os.path.join(os.path.dirname(location), other)


def _find_links(location: str, link: str, working_folder: str) -> str:
    """As in pip, a folder is looked for beside the file first, and then from the working folder."""
    nearby = _beside(location, link)
    if os.path.exists(nearby):
        return nearby
    return starting_from(working_folder, link, editable=True) if working_folder else link
