"""Bring the bundled index up to date from the index that pip is configured to use, and show what changed."""

from __future__ import annotations

import datetime
import os
import sys

from jaxfix.base.text import numbers
from jaxfix.index import accelerators, store, text_format
from jaxfix.index.crawl import Crawled, crawl, crawl_only
from jaxfix.index.web import Web
from jaxfix.model import releases
from jaxfix.model.backend import Accelerator
from jaxfix.model.progress import Progress
from jaxfix.request.options import sources_of
from jaxfix.request.settings import configured
from jaxfix.rules import builds
from jaxfix.system.files import write_atomically


def changes(old: releases.Index, new: releases.Index) -> list[str]:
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


def _write(path: str, old: releases.Index, found: Crawled) -> None:
    if found.gaps:
        sys.exit(f"{path} was not written, since the index could not be read whole: {found.gaps[0]}")
    lines = changes(old, found.listing)
    if lines:
        write_atomically(path, text_format.dump(found.listing, {"date": datetime.date.today().isoformat()}))
    print("\n".join(lines) or f"{os.path.basename(path)} is up to date.")
    for problem in found.skipped:
        print(f"unreadable: {problem}")


def update_rocm(index_url: str, web: Web) -> None:
    old = accelerators.bundled(Accelerator.ROCM)
    _write(accelerators.ROCM_SNAPSHOT, old, crawl_only(accelerators.ROCM_PLUGINS, [index_url], old, web)[0])


def main() -> None:
    sources = sources_of(configured(sys.prefix))
    old = store.snapshot() if os.path.exists(store.SNAPSHOT) else releases.Index()
    index_url = store.main_index_url(sources)  # extra indexes are left out: they may hold private builds
    with Web(sources._replace(timeout=120), Progress()) as web:
        found = crawl([index_url], old, web)
        _write(store.SNAPSHOT, old, found)
        update_rocm(index_url, web)
    new = found.listing
    unaudited = [release.version for release in new.releases("jax") if numbers(release.version) > builds.LAST_AUDITED]
    if unaudited:
        print(f"Not audited yet: jax {', '.join(unaudited)}. See docs/architecture.md.")


if __name__ == "__main__":
    main()
