"""The seam between an install and the program that carries it out."""

from __future__ import annotations

from typing import Callable, Collection, Protocol, Sequence

from jaxfix.model.environment import Environment
from jaxfix.model.errors import BadInput
from jaxfix.model.options import InstallerName
from jaxfix.model.wheels import PinnedPackage, Wheelhouse
from jaxfix.pip.programs import find_uv
from jaxfix.pip.runner import Pip


class Installer(Protocol):
    """Fetches and installs exact packages. It resolves nothing, and removes nothing."""

    def fetch(self, packages: Sequence[PinnedPackage], folder: str) -> Wheelhouse: ...

    def outlive(self, projects: Collection[str]) -> None:
        """Get ready to go on working once these have been removed, though it may be one of them."""

    def install(self, packages: Sequence[PinnedPackage], wheelhouse: Wheelhouse) -> None: ...


def choose(named: InstallerName | None, environment: Environment) -> InstallerName:
    if named is InstallerName.UV and environment.destination:
        raise BadInput("--installer uv cannot be combined with --target, --prefix or --root.", "Use --installer pip.")
    lacks_pip = "pip" not in environment.dists and not environment.user and not environment.destination
    if named is None and lacks_pip and find_uv():
        return InstallerName.UV
    if named is InstallerName.UV and not find_uv():
        raise BadInput("--installer uv needs uv, and there is none on PATH.", "Install uv, or leave the option out.")
    if named is InstallerName.UV and environment.user:
        raise BadInput("uv cannot install into the user site.", "Use --installer pip, or a virtual environment.")
    return named or InstallerName.PIP


def create(name: InstallerName | None, pip: Pip, save: Callable[[str, str], None]) -> Installer:
    # Imported here, since an install with nothing to do needs neither.
    from jaxfix.pip.with_pip import PipInstaller
    from jaxfix.pip.with_uv import UvInstaller

    if name is InstallerName.UV:
        return UvInstaller(pip)
    return PipInstaller(pip, save)
