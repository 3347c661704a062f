"""Put the sightings of a log in order, and fold each symptom under its root."""

from __future__ import annotations

from jaxfix.doctor.log.rules import Rank, Rule, Sighting
from jaxfix.model.findings import Finding, Severity
from jaxfix.rules.causes import Cause, explanations

_MAX_SYMPTOMS, _MAX_FINDINGS = 8, 8
_SEVERITIES = {Rank.WARNING: Severity.WARNING, Rank.HARMLESS: Severity.HARMLESS}


def findings(sightings: list[Sighting]) -> list[Finding]:
    ranked = _without_overlaps(_surest_first(sightings))
    return [_finding(*group) for group in _grouped_by_root(ranked)[:_MAX_FINDINGS]]


def _surest_first(sightings: list[Sighting]) -> list[Sighting]:
    """What ended the program, if nothing explains it. Then by rank, roots before their symptoms, and by place."""
    rules = [seen.rule for seen in sightings]

    def decides(seen: Sighting) -> bool:
        is_sure = seen.rule.rank <= Rank.LIKELY or seen.rule.cause is Cause.NOT_AN_INSTALL_FAULT
        surer = (other for other in rules if other.rank <= seen.rule.rank and other.cause != seen.rule.cause)
        return seen.was_raised and is_sure and not any(other.explains(seen.rule) for other in surer)

    def order(seen: Sighting) -> tuple[int, ...]:
        return not decides(seen), seen.rule.rank, _has_root(seen.rule, rules), seen.chunk, seen.start, -seen.end

    return sorted(sightings, key=order)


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
    """One group for each root cause, and for each library. Its first sighting shows it, and the rest are symptoms."""
    groups: list[list[Sighting]] = []
    for seen in ranked:
        same = (group for group in groups if _is_the_same_fault(group[0], seen))
        explaining = (group for group in groups if group[0].rule.explains(seen.rule))
        group = next(same, None) or next(explaining, None)
        if group:
            group.append(seen)
        else:
            groups.append([seen])
    return groups


def _is_the_same_fault(root: Sighting, seen: Sighting) -> bool:
    is_repeated_without_frames = seen.package is None and seen.quote == root.quote
    return root.rule.cause == seen.rule.cause and (root.package == seen.package or is_repeated_without_frames)


def _finding(root: Sighting, *others: Sighting) -> Finding:
    rule, usual = root.rule, explanations()[root.rule.cause]
    quotes = list(dict.fromkeys(quote for seen in (root, *others) for quote in (seen.quote, *seen.symptoms)))
    # A quote that is part of another adds nothing.
    whole = [quote for quote in quotes[1:] if not any(quote in other for other in quotes if other != quote)]
    advice = rule.advice or usual.advice
    return Finding(
        cause=rule.cause,
        summary=(rule.summary or usual.summary).format_map(root.values),
        evidence=root.quote,
        remedy=advice.remedy(root.values),
        severity=_SEVERITIES.get(rule.rank, Severity.FAULT),
        symptoms=tuple(whole[:_MAX_SYMPTOMS]),
        outside_packages=rule.outside_packages,
        package=root.package,
        command=advice.command(root.values),
    )
