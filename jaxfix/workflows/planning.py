"""The one loop that plans, tries the plan, and plans again without what failed.

To add a way of planning again, have the attempt raise an error that carries the facts, and add a function to
`_REVISIONS` that turns that error into new grounds. Each must use up what it acts on, so that the loop ends.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable, Iterable, NamedTuple, TypeVar

from jaxfix import backends
from jaxfix.base.text import some_of
from jaxfix.compat.demands import intent_of
from jaxfix.index import catalog, legacy
from jaxfix.index.catalog import Catalog
from jaxfix.model import names
from jaxfix.model.backend import Accelerator
from jaxfix.model.errors import BadInput, JaxfixError, Refusal
from jaxfix.model.libraries import Lessons
from jaxfix.model.plan import Plan
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, Wordable, remark
from jaxfix.model.request import Request
from jaxfix.pip.failures import FetchFailed, ToolFailed
from jaxfix.pip.runner import Pip
from jaxfix.planner.advice import NoPlan
from jaxfix.planner.records import Inputs
from jaxfix.rules.causes import Cause
from jaxfix.workflows import legacy_page
from jaxfix.workflows.drafting import Draft, Drafter, Setting
from jaxfix.workflows.task import Services, Task

if TYPE_CHECKING:
    from jaxfix.workflows.projects import Projects

Result = TypeVar("Result")
_MAX_CORRECTIONS = 3  # each costs the download of a jaxlib, about 200 MB


class Proposal(NamedTuple):
    """A plan that is ready to be tried, with what is needed to fetch it."""

    plan: Plan
    catalog: Catalog
    pip: Pip
    lessons: Lessons  # those that it was made with
    request: Request  # as it was planned: with the pins moved, and the projects' own among them
    projects: Projects | None


class PlanAgain(Exception):
    """Nothing has gone wrong, but the plan rests on something that can now be known better."""


class LegacyPageNeeded(PlanAgain):
    """The plan was made from the bundled list of +cuda wheels, and the page itself must be read."""


class MetadataDiffers(PlanAgain):
    """A fetched wheel has other requirements than the catalog gave it."""

    def __init__(self, corrected: Release) -> None:
        self.corrected = corrected


class LibrariesFailed(PlanAgain):
    """The smoke test found libraries that do not fit. `lessons` is all that the next plan is to heed."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons


class _Grounds(NamedTuple):
    """What the next plan is made from."""

    catalog: Catalog
    ask_pip: bool = True
    abandoned: _Setback | None = None  # a plan whose +cuda wheel would not come
    unfetched: _Setback | None = None  # a plan whose other wheels would not come, made before the index was reread
    corrected: tuple[str, ...] = ()  # the jaxlibs that were fetched, and had other requirements than the catalog's
    lessons: Lessons = Lessons()
    projects: Projects | None = None  # where their pins are read as the request's
    has_looked_for_projects: bool = False
    relaxed: Draft | None = None  # the next plan, where finding which pins to move has already made it


class _Setback(NamedTuple):
    """What stopped one round. `plan` is None if it stopped the planning itself."""

    error: JaxfixError | PlanAgain
    plan: Plan | None


class _Job(NamedTuple):
    """What stays the same from round to round."""

    task: Task
    services: Services
    drafter: Drafter


def plan(task: Task, services: Services) -> Plan:
    return plan_and_try(task, services, lambda proposal: proposal.plan)


def plan_and_try(task: Task, services: Services, attempt: Callable[[Proposal], Result]) -> Result:
    """Give `attempt` the best plan and, as long as its failure teaches something, the next best."""
    grounds = _Grounds(catalog.load(task.options.sources, task.request, task.fetching, services.progress))
    drafter = Drafter(task, _pip_for(task, grounds.catalog, services))
    job = _Job(task, services, drafter)
    if _expects_pins_to_move(task):
        grounds = _with_projects(job, grounds)
    while True:
        try:
            draft = grounds.relaxed or drafter.draft(_setting(task, grounds))
        except JaxfixError as error:
            grounds = _revised(job, grounds, _Setback(error, plan=None))
            continue
        chosen, grounds = draft.plan, grounds._replace(relaxed=None)
        revised = _read_listings(job, grounds, _Setback(PlanAgain(), chosen))
        if revised:
            grounds = revised
            continue
        if grounds.abandoned:
            services.progress.note(_replacement_note(grounds.abandoned, chosen))
            grounds = grounds._replace(abandoned=None)
        if grounds.unfetched:
            _refuse_the_same_downloads(chosen, grounds.unfetched)
        _refuse_endless_downloads(chosen, grounds)
        try:
            if legacy_page.must_be_read(chosen, task, grounds.catalog):
                raise LegacyPageNeeded
            return attempt(
                Proposal(chosen, grounds.catalog, draft.pip, grounds.lessons, draft.request, grounds.projects)
            )
        except (JaxfixError, PlanAgain) as error:
            grounds = _revised(job, grounds, _Setback(error, chosen))


def _pip_for(task: Task, found: Catalog, services: Services) -> Pip:
    options = task.options._replace(sources=found.sources)
    resolves_others = any(not entry.ours for entry in task.request.wanted)
    private_cache = options.sources.no_cache and resolves_others
    scratch, progress = services
    return Pip(task.environment, options, scratch, progress, private_cache, task.installer, task.fetching)


def _setting(task: Task, grounds: _Grounds) -> Setting:
    inputs = Inputs(task.machines, task.destination, task.request, grounds.catalog.listing(), backends.VENDORS)
    if grounds.catalog.legacy_page is None:
        inputs = inputs._replace(out_of_reach=legacy.bundled())
    return Setting(inputs, grounds.lessons, grounds.projects, grounds.ask_pip)


def _expects_pins_to_move(task: Task) -> bool:
    """Then pip should not resolve a project's own pins first, which may fetch gigabytes in vain."""
    has_moved_before = any(dist.waived for dist in task.destination.dists.values())
    return (task.request.relax or has_moved_before) and any(entry.direct for entry in task.request.wanted)


def _with_projects(job: _Job, grounds: _Grounds) -> _Grounds:
    from jaxfix.workflows import projects

    grounds = grounds._replace(has_looked_for_projects=True)
    if job.task.options.no_deps:
        return grounds
    try:
        return grounds._replace(projects=projects.find(_setting(job.task, grounds).inputs, job.drafter.pip))
    except ToolFailed:  # it will fail the same way when it is resolved, and that is reported
        return grounds


def _replacement_note(abandoned: _Setback, chosen: Plan) -> Wordable:
    assert abandoned.plan
    if chosen.pins == abandoned.plan.pins:  # the wheel was the user's own link, and there is no other
        raise abandoned.error
    if any(map(names.plugin_major, chosen.pins)):
        return remark(Topic.FELL_BACK_ON_PLUGIN, version=chosen.pins["jax"])
    return remark(Topic.FELL_BACK_ON_JAXLIB, version=chosen.pins["jaxlib"])


def _refuse_the_same_downloads(chosen: Plan, unfetched: _Setback) -> None:
    assert unfetched.plan
    before, now = ({(pin.name, pin.version) for pin in each.changes} for each in (unfetched.plan, chosen))
    if now == before:  # the index still lists them, so it was not the plan that was wrong
        raise unfetched.error


def _refuse_endless_downloads(chosen: Plan, grounds: _Grounds) -> None:
    jaxlib = chosen.pins.get("jaxlib", "")
    is_another_guess = names.has_cuda_tag(jaxlib) and jaxlib not in grounds.corrected
    if is_another_guess and len(grounds.corrected) >= _MAX_CORRECTIONS:
        problem = remark(Topic.METADATA_KEEPS_DIFFERING, versions=grounds.corrected)
        raise Refusal(Cause.WHEEL_NOT_RESOLVABLE, problem, remark(Topic.PIN_THE_JAXLIB))


def _revised(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds:
    """New grounds after a setback. If there are none, the error that the user should see is raised."""
    for revision in _REVISIONS:
        revised = revision(job, grounds, setback)
        if revised:
            return revised
    error, is_offline = setback.error, job.task.options.sources.offline
    if _may_be_the_pins(setback) and not job.task.request.relax and not grounds.abandoned:
        assert isinstance(error, JaxfixError)
        error = job.drafter.with_advice(error, _setting(job.task, grounds))
    if isinstance(error, Refusal) and setback.plan is None:
        if grounds.abandoned:  # the download is what failed; this refusal merely follows from it
            raise grounds.abandoned.error from None
        if grounds.catalog.closed:
            error.hints.append(remark(Topic.FILL_A_FOLDER))
        elif isinstance(error, NoPlan) and error.dead_end.unlisted and error.suggestions and is_offline:
            error.hints.append(remark(Topic.TRY_REFRESH))
    raise error


def _read_legacy_page(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    page_may_help = isinstance(setback.error, NoPlan) and legacy_page.may_read_own(job.task, grounds.catalog)
    if grounds.catalog.legacy_page_unread and (page_may_help or isinstance(setback.error, LegacyPageNeeded)):
        return grounds._replace(catalog=catalog.with_legacy_page_read(grounds.catalog, job.services.progress))
    return None


def _read_listings(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    """Those for ROCm and TPUs are read only when a plan, or a refusal, has turned out to rest on them."""
    involved: Iterable[Accelerator] = ()
    if setback.plan:
        involved = setback.plan.accelerators
    elif isinstance(setback.error, NoPlan):
        involved = setback.error.accelerators
    kinds = grounds.catalog.unread.intersection(involved)
    if not kinds:
        return None
    return grounds._replace(
        catalog=catalog.with_listings_read(grounds.catalog, kinds, job.task.fetching, job.services.progress)
    )


def _drop_legacy_page(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    if not isinstance(setback.error, FetchFailed) or grounds.catalog.legacy_page is None:
        return None
    if any(names.has_cuda_tag(package.version) for package in setback.error.packages):
        return grounds._replace(catalog=grounds.catalog.without_legacy_page(), abandoned=setback)
    return None


def _reread_index(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    """A refusal or a missing wheel may come of a listing that is out of date."""
    if not grounds.catalog.may_be_stale:
        return None
    if isinstance(setback.error, FetchFailed) and setback.plan:
        listed = {pin.name for pin in setback.plan.changes}
        if not any(package.name in listed and not package.file.url for package in setback.error.packages):
            return None
        job.services.progress.step("A wheel did not arrive. Reading the index again")
        grounds = grounds._replace(unfetched=setback)
    elif not isinstance(setback.error, NoPlan):
        return None
    return grounds._replace(catalog=catalog.with_index_reread(grounds.catalog, job.task.request, job.services.progress))


def _correct_metadata(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    if not isinstance(setback.error, MetadataDiffers):
        return None
    wheel = setback.error.corrected
    job.services.progress.step(f"Planning again, with the requirements that {wheel} itself declares")
    return grounds._replace(catalog=grounds.catalog.correcting(wheel), corrected=(*grounds.corrected, wheel.version))


def _unpack_projects(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    if grounds.has_looked_for_projects or not _may_be_the_pins(setback):
        return None
    grounds = _with_projects(job, grounds)
    return grounds if grounds.projects else None


def _move_pins(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    task = job.task
    if not task.request.relax or not _may_be_the_pins(setback):
        return None
    if isinstance(setback.error, ToolFailed) and task.options.sources.offline and not task.fetching:
        return None  # pip had no index
    draft, refusal = job.drafter.rescue(_setting(job.task, grounds), getattr(setback.error, "incoming", ()))
    if draft:
        return grounds._replace(relaxed=draft)
    if refusal and not isinstance(setback.error, NoPlan) and not grounds.lessons.changes_the_plan:
        raise refusal
    return None


def _may_be_the_pins(setback: _Setback) -> bool:
    return setback.plan is None and isinstance(setback.error, (NoPlan, ToolFailed))


def _do_without_pip(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    """Offline, or for another machine's Python, pip may fail through no fault of the request."""
    pip_failed = setback.plan is None and not isinstance(setback.error, (Refusal, BadInput))
    excused = not job.task.fetching and (job.task.options.sources.offline or job.task.imagined is not None)
    if not pip_failed or not excused or not grounds.ask_pip:
        return None
    if intent_of(job.task.request.wanted).foreign:  # without pip's answer, the plan would be the CPU build
        return None
    unread = tuple(entry.text for entry in job.task.request.wanted if not entry.ours)
    if unread:
        job.services.progress.note(remark(Topic.PLANNED_WITHOUT, requirements=some_of(unread, 4)))
    else:
        job.services.progress.note(remark(Topic.PLANNED_WITHOUT_EXTRA))
    return grounds._replace(ask_pip=False)


def _heed_the_smoke_test(job: _Job, grounds: _Grounds, setback: _Setback) -> _Grounds | None:
    """Other versions are worth a try, and no more. Where they cannot be had, the first plan is the one to report on."""
    if isinstance(setback.error, LibrariesFailed):
        lessons = setback.error.lessons
    elif grounds.lessons.changes_the_plan and (setback.plan is None or isinstance(setback.error, FetchFailed)):
        relaxed = job.task.request.relax and _move_pins(job, grounds, setback)
        if relaxed:
            return relaxed
        if grounds.lessons.pip_libraries and isinstance(setback.error, JaxfixError):
            job.services.progress.note(setback.error.message)
        lessons = Lessons(exhausted=True)
    else:
        return None
    if lessons.exhausted:
        job.services.progress.note(remark(Topic.NOTHING_ELSE_FITS))
    return grounds._replace(lessons=lessons)


_REVISIONS = (
    _read_listings,
    _read_legacy_page,
    _drop_legacy_page,
    _heed_the_smoke_test,
    _reread_index,
    _correct_metadata,
    _unpack_projects,
    _move_pins,
    _do_without_pip,
)
