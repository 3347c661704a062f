"""Read jax's extras, of any year, as what the person meant."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from jaxfix.model import names
from jaxfix.model.needs import Need
from jaxfix.model.remarks import Remark, Topic, remark
from jaxfix.model.stack import Libs
from jaxfix.rules import builds

_CUDA = r"cuda-?(?:(\d\d)\d?)?(?:-cudnn\d+)?(?:-(pip|local))?"
_LIKE_CUDA = r"(?:cuda|cu)-?(\d\d)|cud|gpu|nvidia"
_VENDOR = r"tpu|rocm|oneapi|metal"
_TOOLS = ("k8s", "xprof", "ci", "minimum-jaxlib", "australis")


class Intent(NamedTuple):
    """The kind of build that some requirements ask for, through extras, tags and plugin names."""

    gpu: bool = False
    cpu: bool = False
    majors: frozenset[int] = frozenset()
    libs: Libs | None = None
    vendor: bool = False
    for_pip: tuple[str, ...] = ()  # extras that are none of jaxfix's business
    warnings: tuple[Remark, ...] = ()

    @property
    def requirement_for_pip(self) -> str | None:
        if not self.for_pip:
            return None
        return f"jax[{','.join(self.for_pip)}]"


def read(needs: Iterable[Need]) -> Intent:
    intent = Intent()
    for need in needs:
        major = _major_named_by(need)
        if major:
            intent = intent._replace(gpu=True, majors=intent.majors | {major})
            if "with-cuda" in need.extras:
                intent = intent._replace(libs=Libs.PIP)
        if need.name in ("jax", "jaxlib"):
            for extra in need.extras:
                intent = _with_extra(intent, extra)
    return intent


def _major_named_by(need: Need) -> int | None:
    """The CUDA major of a plugin that is to be installed, or of a tagged jaxlib."""
    if need.name == "jaxlib":
        if "!=" in names.operators(need.spec):  # a tag that is ruled out asks for nothing
            return None
        return builds.tag_major(need.spec)
    if need.installs:
        return names.plugin_major(need.name)
    return None


def _with_extra(intent: Intent, extra: str) -> Intent:
    if extra == "cpu":
        return intent._replace(cpu=True)
    known = re.fullmatch(_CUDA, extra)
    if known:
        if known[2]:
            intent = intent._replace(libs=Libs(known[2]))
        return _with_gpu(intent, known[1])
    if extra in _TOOLS:
        return intent._replace(for_pip=(*intent.for_pip, extra))
    if re.match(_VENDOR, extra):
        return intent._replace(vendor=True, for_pip=(*intent.for_pip, extra))
    guess = re.search(_LIKE_CUDA, extra)
    if guess:
        warning = remark(Topic.EXTRA_READ_AS_GPU, extra=extra)
        return _with_gpu(intent._replace(warnings=(*intent.warnings, warning)), guess[1])
    warning = remark(Topic.EXTRA_LEFT_TO_PIP, extra=extra)
    return intent._replace(warnings=(*intent.warnings, warning), for_pip=(*intent.for_pip, extra))


def _with_gpu(intent: Intent, major: str | None) -> Intent:
    if major:
        return intent._replace(gpu=True, majors=intent.majors | {int(major)})
    return intent._replace(gpu=True)
