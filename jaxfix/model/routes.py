"""Which indexes are asked for which package, where a project, a lock or uv's settings say so."""

from __future__ import annotations

from typing import Callable, Mapping, NamedTuple, Tuple

from jaxfix.base.enums import StrEnum
from jaxfix.model.links import Link


class Source(NamedTuple):
    """An index, a page or folder of files, or one file."""

    url: str
    is_flat: bool = False  # it has no page for each project
    denies_what_it_lacks: bool = True  # so HTTP 403 need not be an error


PUBLIC = Source("")  # the public index, for which pip's own indexes stand
Tier = Tuple[Source, ...]  # sources whose releases are pooled; of one version, that of the first counts


class Offer(NamedTuple):
    """A file, and the source that has it."""

    source: Source
    link: Link


class Strategy(StrEnum):
    """When the next tier is asked. The values are uv's."""

    FIRST_INDEX = "first-index"  # if this one lacks the project
    FIRST_MATCH = "unsafe-first-match"  # also if none of its releases will do
    BEST_MATCH = "unsafe-best-match"  # always


class Routes(NamedTuple):
    """The sources in their order, and the packages that are tied to their own. An empty one leaves all to pip's."""

    first: tuple[Source, ...] = ()  # each is a tier
    default: Tier | None = None  # in place of the public index; an empty one turns that off
    last: tuple[Source, ...] = ()  # each is a tier
    strategy: Strategy | None = None
    tied: Mapping[str, Tier] = {}  # by name, or by a pattern with * in it; an empty tier is no index at all

    def __bool__(self) -> bool:
        """Whether any package is kept from the public index, or may come from another."""
        return bool(self.sources) or () in (self.default, *self.tied.values())

    @property
    def sources(self) -> list[Source]:
        """All but the public index."""
        tiers = (self.first, self.default or (), self.last, *self.tied.values())
        return list(dict.fromkeys(source for tier in tiers for source in tier if source != PUBLIC))

    @property
    def reaches_the_public_index(self) -> bool:
        return self.default is None or PUBLIC in (*self.first, *self.default, *self.last)

    def tie_of(self, name: str) -> Tier | None:
        if name in self.tied:
            return self.tied[name]
        patterns = [pattern for pattern in self.tied if "*" in pattern]
        if not patterns:
            return None
        from fnmatch import fnmatchcase

        return next((self.tied[pattern] for pattern in patterns if fnmatchcase(name, pattern)), None)

    def tiers(self, name: str) -> list[Tier]:
        tie = self.tie_of(name)
        if tie is not None:
            return [tie]
        default = (PUBLIC,) if self.default is None else self.default
        if self.strategy is Strategy.BEST_MATCH:
            return [(*self.first, *default, *self.last)]
        return [*((source,) for source in self.first), default, *((source,) for source in self.last)]

    def is_routed(self, name: str) -> bool:
        """False where the public index alone serves the package."""
        return self.tiers(name) != [(PUBLIC,)]

    def plus(self, later: Routes) -> Routes:
        """Where both speak of one thing, this one has the say."""
        return Routes(
            first=tuple(dict.fromkeys((*self.first, *later.first))),
            default=later.default if self.default is None else self.default,
            last=tuple(dict.fromkeys((*self.last, *later.last))),
            strategy=self.strategy or later.strategy,
            tied={**self.tied, **{name: tier for name, tier in later.tied.items() if name not in self.tied}},
        )

    def rewritten(self, change: Callable[[Source], Source | None]) -> Routes:
        """With each source changed, or with None left out. A tier that loses all its sources is as if never given."""

        def changed(sources: Tier) -> Tier:
            return tuple(dict.fromkeys(filter(None, map(change, sources))))

        default = self.default and (changed(self.default) or None)
        tied = {name: changed(tier) for name, tier in self.tied.items() if changed(tier) or not tier}
        return Routes(changed(self.first), default, changed(self.last), self.strategy, tied)
