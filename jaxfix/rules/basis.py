"""How well a rule is known."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.base.enums import StrEnum


class Standing(StrEnum):
    """The kind of evidence behind a rule."""

    MEASURED = "measured"  # seen in real wheels; `nox -s audit` repeats it
    DOCUMENTED = "documented"  # stated in JAX's or NVIDIA's docs or source
    REPORTED = "reported"  # from users' reports, or inferred


MEASURED, DOCUMENTED, REPORTED = Standing.MEASURED, Standing.DOCUMENTED, Standing.REPORTED


class Basis(NamedTuple):
    """Where a rule comes from."""

    kind: Standing
    source: str
