"""Learn patches from the jax names in the code of the libraries that the measured table does not know."""

from __future__ import annotations

from typing import Iterator, Mapping, Sequence

from jaxfix.base.text import public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.index.repository import Repository
from jaxfix.libraries import by_names, jax_names, measured, search
from jaxfix.libraries.by_names import Shortfall
from jaxfix.libraries.code import Code
from jaxfix.libraries.reader import Use
from jaxfix.model import libraries, names
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Patch, on_jax
from jaxfix.model.plan import Action, Pin, Plan
from jaxfix.model.progress import Progress
from jaxfix.model.releases import File, Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.workflows import other_releases

_MAX_BYTES_OF_BYSTANDERS = 8 * 2**20  # the smoke test speaks for those that this leaves unread


class NameReader:
    """Reads the libraries of each plan. Every one is read once."""

    def __init__(self, repository: Repository, progress: Progress) -> None:
        self._repository, self._progress = repository, progress
        self._uses: dict[str, Mapping[str, Sequence[Use]]] = {}
        self._import_jax: dict[str, bool] = {}
        self._bytes_of_bystanders = 0

    def patches(self, plan: Plan, inputs: Inputs) -> list[Patch]:
        """Those that this plan breaks, and the inputs lack."""
        if plan.backend is None:
            using = (pin for pin in plan.packages if self._imports_jax(pin, inputs))
            found = [Patch(pin.name, pin.version, pin.version, on_jax("")) for pin in using]
        else:
            jax = public(plan.pins["jax"])
            found = [patch for pin in self._unmeasured(plan, inputs) for patch in self._patches_of(pin, jax, inputs)]
        return [patch for patch in found if patch not in inputs.patches]

    def warnings(self, plan: Plan, inputs: Inputs) -> Iterator[Remark]:
        """Of the missing names that were no reason to move."""
        if plan.backend:
            jax = public(plan.pins["jax"])
            for pin in self._unmeasured(plan, inputs):
                if not self._telling(pin, jax, inputs):
                    for found in self._shortfalls(pin, jax, inputs):
                        yield remark(Topic.PART_MAY_FAIL, why=found.why(pin.dist), installed=jax)

    def _unmeasured(self, plan: Plan, inputs: Inputs) -> Iterator[Pin]:
        """The libraries of the plan, and the installed ones too if jax changes under them."""
        jax, before, table = public(plan.pins["jax"]), inputs.environment.dists.get("jax"), measured.bundled()
        pins = list(plan.packages)
        if before is None or public(before.version) != jax:
            planned = plan.versions
            others = (dist for dist in inputs.environment.dists.values() if dist.name not in planned)
            pins += (
                Pin(dist.name, dist.version, Action.KEEP, requires=dist.requires)
                for dist in others
                if not dist.inherited
            )
        markers = plan.target.platform.markers()
        for pin in pins:
            uses_jax = libraries.depends_on_jax(pin.dist, markers) or self._imports_jax(pin, inputs)
            if uses_jax and not table.speaks_for(pin.dist, jax):
                yield pin

    def _imports_jax(self, pin: Pin, inputs: Inputs) -> bool:
        """Many packages offer jax under an extra and work without it. Only the code of a named one is looked at."""
        if not pin.requested or not libraries.is_library(pin.dist):
            return False
        if str(pin) not in self._import_jax:
            code = self._code(pin, inputs)
            self._import_jax[str(pin)] = bool(code and code.may_import_jax() and code.imports_jax(code.entry_points()))
        return self._import_jax[str(pin)]

    def _telling(self, pin: Pin, jax: str, inputs: Inputs) -> list[Shortfall]:
        """One stray name in a library that the user did not name is no reason to move."""
        shortfalls = self._shortfalls(pin, jax, inputs)
        return [found for found in shortfalls if found.matters or (pin.requested and found.jax_is_too_new)]

    def _patches_of(self, pin: Pin, jax: str, inputs: Inputs) -> Iterator[Patch]:
        telling = self._telling(pin, jax, inputs)
        needs = [need for found in telling for need in found.needs(pin.dist)]
        own = [Patch(pin.name, pin.version, pin.version, need) for need in needs]
        if set(own) <= set(inputs.patches):
            return
        yield from own
        # Where jax is too new, an older library is a long shot. It is worth taking only to keep the installed jax.
        before = inputs.environment.dists.get("jax")
        jax_stays = before is not None and public(before.version) == jax
        if pin.place or (any(found.jax_is_too_new for found in telling) and not jax_stays):
            return
        finder = ReleaseFinder(inputs)
        older = [
            each
            for each in other_releases.admitted(pin.name, finder)
            if names.version(each.version) < names.version(pin.version)
        ]
        as_of = other_releases.superseded_on(jax, inputs.listing)
        fitting = search.newest_fitting(older, lambda release: self._trial(release, jax, finder), as_of)
        passed_over = older[: older.index(fitting)] if fitting else older
        if passed_over:
            yield from (Patch(pin.name, passed_over[-1].version, passed_over[0].version, need) for need in needs)
        if fitting:
            yield Patch(pin.name, fitting.version, fitting.version, on_jax(""))

    def _trial(self, release: Release, jax: str, finder: ReleaseFinder) -> search.Fit:
        self._progress.working(f"Reading {release}")
        code = self._code_in(release.name, finder.files(release))
        if code is None:
            return search.Fit.TOO_NEW
        for found in by_names.shortfalls(code.uses(code.entry_points_with_parts()), jax, jax_names.bundled()):
            if found.matters:
                return search.Fit.TOO_OLD if found.jax_is_too_new else search.Fit.TOO_NEW
        return search.Fit.FITS

    def _shortfalls(self, pin: Pin, jax: str, inputs: Inputs) -> list[Shortfall]:
        if str(pin) not in self._uses:
            self._uses[str(pin)] = {}
            is_bystander = pin.action is Action.KEEP and not pin.requested
            code = None
            if not is_bystander or self._bytes_of_bystanders < _MAX_BYTES_OF_BYSTANDERS:
                code = self._code(pin, inputs)
            if code:
                self._uses[str(pin)] = code.uses(code.entry_points_with_parts())
                if is_bystander:
                    self._bytes_of_bystanders += code.bytes_read
        if not self._uses[str(pin)]:
            return []
        return by_names.shortfalls(self._uses[str(pin)], jax, jax_names.bundled())

    def _code(self, pin: Pin, inputs: Inputs) -> Code | None:
        if pin.action is not Action.KEEP:
            return self._code_in(pin.name, pin.files)
        dist: Dist = inputs.environment.dists[pin.name]
        return None if dist.from_folder else Code.of_installed(dist)

    def _code_in(self, name: str, files: Sequence[File]) -> Code | None:
        """A compiled wheel may be huge, and is not fetched only to be read."""
        for file in files[:1]:
            is_on_disk = (file.url or "").startswith("file:")
            may_be_fetched = file.filename.endswith("-any.whl") and not self._repository.sources.offline
            link = file.is_wheel and (is_on_disk or may_be_fetched) and self._repository.link_to(name, file)
            if link:
                return Code.of_wheel(self._repository.download(link))
        return None
