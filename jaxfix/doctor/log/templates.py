"""Message templates: one string is both the pattern and an example of what it matches.

    {n:8400}      a value for the rule's reader; _VALUES lists the kinds
    {a|b}         either wording
    {one:a|b}     either wording, passed to the reader
    {*:text}      up to 200 characters of anything
    {-:text}      shown in the example, not needed in a log
    {=:jax}       fixed for us, but filled in by the program that prints it, so the audit does not look it up
    {unless:a|b}  neither of these follows
    {end}         the name before it stops here
    {blank}       an empty pair of quotes

Case, spaces and most punctuation are ignored, and quotes are optional. Every repeat is bounded, which keeps the
search linear.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import FrozenSet, NamedTuple, Tuple

from jaxfix.doctor.log.text import squeeze

_VALUES = {
    "n": r"[0-9]{1,15}",
    "v": r"[0-9]{1,4}(?:\.[0-9]{1,5}){1,3}",
    "cc": r"[0-9]{1,2}\.[0-9]",
    "sm": r"1[0-9]{2}|[2-9][0-9]",
    "gfx": r"1[0-9]{3}|[6-9][0-9][0-9a-f]",
    "name": r"[a-z0-9.+-]{0,60}",
    "lib": r"cudart|cudnn|cuda|cublaslt|cublas|cufft|cusolver|cusparse|cupti|nvjitlink|nvrtc|nccl|nvshmem",
}
_END, _BLANK = "end", "blank"
_TELLING_OPENING = 20  # this many characters are enough to know a message again
_FIELD = re.compile(r"\{(?:([a-z]+|[*=-]):)?([^{}]*)\}")
_FILLED_IN = re.compile(r"\{=:([^{}]*)\}")

# A log is sampled as 8-byte words at every 4th byte. Wherever a phrase of 11 bytes or more starts, one of its four
# alignments then shows up in the sample. So one pass rules out nearly every template, however many there are.
_WORD, _STEP = 8, 4
Alignments = Tuple[FrozenSet[int], ...]


class Template(NamedTuple):
    """A message's text, made ready to search for."""

    pattern: str
    phrases: tuple[bytes, ...]  # what every match holds, longest first
    alignments: tuple[Alignments, ...]  # for each phrase that is long enough

    def may_match(self, unquoted: bytes, sampled: set[int]) -> bool:
        """A quick test on squeezed text without its quotes, and the words sampled from it."""
        for choices in self.alignments:
            if not any(map(sampled.issuperset, choices)):
                return False
        return all(phrase in unquoted for phrase in self.phrases)


def example(text: str) -> str:
    return _FIELD.sub(_example_of_field, text)


def _example_of_field(field: re.Match[str]) -> str:
    kind, content = field[1], field[2]
    if kind == "unless" or (kind is None and content == _END):
        return ""
    if kind is None and content == _BLANK:
        return "''"
    if kind in (None, "one"):
        return content.split("|")[0]
    return content


def parse(text: str) -> Template:
    # Splitting gives a literal, a field's kind, its content, the next literal, and so on.
    parts = _FIELD.split(_FILLED_IN.sub(r"\1", text))
    literals, kinds, contents = parts[0::3], parts[1::3], parts[2::3]
    pattern = _literal(literals[0])
    for number, (kind, content, literal) in enumerate(zip(kinds, contents, literals[1:])):
        if kind == "*":
            pattern += _gap(number, opening=literals[0])
        else:
            pattern += _field(kind, content)
        pattern += _literal(literal)

    squeezed = [squeeze(literal).replace(b"'", b"") for literal in literals]
    phrases = sorted(filter(None, squeezed), key=len, reverse=True)
    alignments = [_alignments(phrase) for phrase in phrases if len(phrase) >= _WORD + _STEP - 1]
    return Template(pattern, tuple(phrases), tuple(alignments))


def as_in_the_source(text: str) -> tuple[bytes, ...]:
    """The phrases that the program which prints this message must hold."""
    return parse(_FILLED_IN.sub("{-:}", text)).phrases


def sample_of(data: bytes, wanted: frozenset[int]) -> set[int]:
    """Those of the wanted words that a sample of the data holds."""
    sampled: set[int] = set()
    for words in _word_views(data):
        sampled |= wanted.intersection(words)
    return sampled


def _alignments(phrase: bytes) -> Alignments:
    alignments = []
    for shift in range(_STEP):
        words: set[int] = set()
        words.update(*_word_views(phrase[shift:]))
        alignments.append(frozenset(words))
    return tuple(alignments)


def _word_views(data: bytes) -> list[memoryview]:
    """The words that start at every `_STEP`th byte, as numbers, without copying the data."""
    views = [memoryview(data)[start:] for start in range(0, _WORD, _STEP)]
    return [view[: len(view) - len(view) % _WORD].cast("Q") for view in views if len(view) >= _WORD]


@lru_cache(maxsize=None)
def compiled(pattern: str) -> re.Pattern[bytes]:
    """Compiled on first use: most logs get past `may_match` for only a few templates."""
    return re.compile(pattern.encode())


def values(match: re.Match[bytes]) -> tuple[str, ...]:
    """What a match captured for the rule's reader."""
    gaps = match.re.groupindex.values()
    return tuple(value.decode() for index, value in enumerate(match.groups(), 1) if index not in gaps)


def _literal(text: str) -> str:
    return re.escape(squeeze(text).decode()).replace("'", "'?")


def _gap(number: int, opening: str) -> str:
    """A gap stops short of the next message of the same kind, whose ending is not this one's."""
    character = "."
    if len(opening) >= _TELLING_OPENING:
        character = f"(?:(?!{_literal(opening[:_TELLING_OPENING])}).)"
    return f"(?P<gap{number}>{character}{{0,200}}?)"


def _field(kind: str | None, content: str) -> str:
    if kind == "-":
        return ""
    if kind in _VALUES:
        return f"({_VALUES[kind]})"
    if content == _END:
        return "(?![a-z0-9.-])"
    if content == _BLANK:
        return "''"
    choices = "|".join(map(_literal, content.split("|")))
    if kind == "unless":
        return f"(?!{choices})"
    if kind == "one":
        return f"({choices})"
    return f"(?:{choices})"
