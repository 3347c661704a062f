"""The releases that one request can choose from on one platform."""

from __future__ import annotations

import re
from functools import lru_cache

from jaxfix.base.text import dotted, listed, numbers
from jaxfix.index.model import File, Release
from jaxfix.model import names
from jaxfix.model.platforms import Platform
from jaxfix.planner.needs import Demands
from jaxfix.planner.records import Inputs, Objection


class Shelf:
    def __init__(self, inputs: Inputs, platform: Platform, demands: Demands) -> None:
        self.inputs = inputs
        self.platform = platform
        self.markers = platform.markers()
        self.demands = demands
        self.jax_needs = [need for need in demands.needs if names.is_jax(need.name)]
        self.installed = {**inputs.environment.dists, **{dist.name: dist for dist in inputs.incoming}}
        self._python = dotted(platform.python)
        self._offered: dict[str, list[Release]] = {}
        self._admitted: dict[tuple[str, frozenset[str]], list[Release]] = {}
        self._usable: dict[tuple[str, str], bool] = {}

    def offered(self, name: str) -> list[Release]:
        """What is listed or installed, newest first, less what pip would pass over unless told."""
        if name not in self._offered:
            specs = [need.spec for need in self.demands.on(name)]
            pre = self.inputs.request.pre or any(re.search(r"[>=]=?[\d.]+(a|b|rc|dev)", spec) for spec in specs)
            pinned = any(re.search(r"==[^,*]+(,|$)", spec) for spec in specs)
            found = [
                release
                for release in self.inputs.catalog.releases(name)
                if self.is_installed(release)
                or ((pinned or not release.yanked) and (pre or not names.version(release.version).is_prerelease))
            ]
            dist = self.installed.get(name)
            if dist:
                own = next((r for r in found if self.is_installed(r)), Release(name, dist.version))
                found = [release for release in found if release is not own]
                # What is installed speaks for itself.
                found.append(own if dist.damage else own._replace(version=dist.version, requires=dist.requires))
                found.sort(key=lambda release: names.version(release.version), reverse=True)
            self._offered[name] = found
        return self._offered[name]

    def admitted(self, name: str, specs: frozenset[str]) -> list[Release]:
        if (name, specs) not in self._admitted:
            found = self.offered(name)
            for spec in filter(None, specs):
                found = [release for release in found if names.admits(spec, release.version)]
            self._admitted[name, specs] = found
        return self._admitted[name, specs]

    def staying(self, name: str) -> Release | None:
        return next(filter(self.stays, self.offered(name)), None) if name in self.installed else None

    def is_installed(self, release: Release) -> bool:
        dist = self.installed.get(release.name)
        return dist is not None and names.version(dist.version) == names.version(release.version)

    def stays(self, release: Release) -> bool:
        """Whether it is installed and nothing asks for a newer one."""
        if not self.is_installed(release):
            return False
        asked = ("jax", "jaxlib") if names.is_jax(release.name) else (release.name,)
        return self.installed[release.name].conda or not any(map(self.inputs.request.upgrades, asked))

    def files(self, release: Release) -> tuple[File, ...]:
        """Those that suit the platform, the one pip would take first."""
        suited = [file for file in release.files if self.platform.accepts(file.filename)]
        return tuple(sorted(suited, key=lambda file: (file.url is not None, _glibc(file.filename)), reverse=True))

    def usable(self, release: Release) -> bool:
        key = release.name, release.version
        if key not in self._usable:
            self._usable[key] = self._needs_no_wheel(release) or (
                names.admits(release.requires_python, self._python)
                and any(self.platform.accepts(file.filename) for file in release.files)
            )
        return self._usable[key]

    def _needs_no_wheel(self, release: Release) -> bool:
        if not self.is_installed(release):
            return False
        dist = self.installed[release.name]
        again = self.inputs.request.forces(dist.name) and not dist.conda and dist not in self.inputs.incoming
        return not dist.damage and not again

    def why_unusable(self, releases: list[Release]) -> Objection:
        """Why none of these, all of one project, can be installed."""
        platform = self.platform
        pythonic = [r for r in releases if names.admits(r.requires_python, self._python)]
        tags = frozenset("-".join(file.filename.rsplit("-", 3)[1:]) for release in pythonic for file in release.files)
        cause, text = _why_no_wheel(platform, tags)
        if not pythonic:
            text = f"needs Python {releases[0].requires_python}, and this is {platform.python_name}"
        label = releases[0].name if len(pythonic) > 1 else (pythonic or releases)[0]
        return Objection(cause, f"{label} {text}", waivable=False, distance=1 if pythonic else 2)


@lru_cache(maxsize=None)
def _why_no_wheel(platform: Platform, tags: frozenset[str]) -> tuple[str, str]:
    files = [f"-{tag}" for tag in tags if tag.endswith(".whl")]
    newer = [_glibc(name) for name in filter(platform._replace(glibc=(2, 99)).accepts, files)]
    minors = sorted({int(minor) for name in files for minor in re.findall(r"-cp3(\d+)-", name)})
    if newer and platform.os == "linux":
        have = dotted(platform.glibc) or "another C library"
        return "glibc-too-old", f"needs glibc {dotted(min(newer))}, and the target has {have}"
    if platform.arch == "aarch64" and any(map(platform._replace(arch="x86_64").accepts, files)):
        return "aarch64-wheel-gap", "has no wheel for aarch64"
    if minors and platform.python[1] not in minors:
        pythons = listed(f"3.{minor}" for minor in minors)
        return "wheel-not-resolvable", f"has wheels for Python {pythons}, not {platform.python_name}"
    return "wheel-not-resolvable", f"has no wheel for {platform}"


def _glibc(filename: str) -> tuple[int, ...]:
    found = [numbers(f"2.{minor}") for minor in re.findall(r"manylinux_2_(\d+)", filename)]
    return min(found, default=(2, 17) if "manylinux2014" in filename else (2, 5))
