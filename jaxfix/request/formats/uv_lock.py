"""uv.lock: what the project needs on one platform. The versions of its extras and groups are constraints."""

from __future__ import annotations

from collections import Counter
from typing import Iterator, Sequence
from urllib.parse import parse_qs, unquote

from jaxfix.base import logins
from jaxfix.base.text import excerpt
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table, toml_at
from jaxfix.request.formats.uv_project import UvProject
from jaxfix.system.urls import is_url


def read(document: Table, contents: Contents) -> None:
    if document.text("version") != "1":
        raise Malformed(
            "it is not a lock that jaxfix can read",
            "Have the tool that made it export a pylock.toml or a requirements file, and give that to -r.",
        )
    contents.check_python(document.text("requires-python"))
    packages = document.tables("package") or document.tables("distribution")
    roots = [package for package in packages if _is_the_project(package)]
    if not roots:  # a workspace with no project at its top, or a script
        manifest = document.table("manifest")
        tops = {*manifest.texts("members"), *(each.text("name") for each in manifest.tables("requirements"))}
        roots = [package for package in packages if package.text("name") in tops]
    if not roots:
        raise Malformed("it does not say which package is the project")
    wanted = _reached(roots, packages, contents)
    for package in wanted:
        _add(package, contents)
    taken = {package.text("name") for package in wanted}
    rest = [each for each in packages if each.text("name") not in taken and _is_for_the_platform(each, contents)]
    versions = Counter(package.text("name") for package in rest)
    rest = [each for each in rest if versions[each.text("name")] == 1 and "registry" in each.table("source")]
    for package in rest:
        contents.add_locked(package.text("name"), package.text("version"), _files(package), constraint=True)
    _read_sources([*wanted, *rest], contents)
    contents.note_extras([extra for root in roots for extra in root.table("optional-dependencies")])
    for override in document.table("manifest").tables("overrides"):
        marker = override.text("marker") and f" ; {override.text('marker')}"
        contents.add_override(with_extras(override.text("name"), ()) + override.text("specifier") + marker)
    for excluded in document.table("manifest").items("excludes", str, dict):
        if isinstance(excluded, str):
            contents.add_exclusion(excluded)


def _read_sources(packages: Sequence[Table], contents: Contents) -> None:
    """The project beside the lock knows the logins and the kind of each index, and serves what the GPU adds."""
    project = UvProject(toml_at(contents.beside("pyproject.toml")), contents)
    project.read_indexes()
    known = {logins.bare(source.url): source for source in project.sources()}
    for package in packages:
        registry = package.table("source").text("registry")
        if registry:
            has_its_files = any("path" in file and "/" not in file.text("path") for file in _file_tables(package))
            source = contents.source(registry, has_its_files or registry.endswith((".html", ".htm")))
            # Nothing marks a registry that was a -f page, and then only the file's own URL leads to it.
            files = [
                contents.source(url, is_flat=True) for url in _files(package) if is_url(url) and contents.suits(url)
            ]
            contents.tie(package.text("name"), known.get(source.url.rstrip("/"), source), *files[:1])


def _is_the_project(package: Table) -> bool:
    source = package.table("source")
    return "." in (source.text("editable"), source.text("virtual"))


def _is_for_the_platform(package: Table, contents: Contents) -> bool:
    return any(map(contents.holds, package.texts("resolution-markers") or [""]))


def _reached(roots: Sequence[Table], packages: Sequence[Table], contents: Contents) -> list[Table]:
    by_name: dict[str, list[Table]] = {}
    for package in packages:
        by_name.setdefault(package.text("name"), []).append(package)
    queue = [(root, "") for root in roots]
    seen = set(queue)
    for package, extra in queue:
        edges = package.table("optional-dependencies").tables(extra) if extra else package.tables("dependencies")
        for edge in edges:
            if contents.holds(edge.text("marker")):
                target = _target(edge, by_name.get(edge.text("name"), ()))
                fresh = [(target, each) for each in ("", *edge.texts("extra")) if (target, each) not in seen]
                seen.update(fresh)
                queue += fresh
    return [package for package, extra in queue if not extra]


def _target(edge: Table, candidates: Sequence[Table]) -> Table:
    """An edge gives the version only where the lock has several."""
    for package in candidates:
        if edge.text("version") in ("", package.text("version")):
            return package
    raise Malformed(f"it requires {excerpt(edge.text('name'))}, and does not list it")


def _add(package: Table, contents: Contents) -> None:
    name, source = with_extras(package.text("name"), ()), package.table("source")
    if _is_the_project(package) or "virtual" in source:
        return
    digest = next((file.text("hash") for file in _file_tables(package)), "")  # of a package that is one file
    if "git" in source:
        address, _, commit = source.text("git").partition("#")
        url, _, query = address.partition("?")
        contents.add_repository(name, url, commit, "".join(parse_qs(query).get("subdirectory", ())))
    elif "url" in source:
        contents.add_url(name, source.text("url"), source.text("subdirectory"), digest)
    elif "registry" in source:
        contents.add_locked(name, package.text("version"), _files(package))
    else:
        path = source.text("editable") or source.text("directory") or source.text("path")
        contents.add_path(name, path, editable="editable" in source, digest=digest)


def _files(package: Table) -> dict[str, str]:
    return {_address(file): file.text("hash") for file in _file_tables(package)}


def _file_tables(package: Table) -> Iterator[Table]:
    yield from package.tables("wheels")
    if "sdist" in package:
        yield package.table("sdist")


def _address(file: Table) -> str:
    return file.text("url") or unquote(file.text("path") or file.text("filename"))
