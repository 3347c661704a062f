"""A diagnosis: the record that doctor, verify and install all end with."""

from __future__ import annotations

from typing import NamedTuple

FAULT = "fault"
WARNING = "warning"
HARMLESS = "harmless"


class Finding(NamedTuple):
    cause: str
    summary: str  # the cause in a sentence
    evidence: str
    remedy: str  # a command to paste, or what to do where no command helps
    severity: str = FAULT
    symptoms: tuple[str, ...] = ()  # what else was seen that follows from this cause
    outside_packages: bool = False  # this instance lies outside them, though its cause need not

    def to_json(self) -> dict[str, object]:
        return {key: value for key, value in self._asdict().items() if key != "outside_packages"}
