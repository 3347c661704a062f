"""Read the files people save, and write files whole or not at all."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import os
import re
from typing import Callable

from jaxfix.model.errors import BadInput

MAX_INPUT_BYTES = 8 * 2**20

# UTF-32 first: its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def sniff_encoding(head: bytes) -> str:
    """The codec for a file that begins with these bytes."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    sample = head[:400]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if sample[offset::2].count(0) > len(sample) * 0.3 and not sample[1 - offset :: 2].count(0):
            return encoding
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """Text from any usual encoding. Bytes of a code page other than the locale's survive, as in file names."""
    encoding = sniff_encoding(data)
    if encoding != "utf-8-sig":
        return data.decode(encoding, "replace").lstrip("\ufeff")
    with contextlib.suppress(UnicodeDecodeError):
        return data.decode(encoding).lstrip("\ufeff")
    import locale

    with contextlib.suppress(UnicodeDecodeError, LookupError):
        return data.decode(locale.getpreferredencoding(False))
    return data.decode(encoding, "surrogateescape").lstrip("\ufeff")


def decode_requirements(data: bytes) -> str:
    """As with pip, a comment in the first two lines may name the encoding."""
    for line in data[:1000].split(b"\n")[:2]:
        named = re.match(rb"#.*?coding[:=]\s*([-\w.]+)", line)
        if named:
            with contextlib.suppress(UnicodeError, LookupError):
                return data.decode(named[1].decode())
    return decode(data)


def read_input(path: str, what: str, decode: Callable[[bytes], str] = decode) -> str:
    """The text of a file that the user named."""
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"Cannot read the {what} {path}: {reason}.", "Check the path and its permissions.") from None
    if len(data) > MAX_INPUT_BYTES:
        raise BadInput(
            f"The {what} {path} is larger than the limit of {MAX_INPUT_BYTES // 2**20} MiB.",
            f"Check that it really is a {what}.",
        )
    return decode(data)


def read_or_empty(path: str) -> str:
    """The text of a file that need not exist."""
    try:
        with open(path, "rb") as file:
            return decode(file.read(MAX_INPUT_BYTES))
    except (OSError, ValueError):
        return ""


def read_whole(path: str) -> str:
    """A list of files that an installer wrote, or "" if there is none. It has no limit: half a list is a wrong one."""
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
            return file.read()
    except (OSError, ValueError):
        return ""


def csv_rows(text: str) -> list[list[str]]:
    """The rows that have a first field, or none if the text is not CSV."""
    try:
        return [row for row in csv.reader(io.StringIO(text, newline="")) if row and row[0]]
    except csv.Error:
        return []


def list_folder(path: str) -> list[str]:
    """The sorted names in a folder that need not exist."""
    try:
        return sorted(os.listdir(path))
    except (OSError, ValueError):
        return []


def nearest_existing(path: str) -> str:
    """The path itself, or the folder in which it would be created."""
    while not os.path.exists(path) and path != os.path.dirname(path):
        path = os.path.dirname(path)
    return path


# These two import shutil on first use: it brings every compression library with it, and a plan needs neither.
def remove_tree(path: str) -> None:
    """Remove as much of a folder as can be removed."""
    import shutil

    shutil.rmtree(path, ignore_errors=True)


def which(program: str, path: str | None = None) -> str | None:
    import shutil

    return shutil.which(program, path=path)


def write_atomically(path: str, text: str) -> None:
    """Replace a file in one step, keeping its permissions and any link that points at it."""
    path = os.path.realpath(path)
    partial = f"{path}.{os.getpid()}.part"
    try:
        with open(partial, "w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            os.chmod(partial, os.stat(path).st_mode)
        os.replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)
