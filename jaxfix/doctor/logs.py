"""Explain a pasted error or a job log from its text alone: it may come from another machine."""

from __future__ import annotations

from typing import BinaryIO, Iterable

from jaxfix.doctor.log_scan import Sighting, scan
from jaxfix.doctor.log_text import CHUNK, chunks
from jaxfix.doctor.messages.rule import CLUE, HARMLESS, WARNING, Rule
from jaxfix.model import findings
from jaxfix.model.findings import Finding
from jaxfix.rules.causes import CAUSES

_MAX_SYMPTOMS = 8
_SEVERITIES = {WARNING: findings.Severity.WARNING, HARMLESS: findings.Severity.HARMLESS}


def explain_stream(stream: BinaryIO) -> list[Finding]:
    """One finding per cause, the likeliest root first and harmless warnings last. Empty if nothing is known."""
    return _explain(chunks(stream))


def explain_text(text: str) -> list[Finding]:
    return _explain(text[start : start + CHUNK] for start in range(0, len(text), CHUNK))


def _explain(pieces: Iterable[str]) -> list[Finding]:
    sightings = scan(pieces)
    clues = {seen.rule.cause for seen in sightings if seen.rule.rank == CLUE}
    messages = [_in_light_of(clues, seen) for seen in sightings if seen.rule.rank != CLUE]
    rules = [seen.rule for seen in messages]
    messages.sort(key=lambda seen: (seen.rule.rank, _has_root(seen.rule, rules), seen.chunk, seen.start, -seen.end))
    by_cause: dict[str, list[Sighting]] = {}
    for index, seen in enumerate(messages):
        # Of two readings of the same words, the surer one stands.
        if not any(map(seen.overlaps, messages[:index])):
            root = next((cause for cause in by_cause if cause in seen.rule.follows), seen.rule.cause)
            by_cause.setdefault(seen.rule.cause if seen.rule.cause in by_cause else root, []).append(seen)
    return [_finding(*group) for group in by_cause.values()]


def _has_root(rule: Rule, others: list[Rule]) -> bool:
    """Whether an equally sure message explains this one. It then goes first, wherever it stands in the log."""
    return any(
        other.cause in rule.follows and rule.cause not in other.follows
        for other in others
        if other.rank == rule.rank and other.cause != rule.cause
    )


def _in_light_of(clues: set[str], seen: Sighting) -> Sighting:
    for clue, cause in seen.rule.when:
        if clue in clues:
            return seen._replace(rule=seen.rule._replace(cause=cause, summary="", remedy=""))
    return seen


def _finding(root: Sighting, *rest: Sighting) -> Finding:
    rule, cause = root.rule, CAUSES[root.rule.cause]
    quotes = dict.fromkeys(seen.quote for seen in (root, *rest))
    symptoms = [quote for quote in quotes if quote != root.quote and sum(quote in other for other in quotes) == 1]
    return Finding(
        rule.cause,
        rule.summary or cause.summary,
        root.quote,
        rule.remedy or cause.remedy,
        _SEVERITIES.get(rule.rank, findings.Severity.FAULT),
        tuple(symptoms[:_MAX_SYMPTOMS]),
    )
