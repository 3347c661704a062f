"""Read a GPU as a person names it on the command line."""

from __future__ import annotations

import re

from jaxfix.base.text import listed
from jaxfix.model.errors import BadInput
from jaxfix.rules import amd_gpus, gpus
from jaxfix.rules.gpus import FAMILIES, capability_of

_EXAMPLES = (*gpus.EXAMPLES, *amd_gpus.EXAMPLES)


def parse_gpu(typed: str) -> str:
    """What a `--gpu` value means: a capability such as 8.6, or for an AMD GPU a name such as gfx942."""
    text = typed.strip().lower()
    match = re.fullmatch(r"(?:sm|cc|compute)?[ _-]?([1-9][0-9]?)\.?([0-9])[af]?", text)
    if match and int(match[1]) >= 2:  # a bare "12" is likelier a CUDA version than capability 1.2
        return f"{match[1]}.{match[2]}"
    found = amd_gpus.gfx_of(text) if amd_gpus.is_amds(text) else FAMILIES.get(text) or capability_of(text)
    if found:
        return found
    import difflib

    near = [name for name in _EXAMPLES if text and all(word in name for word in text.split())][:3]
    near = near or difflib.get_close_matches(text, _EXAMPLES, n=3, cutoff=0.5) or ["a100", "rtx 4090"]
    raise BadInput(
        f"jaxfix does not know a GPU named {typed!r}.",
        f"Did you mean {listed(near, 'or')}? A compute capability works too, such as --gpu 8.6; "
        "`nvidia-smi --query-gpu=compute_cap --format=csv` prints it. For an AMD GPU, give the gfx name that "
        "`rocminfo` prints.",
    )
