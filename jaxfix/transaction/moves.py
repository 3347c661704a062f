"""Move and copy single files, so that the destination is whole or absent. Standard library only, like `journal`."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil

from jaxfix.system import calls

PARTIAL_SUFFIX = ".jaxfix-part"


def move(source: str, destination: str) -> None:
    """A rename keeps the owner and the times, and takes no space. Only another file system needs a copy."""
    try:
        os.replace(source, destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy(source, destination)
        os.unlink(source)


def copy(source: str, destination: str) -> None:
    partial = destination + PARTIAL_SUFFIX
    with contextlib.suppress(FileNotFoundError):
        os.unlink(partial)
    shutil.copy2(source, partial, follow_symlinks=False)
    _copy_owner(source, partial)
    os.replace(partial, destination)


def write(path: str, contents: bytes) -> None:
    """Give a file new contents, and keep its mode."""
    partial = path + PARTIAL_SUFFIX
    with open(partial, "wb") as file:
        file.write(contents)
    with contextlib.suppress(FileNotFoundError):
        shutil.copymode(path, partial)
        _copy_owner(path, partial)
    os.replace(partial, path)


def _copy_owner(source: str, destination: str) -> None:
    status = os.lstat(source)
    calls.give_to(destination, status.st_uid, status.st_gid)
