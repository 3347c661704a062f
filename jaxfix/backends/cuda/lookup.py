"""Where XLA looks for ptxas and libdevice. The planner asks this of a machine's description, the verifier of files."""

from __future__ import annotations

from typing import Callable, Iterable, NamedTuple

from jaxfix.base.text import Numbers
from jaxfix.model.machine import Library, Machine, Toolkit
from jaxfix.rules import builds

SYSTEM_ROOTS = ("/usr/local/cuda", "/opt/cuda")
PTXAS, LIBDEVICE = "bin/ptxas", "nvvm/libdevice/libdevice.10.bc"


class Search(NamedTuple):
    """What one release of XLA has to go on."""

    jaxlib: Numbers
    exists: Callable[[str], bool]
    on_path: str | None = None  # the first ptxas on PATH
    site: str = "site-packages"
    prefix: str = "environment"
    flag: str | None = None  # the folder that XLA_FLAGS names
    cuda_root: str | None = None  # the variable CUDA_ROOT

    def ptxas(self) -> str | None:
        given, fallbacks = _inside([self._given_root], PTXAS), _inside(self._fallback_roots, PTXAS)
        if self.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS or self._flagged_root:
            order = [*given, self.on_path, *fallbacks]
        elif self.jaxlib >= builds.FIRST_WITH_COMPILE:
            order = [self.on_path, *fallbacks, *given]
        else:  # that PATH wins is from jax-ml/jax#17976
            order = [self.on_path, *given, *fallbacks]
        return next((path for path in order if path and self.exists(path)), None)

    @property
    def lacks_libdevice(self) -> bool:
        if self.jaxlib < builds.FIRST_WITHOUT_LIBDEVICE:  # it has its own
            return False
        return not any(map(self.exists, _inside([self._given_root, *self._fallback_roots], LIBDEVICE)))

    @property
    def _given_root(self) -> str | None:
        return self._flagged_root or self._root_chosen_by_jax

    @property
    def _flagged_root(self) -> str | None:
        """From 0.5.0, JAX's own choice overrides the flag."""
        if self.jaxlib >= builds.FIRST_PREFERRING_WHEEL_PTXAS and self._root_chosen_by_jax:
            return None
        return self.flag

    @property
    def _root_chosen_by_jax(self) -> str | None:
        if self.jaxlib >= builds.FIRST_READING_CUDA_ROOT and self.cuda_root is not None:
            return self.cuda_root
        folders = []
        if self.jaxlib >= builds.FIRST_PREFERRING_CU13:
            folders.append("nvidia/cu13")
        if self.jaxlib >= builds.FIRST_WITH_PIP_LIBRARIES:
            folders.append("nvidia/cuda_nvcc")
        folders.append("jaxlib/cuda")
        return next(filter(self.exists, (f"{self.site}/{folder}" for folder in folders)), None)

    @property
    def _fallback_roots(self) -> list[str]:
        roots = list(SYSTEM_ROOTS)
        if self.jaxlib >= builds.FIRST_WITHOUT_LIBDEVICE:
            roots += [f"{self.site}/nvidia/cuda_nvcc", self.prefix]
        return roots


def _inside(roots: Iterable[str | None], file: str) -> list[str]:
    return [f"{root}/{file}" for root in roots if root]


def needs_ptxas(jaxlib: Numbers, major: int, nvjitlink: Numbers) -> bool:
    """Later releases compile with nvJitLink, and turn to ptxas only if that is too old."""
    return jaxlib < builds.FIRST_WITHOUT_PTXAS or (major == 12 and nvjitlink < builds.NEW_PTXAS)


class Forecast(NamedTuple):
    """What XLA will find on a machine, in a program that sets no variable."""

    ptxas: Library | None  # None where it finds none, or finds pip's
    lacks_libdevice: bool


def ptxas_on_path(machine: Machine) -> Library | None:
    return next((copy for copy in machine.shadowing if copy.name == "ptxas"), None)


def forecast(machine: Machine, jaxlib: Numbers, with_wheels: bool, toolkit: Toolkit | None = None) -> Forecast:
    """A `toolkit` that a machine file gives briefly is taken to be the system's default one."""
    on_path = ptxas_on_path(machine)
    files: dict[str, Library | None] = {}
    for kit in machine.toolkits:
        roots = [root for root in SYSTEM_ROOTS if root in (kit.root, *kit.found_by)]
        if kit == toolkit and kit.is_brief:
            roots = list(SYSTEM_ROOTS[:1])
        for root in roots:
            if kit.ptxas:
                files[f"{root}/{PTXAS}"] = Library("ptxas", f"{kit.root}/{PTXAS}", kit.ptxas)
            if "libdevice" not in kit.missing:
                files[f"{root}/{LIBDEVICE}"] = None
    if on_path:
        files[on_path.path] = on_path
    search = Search(jaxlib, files.__contains__, on_path and on_path.path)
    if with_wheels:
        wheel = f"{search.site}/nvidia/cuda_nvcc"
        files.update(dict.fromkeys((wheel, f"{wheel}/{PTXAS}", f"{wheel}/{LIBDEVICE}")))
    return Forecast(files.get(search.ptxas() or ""), search.lacks_libdevice)
