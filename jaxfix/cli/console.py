"""Everything that jaxfix prints goes through here, and loses its credentials on the way."""

from __future__ import annotations

import contextlib
import enum
import json
import os
import re
import sys
import threading
import time
from typing import Iterable, Iterator, Mapping

from jaxfix.base import logins
from jaxfix.base.text import ANSI_CODE, one_line, printable, size
from jaxfix.cli.streams import Stream
from jaxfix.model.progress import Progress
from jaxfix.model.remarks import Remark, Topic, Wordable
from jaxfix.wording.sentences import say

_JSON_FORMAT = 1
_LOG_INTERVAL, _WORK_LOG_INTERVAL = 30, 5
_BAR_WIDTH = 24
_MAX_WIDTH = 120
_HUSHED_LOG_INTERVAL = 60
_CELL_INTERVAL = 1  # each redrawing is a message to the browser
# These say that the user gets something other than what was written, so that no -q hides them.
_NEVER_HIDDEN = (
    *(Topic.PINS_MOVED, Topic.PINS_OF_SOURCE_MOVED, Topic.HASHES_DROPPED, Topic.PROJECT_LEFT_OUT),
    Topic.FILE_NEEDS_NO_DEPS,
    *(Topic.DATE_MOVED, Topic.NEWER_THAN_THE_DATE),
)


class Colour(enum.Enum):
    """The ANSI codes for emphasis."""

    BOLD = "1"
    RED = "1;31"
    GREEN = "1;32"
    YELLOW = "1;33"


class Console(Progress):
    """The user's terminal or log. With --json, standard output carries one document and words go to standard error."""

    def __init__(self) -> None:
        self.as_json = False
        self.stdout_taken = False  # by a file or a script, so words go to standard error
        self.output_is_incidental = False  # the command has changed something, and its exit status must tell of that
        self.verbosity = 0
        self.colour = True
        self.bar = True
        self.is_in_a_cell = False  # which can redraw a line, but knows no code that clears one
        self.notes: list[str] = []
        self._guard = threading.RLock()
        self._started: float | None = None
        self._logged = 0.0
        self._step_began = self._step_logged = time.monotonic()
        self._doing = ""
        self._is_hushed = False
        self._bar_shown, self._bar_drawn = "", 0.0
        self._warned: set[str] = set()
        self.stdout, self.stderr = Stream(sys.stdout), Stream(sys.stderr)

    @property
    def _out(self) -> Stream:
        if self.as_json or self.stdout_taken:
            return self.stderr
        return self.stdout

    def _write(self, stream: Stream, text: str, colour: Colour | None = None, label: str = "") -> None:
        """With a label, only that is coloured."""
        text, width = printable(text), stream.width
        if self.is_in_a_cell:
            text = text.replace("`jaxfix ", "`%jaxfix ")
        if width:
            text = _wrapped(label + text, min(width, _MAX_WIDTH))[len(label) :]
            if colour and self._may_colour() and label:
                label = _painted(label, colour)
            elif colour and self._may_colour():
                text = _painted(text, colour)
        self._put(stream, label + text)

    def _put(self, stream: Stream, line: str) -> None:
        with self._guard:
            self._clear_bar()
            stream.write(f"{line}\n")

    def _may_colour(self) -> bool:
        return self.colour and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"

    def say(self, text: str = "", colour: Colour | None = None) -> None:
        if self.verbosity >= 0:
            self._write(self._out, text, colour)

    def say_exactly(self, text: str) -> None:
        """Lines to be copied, which must not be broken."""
        if self.verbosity >= 0:
            self._put(self._out, printable(text))

    def insist(self, text: str, colour: Colour | None = None) -> None:
        """Say something that -q does not hide."""
        self._write(self._out, text, colour)

    def quote(self, lines: Iterable[str]) -> None:
        """Another program's output, in its own lines."""
        for line in lines:
            self._put(self._out, f"  | {printable(re.sub(ANSI_CODE, '', line))}")

    def report(self, text: Wordable) -> None:
        self._step_began = self._step_logged = time.monotonic()
        self._doing = ""
        self.say(f"  {say(text)}")

    @contextlib.contextmanager
    def hushed(self) -> Iterator[None]:
        """-v still shows everything."""
        before, notes = self._is_hushed, list(self.notes)
        self._is_hushed = self.verbosity <= 0
        try:
            yield
        finally:
            self._is_hushed, self.notes = before, notes

    def step(self, text: str) -> None:
        if self._is_hushed:
            self.working(text)
            return
        self._step_began = self._step_logged = time.monotonic()
        self._doing = ""
        self.say(f"{text} ...")

    def working(self, text: str = "") -> None:
        """One redrawn line on a terminal, and a plain line now and then in a log."""
        now, self._doing = time.monotonic(), text or self._doing
        if not self._doing or self.verbosity != 0:
            return
        line = f"  {one_line(self._doing)[:_MAX_WIDTH]} ({now - self._step_began:.0f} s)"
        if self._bar_width:
            self._redraw(line[: self._bar_width - 1])
        elif now - self._step_logged > (_HUSHED_LOG_INTERVAL if self._is_hushed else _WORK_LOG_INTERVAL):
            self._step_logged = now
            self.say(line)

    def detail(self, line: str) -> None:
        if self.verbosity > 0:
            self._write(self._out, f"  {line}")

    def relay(self, line: str) -> None:
        self.say(f"  {line}")

    def warn(self, text: Wordable) -> None:
        """Each warning is given once, however many plans lead to it."""
        words, overrules = say(text), isinstance(text, Remark) and text.topic in _NEVER_HIDDEN
        if (self.verbosity >= -1 or overrules) and words not in self._warned and not self._is_hushed:
            self._warned.add(words)
            self._write(self.stderr, words, Colour.YELLOW, "warning: ")

    def note(self, text: Wordable) -> None:
        self.notes.append(say(text))
        self.warn(text)

    def error(self, cause: str, message: str, remedy: str) -> None:
        self._write(self.stderr, message, Colour.RED, f"error ({cause}): ")
        self._write(self.stderr, remedy)

    def document(self, content: Mapping[str, object]) -> None:
        if self.as_json:
            self.raw(json.dumps(_redacted({"format": _JSON_FORMAT, **content}), indent=2) + "\n")

    def raw(self, text: str, encoding: str = "utf-8") -> None:
        """A file or a script, exactly."""
        self.stdout.write(text.encode(encoding, "surrogateescape"))

    def transfer(self, done: int, total: int, finished: bool = False) -> None:
        """One redrawn line on a terminal, and a plain line now and then in a log."""
        now = time.monotonic()
        if self._started is None:
            self._started = self._logged = now
        elapsed = max(now - self._started, 0.2)
        amount = size(done)
        if total > done:
            amount += f" of {size(total)}"
        text = f"  {amount} in {elapsed:.0f} s, {size(done / elapsed)}/s"
        if finished:
            self._started = None
        if self._is_hushed:
            self.working(f"Fetching {amount}")
        elif finished:
            self.say(text)
        elif self.verbosity >= 0 and self._bar_width:
            filled = min(_BAR_WIDTH, _BAR_WIDTH * done // max(total, 1))
            bar = "".ljust(filled, "#").ljust(_BAR_WIDTH)
            self._redraw(f"  [{bar}]{text}")
        elif now - self._logged > max(_LOG_INTERVAL, elapsed / 4):
            self._logged = now
            self.say(text)

    @property
    def _bar_width(self) -> int | None:
        """None where no line is to be redrawn."""
        if not self.bar:
            return None
        return _MAX_WIDTH if self.is_in_a_cell else self._out.width

    def _redraw(self, line: str) -> None:
        with self._guard:
            if self.is_in_a_cell and time.monotonic() < self._bar_drawn + _CELL_INTERVAL:
                return
            self._out.write(f"\r{line.ljust(len(self._bar_shown))}" if self.is_in_a_cell else f"\r{line}\033[K")
            self._bar_shown, self._bar_drawn = line, time.monotonic()

    def _clear_bar(self) -> None:
        if self._bar_shown:
            self._out.write(f"\r{' ' * len(self._bar_shown)}\r" if self.is_in_a_cell else "\r\033[K")
            self._bar_shown = ""


def _painted(text: str, colour: Colour) -> str:
    return f"\033[{colour.value}m{text}\033[0m"


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(_redacted, value))
    if isinstance(value, str):
        return logins.hidden(value)
    return value


def _wrapped(text: str, width: int) -> str:
    """Break long lines between words, but not before a version or inside a command in backticks."""
    import textwrap

    lines = []
    for line in text.split("\n"):
        if len(line) <= width:
            lines.append(line)
            continue
        indent = "    " if line.startswith(" ") else ""
        glued = re.sub(r"`[^`]*`| -> | \d", lambda match: match[0].replace(" ", "\0"), line)
        parts = textwrap.wrap(glued, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        lines += [part.replace("\0", " ") for part in parts]
    return "\n".join(lines)
