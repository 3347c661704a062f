"""The files of a uv project that `jaxfix add` changes."""

from __future__ import annotations

import contextlib
import os
from typing import Callable, Iterator, NamedTuple

from jaxfix.system import texts
from jaxfix.system.texts import NO_FILES, Texts


class UvFiles(NamedTuple):
    """A project, and the root of its workspace, which may be the same folder."""

    folder: str
    root: str
    earlier: Texts = NO_FILES  # before the command

    @property
    def own(self) -> str:
        return os.path.join(self.folder, "pyproject.toml")

    @property
    def of_the_root(self) -> str:
        return os.path.join(self.root, "pyproject.toml")

    @property
    def lock(self) -> str:
        return os.path.join(self.root, "uv.lock")

    def texts(self) -> Texts:
        return texts.read((self.own, self.of_the_root, self.lock))

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[Callable[[], None]]:
        """Put the files back as they were, unless the block calls the function that it is given."""
        to_put_back = dict(self.earlier)
        try:
            yield to_put_back.clear
        finally:
            texts.put_back(to_put_back)
