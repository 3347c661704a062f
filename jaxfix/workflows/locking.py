"""Find the address, the hash and the upload time of every file in a plan, for a pylock.toml."""

from __future__ import annotations

from jaxfix.base.text import some_of
from jaxfix.export.pylock import Lock, Locked
from jaxfix.index.shelf import Shelf
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.links import Link, link_to
from jaxfix.model.plan import Pin, PipChoice
from jaxfix.model.releases import File
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip import arguments, fetch
from jaxfix.rules.causes import Cause
from jaxfix.system import process
from jaxfix.system.urls import local_path
from jaxfix.workflows.planning import Proposal, plan_and_try
from jaxfix.workflows.portable import for_empty_environment
from jaxfix.workflows.task import Services, Task

_WIDTH = 6


def lock(task: Task, services: Services) -> Lock:
    """`fetching` holds the plan to files that are within reach, and to a full answer from pip."""
    return plan_and_try(for_empty_environment(task)._replace(fetching=True), services, _locked)


def _locked(proposal: Proposal) -> Lock:
    plan, pip = proposal.plan, proposal.pip
    pip.progress.step("Looking up the files")
    with Shelf(pip.with_options(pip.options._replace(uploaded_prior_to=None)), plan.target.platform) as shelf:
        packages = process.in_parallel(lambda pin: _of_pin(pin, shelf), plan.changes, _WIDTH)
        packages += process.in_parallel(lambda choice: _of_choice(choice, shelf), plan.others, _WIDTH)
        packages = [_hashed(package, proposal, shelf) for package in packages]
    undated = [package.name for package in packages if not all(link.uploaded for link in package.files)]
    if undated:
        pip.progress.note(f"No upload time is known for {some_of(undated, 3)}, so pip cannot hold this lock to a date.")
    unhashable = [package.name for package in packages if package.place and not package.sha256]
    if unhashable:
        pip.progress.note(
            f"Only uv can install this lock: pip wants a hash for {some_of(unhashable, 3)}, and a folder or a "
            "repository has none. For pip, lock a project's dependencies alone, with -r or --only-deps."
        )
    return Lock(plan, tuple(packages))


def _of_pin(pin: Pin, shelf: Shelf) -> Locked:
    """A wheel from the legacy page, or from the user's own links, is locked where it is."""
    file = next(iter(pin.files), File(""))
    link = link_to(file.url or "")
    if link:
        return Locked(pin.name, pin.version, (link._replace(sha256=file.sha256),))
    return Locked(pin.name, pin.version, _listed(pin.name, pin.version, shelf))


def _of_choice(choice: PipChoice, shelf: Shelf) -> Locked:
    name, version = choice.dist.name, choice.dist.version
    if choice.place:
        return Locked(name, version, place=choice.place, sha256=choice.sha256, editable=choice.origin is None)
    return Locked(name, version, _listed(name, version, shelf))


def _listed(name: str, version: str, shelf: Shelf) -> tuple[Link, ...]:
    """The wheels of one release that suit the target, or else its sdist. Of two copies, that of an index is taken."""
    links = [link for link in shelf.installable(name) if names.version(link.version) == names.version(version)]
    links = [link for link in links if not link.yanked] or links
    if not links:
        raise _not_found(name, version)
    by_name = {link.filename: link for link in sorted(links, key=lambda link: (bool(link.uploaded), bool(link.sha256)))}
    wheels = [by_name[filename] for filename in sorted(by_name) if by_name[filename].is_wheel]
    return tuple(wheels or list(by_name.values())[:1])


def _hashed(package: Locked, proposal: Proposal, shelf: Shelf) -> Locked:
    """Files without a hash are left out. If that leaves none, one is fetched and hashed."""
    hashed = tuple(link for link in package.files if link.sha256)
    if hashed or package.place:
        return package._replace(files=hashed)
    link, pip = package.files[0], proposal.pip
    path = local_path(link.url)
    if path is None:
        pip.progress.step(f"Fetching {package.name} to hash it")
    if path is None and link.is_wheel:
        wheel = PinnedPackage(package.name, package.version, File(link.filename, url=link.url))
        flags = arguments.foreign_flags(proposal.plan.target.platform)
        path = fetch.fetch([wheel], pip.scratch.new_folder(), pip, flags)[package.name]
    path = path or shelf.fetch(link)
    if path is None:
        raise _not_found(package.name, package.version)
    return package._replace(files=(link._replace(sha256=fetch.digest(path).partition(":")[2]),))


def _not_found(name: str, version: str) -> JaxfixError:
    return JaxfixError(
        Cause.DOWNLOAD_FAILED,
        f"No file of {name} {version} could be read from the index, so it cannot be locked.",
        "Check the connection. jaxfix cannot use a login in a keyring: put it in netrc.",
    )
