"""What the reader of one format hands back."""

from __future__ import annotations

import os
import re
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence
from urllib.parse import quote

from packaging.requirements import Requirement

from jaxfix.base.text import command_line, dotted, excerpt, some_of
from jaxfix.model import names
from jaxfix.model.links import link_to
from jaxfix.model.platforms import Platform
from jaxfix.model.routes import Routes, Source
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.system.urls import as_url, escaped

_HASH = r"sha(256|384|512):[0-9a-fA-F]+"


class Item(NamedTuple):
    """One requirement, in the words of pip's command line."""

    text: str
    constraint: bool = False
    editable: bool = False
    hashes: tuple[str, ...] = ()
    overrides: bool = False
    name: str = ""  # of one from a table that names its place


class Contents:
    """Collects what one file asks for on one platform, and where it is to come from."""

    def __init__(
        self,
        location: str,
        platform: Platform,
        beside: Callable[[str], str],
        named_indexes: Mapping[str, str] = {},
        index_is_typed: bool = False,
    ) -> None:
        """`beside` finds a path that is relative to the file. The last two come before what a file of uv's says."""
        self.named_indexes, self.index_is_typed = named_indexes, index_is_typed
        self.routes = Routes()
        self.is_uvs = True  # False where Poetry or PDM ranks the indexes
        self.options: dict[str, list[str]] = {}  # as on the command line
        self.projects: list[str] = []  # the folders that it takes packages from, each with any extras
        self.location, self.platform, self.beside = location, platform, beside
        self.items: list[Item] = []
        self.pip_lines: list[str] = []  # lines as a requirements file has them
        self.includes: list[str] = []  # requirements files
        self.notes: list[str] = []
        self.wrong_python: list[str] = []
        self.is_a_lock = False

    def holds(self, marker: str, extras: Iterable[str] = ()) -> bool:
        return not marker or names.applies(self.parsed(f"x ; {marker}", marker), self.platform.markers(), extras)

    def parsed(self, text: str, shown: str = "") -> Requirement:
        wanted = names.requirement(text)
        if wanted is None:
            raise Malformed(f"{excerpt(shown or text)!r} is not a requirement or a marker", "Write it as in PEP 508.")
        return wanted

    def add(self, text: str, constraint: bool = False, hashes: Sequence[str] = ()) -> None:
        self.parsed(text)
        self.items.append(Item(text, constraint, hashes=tuple(hashes)))

    def suits(self, address: str) -> bool:
        link = link_to(address)
        return link is not None and self.platform.accepts(link.filename)

    def add_locked(self, name: str, version: str, files: Mapping[str, str], constraint: bool = False) -> None:
        """`files` gives the hash for each name or URL. They bind only if the lock has a wheel for this platform."""
        wheels = [address for address in files if address.partition("?")[0].endswith(".whl")]
        hashes = [value for value in files.values() if re.fullmatch(_HASH, value)]
        if len(hashes) < len(files) or (wheels and not any(map(self.suits, wheels))):
            hashes = []
        if not re.fullmatch(r"[\w.!+-]+", version):
            raise Malformed(f"{excerpt(name)} has no usable version")
        self.add(f"{checked_name(name)}=={version}", constraint, [value.lower() for value in hashes])

    def add_url(self, name: str, url: str, subdirectory: str = "", digest: str = "") -> None:
        """pip checks a hash that is in the fragment."""
        fragment = []
        if re.fullmatch(_HASH, digest):
            url = url.partition("#")[0]
            fragment.append(digest.lower().replace(":", "="))
        if subdirectory:
            fragment.append(f"subdirectory={subdirectory}")
        self.add(f"{name} @ {escaped(url + '#' + '&'.join(fragment)).rstrip('#')}")

    def add_repository(self, name: str, url: str, revision: str, subdirectory: str = "", kind: str = "git") -> None:
        url = re.sub(r"^(\w+@[\w.-]+):(?!//)", r"ssh://\1/", url)  # as scp writes it
        if not url.startswith(f"{kind}+"):
            url = f"{kind}+{url}"
        self.add_url(name, f"{url}@{revision}" if revision else url, subdirectory)

    def add_path(self, name: str, path: str, editable: bool = False, digest: str = "") -> None:
        place, extras = self.beside(path), name[len(name.partition("[")[0]) :]
        self.projects.append(place + extras)
        if editable:
            self.items.append(Item(os.path.abspath(place) + extras, editable=True))
        else:
            self.add_url(name, as_url(place), digest=digest)

    def add_from_a_source(self, name: str, source: Table) -> bool:
        """From a table of Poetry's or of uv's in a pyproject.toml. False if it names no repository, URL or path."""
        if "git" in source:
            revision = source.text("rev") or source.text("tag") or source.text("branch")
            self.add_repository(name, source.text("git"), revision, source.text("subdirectory"))
        elif "url" in source:
            self.add_url(name, source.text("url"), source.text("subdirectory"))
        elif "path" in source or "file" in source:
            path = source.text("path") or source.text("file")
            self.add_path(name, path, editable=source.flag("develop") or source.flag("editable"))
        else:
            return False
        self.items[-1] = self.items[-1]._replace(name=names.required_name(name))
        return True

    def bind_to_a_source(self, name: str, source: Table) -> bool:
        """The same, for a package that is installed only if something needs it. No index is asked for it."""
        if not self.add_from_a_source(checked_name(name), source):
            return False
        self.items[-1] = self.items[-1]._replace(constraint=True)
        if not names.in_stack(names.normalise(name)):  # whose listing also gives dates
            self.tie(name)
        return True

    def add_override(self, text: str) -> None:
        self.parsed(text)
        self.items.append(Item(text, constraint=True, overrides=True))

    def add_exclusion(self, name: str) -> None:
        """An override whose marker never holds."""
        self.add_override(f"{checked_name(name)} ; os_name == ''")

    def add_date(self, name: str, date: str) -> None:
        self.options.setdefault("exclude-newer-package", []).append(f"{checked_name(name)}={date}")

    def source(self, url: str, is_flat: bool = False, login: Sequence[str] = ("", "")) -> Source:
        if not url:
            raise Malformed("it names an index with no `url`")
        user, password = login
        if (user or password) and "@" not in "".join(url.split("/")[2:3]):
            url = url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)
        return Source(as_url(self.beside(url)), is_flat)

    def route(self, routes: Routes) -> None:
        """What was said before has the say."""
        self.routes = self.routes.plus(routes)

    def tie(self, name: str, *sources: Source) -> None:
        self.route(Routes(tied={names.normalise(name): sources}))

    def note(self, text: str) -> None:
        self.notes.append(f"{self.location} {text}")

    def note_extras(self, extras: Sequence[str]) -> None:
        if extras:
            project = f"{os.path.dirname(self.location) or '.'}[NAME]"
            self.note(
                f"has extras ({some_of(extras, 6)}), which -r leaves out. `{command_line('-e', project)}` takes one."
            )

    def add_one_of(self, name: str, alternatives: Sequence[str], constraint: bool = False) -> None:
        self.add(name + alternatives[-1], constraint)
        if len(alternatives) > 1:
            self.note(f"gives {name} several ranges, and pip takes one: {alternatives[-1]}.")

    def check_python(self, *specs: str) -> None:
        """Any of the specifiers will do."""
        if not any(names.admits(spec, dotted(self.platform.python)) for spec in specs):
            self.wrong_python.append(f"{self.location} is meant for Python {' or '.join(specs)}")
            self.notes.append(f"{self.wrong_python[-1]}, and the target has {self.platform.python_name}.")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise Malformed(f"{excerpt(name)!r} is not the name of a package")
    return name


def with_extras(name: str, extras: Iterable[str]) -> str:
    return f"{checked_name(name)}[{','.join(map(checked_name, sorted(extras)))}]".replace("[]", "")


def login_from_variables(prefix: str, index: str) -> list[str]:
    """As uv and Poetry name them, such as UV_INDEX_MY_LAB_PASSWORD."""
    title = re.sub(r"[^A-Z0-9]", "_", index.upper())
    return [os.environ.get(f"{prefix}_{title}_{part}", "") for part in ("USERNAME", "PASSWORD")]
