"""Read the exceptions out of a program's output, as Python, pytest and unittest print them."""

from __future__ import annotations

import re
from typing import Iterator

from jaxfix.base.text import ANSI_CODE
from jaxfix.libraries.blame import Raised

_START = "Traceback (most recent call last):"
_FRAME = re.compile(r' {2}File "(.+)", line (\d+)|(\S.*\.py):(\d+): in \S+$')
_EXCEPTION = re.compile(r"(?:E {3})?(?:[\w.<>]+\.)?([A-Za-z_]\w*)(?:: ?(.*))?$")
_HEADING_OF_A_TEST = r"(?m)^(?:_+ .+ _+|(?:ERROR|FAIL): \S+ \(.*)$"
_END_OF_A_TEST = r"(?m)^(?:-+ Captured .* -+|=+ .* =+)$"
_CAUSED = "The above exception was the direct cause"
_OF_A_LAUNCHER = ("CalledProcessError", "ChildFailedError")
_MAX_LINE, _LINES_OF_A_MESSAGE = 2000, 8


def failures(output: str) -> list[list[Raised]]:
    """One for each test that failed, or else the last that the program printed. Each is followed by its causes."""
    text = re.sub(ANSI_CODE, "", output).replace("\r\n", "\n").replace("\0", "")
    _, *tests = re.split(_HEADING_OF_A_TEST, text)
    chains = [_last_chain(re.split(_END_OF_A_TEST, test)[0]) for test in tests]
    return list(filter(None, chains)) or list(filter(None, [_last_chain(text)]))


def _last_chain(text: str) -> list[Raised]:
    """An error that merely came while another was being handled stands by itself."""
    chain: list[Raised] = []
    for raised, was_caused in _exceptions(text):
        if raised.kind not in _OF_A_LAUNCHER:
            chain = [raised, *chain] if was_caused else [raised]
    return chain


def _exceptions(text: str) -> Iterator[tuple[Raised, bool]]:
    lines = [line[:_MAX_LINE] for line in text.split("\n")]
    frames: list[tuple[str, int]] = []
    was_caused = is_ignored = False
    for position, line in enumerate(lines):
        frame, exception = _FRAME.match(line), _EXCEPTION.match(line)
        if line.startswith(_CAUSED):
            was_caused = True
        elif line.endswith(_START):
            frames, is_ignored = [], position > 0 and lines[position - 1].startswith("Exception ignored")
        elif frame:
            frames.append((frame[1] or frame[3], int(frame[2] or frame[4])))
        elif frames and exception:
            if not is_ignored:  # as are those of a finaliser, while Python shuts down
                message = "\n".join([exception[2] or "", *_rest_of_the_message(lines, position)])
                yield Raised(exception[1], message.strip(), frames), was_caused
            frames, was_caused, is_ignored = [], False, False


def _rest_of_the_message(lines: list[str], position: int) -> Iterator[str]:
    for line in lines[position + 1 : position + _LINES_OF_A_MESSAGE]:
        if line.startswith((_CAUSED, _START, "During handling", "---")):
            return
        yield re.sub(r"^E {3}", "", line)
