"""Every release that one request can draw on: from the user's indexes, the -f places and the legacy page."""

from __future__ import annotations

import contextlib
import itertools
import os
from functools import partial
from typing import TYPE_CHECKING, Callable, Collection, Iterable, Iterator

from jaxfix.base.text import excerpt
from jaxfix.index import grouping, legacy, linked, metadata
from jaxfix.index.linked import LegacyPage
from jaxfix.index.listings import Listings
from jaxfix.index.routing import Router
from jaxfix.index.simple import Indexes
from jaxfix.index.store import Store
from jaxfix.index.web import Unreachable, Web
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.links import Link, link_to
from jaxfix.model.releases import File, Files, Index, Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.routes import PUBLIC, Offer, Strategy
from jaxfix.pip import builds
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import process, threads
from jaxfix.system.threads import Memo, Workers
from jaxfix.system.urls import local_path

if TYPE_CHECKING:
    from jaxfix.index.relay import Relay

_WHOLE_STACK = frozenset({"jax", "jaxlib", "numpy"})
_WIDTH = 16
_FIRST_STRICT_PIP = (24, 1)


class Repository(Index):
    """Reads each project when the planner first asks for it.

    `fetching` means that files will really be wanted, so that only those within reach count. `guesses` stand in offline
    for libraries that the cache does not know, and `old_prereleases` names the projects of which those are wanted.
    `for_uv` says that uv will install, which accepts metadata that pip rejects.
    """

    def __init__(
        self,
        pip: Pip,
        fetching: bool,
        guesses: Index | None = None,
        old_prereleases: Collection[str] = (),
        for_uv: bool = False,
    ) -> None:
        self.sources = sources = pip.options.sources
        self._pip, self._guesses, self._for_uv = pip, guesses or Index(), for_uv
        self.web = Web(sources, pip.progress)
        self.indexes, self.legacy_page = Indexes(sources, self.web), LegacyPage(sources)
        self.router = Router(sources, self.indexes, self.web)
        self._store = Store(sources, f"{pip.environment.platform.abi}-{pip.environment.platform.arch}")
        self._workers = Workers(_WIDTH)
        self._relay: Relay | None = None
        if sources.routes and not (sources.no_index or sources.offline):
            pip.index_for_builds = partial(Memo(self._start_the_relay), None)
        with _reported():
            self.find_links = linked.find_links(sources, self.web, pip.progress)
        self._linked: dict[str, list[Link]] = {}
        for link in (link for links in self.find_links.values() for link in links):
            self._linked.setdefault(link.name, []).append(link)
        # With no index, only the links count.
        self.is_closed = sources.no_index or (sources.offline and (fetching or self._linked.keys() >= _WHOLE_STACK))
        if not (self.is_closed or sources.offline):
            for name in [name for name in self._linked if PUBLIC not in (sources.routes.tie_of(name) or [PUBLIC])]:
                del self._linked[name]
        super().__init__(self._store.bundled.projects.union(filter(names.in_stack, self._linked)))
        self._corrected: dict[str, dict[str, tuple[str, ...]]] = {}  # by project and version
        self._located: dict[str, Link] = {}  # by URL
        self._newly_read: dict[str, list[Release]] = {}
        self._releases, self._cached = Memo(self._read_project), Memo(self._store.cached)
        self._fields, self._built = Memo(self._read_metadata), Memo(self._build)
        self._listings = Listings(
            self.indexes,
            self.router,
            self._store,
            self._fields,
            pip.progress,
            fetching,
            old_prereleases,
            sources.refresh,
        )

    def __enter__(self) -> Repository:
        return self

    def __exit__(self, *_: object) -> None:
        self._workers.stop()
        if self._relay:
            self._relay.close()
        self.web.__exit__()
        self.settle()

    def _start_the_relay(self, _: None) -> str:
        from jaxfix.index.relay import Relay  # few plans build anything

        self._relay = Relay(self.sources, self.web, self._linked, self._pip.progress.warn)
        return self._relay.url

    @property
    def may_be_stale(self) -> bool:
        return self._listings.may_be_stale

    def settle(self) -> None:
        """Store the metadata that has been read so far."""
        while self._newly_read:
            name, read = self._newly_read.popitem()
            self._store.keep(name, dict.fromkeys((*read, *(self._store.cached(name) or ()))))

    def in_background(self, job: Callable[[], object]) -> None:
        if not self.sources.offline:
            self._workers.add(job)

    def is_complete(self, name: str) -> bool:
        return self.is_closed or not self.sources.offline

    def releases(self, name: str) -> list[Release]:
        with _reported():
            return self._releases(name)

    def in_reserve(self, name: str) -> Iterator[list[Release]]:
        if self.is_closed or self.sources.offline or self.sources.routes.strategy is not Strategy.FIRST_MATCH:
            return
        with _reported():
            for offers in itertools.islice(self.router.tiers(name), 1, None):
                links = [offer.link for offer in offers]
                if names.in_stack(name):
                    yield self._grouped(links)
                else:
                    yield list(map(grouping.unread, grouping.by_version(links).values()))

    def is_from_elsewhere(self, name: str, version: str) -> bool:
        with _reported():
            return self.router.is_from_elsewhere(name, version)

    def reread(self, trusting_the_cache: bool) -> None:
        """Put the listings together anew."""
        if not trusting_the_cache:
            self._listings.distrust_the_cache()
        self._releases = Memo(self._read_project)

    def has_changed_since_cached(self) -> bool:
        """Read anew the projects whose listing came from the cache."""
        if not self.may_be_stale:
            return False
        before = {name: self.releases(name) for name in list(self._listings.from_the_cache)}
        self.reread(trusting_the_cache=False)
        return process.in_parallel(self.releases, before) != list(before.values())

    def correct(self, name: str, version: str, requires: tuple[str, ...]) -> None:
        """Give a release the requirements that its file has turned out to declare."""
        self._corrected.setdefault(name, {})[version] = requires
        self.reread(trusting_the_cache=True)

    def check_denials(self) -> None:
        """Call this before a plan or a refusal is believed."""
        with _reported():
            self.indexes.check_denials()

    def refresh(self, name: str) -> list[Release]:
        """Read a project of the stack from the indexes now, and store it. It may raise Unreachable."""
        return self._listings.refresh(name)

    def is_cached(self, name: str) -> bool:
        return self._store.cached(name) is not None

    def _read_project(self, name: str) -> list[Release]:
        found = self._in_the_stack(name) if names.in_stack(name) else self._outside_the_stack(name)
        corrected = self._corrected.get(name, {})
        return [
            each._replace(requires=corrected[each.version]) if each.version in corrected else each
            for each in _merged(found)
        ]

    def _in_the_stack(self, name: str) -> Iterator[Release]:
        if self.sources.offline and not self.is_closed:
            yield from self._listings.last_known(name)
        elif not self.is_closed:
            yield from self._listings.of_the_stack(name)
        yield from self._tagged(name)
        yield from self._grouped(self._linked.get(name, ()))

    def _outside_the_stack(self, name: str) -> Iterator[Release]:
        links: list[Link] = []
        known: list[Release] = []
        if self.sources.offline and not self.is_closed:
            known = self._listings.last_known(name)
            versions = {release.version for release in known}
            yield from (guess for guess in self._guesses.releases(name) if guess.version not in versions)
        elif not self.is_closed:
            links, known = self._listings.outside_the_stack(name)
        yield from reversed(known)
        yield from map(grouping.unread, grouping.by_version([*self._linked.get(name, ()), *links]).values())

    def _tagged(self, name: str) -> list[Release]:
        page = self.legacy_page
        if name != "jaxlib" or page.location is None:
            return []
        if self.is_closed and not (page.is_the_users_own and linked.is_within_reach(page.location, self.sources)):
            return []
        if page.links is None:
            return legacy.bundled().releases(name)
        return self._grouped(page.links)

    def _grouped(self, links: Iterable[Link]) -> list[Release]:
        links = list(links)
        if not links:
            return []
        name = links[0].name
        skipped: list[Unreachable] = []
        known = (*self._store.bundled.releases(name), *legacy.bundled().releases(name))
        found = grouping.described(links, known, self._fields, skipped)
        for error in skipped[:3]:
            self._listings.say_once(str(error), f"Ignoring {error}.")
        return found

    def described(self, release: Release, file: File) -> Release:
        read = self._read_before(release, file) or self._read_now(release, file)
        python = release.requires_python or read.requires_python
        return release._replace(requires=read.requires, requires_python=python, flaw=read.flaw or self._invalid(read))

    def _invalid(self, release: Release) -> Remark | None:
        line = next((line for line in release.requires if names.requirement(line) is None), None)
        if line is None or self._for_uv or self._pip.program().version < _FIRST_STRICT_PIP:
            return None
        return remark(Topic.INVALID_REQUIREMENT, release=str(release), line=excerpt(line))

    def _read_before(self, release: Release, file: File) -> Release | None:
        if file.url:
            return None
        is_unread = release.name in self._listings.unread
        # A file with neither hash nor size may have been uploaded anew.
        may_be_trusted = is_unread or ((file.sha256 or file.size) and not self.sources.no_cache)
        if may_be_trusted and not names.in_stack(release.name):
            for known in self._cached(release.name) or ():
                if any(each[:3] == file[:3] for each in known.files):
                    return known
        return release if is_unread else None

    def _read_now(self, release: Release, file: File) -> Release:
        link = self._find(release.name, file)
        if link is None:
            return release
        found = metadata.release_in(self.metadata(link)) if link.is_wheel else self._built(link)
        if (found.name, names.version(found.version)) != (release.name, names.version(release.version)):
            return found._replace(flaw=remark(Topic.MISNAMED_FILE, release=str(release), found=excerpt(str(found))))
        python = release.requires_python or found.requires_python
        read = release._replace(requires=found.requires, requires_python=python)
        has_a_url = any("://" in line for line in read.requires)  # which may hold a token
        if not (file.url or local_path(link.url) or has_a_url or names.in_stack(release.name)):
            self._newly_read.setdefault(release.name, []).append(read._replace(files=Files.of(File(*file[:3]))))
        return read

    def metadata(self, link: Link) -> dict[str, list[str]]:
        """The fields of a wheel's METADATA."""
        with _reported():
            return self._fields(link)

    def _build(self, sdist: Link) -> Release:
        threads.not_on_a_guess()
        return builds.release_in(sdist, self._pip)

    def _read_metadata(self, link: Link) -> dict[str, list[str]]:
        return metadata.read(link, self.web, lambda: self._download(link))

    def link_to(self, name: str, file: File) -> Link | None:
        """Where a file is now. None if the indexes no longer list it."""
        link = self._find(name, file)
        if link:
            self._located[link.url] = link
        if self.indexes.denial(name):  # the plan may have come from the cache, and not have met the denial
            self.check_denials()
        return link

    def _find(self, name: str, file: File) -> Link | None:
        if file.url:
            listed = (link for link in self._linked.get(name, ()) if link.filename == file.filename)
            return next((link for link in listed if link.url == file.url), None) or _with_hash(file)
        offer = self.offer_of(name, file)
        return offer and offer.link

    def offer_of(self, name: str, file: File) -> Offer | None:
        with _reported():
            copies = self.router.copies_of(name, file.filename)
        return min(copies, key=lambda offer: offer.link.sha256 != file.sha256, default=None)

    def index_of(self, name: str, file: File) -> str | None:
        """The first of pip's indexes that lists this very file. Without a hash to tell by, the one pip would take."""
        with _reported():
            listed = self.indexes.links_by_index(name)
        copies = {url: link for url, links in listed.items() for link in links if link.filename == file.filename}
        same = (url for url, link in copies.items() if file.sha256 and link.sha256 == file.sha256)
        return next(same, next(reversed(copies), None))

    def download(self, link: Link) -> str:
        """The path of a file that planning must look into. It stays where an install finds it."""
        with _reported():
            return self._download(link)

    def _download(self, link: Link) -> str:
        path = local_path(link.url) or os.path.join(self._pip.downloads, link.filename)
        if not os.path.isfile(path):
            threads.not_on_a_guess()
            os.makedirs(self._pip.downloads, exist_ok=True)
            self.web.save(link.url, path, link.digest)
        return path

    def save(self, url: str, path: str) -> None:
        link = self._located.get(url)
        with _reported():
            self.web.save(url, path, link and link.other_hash)  # a SHA-256 is checked for every file that is fetched


def _with_hash(file: File) -> Link | None:
    link = link_to(file.url or "")
    return link and link._replace(sha256=file.sha256, size=file.size, is_outside_index=True, page=file.page)


def _merged(releases: Iterable[Release]) -> list[Release]:
    """Newest first. Where a version comes twice, the later has the say and its files come first."""
    found: dict[str, Release] = {}
    for release in releases:
        if release.version in found:
            release = found[release.version].plus(release)
        found[release.version] = release
    return sorted(found.values(), key=lambda release: names.version(release.version), reverse=True)


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except Unreachable as error:
        remedy = "Check the connection, pip's settings (`pip config list`) and the project's own, and run it again."
        if error.status in (401, 403):
            remedy = "Put a login that may read it in the index URL, in netrc or in a keyring."
        raise JaxfixError(Cause.DOWNLOAD_FAILED, f"Cannot read {error}.", remedy) from None
