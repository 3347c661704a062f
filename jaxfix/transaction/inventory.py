"""Work out, before an install, which files it may change and what is there now."""

from __future__ import annotations

import os
import stat
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from jaxfix.environment import dists
from jaxfix.model.environment import Dist, Layout
from jaxfix.system.files import list_folder
from jaxfix.transaction import tree
from jaxfix.transaction.journal import Journal

_LARGEST_SCRIPT = 4096


class Footprint(NamedTuple):
    """What an install is known to touch."""

    versions: Mapping[str, str]  # each distribution that changes, with the version to come or else ""
    leaving: Sequence[Dist]  # the installed ones among those
    arriving: Sequence[str]  # the paths that the wheels will write
    builds: bool = False  # pip will also build something, whose files cannot be listed beforehand


def take(layout: Layout, footprint: Footprint) -> Journal:
    roots = [*layout.sites, layout.scripts]
    arriving = _in_either_site(footprint.arriving, layout)
    files = arriving | _files_of(footprint.leaving)
    files |= _bytecode_beside(files)

    touched: set[str] = set()
    outside: set[str] = set()  # data files and headers, with every folder above them
    for path in files:
        entries = list(_entries_holding(path, roots))
        touched.update(entries)
        if not entries:
            outside.update(_upwards(path))
    before = tree.watched(roots, touched) | set(filter(os.path.lexists, outside))
    files |= _at_risk_unlisted(layout, footprint)

    saved = []
    folders = {}
    for path in filter(os.path.lexists, before | files):
        mode = os.lstat(path).st_mode
        if not stat.S_ISDIR(mode):
            if path in files:
                saved.append(path)
        elif path in outside or touched.intersection(_entries_holding(path, roots)):
            folders[path] = stat.S_IMODE(mode)

    return Journal(
        versions=dict(footprint.versions),
        roots=roots,
        touched=sorted(touched),
        before=sorted(before),
        folders=folders,
        creates=sorted(path for path in {*outside, *arriving, *roots} if not os.path.lexists(path)),
        saved=sorted(saved),
    )


def _in_either_site(paths: Iterable[str], layout: Layout) -> set[str]:
    """Where purelib and platlib differ, which of the two a wheel goes to is the installer's choice."""
    found = set(paths)
    if layout.purelib != layout.platlib:
        found |= {layout.purelib + path[len(layout.platlib) :] for path in found if path.startswith(layout.platlib)}
    return found


def _files_of(leaving: Iterable[Dist]) -> set[str]:
    return {path for dist in leaving for path in (*dists.paths(dist), *tree.walk(dist.info))}


def _bytecode_beside(files: Iterable[str]) -> set[str]:
    """Installers write and remove __pycache__ whether or not a RECORD lists it."""
    caches = {os.path.join(os.path.dirname(path), "__pycache__") for path in files if path.endswith(".py")}
    return caches | {path for cache in caches for path in tree.walk(cache)}


def _at_risk_unlisted(layout: Layout, footprint: Footprint) -> set[str]:
    """Files that no RECORD and no wheel names, and that the install may change all the same."""
    found: set[str] = set()
    if footprint.builds:  # its entry points may land on another package's script
        found.update(_scripts(layout))
    if footprint.builds or any(dist.info.endswith(".egg-info") for dist in footprint.leaving):
        for site in layout.sites:
            found.update(os.path.join(site, name) for name in list_folder(site) if tree.is_develop_file(name))
    return found


def _scripts(layout: Layout) -> Iterator[str]:
    """The small regular files in an environment's own bin. The system's holds too much that is not Python's."""
    if layout.scripts == "/usr/bin":
        return
    for name in list_folder(layout.scripts):
        path = os.path.join(layout.scripts, name)
        if os.path.isfile(path) and not os.path.islink(path) and os.path.getsize(path) < _LARGEST_SCRIPT:
            yield path


def _entries_holding(path: str, roots: Sequence[str]) -> Iterator[str]:
    """For each root that a path lies in, the root's own entry that leads to it."""
    for root in roots:
        if path.startswith(root + os.sep):
            yield os.path.join(root, path[len(root) + 1 :].partition(os.sep)[0])


def _upwards(path: str) -> Iterator[str]:
    while path != os.path.dirname(path):
        yield path
        path = os.path.dirname(path)
