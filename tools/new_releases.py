"""Audit the releases in the bundled index that have not passed yet. If nothing contradicts the rules, record them."""

from __future__ import annotations

import pathlib
import sys
import textwrap
from typing import Any, Iterable, Iterator, Mapping, Sequence

from jaxfix.compat import unaudited
from jaxfix.index import store
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.platforms import Platform
from jaxfix.rules import audited, builds
from jaxfix.wording.sentences import say
from tools.audit import catalog, compare, stacks, vendors
from tools.audit.__main__ import install_figures
from tools.audit.common import work_folder
from tools.audit.stacks import Combination

RECORD = pathlib.Path(audited.__file__)
_HEAD = '''"""The releases of jax that have passed the audit. The `upkeep` session writes this file."""

from __future__ import annotations

# By CUDA major, oldest first. None stands for the CPU build. A plugin may reach the index later than its jax.
PASSED: dict[int | None, str] = {
'''


def has_passed(combination: Combination) -> bool:
    return combination.release.jax in audited.PASSED.get(combination.major, "").split()


def record(combinations: Iterable[Combination]) -> str:
    """The text of the record with these added."""
    passed = {major: set(listed.split()) for major, listed in audited.PASSED.items()}
    for combination in combinations:
        passed.setdefault(combination.major, set()).add(combination.release.jax)
    text = _HEAD
    for major in sorted(passed, key=lambda major: major or 0):
        listed = " ".join(sorted(passed[major], key=names.version))
        lines = textwrap.fill(listed, 120, initial_indent=" " * 8, subsequent_indent=" " * 8)
        text += f'    {major}: """\n{lines}\n    """,\n'
    return text + "}\n"


def beyond_the_rules(pins: Mapping[str, str]) -> Iterator[str]:
    """What the planner heeds only in an unaudited release, and would forget once that is recorded."""
    markers = Platform((3, sys.version_info.minor, 0)).markers()
    packages = [store.snapshot().get(name, version) for name, version in pins.items() if names.is_jax(name)]
    for unknown in unaudited.unknowns(packages, pins, list(Accelerator), markers):
        yield f"there are no rules for {say(unknown)}"
    for package in packages:
        major = names.plugin_major(package.name)
        if major:
            declared = unaudited.plugin_build(package, major, markers)
            if declared != builds.build_for(package.version, major):
                yield f"{package} asks for CUDA {declared.min_cuda} and cuDNN {declared.cudnn}; the rules allow older"


def contradictions(results: Mapping[Combination, Mapping[str, Any]]) -> Iterator[str]:
    yield from compare.stacks(results)
    for combination, result in results.items():
        for problem in beyond_the_rules(result["install"].get("pins", {})):
            yield f"{combination}: {problem}"


def _labels(combinations: Sequence[Combination]) -> str:
    return ", ".join(dict.fromkeys(str(each).partition(" for ")[0] for each in combinations))


def main() -> int:
    work = work_folder()
    wanted = [each for each in stacks.combinations(catalog.jax_releases()) if not has_passed(each)]
    found = list(vendors.compare_new_rocm(work))
    if wanted:
        results = stacks.measure(work, wanted)
        print("\n".join(install_figures(results.values())))
        found += contradictions(results)
    for line in found:
        print(f"CONTRADICTION: {line}")
    if found:
        print("Nothing was recorded. See docs/development.md#keeping-up-with-releases.")
        return 1
    if wanted:
        RECORD.write_text(record(wanted), encoding="utf-8")
        print(f"Recorded as audited: {_labels(wanted)}.")
    else:
        print("Every release has been audited.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
