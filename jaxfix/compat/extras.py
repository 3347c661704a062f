"""Read jax's extras, of any year, as what the person meant."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from jaxfix.model import names
from jaxfix.model.backend import TPU_BACKEND, Accelerator, Backend
from jaxfix.model.needs import Need
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import rocm

_CUDA = r"cuda-?(?:(\d\d)\d?)?(?:-cudnn\d+)?(?:-(pip|local))?"
_LIKE_CUDA = r"(?:cuda|cu)-?(\d\d)|cud|gpu|nvidia"
_ROCM = r"rocm-?([1-9]\d*)?"
_FOREIGN = r"oneapi|metal"
_TOOLS = ("k8s", "xprof", "ci", "minimum-jaxlib", "australis")


class Intent(NamedTuple):
    """The kind of build that some requirements ask for, through extras, tags and plugin names."""

    backends: frozenset[Backend] = frozenset()
    cpu: bool = False
    libs: Libs | None = None
    amd_gpus: tuple[str, ...] = ()  # as in jax[rocm7-device-gfx942]
    foreign: tuple[str, ...] = ()  # extras for an accelerator that jaxfix does not know
    others: tuple[str, ...] = ()  # those, and the rest that bring just what jax's metadata says
    warnings: tuple[Remark, ...] = ()

    @property
    def accelerators(self) -> list[Accelerator]:
        return sorted({backend.accelerator for backend in self.backends})

    def majors_of(self, accelerator: Accelerator) -> set[int]:
        return {each.major for each in self.backends if each.accelerator is accelerator and each.major}

    @property
    def cuda_majors(self) -> set[int]:
        return self.majors_of(Accelerator.CUDA)

    def with_backend(self, backend: Backend) -> Intent:
        return self._replace(backends=self.backends | {backend})


def read(needs: Iterable[Need]) -> Intent:
    intent = Intent()
    for need in needs:
        backend = _named_by(need)
        if backend:
            intent = intent.with_backend(backend)
            if not {"with-cuda", "with-rocm"}.isdisjoint(need.extras):
                intent = intent._replace(libs=Libs.PIP)
        if need.name in ("jax", "jaxlib"):
            for extra in need.extras:
                intent = _with_extra(intent, extra)
    return intent


def _named_by(need: Need) -> Backend | None:
    """That of a plugin that is to be installed, or of a tagged jaxlib. libtpu serves other frameworks too."""
    if need.name == "jaxlib":
        if "!=" in names.operators(need.spec):  # a tag that is ruled out asks for nothing
            return None
        return names.backend_of(need.name, need.spec)
    if need.installs:
        return names.plugin_backend(need.name)
    return None


def _with_extra(intent: Intent, extra: str) -> Intent:
    if extra == "cpu":
        return intent._replace(cpu=True)
    known = re.fullmatch(_CUDA, extra)
    if known:
        if known[2]:
            intent = intent._replace(libs=Libs(known[2]))
        return _with_cuda(intent, known[1])
    if extra.startswith("rocm"):
        return _with_rocm(intent, extra)
    if extra.startswith("tpu"):
        return intent.with_backend(TPU_BACKEND)
    if extra in _TOOLS:
        return intent._replace(others=(*intent.others, extra))
    if re.match(_FOREIGN, extra):
        return intent._replace(foreign=(*intent.foreign, extra), others=(*intent.others, extra))
    guess = re.search(_LIKE_CUDA, extra)
    if guess:
        warning = remark(Topic.EXTRA_READ_AS_GPU, extra=extra)
        return _with_cuda(intent._replace(warnings=(*intent.warnings, warning)), guess[1])
    warning = remark(Topic.EXTRA_UNKNOWN, extra=extra)
    return intent._replace(warnings=(*intent.warnings, warning), others=(*intent.others, extra))


def _with_cuda(intent: Intent, major: str | None) -> Intent:
    if major:
        return intent.with_backend(Backend(Accelerator.CUDA, int(major)))
    return intent.with_backend(Backend(Accelerator.CUDA))


def _with_rocm(intent: Intent, extra: str) -> Intent:
    if extra.endswith(("-local", "-pip")):
        intent = intent._replace(libs=Libs(extra.rpartition("-")[2]))
    device = re.search(r"-device-(gfx[0-9a-f]+)$", extra)
    if device:
        intent = intent._replace(amd_gpus=(*intent.amd_gpus, device[1]))
    tag = re.match(_ROCM, extra)
    if tag and tag[1]:
        return intent.with_backend(Backend(Accelerator.ROCM, rocm.major_of_tag(tag[1])))
    return intent.with_backend(Backend(Accelerator.ROCM))


def named_in(requires: Iterable[str]) -> set[str]:
    """The extras under which a package's metadata has a requirement, as it spells them."""
    return {name for line in requires for name in re.findall(r"""extra *== *["']([^"']+)""", line)}


def brings_anything(requires: Iterable[str], extra: str) -> bool:
    return extra in map(names.normalise, named_in(requires))
