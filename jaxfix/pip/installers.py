"""The seam between an install and the program that carries it out."""

from __future__ import annotations

from typing import Protocol, Sequence

from jaxfix.model.options import InstallerName
from jaxfix.model.wheels import PinnedPackage, Wheelhouse
from jaxfix.pip.runner import Pip
from jaxfix.pip.with_pip import PipInstaller
from jaxfix.pip.with_uv import UvInstaller, find_uv


class Installer(Protocol):
    """Fetches, removes and installs exact packages. It resolves nothing."""

    def fetch(self, packages: Sequence[PinnedPackage], folder: str) -> Wheelhouse: ...

    def uninstall(self, names: Sequence[str]) -> None: ...

    def install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse, replacing: bool) -> None:
        """`replacing` means that earlier versions may still be there."""


def choose_installer(named: InstallerName | None, pip: Pip) -> Installer:
    lacks_pip = "pip" not in pip.environment.dists and not pip.environment.user
    if named is InstallerName.UV or (named is None and lacks_pip and find_uv()):
        return UvInstaller(pip.environment, pip.options, pip.scratch, pip.progress)
    return PipInstaller(pip)
