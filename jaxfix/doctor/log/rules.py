"""What a message means and how sure that is, as records made from the rows of diagnoses.toml."""

from __future__ import annotations

import enum
from typing import AbstractSet, Iterable, Mapping, NamedTuple

from jaxfix.base.enums import StrEnum
from jaxfix.base.text import Numbers
from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause, explanations
from jaxfix.rules.diagnoses import Row
from jaxfix.rules.remedies import Advice, Value

_NOT_OF_THE_GPU = (
    *(Cause.PYTHON_DEP_DRIFT, Cause.BAD_XLA_FLAGS, Cause.NCCL_FAILURE),
    *(Cause.MISSING_PACKAGE, Cause.MISSING_SYSTEM_LIBRARY),
)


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


class Clue(StrEnum):
    """Something that a log shows about the machine that wrote it. It is never reported, but can change a reading."""

    WINDOWS = "windows"
    WSL = "wsl"
    CONTAINER = "container"
    CONDA = "conda"
    MAC = "mac"
    ARM = "arm"
    JETSON = "jetson"
    NEW_GPU = "new-gpu"  # Blackwell or later
    GPUS_HIDDEN = "gpus-hidden"  # by CUDA_VISIBLE_DEVICES
    CPU_FORCED = "cpu-forced"  # by JAX_PLATFORMS
    CONDA_CPU_BUILD = "conda-cpu-build"
    FULL_MEMORY = "full-memory"
    # A vendor's software, and then its hardware.
    NVIDIA = "nvidia"
    AMD = "amd"
    TPU = "tpu"
    METAL = "metal"
    NVIDIA_GPU = "nvidia-gpu"
    AMD_GPU = "amd-gpu"
    TPU_CHIP = "tpu-chip"
    # These are about one library that failed to load.
    FRAMEWORK = "framework"  # PyTorch or TensorFlow wanted it
    FRAMEWORKS_COPY = "its-frameworks-copy"  # the copy that loaded came with one of those
    FOR_JAX = "for-jax"  # JAX wanted it, or the log does not say who did
    ON_LIBRARY_PATH = "on-library-path"
    OUTSIDE_CONDA = "outside-conda"  # in a conda environment, a copy from elsewhere loaded


HARDWARE = {Clue.NVIDIA_GPU: Clue.NVIDIA, Clue.AMD_GPU: Clue.AMD, Clue.TPU_CHIP: Clue.TPU}  # and whose it is


class Rule(NamedTuple):
    """One meaning of a message."""

    cause: Cause
    rank: Rank
    summary: str = ""  # empty: the cause's own, and likewise the advice
    advice: Advice | None = None
    follows: frozenset[Cause] = frozenset()  # causes that explain this message, when a surer message shows them
    when: Mapping[str, Row | str] = {}  # the reading instead, for the first of these clues that the log holds
    shows: Clue | None = None  # what the message gives away
    vendor: Clue | None = None  # whose software prints it
    mimics: Cause | None = None  # this fault has the symptoms of that cause, and not those of its own
    loaded: tuple[str, Numbers] | None = None  # a CUDA library, and the version of it that the message names
    outside_packages: bool | None = None  # None: as for its cause
    is_exact: bool = False  # its summary tells what happened, and so holds whatever the cause turns out to be

    def saying(self, summary: str, cause: Cause | None = None, rank: Rank | None = None) -> Rule:
        """This rule with a more exact summary. A new cause brings its own remedy."""
        refined = self._replace(summary=summary)
        if cause is not None:
            refined = refined._replace(cause=cause, advice=None)
        if rank is not None:
            refined = refined._replace(rank=rank)
        return refined

    def worded(self, entry: Row | str) -> Rule:
        """This rule with another reading: a row, the name of a wording, or a cause."""
        row = _expanded(entry)
        reworded = self._replace(cause=Cause(row["cause"]), advice=diagnoses.advice_in(row))
        if "rank" in row:
            rank = Rank[row["rank"].upper()]
            reworded = reworded._replace(rank=rank, follows=_usual_roots(rank))
        if "follows" in row:
            reworded = reworded._replace(follows=_causes_in(row["follows"]))
        if row.get("summary") and (not self.is_exact or reworded.rank is Rank.HARMLESS):
            reworded = reworded._replace(summary=row["summary"])
        mimics = Cause(row["mimics"]) if "mimics" in row else None
        return reworded._replace(mimics=mimics, outside_packages=row.get("outside-packages"))

    def reading_for(self, clues: AbstractSet[Clue]) -> Row | str | None:
        """Its other reading, for the first of its clues that is among these."""
        return next((entry for clue, entry in self.when.items() if clue in clues), None)

    def unsure(self) -> Rule:
        """This rule as a guess, which any surer fault explains."""
        return self._replace(rank=Rank.GUESS, follows=_causes_in(["any-fault"]))

    def explains(self, other: Rule) -> bool:
        """Whether the other message is a symptom of this one's cause."""
        if self.mimics is not None:
            return self.mimics == other.cause or self.mimics in other.follows
        return self.cause in other.follows


class Sighting(NamedTuple):
    """Something with a meaning, at one place in a log."""

    rule: Rule
    quote: str
    values: Mapping[str, Value] = {}  # for the rule's summary and advice
    package: str | None = None  # the library that it is about
    chunk: int = 0
    start: int = 0  # in the squeezed text of that chunk
    end: int = 0
    was_raised: bool = False  # it is the message of an exception
    symptoms: tuple[str, ...] = ()

    def overlaps(self, other: Sighting) -> bool:
        return self.chunk == other.chunk and self.start < other.end and other.start < self.end


def rule_of(entry: Row | str, rank: Rank = Rank.LIKELY) -> Rule:
    """`rank` counts where the entry has none."""
    row = _expanded(entry)
    rule = Rule(Cause(row["cause"]), rank, follows=_usual_roots(rank), when=row.get("when", {})).worded(row)
    if "shows" in row:
        shows = Clue(row["shows"])
        return rule._replace(shows=shows, vendor=HARDWARE.get(shows, shows))
    vendor = row.get("vendor") or diagnoses.document()["cause"][rule.cause].get("vendor")
    return rule._replace(vendor=vendor and Clue(vendor))


def _expanded(entry: Row | str) -> Row:
    tables = diagnoses.document()
    if isinstance(entry, str):
        return dict(tables["wording"].get(entry) or {"cause": entry, "summary": tables["cause"][entry]["summary"]})
    for table in ("wording", "cuda-error"):
        if table in entry:
            shared = tables[table][str(entry[table])]
            return {**shared, **entry, "when": {**shared.get("when", {}), **entry.get("when", {})}}
    return entry


def _usual_roots(rank: Rank) -> frozenset[Cause]:
    if Rank.GUESS <= rank <= Rank.FALLBACK:  # too unsure to stand beside a surer message
        return _causes_in(["any-gpu-fault"])
    return frozenset()


def _causes_in(names: Iterable[str]) -> frozenset[Cause]:
    faults = explanations().keys() - {Cause.HARMLESS_WARNING, Cause.NOT_AN_INSTALL_FAULT}
    groups = {"any-fault": faults, "any-gpu-fault": faults.difference(_NOT_OF_THE_GPU), **diagnoses.document()["group"]}
    return frozenset(Cause(slug) for name in names for slug in groups.get(name, [name]))
