"""What a failure changes in the next plan, and which failures are final."""

from __future__ import annotations

from jaxfix.base.text import some_of
from jaxfix.index.repository import Repository
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.libraries import Lessons
from jaxfix.model.plan import Plan
from jaxfix.model.progress import Progress
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip.failures import FetchFailed
from jaxfix.planner.advice import NoPlan
from jaxfix.rules.causes import Cause
from jaxfix.workflows import legacy_wheels


class LibrariesFailed(Exception):
    """The smoke test found libraries that do not fit. `lessons` is all that the next plan is to heed."""

    def __init__(self, lessons: Lessons) -> None:
        self.lessons = lessons


class LegacyPageNeeded(Exception):
    """The plan was made from the bundled list of +cuda wheels, and the page itself must be read."""


class Setbacks:
    """Learns from a failure, or raises what the user should see.

    Each way of learning uses up what it acts on, so that the loop ends.
    """

    def __init__(self, repository: Repository, progress: Progress) -> None:
        self._repository, self._progress = repository, progress
        self.lessons = Lessons()
        self._abandoned: FetchFailed | None = None  # why the last plan was given up

    def learn_from_attempt(self, setback: Exception) -> None:
        if isinstance(setback, LegacyPageNeeded):
            legacy_wheels.read_page(self._repository, self._progress)
        elif isinstance(setback, LibrariesFailed):
            self._heed(setback.lessons)
        elif isinstance(setback, FetchFailed) and self._look_for_another_way(setback):
            self._abandoned = setback
        elif isinstance(setback, FetchFailed) and self.lessons.changes_the_plan:
            self._return_to_the_first_plan(setback)
        else:
            raise setback

    def learn_from_planning(self, error: JaxfixError) -> None:
        if self.lessons.changes_the_plan:
            self._return_to_the_first_plan(error)
            return
        if self._abandoned:  # the download is what failed, and this merely follows from it
            raise self._abandoned from None
        lacks_a_release = isinstance(error, NoPlan) and error.dead_end.unlisted and error.suggestions
        if isinstance(error, Refusal) and self._repository.is_closed:
            error.hints.append(remark(Topic.FILL_A_FOLDER))
        elif lacks_a_release and self._repository.sources.offline:
            error.hints.append(remark(Topic.TRY_REFRESH))
        elif isinstance(error, NoPlan) and self._repository.sources.routes.sources:
            urls = [source.url for source in self._repository.sources.routes.sources]
            error.hints.append(remark(Topic.OWN_SOURCES, urls=some_of(urls, 3)))
        elif error.cause is Cause.DOWNLOAD_FAILED and self._repository.sources.routes.sources:
            error.hints.append(remark(Topic.IF_ONLY_A_MIRROR))
        raise error

    def compare_with_the_abandoned(self, chosen: Plan) -> None:
        """Raise the failure of the last download if this plan needs the same files."""
        error = self._abandoned
        if error is None:
            return
        if all(_is_planned(package, chosen) for package in error.packages):
            raise error
        self._abandoned = None
        if any(names.has_cuda_tag(package.version) for package in error.packages):
            self._progress.note(legacy_wheels.about_the_stand_in(chosen))

    def _heed(self, lessons: Lessons) -> None:
        if lessons.exhausted:
            self._progress.note(remark(Topic.NOTHING_ELSE_FITS))
        self.lessons = lessons

    def _return_to_the_first_plan(self, error: JaxfixError) -> None:
        """Other versions are worth a try, and no more."""
        if self.lessons.pip_libraries:
            self._progress.note(error.message)
        self._abandoned = None
        self._heed(Lessons(exhausted=True))

    def _look_for_another_way(self, failure: FetchFailed) -> bool:
        """Whether the listing has changed, so that another plan may do without these files."""
        repository = self._repository
        if repository.legacy_page.location and any(names.has_cuda_tag(each.version) for each in failure.packages):
            repository.legacy_page.give_up()
            repository.reread(trusting_the_cache=True)
            return True
        listed = [each.name for each in failure.packages if not each.file.url]
        from_the_cached_list = any(names.in_stack(name) or name in repository.projects for name in listed)
        if repository.may_be_stale and from_the_cached_list:
            self._progress.step("A wheel did not arrive. Reading the index again")
            repository.reread(trusting_the_cache=False)
            return True
        return False


def _is_planned(package: PinnedPackage, chosen: Plan) -> bool:
    """An index may have put another file in the place of one, under the same name."""
    for pin in chosen.packages:
        if (pin.name, pin.version) == (package.name, package.version):
            sha256 = package.file.sha256
            return sha256 is None or any(file.sha256 in (None, sha256) for file in pin.files)
    return False
