"""Requirements that know where they come from, and the objections that broken ones give rise to."""

from __future__ import annotations

import enum
from typing import NamedTuple

from jaxfix.model.remarks import Remark, Wordable
from jaxfix.rules.basis import Basis
from jaxfix.rules.causes import Cause


class Origin(enum.Enum):
    """Who makes a requirement."""

    USER = enum.auto()
    NEIGHBOUR = enum.auto()  # a package outside the stack, installed or about to be
    RULE = enum.auto()  # one of jaxfix's own tables
    DECLARED = enum.auto()  # the metadata of a wheel of the stack


class Need(NamedTuple):
    """A requirement, with who makes it and why."""

    name: str
    spec: str
    origin: Origin
    by: str = ""  # the package that makes it, with its version
    cause: Cause = Cause.WHEEL_NOT_RESOLVABLE  # what to call it if it cannot be met
    extras: tuple[str, ...] = ()
    installs: bool = True  # False for a constraint, which binds only if something else brings the package in
    why: Wordable = ""  # for a rule
    basis: Basis | None = None
    moved: bool = False  # it is the user's, but --relax gave it its version
    hard: bool = True  # False for a preference
    url: str = ""  # where it names a place, and no release of an index

    @property
    def requirement(self) -> str:
        return self.name + self.spec


class Patch(NamedTuple):
    """What a run of a library's releases needs of jax, and does not declare.

    A need with no specifier says that they were looked at, and found to need nothing more.
    """

    library: str
    oldest: str
    newest: str
    need: Need


def on_jax(spec: str, why: Wordable = "", hard: bool = True) -> Need:
    """The need of a patch, or of the user's own code."""
    return Need("jax", spec, Origin.RULE, cause=Cause.PYTHON_DEP_DRIFT, installs=False, why=why, hard=hard)


class Distance(enum.IntEnum):
    """How far a release is from being installable at all."""

    HAS_WHEEL = 0
    NO_WHEEL = 1  # it has none for the target
    OTHER_PYTHON = 2  # it is not even meant for this Python


class Objection(NamedTuple):
    """Why a set of packages cannot work, or why another would be better."""

    cause: Cause
    why: Remark
    hard: bool = True  # False for a preference
    basis: Basis | None = None
    blames: str | None = None  # the neighbour behind it
    waivable: bool = True  # no --allow makes a missing wheel exist
    distance: Distance = Distance.HAS_WHEEL
    effort: int = 0  # how much would have to change on the machine, where options differ in that
    unseats: bool = False  # a preference that counts even against the installed jax


class ObjectionsTo(NamedTuple):
    """Objections to a jax that the sentence has just named, and can therefore call "it"."""

    jax: str
    objections: tuple[Objection, ...]
