"""What differs between the CPU, CUDA, ROCm and TPUs. Each has a package with one `planner.vendor.Vendor` in it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Iterator

from jaxfix.backends.cpu import Cpu
from jaxfix.backends.cuda import Cuda
from jaxfix.backends.rocm import Rocm
from jaxfix.backends.tpu import Tpu
from jaxfix.planner.vendor import Vendor

if TYPE_CHECKING:
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification

VENDORS: tuple[Vendor, ...] = (Cuda(), Rocm(), Tpu(), Cpu())  # where the signs are equal, the first wins


def prove(installation: Installation, require_gpu: bool = False) -> Verification:
    installed = installation.backend.accelerator
    return next(vendor for vendor in VENDORS if vendor.accelerator is installed).prove(installation, require_gpu)


def look(installation: Installation) -> Iterator[Finding]:
    for vendor in VENDORS:
        yield from vendor.look(installation)


def import_the_examiners() -> None:
    """`prove` and `look` import these on first use, which is too late while an install may be replacing jaxfix."""
    for vendor in VENDORS:
        for module in ("smoke", "looks"):
            importlib.import_module(f"{__name__}.{vendor.accelerator}.{module}")
