"""Read each message in the light of the machine that the log shows: its vendor, and where the program ran."""

from __future__ import annotations

import re
from typing import AbstractSet, Sequence

from jaxfix.doctor.log.rules import HARDWARE, Clue, Rank, Rule, Sighting
from jaxfix.doctor.log.text import squeeze
from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause

_VENDORS = frozenset({Clue.NVIDIA, Clue.AMD, Clue.TPU, Clue.METAL})
_NAMES_CUDA = re.compile(rb"cu(?:da|dnn|blas|fft|solver|sparse|init|bin)|ptx|nvidia")
_ON_ANY_MACHINE = (Cause.GPU_NOT_EXPOSED, Cause.ENV_HIDES_GPU)  # TensorFlow looks for CUDA wherever it runs


def with_one_vendor(clues: AbstractSet[Clue], sightings: Sequence[Sighting]) -> frozenset[Clue]:
    """The clues with the vendor of the machine, or with none if the log shows several. Hardware outweighs software."""
    shown = {*clues, *(seen.rule.shows for seen in sightings if seen.rule.shows)}
    if any(map(_shows_cuda_at_work, sightings)):
        shown.add(Clue.NVIDIA)
    vendors = {HARDWARE[clue] for clue in shown if clue in HARDWARE} or shown & _VENDORS
    if Clue.NVIDIA_GPU in shown:
        vendors = {Clue.NVIDIA}
    return frozenset((shown - _VENDORS) | (vendors if len(vendors) == 1 else set()))


def _shows_cuda_at_work(seen: Sighting) -> bool:
    rule = seen.rule
    is_its_fault = rule.vendor is Clue.NVIDIA and rule.rank <= Rank.WRAPPER and rule.cause not in _ON_ANY_MACHINE
    return is_its_fault and _names_cuda(seen)


def _names_cuda(seen: Sighting) -> bool:
    return _NAMES_CUDA.search(squeeze(seen.quote)) is not None


def in_light_of(clues: AbstractSet[Clue], seen: Sighting) -> Sighting:
    vendor = next(iter(_VENDORS & clues), None)
    rule = (vendor and _for_vendor(vendor, seen)) or _for_setting(clues, seen.rule)
    return seen._replace(rule=rule)


def _for_vendor(vendor: Clue, seen: Sighting) -> Rule | None:
    """None if the rule's own words stand."""
    rule = seen.rule
    if vendor in rule.when:
        return rule.worded(rule.when[vendor])
    instead = diagnoses.document()["vendor"].get(vendor, {}).get(rule.cause)
    is_anothers = rule.vendor not in (None, vendor) and rule.rank is not Rank.HARMLESS
    if is_anothers and (instead is None or _names_cuda(seen)):
        return rule.worded("other-vendors-software" if seen.was_raised else "other-vendors-noise")
    return instead and rule.worded(instead)


def _for_setting(clues: AbstractSet[Clue], rule: Rule) -> Rule:
    other = rule.reading_for(clues)
    if other:
        rule = rule.worded(other)
    for clue, rows in diagnoses.document()["setting"].items():
        for causes, row in rows.items() if clue in clues else ():
            if rule.cause in causes.split() and (rule.advice is None or row.get("always")):
                return rule._replace(advice=diagnoses.advice_in(row))
    return rule
