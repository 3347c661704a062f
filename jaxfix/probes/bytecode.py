"""Compile the Python files that a JSON file lists. As with pip, a file that cannot be compiled is passed over.

The second argument is the folder of --root, or empty. The bytecode names each file as if that were the real root.
"""

from __future__ import annotations

import compileall
import json
import os
import sys
import warnings


def main() -> None:
    warnings.simplefilter("ignore")
    root = sys.argv[2]
    with open(sys.argv[1], encoding="ascii") as listing:
        for path in json.load(listing):
            folder = os.path.dirname(path)
            if root and path.startswith(root + os.sep):
                folder = folder[len(root) :]
            compileall.compile_file(path, ddir=folder, force=True, quiet=2)


if __name__ == "__main__":
    main()
