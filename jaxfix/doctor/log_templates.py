"""Message templates: one string is both the pattern and an example of what it matches.

    {n:8400}      a value for the rule's reader; _VALUES lists the kinds
    {a|b}         either wording
    {one:a|b}     either wording, passed to the reader
    {*:text}      up to 200 characters of anything
    {-:text}      shown in the example, not needed in a log
    {end}         the name before it stops here
    {blank}       an empty pair of quotes

Case, spaces and most punctuation are ignored, and quotes are optional. Every repeat is bounded, which keeps the
search linear.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import FrozenSet, Iterator, NamedTuple, Tuple

from jaxfix.doctor.log_text import squeeze

_VALUES = {
    "n": r"[0-9]{1,15}",
    "v": r"[0-9]{1,4}(?:\.[0-9]{1,5}){1,3}",
    "cc": r"[0-9]{1,2}\.[0-9]",
    "sm": r"1[0-9]{2}|[2-9][0-9]",
    "so": r"[.0-9]{0,12}",
    "name": r"[a-z0-9.+-]{0,60}",
    "lib": r"cudart|cudnn|cuda|cublaslt|cublas|cufft|cusolver|cusparse|cupti|nvjitlink|nvrtc|nccl|nvshmem",
}
_MARKS = {"end": ("(?![a-z0-9.-])", ""), "blank": ("''", "''")}  # name: (pattern, example)
_FIELD = re.compile(r"\{(?:([a-z]+|[*-]):)?([^{}]*)\}")

# A log is sampled as 8-byte words at every 4th byte. Wherever a phrase of 11 bytes or more starts, one of its four
# alignments then shows up in the sample. So one pass rules out nearly every template, however many there are.
_WORD, _STEP = 8, 4
Alignments = Tuple[FrozenSet[int], ...]


class Template(NamedTuple):
    pattern: str
    phrases: tuple[bytes, ...]  # what every match holds, longest first
    alignments: tuple[Alignments, ...]  # for each phrase that is long enough

    def may_match(self, bare: bytes, sampled: frozenset[int]) -> bool:
        """A quick test on squeezed text without its quotes, and the words sampled from it."""
        return all(any(map(sampled.issuperset, choices)) for choices in self.alignments) and all(
            phrase in bare for phrase in self.phrases
        )


def example(text: str) -> str:
    def shown(field: re.Match[str]) -> str:
        if field[2] in _MARKS and not field[1]:
            return _MARKS[field[2]][1]
        return field[2].split("|")[0] if field[1] in (None, "one") else field[2]

    return _FIELD.sub(shown, text)


def parse(text: str) -> Template:
    parts = _FIELD.split(text)
    pattern = _literal(parts[0])
    # A gap stops short of the next message of the same kind, whose ending is not this one's.
    anything = f"(?:(?!{_literal(parts[0][:20])}).)" if len(parts[0]) >= 20 else "."
    for index in range(1, len(parts), 3):
        kind, shown, after = parts[index : index + 3]
        pattern += f"(?P<gap{index}>{anything}{{0,200}}?)" if kind == "*" else _field(kind, shown)
        pattern += _literal(after)
    phrases = sorted(filter(None, (squeeze(part).replace(b"'", b"") for part in parts[::3])), key=len, reverse=True)
    alignments = tuple(
        tuple(frozenset(sample(phrase[shift:])) for shift in range(_STEP))
        for phrase in phrases
        if len(phrase) >= _WORD + _STEP - 1
    )
    return Template(pattern, tuple(phrases), alignments)


def sample(data: bytes) -> Iterator[int]:
    for words in word_views(data):
        yield from words


def word_views(data: bytes) -> list[memoryview]:
    views = [memoryview(data)[start:] for start in range(0, _WORD, _STEP)]
    return [view[: len(view) - len(view) % _WORD].cast("Q") for view in views if len(view) >= _WORD]


@lru_cache(maxsize=None)
def compiled(pattern: str) -> re.Pattern[bytes]:
    """Compiled on first use: most logs get past `may_match` for only a few templates."""
    return re.compile(pattern.encode())


def values(match: re.Match[bytes]) -> tuple[str, ...]:
    gaps = match.re.groupindex.values()
    return tuple(value.decode() for index, value in enumerate(match.groups(), 1) if index not in gaps)


def _literal(text: str) -> str:
    return re.escape(squeeze(text).decode()).replace("'", "'?")


def _field(kind: str | None, text: str) -> str:
    if kind == "-":
        return ""
    if kind in _VALUES:
        return f"({_VALUES[kind]})"
    if text in _MARKS:
        return _MARKS[text][0]
    choices = "|".join(map(_literal, text.split("|")))
    return f"({choices})" if kind == "one" else f"(?:{choices})"
