"""Write docs/troubleshooting.md from the causes and messages that `jaxfix doctor` knows."""

from __future__ import annotations

from pathlib import Path

from jaxfix.doctor.log_templates import example
from jaxfix.doctor.messages import RULES
from jaxfix.rules.causes import CAUSES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "troubleshooting.md"

_INTRODUCTION = """\
# Troubleshooting

<!-- Written by tools/troubleshooting.py from jaxfix/causes.py and jaxfix/doctor/messages/. Edit those. -->

Search this page for your error, or let jaxfix read it:

    jaxfix doctor                  # examine this machine
    jaxfix doctor --log job.out    # explain a log from any machine; - is standard input

Each message is listed under its commonest cause. Some have several: "a CUDA-enabled jaxlib is not installed" also
follows any failure of an installed plugin, and "DNN library initialization failed" also follows full GPU memory.
Look up the first error in a log, not the last. The headings are the `cause` values in `--json` output.
"""


def render() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, CAUSES)])


def _section(slug: str) -> str:
    cause = CAUSES[slug]
    texts = dict.fromkeys(example(text) for rule in RULES if rule.cause == slug for text in rule.texts)
    whole = [text for text in texts if sum(text in other for other in texts) == 1]
    messages = "\n".join(["```text", *whole, "```", "", ""]) if whole else ""
    return f"## {slug}\n\n{cause.summary}\n\n{messages}{cause.remedy}\n"


if __name__ == "__main__":
    PAGE.write_bytes(render().encode())
