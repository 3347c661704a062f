"""Explain a pasted error or a job log from its text alone: it may come from another machine."""

from __future__ import annotations

from typing import BinaryIO, Iterable

from jaxfix.doctor.log_scan import Sighting, scan
from jaxfix.doctor.log_text import CHUNK, chunks
from jaxfix.doctor.messages import settings, vendors
from jaxfix.doctor.messages.packages import MISSING_NAME
from jaxfix.doctor.messages.rule import Clue, Rank, Rule
from jaxfix.model.findings import Finding, Severity
from jaxfix.rules.causes import CAUSES, Cause

_MAX_SYMPTOMS = 8
_SEVERITIES = {Rank.WARNING: Severity.WARNING, Rank.HARMLESS: Severity.HARMLESS}


def explain_stream(stream: BinaryIO) -> list[Finding]:
    """One finding per cause, the likeliest root first and harmless warnings last. Empty if nothing is known."""
    return _explain(chunks(stream))


def explain_text(text: str) -> list[Finding]:
    return _explain(text[start : start + CHUNK] for start in range(0, len(text), CHUNK))


def _explain(pieces: Iterable[str]) -> list[Finding]:
    found = scan(pieces)
    sightings = [_in_light_of(found.clues, sighting) for sighting in found.sightings]
    sightings = _without_overlaps(_surest_first(sightings))
    groups = _grouped_by_root(sightings)
    return _with_names(groups, found.missing_names)


def _with_names(groups: list[list[Sighting]], missing_names: list[Finding]) -> list[Finding]:
    """A name that the table knows says more than the general rule does, and takes that rule's place in the order."""
    if not missing_names or any(group[0].rule.explains(MISSING_NAME) for group in groups if _is_surer(group)):
        return [_finding(*group) for group in groups]
    surer = [_finding(*group) for group in groups if _is_surer(group)]
    rest = [
        _finding(*group) for group in groups if not _is_surer(group) and group[0].rule.cause is not MISSING_NAME.cause
    ]
    return [*surer, *missing_names, *rest]


def _is_surer(group: list[Sighting]) -> bool:
    rule = group[0].rule
    return rule.rank < MISSING_NAME.rank or (rule.rank == MISSING_NAME.rank and rule.cause is not MISSING_NAME.cause)


def _in_light_of(clues: set[Clue], sighting: Sighting) -> Sighting:
    rule = sighting.rule
    wording = vendors.wording_for(vendors.shown_by(clues), rule, sighting.quote)
    if wording:  # the other clues choose among NVIDIA's causes and remedies
        return sighting._replace(rule=rule.worded(wording))
    cause = next((cause for clue, cause in rule.when.items() if clue in clues), None)
    if cause:
        rule = rule.saying("", cause)
    for clue, remedies in settings.REMEDIES.items():
        if clue in clues and rule.cause in remedies and (not rule.remedy or (clue, rule.cause) in settings.OVERRIDING):
            return sighting._replace(rule=rule._replace(remedy=remedies[rule.cause]))
    return sighting._replace(rule=rule)


def _surest_first(sightings: list[Sighting]) -> list[Sighting]:
    """By rank, then roots before their symptoms, then by place in the log, the longer match first."""
    rules = [sighting.rule for sighting in sightings]
    return sorted(
        sightings,
        key=lambda seen: (seen.rule.rank, _has_root(seen.rule, rules), seen.chunk, seen.start, -seen.end),
    )


def _has_root(rule: Rule, others: list[Rule]) -> bool:
    """Whether an equally sure message explains this one. It then goes first, wherever it stands in the log."""
    for other in others:
        is_rival = other.rank == rule.rank and other.cause != rule.cause
        if is_rival and other.explains(rule) and not rule.explains(other):
            return True
    return False


def _without_overlaps(ranked: list[Sighting]) -> list[Sighting]:
    """Of two readings of the same words, the surer one stands."""
    kept = []
    for position, sighting in enumerate(ranked):
        if not any(sighting.overlaps(surer) for surer in ranked[:position]):
            kept.append(sighting)
    return kept


def _grouped_by_root(ranked: list[Sighting]) -> list[list[Sighting]]:
    """One group for each root cause. Its first sighting shows the cause, and the rest are symptoms."""
    groups: dict[Cause, list[Sighting]] = {}
    for sighting in ranked:
        root = sighting.rule.cause
        if root not in groups:
            root = next((cause for cause, group in groups.items() if group[0].rule.explains(sighting.rule)), root)
        groups.setdefault(root, []).append(sighting)
    return list(groups.values())


def _finding(root: Sighting, *symptoms: Sighting) -> Finding:
    rule = root.rule
    explanation = CAUSES[rule.cause]
    quotes = list(dict.fromkeys(sighting.quote for sighting in (root, *symptoms)))
    # A quote that is part of another adds nothing.
    whole = [quote for quote in quotes[1:] if not any(quote in other for other in quotes if other != quote)]
    return Finding(
        cause=rule.cause,
        summary=rule.summary or explanation.summary,
        evidence=root.quote,
        remedy=rule.remedy or explanation.remedy,
        severity=_SEVERITIES.get(rule.rank, Severity.FAULT),
        symptoms=tuple(whole[:_MAX_SYMPTOMS]),
    )
