"""The indexes of PDM, Rye and pixi, as a pyproject.toml names them. The last two run uv, and mean what it does."""

from __future__ import annotations

import os
import re

from jaxfix.model import names
from jaxfix.model.routes import PUBLIC, Routes, Source, Strategy
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Table


def as_uvs(document: Table) -> Table:
    """A document whose [tool.uv] says what this one's tables for Rye and pixi do."""
    options, packages = (document.table("tool", "pixi", key) for key in ("pypi-options", "pypi-dependencies"))
    settings: dict[str, object] = {key: options.text(key) for key in ("index-url", "index-strategy")}
    settings["extra-index-url"] = options.texts("extra-index-urls")
    links = [place.text("url") or place.text("path") for place in options.tables("find-links")]
    indexes: list[dict[str, object]] = []
    for source in document.table("tool", "rye").tables("sources"):
        if source.text("type") == "find-links":
            links.append(source.text("url"))
        else:
            indexes.append({"url": _expanded(source.text("url")), "default": source.text("name") == "default"})
    sources: dict[str, object] = {}
    for name in packages:
        for form in (form for form in packages.one_or_more(name) if isinstance(form, Table)):
            if "index" in form:
                indexes.append({"name": form.text("index"), "url": form.text("index"), "explicit": True})
            if not {"index", "git", "url", "path"}.isdisjoint(form):
                sources[name] = form.fields
    return Table({"tool": {"uv": {**settings, "index": indexes, "find-links": links, "sources": sources}}})


def read_pdm(document: Table, contents: Contents) -> None:
    """Its sources are pooled with the public index, unless one is named pypi."""
    pdm = document.table("tool", "pdm")
    tables = {_pdm_source(table, contents): table for table in pdm.tables("source")}
    if not tables:
        return
    sources, contents.is_uvs = list(tables), False
    if all(table.text("name") != "pypi" for table in tables.values()):
        sources.insert(0, PUBLIC)
    if pdm.table("resolution").flag("respect-source-order"):
        contents.route(Routes(tuple(sources), (), strategy=Strategy.FIRST_MATCH))
    else:
        contents.route(Routes(default=tuple(sources)))
    for key, is_served in (("include_packages", True), ("exclude_packages", False)):
        patterns = {source: list(map(names.normalise, table.texts(key))) for source, table in tables.items()}
        for pattern in (pattern for own in patterns.values() for pattern in own):
            contents.tie(pattern, *(each for each in sources if (pattern in patterns.get(each, ())) == is_served))


def _pdm_source(table: Table, contents: Contents) -> Source:
    url, *login = (_expanded(table.text(key)) for key in ("url", "username", "password"))
    return contents.source(url, table.text("type") == "find_links", login)


def _expanded(text: str) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: os.environ.get(match[1], match[0]), text)
