"""Plan for an empty environment, and find where each package comes from, for a file that locks them all."""

from __future__ import annotations

import enum
import re
from collections import Counter
from typing import Mapping, Sequence

from jaxfix.base.text import some_of
from jaxfix.index.repository import Repository
from jaxfix.model import names
from jaxfix.model.errors import BadInput, JaxfixError
from jaxfix.model.links import Link, link_to
from jaxfix.model.lock import Lock
from jaxfix.model.options import Sources
from jaxfix.model.plan import Pin, Plan
from jaxfix.model.releases import File
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.routes import PUBLIC, Offer
from jaxfix.pip import builds
from jaxfix.pip.fetch import digest
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import process
from jaxfix.system.urls import as_url, local_path
from jaxfix.workflows import hashes
from jaxfix.workflows.planning import plan_and_try
from jaxfix.workflows.portable import for_empty_environment
from jaxfix.workflows.proposals import Proposal
from jaxfix.workflows.setbacks import LegacyPageNeeded
from jaxfix.workflows.task import Services, Task

_WIDTH = 12


class Detail(enum.Enum):
    """How much a lock says of each package."""

    VERSIONS = enum.auto()
    HASHES = enum.auto()
    FILES = enum.auto()  # their addresses too


def lock(task: Task, named: Sources, detail: Detail, services: Services) -> Lock:
    """`named` holds the indexes and -f places of the command line and the files, and not those of pip's settings."""

    def attempt(proposal: Proposal) -> Lock:
        plan = _without_overruled_projects(proposal.plan)
        plan = plan._replace(packages=tuple(_at_its_commit(pin, proposal.pip) for pin in plan.packages))
        overridden = tuple(entry.name for entry in proposal.inputs.request.entries if entry.overrides)
        if overridden:
            plan = plan._replace(warnings=(*plan.warnings, remark(Topic.FILE_HAS_OVERRIDES, names=overridden)))
        routed = _from_own_sources(plan, proposal.repository)
        from_pips = plan._replace(packages=tuple(pin for pin in plan.packages if pin.name not in routed))
        indexes = _only_on_extra_indexes(from_pips, named, proposal.repository)
        sources = named._replace(
            extra_index_urls=tuple(dict.fromkeys((*named.extra_index_urls, *(indexes or {}).values()))),
            find_links=_pages(plan, named, proposal.repository),
        )
        main = proposal.repository.sources.index_url
        # Where pip's settings spread the packages over several indexes, the private one may well be the main one.
        if sources.extra_index_urls != named.extra_index_urls and main and not local_path(as_url(main)):
            sources = sources._replace(index_url=main)
        asked = [entry for entry in proposal.inputs.request.wanted if not entry.implied]
        locked = _with_own_sources(Lock(plan, asked, sources, indexes), routed)
        if detail is Detail.VERSIONS:
            return locked
        return locked._replace(links=_links(plan, detail, proposal))

    # A file with hashes may well be the input for another target, whose packages it lacks.
    task = task._replace(request=task.request._replace(require_hashes=False), fetching=detail is Detail.FILES)
    return plan_and_try(for_empty_environment(task), services, attempt)


def _without_overruled_projects(plan: Plan) -> Plan:
    """pip would refuse a project beside the versions that overrule its pins, so its requirements stand for it."""
    left_out = [pin for pin in plan.packages if pin.name in plan.overruled]
    if not left_out:
        return plan
    warning = remark(Topic.PROJECT_LEFT_OUT, projects=tuple(map(str, left_out)))
    packages = tuple(pin for pin in plan.packages if pin not in left_out)
    return plan._replace(packages=packages, warnings=(*plan.warnings, warning))


def _at_its_commit(pin: Pin, pip: Pip) -> Pin:
    """Of an editable from a repository, pip reports only the folder of its clone, so it is asked again without -e."""
    if not pin.place or not pin.place.entry.editable or not re.match(r"\w+\+\w+:", pin.place.entry.text):
        return pin
    entry = pin.place.entry
    release = builds.release_at(entry._replace(editable=False, line=None), pip)
    assert release and release.place
    return pin._replace(place=release.place._replace(entry=entry))


def _from_own_sources(plan: Plan, repository: Repository) -> dict[str, Offer]:
    """The packages that come from a source of the project or of uv, and not from one of pip's indexes."""
    routed = [pin for pin in plan.changes if not pin.place and repository.sources.routes.is_routed(pin.name)]
    if routed and repository.sources.offline and not repository.sources.no_index:
        raise BadInput(f"Offline, it is not known which index has {routed[0].name}.", "Leave --offline out.")
    listed = [pin for pin in _listed(plan) if pin in routed]
    offers = process.in_parallel(lambda pin: repository.offer_of(pin.name, pin.files[0]), listed, _WIDTH)
    return {pin.name: offer for pin, offer in zip(listed, offers) if offer and offer.source != PUBLIC}


def _listed(plan: Plan) -> list[Pin]:
    return [pin for pin in plan.changes if pin.files and not pin.files[0].url]


def _with_own_sources(locked: Lock, routed: Mapping[str, Offer]) -> Lock:
    """pip pools its indexes, so a file can name one only if no package is from the public one. The rest go by URL."""
    indexes = Counter(offer.source for offer in routed.values() if not offer.source.is_flat)
    if not indexes or len(routed) < len(_listed(locked.plan)):
        return locked._replace(routed=routed)
    ((main, _),) = indexes.most_common(1)
    sources = locked.sources._replace(index_url=main.url, extra_index_urls=())
    return locked._replace(sources=sources, routed={name: each for name, each in routed.items() if each.source != main})


def _only_on_extra_indexes(plan: Plan, named: Sources, repository: Repository) -> dict[str, str] | None:
    """Without its index, the file would take a stranger's package of that name.

    A folder of pip's own settings is left out, since it would not be on another machine.
    """
    sources = repository.sources
    if sources.offline:
        return None
    lasting = [url for url in sources.extra_index_urls if not local_path(as_url(url))]
    extra = {as_url(url).rstrip("/"): url for url in (*lasting, *named.extra_index_urls)}
    if not extra or repository.is_closed:
        return {}
    extra.pop(repository.indexes.urls[0], None)  # the main one, named twice
    listed = _listed(plan)
    holders = process.in_parallel(lambda pin: repository.index_of(pin.name, pin.files[0]), listed, _WIDTH)
    return {pin.name: extra[index] for pin, index in zip(listed, holders) if index in extra}


def _pages(plan: Plan, named: Sources, repository: Repository) -> tuple[str, ...]:
    """The -f places that hold a chosen file. A folder of pip's own settings would not be on another machine."""
    pages, typed = [], set(map(as_url, named.find_links))
    for pin in plan.changes:
        if pin.place or not pin.files:
            continue
        file, is_tagged = pin.files[0], names.has_cuda_tag(pin.version)
        page = file.page or file.url
        if page is None and is_tagged and repository.legacy_page.location:
            page = as_url(repository.legacy_page.location)
        if page and (is_tagged or page in typed or not local_path(page)):
            pages.append(page)
    return tuple(dict.fromkeys(pages))


def _links(plan: Plan, detail: Detail, proposal: Proposal) -> dict[str, Sequence[Link]]:
    repository, progress = proposal.repository, proposal.pip.progress
    if plan.unresolved:
        raise BadInput(f"The cache does not cover {some_of(plan.unresolved, 3)}.", "Leave --offline out.")
    if repository.legacy_page.is_unread and any(names.has_cuda_tag(pin.version) for pin in plan.changes):
        raise LegacyPageNeeded
    pins = [pin for pin in plan.changes if pin.files]
    found = process.in_parallel(lambda pin: _vouched_for(pin, _hashed(pin, detail, proposal), proposal), pins, _WIDTH)
    links: dict[str, Sequence[Link]] = {pin.name: own for pin, own in zip(pins, found)}
    if detail is Detail.FILES:
        undated = [pin.name for pin in pins if not pin.place and not all(link.uploaded for link in links[pin.name])]
        if undated:
            progress.note(f"No upload time is known for {some_of(undated, 3)}, so pip cannot hold this lock to a date.")
        unhashable = [pin.name for pin in plan.changes if pin.place and not pin.files and not pin.place.sha256]
        if unhashable:
            progress.note(
                f"Only uv can install this lock: pip wants a hash for {some_of(unhashable, 3)}, and a folder or a "
                "repository has none. For pip, lock a project's dependencies alone, with -r or --only-deps."
            )
    return links


def _vouched_for(pin: Pin, links: list[Link], proposal: Proposal) -> list[Link]:
    """Where the user has hashes for a release, the lock admits no other file."""
    given = hashes.given_for(pin.name, pin.version, proposal.inputs.request.entries, proposal.plan)
    if not any(value.startswith("sha256:") for value in given):
        return links
    kept = [link for link in links if f"sha256:{link.sha256}" in given]
    if not kept:
        raise JaxfixError(
            Cause.DOWNLOAD_FAILED,
            f"No file of {pin} for this target has one of the hashes that were given for it.",
            "If they were made for another platform, leave them out. Otherwise, find out why the file has changed.",
        )
    return kept


def _hashed(pin: Pin, detail: Detail, proposal: Proposal) -> list[Link]:
    """Files without a hash are left out. If that leaves none, one is fetched and hashed."""
    repository = proposal.repository
    links = list(filter(None, (_link_to(pin, file, detail, repository) for file in pin.files)))
    copies: dict[str, list[Link]] = {}
    for link in links:
        copies.setdefault(link.filename, []).append(link)
    chosen = [_planned_copy(copies[filename], repository) for filename in sorted(copies)]
    hashed = [link for link in chosen if link.sha256]
    if hashed:
        return hashed
    if not links or (repository.sources.offline and not local_path(links[0].url)):
        raise JaxfixError(
            Cause.DOWNLOAD_FAILED, f"No file of {pin} is within reach, so it has no hash.", "Check the index."
        )
    if not local_path(links[0].url):
        proposal.pip.progress.step(f"Fetching {pin.name} to hash it")
    return [_with_its_hash(links[0], repository)]


def _planned_copy(copies: list[Link], repository: Repository) -> Link:
    """The plan rests on the first, and the others may differ from it. If an index has the same file, that is named."""
    first = copies[0]
    if not first.sha256 and len(copies) > 1:
        first = _with_its_hash(first, repository)
    return next((link for link in copies if link.uploaded and link.sha256 == first.sha256), first)


def _with_its_hash(link: Link, repository: Repository) -> Link:
    return link._replace(sha256=digest(repository.download(link)).partition(":")[2])


def _link_to(pin: Pin, file: File, detail: Detail, repository: Repository) -> Link | None:
    if not file.url and (repository.sources.offline or (detail is Detail.HASHES and file.sha256)):
        link = link_to(file.filename)
        return link and link._replace(sha256=file.sha256)
    return repository.link_to(pin.name, file)
