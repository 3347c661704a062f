"""The error messages that jaxfix knows, as data. `log_templates` describes how the texts are written."""

from __future__ import annotations

from jaxfix.doctor.messages import (
    clues,
    compiler,
    driver,
    harmless,
    installers,
    libraries,
    packages,
    platforms,
    plugins,
    rocm,
    tpu,
)

RULES = (
    *packages.RULES,
    *plugins.RULES,
    *installers.RULES,
    *libraries.RULES,
    *compiler.RULES,
    *driver.RULES,
    *platforms.RULES,
    *rocm.RULES,
    *tpu.RULES,
    *harmless.RULES,
)
CLUE_RULES = clues.RULES
