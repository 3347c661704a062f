"""What the Python API returns. The attributes are the keys of each command's JSON document."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any, Mapping, TypeVar

Record = TypeVar("Record")


@dataclass(frozen=True)
class Driver:
    """NVIDIA's driver."""

    version: str | None
    cuda: str | None  # the newest that it can run


@dataclass(frozen=True)
class Gpu:
    """One NVIDIA GPU."""

    name: str | None
    compute_capability: str | None
    memory_total_mib: int | None
    memory_free_mib: int | None
    in_use: bool


@dataclass(frozen=True)
class Toolkit:
    """A CUDA toolkit on the machine."""

    root: str
    cuda: str | None
    cudnn: str | None
    missing: list[str]


@dataclass(frozen=True)
class Document:
    """The answer of one command."""

    format: int
    json: Mapping[str, Any] = dataclasses.field(repr=False, compare=False)  # all of it, as --json gives it


@dataclass(frozen=True)
class Machine(Document):
    """What `detect` found. Its `json` is a machine file."""

    os: str
    arch: str
    glibc: str | None
    driver: Driver | None
    gpus: list[Gpu]
    gpu_state: str
    gpu_problem: str | None
    toolkits: list[Toolkit]
    tegra: str | None
    amd: Mapping[str, Any]
    tpu: Mapping[str, Any] | None


@dataclass(frozen=True)
class Plan(Document):
    """What an install would do."""

    backend: str | None
    libs: str | None
    pins: dict[str, str]
    packages: dict[str, str]
    others: dict[str, str]
    relaxed: dict[str, dict[str, str | None]]
    install: list[str]
    remove: list[str]
    download_bytes: int
    reasons: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Check:
    """One part of a smoke test."""

    name: str
    passed: bool
    detail: str
    unproven: str | None


@dataclass(frozen=True)
class Finding:
    """Something that is wrong, and the way to mend it."""

    cause: str
    summary: str
    evidence: str
    remedy: str
    severity: str
    symptoms: list[str]
    package: str | None
    command: list[str] | None


@dataclass(frozen=True)
class Verification(Document):
    """A whole smoke test."""

    level: str
    passed: bool
    checks: list[Check]
    findings: list[Finding]
    unproven: str | None
    remembered: bool


@dataclass(frozen=True)
class Program:
    """What came of --prove."""

    outcome: str
    tries: int
    output: str
    edits: list[str]


@dataclass(frozen=True)
class InstallResult(Plan):
    """What an install did."""

    verification: Verification | None
    program: Program | None
    restored: bool | None
    python: str | None
    lock_command: list[str] | None
    restart: list[str]  # the packages that this process has imported, and that are no longer the installed ones


_NESTED: Mapping[str, type] = {
    "driver": Driver,
    "gpus": Gpu,
    "toolkits": Toolkit,
    "checks": Check,
    "findings": Finding,
    "verification": Verification,
    "program": Program,
}


def of(kind: type[Record], document: Mapping[str, Any]) -> Record:
    """A key that the document lacks is None."""
    values = {name: document.get(name) for name in vars(kind)["__dataclass_fields__"]}
    for name in values.keys() & _NESTED.keys():
        value = values[name]
        if isinstance(value, list):
            values[name] = [of(_NESTED[name], item) for item in value]
        elif value:
            values[name] = of(_NESTED[name], {"format": document["format"], **value})
    if "json" in values:
        values["json"] = document
    return kind(**values)
