"""What differs between the CPU, CUDA, ROCm and TPUs. Each has a package with one `vendor.Vendor` in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Iterator

from jaxfix.backends.cpu import Cpu
from jaxfix.backends.cuda import Cuda
from jaxfix.backends.rocm import Rocm
from jaxfix.backends.tpu import Tpu
from jaxfix.backends.vendor import Vendor
from jaxfix.model.backend import Accelerator

if TYPE_CHECKING:
    from jaxfix.model.findings import Finding
    from jaxfix.model.installation import Installation
    from jaxfix.model.verification import Verification

VENDORS: tuple[Vendor, ...] = (Cuda(), Rocm(), Tpu(), Cpu())  # where the signs are equal, the first wins


def vendor_of(accelerator: Accelerator) -> Vendor:
    return next(vendor for vendor in VENDORS if vendor.accelerator is accelerator)


def prove(installation: Installation, require_gpu: bool = False) -> Verification:
    return vendor_of(installation.backend.accelerator).prove(installation, require_gpu)


def look(installation: Installation) -> Iterator[Finding]:
    for vendor in VENDORS:
        yield from vendor.look(installation)
