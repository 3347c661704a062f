"""Everything that jaxfix prints goes through here, and loses its credentials on the way."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from typing import Mapping, TextIO

from jaxfix.base.text import printable, redact, size
from jaxfix.model.progress import Progress

_COLOURS = {"bold": "1", "red": "1;31", "green": "1;32", "yellow": "1;33"}
_LOG_INTERVAL = 30


class Console(Progress):
    def __init__(self) -> None:
        self.as_json = False
        self.stdout_taken = False  # by a document, so words go to standard error
        self.verbosity = 0
        self.colour = True
        self.bar = True
        self._guard = threading.RLock()
        self._started: float | None = None
        self._logged = 0.0
        self._bar_shown = False
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(errors="backslashreplace")

    @property
    def _out(self) -> TextIO:
        return sys.stderr if self.as_json or self.stdout_taken else sys.stdout

    def _write(self, stream: TextIO, text: str, colour: str | None = None, label: str = "") -> None:
        text = printable(text)
        terminal = stream.isatty()
        if terminal:
            text = _wrapped(label + text, stream)[len(label) :]
        if colour and terminal and self.colour and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb":
            painted = f"\033[{_COLOURS[colour]}m{label or text}\033[0m"
            label, text = painted, text if label else ""
        with self._guard:
            self._clear_bar()
            print(label + text, file=stream, flush=True)

    def say(self, text: str = "", colour: str | None = None) -> None:
        if self.verbosity >= 0:
            self._write(self._out, text, colour)

    def insist(self, text: str, colour: str | None = None) -> None:
        """Say something that -q does not hide."""
        self._write(self._out, text, colour)

    def step(self, text: str) -> None:
        self.say(f"{text} ...")

    def detail(self, line: str) -> None:
        if self.verbosity > 0:
            self._write(self._out, f"  {line}")

    def warn(self, text: str) -> None:
        if self.verbosity >= -1:
            self._write(sys.stderr, text, "yellow", "warning: ")

    def error(self, cause: str, message: str, remedy: str) -> None:
        self._write(sys.stderr, message, "red", f"error ({cause}): ")
        self._write(sys.stderr, remedy)

    def document(self, content: Mapping[str, object]) -> None:
        if self.as_json:
            print(json.dumps(_redacted({"format": 1, **content}), indent=2), flush=True)

    def raw(self, text: str) -> None:
        """A file or a script, exactly."""
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode("utf-8", "surrogateescape"))
        sys.stdout.flush()

    def transfer(self, done: int, total: int, finished: bool = False) -> None:
        """One redrawn line on a terminal, and a plain line now and then in a log."""
        now = time.monotonic()
        if self._started is None:
            self._started = self._logged = now
        elapsed = max(now - self._started, 0.2)
        text = f"  {size(done)}{f' of {size(total)}' * (total > done)} in {elapsed:.0f} s, {size(done / elapsed)}/s"
        if finished:
            self._started = None
            self.say(text)
        elif self.verbosity >= 0 and self.bar and self._out.isatty():
            filled = min(24, 24 * done // max(total, 1))
            with self._guard:
                print(f"\r  [{'#' * filled:<24}]{text}\033[K", end="", file=self._out, flush=True)
                self._bar_shown = True
        elif now - self._logged > max(_LOG_INTERVAL, elapsed / 4):
            self._logged = now
            self.say(text)

    def _clear_bar(self) -> None:
        if self._bar_shown:
            print("\r\033[K", end="", file=self._out, flush=True)
            self._bar_shown = False


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [*map(_redacted, value)]
    return redact(value) if isinstance(value, str) else value


def _wrapped(text: str, stream: TextIO) -> str:
    """Break long lines between words, but not before a version or inside a command in backticks."""
    import re
    import textwrap

    width = min(os.get_terminal_size(stream.fileno()).columns or 80, 120)
    lines = []
    for line in text.split("\n"):
        indent = "    " if line.startswith(" ") else ""
        glued = re.sub(r"`[^`]*`| -> | \d", lambda match: match[0].replace(" ", "\0"), line)
        parts = textwrap.wrap(glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        lines += [part.replace("\0", " ") for part in parts] if len(line) > width else [line]
    return "\n".join(lines)
