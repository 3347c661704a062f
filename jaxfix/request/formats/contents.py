"""What the reader of one format hands back."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import Callable, Iterable, Mapping, NamedTuple, Sequence

from packaging.requirements import Requirement

from jaxfix.base.text import command_line, dotted, excerpt, some_of
from jaxfix.model import names
from jaxfix.model.links import link_to
from jaxfix.model.platforms import Platform
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.system.urls import as_url, escaped, is_url

_HASH = r"sha(256|384|512):[0-9a-fA-F]+"


class Item(NamedTuple):
    """One requirement, in the words of pip's command line."""

    text: str
    constraint: bool = False
    editable: bool = False
    hashes: tuple[str, ...] = ()


class Contents:
    """Collects what one file asks for on one platform."""

    def __init__(self, location: str, platform: Platform, beside: Callable[[str], str]) -> None:
        """`beside` finds a path that is relative to the file."""
        self.location, self.platform, self.beside = location, platform, beside
        self.items: list[Item] = []
        self.pip_lines: list[str] = []  # lines as a requirements file has them
        self.includes: list[str] = []  # requirements files
        self.notes: list[str] = []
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

    def add_from_an_index(self, name: str, version: str, files: Mapping[str, str]) -> None:
        """By name, so that a mirror serves it. A build such as torch 2.5.1+cu121 is on no mirror, and goes by URL."""
        url = next((address for address in files if is_url(address) and self.suits(address)), None)
        if url and "+" in version and not names.is_jax(names.normalise(name)):
            self.add_url(name, url, digest=files[url])
        else:
            self.add_locked(name, version, files)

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
        place = self.beside(path)
        if editable:
            self.items.append(Item(os.path.abspath(place) + name[len(name.partition("[")[0]) :], editable=True))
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
        return True

    def note(self, text: str) -> None:
        self.notes.append(f"{self.location} {text}")

    def note_own_index(self, packages: Sequence[str]) -> None:
        if packages:
            self.note(
                f"takes {some_of(packages, 3)} from an index of its own. If that is needed, add --extra-index-url."
            )

    def note_other_indexes(self, indexes: Mapping[str, str]) -> None:
        """Of each package's index. The usual one is that of numpy or jax, or else the one that serves the most."""
        usual = indexes.get("numpy") or indexes.get("jax")
        usual = usual or "".join(index for index, _ in Counter(indexes.values()).most_common(1))
        self.note_own_index([name for name, index in indexes.items() if index != usual])

    def note_extras(self, extras: Sequence[str]) -> None:
        if extras:
            project = f"{os.path.dirname(self.location) or '.'}[NAME]"
            self.note(
                f"has extras ({some_of(extras, 6)}), which -r leaves out. `{command_line('-e', project)}` takes one."
            )

    def note_overrides(self, packages: Sequence[str]) -> None:
        if packages:
            self.note(
                f"overrides what other packages ask of {some_of(packages, 3)}, which jaxfix does not do. "
                "A lock that clashes for this reason installs with --no-deps."
            )

    def add_one_of(self, name: str, alternatives: Sequence[str]) -> None:
        self.add(name + alternatives[-1])
        if len(alternatives) > 1:
            self.note(f"gives {name} several ranges, and pip takes one: {alternatives[-1]}.")

    def check_python(self, *specs: str) -> None:
        """Any of the specifiers will do."""
        if not any(names.admits(spec, dotted(self.platform.python)) for spec in specs):
            self.note(f"is meant for Python {' or '.join(specs)}, and the target has {self.platform.python_name}.")


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name):
        raise Malformed(f"{excerpt(name)!r} is not the name of a package")
    return name


def with_extras(name: str, extras: Iterable[str]) -> str:
    return f"{checked_name(name)}[{','.join(map(checked_name, sorted(extras)))}]".replace("[]", "")
