"""Which libtpu goes with a jax."""

from __future__ import annotations

from jaxfix.base.text import numbers, public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.compat.demands import need_from
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.model.stack import Package
from jaxfix.rules import tpu
from jaxfix.rules.causes import Cause


def libtpu_for(jax: Package) -> Need | None:
    """By its metadata, or else by the table, since an index that was stored earlier lacks these lines."""
    lines = [line for line in jax.requires if names.is_libtpu(names.required_name(line)) and "://" not in line]
    lines.sort(key=names.required_name)  # where it names both, the nightly is an empty one
    line = next(iter(lines), tpu.requirement_of(public(jax.version)))
    wanted = line and names.requirement(line)
    if not wanted:
        return None
    return need_from(wanted, Origin.DECLARED, str(jax))._replace(cause=Cause.VERSION_SKEW)


def is_later(version: str, need: Need) -> bool:
    """Whether a libtpu is past those that a jax asks for. People run such pairs on purpose; an earlier one fails."""
    if names.admits(need.spec, version) or version.endswith(tpu.EMPTY_NIGHTLY):
        return False
    if need.name == tpu.NIGHTLY:
        return names.version(version) > names.version(need.spec.lstrip("="))
    return numbers(version) > names.floor(need.spec)


def own_libtpu(jax: Release, target: Target, finder: ReleaseFinder) -> Need | None:
    """One that overrides what this jax asks for: a later one that the user names, or has installed beside it."""
    asked = libtpu_for(jax)
    name = asked.name if asked else tpu.LIBTPU
    specs = frozenset(need.spec for need in finder.demands.on(name) if need.origin is Origin.USER and need.spec)
    installed = finder.staying(name)
    if specs:
        versions = [release.version for release in finder.admitted(name, specs)]
    elif installed and target.optional and finder.stays(jax):
        versions, specs = [installed.version], frozenset([f"=={installed.version}"])
    else:
        return None
    if versions and (asked is None or all(is_later(version, asked) for version in versions)):
        return Need(name, ",".join(sorted(specs)), Origin.DECLARED, str(jax))
    return None
