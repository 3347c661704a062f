"""The date by which a release must have come out."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.model import names


class Cutoff(NamedTuple):
    """The first day that is too late, as in 2025-01-01. An empty one rules nothing out."""

    day: str = ""
    for_nvidia: str = ""  # a later one for NVIDIA's wheels, where the GPU needs that
    moment: str = ""  # the same to the second, in UTC, for a file whose upload time is known

    def rules_out(self, name: str, date: str) -> bool:
        if self.for_nvidia and names.is_nvidia(name):
            return date >= self.for_nvidia
        return bool(self.day) and date >= self.day

    def rules_out_file(self, name: str, uploaded: str) -> bool:
        if self.moment and not names.is_nvidia(name):
            return uploaded[:19] >= self.moment[:19]
        return self.rules_out(name, uploaded[:10])
