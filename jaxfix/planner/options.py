"""List the ways to install jax, best first. `limits` says which of them can work."""

from __future__ import annotations

import re
from typing import Iterator

from jaxfix.base.text import numbers
from jaxfix.index.model import Release
from jaxfix.model import names
from jaxfix.planner import toolkits
from jaxfix.planner.records import USER, Option, Target
from jaxfix.planner.shelf import Shelf
from jaxfix.rules import builds, releases


class Options:
    def __init__(self, shelf: Shelf, target: Target) -> None:
        self._shelf, self._target = shelf, target
        self._asked = [need for need in shelf.demands.needs if need.kind == USER and names.is_jax(need.name)]
        self._jaxlibs: dict[str, list[Release]] = {}
        for jaxlib in self._wanted("jaxlib"):
            self._jaxlibs.setdefault(jaxlib.version.partition("+")[0], []).append(jaxlib)
        projects = shelf.inputs.catalog.projects | set(shelf.installed)
        self._plugins = {
            major: [{r.version: r for r in self._wanted(name)} for name in names.plugin_names(major)]
            for major in {names.plugin_major(name) for name in projects}
            if major and target.gpu
        }

    def _wanted(self, name: str) -> list[Release]:
        return self._shelf.admitted(name, frozenset(need.spec for need in self._asked if need.name == name))

    def installed(self) -> Iterator[Option]:
        """The ways to keep the installed jax, with its jaxlib, its plugin and its libraries if possible."""
        shelf = self._shelf
        for jax in filter(shelf.stays, self._wanted("jax")):
            there = shelf.installed.get("jaxlib")
            own = there.version.partition("+")[0] if there else ""
            versions = [version for version in self._accepted(jax) if version in (own, self._paired(jax))]
            versions.sort(key=lambda version: version != own)
            found = [option for version in versions for option in self._forms(jax, version, keeping=True)]
            yield from sorted(found, key=self._distance)

    def _distance(self, option: Option) -> tuple[int, bool]:
        """How far an option is from what is installed."""
        environment = self._shelf.inputs.environment
        if not option.build or option.build.major not in environment.cuda_majors:
            return bool(environment.cuda_majors) * 9, False
        missing = sum(not self._shelf.is_installed(release) for release in option.releases)
        return missing, (option.libs == "pip") != environment.has_pip_libraries(option.build.major)

    def paired(self) -> Iterator[Option]:
        for jax in self._wanted("jax"):
            yield from self._forms(jax, self._paired(jax))

    def unpaired(self) -> Iterator[Option]:
        """A jax with an older jaxlib than its own, for requests that leave no other way."""
        if any(need.spec for need in self._shelf.demands.needs if need.name in ("jax", "jaxlib")):
            for jax in self._wanted("jax"):
                for version in self._accepted(jax):
                    if version != self._paired(jax):
                        yield from (option._replace(paired=False) for option in self._forms(jax, version))

    def _declared_range(self, jax: Release) -> str | None:
        lines = [line for line in jax.requires if names.required_name(line) == "jaxlib"]
        # Every release passes through here, and parsing its plain line in full would be most of the cost.
        plain = re.fullmatch(r"jaxlib ?\(?([<>=,.\d]+)\)?", lines[0]) if lines else None
        if plain:
            return plain[1]
        return next((str(wanted.specifier) for wanted in names.active(lines, self._shelf.markers)), None)

    def accepted_range(self, jax: Release) -> str:
        spec = self._declared_range(jax)
        return releases.accepted_jaxlibs(jax.version) if spec is None else spec

    def _accepted(self, jax: Release) -> list[str]:
        spec = self.accepted_range(jax)
        return [version for version in self._jaxlibs if names.admits(spec, version)]

    def _paired(self, jax: Release) -> str:
        spec = self._declared_range(jax)
        if spec is None:
            return releases.paired_jaxlib(jax.version)
        if jax.version in self._jaxlibs and names.admits(spec, jax.version):
            return jax.version
        offered = (release.version.partition("+")[0] for release in self._shelf.offered("jaxlib"))
        return next((version for version in offered if names.admits(spec, version)), jax.version)

    def _forms(self, jax: Release, version: str, keeping: bool = False) -> list[Option]:
        target = self._target
        jaxlibs = self._jaxlibs.get(version, [])
        plain = [jaxlib for jaxlib in jaxlibs if not builds.tag_major(jaxlib.version)]
        plain.sort(key=lambda jaxlib: (not (keeping and self._shelf.stays(jaxlib)), "+" in jaxlib.version))
        if not target.gpu:
            return [Option(jax, jaxlib) for jaxlib in plain[:1]]
        forms = []
        if not any(need.installs and names.plugin_major(need.name) for need in self._asked):
            for jaxlib in jaxlibs:
                major = builds.tag_major(jaxlib.version)
                if major:
                    forms.append(Option(jax, jaxlib, builds.build_for(jaxlib.version, major)))
        for major, parts in self._plugins.items():
            if plain and all(version in part for part in parts):
                plugin = tuple(part[version] for part in parts)
                forms.append(Option(jax, plain[0], self._plugin_build(plugin[0], major), plugin))
        found = [
            option
            for form in forms
            if form.build and target.major in (None, form.build.major)
            for option in self._with_libraries(form, keeping)
        ]
        return sorted(found, key=_rank, reverse=True)

    def _plugin_build(self, plugin: Release, major: int) -> builds.Build:
        build = builds.build_for(plugin.version, major)
        if numbers(plugin.version) <= builds.LAST_AUDITED:
            return build
        # Past the audit, the plugin's own metadata has the say on cuDNN.
        for wanted in names.active(plugin.requires, self._shelf.markers, ["with-cuda"]):
            if "cudnn" in wanted.name:
                floors = [numbers(spec.version)[:3] for spec in wanted.specifier if spec.operator in (">=", "~=", "==")]
                build = build._replace(cudnn=".".join(map(str, max([*floors, numbers(build.cudnn)]))))
        return build

    def _with_libraries(self, form: Option, keeping: bool) -> Iterator[Option]:
        assert form.build
        shelf, target = self._shelf, self._target
        can_use_pip = numbers(form.jaxlib.version) >= builds.FIRST_WITH_PIP_LIBRARIES
        if target.libs != "pip":
            local = form._replace(libs="local", toolkit=toolkits.best(form, target.machines[0]))
            environment, major = shelf.inputs.environment, form.build.major
            was_local = keeping and major in environment.cuda_majors and not environment.has_pip_libraries(major)
            # JAX looks in pip's folders first, so wheels that must stay would be used anyway.
            wheels_stay = any(tied == major and need.name.startswith("nvidia-") for tied, need in shelf.demands.majors)
            automatic = (was_local or toolkits.effortless(form, target.machines)) and not wheels_stay
            if target.libs == "local" or not can_use_pip or automatic:
                yield local
        if target.libs == "pip" or (can_use_pip and not target.libs):
            yield form._replace(libs="pip")


def _rank(option: Option) -> tuple[object, ...]:
    assert option.build
    build = option.build
    legacy_era = numbers(option.jaxlib.version) <= builds.LAST_PREFERRING_LEGACY
    usual_form = legacy_era != bool(option.plugin)
    return option.libs == "local", build.major, usual_form, numbers(build.cudnn), numbers(build.built_cuda)
