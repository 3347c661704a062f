"""A request, once its options and files have been read."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxfix.model.errors import BadInput
from jaxfix.request.entries import Entry
from jaxfix.request.gpu_names import parse_gpu
from jaxfix.request.settings import Settings
from jaxfix.rules.causes import CAUSES


class Request(NamedTuple):
    entries: tuple[Entry, ...] = ()
    cpu: bool = False
    cuda: int | None = None
    driver: str | None = None
    gpus: tuple[str, ...] = ()  # compute capabilities
    libs: str | None = None  # "pip" or "local"; None is auto
    legacy: bool = True
    allow: frozenset[str] = frozenset()
    upgrade: bool = False
    eager: bool = False
    force: bool = False
    pre: bool = False

    @property
    def wanted(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.constraint]

    @property
    def declares_gpu(self) -> bool:
        return bool(self.cuda or self.driver or self.gpus)

    def _names(self) -> set[str]:
        return {entry.name for entry in self.wanted} or {"jax"}

    def upgrades(self, name: str) -> bool:
        """As with pip, -U moves only what was named. jax is named when nothing else is."""
        return self.forces(name) or (self.upgrade and (self.eager or name in self._names()))

    def forces(self, name: str) -> bool:
        """--force-reinstall takes in dependencies, which for jax is the whole stack."""
        return self.force and not self._names().isdisjoint((name, "jax", "jaxlib"))


def from_settings(settings: Settings, entries: tuple[Entry, ...] = ()) -> Request:
    libs = settings.choice("libs", "auto", "pip", "local")
    for name, pattern in (("timeout", r"\d*\.?\d+"), ("retries", r"\d+"), ("resume-retries", r"\d+")):
        if not re.fullmatch(pattern, settings.one(name) or "0"):
            raise BadInput(f"--{name} cannot be {settings.one(name)!r}.", "Give a number.")
    request = Request(
        entries,
        cpu="cpu" in settings,
        cuda=_cuda(settings.one("cuda")),
        driver=_driver(settings.one("driver")),
        gpus=tuple(parse_gpu(name) for value in settings.every("gpu") for name in value.split(",")),
        libs=None if libs == "auto" else libs,
        legacy=(settings.one("legacy-index") or "").lower() != "none",
        allow=frozenset(_cause(word) for value in settings.every("allow") for word in value.replace(",", " ").split()),
        upgrade="upgrade" in settings,
        eager=settings.choice("upgrade-strategy", "eager", "only-if-needed", "to-satisfy-only") == "eager",
        force="force-reinstall" in settings or "ignore-installed" in settings,
        pre="pre" in settings,
    )
    if request.cpu and request.declares_gpu:
        raise BadInput("--cpu contradicts --cuda, --driver and --gpu.", "Give one or the other.")
    return request


def _cuda(typed: str | None) -> int | None:
    if typed is None:
        return None
    match = re.fullmatch(r"(?:cuda|cu)? ?([12][0-9])(?:\.[0-9.]*)?", typed.strip().lower())
    if not match:
        raise BadInput(f"--cuda cannot be {typed!r}.", "Give a CUDA major: 11, 12 or 13.")
    return int(match[1])


def _driver(typed: str | None) -> str | None:
    if typed is None:
        return None
    match = re.fullmatch(r"r?([1-9][0-9]{2,3}(?:\.[0-9]{1,4}){0,2})", typed.strip().lower())
    if not match:
        raise BadInput(
            f"--driver cannot be {typed!r}.",
            "Give the driver's version, such as 550.54.14 or 550. A CUDA version goes with --cuda.",
        )
    return match[1]


def _cause(word: str) -> str:
    if word.lower() not in CAUSES:
        import difflib

        near = difflib.get_close_matches(word.lower(), CAUSES, n=1, cutoff=0.4)
        raise BadInput(
            f"--allow does not know the cause {word!r}.",
            f"Did you mean {near[0]}?" if near else "Use the cause that the refusal names, such as driver-too-old.",
        )
    return word.lower()
