"""Read the requirements in a project's other files: pyproject.toml, environment.yml, the locks and scripts."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Sequence

from jaxfix.model.errors import BadInput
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
from jaxfix.request.formats.documents import Malformed


def read(text: str, is_toml: bool, contents: Contents) -> None:
    with _reported(contents):
        if is_toml:
            _read_toml(documents.load_toml(text), contents)
        else:
            conda.read(documents.load_yaml(text), contents)


def read_group(text: str, name: str, contents: Contents) -> None:
    with _reported(contents):
        groups.read(documents.load_toml(text), name, contents)


def read_script(text: str, any_python: bool, contents: Contents) -> None:
    with _reported(contents):
        script.read(text, any_python, contents)


def read_project(extras: Sequence[str], was_named: bool, contents: Contents) -> None:
    """For a folder, whose requirements its build will tell. One that another project brings has no say in the rest."""
    with _reported(contents):
        document = documents.toml_at(contents.location)
        if was_named:
            pyproject.read_settings(document, contents)
        pyproject.add_from_their_places((), pyproject.read_ties(document, contents, extras), contents)


def read_uv_settings(contents: Contents, from_variables: bool = False) -> None:
    with _reported(contents):
        file = uv_settings.from_variables()
        if not from_variables:
            document = documents.toml_at(contents.location)
            table = document.table("tool", "uv") if contents.location.endswith("pyproject.toml") else document
            file = uv_settings.UvFile(table, os.path.dirname(os.path.abspath(contents.location)))
        uv_settings.read(file, contents)


@contextlib.contextmanager
def _reported(contents: Contents) -> Iterator[None]:
    try:
        yield
    except Malformed as problem:
        raise BadInput(f"{contents.location}: {problem.what}.", problem.remedy) from None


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
