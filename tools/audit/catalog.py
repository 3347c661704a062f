"""Which releases of jax can be installed, going by the wheels that exist. The planner is never asked."""

from __future__ import annotations

import functools
from typing import NamedTuple

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from jaxfix.rules import cuda
from tools.audit.internals import Published, published

CUDA_MAJORS = range(11, cuda.NEWEST_MAJOR + 2)  # One more than the rules know, so that a new plugin is noticed.
_PYTHON_MINORS = (12, 11, 13, 14, 10, 9, 8)  # In order of preference.
# Releases that name no jaxlib and whose own is gone from the index, with an older jaxlib that they accept.
_BORROWED_JAXLIBS = {"0.4.14": "0.4.13"}


class JaxRelease(NamedTuple):
    """A release of jax whose jaxlib is on the index."""

    jax: str
    jaxlib: str
    python_minors: tuple[int, ...]  # The Pythons that have a wheel of that jaxlib for this platform.
    cuda_majors: tuple[int, ...]  # The majors that have a plugin for that jaxlib.


def plugin_name(major: int) -> str:
    return f"jax-cuda{major}-plugin"


def _jaxlib_for(jax: Published, jaxlibs: dict[str, Published]) -> Published | None:
    own = _BORROWED_JAXLIBS.get(jax.version, jax.version)
    if own in jaxlibs:
        return jaxlibs[own]
    for requirement in map(Requirement, jax.requires):
        if requirement.name == "jaxlib" and not requirement.marker:
            accepted = list(requirement.specifier.filter(jaxlibs))
            if accepted:
                return jaxlibs[accepted[-1]]
    return None


@functools.lru_cache(maxsize=None)
def _supported_tags(minor: int) -> frozenset[tags.Tag]:
    return frozenset(tags.cpython_tags((3, minor), abis=[f"cp3{minor}"]))


def _python_minors(jaxlib: Published) -> tuple[int, ...]:
    offered: set[tags.Tag] = set()
    for filename in jaxlib.filenames:
        offered |= parse_wheel_filename(filename)[3]
    return tuple(minor for minor in _PYTHON_MINORS if offered & _supported_tags(minor))


@functools.lru_cache(maxsize=None)
def jax_releases() -> tuple[JaxRelease, ...]:
    """Every such release, oldest first."""
    jaxlibs = {release.version: release for release in published("jaxlib")}
    plugins = {major: {release.version for release in published(plugin_name(major))} for major in CUDA_MAJORS}
    found = []
    for jax in published("jax"):
        jaxlib = _jaxlib_for(jax, jaxlibs)
        if jaxlib:
            majors = tuple(major for major in CUDA_MAJORS if jaxlib.version in plugins[major])
            found.append(JaxRelease(jax.version, jaxlib.version, _python_minors(jaxlib), majors))
    return tuple(found)
