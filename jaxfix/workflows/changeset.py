"""Turn a plan into the exact packages to fetch, install and remove."""

from __future__ import annotations

from typing import Mapping, NamedTuple

from jaxfix.model.plan import Pin
from jaxfix.model.releases import File, Place
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip.failures import unusable_wheel
from jaxfix.system import process
from jaxfix.workflows import hashes
from jaxfix.workflows.proposals import Proposal

_WIDTH = 12


class ChangeSet(NamedTuple):
    """What is to be done to an environment."""

    to_fetch: tuple[PinnedPackage, ...]
    to_build: Mapping[str, Place] = {}  # folders, repositories and archives of source, which become wheels first
    unlisted: Mapping[str, Place] = {}  # those that pip installs from where they are, so their files cannot be listed
    remove: tuple[str, ...] = ()

    @property
    def names(self) -> set[str]:
        """Every project that it touches."""
        return {*(package.name for package in self.to_fetch), *self.to_build, *self.unlisted, *self.remove}


def entries_of(places: Mapping[str, Place]) -> list[Entry]:
    """The user's own words, since they keep the logins and the options."""
    return [place.entry._replace(constraint=False) for place in places.values()]


def of_plan(proposal: Proposal) -> ChangeSet:
    changes = proposal.plan.changes
    sources = {pin.name: pin.place for pin in changes if pin.place and not pin.files}
    files = [pin for pin in changes if pin.name not in sources]
    return ChangeSet(
        tuple(process.in_parallel(lambda pin: located(pin, proposal), files, _WIDTH)),
        to_build={name: place for name, place in sources.items() if not place.entry.editable},
        unlisted={name: place for name, place in sources.items() if place.entry.editable},
        remove=proposal.plan.remove,
    )


def located(pin: Pin, proposal: Proposal) -> PinnedPackage:
    """The file to fetch, and where it is now. Of several, it is the best one that the user has a hash for."""
    digests = hashes.given_for(pin.name, pin.version, proposal.inputs.request.entries, proposal.plan)
    files = (*pin.files, *_sdists(pin, proposal)) if digests else pin.files
    file = min(files, key=lambda file: f"sha256:{file.sha256}" not in digests, default=File(""))
    package = PinnedPackage(pin.name, pin.version, file, digests, named_by_url=pin.place is not None)
    link = proposal.repository.link_to(pin.name, file)
    if link is None:
        raise unusable_wheel(package, f"The index no longer lists {file.filename or pin}.")
    if file.sha256 and link.sha256 not in (None, file.sha256):
        raise unusable_wheel(package, f"The index now has another file under the name {file.filename}.")
    warning = remark(Topic.YANKED, release=str(pin))
    if link.yanked and warning not in proposal.plan.warnings:  # that happened after the listing was cached
        proposal.pip.progress.note(warning)
    if pin.place and pin.place.other_hash and not digests:
        package = package._replace(hashes=(":".join(pin.place.other_hash),))
    return package._replace(url=link.url, file=file._replace(sha256=link.sha256 or file.sha256))


def _sdists(pin: Pin, proposal: Proposal) -> list[File]:
    """As with pip, one stands in for the wheels where it alone has the user's hash."""
    if pin.place or proposal.inputs.request.wheels.of(pin.name):
        return []
    same = (release for release in proposal.repository.releases(pin.name) if release.version == pin.version)
    return [file for release in same for file in release.files if not file.is_wheel]
