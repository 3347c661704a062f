"""Where jaxfix keeps things between runs. Nothing there is needed: any of it may be missing or unwritable."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import zlib

from jaxfix.base import logins


def folder() -> str:
    chosen = os.environ.get("JAXFIX_CACHE_DIR")
    if chosen:
        return os.path.abspath(chosen)
    if sys.platform == "linux" and not os.environ.get("XDG_CACHE_HOME"):
        return os.path.expanduser("~/.cache/jaxfix")  # what platformdirs says, without the time it takes to import
    import platformdirs

    return platformdirs.user_cache_dir("jaxfix", appauthor=False)


def path_for(kind: str, *subject: str) -> str:
    """A name that depends on its subject but gives none of it away."""
    text = "\n".join(logins.masked(part).replace(f"{logins.MASK}@", "") for part in subject).encode("utf-8", "replace")
    return os.path.join(folder(), f"{kind}-{zlib.crc32(text):08x}{zlib.adler32(text):08x}")


def store(path: str, text: str) -> bool:
    partial = f"{path}.{os.getpid()}-{threading.get_ident()}.part"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        # No fsync: one command stores dozens of files, and each reader sees damage and takes it for absence.
        with open(partial, "w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            file.write(text)
        os.replace(partial, path)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        return False
    return True
