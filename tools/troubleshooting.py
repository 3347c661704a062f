"""Write docs/troubleshooting.md from the causes and messages that `jaxfix doctor` knows."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

from jaxfix.doctor.log_templates import example
from jaxfix.doctor.messages import RULES
from jaxfix.doctor.messages.rule import Rule
from jaxfix.rules.causes import CAUSES, Cause

PAGE = Path(__file__).resolve().parent.parent / "docs" / "troubleshooting.md"

_INTRODUCTION = """\
# Troubleshooting

<!-- Written by tools/troubleshooting.py from jaxfix/rules/causes.py and jaxfix/doctor/messages/. Edit those. -->

This page lists JAX's error messages, with the cause and the remedy of each. Search it for the first error in your
log, or let jaxfix do that:

    jaxfix doctor                  # examine this machine
    jaxfix doctor --log job.out    # explain a log from any machine; - is standard input

Each message is listed under its commonest cause, and some have several. "a CUDA-enabled jaxlib is not installed" also
follows any failure of an installed plugin. "DNN library initialization failed" also follows full GPU memory.

The remedies assume an NVIDIA GPU. For AMD GPUs and TPUs, see [non-nvidia-accelerator](#non-nvidia-accelerator), or run
`jaxfix doctor --log`, which fits the remedy to the log. The headings are the `cause` values in `--json` output.
"""


def render() -> str:
    return "\n".join([_INTRODUCTION, *map(_section, CAUSES)])


def _section(cause: Cause) -> str:
    explanation = CAUSES[cause]
    rules = [rule for rule in RULES if rule.cause == cause]
    paragraphs = [f"## {cause}", explanation.summary]
    if cause is Cause.NON_NVIDIA_ACCELERATOR:  # one cause stands for many faults, so each shows its own remedy
        paragraphs.append(explanation.remedy)
        for summary, remedy in dict.fromkeys((rule.summary, rule.remedy) for rule in rules):
            paragraphs += [f"**{summary}**", _listing(rule for rule in rules if rule.summary == summary), remedy]
    elif rules:
        paragraphs += [_listing(rules), explanation.remedy]
    else:
        paragraphs.append(explanation.remedy)
    return "\n\n".join(paragraphs) + "\n"


def _listing(rules: Iterable[Rule]) -> str:
    return "\n".join(["```text", *_examples(rules), "```"])


def _examples(rules: Iterable[Rule]) -> list[str]:
    """Each message once, leaving out those that are part of another."""
    texts = [example(text) for rule in rules for text in rule.texts]
    whole = []
    for text in dict.fromkeys(texts):
        if not any(text in other for other in texts if other != text):
            whole.append(text)
    return whole


if __name__ == "__main__":
    PAGE.write_bytes(render().encode())
