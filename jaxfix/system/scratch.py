"""A temporary folder for one command."""

from __future__ import annotations

import os
import threading

from jaxfix.system.files import remove_tree


class Scratch:
    """A private folder that is made on first use, since most plans need none, and removed on leaving."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._guard = threading.Lock()

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, *_: object) -> None:
        if self._folder:
            remove_tree(self._folder)

    @property
    def in_use(self) -> bool:
        return self._folder is not None

    @property
    def folder(self) -> str:
        with self._guard:
            if self._folder is None:
                import tempfile

                self._folder = tempfile.mkdtemp(prefix="jaxfix-")
            return self._folder

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)
