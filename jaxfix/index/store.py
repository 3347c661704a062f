"""What is known of each project without asking an index: from the cache, or else from the lists that ship with jaxfix.

The cache has one file for each project, in the format of `text_format`. For the stack it lists every release. For any
other project it holds the releases whose metadata has been read, each with the one file that was.
"""

from __future__ import annotations

import os
import time
from functools import cached_property, lru_cache
from typing import Iterable, Iterator
from urllib.parse import quote

from jaxfix.base.text import numbers
from jaxfix.index import text_format
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.options import Sources
from jaxfix.model.releases import File, Files, Index, Release
from jaxfix.rules import rocm, tpu
from jaxfix.system import cache

_HERE = os.path.dirname(os.path.abspath(__file__))
SNAPSHOT, ROCM_SNAPSHOT = os.path.join(_HERE, "snapshot.txt"), os.path.join(_HERE, "rocm_snapshot.txt")
ROCM_PLUGINS = tuple(name for tag in rocm.PLUGIN_TAGS.values() for name in names.halves_of(f"jax-rocm{tag}-plugin"))
_SILENT = ".silent"  # an empty listing, of which only the time counts
_DAY = 24 * 3600
_QUIET_PERIOD = 300  # after an index gave no answer, so that not every command waits for it


@lru_cache(maxsize=None)
def _shipped(path: str) -> Index:
    with open(path, "rb") as file:
        return text_format.load(file.read())


def snapshot() -> Index:
    """The stack for the CPU and for CUDA, and jax's small dependencies."""
    return _shipped(SNAPSHOT)


def rocm_snapshot() -> Index:
    return Index(ROCM_PLUGINS, lambda name: _shipped(ROCM_SNAPSHOT).releases(name))


def bundled() -> Index:
    return snapshot().plus(rocm_snapshot()).plus(Index([tpu.LIBTPU], _libtpus))


def libtpu_of_jax() -> dict[str, str]:
    """The table, and after it what the later releases in the snapshot declare."""
    found = dict(tpu.LIBTPU_OF_JAX)
    for jax in reversed(snapshot().releases("jax")):
        for line in jax.requires:
            if line.startswith(f"{tpu.LIBTPU}=="):
                found.setdefault(jax.version, line.partition(";")[0].partition("==")[2].strip())
    return found


def _libtpus(_name: str) -> Iterator[Release]:
    """The releases that some jax asks for. Their files are a guess, but for the processor and glibc."""
    for version in {spec.replace(".*", "") for spec in libtpu_of_jax().values()}:
        glibc = 31 if numbers(version) >= tpu.FIRST_NEEDING_GLIBC_2_31 else 27
        file = File(f"libtpu-{version}-py3-none-manylinux_2_{glibc}_x86_64.whl")
        yield Release(tpu.LIBTPU, version, files=Files.of(file))


class Store:
    """The cache for one set of indexes. `builder` names the Python that builds sdists, which their metadata suits."""

    def __init__(self, sources: Sources, builder: str = "") -> None:
        self._indexes = (sources.index_url or "", *sources.extra_index_urls)
        self._is_off, self._builder, self._routes = sources.no_cache, builder, sources.routes
        self.bundled = bundled()

    def cached(self, name: str) -> list[Release] | None:
        listing = _stored_at(self._path_of(name))
        if listing is None:
            return None
        return listing.releases(name)

    def last_known(self, name: str) -> list[Release]:
        """A list from the user's own index supersedes the bundled one, so that a plan names only what a mirror has."""
        cached = self.cached(name)
        if cached is not None and names.in_stack(name):
            return cached
        backend = names.backend_of(name)
        kind = backend.accelerator if backend else Accelerator.CUDA
        return [*(cached or ()), *(self._whole_listings.get(kind) or self.bundled).releases(name)]

    @cached_property
    def _whole_listings(self) -> dict[Accelerator, Index | None]:
        """jaxfix 0.1 cached the stack in three files."""
        parts = {Accelerator.CUDA: "index", Accelerator.ROCM: "index-rocm", Accelerator.TPU: "index-tpu"}
        return {kind: _stored_at(cache.path_for(part, *self._indexes)) for kind, part in parts.items()}

    def keep(self, name: str, releases: Iterable[Release]) -> bool:
        return not self._is_off and cache.store(self._path_of(name), text_format.dump(Index.of(releases), {}))

    def is_fresh(self, name: str) -> bool:
        return self._is_younger(self._path_of(name), _DAY)

    def is_silent(self) -> bool:
        """Whether an index gave no answer a few minutes ago."""
        return self._is_younger(self._path_of(_SILENT), _QUIET_PERIOD)

    def note_silence(self) -> None:
        self.keep(_SILENT, ())

    def _path_of(self, name: str) -> str:
        indexes, tiers = self._indexes, self._routes.tiers(name)
        if name != _SILENT and self._routes.is_routed(name):
            indexes += tuple(part for tier in tiers for part in ("then", *(source.url for source in tier)))
        if name != _SILENT and not names.in_stack(name):
            name += f"@{self._builder}"
        return os.path.join(cache.path_for("projects", *indexes), quote(name, safe="@", errors="replace"))

    def _is_younger(self, path: str, seconds: float) -> bool:
        try:
            return not self._is_off and abs(time.time() - os.path.getmtime(path)) < seconds
        except OSError:
            return False


def _stored_at(path: str) -> Index | None:
    try:
        with open(path, "rb") as file:
            return text_format.load(file.read())
    except (OSError, ValueError, RecursionError):
        return None
