"""Which distributions make up the stack, and how their requirements are read."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable, Mapping

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from jaxfix.base.text import Numbers, numbers
from jaxfix.model.backend import TPU_BACKEND, Accelerator, Backend
from jaxfix.rules import builds, cuda, rocm, tpu

NUMERIC = ("numpy", "scipy", "ml-dtypes")
_PLUGIN = re.compile(r"jax-(cuda|rocm)([1-9]\d*)-(?:plugin|pjrt)")
_PRERELEASE = re.compile(r"(?i)v?[\d.]+[-_]?(a|b|c|rc|pre|dev)")
_PLAIN_VERSION = re.compile(r"(?:(?:0|[1-9][0-9]{0,8})\.)*(?:0|[1-9][0-9]{0,8})")
_NAME = re.compile(r"\s*([A-Za-z0-9][A-Za-z0-9._-]*)")
_NAME_WITH_EXTRAS = re.compile(_NAME.pattern + r"\s*(?:\[[^\]]*\])?")


@lru_cache(maxsize=None)
def normalise(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@lru_cache(maxsize=None)
def plugin_backend(name: str) -> Backend | None:
    """What either half of a plugin is for."""
    match = _PLUGIN.fullmatch(name)
    if not match:
        return None
    if match[1] == Accelerator.ROCM:
        return Backend(Accelerator.ROCM, rocm.major_of_tag(match[2]))
    return Backend(Accelerator.CUDA, int(match[2]))


def backend_of(name: str, version: str = "") -> Backend | None:
    """What a package adds to JAX: a plugin or its pjrt, libtpu, or a jaxlib with GPU code inside."""
    if is_libtpu(name):
        return TPU_BACKEND
    if name != "jaxlib":
        return plugin_backend(name)
    if builds.tag_major(version):
        return Backend(Accelerator.CUDA, builds.tag_major(version))
    tag = "+rocm" in version and re.search(r"\+rocm([1-9]\d*)", version)
    if tag:
        return Backend(Accelerator.ROCM, rocm.major_of_tag(tag[1]))
    return None


def plugin_major(name: str) -> int | None:
    """The major of a CUDA plugin or its pjrt."""
    backend = plugin_backend(name)
    if backend is None or backend.accelerator is not Accelerator.CUDA:
        return None
    return backend.major


def plugin_names(major: int) -> tuple[str, str]:
    """Those for CUDA."""
    return halves_of(f"jax-cuda{major}-plugin")


def halves_of(name: str) -> tuple[str, str]:
    """A plugin and its pjrt, given either."""
    stem = name.rpartition("-")[0]
    return f"{stem}-plugin", f"{stem}-pjrt"


def is_jax(name: str) -> bool:
    """jax, jaxlib, a plugin or its pjrt."""
    return name in ("jax", "jaxlib") or plugin_backend(name) is not None


def is_libtpu(name: str) -> bool:
    return name in (tpu.LIBTPU, tpu.NIGHTLY)


def is_nvidia(name: str) -> bool:
    """Any of NVIDIA's wheels, whether JAX uses it or not."""
    return name.startswith("nvidia-")


def has_cuda_tag(version: str) -> bool:
    """Whether a jaxlib is one of the `+cudaNN.cudnnMM` builds."""
    return "+cuda" in version


def is_foreign_plugin(name: str) -> bool:
    """One for an accelerator that jaxfix has no rules for, and installs as it would any other package."""
    return name in ("jax-metal", "jax-oneapi-plugin")


def is_unknown_plugin(name: str) -> bool:
    """One that is named as JAX names its plugins, for an accelerator that jaxfix has never heard of."""
    is_a_half = name.startswith("jax-") and name.endswith(("-plugin", "-pjrt"))
    return is_a_half and plugin_backend(name) is None and not is_foreign_plugin(halves_of(name)[0])


@lru_cache(maxsize=None)
def in_stack(name: str) -> bool:
    return is_jax(name) or is_libtpu(name) or name in NUMERIC or cuda.library_of(name) is not None


@lru_cache(maxsize=None)
def required_name(line: str) -> str:
    """The name in a requirement, found without the cost of parsing it."""
    match = _NAME.match(line)
    if not match:
        return ""
    return normalise(match[1])


@lru_cache(maxsize=None)
def requirement(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except (ValueError, SyntaxError, RecursionError):  # old versions of packaging let the last two through
        return None


def dependency(line: str) -> Requirement | None:
    """A line of a package's metadata. Old ones have invalid bounds such as >=5.1.*, which still count."""
    wanted, project = requirement(line), _NAME_WITH_EXTRAS.match(line)
    if wanted or not project:
        return wanted
    bounds, _, marker = line[project.end() :].partition(";")
    mended = re.sub(r"([<>~]=?\s*[\d.]+)\.\*", r"\1", bounds)
    kept = project[0] + ",".join(filter(_specifier, re.findall(r"[<>=!~]+\s*[\w.!+*]+", mended)))
    return requirement(f"{kept}; {marker}") or requirement(kept)


@lru_cache(maxsize=None)
def version(text: str) -> Version:
    """A version that sorts; one that breaks PEP 440 sorts first."""
    try:
        return Version(text)
    except InvalidVersion:
        return Version("0.dev0")


@lru_cache(maxsize=None)
def normal_version(text: str) -> str | None:
    """None for one that breaks PEP 440, which pip passes over."""
    if _PLAIN_VERSION.fullmatch(text):  # most are, and a large plan meets tens of thousands
        return text
    try:
        return str(Version(text))
    except InvalidVersion:
        return None


@lru_cache(maxsize=None)
def _specifier(text: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return SpecifierSet()


@lru_cache(maxsize=None)
def admits(specifier: str, candidate: str) -> bool:
    if not specifier:
        return True
    # Some projects have thousands of releases, and a comparison costs a tenth of what a specifier does.
    own = version(candidate)
    for operator, bound in _plain_bounds(specifier):
        if (operator == ">=" and own < bound) or (operator == "<" and own >= bound):
            return False
    return _specifier(specifier).contains(own, prereleases=True)


@lru_cache(maxsize=None)
def _plain_bounds(specifier: str) -> list[tuple[str, Version]]:
    return [(each.operator, version(each.version)) for each in _specifier(specifier) if each.operator in (">=", "<")]


@lru_cache(maxsize=None)
def names_a_prerelease(specifier: str, in_a_ceiling: bool = False) -> bool:
    """Whether it asks for one, as ==0.9.0rc1 and >=0.9.dev0 do."""
    idle = ("!=",) if in_a_ceiling else ("!=", "<", "<=")
    counting = (clause for clause in _specifier(specifier) if clause.operator not in idle)
    return any(_PRERELEASE.match(clause.version) for clause in counting)


def canonical(line: str) -> str:
    """A requirement in one spelling, without its URL and its marker."""
    wanted = requirement(line)
    if wanted is None:
        return line
    extras = ",".join(sorted(map(normalise, wanted.extras)))
    return f"{normalise(wanted.name)}[{extras}]{wanted.specifier}".replace("[]", "")


@lru_cache(maxsize=None)
def is_exact(specifier: str) -> bool:
    return any(clause.operator in ("==", "===") and "*" not in clause.version for clause in _specifier(specifier))


@lru_cache(maxsize=None)
def operators(specifier: str) -> frozenset[str]:
    return frozenset(clause.operator for clause in _specifier(specifier))


@lru_cache(maxsize=None)
def is_below(specifier: str, candidate: str) -> bool:
    """Whether it rules a version out for being too new."""
    for clause in _specifier(specifier):
        is_a_ceiling = clause.operator in ("<", "<=", "==", "===", "~=")
        if is_a_ceiling and not admits(str(clause), candidate) and numbers(clause.version) <= numbers(candidate):
            return True
    return False


def floor(specifier: str) -> Numbers:
    """The oldest version that a specifier names as acceptable, or () if it names none."""
    clauses = _specifier(specifier)
    return max((numbers(clause.version) for clause in clauses if clause.operator in (">=", "~=", "==")), default=())


def applies(wanted: Requirement, markers: Mapping[str, str], extras: Iterable[str] = ()) -> bool:
    if wanted.marker is None:
        return True
    try:
        return any(wanted.marker.evaluate({**markers, "extra": extra}) for extra in ("", *extras))
    except (ValueError, KeyError):
        return False


def active(lines: Iterable[str], markers: Mapping[str, str], extras: Iterable[str] = ()) -> list[Requirement]:
    """The requirements that hold on a platform, with these extras."""
    extras = tuple(extras)
    parsed = (dependency(line) for line in lines if extras or not re.search(r";.*\bextra *==", line))
    return [wanted for wanted in parsed if wanted and applies(wanted, markers, extras)]


def only_with(lines: Iterable[str], markers: Mapping[str, str], extra: str) -> list[Requirement]:
    """The requirements that an extra adds. Old versions of packaging tell its two spellings apart."""
    return [
        wanted for wanted in active(lines, markers, [extra, extra.replace("-", "_")]) if not applies(wanted, markers)
    ]
