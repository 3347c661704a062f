"""Group a project's links into releases."""

from __future__ import annotations

import re
from functools import partial
from typing import Callable, Iterable, Iterator, Sequence

from jaxfix.index.web import Unreachable
from jaxfix.model import names
from jaxfix.model.links import Link
from jaxfix.model.releases import File, Files, Release
from jaxfix.rules import rocm
from jaxfix.system import process, threads
from jaxfix.system.urls import local_path

_OLDEST = {"jax": "0.2.0", "numpy": "1.16", "scipy": "1.2"}
_USEFUL = re.compile(r"-(py2\.py3|py3\d*|cp3(?:[6-9]|\d\d))[\w.]*-[\w.]+-(any|(many)?linux\S*(x86_64|aarch64)|"
                     r"macosx\S+|win_amd64)\.whl$")  # fmt: skip
_KEPT_EXTRA = re.compile(r"""extra *== *["'](with.cuda|epath|epy)["']""")


def by_version(links: Iterable[Link]) -> dict[str, list[Link]]:
    """As with pip, a yanked file counts only where the release has no other."""
    grouped: dict[str, list[Link]] = {}
    for link in links:
        grouped.setdefault(link.version, []).append(link)
    return {version: [link for link in own if not link.yanked] or own for version, own in grouped.items()}


def unread(links: Sequence[Link]) -> Release:
    """A release outside the stack. Its requirements are read only if it is tried."""
    sample = next((link for link in links if link.is_wheel), links[0])
    date = min((link.uploaded for link in links if link.uploaded), default="")[:10]
    files = Files(partial(_files, links))
    # A copy of one wheel, in a folder or on a plain index, may not say which Pythons it is for.
    stated = (link.requires_python for link in (sample, *links) if link.requires_python)
    return Release(sample.name, sample.version, next(stated, ""), (), sample.yanked, date, files)


def _files(links: Sequence[Link]) -> Iterator[File]:
    for link in links:
        url = link.url if link.is_outside_index else None
        yield File(link.filename, link.sha256, link.size, url, link.uploaded, link.page)


def described(
    links: Iterable[Link],
    known: Iterable[Release],
    read: Callable[[Link], dict[str, list[str]]],
    skipped: list[Unreachable],
) -> list[Release]:
    """The releases of a project of the stack, each with its requirements, since the planner weighs them all.

    `known` spares reading the metadata of a release whose files are unchanged, and `skipped` gets the dead links.
    """
    earlier = {release.version: release for release in known}

    def describe(own: list[Link]) -> Release | None:
        try:
            return _release(own, earlier.get(own[0].version), read)
        except Unreachable as error:
            if not error.is_lasting and not names.has_cuda_tag(own[0].version):  # there is a way on without those
                raise
            skipped.append(error)
            return None

    grouped = by_version(filter(_useful, links)).values()
    return list(filter(None, process.in_parallel(threads.as_this_thread(describe), grouped, width=6)))


def without_old_prereleases(links: Sequence[Link], known: Iterable[Release]) -> list[Link]:
    """Superseded pre-releases are many, and each would cost a request."""
    versions = {link.version: names.version(link.version) for link in links}
    finals = (versions[link.version] for link in links if not link.yanked and not versions[link.version].is_prerelease)
    newest_final = max(finals, default=None)
    if newest_final is None:
        return list(links)
    old = {text for text, version in versions.items() if version.is_prerelease and version < newest_final}
    old -= {release.version for release in known}
    return [link for link in links if link.version not in old]


def _useful(link: Link) -> bool:
    if names.version(link.version) < names.version(_OLDEST.get(link.name, "0.0.2")):
        return False
    # Other sdists need a compiler, or are placeholders that download from elsewhere.
    return bool(_USEFUL.search(link.filename)) or (link.name == "jax" and link.filename.endswith(".tar.gz"))


def _release(links: list[Link], old: Release | None, read: Callable[[Link], dict[str, list[str]]]) -> Release:
    by_name = {link.filename: link for link in reversed([link for link in links if link.is_wheel] or links)}
    links = [by_name[filename] for filename in sorted(by_name)]
    sample = next((link for link in links if "linux" in link.filename and "x86_64" in link.filename), links[0])
    release = old or Release(sample.name, sample.version)
    unchanged = _unchanged_files(links, release)
    if sample.is_outside_index and local_path(sample.url):  # it is cheap to read, and may be the user's own build
        unchanged = {}
    # Google's page has many libtpu wheels, so only the one that is planned is read.
    if not unchanged and not (names.is_libtpu(sample.name) and not local_path(sample.url)):
        fields = read(sample)
        requires = tuple(filter(_worth_keeping, fields.get("requires-dist", [])))
        release = release._replace(requires_python=fields.get("requires-python", [""])[0], requires=requires)
    files = []
    for file in _files(links):
        was = unchanged.get(file.filename, file)
        sha256 = file.sha256 if file.url else file.sha256 or was.sha256
        files.append(file._replace(sha256=sha256, size=file.size or was.size, uploaded=""))
    return release._replace(
        requires_python=sample.requires_python or release.requires_python,
        yanked=sample.yanked,
        date=min((link.date for link in links if link.date), default=release.date),
        files=Files.of(*files),
    )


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
    is_for_an_accelerator = names.backend_of(name) or names.is_unknown_plugin(name) or name == rocm.METAPACKAGE
    return bool(is_for_an_accelerator or _KEPT_EXTRA.search(line))
