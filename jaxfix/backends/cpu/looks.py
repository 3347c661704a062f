"""Look at the plugins that jaxfix has no rules for."""

from __future__ import annotations

from typing import Iterator

from jaxfix.base.text import numbers
from jaxfix.model.findings import Finding, Severity, finding
from jaxfix.model.installation import Installation
from jaxfix.rules import releases
from jaxfix.rules.causes import Cause


def look(installation: Installation) -> Iterator[Finding]:
    dists = installation.environment.dists
    if releases.METAL not in dists or "jax" not in dists:
        return
    severity = Severity.SUSPECT
    if numbers(dists["jax"].version) > numbers(releases.LAST_JAX_FOR_METAL):  # the smoke test never starts it
        severity = Severity.FAULT
    yield finding(Cause.MACOS, f"{dists[releases.METAL]} is installed beside {dists['jax']}", severity)
