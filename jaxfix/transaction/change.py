"""Save what an install will replace, so that it can be undone with no network."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterator

from jaxfix.model.environment import Layout
from jaxfix.system import calls
from jaxfix.transaction import inventory, journal, rollback
from jaxfix.transaction.inventory import Footprint

_CHEAP_TO_COPY = 2**20


class Transaction:
    """A block in which an environment is changed. Leaving the block undoes the change, unless `commit` was called."""

    def __init__(self, layout: Layout, footprint: Footprint) -> None:
        self._site = layout.purelib
        self._journal = inventory.take(layout, footprint)
        self._open = False
        self._writing_unlisted = False

    def __enter__(self) -> Transaction:
        journal.discard(self._site)
        self._open = True
        try:
            journal.write(self._site, self._journal)
            for number, path in enumerate(self._journal.saved):
                _save(path, journal.saved_copy(self._site, number))
        except BaseException:
            self._undo()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._undo()

    @contextlib.contextmanager
    def writing_unlisted_files(self) -> Iterator[None]:
        """A step such as a build. If it is cut short, every new file that no package owns counts as its own."""
        self._writing_unlisted = True
        yield
        self._writing_unlisted = False

    def commit(self) -> None:
        with calls.uninterrupted():
            self._open = False
            journal.discard(self._site)

    def _undo(self) -> None:
        with calls.uninterrupted():
            if self._open:
                self._open = False
                rollback.restore(self._site, sweep=self._writing_unlisted)


def _save(path: str, copy: str) -> None:
    """Keep a file's contents by the cheapest means that works."""
    # Installers unlink a file before writing it, so a second link keeps the old contents. Only .pth files are edited.
    if not path.endswith(".pth") and not os.path.islink(path):
        with contextlib.suppress(OSError):
            os.link(path, copy)
            return
        if os.path.getsize(path) > _CHEAP_TO_COPY:
            with contextlib.suppress(OSError):
                os.rename(path, copy)
                return
    shutil.copy2(path, copy + ".part", follow_symlinks=False)
    os.rename(copy + ".part", copy)
