"""Hold the user's own code against a plan: the names that a package lacks, and the imports that nothing provides.

The names of jax have a table, and a say in the choice of a build: see `libraries.program_fit`.
"""

from __future__ import annotations

import contextlib
import os
import sys
from functools import cached_property
from typing import Callable, Iterator, NamedTuple, Sequence

from jaxfix.base.text import dotted
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.inputs import Inputs
from jaxfix.index.repository import Repository
from jaxfix.libraries import program_fit
from jaxfix.libraries.program import Place, Program
from jaxfix.libraries.surface import Surface
from jaxfix.model import names
from jaxfix.model.environment import Environment
from jaxfix.model.errors import Refusal
from jaxfix.model.libraries import Hints, Name
from jaxfix.model.plan import Action, Pin, Plan
from jaxfix.model.progress import Progress
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.request import Entry
from jaxfix.rules import imports
from jaxfix.system import process
from jaxfix.system.files import list_folder
from jaxfix.workflows import other_releases, project_date, undeclared
from jaxfix.workflows.release_names import Edge, ReleaseNames, gone_unseen, may_be_from

_MAX_WISHES = 24
_MAX_SEARCHES = 6  # for the names of one package


class _Fit(NamedTuple):
    """How well a plan serves the code."""

    lacks: int  # names and modules, those of jax among them
    wishes: tuple[Entry, ...]  # each might mend one
    warnings: tuple[Remark, ...]


class _Lack(NamedTuple):
    """A name that a planned release lacks, and another has."""

    pin: Pin
    name: Name
    edge: Edge


class CodeFitter:
    """Judges the plans for one program."""

    def __init__(self, code: Program, repository: Repository, environment: Environment, progress: Progress) -> None:
        self._code = code
        # Read now, since a new environment keeps the packages of one try until the next.
        self._on_the_path = {name.partition(".")[0] for path in environment.search_path for name in list_folder(path)}
        self._reader = ReleaseNames(repository, progress)
        self._can_read_all = repository.is_closed or not repository.sources.offline
        foreign = (name for name in code.places if not code.is_own(name))
        standard = _standard_modules(environment)
        self._names = [name for name in foreign if name.top not in standard]

    @cached_property
    def _date(self) -> str:
        return project_date.of(self._code)

    def grant_wishes(
        self, chosen: Plan, hints: Hints, plan_with: Callable[[Hints], Plan], inputs_with: Callable[[Hints], Inputs]
    ) -> tuple[Plan, Hints]:
        """Grant each wish of the code that leaves it lacking less, and costs nothing that matters more."""
        fit, request = self._judge(chosen, inputs_with(hints)), inputs_with(hints).request
        tried: set[str] = set()
        while len(tried) < _MAX_WISHES and not request.require_hashes:
            wish = next((entry for entry in fit.wishes if entry.text not in tried), None)
            if wish is None:
                break
            tried.add(wish.text)
            may_compile = hints.may_compile and chosen.builds_source
            wished = hints.plus(wish)._replace(may_relax=bool(chosen.relaxed), may_compile=may_compile, is_a_guess=True)
            with contextlib.suppress(Refusal):
                other = plan_with(wished)
                its_fit = self._judge(other, inputs_with(wished))
                if its_fit.lacks < fit.lacks and _is_affordable(other, chosen, request.code_leads):
                    chosen, fit, hints = other, its_fit, wished
        return chosen._replace(warnings=(*chosen.warnings, *fit.warnings)), hints

    def _judge(self, plan: Plan, inputs: Inputs) -> _Fit:
        finder = ReleaseFinder(inputs)
        owned, unowned = self._by_package(plan, inputs)
        used = [pin for pin in plan.packages if pin.name in owned]
        found = process.in_parallel(lambda pin: list(self._lacks(pin, owned[pin.name], finder)), used)
        lacks = [lack for of_one in found for lack in of_one]
        wishes = [*self._for_imports(unowned, plan, finder), *self._for_names(lacks, finder)]
        warnings = [remark(Topic.CODE_NEEDS_EDITING, release=str(lack.pin), why=self._why(lack)) for lack in lacks]
        warnings += self._about_python(plan)
        if unowned:
            warnings.append(self._about_imports(unowned, inputs.environment))
        of_jax = program_fit.lacking(self._code, plan.pins["jax"]) if "jax" in plan.pins else ()
        return _Fit(len(lacks) + len(unowned) + len(of_jax), tuple(wishes), tuple(warnings))

    def _by_package(self, plan: Plan, inputs: Inputs) -> tuple[dict[str, list[Name]], dict[str, list[Name]]]:
        """The names that lead into each planned package, and by module, those that lead nowhere."""
        readable = [pin for pin in plan.packages if not pin.place and not names.is_nvidia(pin.name)]
        owned: dict[str, list[Name]] = {}
        strays = []
        for name in self._names:
            likely = [pin for pin in plan.packages if may_be_from(name.top, pin.name)]
            if any(pin.place or names.is_jax(pin.name) for pin in likely):
                continue
            pin = next((pin for pin in likely if self._may_provide(pin, name, inputs)), None)
            if pin:
                owned.setdefault(pin.name, []).append(name)
            elif not self._is_installed(name.top, plan, inputs.environment) and not _is_optional(name.top, plan):
                strays.append(name)
        if strays:  # only now is every package opened
            process.in_parallel(lambda pin: self._surface(pin, inputs), readable)
        unowned: dict[str, list[Name]] = {}
        for name in strays:
            pin = next((pin for pin in readable if self._surface(pin, inputs).provides(str(name))), None)
            if pin:
                owned.setdefault(pin.name, []).append(name)
            elif self._can_read_all:
                unowned.setdefault(name.top, []).append(name)
        return owned, unowned

    def _surface(self, pin: Pin, inputs: Inputs) -> Surface:
        if pin.action is Action.KEEP:
            return self._reader.of_installed(inputs.environment.dists[pin.name])
        return self._reader.of_files(pin.name, pin.files)

    def _may_provide(self, pin: Pin, name: Name, inputs: Inputs) -> bool:
        """One that cannot be read gets the benefit of the doubt, and so does an sdist, whose build may move files."""
        surface = self._surface(pin, inputs)
        is_source = any(not file.is_wheel for file in pin.files)
        return is_source or surface.provides(str(name)) or surface.has(name) is None

    def _is_installed(self, module: str, plan: Plan, environment: Environment) -> bool:
        """By a package that the plan leaves alone, which may be an editable with no files here."""
        staying = (name for name in environment.dists if name not in plan.versions)
        if any(may_be_from(module, name) for name in staying):
            return True
        is_planned = any(may_be_from(module, name) for name in plan.versions)
        return environment.is_real and not is_planned and module in self._on_the_path

    def _lacks(self, pin: Pin, used: Sequence[Name], finder: ReleaseFinder) -> Iterator[_Lack]:
        """An old example is no reason to hold a package back."""
        surface, searches = self._surface(pin, finder.inputs), 0
        for name in filter(self._essential_places, used):
            edge = gone_unseen(name)
            if edge is None and searches < _MAX_SEARCHES and surface.provides(name.top) and surface.has(name) is False:
                edge, searches = self._reader.edge(name, pin.dist, finder, self._date), searches + 1
            if edge and not names.admits(edge.spec, pin.version):
                yield _Lack(pin, name, edge)

    def _essential_places(self, name: Name) -> list[Place]:
        return list(filter(self._code.is_essential, self._code.places[name]))

    def _why(self, lack: _Lack) -> Remark:
        return lack.edge.why(lack.name, program_fit.where(self._code.places[lack.name]))

    def _for_names(self, lacks: Sequence[_Lack], finder: ReleaseFinder) -> Iterator[Entry]:
        """The oldest bound first, since it mends the others too."""
        for lack in sorted(lacks, key=lambda lack: (lack.pin.name, names.version(lack.edge.version))):
            requirement = other_releases.within(lack.pin.name, lack.edge.spec, finder)
            if requirement:
                yield Entry.implying(requirement, self._why(lack))

    def _for_imports(self, unowned: dict[str, list[Name]], plan: Plan, finder: ReleaseFinder) -> Iterator[Entry]:
        """An import inside a function may well be optional."""
        for used in unowned.values():
            places = {place: name for name in used for place in self._essential_places(name) if place.on_import}
            if places:
                first, requested = min(places), undeclared.requested_in(plan)
                module = str(places[first])
                entry = undeclared.requirement_for(
                    module, str(first), requested, plan, finder, self._reader, self._date
                )
                yield from filter(None, [entry])

    def _about_imports(self, unowned: dict[str, list[Name]], environment: Environment) -> Remark:
        listed = []
        for module, used in sorted(unowned.items()):
            places = [place for name in used for place in self._code.places[name]]
            first = min(places, key=lambda place: (not self._code.is_essential(place), place))
            listed.append(remark(Topic.IMPORT_AT, module=module, where=str(first)))
        command = undeclared.command_for(sorted(unowned), environment)
        return remark(Topic.UNDECLARED, imports=tuple(listed), command=command)

    def _about_python(self, plan: Plan) -> Iterator[Remark]:
        python = plan.target.platform.python[:2]
        for gone, first_without in imports.GONE_FROM_PYTHON.items():
            used = (name for name in self._code.places if f"{name}.".startswith(f"{gone}."))
            places = [place for name in used for place in self._essential_places(name)]
            if places and python >= first_without and not self._code.is_own(Name(gone)):
                where, release = program_fit.where(places, 3), f"Python {dotted(first_without)}"
                why = remark(Topic.CODE_NAME_WENT_WITH, name=gone, where=where, release=release)
                yield remark(Topic.CODE_NEEDS_EDITING, release=f"Python {dotted(python)}", why=why)


def _is_affordable(other: Plan, chosen: Plan, code_leads: bool) -> bool:
    """The line that uses a name may never run, so it moves no pin, and by default nothing that is installed."""
    if len(other.relaxed) > len(chosen.relaxed) or not other.costs_no_more_than(chosen):
        return False
    replaced, as_it_is = ({pin.name for pin in plan.changes if pin.previous} for plan in (other, chosen))
    return code_leads or (replaced <= as_it_is and (other.backend is None) == (chosen.backend is None))


def _is_optional(module: str, plan: Plan) -> bool:
    """Whether the project declares it under an extra or a marker."""
    lines = (line for pin in plan.packages if pin.place for line in pin.requires if ";" in line)
    return any(may_be_from(module, names.required_name(line)) for line in lines)


def _standard_modules(environment: Environment) -> set[str]:
    """Before Python 3.10, there is no list of them."""
    folders = (os.path.join(environment.stdlib, folder) for folder in ("", "lib-dynload", os.path.join("..", "DLLs")))
    found = {name.partition(".")[0] for folder in folders for name in list_folder(folder)}
    listed = {*sys.builtin_module_names, *getattr(sys, "stdlib_module_names", ())} - {"distutils"}
    return found | listed | imports.BUILT_IN | {name for name in imports.GONE_FROM_PYTHON if "." not in name}
