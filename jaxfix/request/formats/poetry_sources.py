"""[[tool.poetry.source]], with Poetry's priorities, and the dependencies that name one."""

from __future__ import annotations

from typing import Iterator, Sequence

from jaxfix.base.text import excerpt
from jaxfix.model import names
from jaxfix.model.routes import PUBLIC, Routes, Source, Strategy
from jaxfix.request.formats.contents import Contents, login_from_variables
from jaxfix.request.formats.documents import Malformed, Table
from jaxfix.request.formats.poetry import in_force, main_dependencies

_PRIORITIES = ("default", "primary", "secondary", "supplemental", "explicit")  # Poetry 2 dropped the first and third


def source_at(url: str, name: str, contents: Contents) -> Source:
    if name.lower() == "pypi" and not url:
        return PUBLIC
    return contents.source(url, url.endswith((".html", ".htm")), login_from_variables("POETRY_HTTP_BASIC", name))


def read_priorities(document: Table, contents: Contents) -> None:
    """A primary source turns the public index off. A supplemental one counts only where nothing before it will do."""
    ranked: dict[str, list[Source]] = {priority: [] for priority in _PRIORITIES}
    for table in document.table("tool", "poetry").tables("source"):
        ranked[_priority(table)].append(source_at(table.text("url"), table.text("name"), contents))
    primary, secondary, supplemental = (
        [*ranked["default"], *ranked["primary"]],
        ranked["secondary"],
        ranked["supplemental"],
    )
    if not primary and not any(PUBLIC in sources for sources in ranked.values()):
        primary = [PUBLIC]
    if primary != [PUBLIC] or secondary:
        contents.route(Routes(default=(*primary, *secondary)))
        contents.is_uvs = False
    if supplemental:
        contents.route(Routes(last=tuple(supplemental), strategy=Strategy.FIRST_MATCH))


def _priority(table: Table) -> str:
    priority = table.text("priority").lower() or next(filter(table.flag, ("default", "secondary")), "primary")
    if priority not in _PRIORITIES:
        raise Malformed(
            f"a source cannot have the priority {excerpt(priority)!r}", "Give primary, supplemental or explicit."
        )
    return priority


def places(document: Table, contents: Contents, extras: Sequence[str], with_groups: bool) -> dict[str, Table]:
    """Tie each dependency to the source that it names, and give the tables of those with a repository, URL or path."""
    tables = {table.text("name").lower(): table for table in document.table("tool", "poetry").tables("source")}
    found: dict[str, Table] = {}
    for name, form in _dependencies(document, contents, extras, with_groups):
        title = form.text("source")
        if title and title.lower() not in ("pypi", *tables):
            problem = f"{excerpt(name)} is to come from the source {excerpt(title)!r}, which it lacks"
            raise Malformed(problem, "Add it as [[tool.poetry.source]].")
        if title:
            contents.tie(name, source_at(tables.get(title.lower(), Table({})).text("url"), title, contents))
        elif not {"git", "url", "path", "file"}.isdisjoint(form):
            found.setdefault(names.normalise(name), form)
    return found


def _dependencies(
    document: Table, contents: Contents, extras: Sequence[str], with_groups: bool
) -> Iterator[tuple[str, Table]]:
    """Poetry locks all groups and extras together. The forms for the extras that were asked for come first."""
    poetry, tables = document.table("tool", "poetry"), [main_dependencies(document)]
    if with_groups:
        tables += (poetry.table("group", name, "dependencies") for name in poetry.table("group"))
        tables.append(poetry.table("dev-dependencies"))
    every_extra = [*poetry.table("extras"), *document.table("project", "optional-dependencies")]
    for dependencies in tables:
        for name in dependencies:
            forms = list(in_force(dependencies, name, contents, extras))
            yield from ((name, form) for form in forms or in_force(dependencies, name, contents, every_extra))
