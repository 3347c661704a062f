"""Keep the wheels that pip downloads while it resolves. It would delete them, and they would be fetched again."""

from __future__ import annotations

import contextlib
import glob
import os
import time

from jaxfix.system.files import list_folder

_PATIENCE, _GLANCE = 0.25, 0.002
_WINNING_BUILD = "999999999"


def offer(downloads: str, folder: str) -> dict[str, str]:
    """Fill a folder for pip's -f with the wheels that were kept, and give the path that each new name stands for.

    Of two equal wheels pip takes the index's, unless the other has the higher build number in its name.
    """
    offered = {}
    for name in list_folder(downloads):
        if os.path.islink(os.path.join(downloads, name)):  # pip can find that one by itself
            continue
        project, version, *rest = name.split("-")
        alias = "-".join([project, version, _WINNING_BUILD, *rest[-3:]])
        with contextlib.suppress(OSError):
            os.link(os.path.join(downloads, name), os.path.join(folder, alias))
            offered[alias] = os.path.join(downloads, name)
    return offered


def note_on_disk(path: str, downloads: str) -> None:
    """Count a wheel that pip found in a folder as downloaded."""
    os.makedirs(downloads, exist_ok=True)
    with contextlib.suppress(OSError):
        os.symlink(path, os.path.join(downloads, os.path.basename(path)))


class Catcher:
    """Makes a hard link to each wheel in pip's temporary folder. A link to a growing file grows with it."""

    def __init__(self, temporary: str, downloads: str) -> None:
        self._temporary, self._downloads = temporary, downloads
        self._caught = os.path.join(temporary, "caught")
        self._seen: set[str] = set()
        os.makedirs(self._caught)

    def hear(self, line: str) -> None:
        """pip names a wheel just before it opens the file, and after the last one it has little left to do."""
        is_coming = line.lstrip().startswith(("Downloading ", "Using cached ")) and ".whl (" in line
        deadline = time.monotonic() + _PATIENCE
        self._look()
        while is_coming and not self._has(line) and time.monotonic() < deadline:
            time.sleep(_GLANCE)
            self._look()

    def keep(self) -> None:
        """Call this once pip has reached a verdict. Only then are they known to be whole."""
        os.makedirs(self._downloads, exist_ok=True)
        for name in list_folder(self._caught):
            os.replace(os.path.join(self._caught, name), os.path.join(self._downloads, name))

    def _has(self, line: str) -> bool:
        return any(os.path.basename(path) in line for path in self._seen)

    def _look(self) -> None:
        new = set(glob.glob(os.path.join(glob.escape(self._temporary), "pip-unpack-*", "*.whl"))) - self._seen
        self._seen |= new
        for path in new:
            with contextlib.suppress(OSError):
                os.link(path, os.path.join(self._caught, os.path.basename(path)))
