"""GPUs: their names, and the jax and ptxas that each generation needs."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from jaxfix.base.text import Numbers, numbers
from jaxfix.rules.basis import DOCUMENTED, MEASURED, REPORTED, Basis

UNKNOWN_FAMILY = "unknown"


class Generation(NamedTuple):
    """The GPUs of one compute capability, and the compilers and jax releases that serve them."""

    capability: str
    family: str
    first_ptxas: str
    last_major: int | None  # the last CUDA major whose ptxas knows it
    first_jaxlib: str
    basis: Basis
    models: str  # patterns for names without spaces, in lower case

    @property
    def is_known(self) -> bool:
        return self.family != UNKNOWN_FAMILY


_PTXAS = Basis(MEASURED, "ptxas and the GPU code in the plugin wheels")
_NOTES = Basis(DOCUMENTED, "JAX's changelog and the CUDA release notes")
_INFERRED = Basis(REPORTED, "inferred from openxla/xla#26183 and jax-ml/jax#31399")
_NO_TARGET = Basis(REPORTED, "no jax release lists this GPU among its targets")

GENERATIONS = (
    Generation("3.0", "Kepler", "10.0", 10, "0", _NOTES, "k10 gtx6[5-9]0 gtx7[67]0 k[2-5]000 k4200"),
    Generation(
        "3.5", "Kepler", "10.0", 11, "0", _NOTES,
        "k20 k40 k5200 k6000 gt710 gtx780 titanblack titanz gtxtitan(?!x)",
    ),
    Generation("3.7", "Kepler", "10.0", 11, "0", _NOTES, "k80"),
    Generation(
        "5.0", "Maxwell", "10.0", 12, "0", _PTXAS,
        "gtx750 m10 k620 k[12]200 m[12]000m m1200 gtx9[56]0m 9[34]0m mx1[13]0",
    ),
    Generation("5.2", "Maxwell", "10.0", 12, "0", _PTXAS, "gtx9[5-8]0 gtx965m m40 m60 m[2-6]000 m2200 gtxtitanx"),
    Generation("5.3", "Maxwell", "10.0", 12, "0", _PTXAS, "jetsonnano tx1 tegrax1"),
    Generation("6.0", "Pascal", "10.0", 12, "0", _PTXAS, "p100 gp100"),
    Generation(
        "6.1", "Pascal", "10.0", 12, "0", _PTXAS,
        "gtx10[5-8]0 gt1030 p4 p40 titanxp titanx p[1-6][02]00 p[56][02]0 p400 p10[246] mx[123]50 mx[23]30",
    ),
    Generation("6.2", "Pascal", "10.0", 12, "0", _PTXAS, "tx2 tegrax2"),
    Generation("7.0", "Volta", "10.0", 12, "0", _PTXAS, "v100 v100dx titanv gv100"),
    Generation("7.2", "Volta", "10.0", 12, "0", _PTXAS, "xavier"),
    Generation(
        "7.5", "Turing", "10.0", None, "0", _PTXAS,
        "t4 rtx20[678]0 gtx16[356]0 titanrtx quadrortx[3-8]000 rtx8000 rtx[68]000p "
        "t[12]000 t[456]00 t400e t550 t1200 mx[45]50 cmp[345]0hx dgxdisplay",
    ),
    Generation("8.0", "Ampere", "11.0", None, "0", _PTXAS, "a100 a30 a800 ax800 pg50[69] cmp170hx"),
    Generation(
        "8.6", "Ampere", "11.1", None, "0", _PTXAS,
        "rtx30[5-9]0 rtx2050 a2 a10 a16 a40 a[45]00 a[1-6][05]00 a4000h mx570 cmp[79]0hx",
    ),
    Generation("8.7", "Ampere", "11.4", None, "0", _PTXAS, "orin"),
    Generation("8.9", "Ada", "11.8", None, "0", _NOTES, r"rtx40[5-9]0 rtx3050a l2 l4 l20 l40 rtx\d+(sff|e)?ada"),
    Generation("9.0", "Hopper", "11.8", None, "0", _NOTES, "h100 h100l h200 h800 h20 gh200"),
    Generation("10.0", "Blackwell", "12.8", None, "0.6.0", _PTXAS, "b100 b200 gb200"),
    Generation("10.3", "Blackwell", "12.9", None, "0.7.2", _INFERRED, "b300 gb300"),
    Generation("10.7", "Rubin", "13.4", None, "0.12.1", _NO_TARGET, "vrnvl72"),
    # CUDA 12 calls Thor 10.1. Its plugin has code for that, but XLA cannot compile for it.
    Generation("11.0", "Blackwell", "13.0", None, "0.10.2", _PTXAS, "thor"),
    Generation("12.0", "Blackwell", "12.8", None, "0.6.0", _PTXAS, r"rtx50[5-9]0 rtxpro\d+ rtx6000d"),
    Generation("12.1", "Blackwell", "12.9", None, "0.7.2", _INFERRED, "gb10 dgxspark rtxspark"),
)  # fmt: skip

# A GPU newer than the table gets the newest of everything, and a warning.
_UNKNOWN = Generation("", UNKNOWN_FAMILY, "13.0", None, "0.12.1", _NO_TARGET, "")

# The Jetsons for which the generic ARM wheels hold no code (jax-ml/jax#40487).
UNSERVED_JETSONS = ("5.3", "6.2", "7.2", "8.7")

# Only ARM wheels hold code for these, so an x86-64 audit says nothing about them.
ARM_ONLY = (*UNSERVED_JETSONS, "11.0")

HOPPER = "9.0"
FAMILIES = {"kepler": "3.5", "maxwell": "5.0", "pascal": "6.0", "volta": "7.0", "turing": "7.5", "ampere": "8.0",
            "ada": "8.9", "hopper": "9.0"}  # fmt: skip
EXAMPLES = (
    "k80", "p100", "p40", "v100", "t4", "a100", "a10", "a30", "a40", "a6000", "l4", "l40s", "h100", "h200", "gh200",
    "b200", "b300", "gtx 1080", "rtx 2080", "rtx 3060", "rtx 3090", "rtx 4070", "rtx 4090", "rtx 5090", "titan xp",
    "quadro rtx 6000", "rtx a6000", "rtx 6000 ada",
)  # fmt: skip


@lru_cache(maxsize=None)
def generation(capability: str) -> Generation:
    wanted = numbers(capability)
    if wanted < numbers(GENERATIONS[0].capability):
        return GENERATIONS[0]._replace(capability=capability, family="pre-Kepler", last_major=9)
    known = {numbers(row.capability): row for row in GENERATIONS}
    if wanted in known:
        return known[wanted]
    older = [row for version, row in known.items() if version[0] == wanted[0] < 10 and version < wanted]
    if older:
        return older[-1]._replace(capability=capability)
    return _UNKNOWN._replace(capability=capability)


def phrases_in(name: str) -> set[str]:
    """Each run of words in a GPU's name, without spaces and in lower case. One of them should be the model."""
    words = re.findall(r"[a-z0-9]+", name.lower())[:16]
    return {"".join(words[start:end]) for start in range(len(words)) for end in range(start + 1, len(words) + 1)}


def capability_of(name: str) -> str | None:
    """The compute capability of a GPU as a driver or a person names it. The longest model name wins."""
    if name.endswith("..."):  # nvidia-smi cuts long names short, perhaps in the middle of the model number
        name = name.rpartition(" ")[0]
    phrases = phrases_in(name)
    # People add "RTX" to an A6000, and leave it off a 4090.
    phrases |= {phrase[len("rtx") :] for phrase in phrases if phrase.startswith("rtxa")}
    phrases |= {f"rtx{phrase}" for phrase in phrases if re.match(r"[2-5]0[5-9]0", phrase)}
    phrases |= {f"gtx{phrase}" for phrase in phrases if re.match(r"1[06][5-8]0", phrase)}
    for phrase in sorted(phrases, key=lambda phrase: (-len(phrase), phrase)):
        for row in GENERATIONS:
            if row.models and re.fullmatch(f"(?:{row.models.replace(' ', '|')})(?:ti|super|[scdgmx]|xm)?", phrase):
                return row.capability
    return None


def has_code_for(capability: str, machine_code: set[Numbers], ptx: set[Numbers]) -> bool:
    """Machine code runs on later minors of its major; the driver compiles PTX for any later GPU."""
    gpu = numbers(capability)
    return any(code[0] == gpu[0] and code <= gpu for code in machine_code) or any(code <= gpu for code in ptx)
