"""Ask pip what it would install for the packages outside the stack."""

from __future__ import annotations

import json
import os
from typing import Any, Iterable, Sequence

from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import JaxfixError
from jaxfix.model.plan import PipChoice
from jaxfix.model.platforms import Platform
from jaxfix.model.request import Entry, split_extras
from jaxfix.pip import arguments
from jaxfix.pip.failures import Operation
from jaxfix.pip.runner import Pip
from jaxfix.rules.causes import Cause
from jaxfix.system.urls import as_url, local_path

_FIRST_WITH_REPORT = (22, 2)


def ask(
    pip: Pip, entries: Sequence[Entry], imagined: Platform | None, stand_in_jaxlibs: Sequence[str] = ()
) -> list[PipChoice]:
    """Resolve without installing: in pip's environment, or else in an empty one of the `imagined` platform.

    pip may count on the `stand_in_jaxlibs`, which are versions that only the legacy page has.
    """
    pip.program(oldest=_FIRST_WITH_REPORT)
    path = pip.scratch.path("report.json")
    words = ["install", "--dry-run", "--report", path, *pip.options.resolve_flags, *_destination(pip, imagined)]
    if not pip.options.has_src:
        words.append(f"--src={pip.scratch.path('src')}")
    if pip.options.require_hashes:  # every dependency is listed already
        words.append("--no-deps")
    elif stand_in_jaxlibs:
        folder = pip.scratch.path("stand-ins")
        _write_stand_ins(stand_in_jaxlibs, folder)
        words.append(f"--find-links={as_url(folder)}")
    words += arguments.for_entries(entries, pip.scratch)
    # Nothing is written, so PEP 668 has no say yet.
    pip.check(words, Operation.RESOLVE, "the requirements", {"PIP_BREAK_SYSTEM_PACKAGES": "1"})
    try:
        with open(path, encoding="utf-8") as file:
            return [_choice(item, entries) for item in json.load(file)["install"]]
    except (OSError, ValueError, KeyError) as error:
        raise JaxfixError(Cause.PIP_FAILED, f"pip's report is unreadable ({error!r}).", "Upgrade pip.") from None


def _destination(pip: Pip, imagined: Platform | None) -> list[str]:
    if imagined:
        flags = ["--ignore-installed", f"--target={pip.scratch.path('target')}"]
        if not pip.environment.platform.stands_for(imagined):
            flags += arguments.foreign_flags(imagined)
        return flags
    if pip.environment.user:
        return ["--user"]
    return []


def _write_stand_ins(versions: Iterable[str], folder: str) -> None:
    """Wheels with nothing but metadata. None is ever installed."""
    import zipfile  # at the top, it would slow every plan

    os.makedirs(folder, exist_ok=True)
    for version in versions:
        info = f"jaxlib-{version}.dist-info"
        with zipfile.ZipFile(os.path.join(folder, f"jaxlib-{version}-py3-none-any.whl"), "w") as wheel:
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: jaxlib\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")


def _choice(item: Any, entries: Sequence[Entry]) -> PipChoice:
    metadata, download = item["metadata"], item["download_info"]
    version = str(names.version(metadata["version"]))
    return PipChoice(
        Dist(names.normalise(metadata["name"]), version, tuple(metadata.get("requires_dist", ()))),
        requested=bool(item.get("requested")),
        extras=tuple(item.get("requested_extras", ())) or _typed_extras(download["url"], entries),
        place=_place(item),
        url=download["url"],
        sha256=download.get("archive_info", {}).get("hashes", {}).get("sha256"),
        origin=_origin(item),
    )


def _origin(item: Any) -> dict[str, object] | None:
    download: dict[str, Any] = item["download_info"]
    if item.get("is_direct") and not download.get("dir_info", {}).get("editable"):
        return download
    return None


def _place(item: Any) -> str | None:
    if not item.get("is_direct"):
        return None
    download = item["download_info"]
    place = str(download["url"])
    if "vcs_info" in download:
        place = f"{download['vcs_info']['vcs']}+{place}@{download['vcs_info']['commit_id']}"
    if "subdirectory" in download:
        place += f"#subdirectory={download['subdirectory']}"
    return place


def _typed_extras(url: str, entries: Sequence[Entry]) -> tuple[str, ...]:
    """The extras after a path, which the report of an older pip leaves out."""
    place = local_path(url)
    for entry in entries:
        path, extras = split_extras(entry.text)
        if extras and entry.requirement is None and place and os.path.realpath(path) == os.path.realpath(place):
            return tuple(extra.strip() for extra in extras[1:-1].split(","))
    return ()
