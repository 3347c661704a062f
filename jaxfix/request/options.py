"""Every option jaxfix accepts, its own and pip's, and the parser for them."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple, Sequence

from jaxfix.base.text import listed
from jaxfix.model.errors import BadInput

# What jaxfix does with an option. docs/pip-options.md is generated from this table.
OWN = "own"
READ = "read"  # jaxfix acts on it, as pip would
NETWORK = "network"  # given to every pip that jaxfix runs
BUILD = "build"  # given to the pip that resolves and builds packages outside the stack
IGNORED = "ignored"
REFUSED = "refused"


class Option(NamedTuple):
    name: str
    takes_value: bool
    handling: str
    short: str = ""
    repeats: bool = False


def _options(handling: str, spec: str) -> list[Option]:
    """Words such as `f:find-links=*`: a short form, the name, `=` for a value and `*` if it repeats."""
    found = re.findall(r"(?:(\w):)?([\w-]+)(=?)(\*?)", spec)
    return [Option(name, bool(value), handling, short, bool(many)) for short, name, value, many in found]


PIP_OPTIONS = (
    *_options(READ, "r:requirement=* c:constraint=* e:editable=* U:upgrade upgrade-strategy= force-reinstall"),
    *_options(READ, "I:ignore-installed no-deps pre user no-user dry-run compile no-compile"),
    *_options(READ, "require-hashes no-require-hashes no-warn-conflicts"),
    *_options(READ, "break-system-packages require-virtualenv isolated q:quiet* v:verbose* no-color progress-bar="),
    *_options(NETWORK, "i:index-url= extra-index-url=* no-index f:find-links=* trusted-host=* proxy= cert="),
    *_options(NETWORK, "client-cert= retries= resume-retries= timeout= cache-dir= no-cache-dir keyring-provider="),
    *_options(NETWORK, "no-input exists-action=* log= use-feature=* debug no-proxy-env refresh-package=*"),
    *_options(BUILD, "prefer-binary no-binary=* only-binary=* no-build-isolation use-pep517 no-use-pep517 src="),
    *_options(BUILD, "check-build-dependencies C:config-settings=* global-option=* build-constraint=* no-clean"),
    *_options(BUILD, "ignore-requires-python group=* requirements-from-script=* all-releases=* only-final=*"),
    *_options(BUILD, "uploaded-prior-to= only-deps"),
    *_options(IGNORED, "disable-pip-version-check no-python-version-warning no-warn-script-location"),
    *_options(IGNORED, "root-user-action= use-deprecated=*"),
    *_options(REFUSED, "t:target= prefix= root= platform=* implementation= abi=* report="),
)
_ELSEWHERE = "It could not see what is there, undo the change or test it. Make a venv there and give it to --python."
_FOREIGN = "Describe the other machine with --machine FILE and --python-version, on plan, requirements or download."
INSTEAD = {
    **dict.fromkeys(("target", "prefix", "root"), _ELSEWHERE),
    **dict.fromkeys(("platform", "implementation", "abi"), _FOREIGN),
    "report": "Use --json.",
}
OWN_OPTIONS = (
    *_options(OWN, "python= python-version= machine=* cuda= driver= gpu=* cpu libs= legacy-index= allow=* offline"),
    *_options(OWN, "installer= require-gpu no-verify keep json h:help"),
)
COMMAND_OPTIONS = {
    "requirements": _options(OWN, "o:output= generate-hashes format= check"),
    "download": _options(OWN, "d:dest="),
    "doctor": _options(OWN, "log= here"),
    "run": _options(OWN, "print"),
}
ALIASES = {
    "default-timeout": "timeout", "no-dependencies": "no-deps", "pypi-url": "index-url", "require-venv":
    "require-virtualenv", "log-file": "log", "local-log": "log", "source": "src", "output-file": "output",
}  # fmt: skip
HASH = Option("hash", True, READ, repeats=True)

_PASTED = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\u00a0": " ", "\u200b": None,
                         "［": "[", "］": "]", "＝": "=", "，": ","})  # fmt: skip


def unpaste(word: str) -> str:
    """Undo what a blog or a word processor does to a command: curly quotes and long dashes."""
    plain = word.translate(_PASTED)
    if plain != word:
        plain = plain.strip()
        if plain[:1] in "'\"" and plain[-1:] == plain[:1]:
            plain = plain[1:-1]
    dash = re.match(r"[–—−]-?([A-Za-z][\w-]*)", plain)
    return ("-" if len(dash[1]) == 1 else "--") + plain[dash.start(1) :] if dash else plain


def parse(words: Sequence[str], options: Iterable[Option]) -> tuple[dict[str, list[str]], list[str]]:
    """Each option's values ("1" for a flag), and the other words. Abbreviations work as they do in pip."""
    known = {option.name: option for option in options}
    short = {option.short: option for option in known.values() if option.short}
    values: dict[str, list[str]] = {}
    rest: list[str] = []
    queue = list(reversed(words))
    while queue:
        typed = queue.pop()
        word = unpaste(typed)
        if word == "--":
            rest += reversed(queue)
            break
        if not word.startswith("-") or word == "-":
            rest.append(typed)
            continue
        if word.startswith("--"):
            name, equals, attached = word[2:].partition("=")
            option, value = _lookup(name, known), attached if equals else None
            if equals and not option.takes_value:
                raise BadInput(f"--{option.name} takes no value.", f"Write --{option.name} alone.")
        else:
            option = short.get(word[1]) or _lookup(word[:2], known)
            value = word[2:] or None if option.takes_value else None
            if word[2:] and not option.takes_value:
                queue.append(f"-{word[2:]}")
        if option.takes_value and value is None:
            if not queue:
                raise BadInput(f"--{option.name} needs a value.", "Add --help to see an example.")
            value = unpaste(queue.pop())
        values.setdefault(option.name, []).append("1" if value is None else value)
    return values, rest


def _lookup(typed: str, known: dict[str, Option]) -> Option:
    name = typed.lower().replace("_", "-")
    name = ALIASES.get(name, name)
    if name in known:
        return known[name]
    starts = [option for option in known.values() if name and option.name.startswith(name)]
    # An abbreviation that works with pip must not be made ambiguous by ours.
    starts = [option for option in starts if option.handling != OWN] or starts
    if len(starts) == 1:
        return starts[0]
    import difflib

    near = [option.name for option in starts] or difflib.get_close_matches(name, known, n=2)
    raise BadInput(
        f"There is no option {typed if typed.startswith('-') else '--' + typed} here.",
        f"Did you mean {listed((f'--{name}' for name in near), 'or')}?" if near else "Add --help to see the options.",
    )
