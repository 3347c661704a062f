"""Tell from an installed package's binaries whether it was compiled for NumPy 1, and so cannot work with NumPy 2.

Code that uses NumPy's C interface fetches `_ARRAY_API` from a module whose name it holds. NumPy 2 renamed `numpy.core`
to `numpy._core`, and what was built for it, directly or through pybind11 or rust-numpy, holds the new name.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import re

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist

_BINARY = re.compile(r"\.(so|pyd|dylib|dll)$")
_OLD_MODULES = (b"numpy.core._multiarray_umath", b"numpy.core.multiarray")
_MAX_BYTES = 100 * 10**6  # larger ones hold kernels, and no bindings


def is_built_for_numpy_1(dist: Dist) -> bool:
    """One wheel is built against one NumPy, so the first binary that uses it tells.

    A package that does not require NumPy counts only if it uses NumPy's own header, as torch does. The bindings of
    others, such as tokenizers, wake only for an array.
    """
    is_required = any(names.required_name(line) == "numpy" and "extra" not in line for line in dist.requires)
    mark = b"_ARRAY_API" if is_required else b"_ARRAY_API not found"
    files = dists.recorded(dist)
    binaries = sorted((size or 0, path) for path, size in files.items() if _BINARY.search(path))
    for path in (os.path.join(dist.site, path) for size, path in binaries if size < _MAX_BYTES):
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:  # noqa: SIM117 (Python 3.8)
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if data.find(mark) < 0:
                    continue
                if data.find(b"numpy._core") >= 0:
                    return False
                if any(data.find(name) >= 0 for name in _OLD_MODULES):
                    return True
    return False
