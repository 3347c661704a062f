"""The files of a uv project that `jaxfix add` changes."""

from __future__ import annotations

import contextlib
import os
from typing import Callable, Iterator, Mapping, NamedTuple

from jaxfix.system import calls
from jaxfix.system.files import write_atomically


class UvFiles(NamedTuple):
    """A project, and the root of its workspace, which may be the same folder."""

    folder: str
    root: str

    @property
    def own(self) -> str:
        return os.path.join(self.folder, "pyproject.toml")

    @property
    def of_the_root(self) -> str:
        return os.path.join(self.root, "pyproject.toml")

    @property
    def lock(self) -> str:
        return os.path.join(self.root, "uv.lock")

    def texts(self) -> dict[str, str | None]:
        """None for a file that is absent."""
        return {path: _text_at(path) for path in (self.own, self.of_the_root, self.lock)}

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[Callable[[], None]]:
        """Put the files back as they are now, unless the block calls the function that it is given."""
        before = self.texts()
        try:
            yield before.clear
        finally:
            put_back(before)


def put_back(texts: Mapping[str, str | None]) -> None:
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
