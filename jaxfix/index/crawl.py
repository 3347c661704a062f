"""Build an index from pages: the stack, and whatever its releases require."""

from __future__ import annotations

import re
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence

from jaxfix.index import accelerators, legacy, metadata, pages
from jaxfix.index.project_pages import ProjectPages
from jaxfix.index.web import Fault, Unreachable, Web
from jaxfix.model import names
from jaxfix.model.links import Link, link_to
from jaxfix.model.releases import File, Files, Index, Release
from jaxfix.rules import cuda, rocm
from jaxfix.system import process
from jaxfix.system.urls import as_url, local_path

# No extra names these, so no metadata leads to them.
_SEEDS = ("jax", "jaxlib", *names.plugin_names(11), *names.plugin_names(12), *names.NUMERIC)
_OLDEST = {"jax": "0.2.0", "numpy": "1.16", "scipy": "1.2"}
# What jax's small dependencies require in turn. Whatever else they ask for is left to pip.
_SECOND_STEP = ("zipp", "six", "typing-extensions", "importlib-resources", "fsspec")
_USEFUL = re.compile(r"-(py2\.py3|py3\d*|cp3(?:[6-9]|\d\d))[\w.]*-[\w.]+-(any|(many)?linux\S*(x86_64|aarch64)|"
                     r"macosx\S+|win_amd64)\.whl$")  # fmt: skip
_KEPT_EXTRA = re.compile(r"""extra *== *["'](with.cuda|epath|epy)["']""")


class Skipped(NamedTuple):
    """A project or a release that could not be read."""

    what: str
    error: Unreachable

    def __str__(self) -> str:
        return f"{self.what} ({self.error})"


class Crawled(NamedTuple):
    """What some indexes were found to offer."""

    listing: Index
    skipped: Sequence[Skipped]
    taken_on_trust: frozenset[str]  # projects that may really be as they seemed, or may have met a fault

    @property
    def gaps(self) -> list[Skipped]:
        """What another reading might find. A listing with any must not be kept as the truth."""
        return [skipped for skipped in self.skipped if not skipped.error.is_lasting]


def crawl(index_urls: Sequence[str], known: Index, web: Web, old_prereleases: Collection[str] = ()) -> Crawled:
    """Everything the indexes offer. Requirements come from `known` where the files are the same.

    Superseded pre-releases are many, and each costs a request. They are read only for JAX and for `old_prereleases`.
    """
    indexes = [ProjectPages(url, web) for url in index_urls]
    listed: dict[str, list[Release]] = {}
    skipped: list[Skipped] = []

    def visit(name: str) -> None:
        links = [link for index in indexes for link in index.links(name)]
        if not names.is_jax(name) and name not in old_prereleases:
            links = _without_old_prereleases(links, known)
        listed[name] = releases_from(links, known, web, skipped, keep_urls=False)

    # One request first, so that a dead index costs one wait.
    visit("jax")
    if not listed["jax"]:
        errors = [*indexes[0].doubts().values(), *(each.error for each in skipped)]
        raise next(iter(errors), Unreachable(index_urls[0], "it lists no jax", Fault.ABSENT))
    wanted = {*_SEEDS, *_SECOND_STEP, *filter(names.in_stack, known.projects), *legacy.DEPENDENCIES}
    wanted |= {cuda.wheel_name(library, 11) for library in (*cuda.SONAMES, "ptxas") if library != "nvjitlink"}
    while True:
        wanted |= {name for releases in listed.values() for release in releases for name in _dependencies(release)}
        fresh = sorted(name for name in wanted - set(listed) if not accelerators.lists(name))
        if not fresh:
            break
        process.in_parallel(visit, fresh, width=6)

    return _crawled(indexes, listed, skipped, known)


def crawl_only(projects: Sequence[str], index_urls: Sequence[str], known: Index, web: Web) -> tuple[Crawled, list[str]]:
    """Just these projects, and those of them that were denied and found nowhere. As for pip, denied means absent."""
    indexes = [ProjectPages(url, web) for url in index_urls]
    skipped: list[Skipped] = []

    def visit(name: str) -> list[Release]:
        links = [link for index in indexes for link in index.links(name)]
        return releases_from(links, known, web, skipped, keep_urls=False)

    listed = dict(zip(projects, process.in_parallel(visit, projects, width=6)))
    denied = {name for index in indexes for name in index.denied()}
    return _crawled(indexes, listed, skipped, known, denied), sorted(name for name in denied if not listed[name])


def _crawled(
    indexes: Sequence[ProjectPages],
    listed: Mapping[str, list[Release]],
    skipped: list[Skipped],
    known: Index,
    absent: Collection[str] = (),
) -> Crawled:
    doubts = {name: error for index in indexes for name, error in index.doubts().items() if name not in absent}
    skipped += (Skipped(name, error) for name, error in doubts.items())
    # What was known of a doubtful project is a better guess than nothing.
    guessed = Index.of(release for name in doubts for release in known.releases(name))
    listing = guessed.plus(Index.of(release for releases in listed.values() for release in releases))
    return Crawled(listing, skipped, frozenset(name for index in indexes for name in index.taken_on_trust()))


def _without_old_prereleases(links: Sequence[Link], known: Index) -> list[Link]:
    versions = (names.version(link.version) for link in filter(_useful, links))
    newest_final = max((version for version in versions if not version.is_prerelease), default=None)

    def is_old_prerelease(link: Link) -> bool:
        version = names.version(link.version)
        return version.is_prerelease and newest_final is not None and version < newest_final

    return [link for link in links if not is_old_prerelease(link) or known.get(link.name, link.version)]


def _dependencies(release: Release) -> Iterable[str]:
    """Only JAX's own wheels lead out of the stack, and by one step, so the crawl cannot wander."""
    for name in map(names.required_name, release.requires):
        if names.is_jax(release.name) or names.in_stack(name):
            yield name


def links_at(location: str, web: Web) -> list[Link]:
    """The files that a page of links offers, or the one file that the location names."""
    url = as_url(location)
    single = link_to(url)
    if single:
        return [single]
    reply = web.get(url, "text/html")
    if pages.ending(reply.body) is not pages.Ending.CLOSED and not local_path(url):  # it may have been cut off
        reply = max(reply, web.get(url, "text/html"), key=lambda each: len(each.body))
    base = reply.url
    if "@" in url:  # relative links need the login, which the reply's URL may have lost
        base = url
    try:
        return pages.parse(reply.body, base)
    except ValueError as error:
        raise Unreachable(url, error, Fault.UNUSABLE) from None


def releases_from(
    links: Iterable[Link], known: Index, web: Web, skipped: list[Skipped], keep_urls: bool = True
) -> list[Release]:
    """Group links into releases. Those of an index keep no URL, since pip finds their files by name."""
    grouped: dict[tuple[str, str], dict[str, Link]] = {}
    for link in filter(_useful, links):
        grouped.setdefault((link.name, link.version), {}).setdefault(link.filename, link)
    releases = []
    for (name, version), files in grouped.items():
        old = known.get(name, version)
        try:
            releases.append(_release(list(files.values()), old, web, keep_urls))
        except Unreachable as error:
            skipped.append(Skipped(f"{name} {version}", error))
            if old and not keep_urls:
                releases.append(old)
    return releases


def _useful(link: Link) -> bool:
    if names.version(link.version) < names.version(_OLDEST.get(link.name, "0.0.2")):
        return False
    # Other sdists need a compiler, or are placeholders that download from elsewhere.
    return bool(_USEFUL.search(link.filename)) or (
        link.name in ("jax", rocm.METAPACKAGE) and link.filename.endswith(".tar.gz")
    )


def _installable(links: list[Link]) -> list[Link]:
    """The files of one release that pip would choose among: wheels before sdists, and yanked ones as a last resort."""
    links = [link for link in links if not link.yanked] or links
    wheels = [link for link in links if link.is_wheel]
    return sorted(wheels or links, key=lambda link: link.filename)


def _release(links: list[Link], old: Release | None, web: Web, keep_urls: bool) -> Release:
    """One release from its files. `old` is what was known of it, and spares reading metadata if a file is unchanged."""
    yanked = all(link.yanked for link in links)
    links = _installable(links)
    sample = next((link for link in links if "linux" in link.filename and "x86_64" in link.filename), links[0])
    release = old or Release(sample.name, sample.version)
    unchanged = _unchanged_files(links, release)
    if keep_urls and local_path(sample.url):  # a file on disk is cheap to read, and may be the user's own build
        unchanged = {}
    if not unchanged and not _goes_unread(sample):
        fields = metadata.read(sample, web)
        requires = tuple(line for line in fields.get("requires-dist", []) if _worth_keeping(line))
        release = release._replace(requires_python=fields.get("requires-python", [""])[0], requires=requires)
    files = []
    for link in links:
        was = unchanged.get(link.filename, File(""))
        if keep_urls:
            files.append(File(link.filename, link.sha256, link.size or was.size, link.url))
        else:
            files.append(File(link.filename, link.sha256 or was.sha256, link.size or was.size))
    return release._replace(
        requires_python=sample.requires_python or release.requires_python,
        yanked=yanked,
        date=min((link.date for link in links if link.date), default=release.date),
        files=Files.of(*files),
    )


def _goes_unread(link: Link) -> bool:
    """Google's page has many libtpu wheels, so an install checks the one that it fetches. ROCm is left to pip."""
    return link.name == rocm.METAPACKAGE or (names.is_libtpu(link.name) and not local_path(link.url))


def _unchanged_files(links: Iterable[Link], old: Release) -> dict[str, File]:
    """The known files that are still listed, and whose hashes do not differ."""
    listed = {link.filename: link.sha256 for link in links}
    return {
        file.filename: file
        for file in old.files
        if file.filename in listed and (not file.sha256 or listed[file.filename] in (None, file.sha256))
    }


def _worth_keeping(line: str) -> bool:
    if "://" in line:
        return False
    if not re.search(r"\bextra *==", line):
        return True
    name = names.required_name(line)
    return bool(_KEPT_EXTRA.search(line) or names.backend_of(name) or name == rocm.METAPACKAGE)
