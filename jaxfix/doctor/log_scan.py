"""Find the known messages in a log of any size, in one pass and bounded memory."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import Iterable, Iterator, NamedTuple

from jaxfix.base.text import one_line
from jaxfix.doctor import log_templates
from jaxfix.doctor.log_templates import Template
from jaxfix.doctor.log_text import clean, squeeze, unsqueeze
from jaxfix.doctor.messages import RULES
from jaxfix.doctor.messages.rule import Rule

_OVERLAP = 2**14  # read again with the next chunk, for a message that lies across the join
_UNFINISHED = 2**10  # a match this near the end may be cut short, so it waits for the next chunk
_MAX_MATCHES = 2000  # per template and chunk: these two bound the work on a log that is all messages
_MAX_READINGS = 100
_MAX_QUOTE = 240
_SHORT_GAP = 24
# Names and versions often follow a match. Stop where an aside, a path or another sentence begins.
_REST_OF_CLAUSE = re.compile(r"(?<![.;])[\w'\"`=<>+.,-]{0,60}(?:(?<!\.) [\w'\"`=<>+.,-]{1,60}(?![^\s:;)])){0,14}")
_FOLDERS = re.compile(r"(?<![\w.])(?:[A-Za-z]:)?(?:[/\\][^\s/\\]{1,255}){1,40}[/\\]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Sighting(NamedTuple):
    rule: Rule  # with the cause, rank and summary that its reader chose
    quote: str
    chunk: int
    start: int
    end: int

    def overlaps(self, other: Sighting) -> bool:
        return self.chunk == other.chunk and self.start < other.end and other.start < self.end


def scan(chunks: Iterable[str]) -> list[Sighting]:
    """The first sighting of each message, for each different meaning that its numbers gave it."""
    templates, words = _templates()
    wanted = dict(enumerate(templates))
    found: dict[tuple[int, str, int], Sighting] = {}
    for number, (raw, is_last) in enumerate(_windows(chunks)):
        text = clean(raw)
        flat = squeeze(text)
        bare = flat.replace(b"'", b"")
        sampled = frozenset().union(*map(words.intersection, log_templates.word_views(bare)))
        limit = len(flat) - (0 if is_last else len(squeeze(text[-_UNFINISHED:])))
        for index, (rule, template) in list(wanted.items()):
            if not template.may_match(bare, sampled):
                continue
            for reading, match in _readings(rule, template, flat, limit):
                key = (index, reading.cause, reading.rank)
                if key not in found:
                    found[key] = Sighting(reading, _quote(text, match), number, *match.span())
                if not rule.read:
                    del wanted[index]
                    break
    return list(found.values())


@lru_cache(maxsize=None)
def _templates() -> tuple[list[tuple[Rule, Template]], frozenset[int]]:
    templates = [(rule, log_templates.parse(text)) for rule in RULES for text in rule.texts]
    words = (words for _, template in templates for choices in template.alignments for words in choices)
    return templates, frozenset().union(*words)


def _windows(chunks: Iterable[str]) -> Iterator[tuple[str, bool]]:
    window = ""
    for chunk in chunks:
        if len(window) > 2 * _OVERLAP:
            yield window, False
            window = window[-_OVERLAP:]
        window += chunk
    yield window, True


def _readings(rule: Rule, template: Template, flat: bytes, limit: int) -> Iterator[tuple[Rule, re.Match[bytes]]]:
    seen: set[bytes] = set()
    for match in islice(log_templates.compiled(template.pattern).finditer(flat), _MAX_MATCHES):
        if match.end() > limit or len(seen) == _MAX_READINGS:
            return
        if match[0] not in seen:
            seen.add(match[0])
            reading = rule.read(rule, *log_templates.values(match)) if rule.read else rule
            if reading:
                yield reading, match


def _quote(text: str, match: re.Match[bytes]) -> str:
    """The message as it was written, less its long gaps and folders: they are where user and host names stand."""
    edges = [match.start()]
    for gap in match.re.groupindex:
        if len(match[gap]) > _SHORT_GAP:
            edges += match.span(gap)
    edges.append(match.end())
    spans = unsqueeze(text, zip(edges[::2], edges[1::2]))
    pieces = [text[start:end] for start, end in spans]
    if rest := _REST_OF_CLAUSE.match(text, spans[-1][1]):
        pieces[-1] += rest[0]
    quote = one_line(_LONE_SURROGATE.sub("?", " ".join(" ... ".join(pieces).split())))
    quote = _FOLDERS.sub(".../", quote)
    quote += ")" * (quote.count("(") - quote.count(")") == 1)
    return quote if len(quote) <= _MAX_QUOTE else quote[: _MAX_QUOTE - 3] + "..."
