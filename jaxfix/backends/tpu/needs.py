"""What the `tpu` extra of a jax asks for."""

from __future__ import annotations

from jaxfix.base.text import public
from jaxfix.compat.demands import need_from
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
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


def of(jax: Package) -> list[Need]:
    """jax finds the hosts of a slice with requests."""
    return list(filter(None, [libtpu_for(jax), Need("requests", "", Origin.DECLARED, str(jax))]))
