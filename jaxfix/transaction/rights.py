"""Find out, before the first change, whether this user may make all of them."""

from __future__ import annotations

import os
import stat
from typing import Collection, Iterable

from jaxfix.base.text import command_line, some_of
from jaxfix.model.errors import JaxfixError
from jaxfix.rules.causes import Cause
from jaxfix.system import calls
from jaxfix.system.files import nearest_existing

_MAX_IN_COMMAND = 20


def locked_folders(paths: Iterable[str]) -> list[str]:
    """The folders that do not let this user add or remove those of the paths that lie in them."""
    folders = map(nearest_existing, set(map(os.path.dirname, paths)))
    needed = os.R_OK | os.W_OK | os.X_OK
    return sorted({folder for folder in folders if os.path.isdir(folder) and not os.access(folder, needed)})


def require(paths: Collection[str], unreadable: Iterable[str]) -> None:
    """Raise unless each of these files may be removed and written, and no folder was found unreadable."""
    blocked = _outermost([*unreadable, *locked_folders(paths), *_guarded_by_sticky_folders(paths)])
    if not blocked:
        return
    command = command_line(*blocked[:_MAX_IN_COMMAND])
    raise JaxfixError(
        Cause.FILE_SYSTEM,
        f"This install has to change {some_of(blocked)}, which you may not write. Nothing was changed.",
        f'If sudo put them there, take them back with `sudo chown -R "$(id -un)" {command}`. If they are yours, run '
        f"`chmod -R u+rwX {command}`. Otherwise make an environment of your own, and name it with --python.",
    )


def _guarded_by_sticky_folders(paths: Collection[str]) -> list[str]:
    """In a folder with the sticky bit, only the owner of a file or of the folder may remove the file."""
    user = calls.user_id()
    if not user:  # root, or a system without owners
        return []
    sticky = set()
    for folder in filter(os.path.isdir, set(map(os.path.dirname, paths))):
        status = os.stat(folder)
        if status.st_mode & stat.S_ISVTX and status.st_uid != user:
            sticky.add(folder)
    guarded = (path for path in paths if os.path.dirname(path) in sticky and os.path.lexists(path))
    return [path for path in guarded if os.lstat(path).st_uid != user]


def _outermost(paths: Iterable[str]) -> list[str]:
    found: list[str] = []
    for path in sorted(paths, key=lambda path: path.split(os.sep)):
        if not found or not os.path.join(path, "").startswith(os.path.join(found[-1], "")):
            found.append(path)
    return found
