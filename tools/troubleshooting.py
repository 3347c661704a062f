"""Write docs/troubleshooting.md from jaxfix/rules/diagnoses.toml."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

from jaxfix.doctor.log.explain import explain_text
from jaxfix.doctor.log.rules import rule_of
from jaxfix.doctor.log.templates import example
from jaxfix.rules import diagnoses
from jaxfix.rules.causes import Cause, explanations

PAGE = Path(__file__).resolve().parent.parent / "docs" / "troubleshooting.md"

_INTRODUCTION = """\
# Troubleshooting

<!-- Written by tools/troubleshooting.py from jaxfix/rules/diagnoses.toml. Edit that. -->

This page lists JAX's error messages, with the cause and the remedy of each. Search it for the first error in your
log, or [let jaxfix read the log](commands.md#explaining-a-log):

    jaxfix doctor                  # examine this machine
    jaxfix doctor --log job.out    # explain a log from any machine; - is standard input

Each message is listed under its commonest cause, and some have several. "a CUDA-enabled jaxlib is not installed" also
follows any failure of an installed plugin. "DNN library initialization failed" also follows full GPU memory.

The remedies assume an NVIDIA GPU. For AMD GPUs and TPUs, see [non-nvidia-accelerator](#non-nvidia-accelerator). The
headings below the first two are the `cause` values in `--json` output.
"""
_MECHANISMS = {
    "lack": (
        "A name, a module or an argument is missing",
        "The code that asks and the package that should answer come from different times. doctor names both, whatever\n"
        "the name is, and gives the versions that fit. If it is missing inside one package, restart Python first.",
    ),
    "load": (
        "A shared library or a symbol does not load",
        "doctor names the library, what wanted it and who supplies it, whatever the library is. Where a wrong copy\n"
        "loaded, it says where that came from.",
    ),
}


def render() -> str:
    return "\n".join([_INTRODUCTION, *map(_mechanism, _MECHANISMS), *map(_section, explanations())])


def _mechanism(table: str) -> str:
    title, text = _MECHANISMS[table]
    examples = [row["example"] for row in diagnoses.document()[table]]
    paragraphs = [f"## {title}", text, _listing(examples)]
    if table == "load":
        findings = (explain_text(f"ImportError: {line}")[0] for line in examples)
        rows = (f"| {found.summary} | {found.remedy} |" for found in findings)
        paragraphs += ["For those lines, in turn, it says:", "\n".join(["| Cause | Remedy |", "| --- | --- |", *rows])]
    return "\n\n".join(paragraphs) + "\n"


def _section(cause: Cause) -> str:
    """The messages that share a remedy stand together, and those with the cause's own come first."""
    usual = explanations()[cause]
    groups: dict[str, list[str]] = {usual.remedy: []}
    for row in diagnoses.document()["message"]:
        rule = rule_of(row)
        if rule.cause is cause:
            groups.setdefault((rule.advice or usual.advice).remedy(), []).extend(map(example, row["texts"]))
    paragraphs = [f"## {cause}", usual.summary]
    for remedy, examples in groups.items():
        paragraphs += [_listing(examples), remedy] if examples else [remedy]
    return "\n\n".join(paragraphs) + "\n"


def _listing(texts: Iterable[str]) -> str:
    """Each message once, leaving out those that are part of another."""
    texts = list(dict.fromkeys(texts))
    whole = (text for text in texts if not any(text in other for other in texts if other != text))
    return "\n".join(["```text", *whole, "```"])


if __name__ == "__main__":
    PAGE.write_bytes(render().encode())
