"""Work out what a requirements file for the target must say."""

from __future__ import annotations

from typing import Sequence

from jaxfix.base.text import listed
from jaxfix.export.pinfile import PinFile
from jaxfix.model import names
from jaxfix.model.errors import BadInput
from jaxfix.model.plan import Action, Pin, PipChoice, Plan
from jaxfix.model.releases import File
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.request import Entry, Request
from jaxfix.pip import arguments, fetch, report
from jaxfix.system.urls import as_url
from jaxfix.workflows import changeset
from jaxfix.workflows.planning import LegacyPageNeeded, Proposal, plan_and_try
from jaxfix.workflows.portable import for_empty_environment, foreign_extras
from jaxfix.workflows.task import Services, Task


def pin_file(task: Task, services: Services, as_constraints: bool, with_hashes: bool) -> PinFile:
    carried: Sequence[Entry] = ()
    if not as_constraints:
        carried = _not_pinned(task.request)
    if with_hashes and carried:
        raise BadInput(
            f"jaxfix does not pin {listed(entry.text for entry in carried[:3])}, and pip wants hashes for all or none.",
            "Write the stack with --format constraints, and give that to `pip-compile --generate-hashes` or uv.",
        )

    def attempt(proposal: Proposal) -> PinFile:
        limits = [entry for entry in proposal.request.wanted if entry.ours and not (entry.locked or entry.moved)]
        contents = PinFile(proposal.plan, carried, _page_of_jaxlib(proposal), limits=limits)
        if carried and proposal.plan.relaxed:
            contents = _with_moves(contents, proposal)
        if carried and task.options.only_deps:
            contents = contents._replace(carried=list(map(_as_entry, proposal.plan.others)))
        if with_hashes:
            proposal = proposal._replace(plan=_all_pinned(proposal))
            return contents._replace(plan=proposal.plan, hashes=_hashes(proposal))
        return contents

    return plan_and_try(for_empty_environment(task), services, attempt)


def _with_moves(contents: PinFile, proposal: Proposal) -> PinFile:
    """pip would refuse a project beside the versions that overrule its pins, so its requirements stand for it."""
    plan = proposal.plan
    wanted = [entry for entry in _not_pinned(proposal.request) if not entry.implied]
    projects = tuple(str(choice.dist) for choice in proposal.projects.named) if proposal.projects else ()
    if any(move.source in projects for move in plan.relaxed):
        warning = remark(Topic.PROJECT_LEFT_OUT, projects=projects)
        return contents._replace(plan=plan._replace(warnings=(*plan.warnings, warning)), carried=wanted)
    places = [entry for entry in contents.carried if entry.direct]
    return contents._replace(
        carried=[*(entry for entry in wanted if not entry.of_project and not entry.direct), *places]
    )


def _as_entry(choice: PipChoice) -> Entry:
    if choice.place:
        return Entry.of(f"{choice.dist.name} @ {choice.place}")
    return Entry.of(f"{choice.dist.name}=={choice.dist.version}")


def _not_pinned(request: Request) -> list[Entry]:
    """The requirements that are pip's to resolve, and so go into the file as they were given."""
    return [*(entry for entry in request.wanted if not entry.ours), *foreign_extras(request)]


def _page_of_jaxlib(proposal: Proposal) -> str | None:
    """Where pip must be told to look for a tagged jaxlib."""
    jaxlib = next(pin for pin in proposal.plan.packages if pin.name == "jaxlib")
    if not names.has_cuda_tag(jaxlib.version):
        return None
    place = proposal.catalog.legacy_page
    if jaxlib.files and jaxlib.files[0].url:
        url = jaxlib.files[0].url
        place = proposal.catalog.pages_of.get(url, url)
    if place is None:
        return None
    return as_url(place)


def _all_pinned(proposal: Proposal) -> Plan:
    """The plan with pip's choices for what the index does not cover, since each needs a hash too."""
    plan, pip = proposal.plan, proposal.pip
    if not plan.unpinned:
        return plan
    if pip.options.sources.offline and not pip.options.sources.find_links:
        raise BadInput(f"The cached index does not cover {listed(plan.unpinned)}.", "Leave --offline out.")
    present = {pin.name for pin in plan.packages}
    pins = [
        Pin(choice.dist.name, choice.dist.version, Action.INSTALL, (File("", choice.sha256),))
        for choice in report.ask(pip, list(map(Entry.of, plan.unpinned)), plan.target.platform)
        if choice.dist.name not in present
    ]
    return plan._replace(packages=(*plan.packages, *pins), unpinned=())


def _hashes(proposal: Proposal) -> dict[str, list[str]]:
    """Hashes come from the index. A file that has none there is fetched and hashed."""
    plan, pip = proposal.plan, proposal.pip
    if proposal.catalog.legacy_page_unread and any(names.has_cuda_tag(pin.version) for pin in plan.changes):
        raise LegacyPageNeeded
    hashes = {pin.name: [f"sha256:{file.sha256}" for file in pin.files if file.sha256] for pin in plan.changes}
    unhashed = [package for package in changeset.of_plan(plan).stack if not package.file.sha256]
    if unhashed:
        pip.progress.step(f"Fetching {listed(package.name for package in unhashed)} to hash it")
        wheels = fetch.fetch(unhashed, pip.scratch.folder, pip, arguments.foreign_flags(plan.target.platform))
        for name, path in wheels.items():
            hashes[name].append(fetch.digest(path))
    return hashes
