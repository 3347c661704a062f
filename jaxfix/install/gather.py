"""Plan the stack together with the other packages that were asked for."""

from __future__ import annotations

import os
from typing import Callable, NamedTuple

from jaxfix import planner
from jaxfix.index.model import Release
from jaxfix.install import screen
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError, Refusal
from jaxfix.model.progress import Progress
from jaxfix.pip import report
from jaxfix.pip.report import Item
from jaxfix.pip.runner import Pip
from jaxfix.planner import bounds, extras, needs
from jaxfix.planner.advice import attempt
from jaxfix.planner.records import NEIGHBOUR, USER, Inputs, Need, Option, Plan, Target
from jaxfix.planner.target import platform_of
from jaxfix.request.entries import Entry
from jaxfix.request.settings import Settings, as_url
from jaxfix.rules import cuda, releases


class Gathered(NamedTuple):
    plan: Plan
    others: tuple[Item, ...] = ()  # what pip resolved beside the stack


def hash_mode(settings: Settings, entries: tuple[Entry, ...]) -> bool:
    hashed = any(entry.hashes for entry in entries) and "no-require-hashes" not in settings
    return hashed or "require-hashes" in settings


def _limit(text: str) -> Entry:
    return Entry(text, names.requirement(text), constraint=True)


class Gatherer:
    def __init__(
        self, inputs: Inputs, settings: Settings, pip: Callable[[], Pip], scratch: Callable[[], str], progress: Progress
    ) -> None:
        self.inputs, self.settings, self.progress = inputs, settings, progress
        self._pip, self._scratch = pip, scratch
        self.platform = platform_of(inputs)
        self.markers = self.platform.markers()
        self.wanted = [
            entry
            for entry in inputs.request.wanted
            if entry.requirement is None or names.applies(entry.requirement, self.markers)
        ]
        self.hashed = hash_mode(settings, inputs.request.entries)
        self.grouped = "group" in settings or "requirements-from-script" in settings

    def gather(self, always_jax: bool = False) -> Gathered:
        environment = self.inputs.environment
        ours = [entry for entry in self.wanted if entry.ours]
        jax_asked = (
            always_jax
            or not (self.inputs.request.wanted or self.grouped or "requirement" in self.settings)
            or any(names.is_jax(entry.name) for entry in ours)
        )
        others = [entry for entry in self.wanted if not (jax_asked and entry.ours)] + self._extras_for_pip(ours)
        if not others and not self.grouped:
            return self._finish(planner.plan(self.inputs) if jax_asked else self._without_jax(), [])
        # Packages that were named may be replaced, so their installed pins are no limit yet.
        named = {entry.name for entry in others if not entry.ours}
        rest = {name: dist for name, dist in environment.dists.items() if name not in named or names.in_stack(name)}
        alone = self.inputs._replace(environment=environment._replace(dists=rest))
        self.progress.step("Asking pip what the other packages need")
        items = self._first_report(others, alone, jax_asked)
        if not jax_asked and not self._needs_jax(items):
            if not self._disturbs_jax(items):
                return self._finish(self._without_jax(), items)
            if not environment.cuda_majors and not self.inputs.request.declares_gpu:
                self.inputs = self.inputs._replace(request=self.inputs.request._replace(cpu=True))
        try:
            return self._finish(planner.plan(self._with(items)), items)
        except Refusal as refusal:
            limits = self._exact_limits(alone, items)
            if not limits:
                raise
            try:
                items = self._ask(others, limits)
                return self._finish(planner.plan(self._with(items)), items)
            except JaxfixError:
                raise refusal from None

    def _without_jax(self) -> Plan:
        return Plan(Target(self.platform, gpu=False), None)

    def _extras_for_pip(self, ours: list[Entry]) -> list[Entry]:
        asked = (needs.need_from(entry.requirement, USER) for entry in ours if entry.requirement)
        theirs = extras.read(asked).for_pip
        text = f"jax[{','.join(theirs)}]"
        return [Entry(text, names.requirement(text))] if theirs and not self.hashed else []

    def _first_report(self, others: list[Entry], alone: Inputs, jax_asked: bool) -> list[Item]:
        """Tell pip the newest jax this machine can run, and what the installed packages need of the stack."""
        newest = attempt(alone._replace(request=alone.request._replace(upgrade=True, eager=True)))
        limits = [f"{r.name}<={r.version.partition('+')[0]}" for r in newest.releases[:2]] if newest else []
        limits += self._ceilings(attempt(alone)) if jax_asked else [n.name + n.spec for n in self._installed_bounds()]
        held = needs.collect(alone, self.markers).needs
        limits += [n.name + n.spec for n in held if n.kind == NEIGHBOUR and n.spec and names.in_stack(n.name)]
        try:
            return self._ask(others, limits)
        except JaxfixError as error:
            if not limits or self.hashed or not any(word in error.message for word in ("conflict", "onstraint", "jax")):
                raise
            # Without our limits pip may succeed, and then the planner can say which one binds.
            return self._ask(others, [])

    def _ceilings(self, option: Option | None) -> list[str]:
        found = (bounds.triggered(release, releases.CEILINGS) for release in (option.releases if option else ()))
        return [need.name + need.spec for some in found for need in some]

    def _exact_limits(self, alone: Inputs, items: list[Item]) -> list[str]:
        caps = [_limit(f"jax<={item.dist.version}") for item in items if item.dist.name == "jax"]
        capped = alone._replace(request=alone.request._replace(entries=(*alone.request.entries, *caps)))
        option = attempt(capped) or attempt(alone)
        if option is None or self.hashed:
            return []
        return [f"{r.name}=={r.version.partition('+')[0]}" for r in option.releases[:2]] + self._ceilings(option)

    def _ask(self, others: list[Entry], limits: list[str]) -> list[Item]:
        pip, folder = self._pip(), self._scratch()
        entries = self.inputs.request.entries
        flags = [] if "src" in self.settings else [f"--src={os.path.join(folder, 'src')}"]
        if self.hashed:  # every dependency is listed already, and a limit has no hash
            flags.append("--no-deps")
            constraints = [entry for entry in entries if entry.constraint and not entry.ours]
        else:
            own = [e for e in entries if e.ours and e.requirement and names.applies(e.requirement, self.markers)]
            limits = limits + [_public(entry) for entry in own if entry.requirement and entry.requirement.specifier]
            constraints = [entry for entry in entries if entry.constraint and not entry.ours] + [*map(_limit, limits)]
            flags += self._stand_ins(os.path.join(folder, "stand-ins"))
        if not self.inputs.environment.executable:
            flags += ["--ignore-installed", f"--target={os.path.join(folder, 'target')}"]
            if not pip.environment.platform.stands_for(self.platform):
                flags += report.foreign_flags(self.platform)
        return report.ask(pip, [*others, *constraints], flags, folder, self.progress)

    def _stand_ins(self, folder: str) -> list[str]:
        offered = self.inputs.catalog.releases("jaxlib")
        plain = {release.version for release in offered if "+" not in release.version}
        missing = {
            public: release._replace(version=public)
            for release in offered
            if (public := release.version.partition("+")[0]) not in plain
            and any(self.platform.accepts(file.filename) for file in release.files)
        }
        report.write_stand_ins(missing.values(), folder)
        return [f"--find-links={as_url(folder)}"] if missing else []

    def _installed_bounds(self) -> list[Need]:
        """What the installed JAX needs of numpy, scipy and ml_dtypes, declared or not."""
        found: list[Need] = []
        for dist in filter(None, map(self.inputs.environment.dists.get, ("jax", "jaxlib"))):
            found += map(needs.need_from, names.active(dist.requires, self.markers))
            found += bounds.triggered(Release(dist.name, dist.version), releases.CEILINGS)
        return [need for need in found if need.name in names.NUMERIC and need.spec]

    def _needs_jax(self, items: list[Item]) -> bool:
        if "no-deps" in self.settings:
            return any(names.is_jax(item.dist.name) for item in items)
        return any(n.installs and names.is_jax(n.name) for n in needs.collect(self._with(items), self.markers).needs)

    def _disturbs_jax(self, items: list[Item]) -> bool:
        """Whether packages that have nothing to do with the installed JAX would change the ground under it."""
        coming = {item.dist.name: item.dist.version for item in items}
        broken = any(n.name in coming and not names.admits(n.spec, coming[n.name]) for n in self._installed_bounds())
        libraries = self.inputs.environment.cuda_majors and any(map(cuda.library_of, coming))
        return bool(broken or libraries) and "no-deps" not in self.settings

    def _with(self, items: list[Item]) -> Inputs:
        """The inputs, with pip's choices as neighbours."""
        kept = [item for item in items if item.direct or not names.in_stack(item.dist.name)]
        texts = [f"{item.dist.name}[{','.join(item.extras)}]" for item in kept if item.requested]
        # A jax from a path or a repository, or one that a vendor's plugin matches, is pip's to choose.
        fixed = [item for item in items if names.in_stack(item.dist.name) and (item.direct or item.extras)]
        texts += [f"{item.dist.name}==={item.dist.version}" for item in fixed]
        if self.inputs.request.force:  # it reaches the dependencies of what was named
            texts += [item.dist.name for item in items if names.in_stack(item.dist.name)]
        entries = (*self.inputs.request.entries, *(Entry(text, names.requirement(text)) for text in texts))
        incoming = [item.dist._replace(requires=()) if "no-deps" in self.settings else item.dist for item in kept]
        return self.inputs._replace(incoming=tuple(incoming), request=self.inputs.request._replace(entries=entries))

    def _finish(self, plan: Plan, items: list[Item]) -> Gathered:
        if plan.backend:
            changing = {pin.name for pin in plan.changes}
            items = [i for i in items if i.direct or not (names.in_stack(i.dist.name) or i.dist.name in changing)]
        if "no-deps" in self.settings and plan.backend:
            plan = screen.only_named(plan, {entry.name for entry in self.wanted} or {"jax"})
        elif plan.unpinned and self.inputs.environment.executable:
            have = {item.dist.name for item in items}
            more = self._ask([Entry(text, names.requirement(text)) for text in plan.unpinned], [])
            items = items + [item for item in more if item.dist.name not in have]
        installed = self.inputs.environment.dists
        if self.hashed:
            checked = [] if "no-deps" in self.settings else items
            screen.require_hashes(plan, checked, self.inputs.request.entries, installed)
        if "no-warn-conflicts" not in self.settings:
            staying = [dist for dist in installed.values() if not (plan.backend and names.in_stack(dist.name))]
            plan = plan._replace(warnings=(*plan.warnings, *screen.broken_requirements(staying, items, self.markers)))
        return Gathered(plan, tuple(items))


def _public(entry: Entry) -> str:
    """A user's bound without its local tag, which no index knows."""
    assert entry.requirement
    specs = (f"{spec.operator[:2]}{spec.version.partition('+')[0]}" for spec in entry.requirement.specifier)
    return entry.name + ",".join(specs)
