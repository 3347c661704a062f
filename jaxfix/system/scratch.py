"""A temporary folder for one command."""

from __future__ import annotations

import contextlib
import os
import threading

from jaxfix.system.files import remove_tree

_IN_MEMORY, _AMPLE_MEMORY = "/dev/shm", 2 * 2**30


class Scratch:
    """A private folder that is made on first use, since most plans need none, and removed on leaving."""

    def __init__(self) -> None:
        self._folder: str | None = None
        self._in_memory: list[str] = []
        self._guard = threading.Lock()

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, *_: object) -> None:
        for folder in filter(None, [self._folder, *self._in_memory]):
            remove_tree(folder)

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

    def new_folder(self) -> str:
        import tempfile

        return tempfile.mkdtemp(dir=self.folder)

    def new_folder_for_links(self) -> str:
        """In memory if there is ample room: on a disk, deleting thousands of links takes as long as uv's install."""
        import shutil
        import tempfile

        with contextlib.suppress(OSError):
            if "TMPDIR" not in os.environ and shutil.disk_usage(_IN_MEMORY).free > _AMPLE_MEMORY:
                self._in_memory.append(tempfile.mkdtemp(prefix="jaxfix-", dir=_IN_MEMORY))
                return self._in_memory[-1]
        return self.new_folder()
