"""environment.yml: its `pip:` list, and conda's pins of the stack."""

from __future__ import annotations

import re

from jaxfix.base.text import excerpt, some_of
from jaxfix.model import names
from jaxfix.request.formats.contents import Contents, with_extras
from jaxfix.request.formats.documents import Malformed, Table

_MATCH_SPEC = r"(?:\S+::)?([\w.-]+)(?:\[(.*)\])?\s*(.*)"
_VERSION_AND_BUILD = r"(.*?[\w*])(?:[= ]([\w*.+]+))?"
_SELECTORS = {"linux": ("sel(linux)", "sel(unix)"), "macos": ("sel(osx)", "sel(unix)"), "windows": ("sel(win)",)}


def read(document: Table, contents: Contents) -> None:
    if "dependencies" not in document:
        raise Malformed("it holds no `dependencies:`", "Give -r a conda environment file.")
    specs: list[str] = []
    for item in document.items("dependencies", str, dict):
        if isinstance(item, Table):
            contents.pip_lines += item.texts("pip")
            specs += (item.text(key) for key in _SELECTORS.get(contents.platform.os, ()) if key in item)
        else:
            specs.append(item)
    # A channel's address may hold a token.
    left = [re.split("::|/", spec)[-1] for spec in specs if not _take(spec, contents)]
    if left:
        contents.note(f"also lists {some_of(left, 12)}. These are left to conda.")


def _take(text: str, contents: Contents) -> bool:
    """Whether it is one that jaxfix has dealt with."""
    match = re.fullmatch(_MATCH_SPEC, text.strip())
    if not match:
        raise Malformed(f"{excerpt(re.split('::|/', text)[-1])!r} is not a conda requirement")
    name, brackets = names.normalise(match[1]), match[2] or ""
    if name not in ("python", "pip", "jax", "jaxlib", *names.NUMERIC):
        return False
    version, build = _version_and_build(match[3], brackets)
    alternatives = [",".join(filter(None, map(_clause, each.split(",")))) for each in version.split("|")]
    if name == "python":  # the same wheels serve every patch release
        contents.check_python(*(re.sub(r"^(==\d+\.\d+)(\.[\d.*]+)?$", r"\1.*", each) for each in alternatives))
    elif name != "pip" and not _is_pinned_for_pip(name, contents):
        extras = re.findall(r"[\w-]+", brackets) if "=" not in brackets else ()  # pip's notation, in conda's list
        contents.add_one_of(with_extras(name, extras), alternatives)
        if name == "jaxlib" and "cuda" in build:
            contents.add("jax[cuda]")
    return True


def _is_pinned_for_pip(name: str, contents: Contents) -> bool:
    """conda runs pip last, so such a pin wins."""
    wanted = filter(None, map(names.requirement, contents.pip_lines))
    return any(names.normalise(each.name) == name and each.specifier for each in wanted)


def _version_and_build(text: str, brackets: str) -> tuple[str, str]:
    fields = {
        key: quoted or bare for key, quoted, bare in re.findall(r"""(\w+)=(?:["'](.*?)["']|([^,\s]+))""", brackets)
    }
    text = re.sub(r"\s*([,|])\s*|(?<=[<>=])\s+", r"\1", text)
    match = re.fullmatch(_VERSION_AND_BUILD, text)
    version, build = match.groups("") if match else (text, "")
    if build and version.startswith("=") and not version.startswith("=="):  # with a build, it is exact
        version = f"={version}"
    return fields.get("version", version), fields.get("build", build)


def _clause(text: str) -> str:
    """For conda, numpy=1.24 and numpy 1.24* mean any 1.24."""
    version = text.lstrip("<>=!~")
    operator, series = text[: len(text) - len(version)], version.rstrip(".*")
    if not series:
        return ""
    if operator == "=" or (operator in ("", "==", "!=") and version != series):
        return f"{'!=' if operator == '!=' else '=='}{series}.*"
    return f"{operator or '=='}{series}"
