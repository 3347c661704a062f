"""uv's settings that bear on a plan, from a uv.toml, a [tool.uv] table or the variables."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple

from jaxfix.base.text import excerpt, listed
from jaxfix.model.routes import Routes, Source, Strategy, Tier
from jaxfix.request.formats.contents import Contents, login_from_variables
from jaxfix.request.formats.documents import Malformed, Table, toml_at
from jaxfix.system.urls import is_url


class UvFile(NamedTuple):
    """A table of uv's, and the folder from which its paths start."""

    table: Table
    folder: str

    def path(self, location: str) -> str:
        return location if is_url(location) or not location else os.path.join(self.folder, location)


def in_file(path: str) -> UvFile:
    document = toml_at(path)
    table = document.table("tool", "uv") if path.endswith("pyproject.toml") else document
    return UvFile(table, os.path.dirname(os.path.abspath(path)))


def read(file: UvFile, contents: Contents) -> None:
    read_indexes(file, contents)
    for settings in (file.table.table("pip"), file.table):
        _read_limits(settings, contents)


def read_indexes(file: UvFile, contents: Contents) -> None:
    settings = file.table.merged(file.table.table("pip"))
    first: list[Source] = []
    defaults: list[Tier] = []
    both = (file.table.table("pip"), file.table)
    older: list[dict[str, object]] = [{"url": url} for table in both for url in table.texts("extra-index-url")]
    if settings.text("index-url"):
        older.append({"url": settings.text("index-url"), "default": True})
    for index in (*(index for table in both for index in table.tables("index")), *map(Table, older)):
        serving = () if index.flag("explicit") else (source_of(index, file, contents),)
        if index.flag("default"):
            defaults.append(serving)
        else:
            first += serving
    default = defaults[0] if defaults and not contents.index_is_typed else None
    contents.route(Routes(tuple(first), default, strategy=_strategy(settings.text("index-strategy"))))
    for location in settings.texts("find-links"):
        contents.options.setdefault("find-links", []).append(contents.beside(file.path(location)))
    if settings.flag("no-index"):
        contents.options["no-index"] = ["1"]
        contents.note("sets no-index, so only -f folders count.")


def source_of(index: Table, file: UvFile, contents: Contents) -> Source:
    name = index.text("name")
    url = contents.named_indexes.get(name) or file.path(index.text("url"))
    source = contents.source(url, index.text("format") == "flat", login_from_variables("UV_INDEX", name))
    # uv stops at a 403, except where it is told otherwise, and on PyTorch's index.
    is_known_to = 403 in index.numbers("ignore-error-codes") or re.match(r"https://[\w.]+\.pytorch\.org/", url)
    return source._replace(denies_what_it_lacks=bool(is_known_to))


def _strategy(text: str) -> Strategy | None:
    if text and text not in list(Strategy):
        raise Malformed(f"the index strategy cannot be {excerpt(text)!r}", f"Choose from {listed(Strategy, 'or')}.")
    return Strategy(text) if text else None


def _read_limits(settings: Table, contents: Contents) -> None:
    for line in settings.texts("constraint-dependencies"):
        contents.add(line, constraint=True)
    for key, add in (
        ("override-dependencies", contents.add_override),
        ("exclude-dependencies", contents.add_exclusion),
    ):
        for item in settings.items(key, str, dict):
            if isinstance(item, str):
                add(item)
            else:
                contents.note(f"has {key} for one package alone, which jaxfix does not follow.")
    if "exclude-newer" in settings:
        contents.options.setdefault("exclude-newer", [settings.scalar("exclude-newer")])
    dates = settings.table("exclude-newer-package")
    for name in dates:
        contents.add_date(name, dates.scalar(name))


def from_variables() -> UvFile:
    """The variables, as the table that would say the same."""
    variables = os.environ
    indexes: list[dict[str, object]] = list(_indexes_in(variables.get("UV_INDEX", "")))
    indexes += ({**index, "default": True} for index in _indexes_in(variables.get("UV_DEFAULT_INDEX", "")))
    settings = {
        "index": indexes,
        "extra-index-url": variables.get("UV_EXTRA_INDEX_URL", "").split(),
        "index-url": variables.get("UV_INDEX_URL", "").strip(),
        "find-links": list(filter(None, variables.get("UV_FIND_LINKS", "").split(","))),
        "index-strategy": variables.get("UV_INDEX_STRATEGY", "").strip(),
        "exclude-newer": variables.get("UV_EXCLUDE_NEWER", "").strip(),
    }
    return UvFile(Table({key: value for key, value in settings.items() if value}), os.getcwd())


def _indexes_in(text: str) -> Iterator[dict[str, object]]:
    """Each is a URL or NAME=URL."""
    for word in text.split():
        named = re.fullmatch(r"([\w.-]+)=(.+)", word)
        yield {"name": named[1], "url": named[2]} if named else {"url": word}
