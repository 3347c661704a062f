"""Check the compatibility rules against real wheels: `python -m tools.audit [PART...]`.

Results are kept in .audit (or JAXFIX_AUDIT_DIR), so a second run goes on where the first stopped.
"""

from __future__ import annotations

import collections
import os
import pathlib
import sys
from typing import Any, Callable, Iterable

from tools.audit import compare, compilers, libraries, local, old_releases, stacks


def _installs(results: dict[str, dict[str, Any]]) -> list[str]:
    print(dict(collections.Counter(result.get("level", "refused") for result in results.values())))
    return [f"{key}: {problem}" for key, result in results.items() for problem in result.get("problems", ())]


def _libraries(work: pathlib.Path) -> list[str]:
    measured = libraries.measure(work)
    return [*compare.links(measured), *compare.gpu_ranges(measured)]


PARTS: dict[str, Callable[[pathlib.Path], Iterable[str]]] = {
    "stacks": lambda work: _installs(stacks.measure(work)),
    "local": lambda work: _installs(local.measure(work)),
    "libraries": _libraries,
    "compilers": lambda work: compare.compilers(compilers.measure(work)),
    "old": lambda work: compare.ceilings(old_releases.measure(work)),
}


def main(chosen: list[str]) -> int:
    if not set(chosen) <= set(PARTS):
        print(f"The parts are: {', '.join(PARTS)}.")
        return 2
    work = pathlib.Path(os.environ.get("JAXFIX_AUDIT_DIR", ".audit")).resolve()
    problems = []
    for name in chosen or PARTS:
        found = list(PARTS[name](work))
        print(f"{name}: {len(found)} contradictions", *found, sep="\n  ", flush=True)
        problems += found
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
