"""Run another probe with the packages of a destination, under a `python -S` that sees none of its own.

The first argument is JSON: "first", the folders to search before the standard library, and "sites", those to treat as
site-packages. The probe and its arguments follow.
"""

from __future__ import annotations

import json
import os
import runpy
import site
import sys


def main() -> None:
    folders, here = json.loads(sys.argv[1]), os.path.dirname(os.path.abspath(__file__))
    del sys.argv[:2]
    sys.path[:] = [*folders["first"], *(entry for entry in sys.path if os.path.abspath(entry) != here)]
    for folder in folders["sites"]:
        site.addsitedir(folder)
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()
