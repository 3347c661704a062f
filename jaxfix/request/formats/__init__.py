"""Read the requirements in a project's other files: pyproject.toml, environment.yml, the locks and scripts."""

from __future__ import annotations

from typing import Sequence

from jaxfix.request.formats import (
    conda,
    documents,
    groups,
    poetry_lock,
    pylock,
    pyproject,
    script,
    uv_lock,
    uv_settings,
)
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Malformed, reported


def read(text: str, is_toml: bool, contents: Contents) -> None:
    with reported(contents.location):
        if is_toml:
            _read_toml(documents.load_toml(text), contents)
        else:
            conda.read(documents.load_yaml(text), contents)


def read_group(text: str, name: str, contents: Contents) -> None:
    with reported(contents.location):
        groups.read(documents.load_toml(text), name, contents)


def read_script(text: str, any_python: bool, contents: Contents) -> None:
    with reported(contents.location):
        script.read(text, any_python, contents)


def read_project(extras: Sequence[str], was_named: bool, contents: Contents) -> None:
    """For a folder, whose requirements its build will tell. One that another project brings has no say in the rest."""
    with reported(contents.location):
        document = documents.toml_at(contents.location)
        if was_named:
            pyproject.read_settings(document, contents)
        places = pyproject.read_ties(document, contents, extras, only_for_its_users=not was_named)
        pyproject.add_from_their_places((), places, contents)


def read_uv_settings(contents: Contents) -> None:
    with reported(contents.location):
        uv_settings.read(uv_settings.in_file(contents.location), contents)


def read_uv_variables(contents: Contents) -> dict[str, str]:
    """Give the indexes that they name, as in UV_INDEX=lab=URL."""
    with reported(contents.location):
        file = uv_settings.from_variables()
        uv_settings.read(file, contents)
        return {index.text("name"): index.text("url") for index in file.table.tables("index") if "name" in index}


def _read_toml(document: documents.Table, contents: Contents) -> None:
    """The kind goes by what is in the file, since people rename them."""
    if not list(document):
        raise Malformed("it is empty")
    contents.is_a_lock = True
    if "lock-version" in document:
        pylock.read(document, contents)
    elif "content-hash" in document.table("metadata") or "lock-version" in document.table("metadata"):
        poetry_lock.read(document, contents)
    elif "package" in document or "version" in document:
        uv_lock.read(document, contents)
    else:
        contents.is_a_lock = False
        pyproject.read(document, contents)
