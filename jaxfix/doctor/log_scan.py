"""Find the known messages in a log of any size, in one pass and bounded memory."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import Iterable, Iterator, NamedTuple

from jaxfix.base.text import one_line
from jaxfix.doctor import log_templates
from jaxfix.doctor.log_names import MissingNames
from jaxfix.doctor.log_templates import Template
from jaxfix.doctor.log_text import Span, clean, squeeze, unsqueeze
from jaxfix.doctor.messages import CLUE_RULES, RULES
from jaxfix.doctor.messages.rule import Clue, ClueRule, Rank, Rule
from jaxfix.model.findings import Finding
from jaxfix.rules.causes import Cause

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
    """A known message at one place in a log."""

    rule: Rule  # with the cause, rank and summary that its reader chose
    quote: str
    chunk: int
    start: int  # in the squeezed text of that chunk
    end: int

    def overlaps(self, other: Sighting) -> bool:
        return self.chunk == other.chunk and self.start < other.end and other.start < self.end


class Scan(NamedTuple):
    """Everything known that a log holds."""

    sightings: list[Sighting]
    clues: set[Clue]
    missing_names: list[Finding]


class _Search(NamedTuple):
    """One text to look for, and the rule that it belongs to."""

    rule: Rule | ClueRule
    template: Template


class _Window:
    """A stretch of the log, in the forms that the search needs."""

    def __init__(self, raw: str, is_last: bool) -> None:
        self.text = clean(raw)
        self.squeezed = squeeze(self.text)
        self.unquoted = self.squeezed.replace(b"'", b"")
        self.sampled = log_templates.sample_of(self.unquoted, _wanted_words())
        self.limit = len(self.squeezed)  # where a match must end
        if not is_last:
            self.limit -= len(squeeze(self.text[-_UNFINISHED:]))


def scan(chunks: Iterable[str]) -> Scan:
    """The clues, and the first sighting of each message for each different meaning that its numbers gave it."""
    pending = dict(enumerate(_searches()))
    sightings: dict[tuple[int, Cause, Rank], Sighting] = {}
    clues: set[Clue] = set()
    missing_names = MissingNames()
    for chunk, window in enumerate(_windows(chunks)):
        missing_names.read(window.text, window.squeezed)
        for index, search in list(pending.items()):
            if not search.template.may_match(window.unquoted, window.sampled):
                continue
            for meaning, match in _readings(search, window):
                if isinstance(meaning, Clue):
                    clues.add(meaning)
                else:
                    if meaning.shows:
                        clues.add(meaning.shows)
                    key = (index, meaning.cause, meaning.rank)
                    if key not in sightings:
                        sightings[key] = Sighting(meaning, _quote(window.text, match), chunk, *match.span())
                if search.rule.read is None:  # every later match would mean the same
                    del pending[index]
                    break
    return Scan(list(sightings.values()), clues, missing_names.findings())


@lru_cache(maxsize=None)
def _searches() -> list[_Search]:
    rules: list[Rule | ClueRule] = [*RULES, *CLUE_RULES]
    searches = []
    for rule in rules:
        searches += [_Search(rule, log_templates.parse(text)) for text in rule.texts]
    return searches


@lru_cache(maxsize=None)
def _wanted_words() -> frozenset[int]:
    words: set[int] = set()
    for search in _searches():
        for alignments in search.template.alignments:
            words.update(*alignments)
    return frozenset(words)


def _windows(chunks: Iterable[str]) -> Iterator[_Window]:
    raw = ""
    for chunk in chunks:
        if len(raw) > 2 * _OVERLAP:
            yield _Window(raw, is_last=False)
            raw = raw[-_OVERLAP:]
        raw += chunk
    yield _Window(raw, is_last=True)


def _readings(search: _Search, window: _Window) -> Iterator[tuple[Rule | Clue, re.Match[bytes]]]:
    """Each different match, after what its rule made of it."""
    seen: set[bytes] = set()
    matches = log_templates.compiled(search.template.pattern).finditer(window.squeezed)
    for match in islice(matches, _MAX_MATCHES):
        if match.end() > window.limit or len(seen) == _MAX_READINGS:
            return
        if match[0] not in seen:
            seen.add(match[0])
            meaning = search.rule.meaning(log_templates.values(match))
            if meaning is not None:
                yield meaning, match


def _quote(text: str, match: re.Match[bytes]) -> str:
    """The message as it was written, less its long gaps and folders: they are where user and host names stand."""
    kept, start = [], match.start()
    for gap in match.re.groupindex:
        if len(match[gap]) > _SHORT_GAP:
            kept.append(Span(start, match.start(gap)))
            start = match.end(gap)
    spans = unsqueeze(text, [*kept, Span(start, match.end())])
    quote = " ... ".join(text[span.start : span.end] for span in spans)
    rest = _REST_OF_CLAUSE.match(text, spans[-1].end)
    if rest:
        quote += rest[0]
    quote = " ".join(quote.split())  # first, or `one_line` would show some kinds of space as "?"
    quote = one_line(_LONE_SURROGATE.sub("?", quote))
    quote = _FOLDERS.sub(".../", quote)
    if quote.count("(") == quote.count(")") + 1:
        quote += ")"
    if len(quote) > _MAX_QUOTE:
        return quote[: _MAX_QUOTE - len("...")] + "..."
    return quote
