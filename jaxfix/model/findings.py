"""A diagnosis: the record that doctor, verify and install all end with."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.rules.causes import Cause, explanations
from jaxfix.rules.remedies import Command


class Severity(StrEnum):
    """How much a finding matters."""

    FAULT = "fault"
    WARNING = "warning"
    HARMLESS = "harmless"
    SUSPECT = "suspect"  # never shown: it becomes a fault if the smoke test fails, and is dropped otherwise


class Finding(NamedTuple):
    """One thing that is wrong, with the evidence for it and the way to mend it."""

    cause: Cause
    summary: str  # the cause in a sentence
    evidence: str
    remedy: str  # a command to paste, or what to do where no command helps
    severity: Severity = Severity.FAULT
    symptoms: tuple[str, ...] = ()  # what else was seen that follows from this cause
    outside_packages: bool | None = None  # None where what holds for its cause holds for this instance
    package: str | None = None  # the library that it is about
    command: Command | None = None  # the one of the remedy's that mends it

    @property
    def is_fault(self) -> bool:
        return self.severity is Severity.FAULT

    @property
    def lies_outside_packages(self) -> bool:
        """Whether other packages would be no help."""
        if self.outside_packages is None:
            return explanations()[self.cause].outside_packages
        return self.outside_packages


def finding(cause: Cause, evidence: str, severity: Severity = Severity.FAULT, remedy: str | None = None) -> Finding:
    """A finding in its cause's usual words."""
    usual = explanations()[cause]
    if remedy:
        return Finding(cause, usual.summary, evidence, remedy, severity)
    return Finding(cause, usual.summary, evidence, usual.remedy, severity, command=usual.advice.command())


def first_fault(findings: Iterable[Finding]) -> Finding | None:
    """Findings come likeliest first, so this is the root cause."""
    return next((finding for finding in findings if finding.is_fault), None)
