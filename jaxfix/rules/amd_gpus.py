"""AMD's GPUs: their names, and the gfx targets that their code is built for."""

from __future__ import annotations

import re
from typing import Collection

from jaxfix.rules.gpus import capability_of, phrases_in

PCI_VENDOR = 4098

# Patterns for names without spaces, in lower case. From the GPU tables of ROCm's and LLVM's documentation.
_MODELS = {
    "gfx803": "rx[45][78]0 rx590",
    "gfx900": "mi25 vega56 vega64",
    "gfx906": "mi[56]0 radeonvii provii",
    "gfx908": "mi100",
    "gfx90a": "mi210 mi250x?",
    "gfx942": "mi300[ax]? mi308x mi325x?",
    "gfx950": "mi35[05]x?",
    "gfx1010": "rx5[67]00 w5700",
    "gfx1012": "rx5500 w5500",
    "gfx1030": "rx6[89]00 rx6950 w6800 v620",
    "gfx1031": "rx67[05]0 rx6800m",
    "gfx1032": "rx66[05]0m? w6600",
    "gfx1034": "rx6[45]00",
    "gfx1035": "680m",
    "gfx1100": "rx7900m? w7[89]00",
    "gfx1101": "rx7[78]00 w7700 v710",
    "gfx1102": "rx7600[ms]? rx7700s w7[56]00",
    "gfx1103": "7[68]0m",
    "gfx1150": "8[89]0m",
    "gfx1151": "80[56]0s strixhalo",
    "gfx1152": "8[46]0m",
    "gfx1200": "rx9060",
    "gfx1201": "rx9070 r9700",
}
EXAMPLES = ("mi100", "mi210", "mi250x", "mi300x", "mi325x", "mi355x", "rx 6800 xt", "rx 7900 xtx", "rx 9070 xt")
# Those that come only inside a Ryzen processor. The topology has no field that tells.
INTEGRATED = (
    *("gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036", "gfx1037"),
    *("gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
)
# The GPUs that code for a generic target runs on, from LLVM's AMDGPUUsage.
_GENERIC = {
    "gfx9-generic": r"gfx90[02469c]",
    "gfx9-4-generic": r"gfx9(42|50)",
    "gfx10-1-generic": r"gfx101[0-3]",
    "gfx10-3-generic": r"gfx103[0-6]",
    "gfx11-generic": r"gfx11[05][0-3]",
    "gfx12-generic": r"gfx120[01]",
}
# What users make a GPU pass for with HSA_OVERRIDE_GFX_VERSION. AMD does not support this.
_STAND_INS = {"gfx103": "10.3.0", "gfx110": "11.0.0", "gfx115": "11.0.0"}
_GFX = r"gfx[1-9][0-9]{1,2}[0-9a-f]"


def gfx_name(major: int, minor: int, step: int) -> str:
    return f"gfx{major}{minor:x}{step:x}"


def gfx_of_override(value: str) -> str | None:
    """For a value of HSA_OVERRIDE_GFX_VERSION, such as 10.3.0."""
    match = re.fullmatch(r"([1-9][0-9]?)\.([0-9])\.(1[0-5]|[0-9])", value.strip())
    if not match:
        return None
    return gfx_name(*map(int, match.groups()))


def usual_override(gfx: str) -> str | None:
    return _STAND_INS.get(gfx[:-1])


def gfx_of(name: str) -> str | None:
    """The target of a GPU as a person or rocminfo names it. The longest model name wins."""
    phrases = phrases_in(name)
    phrases |= {f"rx{phrase}" for phrase in phrases if re.match(r"[679][0-9]{2}0(xt|gre)", phrase)}
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        if re.fullmatch(_GFX, phrase):
            return phrase
        for gfx, models in _MODELS.items():
            if re.fullmatch(f"(?:{models.replace(' ', '|')})(?:xtx?|gre)?", phrase):
                return gfx
    return None


def is_amds(name: str) -> bool:
    """A bare model that both makers have, such as 780M, is NVIDIA's."""
    if re.search(r"\b(amd|radeon|instinct|rx)\b", name.lower()):
        return True
    return gfx_of(name) is not None and capability_of(name) is None


def has_code_for(gfx: str, code: Collection[str]) -> bool:
    return gfx in code or any(re.fullmatch(_GENERIC[target], gfx) for target in code if target in _GENERIC)
