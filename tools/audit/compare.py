"""Hold the rules against the measurements of `libraries`, `compilers` and `old_releases`."""

from __future__ import annotations

from typing import Any, Iterator

from jaxfix.base.text import numbers
from jaxfix.model import names
from jaxfix.rules import builds, cuda, gpus, libraries, releases


def links(measured: dict[str, Any]) -> Iterator[str]:
    for package, versions in measured["floors"].items():
        for version, linked in versions.items():
            for other, found in linked.items():
                rules = [
                    link.requirement.partition(">=")[2]
                    for link in libraries.LINKS
                    if (link.package, names.required_name(link.requirement)) == (package, other)
                    and names.admits(link.versions, version)
                ]
                first = next(iter(measured["floors"][other]))
                ruled = max(map(numbers, [first, *rules]))[:2]
                if found["oldest"] and numbers(found["oldest"])[:2] != ruled:
                    yield f"{package} {version} needs {other} {found['oldest']}; the rules say {ruled}"


def gpu_ranges(measured: dict[str, Any]) -> Iterator[str]:
    """No version of cuDNN or NCCL that the rules allow for a GPU may lack code for it."""
    for package, versions in measured["targets"].items():
        library, major = cuda.library_of(package), cuda.wheel_major(package) or 0
        for row in gpus.GENERATIONS if library in ("cudnn", "nccl") else ():
            usable = numbers(row.first_ptxas)[0] <= major <= (row.last_major or 99) and row.basis.kind != "reported"
            specs = [
                span.versions
                for span in libraries.GPU_RANGES
                if span.library == library and major in span.majors
                and numbers(span.oldest) <= numbers(row.capability) < numbers(span.before)
            ]  # fmt: skip
            floor = libraries.floors(f"{major}.0")["nccl"] if library == "nccl" else "8.6"
            for version, code in versions.items() if usable and row.capability not in gpus.ARM_ONLY else ():
                sass, ptx = ({divmod(target, 10) for target in code[kind]} for kind in ("sass", "ptx"))
                allowed = all(names.admits(spec, version) for spec in (*specs, f">={floor}"))
                if allowed and sass and not gpus.has_code_for(row.capability, sass, ptx):
                    yield f"{package} {version} is allowed for {row.capability}, and has no code for it"


def compilers(measured: dict[str, Any]) -> Iterator[str]:
    for version, cases in measured.items():
        at, default = numbers(version), cases["default"]
        works = not default["error"] or "memory addressable" in default["error"]
        if works != (at >= builds.FIRST_WITH_COMPILE):
            yield f"jax {version}: compiling for an absent GPU {'works' if works else 'fails'}"
        expected = ["wheel"] if at >= builds.FIRST_PREFERRING_WHEEL_PTXAS else ["path"]
        if works and default["ptxas"] != ([] if at >= builds.FIRST_WITHOUT_PTXAS else expected):
            yield f"jax {version} compiled with the ptxas of {default['ptxas']}"


def ceilings(measured: dict[str, Any]) -> Iterator[str]:
    for jaxlib, found in measured.items():
        for jax, result in found["jax"].items():
            versions = {"jax": jax, "jaxlib": jaxlib}
            ruled = {
                bound.requirement
                for bound in releases.CEILINGS
                if bound.package in versions and names.admits(bound.versions, versions[bound.package])
            }
            # conda-forge lacks the jaxlib of the oldest releases, and a failure on another one shows nothing.
            paired = names.admits(releases.accepted_jaxlibs(jax), jaxlib)
            if paired if result["caps"] is None else not ruled.issuperset(result["caps"]):
                yield f"jax {jax} on jaxlib {jaxlib} needs {result['caps']}; the rules say {sorted(ruled)}"
