"""Bring the bundled index up to date from the index that pip is configured to use, and show what changed.

python -m tools.snapshot [FOLDER]        with a folder, the files go there and the bundled ones stay as they are
"""

from __future__ import annotations

import datetime
import os
import sys
from functools import partial
from typing import Iterable, Iterator, Sequence

from jaxfix.index import grouping, metadata, store, text_format
from jaxfix.index.simple import Indexes
from jaxfix.index.web import Unreachable, Web
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.progress import Progress
from jaxfix.model.releases import Index, Release
from jaxfix.request.options import sources_of
from jaxfix.request.settings import configured
from jaxfix.rules import rocm
from jaxfix.system import process
from jaxfix.system.files import write_atomically


def changes(old: Index, new: Index) -> list[str]:
    lines = []
    for name in sorted(old.projects | new.projects):
        before, after = ({release.version: release for release in index.releases(name)} for index in (old, new))
        groups = {
            "added": [version for version in after if version not in before],
            "gone": [version for version in before if version not in after],
            "changed": [version for version in after if before.get(version, after[version]) != after[version]],
        }
        lines += [f"{name}: {label} {', '.join(versions)}" for label, versions in groups.items() if versions]
    return lines


def read(projects: Iterable[str], known: Index, indexes: Indexes, web: Web) -> list[Release]:
    """Requirements come from `known` where the files are the same."""

    def releases(name: str) -> list[Release]:
        links, skipped = indexes.links(name), []
        if not names.is_jax(name):
            links = grouping.without_old_prereleases(links, known.releases(name))
        found = grouping.described(links, known.releases(name), partial(metadata.read, web=web), skipped)
        for problem in skipped:
            print(f"unreadable: {problem}")
        if known.releases(name) and not found:
            sys.exit(f"Nothing was written, since the index lists no {name}.")
        return found

    return [release for found in process.in_parallel(releases, sorted(projects), width=6) for release in found]


def _leads(releases: Iterable[Release]) -> Iterator[str]:
    """Only JAX's own wheels lead out of the stack, and by one step, so the search cannot wander."""
    for release in releases:
        for name in map(names.required_name, release.requires):
            backend = names.backend_of(name)
            is_another_vendors = name == rocm.METAPACKAGE or (backend and backend.accelerator is not Accelerator.CUDA)
            if (names.is_jax(release.name) or names.in_stack(name)) and not is_another_vendors:
                yield name


def with_all_it_leads_to(old: Index, indexes: Indexes, web: Web) -> Index:
    """The projects of the old snapshot, and those that their new releases bring in."""
    found: list[Release] = []
    asked: set[str] = set()
    wanted = set(old.projects)
    while wanted:
        found += read(wanted, old, indexes, web)
        asked |= wanted
        wanted = set(_leads(found)) - asked
    return Index.of(found)


def _write(path: str, old: Index, new: Index) -> None:
    lines = changes(old, new)
    if lines or not os.path.exists(path):
        write_atomically(path, text_format.dump(new, {"date": datetime.date.today().isoformat()}))
    print("\n".join(lines) or f"{os.path.basename(path)} is up to date.")


def main(arguments: Sequence[str]) -> None:
    folder = arguments[0] if arguments else os.path.dirname(store.SNAPSHOT)
    if len(arguments) > 1 or not os.path.isdir(folder):
        sys.exit(__doc__)
    # Extra indexes are left out: they may hold private builds.
    sources = sources_of(configured(sys.prefix))._replace(timeout=120, extra_index_urls=())
    old, old_rocm = store.snapshot(), store.rocm_snapshot()
    try:
        with Web(sources, Progress()) as web:
            indexes = Indexes(sources, web)
            new = with_all_it_leads_to(old, indexes, web)
            new_rocm = Index.of(read(store.ROCM_PLUGINS, old_rocm, indexes, web))
    except Unreachable as error:
        sys.exit(f"Nothing was written, since the index could not be read whole: {error}")
    _write(os.path.join(folder, os.path.basename(store.SNAPSHOT)), old, new)
    _write(os.path.join(folder, os.path.basename(store.ROCM_SNAPSHOT)), old_rocm, new_rocm)


if __name__ == "__main__":
    main(sys.argv[1:])
