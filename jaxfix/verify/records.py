"""The results of a smoke test, and the installed JAX that it is about."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.findings import Finding
from jaxfix.model.machine import Machine, capabilities_of, has_several_gpus
from jaxfix.rules import builds
from jaxfix.rules.builds import Build

GPU, COMPILE, LOAD, CPU = "gpu", "compile", "load", "cpu"


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str = ""
    cause: str | None = None  # where the check itself can tell
    facts: Mapping[str, Any] = {}
    outside_packages: bool = False


class Verification(NamedTuple):
    level: str  # the level that was tried; it was reached only if `passed`
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...] = ()
    log: str = ""  # what JAX wrote to standard error
    unproven: str | None = None
    remembered: bool = False  # an earlier run with the same files, driver and variables

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def to_json(self) -> dict[str, object]:
        return {
            "level": self.level,
            "passed": self.passed,
            "checks": [{"name": check.name, "passed": check.passed, "detail": check.detail} for check in self.checks],
            "findings": [dict(list(finding._asdict().items())[:-1]) for finding in self.findings],
            "unproven": self.unproven,
            "remembered": self.remembered,
        }


class Subject(NamedTuple):
    environment: Environment
    host: Machine  # this machine, as detected
    targets: tuple[Machine, ...]  # where it is meant to run, with declared facts laid over
    declared: bool = False  # a GPU target was given
    major: int | None = None  # the CUDA major that was declared
    cpu: bool = False  # the CPU build is what the user wants
    allow: frozenset[str] = frozenset()

    @property
    def jaxlib(self) -> Numbers:
        dist = self.environment.dists.get("jaxlib")
        return numbers(dist.version) if dist else ()

    @property
    def build(self) -> Build | None:
        dists, majors = self.environment.dists, self.environment.cuda_majors
        if not majors or "jaxlib" not in dists:
            return None
        tagged = builds.tag_major(dists["jaxlib"].version)
        plugin = dists.get(names.plugin_names(majors[0])[0], dists["jaxlib"])
        return builds.build_for(dists["jaxlib"].version if tagged else plugin.version, tagged or majors[0])

    @property
    def capabilities(self) -> tuple[str, ...]:
        return capabilities_of(self.targets)

    @property
    def several_gpus(self) -> bool:
        return has_several_gpus(self.targets)
