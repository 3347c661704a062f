"""pyproject.toml: the project's dependencies, without the project, and where its tools are told to take them from."""

from __future__ import annotations

from typing import Iterable, Mapping, Sequence

from jaxfix.model import names
from jaxfix.request.formats import other_tools, poetry, poetry_sources
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.request.formats.uv_project import UvProject


def read(document: Table, contents: Contents) -> None:
    project = document.table("project")
    contents.check_python(project.text("requires-python"))
    read_settings(document, contents)
    places = read_ties(document, contents)
    if "dependencies" not in project:
        _read_other_lists(document, contents)
    add_from_their_places(project.texts("dependencies"), places, contents)
    contents.note_extras([*project.table("optional-dependencies"), *document.table("tool", "poetry", "extras")])


def _read_other_lists(document: Table, contents: Contents) -> None:
    in_files = document.table("tool", "setuptools", "dynamic", "dependencies").one_or_more("file")
    of_poetry = poetry.main_dependencies(document)
    is_dynamic = "dependencies" in document.table("project").texts("dynamic")
    if list(of_poetry) or "dependencies" in document.table("tool", "poetry"):
        poetry.read_dependencies(of_poetry, contents)
    elif is_dynamic and in_files:
        contents.includes += (contents.beside(path) for path in in_files if isinstance(path, str))
    elif is_dynamic or "project" not in document:
        raise Malformed(
            "it lists no dependencies under [project] or [tool.poetry]",
            "If setup.py or the build works them out, give the folder instead, as in `jaxfix install -e .`",
        )


def read_settings(document: Table, contents: Contents) -> None:
    """The indexes for all packages, and uv's limits. Those of a project count only where the user has named it."""
    UvProject(document, contents).read_settings()
    poetry_sources.read_priorities(document, contents)
    if "dependencies" in document.table("project"):
        poetry.read_as_constraints(poetry.main_dependencies(document), contents)
    other_tools.read_pdm(document, contents)
    UvProject(other_tools.as_uvs(document), contents, has_a_folder=False).read_indexes()


def read_ties(
    document: Table,
    contents: Contents,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    only_for_its_users: bool = False,
) -> dict[str, Table]:
    """Tie packages to their indexes, and give the table of each one that is at a repository, a URL or a path.

    The sources of a project's groups are its developers' affair, and not that of a project which merely uses it.
    """
    extras, project = _with_those_that_they_bring(extras, document), UvProject(document, contents)
    of_uv = project.places(extras, groups, _required_by(document) if only_for_its_users else None)
    of_pixi = UvProject(other_tools.as_uvs(document), contents, has_a_folder=False).places()
    places = {**of_pixi, **poetry_sources.places(document, contents, extras, not only_for_its_users), **of_uv}
    places.pop(names.normalise(document.table("project").text("name")), None)
    if not only_for_its_users:
        contents.projects += project.members()
    return places


def _with_those_that_they_bring(extras: Sequence[str], document: Table) -> list[str]:
    """As in all = ["app[gpu]"]."""
    project, found = document.table("project"), list(map(names.normalise, extras))
    optional = project.table("optional-dependencies")
    lines = {names.normalise(extra): optional.texts(extra) for extra in optional}
    for extra in found:
        for wanted in filter(None, map(names.requirement, lines.get(extra, ()))):
            if names.normalise(wanted.name) == names.normalise(project.text("name")):
                found += set(map(names.normalise, wanted.extras)).difference(found)
    return found


def _required_by(document: Table) -> set[str] | None:
    """With any extra, or for its build. None where only the build can tell."""
    project = document.table("project")
    if "project" not in document or "dependencies" in project.texts("dynamic"):
        return None
    optional = project.table("optional-dependencies")
    lines = [*project.texts("dependencies"), *document.table("build-system").texts("requires")]
    return set(map(names.required_name, (*lines, *(line for extra in optional for line in optional.texts(extra)))))


def add_from_their_places(lines: Iterable[str], places: Mapping[str, Table], contents: Contents) -> None:
    """A place that none of the lines asks for binds whoever else does."""
    for line in lines:
        wanted = contents.parsed(line)
        place = places.get(names.normalise(wanted.name))
        if place and names.applies(wanted, contents.platform.markers()):
            contents.add_from_a_source(with_extras(wanted.name, wanted.extras), place)
        else:
            contents.add(line)
    for name, place in places.items():
        contents.bind_to_a_source(name, place)
    for position, item in enumerate(contents.items):  # a place has one version, which an override cannot change
        if item.overrides and names.required_name(item.text) in places:
            contents.items[position] = item._replace(text=names.required_name(item.text))
