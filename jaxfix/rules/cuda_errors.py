"""What CUDA's error codes mean. A code from the live driver and the same code in a log are both looked up here."""

from __future__ import annotations

from typing import NamedTuple

from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause, explanations

STUB_LIBRARY = 34
INSUFFICIENT_DRIVER = 35
NO_DEVICE = 100
COMPAT_NOT_SUPPORTED = 804


class CudaError(NamedTuple):
    """One error code of the driver or the runtime."""

    meaning: str
    cause: Cause
    remedy: str


def error_of(code: int | None) -> CudaError | None:
    row = diagnoses.document()["cuda-error"].get(str(code)) if code else None
    if row is None:
        return None
    cause = Cause(row["cause"])
    return CudaError(row["meaning"], cause, (diagnoses.advice_in(row) or explanations()[cause].advice).remedy())
