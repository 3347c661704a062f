"""List the ways to install jax, best first. `limits` says which of them can work."""

from __future__ import annotations

import operator
import re
from functools import partial
from typing import Callable, Iterable, Iterator

from packaging.version import Version

from jaxfix.backends import vendor_of
from jaxfix.backends.vendor import Pairing, Plugin
from jaxfix.base.text import Numbers, numbers, public
from jaxfix.candidates.finder import ReleaseFinder
from jaxfix.candidates.option import Option
from jaxfix.model import names
from jaxfix.model.needs import Need, Origin
from jaxfix.model.plan import Target
from jaxfix.model.releases import Release
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.rules import builds, releases

_PLAIN_JAXLIB_LINE = re.compile(r"jaxlib ?\(?([<>=,.\d]+)\)?")
_OTHER_KIND = 9  # a change of backend is further than any number of missing wheels


class OptionLister:
    """Pairs each jax that the user admits with its jaxlibs and plugins, for the vendor to make options of."""

    def __init__(self, finder: ReleaseFinder, target: Target) -> None:
        self._finder, self._target = finder, target
        self._asked = [need for need in finder.demands.on_jax if need.origin is Origin.USER]
        self._jaxlibs: dict[str, list[Release]] = {}  # by public version, so with their tagged builds
        for jaxlib in self._wanted("jaxlib"):
            self._jaxlibs.setdefault(public(jaxlib.version), []).append(jaxlib)
        self._vendor = vendor_of(target.accelerator)
        self._plugins: dict[Numbers, list[Release]] = {}  # those of the target's kind, by the numbers of their version
        for name in self._plugin_names():
            for plugin in self._wanted(name):
                self._plugins.setdefault(numbers(plugin.version), []).append(plugin)

    def _plugin_names(self) -> list[str]:
        """Those of the target's kind. The newest jax may name one that jaxfix has never heard of."""
        finder, listing = self._finder, self._finder.inputs.listing
        known = {*listing.projects, *finder.installed, *finder.inputs.places, *(need.name for need in self._asked)}
        known.update(names.required_name(line) for jax in listing.releases("jax")[:3] for line in jax.requires)
        found = set()
        for name in known:
            backend = names.plugin_backend(name)
            if backend and backend.accelerator is self._target.accelerator:
                found.add(names.halves_of(name))
        for name in (half for halves in found for half in halves):
            listing.in_background(partial(listing.releases, name))
        return sorted(plugin for plugin, _ in found)

    def _wanted(self, name: str) -> list[Release]:
        return self._finder.admitted(name, frozenset(need.spec for need in self._asked if need.name == name))

    def installed(self) -> Iterator[Option]:
        """The ways to keep the installed jax, with its jaxlib, its plugin and its libraries if possible."""
        own = ""
        if "jaxlib" in self._finder.installed:
            own = public(self._finder.installed["jaxlib"].version)
        for jax in filter(self._finder.stays, self._wanted("jax")):
            versions = [version for version in self._accepted(jax) if version in (own, self.paired_jaxlib(jax))]
            versions.sort(key=lambda version: version != own)
            found = [option for version in versions for option in self._options(jax, version, keeping=True)]
            yield from sorted(found, key=self._distance)

    def paired(self) -> Iterator[Option]:
        """Each jax with the jaxlib that it was released with."""
        for jax in self._wanted("jax"):
            yield from self._options(jax, self.paired_jaxlib(jax))

    def unpaired(self, unmet: Iterable[Need] = ()) -> Iterator[Option]:
        """A jax with another jaxlib than its own, for requests that leave no other way."""
        given_a_version = {need.name for need in self._finder.demands.on_jax if need.spec}
        given_a_version.update(need.name for need in unmet if need.name == "jaxlib")
        if given_a_version & {"jax", "jaxlib"}:
            yield from self.with_older_jaxlibs()
        if "jaxlib" in given_a_version:  # it was never tested with that jax, so it must have been asked for
            yield from self.with_newer_jaxlibs()

    def with_older_jaxlibs(self) -> Iterator[Option]:
        return self._with_jaxlibs(operator.lt)

    def with_newer_jaxlibs(self) -> Iterator[Option]:
        return self._with_jaxlibs(operator.gt)

    def _with_jaxlibs(self, compared_to_its_own: Callable[[Version, Version], bool]) -> Iterator[Option]:
        for jax in self._wanted("jax"):
            own = names.version(self.paired_jaxlib(jax))
            for version in self._accepted(jax):
                if compared_to_its_own(names.version(version), own):
                    yield from (option._replace(paired=False) for option in self._options(jax, version))

    def accepted_range(self, jax: Release) -> str:
        """The jaxlibs that a jax can import."""
        spec = self._declared_range(jax)
        if spec is None:
            return releases.accepted_jaxlibs(jax.version)
        return spec

    def _distance(self, option: Option) -> int:
        """How far an option is from what is installed, in wheels to fetch."""
        installed = self._finder.inputs.environment.backends
        if not installed:
            return 0
        if option.backend not in installed:
            return _OTHER_KIND
        return sum(not self._finder.is_installed(release) for release in option.releases)

    def _declared_range(self, jax: Release) -> str | None:
        lines = [line for line in jax.requires if names.required_name(line) == "jaxlib"]
        if not lines:
            return None
        # Every release passes through here, and parsing its plain line in full would be most of the cost.
        plain = _PLAIN_JAXLIB_LINE.fullmatch(lines[0])
        if plain:
            return plain[1]
        return next((str(wanted.specifier) for wanted in names.active(lines, self._finder.markers)), None)

    def _accepted(self, jax: Release) -> list[str]:
        spec = self.accepted_range(jax)
        return [version for version in self._jaxlibs if names.admits(spec, version)]

    def paired_jaxlib(self, jax: Release) -> str:
        spec = self._declared_range(jax)
        if spec is None:
            return releases.paired_jaxlib(jax.version)
        if jax.version in self._jaxlibs and names.admits(spec, jax.version):
            return jax.version
        offered = (public(release.version) for release in self._finder.offered("jaxlib"))
        return next((version for version in offered if names.admits(spec, version)), jax.version)

    def _options(self, jax: Release, version: str, keeping: bool = False) -> Iterable[Option]:
        """The options for one jax and one version of jaxlib, best first."""
        plain = self._plain_jaxlib(version, keeping)
        plugins = []
        for plugin in self._plugins_for(plain):
            backend, pjrt = names.plugin_backend(plugin.name), self._pjrt_of(plugin)
            if backend and pjrt:
                plugins.append(Plugin(backend, (plugin, pjrt)))
        pairing = Pairing(jax, plain, self._jaxlibs.get(version, ()), plugins, keeping)
        return self._vendor.options(pairing, self._target, self._finder)

    def _plain_jaxlib(self, version: str, keeping: bool) -> Release | None:
        """The jaxlib without CUDA code. A private build with a local tag serves if it is installed, or is alone."""

        def rank(jaxlib: Release) -> tuple[bool, bool]:
            return not (keeping and self._finder.stays(jaxlib)), "+" in jaxlib.version

        plain = [jaxlib for jaxlib in self._jaxlibs.get(version, ()) if not builds.tag_major(jaxlib.version)]
        return min(plain, key=rank, default=None)

    def _plugins_for(self, jaxlib: Release | None) -> Iterator[Release]:
        """jaxlib takes any plugin whose version has its own numbers, and AMD's fixes come as .postN."""
        if jaxlib is None:
            return
        for plugin in self._plugins.get(numbers(jaxlib.version), ()):
            is_its_release = public(plugin.version).partition(".post")[0] == public(jaxlib.version)
            if is_its_release or (self._finder.is_installed(plugin) and self._finder.is_installed(jaxlib)):
                yield plugin

    def _pjrt_of(self, plugin: Release) -> Release | None:
        """The other half: the one of the same version, or else one that the plugin says it takes."""
        name = names.halves_of(plugin.name)[1]
        offered = self._wanted(name)
        lines = [line for line in plugin.requires if names.required_name(line) == name]
        if not lines or lines[0].endswith(f"=={plugin.version}"):  # the usual case, which needs no parsing
            return next((pjrt for pjrt in offered if public(pjrt.version) == public(plugin.version)), None)
        spec = ",".join(str(wanted.specifier) for wanted in names.active(lines, self._finder.markers))
        both_stay = self._finder.stays(plugin)

        def rank(pjrt: Release) -> tuple[bool, bool]:
            return not (both_stay and self._finder.stays(pjrt)), pjrt.version != plugin.version

        return min((pjrt for pjrt in offered if names.admits(spec, pjrt.version)), key=rank, default=None)

    def half_a_plugin(self, jax: Release, major: int | None) -> Remark | None:
        """Where the index has a plugin for this jax and lacks its other half, a sentence that says so."""
        for plugin in self._plugins_for(self._plain_jaxlib(self.paired_jaxlib(jax), keeping=False)):
            backend = names.plugin_backend(plugin.name)
            if backend and major in (None, backend.major) and not self._pjrt_of(plugin):
                return remark(Topic.ONLY_HALF_A_PLUGIN, plugin=str(plugin), pjrt=names.halves_of(plugin.name)[1])
        return None
