"""Take a copy of some small files, and put them back byte for byte."""

from __future__ import annotations

import os
from typing import Iterable, Mapping, Optional

from jaxfix.system import calls
from jaxfix.system.files import write_atomically

Texts = Mapping[str, Optional[str]]  # by path; None for a file that is absent
NO_FILES: Texts = {}


def read(paths: Iterable[str]) -> Texts:
    return {path: _text_at(path) for path in paths}


def put_back(texts: Texts) -> None:
    with calls.uninterrupted():
        for path, text in texts.items():
            if text is None and os.path.exists(path):
                os.unlink(path)
            elif text is not None and text != _text_at(path):
                write_atomically(path, text)


def _text_at(path: str) -> str | None:
    """A file that cannot be read is an error: taken for empty, it would be put back so."""
    if not os.path.exists(path):
        return None
    with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
        return file.read()
