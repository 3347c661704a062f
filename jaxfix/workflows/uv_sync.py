"""Let uv sync a project's environment inside a transaction."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Sequence

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Environment
from jaxfix.model.progress import Progress
from jaxfix.pip.uv_project import Uv
from jaxfix.transaction import repair
from jaxfix.transaction.change import Transaction
from jaxfix.transaction.inventory import Footprint


def footprint_of(uv: Uv, environment: Environment, remove: Sequence[str]) -> Footprint:
    """`remove` names packages that are in JAX's way. They go unless the lock has them."""
    stage, staged = uv.stage(environment)
    present = {name: dist for name, dist in environment.dists.items() if not dist.inherited}
    going = {name for name in remove if name in present}.difference(dist.name for dist in staged)
    going.update(dist.name for dist in staged if _differs(dist, present.get(dist.name)))
    twins = {name for name, dist in present.items() if going.intersection(dist.shares_files_with)}
    coming = [dist for dist in staged if dist.name in going | twins]
    versions = {**dict.fromkeys(going, ""), **{dist.name: dist.version for dist in coming}}
    prefix = os.path.realpath(environment.prefix)
    return Footprint(
        versions,
        leaving=[dist for site in environment.layout.sites for dist in dists.in_folder(site) if dist.name in versions],
        arriving=[os.path.join(prefix, os.path.relpath(path, stage)) for dist in coming for path in dists.paths(dist)],
        incidental=[os.path.join(prefix, ".lock")],
    )


def _differs(staged: Dist, installed: Dist | None) -> bool:
    """uv may build a folder again, whatever its version."""
    if installed is None or installed.damage or dists.is_from_a_place(staged) or dists.is_from_a_place(installed):
        return True
    return names.version(staged.version) != names.version(installed.version)


@contextlib.contextmanager
def synced(uv: Uv, footprint: Footprint, environment: Environment, progress: Progress) -> Iterator[Transaction]:
    """The sync is undone on leaving the block, unless the transaction was committed."""
    old_files = [path for dist in footprint.leaving for path in dists.paths(dist)]
    with Transaction(environment.layout, footprint, progress) as transaction:
        with transaction.writing_unlisted_files():
            uv.sync(environment)
        transaction.return_unreplaced_files()
        repair.remake_shared_files(environment.layout, old_files)
        yield transaction
