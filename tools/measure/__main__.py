"""Build the two tables of `jaxfix/libraries`: `python -m tools.measure [names] [libraries]`. Resumable."""

from __future__ import annotations

import argparse
import os
import pathlib

from jaxfix.libraries import jax_names, measured
from tools.measure import library_table, names_table


def main() -> None:
    parser = argparse.ArgumentParser(prog="measure", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="names|libraries", default=["names", "libraries"])
    parser.add_argument(
        "--work", type=pathlib.Path, default=pathlib.Path(".audit/measure"), help="where results are kept"
    )
    arguments = parser.parse_args()
    if not {"names", "libraries"}.issuperset(arguments.parts):
        parser.error("the parts are names and libraries")
    if "names" in arguments.parts:
        releases, modules = names_table.build(arguments.work)
        pathlib.Path(jax_names.PATH).write_bytes(jax_names.dump(releases, modules))
        print(f"{len(modules)} modules of {len(releases)} jax releases")
    if "libraries" in arguments.parts:
        table = library_table.measure(arguments.work, workers=min((os.cpu_count() or 1) + 1, 8))
        pathlib.Path(measured.PATH).write_text(measured.dump(table), encoding="utf-8")


if __name__ == "__main__":
    main()
