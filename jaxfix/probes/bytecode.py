"""Compile the Python files that a JSON file lists. As with pip, a file that cannot be compiled is passed over."""

from __future__ import annotations

import compileall
import json
import sys
import warnings


def main() -> None:
    warnings.simplefilter("ignore")
    with open(sys.argv[1], encoding="ascii") as listing:
        for path in json.load(listing):
            compileall.compile_file(path, force=True, quiet=2)


if __name__ == "__main__":
    main()
