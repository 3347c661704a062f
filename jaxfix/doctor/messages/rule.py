"""What a family of messages means, and how sure that is."""

from __future__ import annotations

from typing import Callable, NamedTuple

from jaxfix.rules.causes import CAUSES

# Ranks, surest first.
ROOT = 0  # names a fault that makes other, equally definite messages appear
CERTAIN = 1  # names its cause
LIKELY = 2  # usually has this cause
GUESS = 3  # has several causes, of which this is the commonest
VAGUE = 4  # says only that something on the GPU failed
WRAPPER = 5  # introduces the real error
FALLBACK = 6  # says only that JAX has no GPU
WARNING = 7  # JAX works, but less well than it could
HARMLESS = 8
CLUE = 9  # never reported: says what kind of machine wrote the log. Its `cause` is the clue's name.

ANY_GPU_FAULT = frozenset(CAUSES) - {"python-dep-drift", "bad-xla-flags", "harmless-warning", "nccl-failure"}
NO_DRIVER = frozenset(
    {"driver-library-mismatch", "driver-not-ready", "driver-too-old", "gpu-not-exposed", "env-hides-gpu"}
)


class Rule(NamedTuple):
    cause: str
    rank: int
    texts: tuple[str, ...]
    summary: str  # empty: the cause's own, and likewise the remedy
    remedy: str
    read: Callable[..., Rule | None] | None  # given the rule and a text's values, refines the rule or rejects the match
    follows: frozenset[str]  # causes that explain this message, when a surer message shows them
    when: tuple[tuple[str, str], ...]  # (clue, the cause instead)

    def saying(self, summary: str, cause: str = "", rank: int | None = None, remedy: str = "") -> Rule:
        return self._replace(
            summary=summary,
            cause=cause or self.cause,
            rank=self.rank if rank is None else rank,
            remedy=remedy or ("" if cause else self.remedy),
        )


def rule(
    cause: str,
    rank: int,
    *texts: str,
    summary: str = "",
    remedy: str = "",
    read: Callable[..., Rule | None] | None = None,
    follows: frozenset[str] | set[str] | None = None,
    when: dict[str, str] | None = None,
) -> Rule:
    if follows is None:
        follows = ANY_GPU_FAULT if GUESS <= rank <= FALLBACK else frozenset()
    return Rule(cause, rank, texts, summary, remedy, read, frozenset(follows), tuple((when or {}).items()))
