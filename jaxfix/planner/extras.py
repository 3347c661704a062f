"""Read jax's extras, of any year, as what the person meant."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from jaxfix.model import names
from jaxfix.planner.records import Need
from jaxfix.rules import builds

_CUDA = re.compile(r"cuda-?(?:(\d\d)\d?)?(?:-cudnn\d+)?(?:-(pip|local))?")
_VENDOR = re.compile(r"tpu|rocm|oneapi|metal")
_TOOLS = ("k8s", "xprof", "ci", "minimum-jaxlib", "australis")


class Intent(NamedTuple):
    gpu: bool = False
    cpu: bool = False
    majors: frozenset[int] = frozenset()
    libs: str | None = None
    vendor: bool = False
    for_pip: tuple[str, ...] = ()  # extras that are none of jaxfix's business
    warnings: tuple[str, ...] = ()


def read(needs: Iterable[Need]) -> Intent:
    intent = Intent()
    for need in needs:
        major = names.plugin_major(need.name) or (builds.tag_major(need.spec) if need.name == "jaxlib" else None)
        if major and "!=" not in need.spec and (need.installs or need.name == "jaxlib"):
            libs = "pip" if "with-cuda" in need.extras else intent.libs
            intent = intent._replace(gpu=True, majors=intent.majors | {major}, libs=libs)
        if need.name in ("jax", "jaxlib"):
            for extra in need.extras:
                intent = _with_extra(intent, extra)
    return intent


def _with_extra(intent: Intent, extra: str) -> Intent:
    if extra == "cpu":
        return intent._replace(cpu=True)
    match = _CUDA.fullmatch(extra)
    if not match and (_VENDOR.match(extra) or extra in _TOOLS):
        return intent._replace(vendor=intent.vendor or extra not in _TOOLS, for_pip=(*intent.for_pip, extra))
    if not match:
        guess = re.search(r"(?:cuda|cu)-?(\d\d)|cud|gpu|nvidia", extra)
        meaning = "read it as a request for a GPU build" if guess else "left it to pip"
        intent = intent._replace(warnings=(*intent.warnings, f"jaxfix does not know jax[{extra}], and {meaning}."))
        if not guess:
            return intent._replace(for_pip=(*intent.for_pip, extra))
        major, libs = guess[1], None
    else:
        major, libs = match[1], match[2]
    return intent._replace(
        gpu=True, majors=intent.majors | ({int(major)} if major else set()), libs=libs or intent.libs
    )
