"""How well a rule is known."""

from __future__ import annotations

from typing import NamedTuple

MEASURED = "measured"  # seen in real wheels; `nox -s audit` repeats it
DOCUMENTED = "documented"  # stated in JAX's or NVIDIA's docs or source
REPORTED = "reported"  # from users' reports, or inferred


class Basis(NamedTuple):
    kind: str
    source: str
