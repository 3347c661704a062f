"""Write docs/troubleshooting.md from the causes and messages that `jaxfix doctor` knows."""

from __future__ import annotations

from pathlib import Path

from jaxfix.doctor.log_templates import example
from jaxfix.doctor.messages import RULES
from jaxfix.rules.causes import CAUSES, Cause

PAGE = Path(__file__).resolve().parent.parent / "docs" / "troubleshooting.md"

_INTRODUCTION = """\
# Troubleshooting

<!-- Written by tools/troubleshooting.py from jaxfix/rules/causes.py and jaxfix/doctor/messages/. Edit those. -->

Search this page for your error, or let jaxfix read it:

    jaxfix doctor                  # examine this machine
    jaxfix doctor --log job.out    # explain a log from any machine; - is standard input

Each message is listed under its commonest cause. Some have several: "a CUDA-enabled jaxlib is not installed" also
follows any failure of an installed plugin, and "DNN library initialization failed" also follows full GPU memory.
Look up the first error in a log, not the last. The headings are the `cause` values in `--json` output.
"""


def render() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, CAUSES)])


def _section(cause: Cause) -> str:
    explanation = CAUSES[cause]
    paragraphs = [f"## {cause}", explanation.summary]
    examples = _examples(cause)
    if examples:
        paragraphs.append("\n".join(["```text", *examples, "```"]))
    paragraphs.append(explanation.remedy)
    return "\n\n".join(paragraphs) + "\n"


def _examples(cause: Cause) -> list[str]:
    """Each message of a cause once, leaving out those that are part of another."""
    texts: list[str] = []
    for rule in RULES:
        if rule.cause == cause:
            texts += map(example, rule.texts)
    whole = []
    for text in dict.fromkeys(texts):
        if not any(text in other for other in texts if other != text):
            whole.append(text)
    return whole


if __name__ == "__main__":
    PAGE.write_bytes(render().encode())
