"""Read the requirements in a project's other files: pyproject.toml, environment.yml and the locks."""

from __future__ import annotations

from jaxfix.model.errors import BadInput
from jaxfix.request.formats import conda, documents, poetry_lock, pylock, pyproject, uv_lock
from jaxfix.request.formats.contents import Contents
from jaxfix.request.formats.documents import Malformed


def read(text: str, is_toml: bool, contents: Contents) -> None:
    try:
        if is_toml:
            _read_toml(documents.load_toml(text), contents)
        else:
            conda.read(documents.load_yaml(text), contents)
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
