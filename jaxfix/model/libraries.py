"""Libraries, which are the packages that use jax, and what is known of the jax that each fits."""

from __future__ import annotations

import enum
from typing import Mapping, NamedTuple

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Patch
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.rules.ecosystem import KNOWN_LIBRARIES, ONCE_CAME_ALONG


def is_library(dist: Dist) -> bool:
    """Whether it requires jax, under an extra or not, or is known to use it."""
    if names.in_stack(dist.name) or names.is_foreign_plugin(dist.name):
        return False
    return dist.name in KNOWN_LIBRARIES or bool(_lines_on_jax(dist))


def depends_on_jax(dist: Dist, markers: Mapping[str, str]) -> bool:
    """Whether its metadata or its name shows that it is of no use without jax."""
    return is_library(dist) and (dist.name in KNOWN_LIBRARIES or bool(names.active(_lines_on_jax(dist), markers)))


def declares_against(dist: Dist, jax: str, markers: Mapping[str, str]) -> bool:
    return any(not names.admits(str(wanted.specifier), jax) for wanted in names.active(_lines_on_jax(dist), markers))


def _lines_on_jax(dist: Dist) -> list[str]:
    return [line for line in dist.requires if names.required_name(line) in ("jax", "jaxlib")]


class Name(NamedTuple):
    """Something in a package: a module that must be importable, and the attributes that are then looked up in turn."""

    module: str
    attributes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.module, *self.attributes))

    @property
    def top(self) -> str:
        return self.module.partition(".")[0]


class Gap(NamedTuple):
    """A name that one jax lacks and others have."""

    name: Name
    first: str  # the nearest unbroken run of releases that have it
    last: str
    removed_in: str | None  # the release after that run, if the jax in question comes later; None if it comes earlier

    @property
    def jax_is_too_new(self) -> bool:
        return self.removed_in is not None


class Span(NamedTuple):
    """The run of jax releases with which one release of a library was measured to work."""

    version: str
    date: str
    oldest: str | None  # None, like `newest`, if it worked with none
    newest: str | None
    fails_up_to: str | None = None  # the jax before `oldest`, unless the declared requirements ruled that one out
    fails_from: str | None = None  # and likewise the one after `newest`

    def covers(self, jax: str) -> bool:
        return self.oldest is not None and names.admits(f">={self.oldest},<={self.newest}", jax)


class Trouble(enum.Enum):
    """Why a library failed when it was run."""

    JAX = enum.auto()  # it does not fit the jax beside it
    FELLOW = enum.auto()  # nor another package
    DISTURBED = enum.auto()  # whatever the cause, it worked before this install
    ITS_OWN = enum.auto()  # such as a missing display or optional dependency


class LibraryFailure(NamedTuple):
    """A library that could not be imported or used."""

    library: Dist
    error: str
    trouble: Trouble
    culprit: Dist  # the package whose code failed, which may be a dependency of `library`
    gap: Gap | None = None
    fellow: Dist | None = None  # the other package, where that is the trouble
    missing_module: str | None = None  # one that is no part of jax
    counts: bool = False  # it fails the smoke test
    worked_before: bool = False
    needs_numpy_1: bool = False  # something was compiled for that, and NumPy 2 is installed
    passed_through: tuple[str, ...] = ()  # the packages in the traceback

    @property
    def is_misfit(self) -> bool:
        """Whether another choice of packages could mend it."""
        return self.trouble is not Trouble.ITS_OWN or self.missing_module in ONCE_CAME_ALONG


class Lessons(NamedTuple):
    """What the smoke tests of an install have shown about its libraries, for the next plan."""

    requirements: tuple[Entry, ...] = ()
    patches: tuple[Patch, ...] = ()
    exhausted: bool = False  # nothing helped, so the plan is the first one again
    pip_libraries: bool = False  # the local CUDA failed

    @property
    def changes_the_plan(self) -> bool:
        return bool(self.requirements or self.patches or self.pip_libraries)

    def plus(self, more: Lessons) -> Lessons:
        requirements, patches = (*self.requirements, *more.requirements), (*self.patches, *more.patches)
        return Lessons(requirements, patches, pip_libraries=self.pip_libraries or more.pip_libraries)


class Hints(NamedTuple):
    """What is added to a request for the user's own program. Unlike lessons, they hold or there is no plan."""

    requirements: tuple[Entry, ...] = ()
    day: str = ""  # every package is to be from before it
    may_relax: bool = True
    may_compile: bool = True  # a release that has wheels only for other Pythons
    is_a_guess: bool = False  # a refusal will not be shown

    def plus(self, *entries: Entry) -> Hints:
        return self._replace(requirements=(*self.requirements, *entries))

    @property
    def reasons(self) -> list[Remark]:
        dated = [remark(Topic.AS_OF_THE_PROJECT, day=self.day)] if self.day else []
        added = (each for each in self.requirements if not each.constraint and not each.optional)
        return [
            *dated,
            *(remark(Topic.ADDED_FOR_THE_CODE, requirement=each.text, why=each.why) for each in added),
        ]
