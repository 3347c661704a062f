"""Add new releases to the two tables of `jaxfix/libraries`: `python -m tools.measure [--anew] [names] [libraries]`."""

from __future__ import annotations

import argparse
import os
import pathlib
import sys
from typing import Sequence

from jaxfix.libraries import jax_names, measured
from tools.audit.common import scratch, work_folder
from tools.measure import library_table, names_table
from tools.measure.trials import Bench


def _names(work: pathlib.Path, anew: bool) -> None:
    path = pathlib.Path(jax_names.PATH)
    releases, modules = names_table.build(work, None if anew else path.read_bytes())
    if anew or releases != jax_names.load(path.read_bytes()).releases:
        path.write_bytes(jax_names.dump(releases, modules))
        print(f"{path.name} has {len(modules)} modules of {len(releases)} jax releases.")
    else:
        print(f"{path.name} is up to date.")


def _libraries(work: pathlib.Path, anew: bool) -> None:
    path = pathlib.Path(measured.PATH)
    old = measured.load(path.read_text(encoding="utf-8"))
    start = measured.Table([], {}) if anew else old
    new = library_table.measure(Bench(work), start, workers=min((os.cpu_count() or 1) + 1, 8))
    path.write_text(measured.dump(new), encoding="utf-8")
    print("\n".join(library_table.changes(old, new)) or f"{path.name} is up to date.")


_PARTS = {"names": _names, "libraries": _libraries}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="measure", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="names|libraries", default=list(_PARTS))
    parser.add_argument("--anew", action="store_true", help="measure every release again; resumable")
    options = parser.parse_args(arguments)
    if not set(_PARTS).issuperset(options.parts):
        parser.error("the parts are names and libraries")
    for part in options.parts:
        if options.anew:
            _PARTS[part](work_folder() / "measure", anew=True)
        else:
            # Stored resolutions would hide the very releases that this run is to find.
            with scratch(work_folder()) as work:
                _PARTS[part](work, anew=False)


if __name__ == "__main__":
    main(sys.argv[1:])
