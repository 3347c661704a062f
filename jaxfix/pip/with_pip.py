"""pip as the installer."""

from __future__ import annotations

import os
import shutil
import zipfile
from typing import Collection, Mapping, Sequence

from jaxfix.model.options import InstallerName
from jaxfix.model.wheels import PinnedPackage, WheelContents, Wheelhouse
from jaxfix.pip import bytecode, fetch, wheel_files
from jaxfix.pip.failures import Operation, ToolFailed, unusable_wheel
from jaxfix.pip.runner import Pip
from jaxfix.system import calls, process
from jaxfix.system.urls import as_url

_WORTH_SPLITTING = 50 * 10**6
_MAX_PROCESSES = 4
_COST_OF_A_FILE = 30_000  # in bytes that take as long to unpack


class PipInstaller:
    """An `Installer` that downloads into a folder, and unpacks from there in several pip processes at once."""

    def __init__(self, pip: Pip, save: fetch.Save | None = None) -> None:
        self._pip, self._save = pip, save

    def fetch(self, packages: Sequence[PinnedPackage], folder: str) -> Wheelhouse:
        wheels = fetch.fetch(packages, folder, self._pip, self._save)
        # pip will be shown this folder, and must find nothing else in it.
        for name in set(os.listdir(folder)) - set(map(os.path.basename, wheels.values())):
            path = os.path.join(folder, name)
            if os.path.isdir(path):
                shutil.rmtree(path)
            else:
                os.unlink(path)
        contents = {package.name: self._inspect(package, wheels[package.name]) for package in packages}
        return Wheelhouse(folder, tuple(packages), contents)

    def _inspect(self, package: PinnedPackage, path: str) -> WheelContents:
        try:
            return wheel_files.contents(path, package.name, self._pip.environment.layout)
        except (zipfile.BadZipFile, ValueError) as error:
            os.unlink(path)
            raise unusable_wheel(package, f"{os.path.basename(path)} is damaged: {error}.") from None

    def outlive(self, projects: Collection[str]) -> None:
        if "pip" in projects:
            self._pip.move_aside()

    def install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse) -> None:
        options, shares = self._pip.options, _shared_among_cores(packages, wheelhouse.contents)
        we_compile = len(shares) > 1 and not (options.compile or options.no_compile)
        flags = ["--no-compile"] if we_compile else []
        results = process.in_parallel(lambda share: self._install(share, wheelhouse, flags), shares)
        for share, done in zip(shares, results):
            # One pip can trip over another's half-written metadata; alone, the result is final.
            if done.code != 0 and len(shares) > 1:
                done = self._install(share, wheelhouse, flags)
            if done.code != 0:
                raise ToolFailed(InstallerName.PIP, Operation.INSTALL, "the wheels", done)
        names_the_root = self._pip.environment.destination.root and not options.no_compile  # as pip's bytecode does
        if we_compile or names_the_root:
            bytecode.compile_installed({package.name for package in packages}, self._pip, everything=not we_compile)

    def _install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse, flags: list[str]) -> process.Finished:
        assert wheelhouse.folder
        requirements = [_requirement(package, wheelhouse.folder) for package in packages]
        variables = {
            "PYTHONPATH": None,
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": as_url(wheelhouse.folder),
            "PIP_NO_BINARY": ":none:",
        }
        return self._pip.install_exactly([*flags, "--ignore-requires-python", *requirements], variables)


def _requirement(package: PinnedPackage, folder: str) -> str:
    """By name where possible: a path is recorded, and `pip freeze` would print it."""
    if package.named_by_url:  # its record is corrected afterwards
        return os.path.join(folder, package.file.filename)
    return package.requirement


def _shared_among_cores(
    packages: Sequence[PinnedPackage], contents: Mapping[str, WheelContents]
) -> list[list[PinnedPackage]]:
    """Lists of about equal effort, or one list if the wheels are small or any two write the same file."""
    wheels = [contents[package.name] for package in packages]
    paths = [path for wheel in wheels for path in wheel.paths if not path.endswith("__init__.py")]
    if sum(wheel.size for wheel in wheels) < _WORTH_SPLITTING or len(paths) != len(set(paths)):
        return [list(packages)]

    def effort(share: Sequence[PinnedPackage]) -> int:
        return sum(
            contents[package.name].size + _COST_OF_A_FILE * len(contents[package.name].paths) for package in share
        )

    shares: list[list[PinnedPackage]] = [[] for _ in range(min(calls.cores(), _MAX_PROCESSES, len(packages)))]
    for package in sorted(packages, key=lambda package: -effort([package])):
        min(shares, key=effort).append(package)
    return shares
