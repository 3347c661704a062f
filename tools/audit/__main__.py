"""Check the compatibility rules against real wheels. docs/development.md#the-audit describes each part.

Measurements are kept in .audit (or JAXFIX_AUDIT_DIR), so a second run goes on where the first stopped.
"""

from __future__ import annotations

import argparse
import collections
import functools
import pathlib
import sys
from typing import Any, Callable, Collection, Mapping, NamedTuple, Sequence

from tools.audit import (
    catalog,
    compare,
    compilers,
    forbidden,
    libraries,
    local,
    messages,
    monolith,
    old_releases,
    stacks,
    vendors,
)
from tools.audit.common import work_folder
from tools.audit.experiments import State

PARTS = ("stacks", "local", "libraries", "forbidden", "compilers", "old", "monolith", "vendors", "messages")


class Report(NamedTuple):
    """What one part has to say. Only a contradiction fails the audit."""

    figures: Sequence[str]
    contradictions: Sequence[str]
    unproved: Sequence[str] = ()


def install_figures(results: Collection[Mapping[str, Any]]) -> list[str]:
    installed = [result for result in results if "verify" in result]
    cpu_builds = [result for result in installed if result["install"]["backend"] == "cpu"]
    passed = collections.Counter(result["verify"]["level"] for result in installed if result["verify"]["passed"])
    failed = len(installed) - sum(passed.values())
    return [
        f"{len(results)} tried: {len(installed)} installed and {len(results) - len(installed)} refused.",
        f"{len(cpu_builds)} of the installs are CPU builds, and {len(installed) - len(cpu_builds)} are CUDA builds.",
        f"All {len(installed)} were verified with the corrections of `jaxfix run`: {passed['compile']} passed at level"
        f" compile, {passed['load']} at load and {passed['cpu']} at cpu, and {failed} failed.",
    ]


def _stacks(work: pathlib.Path, chosen: Sequence[str]) -> Report:
    releases = catalog.jax_releases()
    every = list(stacks.combinations(releases))
    wanted = [combination for combination in every if not chosen or combination.release.jax in chosen]
    results = stacks.measure(work, wanted)
    tried = {combination.release for combination in wanted}
    figures = [f"{len(tried)} of {len(releases)} releases, in {len(wanted)} of {len(every)} combinations."]
    return Report(figures + install_figures(results.values()), [*compare.coverage(every), *compare.stacks(results)])


def _local(work: pathlib.Path) -> Report:
    results = local.measure(work)
    return Report(install_figures(results.values()), list(compare.local(results)))


def _libraries(work: pathlib.Path) -> Report:
    measured = libraries.measure(work)
    wheels = sum(len(versions) for versions in measured["targets"].values())
    sets = measured["loads"].values()
    failing = [result for result in sets if result["errors"]]
    figures = [f"{wheels} wheels were read. Of {len(sets)} sets, {len(sets) - len(failing)} load."]
    contradictions = [
        *compare.links(measured["floors"]),
        *compare.gpu_ranges(measured["targets"]),
        *compare.loads(measured["loads"]),
    ]
    return Report(figures, contradictions)


def _forbidden(work: pathlib.Path) -> Report:
    outcomes = forbidden.measure(work)
    figures = []
    for kind, of_kind in outcomes.items():
        states = collections.Counter(outcome.forbidden.evidence.state for outcome in of_kind)
        counts = f"{states[State.FAILS]} fail, {states[State.ONLY_PTX]} have only PTX and {states[State.WORKS]} work"
        figures.append(f"{kind}: of {len(of_kind)} forbidden sets, {counts}.")
    return Report(figures, list(compare.forbidden(outcomes)), list(compare.unproved(outcomes)))


def _compilers(work: pathlib.Path) -> Report:
    measured = compilers.measure(work)
    return Report([f"{len(measured)} releases were tried."], list(compare.compilers(measured)))


def _old(work: pathlib.Path) -> Report:
    measured = old_releases.measure(work)
    results = [result for found in measured.values() for result in found["jax"].values()]
    working = [result for result in results if result["passed_with"]]
    figures = [f"{len(results)} releases were tried on {len(measured)} jaxlibs, and {len(working)} can compute."]
    return Report(figures, list(compare.ceilings(measured)))


def _monolith(work: pathlib.Path) -> Report:
    result = monolith.measure(work)
    return Report(
        [f"jaxlib {monolith.VERSION} was tried in {len(result['cases'])} cases."], list(compare.monolith(result))
    )


def _vendors(work: pathlib.Path) -> Report:
    plugins, jaxes = vendors.measure_rocm(work), vendors.measure_tpu()
    figure = f"{len(plugins)} ROCm plugins were read with their pjrts, and the tpu extra of {len(jaxes)} jax releases."
    return Report([figure], [*vendors.compare_rocm(plugins), *vendors.compare_tpu(jaxes)])


def _messages(work: pathlib.Path) -> Report:
    found, named = messages.measure(work), messages.sources()
    own = sum(named[pattern].startswith(("jax", "pip")) for pattern in found)
    others, cited = len(found) - own, len(named) - len(found)
    figure = f"Of {len(named)} patterns, {own} are in jax or pip, {others} in others, and {cited} cite a report."
    return Report([figure], list(compare.messages(found)))


def _show(part: str, report: Report) -> None:
    print(f"{part}: {len(report.contradictions)} contradictions")
    for line in report.figures:
        print(f"  {line}")
    for line in report.unproved:
        print(f"  Unproved: {line}")
    for line in report.contradictions:
        print(f"  CONTRADICTION: {line}")
    sys.stdout.flush()


def _options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.audit", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; the default is all")
    parser.add_argument(
        "--jax", action="append", default=[], metavar="VERSION", help="in `stacks`, try only this release; repeatable"
    )
    options = parser.parse_args(arguments)
    for part in options.parts:
        if part not in PARTS:
            parser.error(f"{part} is not one of the parts, which are {', '.join(PARTS)}")
    known = [release.jax for release in catalog.jax_releases()]
    for jax in options.jax:
        if jax not in known:
            parser.error(f"jax {jax} is not one of the installable releases, which are {', '.join(known)}")
    return options


def main(arguments: Sequence[str]) -> int:
    options = _options(arguments)
    work = work_folder()
    parts: dict[str, Callable[[pathlib.Path], Report]] = {
        "stacks": functools.partial(_stacks, chosen=options.jax),
        "local": _local,
        "libraries": _libraries,
        "forbidden": _forbidden,
        "compilers": _compilers,
        "old": _old,
        "monolith": _monolith,
        "vendors": _vendors,
        "messages": _messages,
    }
    status = 0
    for part in options.parts or PARTS:
        report = parts[part](work)
        _show(part, report)
        if report.contradictions:
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
