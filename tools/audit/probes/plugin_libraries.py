"""Ask a CUDA plugin which libraries it was built with, and have it load them.

The arguments are the CUDA major and the libraries, as the plugin spells them: `12 cuda_runtime cudnn`.
"""

import contextlib
import importlib
import json
import os
import pathlib
import sys

major, *libraries = sys.argv[1:]
versions = importlib.import_module(f"jax_cuda{major}_plugin._versions")
built = {}
for library in libraries:
    if hasattr(versions, f"{library}_get_version"):
        built[library] = getattr(versions, f"{library}_build_version")()
        # Some libraries answer only where there is a driver, but asking loads them all the same.
        with contextlib.suppress(RuntimeError):
            getattr(versions, f"{library}_get_version")()
maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
loaded = sorted({os.path.basename(line) for line in maps if ".so" in line})
print(json.dumps({"error": None, "built": built, "loaded": loaded}))
