"""Which packages this process has imported, and whether they are still the installed ones."""

from __future__ import annotations

import contextlib
import glob
import importlib
import inspect
import logging
import os
import site
import sys
from typing import Any, Iterator, Mapping

from jaxfix.base.text import numbers
from jaxfix.environment import dists, kernel
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.system.files import read_or_empty
from jaxfix.system.urls import local_path

_imported: dict[str, str] = {}  # the version of each package, from when it was first seen to be loaded


def stale() -> dict[str, str]:
    """For each package that only a restart would renew, a few words on how it differs."""
    present = _present()
    now = _in_use(present)
    modules = {inspect.getattr_static(module, "__file__", None): module for module in list(sys.modules.values())}
    for dist in (dist for dist in present if dist.name not in _imported):
        files = _loaded_files_of(dist, modules)
        if files:
            is_shadowed = now[dist.name].partition(" ")[0] != dist.version
            _imported[dist.name] = _as_loaded(dist, files, modules) or (dist.version if is_shadowed else now[dist.name])
    differing = (name for name, version in _imported.items() if now.get(name) != version)
    return {name: f"{name} {_imported[name]} is loaded, and {now.get(name, 'none')} is installed" for name in differing}


def _loaded_files_of(dist: Dist, modules: Mapping[Any, object]) -> list[str]:
    origin = dists.origin(dist) or {}
    source = origin.get("dir_info", {}).get("editable") and local_path(origin["url"])
    if not source:
        return [path for path in dists.paths(dist) if path in modules]
    inside = (path for path in modules if isinstance(path, str) and path.startswith(os.path.join(source, "")))
    return [path for path in inside if "-packages" not in path]  # the project's folder may hold the environment


def installed() -> dict[str, str]:
    """What a new process would import."""
    return _in_use(_present())


def _in_use(present: list[Dist]) -> dict[str, str]:
    return kernel.versions_in_use({dist.name: dist for dist in reversed(present)})


def _present() -> list[Dist]:
    return [dist for folder in _folders() for dist in dists.in_folder(folder)]


def _folders() -> list[str]:
    return [*_new_user_site(), *map(os.path.abspath, filter(None, sys.path))]


def _new_user_site() -> list[str]:
    """One that was made after Python started is not on the path."""
    folder = site.ENABLE_USER_SITE and site.USER_SITE
    return [folder] if folder and folder not in sys.path and os.path.isdir(folder) else []


def _as_loaded(dist: Dist, files: list[str], modules: Mapping[Any, object]) -> str | None:
    """For a package that was replaced before anyone looked, the version that its top module still gives."""
    top = min(files, key=lambda path: (path.count(os.sep), not path.endswith("__init__.py")))
    version = inspect.getattr_static(modules[top], "__version__", None)
    if not isinstance(version, str) or numbers(version) == numbers(dist.version):
        return None
    now = logging.makeLogRecord({})  # it counts from about the start of the process
    has_arrived_since = os.path.getctime(dist.entry) > now.created - now.relativeCreated / 1000
    # Some packages give another version than their metadata does. Those of the stack never do.
    sources = (read_or_empty(path) for path in files if path.endswith(".py") and not names.in_stack(dist.name))
    is_its_own_word = any(f'"{version}"' in source.replace("'", '"') for source in sources)
    return version if has_arrived_since and not is_its_own_word else None


@contextlib.contextmanager
def following_a_change() -> Iterator[None]:
    """Note what is loaded before it, and afterwards make what it has added importable."""
    stale()
    before = _path_files()
    try:
        yield
    finally:
        sites = (position for position, folder in enumerate(sys.path) if folder.endswith("-packages"))
        first = next(sites, len(sys.path))
        sys.path[first:first] = _new_user_site()
        for path in sorted(_path_files() - before):  # as those of an editable
            site.addpackage(*os.path.split(path), None)
        importlib.invalidate_caches()


def _path_files() -> set[str]:
    sites = (folder for folder in _folders() if folder.endswith("-packages"))
    return {path for folder in sites for path in glob.glob(os.path.join(glob.escape(folder), "*.pth"))}
