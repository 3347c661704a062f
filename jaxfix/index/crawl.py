"""Build an index from pages: the stack, and whatever its releases require."""

from __future__ import annotations

import re
from typing import Callable, Iterable, Sequence

from jaxfix.index import legacy, metadata, pages
from jaxfix.index.model import File, Index, Release
from jaxfix.index.pages import Link
from jaxfix.index.web import SIMPLE, Unreachable, Web
from jaxfix.model import names
from jaxfix.request.settings import as_url, local_path
from jaxfix.rules import cuda
from jaxfix.system import process

# No extra names these, so no metadata leads to them.
_SEEDS = ("jax", "jaxlib", *names.plugin_names(11), *names.plugin_names(12), *names.NUMERIC)
_OLDEST = {"jax": "0.2.0", "numpy": "1.16", "scipy": "1.2"}
# What jax's small dependencies require in turn. Whatever else they ask for is left to pip.
_SECOND_STEP = ("zipp", "six", "typing-extensions", "importlib-resources", "fsspec")
_USEFUL = re.compile(r"-(py2\.py3|py3\d*|cp3(?:[6-9]|\d\d))[\w.]*-[\w.]+-(any|(many)?linux\S*(x86_64|aarch64)|"
                     r"macosx\S+|win_amd64)\.whl$")  # fmt: skip
_KEPT_EXTRA = re.compile(r"""extra *== *["'](with.cuda|epath|epy)["']""")


def crawl(index_urls: Sequence[str], known: Index, web: Web, skipped: list[str]) -> Index:
    """Everything the indexes offer. Requirements come from `known` where the files are the same."""
    listed: dict[str, list[Release]] = {}

    def visit(name: str) -> None:
        links = [link for url in index_urls for link in _project_links(url, name, web)]
        listed[name] = releases_from(links, known, web, skipped, keep_urls=False)

    # One request first, so that a dead index costs one wait.
    visit("jax")
    if not listed["jax"]:
        raise Unreachable(index_urls[0], skipped[0] if skipped else "it lists no jax")
    wanted = {*_SEEDS, *_SECOND_STEP, *filter(names.in_stack, known.projects), *legacy.DEPENDENCIES}
    wanted |= {cuda.wheel_name(library, 11) for library in (*cuda.SONAMES, "ptxas") if library != "nvjitlink"}
    while True:
        wanted |= {name for releases in listed.values() for release in releases for name in _dependencies(release)}
        fresh = sorted(wanted - set(listed))
        if not fresh:
            return Index.of(release for releases in listed.values() for release in releases)
        process.in_parallel(visit, fresh, width=6)


def _dependencies(release: Release) -> Iterable[str]:
    """Only JAX's own wheels lead out of the stack, and by one step, so the crawl cannot wander."""
    for name in map(names.required_name, release.requires):
        if names.is_jax(release.name) or names.in_stack(name):
            yield name


def _project_links(index_url: str, name: str, web: Web) -> list[Link]:
    url = f"{as_url(index_url).rstrip('/')}/{name}/"
    try:
        reply = web.get(url, SIMPLE)
        return [link for link in pages.parse(reply.body, reply.url) if link.name == name]
    except ValueError as error:
        raise Unreachable(url, error) from None
    except Unreachable as error:
        # Indexes served from object storage answer 403 for a project they lack.
        if error.status in (403, 404):
            return []
        raise


def links_at(location: str, web: Web) -> list[Link]:
    """The files that a page of links offers, or the one file that the location names."""
    url = as_url(location)
    single = pages.link_to(url)
    if single:
        return [single]
    reply = web.get(url, "text/html")
    try:
        # Relative links need the login that the reply's URL may have lost.
        return pages.parse(reply.body, reply.url if "@" not in url else url)
    except ValueError as error:
        raise Unreachable(url, error) from None


def releases_from(
    links: Iterable[Link], known: Index, web: Web, skipped: list[str], keep_urls: bool = True
) -> list[Release]:
    grouped: dict[tuple[str, str], dict[str, Link]] = {}
    for link in filter(_useful, links):
        grouped.setdefault((link.name, link.version), {}).setdefault(link.filename, link)
    newest_final = max((v for v in (names.version(v) for _, v in grouped) if not v.is_prerelease), default=None)

    def describe(key: tuple[str, str]) -> Release | None:
        version = names.version(key[1])
        if not keep_urls and newest_final and version.is_prerelease and version < newest_final:
            return None
        try:
            return _release(list(grouped[key].values()), known, lambda link: metadata.read(link, web), keep_urls)
        except Unreachable as error:
            old = known.get(*key)
            skipped.append(f"{' '.join(key)} ({error})")
            return None if keep_urls else old

    return [release for release in map(describe, grouped) if release]


def _useful(link: Link) -> bool:
    if names.version(link.version) < names.version(_OLDEST.get(link.name, "0.0.2")):
        return False
    # Other sdists need a compiler, or are placeholders that download from elsewhere.
    return bool(_USEFUL.search(link.filename)) or (link.name == "jax" and link.filename.endswith(".tar.gz"))


def _release(links: list[Link], known: Index, read: Callable[[Link], dict[str, list[str]]], keep_urls: bool) -> Release:
    yanked = all(link.yanked for link in links)
    links = [link for link in links if yanked or not link.yanked]
    links = sorted([link for link in links if link.filename.endswith(".whl")] or links, key=lambda link: link.filename)
    sample = next((link for link in links if "linux" in link.filename and "x86_64" in link.filename), links[0])
    old = known.get(sample.name, sample.version)
    old_files = {file.filename: file for file in old.files} if old else {}

    def unchanged(link: Link) -> File | None:
        file = old_files.get(link.filename)
        return file if file and (not link.sha256 or not file.sha256 or link.sha256 == file.sha256) else None

    # A file on disk is cheap to read, and may be the user's own build.
    on_disk = keep_urls and local_path(sample.url) is not None
    if old and not on_disk and any(map(unchanged, links)):
        python, requires = old.requires_python, old.requires
    else:
        fields = read(sample)
        python = fields.get("requires-python", [""])[0]
        requires = tuple(line for line in fields.get("requires-dist", []) if _worth_keeping(line))
    files = []
    for link in links:
        was = (None if on_disk else unchanged(link)) or File("")
        sha256 = link.sha256 or (None if keep_urls else was.sha256)
        files.append(File(link.filename, sha256, link.size or was.size, link.url if keep_urls else None))
    date = min((link.date for link in links if link.date), default=old.date if old else "")
    return Release(sample.name, sample.version, sample.requires_python or python, requires, yanked, date, tuple(files))


def _worth_keeping(line: str) -> bool:
    if "://" in line:
        return False
    if not re.search(r"\bextra *==", line):
        return True
    return bool(_KEPT_EXTRA.search(line) or names.plugin_major(names.required_name(line)))
