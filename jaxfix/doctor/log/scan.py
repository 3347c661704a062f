"""Find the known messages in a log, one stretch at a time."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice
from typing import Callable, Iterator, NamedTuple, Tuple

from jaxfix.doctor.log import readers, templates
from jaxfix.doctor.log.rules import Clue, Rank, Rule, Sighting, rule_of
from jaxfix.doctor.log.templates import Template
from jaxfix.doctor.log.text import Span, Window, for_quoting, unsqueeze
from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause

_MAX_MATCHES = 2000  # per template and chunk: these two bound the work on a log that is all messages
_MAX_READINGS = 100
_SHORT_GAP = 24
# Names and versions often follow a match. Stop where an aside, a path or another sentence begins.
_REST_OF_CLAUSE = re.compile(r"(?<![.;])[\w'\"`=<>+.,-]{0,60}(?:(?<!\.) [\w'\"`=<>+.,-]{1,60}(?![^\s:;)])){0,14}")

Key = Tuple[int, Cause, Rank]  # a text, and what its numbers made of it


class _Search(NamedTuple):
    """One text to look for, and what it means."""

    template: Template
    meaning: Rule | Clue
    reader: (
        Callable[..., Rule | Clue | None] | None
    )  # it refines the meaning by the text's values, or rejects the match

    def read(self, values: tuple[str, ...]) -> Rule | Clue | None:
        if self.reader:
            return self.reader(self.meaning, *values)
        if isinstance(self.meaning, Rule):
            return self.meaning.saying(self.meaning.summary.format(*values))
        return self.meaning


class Scanner:
    """Gathers the clues, and the first sighting of each message for each meaning that its numbers give it."""

    def __init__(self) -> None:
        self.sightings: dict[Key, Sighting] = {}
        self.clues: set[Clue] = set()
        self._pending = dict(enumerate(_searches()))

    def read(self, window: Window, chunk: int = 0) -> None:
        unquoted = window.squeezed.replace(b"'", b"")
        sampled = templates.sample_of(unquoted, _wanted_words())
        for index, search in list(self._pending.items()):
            if not search.template.may_match(unquoted, sampled):
                continue
            for meaning, match in _readings(search, window):
                if isinstance(meaning, Clue):
                    self.clues.add(meaning)
                elif (index, meaning.cause, meaning.rank) not in self.sightings:
                    quote = _quote(window.text, match)
                    seen = Sighting(meaning, quote, chunk=chunk, start=match.start(), end=match.end())
                    self.sightings[index, meaning.cause, meaning.rank] = seen
                if not search.reader:  # every later match would mean the same
                    del self._pending[index]
                    break


@lru_cache(maxsize=None)
def _searches() -> list[_Search]:
    tables = diagnoses.document()
    searches = []
    for row in (*tables["message"], *tables["clue"]):
        meaning = rule_of(row) if "rank" in row else Clue(row["shows"])
        reader = getattr(readers, row["read"]) if "read" in row else None
        searches += [_Search(templates.parse(text), meaning, reader) for text in row["texts"]]
    return searches


@lru_cache(maxsize=None)
def _wanted_words() -> frozenset[int]:
    words: set[int] = set()
    for search in _searches():
        for alignments in search.template.alignments:
            words.update(*alignments)
    return frozenset(words)


def _readings(search: _Search, window: Window) -> Iterator[tuple[Rule | Clue, re.Match[bytes]]]:
    """Each different match, after what its rule made of it."""
    seen: set[bytes] = set()
    matches = templates.compiled(search.template.pattern).finditer(window.squeezed)
    for match in islice(matches, _MAX_MATCHES):
        if match.end() > window.limit or len(seen) == _MAX_READINGS:
            return
        if match[0] not in seen:
            seen.add(match[0])
            meaning = search.read(templates.values(match))
            if meaning is not None:
                yield meaning, match


def _quote(text: str, match: re.Match[bytes]) -> str:
    """The message as it was written, less its long gaps: they are where user and host names stand."""
    kept, start = [], match.start()
    for gap in match.re.groupindex:
        if len(match[gap]) > _SHORT_GAP:
            kept.append(Span(start, match.start(gap)))
            start = match.end(gap)
    spans = unsqueeze(text, [*kept, Span(start, match.end())])
    quote = " ... ".join(text[span.start : span.end] for span in spans)
    rest = _REST_OF_CLAUSE.match(text, spans[-1].end)
    return for_quoting(quote + rest[0] if rest else quote)
