"""What a family of messages means, and how sure that is."""

from __future__ import annotations

import enum
from typing import AbstractSet, Callable, Mapping, NamedTuple

from jaxfix.rules.causes import CAUSES, Cause
from jaxfix.rules.cuda_errors import CUDA_ERRORS, STUB_LIBRARY


class Rank(enum.IntEnum):
    """How surely a message names its cause. The surest comes first."""

    ROOT = 0  # names a fault that makes other, equally definite messages appear
    CERTAIN = 1  # names its cause
    LIKELY = 2  # usually has this cause
    GUESS = 3  # has several causes, of which this is the commonest
    VAGUE = 4  # says only that something on the GPU failed
    WRAPPER = 5  # introduces the real error
    FALLBACK = 6  # says only that JAX has no GPU
    WARNING = 7  # JAX works, but less well than it could
    HARMLESS = 8


class Clue(enum.Enum):
    """Something that a log shows about the machine that wrote it. It is never reported, but can change a cause."""

    WINDOWS = enum.auto()
    WSL = enum.auto()
    CONTAINER = enum.auto()
    CONDA = enum.auto()
    MAC = enum.auto()
    METAL = enum.auto()
    ARM = enum.auto()
    JETSON = enum.auto()
    AMD = enum.auto()
    TPU = enum.auto()
    NVIDIA = enum.auto()  # JAX's CUDA plugin
    NVIDIA_GPU = enum.auto()  # the card itself
    NEW_GPU = enum.auto()  # Blackwell or later
    GPUS_HIDDEN = enum.auto()  # by CUDA_VISIBLE_DEVICES
    CPU_FORCED = enum.auto()  # by JAX_PLATFORMS
    CONDA_CPU_BUILD = enum.auto()
    AMPLE_MEMORY = enum.auto()


ANY_GPU_FAULT = frozenset(CAUSES) - {
    Cause.PYTHON_DEP_DRIFT,
    Cause.BAD_XLA_FLAGS,
    Cause.HARMLESS_WARNING,
    Cause.NCCL_FAILURE,
}
NO_DRIVER = frozenset(
    {
        Cause.DRIVER_LIBRARY_MISMATCH,
        Cause.DRIVER_NOT_READY,
        Cause.DRIVER_TOO_OLD,
        Cause.GPU_NOT_EXPOSED,
        Cause.ENV_HIDES_GPU,
    }
)


class Wording(NamedTuple):
    """A reading of a message, which several rules can share and which a vendor's log can put in place of another."""

    cause: Cause
    summary: str  # empty: the rule's own
    remedy: str
    rank: Rank | None = None  # None: the rule's own


class Rule(NamedTuple):
    """A family of messages that share a cause. `rule`, `worded_rule` and `cuda_error_rule` make one."""

    cause: Cause
    rank: Rank
    texts: tuple[str, ...]
    summary: str  # empty: the cause's own, and likewise the remedy
    remedy: str
    # Given the rule and a text's values, it refines the rule, gives a mere clue, or rejects the match.
    read: Callable[..., Rule | Clue | None] | None
    follows: frozenset[Cause]  # causes that explain this message, when a surer message shows them
    when: Mapping[Clue, Cause]  # the cause instead, for the first of these clues that the log holds
    by_vendor: Mapping[Clue, Wording]  # the reading instead, for the vendor that the log shows
    shows: Clue | None  # the vendor that these messages give away
    mimics: Cause | None = None  # this fault has the symptoms of that cause, and not those of its own

    def saying(self, summary: str, cause: Cause | None = None, rank: Rank | None = None) -> Rule:
        """This rule with a more exact summary. A new cause brings its own remedy."""
        refined = self._replace(summary=summary)
        if cause is not None:
            refined = refined._replace(cause=cause, remedy="")
        if rank is not None:
            refined = refined._replace(rank=rank)
        return refined

    def worded(self, wording: Wording) -> Rule:
        refined = self._replace(cause=wording.cause, summary=wording.summary or self.summary, remedy=wording.remedy)
        if wording.rank is None:
            return refined
        return refined._replace(rank=wording.rank, follows=_usual_roots(wording.rank))

    def for_cuda_error(self, code: int) -> Rule:
        """This rule with the cause and the remedy that the live driver's error would get."""
        error = CUDA_ERRORS[code]
        refined = self._replace(cause=error.cause, remedy=error.remedy or "")
        if code == STUB_LIBRARY:  # with a stub loaded, everything else reports that there is no driver
            refined = refined._replace(mimics=Cause.GPU_NOT_EXPOSED)
        return refined

    def explains(self, other: Rule) -> bool:
        """Whether the other message is a symptom of this one's cause."""
        if self.mimics is not None:
            return self.mimics == other.cause or self.mimics in other.follows
        return self.cause in other.follows

    def meaning(self, values: tuple[str, ...]) -> Rule | Clue | None:
        if self.read is None:
            return self
        return self.read(self, *values)


class ClueRule(NamedTuple):
    """Texts that give a clue away."""

    clue: Clue
    texts: tuple[str, ...]
    read: Callable[..., Clue | None] | None = None  # given a text's values, it picks the clue or rejects the match

    def meaning(self, values: tuple[str, ...]) -> Clue | None:
        if self.read is None:
            return self.clue
        return self.read(*values)


def _usual_roots(rank: Rank) -> frozenset[Cause]:
    if Rank.GUESS <= rank <= Rank.FALLBACK:  # too unsure to stand beside a surer message
        return ANY_GPU_FAULT
    return frozenset()


def rule(
    cause: Cause,
    rank: Rank,
    *texts: str,
    summary: str = "",
    remedy: str = "",
    read: Callable[..., Rule | Clue | None] | None = None,
    follows: AbstractSet[Cause] | None = None,
    when: Mapping[Clue, Cause] | None = None,
    by_vendor: Mapping[Clue, Wording] | None = None,
    shows: Clue | None = None,
) -> Rule:
    if follows is None:
        follows = _usual_roots(rank)
    return Rule(cause, rank, texts, summary, remedy, read, frozenset(follows), when or {}, by_vendor or {}, shows)


def worded_rule(
    wording: Wording,
    rank: Rank,
    *texts: str,
    read: Callable[..., Rule | Clue | None] | None = None,
    follows: AbstractSet[Cause] | None = None,
    by_vendor: Mapping[Clue, Wording] | None = None,
    shows: Clue | None = None,
) -> Rule:
    plain = rule(wording.cause, rank, *texts, read=read, follows=follows, by_vendor=by_vendor, shows=shows)
    return plain._replace(summary=wording.summary, remedy=wording.remedy)


def cuda_error_rule(
    code: int,
    rank: Rank,
    *texts: str,
    summary: str = "",
    follows: AbstractSet[Cause] | None = None,
    when: Mapping[Clue, Cause] | None = None,
) -> Rule:
    """A rule for the symbols and sentences by which CUDA names one of its error codes."""
    return rule(CUDA_ERRORS[code].cause, rank, *texts, summary=summary, follows=follows, when=when).for_cuda_error(code)


def clue_rule(clue: Clue, *texts: str, read: Callable[..., Clue | None] | None = None) -> ClueRule:
    return ClueRule(clue, texts, read)
