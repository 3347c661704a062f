"""uv's overrides: requirements that stand in for whatever any package outside the stack asks of a project."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, TypeVar

from packaging.requirements import Requirement

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.releases import Release
from jaxfix.model.request import Entry

_Package = TypeVar("_Package", Release, Dist)


class Overrides(NamedTuple):
    """Each override is among the constraints too, so all that is left is to take the bounds off the other lines."""

    extras: Mapping[str, frozenset[str] | None] = {}  # by project; None where no override's marker holds, so it goes

    @classmethod
    def of(cls, entries: Iterable[Entry], markers: Mapping[str, str]) -> Overrides:
        found: dict[str, frozenset[str] | None] = {}
        for entry in entries:
            if entry.overrides and entry.requirement:
                found.setdefault(entry.name, None)
                if names.applies(entry.requirement, markers):
                    found[entry.name] = frozenset(entry.requirement.extras).union(found[entry.name] or ())
        return cls(found)

    def applied_to(self, package: _Package) -> _Package:
        """What the stack's own packages need of each other holds, or JAX would not run."""
        if not self.extras or names.in_stack(package.name):
            return package
        lines = []
        for line in package.requires:
            wanted = names.required_name(line) in self.extras and names.dependency(line)
            lines.append(self._opened(wanted) if wanted else line)
        return package._replace(requires=tuple(filter(None, lines)))

    def applied_to_request(self, entries: Iterable[Entry]) -> tuple[Entry, ...]:
        found = []
        for entry in entries:
            if entry.requirement is None or entry.direct or entry.constraint or entry.name not in self.extras:
                found.append(entry)
            elif self.extras[entry.name] is not None:
                text = self._opened(entry.requirement)
                found.append(entry._replace(text=text, requirement=names.requirement(text), line=None))
        return tuple(found)

    def _opened(self, wanted: Requirement) -> str:
        extras = self.extras[names.normalise(wanted.name)]
        if extras is None:
            return ""
        text = f"{wanted.name}[{','.join(sorted(extras | wanted.extras))}]".replace("[]", "")
        return f"{text} ; {wanted.marker}" if wanted.marker else text
