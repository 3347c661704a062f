"""uv as the installer."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
from typing import Collection, Sequence

from jaxfix.environment import dists
from jaxfix.model import names
from jaxfix.model.environment import Dist, Layout
from jaxfix.model.errors import JaxfixError
from jaxfix.model.options import InstallerName
from jaxfix.model.remarks import Topic, remark
from jaxfix.model.wheels import PinnedPackage, WheelContents, Wheelhouse
from jaxfix.pip import uv_settings, wheel_files
from jaxfix.pip.arguments import requirement_line, requirements_file
from jaxfix.pip.failures import FetchFailed, Operation, ToolFailed
from jaxfix.pip.fetch import note_yanked
from jaxfix.pip.programs import find_uv
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system import process
from jaxfix.system.files import list_folder
from jaxfix.system.urls import escaped

_YANKED = r"`([\w.-]+)==[^`]+` is yanked"
_FROM_DATA_FOLDER = r"/archive-v\d+/[^/]+/([^/]+\.data/.+)"


class UvInstaller:
    """An `Installer` that fills uv's cache, and then installs from it with no network."""

    def __init__(self, pip: Pip) -> None:
        self._uv = find_uv() or "uv"
        self._environment, self._options = pip.environment, pip.options
        self._scratch, self._progress, self._staged = pip.scratch, pip.progress, pip.staged
        self._lock_file = os.path.join(pip.environment.layout.data, ".lock")

    def fetch(self, packages: Sequence[PinnedPackage], folder: str) -> Wheelhouse:
        staged, layout = self.stage(packages), self._environment.layout
        members = {name: _members(dist) for name, dist in staged.items()}
        contents = {name: _contents(dist, members[name], layout) for name, dist in staged.items()}
        on_the_way = (path for each in members.values() for path in _first_places_of_data(each, layout))
        return Wheelhouse(folder, tuple(packages), contents, (self._lock_file, *on_the_way))

    def stage(self, packages: Sequence[PinnedPackage]) -> dict[str, Dist]:
        """These packages as they would be installed. Those that planning has fetched are not fetched again."""
        plain = (package for package in packages if not (package.hashes or package.file.url))
        keys = {package.name: _key(package.name, package.version) for package in plain}
        found = {name: self._staged[key] for name, key in keys.items() if key in self._staged}
        missing = [package for package in packages if package.name not in found]
        if not missing:
            return found
        done, fetched = self.stage_lines(_lines(missing), "--no-deps")
        if done.code != 0:
            blamed = [package for package in missing if package.version in done.out] or missing
            failure = FetchFailed(ToolFailed(InstallerName.UV, Operation.FETCH, "the wheels", done), blamed)
            configuration = uv_settings.files_in_force(self._scratch)
            if configuration:
                failure.hints.append(remark(Topic.UV_CONFIGURED, files=tuple(configuration)))
            raise failure
        _refuse_other_versions(missing, fetched)
        return {**found, **fetched}

    def stage_lines(self, lines: Sequence[str], *flags: str) -> tuple[process.Finished, dict[str, Dist]]:
        """uv has no download command. Installing links into a spare folder fills its cache."""
        uv_settings.refuse_another_destination(uv_settings.files_in_force(self._scratch))
        stage = self._scratch.new_folder_for_links()
        mode = "hardlink" if os.name == "nt" else "symlink"
        done = self._run(lines, "--target", stage, "--link-mode", mode, *flags)
        if done.code != 0:
            return done, {}
        staged = {dist.name: dist for dist in dists.in_folder(stage)}
        self._staged.update((_key(dist.name, dist.version), dist) for dist in staged.values())
        packages = [PinnedPackage(dist.name, dist.version) for dist in staged.values()]
        note_yanked(re.findall(_YANKED, done.out), packages, self._progress)
        return done, staged

    def outlive(self, projects: Collection[str]) -> None:
        if "uv" in projects:
            self._uv = shutil.copy(self._uv, self._scratch.path(f"copy-of-{os.path.basename(self._uv)}"))

    def install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse) -> None:
        flags = []
        if self._options.compile:
            flags.append("--compile-bytecode")
        done = self._run(_lines(packages), "--no-deps", "--offline", *flags)
        if done.code != 0:  # an index may forbid caching
            done = self._run(_lines(packages), "--no-deps", *flags)
        if done.code != 0:
            raise ToolFailed(InstallerName.UV, Operation.INSTALL, "the wheels", done)

    def dry_run(self, lines: Sequence[str], *flags: str) -> process.Finished:
        """Even a dry run would leave uv's lock file in the environment."""
        had_lock = os.path.lexists(self._lock_file)
        try:
            return self._run(lines, "--dry-run", *flags)
        finally:
            if not had_lock:
                with contextlib.suppress(OSError):
                    os.unlink(self._lock_file)

    def _run(self, lines: Sequence[str], *flags: str) -> process.Finished:
        """`uv pip install` for the target, with these lines as its requirements."""
        command = [self._uv, "pip", "install", "--python", self._environment.executable, "--color", "never", *flags]
        command += ["--requirement", requirements_file(lines, self._scratch)]
        command += ["--project", uv_settings.configuration_folder(self._scratch)]
        if self._options.sources.no_index or self._options.sources.offline:
            command.append("--no-index")
        if self._options.break_system_packages:
            command.append("--break-system-packages")
        variables = uv_settings.variables(self._options, self._scratch)
        return process.run(command, env=process.environment(**variables), on_line=self._progress.detail)


def _key(name: str, version: str) -> str:
    return f"{name} {names.version(version)}"


def _lines(packages: Sequence[PinnedPackage]) -> list[str]:
    lines = []
    for package in packages:
        if package.page:  # found by name on its page, a wheel leaves no URL in `pip freeze`
            lines.append(f"--find-links {escaped(package.page)}")
        lines.append(requirement_line(package, by_url=not package.page))
    return lines


def _refuse_other_versions(packages: Sequence[PinnedPackage], staged: dict[str, Dist]) -> None:
    for package in packages:
        found = staged.get(package.name)
        if found is None or names.version(found.version) != names.version(package.version):
            raise JaxfixError(
                Cause.PIP_FAILED,
                f"uv was asked for {package.name} {package.version}, and fetched {found or 'nothing'} in its place.",
                "Look for an override or an exclusion in uv.toml, or use --installer pip.",
            )


def _contents(staged: Dist, members: Sequence[str], layout: Layout) -> WheelContents:
    paths = (wheel_files.destination(member, staged.name, layout) for member in members)
    return WheelContents(tuple(paths), sum(filter(None, dists.recorded(staged).values())), staged.requires)


def _first_places_of_data(members: Sequence[str], layout: Layout) -> list[str]:
    """uv unpacks a wheel's .data folder into site-packages, and then moves its files on."""
    return [os.path.join(layout.platlib, member) for member in members if member.partition("/")[0].endswith(".data")]


def _members(staged: Dist) -> list[str]:
    """Few wheels have a .data folder, and only for those is it worth following each link."""
    metadata = os.path.join(staged.info, "METADATA")
    unpacked = os.path.dirname(os.path.dirname(os.path.realpath(metadata)))
    has_data = not os.path.islink(metadata) or any(name.endswith(".data") for name in list_folder(unpacked))
    return [_member(name, staged) if has_data or name.startswith("bin/") else name for name in dists.recorded(staged)]


def _member(name: str, staged: Dist) -> str:
    """The name that a staged file has in its wheel. --target puts scripts, data and headers among the modules."""
    path = os.path.join(staged.site, name)
    if os.path.islink(path):
        in_data_folder = re.search(_FROM_DATA_FOLDER, os.readlink(path))
        if in_data_folder:
            return in_data_folder[1]
    elif name.startswith("bin/"):
        stem = os.path.splitext(os.path.basename(staged.info))[0]
        return f"{stem}.data/scripts/{os.path.basename(name)}"
    return name
