"""The releases of ROCm's plugins and of libtpu. They are listed apart, and read only for a plan that needs them."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Iterator

from jaxfix.base.text import numbers, some_of
from jaxfix.index import store, text_format
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.options import Sources
from jaxfix.model.progress import Progress
from jaxfix.model.releases import File, Files, Index, Release
from jaxfix.rules import rocm, tpu
from jaxfix.system import cache

ROCM_SNAPSHOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "rocm_snapshot.txt")
ROCM_PLUGINS = tuple(name for tag in rocm.PLUGIN_TAGS.values() for name in names.halves_of(f"jax-rocm{tag}-plugin"))
PROJECTS = {Accelerator.ROCM: (*ROCM_PLUGINS, rocm.METAPACKAGE), Accelerator.TPU: (tpu.LIBTPU,)}


def lists(name: str) -> bool:
    """Whether a project belongs here, and not in the main listing."""
    backend = names.backend_of(name)
    return name == rocm.METAPACKAGE or (backend is not None and backend.accelerator in PROJECTS)


@lru_cache(maxsize=None)
def _rocm_snapshot() -> Index:
    with open(ROCM_SNAPSHOT, "rb") as file:
        return text_format.load(file.read())


def _libtpus(_name: str) -> Iterator[Release]:
    """The releases that some jax asks for. Their files are a guess, but for the processor and glibc."""
    for version in {spec.replace(".*", "") for spec in tpu.LIBTPU_OF_JAX.values()}:
        glibc = 31 if numbers(version) >= tpu.FIRST_NEEDING_GLIBC_2_31 else 27
        file = File(f"libtpu-{version}-py3-none-manylinux_2_{glibc}_x86_64.whl")
        yield Release(tpu.LIBTPU, version, files=Files.of(file))


def bundled(accelerator: Accelerator) -> Index:
    if accelerator is Accelerator.TPU:
        return Index([tpu.LIBTPU], _libtpus)
    return Index(ROCM_PLUGINS, lambda name: _rocm_snapshot().releases(name))


def known(accelerator: Accelerator, sources: Sources) -> Index:
    """The cached listing, or else the bundled one."""
    return store.stored_at(store.path_of(sources, accelerator)) or bundled(accelerator)


def is_cached(accelerator: Accelerator, sources: Sources) -> bool:
    return os.path.exists(store.path_of(sources, accelerator))


def read(accelerator: Accelerator, sources: Sources, main: Index, fetching: bool, progress: Progress) -> Index:
    """Read the indexes now. A failure costs a warning. jax's metadata in `main` may name plugins for a new major."""
    from jaxfix.index.crawl import crawl_only
    from jaxfix.index.web import Unreachable, Web

    before = known(accelerator, sources)
    named = (names.required_name(line) for release in main.releases("jax") for line in release.requires)
    newer = {half for name in named if _is_plugin_for(name, accelerator) for half in names.halves_of(name)}
    try:
        with Web(sources, progress) as web:
            urls = (store.main_index_url(sources), *sources.extra_index_urls)
            found, denied = crawl_only(sorted({*PROJECTS[accelerator], *newer}), urls, before, web)
    except Unreachable as error:
        progress.note(f"Could not list the {accelerator.label} wheels ({error}); planning from an earlier list.")
        return before
    withheld = [name for name in denied if before.releases(name)]
    if found.gaps:
        progress.note(f"Part of the wheel index could not be read, so the plan may miss a release: {found.gaps[0]}.")
    elif not withheld and not sources.no_cache:
        cache.store(store.path_of(sources, accelerator), text_format.dump(found.listing, {}))
    if not withheld:
        return found.listing
    progress.note(f"The index refuses to list {some_of(withheld, 2)} (HTTP 403), so pip cannot fetch that from it.")
    if fetching:
        return found.listing
    return found.listing.plus(Index.of(release for name in withheld for release in before.releases(name)))


def _is_plugin_for(name: str, accelerator: Accelerator) -> bool:
    backend = names.plugin_backend(name)
    return backend is not None and backend.accelerator is accelerator
