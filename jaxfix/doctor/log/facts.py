"""Gather what a log states of its machine: lists of packages, the Python, nvidia-smi's table and the library path."""

from __future__ import annotations

import re
from typing import Iterator, Mapping, NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.detection import parsers
from jaxfix.doctor.log.rules import Clue
from jaxfix.model import names
from jaxfix.model.machine import Driver, Gpu, Machine
from jaxfix.rules import gpus

_MAX_PACKAGES, _MAX_GPUS, _MAX_UNMET = 5000, 16, 100
_TOO_LITTLE_MIB = 600
_NAME = r"[A-Za-z][\w.-]{0,80}?"
_VERSION = r"\d{1,9}(?:\.\d{1,9}){1,4}(?:(?:a|b|rc|\.dev|\.post)\d{1,9}){0,2}(?:\+[\w.]{1,40})?"
_PAIR = rf"({_NAME})(?:\.__version__|[ _](?i:version))?(?: {{0,80}}(?:==|[:=]) {{0,80}}|[ \t]{{1,80}}|-)v?({_VERSION})"
_CONDAS_COLUMNS = r"(?:[ =]{1,80}(?:[\w.]{1,60}_\w{1,20}|\d)(?: {1,80}[\w/-]{1,40})?)?"
# A line that holds nothing else, as from `pip list`, `pip freeze`, `conda list` and jax.print_environment_info().
_LISTED = rf"(?m)^[ \t*>•-]{{0,12}}(?:{_PAIR}(?:[,;]? {{1,8}}(?:and )?(?=[A-Za-z])|{_CONDAS_COLUMNS}[ \t,]*$)){{1,12}}$"
_INSTALLED = r"(?m)^ ?(?:Successfully installed|\+) (.*)$"
_SATISFIED = rf"Requirement already satisfied: ({_NAME})(?![\w.-])[^\n]{{0,800}}?\(({_VERSION})\)"
_SHOWN = rf"(?m)^Name: ({_NAME})\nVersion: ({_VERSION})"
_UNMET = (
    rf"(?m)^({_NAME}) {_VERSION} (?:requires|has requirement) ({_NAME})([<>=!~][\w.,<>=!~*+]{{1,80}}?)"
    rf"(?:;.{{1,200}}?)?, but you(?:'ll)? have {_NAME} ({_VERSION})"
)
_PYTHON = r"/python(3\.\d{1,2})/|/Python(3)(\d{1,2})/|(?im:^[ *-]{0,4}python(?: version)?[: ]{1,80}(3\.\d{1,2})\b)"
_MEMORY = r"(\d{1,7})MiB / {0,8}(\d{1,7})MiB"
_DEVICE_INFO = r"device info: ((?:NVIDIA|Tesla|Quadro)[^,\n]{1,80})-\d+,"
_LIBRARY_PATH = r"LD_(?:LIBRARY_PATH|PRELOAD)['\"]? ?[=:] ?['\"]?:?(/[^\s'\"]{1,2000})"


class Unmet(NamedTuple):
    """A requirement that pip says is broken."""

    user: str
    provider: str
    bound: str
    version: str  # of the provider


class Facts(NamedTuple):
    """What is known of the place where a log was written."""

    versions: Mapping[str, str] = {}  # by project
    python: Numbers = ()
    machine: Machine = Machine()
    library_path: tuple[str, ...] = ()
    unmet: tuple[Unmet, ...] = ()
    projects: Mapping[str, str] = {}  # by module, where the environment itself could be read

    def clues(self) -> Iterator[Clue]:
        if self.machine.driver or self.machine.gpus:
            yield Clue.NVIDIA_GPU
        free = [gpu.memory_free_mib for gpu in self.machine.gpus if gpu.memory_free_mib is not None]
        if free and min(free) < _TOO_LITTLE_MIB:
            yield Clue.FULL_MEMORY


class FactFinder:
    """Reads a log a stretch at a time."""

    def __init__(self) -> None:
        self._listed: dict[str, set[str]] = {}
        self._installed: dict[str, str] = {}
        self._facts = Facts()

    @property
    def facts(self) -> Facts:
        """Two lists that differ may be of two environments, so such a package has no known version."""
        listed = {name: min(versions) for name, versions in self._listed.items() if len(versions) == 1}
        return self._facts._replace(versions={**listed, **self._installed})

    def read(self, text: str) -> None:
        if len(self._listed) + len(self._installed) < _MAX_PACKAGES and "jax" in text.lower():
            self._read_versions(text)
        if "but you" in text:
            found = re.findall(_UNMET, text)
            unmet = (Unmet(*map(names.normalise, each[:2]), *each[2:]) for each in found)
            self._facts = self._facts._replace(unmet=tuple(dict.fromkeys((*self._facts.unmet, *unmet)))[:_MAX_UNMET])
        python = None if self._facts.python else re.search(_PYTHON, text)
        if python:
            self._facts = self._facts._replace(python=numbers(".".join(filter(None, python.groups()))))
        if not self._facts.machine.gpus and ("Driver Version" in text or "device info" in text):
            self._facts = self._facts._replace(machine=_machine_in(text) or self._facts.machine)
        for value in re.findall(_LIBRARY_PATH, text)[-1:] if "LD_" in text else ():
            self._facts = self._facts._replace(library_path=tuple(filter(None, value.split(":"))))

    def _read_versions(self, text: str) -> None:
        in_lists = (pair for line in re.finditer(_LISTED, text) for pair in re.findall(_PAIR, line[0]))
        for name, version in (*in_lists, *re.findall(_SHOWN, text)):
            self._listed.setdefault(names.normalise(name), set()).add(version)
        for name, version in re.findall(_SATISFIED, text):
            self._installed.setdefault(names.normalise(name), version)
        for line in re.findall(_INSTALLED, text):
            pairs = filter(None, (re.fullmatch(_PAIR, word) for word in line.split()))
            self._installed.update((names.normalise(pair[1]), pair[2]) for pair in pairs)


def _machine_in(text: str) -> Machine | None:
    smi = parsers.smi(text)
    found = [device.name or "" for device in smi.devices] or re.findall(_DEVICE_INFO, text)
    free = [int(total) - int(used) for used, total in re.findall(_MEMORY, text)] if smi.driver else []
    cards = [
        Gpu(name, gpus.capability_of(name), memory_free_mib=free[position] if position < len(free) else None)
        for position, name in enumerate(found[:_MAX_GPUS])
    ]
    driver = Driver(smi.driver, smi.cuda) if smi.driver and smi.cuda else None
    return Machine(driver=driver, gpus=tuple(cards)) if driver or cards else None
