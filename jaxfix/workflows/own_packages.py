"""Let jaxfix go on running while an install replaces it, or a package that it imports.

Much is imported on first use, which may be during the smoke test or after it. By then the files belong to another
version, so this process is pointed at copies of the old ones.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from typing import AbstractSet, Iterator, Mapping

from jaxfix.compat import dependents
from jaxfix.environment import dists
from jaxfix.model.environment import Dist, Environment
from jaxfix.system.scratch import Scratch
from jaxfix.workflows.rescue import OWN_DEPENDENCIES


@contextlib.contextmanager
def kept_at_hand(changing: AbstractSet[str], environment: Environment, scratch: Scratch) -> Iterator[None]:
    leaving = _own_among(changing, environment)
    if not leaving:
        yield
        return
    folder = os.path.realpath(scratch.new_folder())
    copies = {original: copy for dist in leaving for original, copy in _copy(dist, folder)}
    sys.path.insert(0, folder)
    _repoint_modules(copies)
    try:
        yield
    finally:  # the copies are about to go, and a program that called jaxfix lives on
        sys.path.remove(folder)
        _repoint_modules({copy: original for original, copy in copies.items()})


def _own_among(changing: AbstractSet[str], environment: Environment) -> list[Dist]:
    own_path = set(map(os.path.realpath, sys.path))
    installed = (environment.dists[name] for name in changing if name in environment.dists)
    shared = [dist for dist in installed if os.path.realpath(dist.site) in own_path]
    if not shared:
        return []
    roots = ["jaxfix", *OWN_DEPENDENCIES]
    own = {*roots, *dependents.in_use_by(roots, environment.dists, environment.platform.markers())}
    return [dist for dist in shared if dist.name in own and dist.name != "pip"]  # pip is only ever a child process


def _copy(dist: Dist, folder: str) -> Iterator[tuple[str, str]]:
    for name in dists.recorded(dist):
        original, copy = os.path.join(dist.site, name), os.path.normpath(os.path.join(folder, name))
        if copy.startswith(folder + os.sep) and os.path.isfile(original):  # scripts lie elsewhere
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copy2(original, copy)
            yield _whole(original), copy


def _repoint_modules(moves: Mapping[str, str]) -> None:
    """A module finds its submodules by __path__, and its data by __file__ or by a constant that was made from that."""
    for module in list(sys.modules.values()):
        attributes = getattr(module, "__dict__", {})
        if _whole(attributes.get("__file__") or "") not in moves:
            continue
        for name, value in list(attributes.items()):
            if isinstance(value, str) and os.path.isabs(value):
                attributes[name] = moves.get(_whole(value), value)
        if "__path__" in attributes:
            attributes["__path__"] = [os.path.dirname(attributes["__file__"])]


def _whole(path: str) -> str:
    """The file itself may be a link into uv's cache, and is not followed."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)
