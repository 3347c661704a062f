"""Ask uv what it would install for the packages outside the stack."""

from __future__ import annotations

import re
import tempfile
from typing import Sequence

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.options import InstallerName
from jaxfix.model.plan import PipChoice
from jaxfix.model.request import Entry
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip import report
from jaxfix.pip.arguments import requirements_file
from jaxfix.pip.failures import Operation, ToolFailed
from jaxfix.pip.runner import Pip
from jaxfix.pip.with_uv import UvInstaller
from jaxfix.system.urls import as_url

_ARRIVING = r"(?m)^ \+ (.*)$"
_PIN = r"([\w.-]+)==([\w.!+-]+)"
_NO_SOLUTION = "No solution found"


def ask(pip: Pip, entries: Sequence[Entry], stand_in_jaxlibs: Sequence[str]) -> list[PipChoice] | None:
    """None where the request needs pip: for paths, URLs, hashes, and options that uv would read differently."""
    wanted = [entry for entry in entries if not entry.constraint]
    flags = _flags(pip, wanted)
    if flags is None or pip.options.require_hashes or not all(map(_is_plain, entries)):
        return None
    if stand_in_jaxlibs:
        # uv takes its -f places from the command line or from the variable, and not from both.
        places = [*pip.options.sources.find_links, report.stand_ins(stand_in_jaxlibs, pip)]
        flags += (f"--find-links={as_url(place)}" for place in places)
    constraints = requirements_file((str(entry.requirement) for entry in entries if entry.constraint), pip.scratch)
    uv = UvInstaller(pip.environment, pip.options, pip.scratch, pip.progress)
    done = uv.dry_run([str(entry.requirement) for entry in wanted], "--constraint", constraints, *flags)
    if done.code != 0 and _NO_SOLUTION in done.out:
        raise ToolFailed(InstallerName.UV, Operation.RESOLVE, "the requirements", done)
    lines = re.findall(_ARRIVING, done.out)
    pins = [match for line in lines for match in [re.fullmatch(_PIN, line.strip())] if match]
    if done.code != 0 or len(pins) < len(lines):  # pip has clearer words for the rest, and can follow a URL
        return None
    chosen = [Dist(names.normalise(pin[1]), str(names.version(pin[2]))) for pin in pins]
    return [_choice(dist, wanted) for dist in _with_requirements(chosen, uv, pip)]


def _is_plain(entry: Entry) -> bool:
    return not entry.direct and " --" not in (entry.line or "")


def _flags(pip: Pip, wanted: Sequence[Entry]) -> list[str] | None:
    """pip's options for resolving, as uv spells them."""
    typed, flags = set(pip.options.resolve_flags), []
    if {"--upgrade", "--upgrade-strategy=eager"} <= typed:
        flags.append("--upgrade")
    elif "--upgrade" in typed:
        flags += (f"--upgrade-package={entry.name}" for entry in wanted)
    if "--pre" in typed:
        flags.append("--prerelease=allow")
    known = {"--upgrade", "--upgrade-strategy=eager", "--upgrade-strategy=only-if-needed", "--pre"}
    if typed - known or pip.options.has_groups or "PIP_UPLOADED_PRIOR_TO" in pip.options.variables:
        return None
    return flags


def _with_requirements(chosen: Sequence[Dist], uv: UvInstaller, pip: Pip) -> list[Dist]:
    """uv prints no metadata, so the wheels are fetched into its cache, where the install will want them."""
    others = [PinnedPackage(dist.name, dist.version) for dist in chosen if not names.in_stack(dist.name)]
    if not others:
        return list(chosen)
    staged = uv.stage(others, tempfile.mkdtemp(dir=pip.scratch.folder))
    return [staged.get(dist.name, dist)._replace(version=dist.version) for dist in chosen]


def _choice(dist: Dist, wanted: Sequence[Entry]) -> PipChoice:
    asked = [entry.requirement for entry in wanted if entry.name == dist.name and entry.requirement]
    extras = tuple(sorted({extra for requirement in asked for extra in requirement.extras}))
    return PipChoice(dist, requested=bool(asked), extras=extras, place=None, url="", sha256=None)
