"""Reduce a log to its words, so that a message reads the same however it was coloured, wrapped or prefixed."""

from __future__ import annotations

import codecs
import re
import string
from typing import BinaryIO, Iterable, Iterator, NamedTuple

from jaxfix.base.text import one_line

CHUNK = 2**19
_OVERLAP = 2**14  # read again with the next chunk, for a message that lies across the join
_UNFINISHED = 2**10  # a match this near the end may be cut short, so it waits for the next chunk
_MAX_QUOTE = 240
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]{1,255}){1,40}[/\\]")
_HOME = re.compile(r"""(?:/home|/Users)/[^/'"\s]{1,60}(?: [^/'"\s]{1,60}(?=/))?""")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# Its backslashes are no escapes, though a folder such as numpy makes them look so.
_WINDOWS_PATH = re.compile(
    r"""(?<!\w)(?:[A-Za-z]:|~|\.{1,3}|[Ll]ib(?=\\{1,2}site))(\\\\?)(?:[^\\\n"':]{1,255}\1){1,40}"""
)
# IPython shows the source around the line that failed. A message in it has not been printed.
_NEIGHBOURING_CODE = re.compile(
    r"(?m)(?:^ {0,8}\d{1,6}(?: .*)?\n){0,12}^(-{0,8}> {0,4}\d{1,6} .*\n)(?: {0,8}\d{1,6}(?: .*)?\n){0,12}"
)

_ESCAPES = {
    "\\u001b": "\x1b", "\\x1b": "\x1b", "\\033": "\x1b", "\\n": "\n", "\\r": "\n", "\\t": " ", '\\"': '"', "\\'": "'",
}  # fmt: skip
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
_NEXT_STRING = re.compile(r'"(?:,|: \[)[ \r\n]{0,40}"')  # a notebook holds each line as one string of a list
_ENTITIES = {"&#39;": "'", "&#x27;": "'", "&quot;": '"', "&lt;": "<", "&gt;": ">", "&nbsp;": " "}
# Curly quotes, and what a UTF-8 decoder makes of those of Windows-1252 and of UTF-16.
_CURLY = ("\u2018\u2019\u201c\u201d", "\udc91\udc92\udc93\udc94", "\x18\x19\x1c\x1d")
_TERMINAL_CODE = re.compile(r"\x1b(?:\s{0,2}\[[0-9;?\r\n]{0,40}[A-DGHJKhlm]|\(B|\][^\x07\x1b\n]{0,500})")
_PASTED_COLOUR = re.compile(r"\[[0-9][0-9;]{0,30}m")  # pasting often loses the escape character

_TIME = r"\d\d:\d\d:\d\d[.,\d]{0,10}(?:Z|[+-]\d\d:?\d\d| UTC)?"
_LEVEL = r"(?:[ :|-]{1,3}(?:INFO|WARNING|WARN|ERROR|DEBUG|std(?:out|err) [FP]|[IWEF] \S{1,200}\])\b[ :|-]{0,3})?"
_PREFIXES = (
    rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T _])?{_TIME}{_LEVEL}",
    r"\[(?!Errno)(?:[^\]\n\d]{0,40}\d[^\]\n]{0,60}|[A-Z]{4,8}|std(?:out|err))\](?:<std(?:out|err)>)?(?=[: \[])",
    r"\(\w{1,60} pid=[^)\n]{1,60}\)",  # Ray
    r"\#\d{1,4} \d{1,6}\.\d{1,3} ",  # docker build
    rf"[IWEF]\d{{4}} {_TIME} [^\]\n]{{1,200}}\]",  # glog
    rf"[A-Z][a-z]{{2}} [ \d]\d {_TIME}(?: \S{{1,60}} \S{{1,60}}:)?",  # syslog
    r"E   ",  # pytest
    r"(?:[Rr]ank )?[A-Za-z][\w-]{0,30}(?:(?<=\d): | {1,20}\| )",  # pdsh, docker compose
    r"(?:[Rr]ank )?\d{1,5}: ",  # srun --label
)
_PREFIX = re.compile(rf"\n(?=[^\n]{{4}})(?:[ :]{{0,8}}(?:{'|'.join(_PREFIXES)})){{1,5}}:? ?", re.ASCII)

# Spaces go, since a wrap can add or take one anywhere. So does punctuation that no message depends on.
_KEPT = (string.ascii_letters + string.digits + "./=+~<-_'\"`").encode()
_DROPPED = bytes(set(range(256)) - set(_KEPT))
_FOLDED = bytes.maketrans(string.ascii_uppercase.encode() + b'_"`', string.ascii_lowercase.encode() + b"-''")
_IS_KEPT = bytes(byte in _KEPT for byte in range(256))


class Span(NamedTuple):
    """A stretch of a text, as for a slice."""

    start: int
    end: int


class Window:
    """A stretch of the log, in the forms that the searches need."""

    def __init__(self, raw: str, is_last: bool = True) -> None:
        self.text = clean(raw)
        self.whole_lines = self.text if is_last else self.text.rpartition("\n")[0]
        self.squeezed = squeeze(self.text)
        self.limit = len(self.squeezed)  # where a match must end
        if not is_last:
            self.limit -= len(squeeze(self.text[-_UNFINISHED:]))


def windows(pieces: Iterable[str]) -> Iterator[Window]:
    raw = ""
    for piece in pieces:
        if len(raw) > 2 * _OVERLAP:
            yield Window(raw, is_last=False)
            raw = raw[-_OVERLAP:]
        raw += piece
    yield Window(raw)


def chunks(stream: BinaryIO) -> Iterator[str]:
    """The text of a stream, a bounded piece at a time. The bytes of a legacy code page survive, for its quotes."""
    return codecs.iterdecode(iter(lambda: stream.read(CHUNK), b""), "utf-8", "surrogateescape")


def clean(text: str) -> str:
    """The text without escapes, colours and the prefixes that a job runner puts on every line."""
    text = text.replace("\0", "")  # which leaves the ASCII of UTF-16 and UTF-32, and messages need no more
    if "\\" in text:
        text = _WINDOWS_PATH.sub(lambda path: path[0].replace(path[1], "/"), text)
        for escape, character in _ESCAPES.items():
            text = text.replace(escape, character)
        text = _CODE_POINT.sub(lambda match: chr(int(match[1], 16)), text)
    if '",' in text:
        text = _NEXT_STRING.sub("\n", text)
    if "&" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    for quote in "".join(_CURLY):
        text = text.replace(quote, "'")
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if "[" in text:
        text = _PASTED_COLOUR.sub("", text)
    text = _PREFIX.sub("\n", "\n" + text.replace("\r\n", "\n").replace("\r", "\n"))
    return _NEIGHBOURING_CODE.sub(r"\1", text) if "-> " in text else text


def for_quoting(passage: str) -> str:
    """One short line, without its folders: they are where user and host names stand."""
    quote = " ".join(passage.split())  # first, or `one_line` would show some kinds of space as "?"
    quote = _FOLDERS.sub(".../", _HOME.sub("/...", one_line(_LONE_SURROGATE.sub("?", quote))))
    if quote.count("(") == quote.count(")") + 1:
        quote += ")"
    if len(quote) > _MAX_QUOTE:
        return quote[: _MAX_QUOTE - len("...")] + "..."
    return quote


def squeeze(text: str) -> bytes:
    """What patterns are matched against: lower case, no spaces, one kind of quote and one kind of dash."""
    return text.encode("ascii", "replace").translate(_FOLDED, _DROPPED)


def unsqueeze(text: str, spans: Iterable[Span]) -> list[Span]:
    """Where in a text these spans of `squeeze(text)` came from. Empty spans are left out."""
    kept = text.encode("ascii", "replace").translate(_IS_KEPT)
    return [Span(_position(kept, start), _position(kept, end - 1) + 1) for start, end in spans if start < end]


def _position(kept: bytes, index: int) -> int:
    """Where the 1 with this index stands among the 0s and 1s. Halving lets `bytes.count` do the work."""
    low, high = 0, len(kept)
    while high - low > 1:
        middle = (low + high) // 2
        before = kept.count(1, low, middle)
        if index < before:
            high = middle
        else:
            low, index = middle, index - before
    return low
