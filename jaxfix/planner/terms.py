"""The terms of one resolution: what it starts from, and what jaxfix adds to the metadata of each release."""

from __future__ import annotations

from typing import Iterable, Iterator, Sequence

from jaxfix.base.text import dotted, numbers, public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.compat import bounds, demands, extras
from jaxfix.model import libraries, names
from jaxfix.model.backend import Accelerator
from jaxfix.model.environment import Dist
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Topic, remark
from jaxfix.planner import fits
from jaxfix.rules import releases
from jaxfix.rules.causes import Cause
from jaxfix.rules.ecosystem import FIRST_JAX_WITHOUT_SCIPY

# Packages that do not exist. Each has one version, the option's or the platform's, so that others can require theirs.
CUDA_MAJOR, PYTHON = "<cuda>", "<python>"
NOTHING = "<nothing>"  # this one has no version, so a release that requires it is passed over


class NeedsJax(Exception):
    """A request that does not name JAX has turned out to lead to it."""


class Outgrown(Exception):
    """A package would have to go back to an older release only because the option is too new for it."""

    def __init__(self, need: Need) -> None:
        self.need = need


class Terms:
    """Those for a request by itself, with nothing of JAX."""

    def __init__(self, finder: ReleaseFinder, needs: Iterable[Need], stops_at_jax: bool = False) -> None:
        self.finder = finder
        self.needs = list(needs)
        self.wishes: Sequence[Need] = ()  # they order the candidates, and yield to every other bound
        self.roots: list[Need] = []
        self.constraints: dict[str, list[Need]] = {}
        self._stops_at_jax = stops_at_jax
        self._fixed = {PYTHON: Release(PYTHON, dotted(finder.platform.python))}
        for need in self._in_force(self.needs):
            if need.installs:
                self.roots.append(need)
            else:
                self.constraints.setdefault(need.name, []).append(need)

    def is_fixed(self, name: str) -> bool:
        """Whether the option decides on this project, and not the resolution."""
        return names.is_jax(name) or name in (CUDA_MAJOR, PYTHON, NOTHING)

    def fixed(self, name: str) -> list[Release]:
        return [self._fixed[name]] if name in self._fixed else []

    def may_stay(self, installed: Release) -> bool:
        return True

    def fitting(self, newest_first: list[Release]) -> list[Release]:
        return newest_first

    def limits_of(self, release: Release) -> list[Need]:
        """Those of its dependencies that are known without its metadata."""
        return []

    def needs_of(self, release: Release, wanted: tuple[str, ...]) -> list[Need]:
        """All that it needs with these extras, whether or not that is in force."""
        needs = self._declared(release, wanted)
        if Cause.PYTHON_DEP_DRIFT in self.finder.inputs.request.allow or not demands.is_neighbour(release):
            return needs
        return [*needs, *self._for_its_numpy(release, needs)]

    def _declared(self, release: Release, wanted: tuple[str, ...]) -> list[Need]:
        if self.finder.inputs.request.no_deps and not names.in_stack(release.name):
            return []
        return list(self.finder.declared(release, wanted))

    def _for_its_numpy(self, release: Release, needs: Sequence[Need]) -> Iterator[Need]:
        """An installed package's binaries tell which NumPy it was compiled for. Of a wheel, only the date is known."""
        finder = self.finder
        if finder.is_installed(release) and finder.installed[release.name].for_numpy_1:
            yield demands.numpy_1_for(release)
        elif not finder.stays(release) and any(need.name == "numpy" for need in needs):
            for file in finder.files(release)[:1]:
                is_compiled = file.is_wheel and "-none-" not in file.filename
                if is_compiled and "" < file.uploaded < releases.FIRST_DAY_OF_NUMPY_2:
                    yield demands.numpy_1_for(release)

    def dependencies_of(self, release: Release, wanted: tuple[str, ...]) -> list[Need]:
        return [*self._obstacles(release), *self._in_force(self.needs_of(release, wanted))]

    def _obstacles(self, release: Release) -> Iterator[Need]:
        """Those that only its metadata shows. Many an index does not say which Pythons a file is for."""
        if not names.in_stack(release.name) and not self.is_fixed(release.name):
            described = self.finder.described(release)
            if described.flaw:
                yield Need(NOTHING, "", Origin.RULE, str(release), why=described.flaw)
            if not self.finder.takes_this_python(described):
                why = self.finder.why_unusable([described]).why
                yield Need(PYTHON, described.requires_python, Origin.RULE, str(release), why=why)

    def _in_force(self, needs: Iterable[Need]) -> Iterator[Need]:
        for need in needs:
            if not names.is_jax(need.name):
                yield need
            elif need.installs and self._stops_at_jax:
                raise NeedsJax


class TermsOfOption(Terms):
    """Those for a request beside one build of JAX.

    `keeping` says that its jax is the installed one. With `waiving`, the limits that --allow names do not bind.
    """

    def __init__(
        self,
        finder: ReleaseFinder,
        needs: Iterable[Need],
        option: Option,
        target: Target,
        keeping: bool,
        waiving: bool,
    ) -> None:
        self._option, self._target, self._keeping, self._waiving = option, target, keeping, waiving
        self._jax = public(option.jax.version)
        super().__init__(finder, needs)
        self._fixed.update((release.name, release) for release in option.releases)
        if option.backend.accelerator is Accelerator.CUDA:
            self._fixed[CUDA_MAJOR] = Release(CUDA_MAJOR, str(option.backend.major))
        self._floors = {"jax": self._jax, "jaxlib": option.jaxlib.version}
        if CUDA_MAJOR in self._fixed:
            self._floors[CUDA_MAJOR] = str(option.backend.major)
        for need in self.roots:
            if need.origin in (Origin.DECLARED, Origin.RULE) and names.in_stack(need.name):
                floor = max(names.floor(need.spec), numbers(self._floors.get(need.name, "")))
                self._floors[need.name] = dotted(floor) or "0"

    def may_stay(self, installed: Release) -> bool:
        """What came from a place is never replaced to make it fit."""
        return self.finder.installed[installed.name].immovable or not fits.misfits(installed, self._jax, self.finder)

    def fitting(self, newest_first: list[Release]) -> list[Release]:
        """The releases of a library that fit this jax. If there are none, those that do not, to say why."""
        finder = self.finder
        if not newest_first or not finder.has_patches(newest_first[0].name):
            return newest_first
        if self._insists_on_newest(newest_first[0]):
            return newest_first
        fitting, unfit = fits.sort_out(newest_first, self._jax, finder)
        immovable = [each for each in unfit if finder.stays(each) and finder.installed[each.name].immovable]
        tolerable = [each for each in unfit if all(map(self._yields, fits.misfits(each, self._jax, finder)))]
        return immovable or [*fitting, *tolerable] or unfit

    def _yields(self, need: Need) -> bool:
        return not need.hard or self.waives(need)

    def _insists_on_newest(self, release: Release) -> bool:
        """With -U, a library does not stay behind for the sake of the installed jax, and nor does what it needs."""
        inputs, request = self.finder.inputs, self.finder.inputs.request
        is_renewed = request.upgrades(release.name) or (request.upgrade and not self.finder.stays(release))
        return self._keeping and not inputs.lenient and is_renewed

    def limits_of(self, release: Release) -> list[Need]:
        if self.finder.inputs.request.no_deps:
            return []
        return self._checked(
            release, self._in_force(need for need in fits.misfits(release, self._jax, self.finder) if need.hard)
        )

    def needs_of(self, release: Release, wanted: tuple[str, ...]) -> list[Need]:
        finder = self.finder
        if self.is_fixed(release.name):  # what these need without extras is among the roots
            declared = finder.declared(release, wanted) if wanted else []
            return [need for need in declared if not names.is_jax(need.name)]
        needs = self._declared(release, wanted)
        if not demands.is_neighbour(release):
            return [*needs, *bounds.implied(release, self._option, self._target.machines)]
        if finder.inputs.request.no_deps:
            return []
        return [*needs, *self._ties(release, needs), *self._for_its_numpy(release, needs), *self._scipy(release)]

    def dependencies_of(self, release: Release, wanted: tuple[str, ...]) -> list[Need]:
        return self._checked(release, super().dependencies_of(release, wanted))

    def _ties(self, release: Release, needs: Sequence[Need]) -> Iterator[Need]:
        if CUDA_MAJOR in self._fixed:
            for tie in demands.ties_of(release, needs):
                why = remark(Topic.ONE_CUDA_MAJOR, tie=tie.why)
                yield Need(CUDA_MAJOR, f"=={tie.major}", Origin.RULE, str(release), tie.cause, why=why)

    def _scipy(self, release: Release) -> Iterator[Need]:
        finder, by = self.finder, str(release)
        if numbers(self._jax) < FIRST_JAX_WITHOUT_SCIPY or finder.inputs.request.require_hashes:
            return
        dist = Dist(release.name, release.version, finder.requirements(release))
        if libraries.depends_on_jax(dist, finder.markers) and finder.offered("scipy"):
            yield Need("scipy", "", Origin.RULE, by, why=remark(Topic.SCIPY_ADDED, jax=self._jax))

    def _in_force(self, needs: Iterable[Need]) -> Iterator[Need]:
        for need in needs:
            if self.waives(need):
                need = need._replace(spec="")
            if not names.is_jax(need.name):
                yield need
            elif names.plugin_backend(need.name) in (None, self._option.backend):  # for another, there is a tie
                # The option stands for every extra that brings a build.
                yield need._replace(extras=extras.read([need]).others)

    def waives(self, need: Need) -> bool:
        is_ours_to_waive = need.origin is not Origin.USER and (need.why or demands.concerns_the_stack(need.name))
        return self._waiving and bool(is_ours_to_waive) and need.cause in self.finder.inputs.request.allow

    def _checked(self, release: Release, needs: Iterable[Need]) -> list[Need]:
        """Raise Outgrown where another jax is a better way out than another release of this package."""
        needs = list(needs)
        if self.finder.inputs.lenient or not demands.is_neighbour(release):
            return needs
        for need in needs:
            floor = self._floors.get(need.name)
            if floor is None:
                continue
            if self._insists_on_newest(release) and self.is_fixed(need.name) and not names.admits(need.spec, floor):
                raise Outgrown(need)
            is_kept = self._keeping
            if need.name == CUDA_MAJOR:  # an installed jax may be about to get its first GPU build
                is_kept = is_kept and self._option.backend in self.finder.inputs.environment.backends
            if not is_kept and names.is_below(need.spec, floor):
                raise Outgrown(need)
        return needs
