"""What the user, the other packages and the list of bad releases have against a stack of any kind."""

from __future__ import annotations

from typing import Iterator

from jaxfix.compat.demands import Demands
from jaxfix.model import names
from jaxfix.model.needs import Objection, Origin
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.stack import Stack, packages_of
from jaxfix.rules import releases
from jaxfix.rules.causes import Cause


def package_objections(stack: Stack, demands: Demands) -> Iterator[Objection]:
    yield from _broken_needs(stack, demands)
    yield from _known_flaw(stack)


def _broken_needs(stack: Stack, demands: Demands) -> Iterator[Objection]:
    versions = {package.name: package.version for package in packages_of(stack)}
    for need in demands.on_jax:
        if need.name in versions:
            broken = not names.admits(need.spec, versions[need.name])
        else:  # a plugin is wanted, and this stack has the same code in a tagged jaxlib
            broken = names.plugin_backend(need.name) == stack.backend
        if broken and need.origin is Origin.NEIGHBOUR:
            yield Objection(need.cause, remark(Topic.NEED_BROKEN, need=need), blames=need.by)
        elif broken and need.installs:
            yield Objection(need.cause, remark(Topic.NEED_BROKEN, need=need), waivable=False)


def _known_flaw(stack: Stack) -> Iterator[Objection]:
    flaw = releases.KNOWN_BAD.get(stack.jax.version)
    if flaw and (stack.build or not flaw.cuda_only):
        yield Objection(Cause.VERSION_SKEW, remark(Topic.KNOWN_BAD, flaw=flaw.what), hard=False, basis=flaw.basis)
