"""What an environment is for, as the user has declared it."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from jaxfix.model.machine import Machine
from jaxfix.rules.causes import Cause

FILE_NAME = ".jaxfix-target.json"  # in site-packages
TARGET_OPTIONS = ("cpu", "cuda", "gpu", "driver", "rocm", "tpu")
# An --allow for one of these is about the target, and so stays with it.
TARGET_WAIVERS = (Cause.DRIVER_TOO_OLD, Cause.GPU_TOO_OLD, Cause.GPU_TOO_NEW)


class Declaration(NamedTuple):
    """The options and the machine files that describe a target."""

    options: Mapping[str, list[str]] = {}  # as typed; a flag has the value "1"
    machines: tuple[Machine, ...] = ()
    extra: str | None = None  # as in jax[rocm], for a kind that would give way to the CPU build if nobody asked for it
    allow: frozenset[Cause] = frozenset()
    was_seen: bool = False  # nothing was declared, and the machine is the one on which the install ran
    is_earlier: bool = False  # it is not from this command

    def __bool__(self) -> bool:
        return bool(self.options or self.machines or self.extra)
