"""`enum.StrEnum`, which Python has only from 3.11."""

from __future__ import annotations

import enum


class StrEnum(str, enum.Enum):
    """An enum whose members print, format and serialise as their values."""

    def __str__(self) -> str:
        return str.__str__(self)

    def __repr__(self) -> str:
        return str.__repr__(self)

    def __format__(self, specification: str) -> str:
        return str.__format__(self, specification)
