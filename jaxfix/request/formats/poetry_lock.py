"""poetry.lock: the main group is installed. The versions of the other groups, and of the extras, are constraints."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, Sequence

from jaxfix.model import names
from jaxfix.request.formats import documents
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.request.formats.poetry import admits, admits_python, check_python, in_force, main_dependencies
from jaxfix.request.formats.poetry_sources import read_priorities, source_at
from jaxfix.system.files import read_or_empty


def read(document: Table, contents: Contents) -> None:
    check_python(document.table("metadata").text("python-versions"), contents)
    packages = document.tables("package")
    if any("groups" in package for package in packages):
        fitting = [package for package in packages if _has_marker_that_holds(package, contents)]
        main = [package for package in fitting if "main" in package.texts("groups")]
    else:
        main, fitting = _of_an_old_lock(packages, contents)
    # Locks from before Poetry 1.3 keep the files in one table.
    files = document.table("metadata", "files")
    listed = {names.normalise(name): files.tables(name) for name in files}
    for package in fitting:
        name = package.text("name")
        is_wanted = package in main and not package.flag("optional")
        hashes = {
            each.text("file"): each.text("hash")
            for each in package.tables("files") or listed.get(names.normalise(name), [])
        }
        source = package.table("source")
        if source.text("type") in ("", "legacy"):
            contents.tie(name, source_at(source.text("url"), source.text("reference") or "pypi", contents))
            contents.add_locked(name, package.text("version"), hashes, constraint=not is_wanted)
        elif is_wanted:
            _add_from_a_place(package, next(iter(hashes.values()), ""), contents)
    read_priorities(documents.toml_at(contents.beside("pyproject.toml")), contents)  # for what the GPU adds
    contents.note_extras(list(document.table("extras")))


def _has_marker_that_holds(package: Table, contents: Contents) -> bool:
    """A package that only an extra brings has that extra in its marker. It may be given for each group."""
    for markers in package.one_or_more("markers"):
        marker = markers if isinstance(markers, str) else markers.text("main")
        extras = re.findall(r"""extra *== *["']([^"']+)""", marker) if package.flag("optional") else []
        return contents.holds(marker, extras)
    return True


def _of_an_old_lock(packages: Sequence[Table], contents: Contents) -> tuple[list[Table], list[Table]]:
    """The main group, and all that suit the platform. Before Poetry 2, only pyproject.toml says what was asked for."""
    required = {names.normalise(name) for package in packages for name in package.table("dependencies")}
    tops = [(name, "") for name in (names.normalise(each.text("name")) for each in packages) if name not in required]
    asked = _asked_by_the_project(contents)
    fitting = _reached([*asked, *tops], packages, contents)
    if asked:
        return _reached(asked, packages, contents), fitting
    contents.note("has no pyproject.toml beside it, so what the project itself requires is a guess.")
    return [package for package in fitting if package.text("category") in ("", "main")], fitting


def _asked_by_the_project(contents: Contents) -> list[tuple[str, str]]:
    try:
        project = documents.load_toml(read_or_empty(contents.beside("pyproject.toml")))
        dependencies = main_dependencies(project)
        forms = ((name, form) for name in dependencies for form in in_force(dependencies, name, contents))
        return [(names.normalise(name), form.text("version")) for name, form in forms if not form.flag("optional")]
    except Malformed:
        return []


def _reached(roots: Iterable[tuple[str, str]], packages: Sequence[Table], contents: Contents) -> list[Table]:
    """Each root is a name with its constraint. In such a lock, only the dependencies have markers."""
    by_name: dict[str, list[Table]] = {}
    for package in sorted(packages, key=lambda each: names.version(each.text("version")), reverse=True):
        by_name.setdefault(names.normalise(package.text("name")), []).append(package)
    queue = list(roots)
    chosen: dict[str, Table] = {}
    for name, constraint in queue:
        if name in by_name and name not in chosen:
            chosen[name] = max(by_name[name], key=lambda each: _fit(each, constraint, contents))
            queue += _dependencies(chosen[name], contents)
    return [package for package in packages if package in chosen.values()]


def _fit(package: Table, constraint: str, contents: Contents) -> tuple[bool, bool]:
    return admits_python(package.text("python-versions"), contents), admits(constraint, package.text("version"))


def _dependencies(package: Table, contents: Contents) -> Iterator[tuple[str, str]]:
    """Those of an extra are in the lock only if the extra was asked for."""
    dependencies, extras = package.table("dependencies"), list(package.table("extras"))
    for name in dependencies:
        for form in in_force(dependencies, name, contents, [*extras, *map(names.normalise, extras)]):
            yield names.normalise(name), form.text("version")


def _add_from_a_place(package: Table, digest: str, contents: Contents) -> None:
    name, source = with_extras(package.text("name"), ()), package.table("source")
    kind, url = source.text("type"), source.text("url")
    if kind == "git":
        revision = source.text("resolved_reference") or source.text("reference")
        contents.add_repository(name, url, revision, source.text("subdirectory"))
    elif kind == "url":
        contents.add_url(name, url, source.text("subdirectory"), digest)
    else:
        contents.add_path(name, url, package.flag("develop"), digest)
