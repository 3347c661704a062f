"""One jaxfix at a time in an environment."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Callable, Iterator

from jaxfix.model.errors import JaxfixError
from jaxfix.system import calls
from jaxfix.system.files import read_or_empty

_PATIENCE = 1800


@contextlib.contextmanager
def held(site: str, say: Callable[[str], None]) -> Iterator[None]:
    patience = os.environ.get("JAXFIX_LOCK_TIMEOUT", "")
    deadline = time.monotonic() + (int(patience) if patience.isdecimal() else _PATIENCE)
    waited = False
    while True:
        try:
            release = _take(site)
            break
        except (BlockingIOError, FileExistsError) as taken:
            hint = f" If none is, delete {taken.filename}." if taken.filename else ""
            if time.monotonic() >= deadline:
                message = "Another jaxfix is working on this environment."
                raise JaxfixError("environment-busy", message, f"Run this again when it has finished.{hint}") from None
            if not waited:
                say(f"Waiting for another jaxfix that is working on this environment.{hint}")
            waited = True
            time.sleep(0.2)
    try:
        yield
    finally:
        release()


def _take(site: str) -> Callable[[], None]:
    descriptor = calls.lock_folder(site)
    if descriptor is not None:
        return lambda: calls.unlock_folder(descriptor)
    # Windows and some network file systems cannot lock a folder; a file naming its owner does instead.
    import socket

    path = os.path.join(site, ".jaxfix-lock")
    host, _, pid = read_or_empty(path).partition(" ")
    if host == socket.gethostname() and pid.isdecimal() and not calls.is_running(int(pid)):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    with open(path, "x", encoding="utf-8") as file:
        file.write(f"{socket.gethostname()} {os.getpid()}")
    return lambda: os.unlink(path)
