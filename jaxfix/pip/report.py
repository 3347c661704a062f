"""Ask pip what it would install for the packages outside the stack."""

from __future__ import annotations

import json
import os
from typing import Any, Iterable, NamedTuple, Sequence

from jaxfix.index.model import Release
from jaxfix.model import names
from jaxfix.model.environment import Dist
from jaxfix.model.errors import JaxfixError
from jaxfix.model.platforms import Platform
from jaxfix.model.progress import Progress
from jaxfix.pip.runner import Pip
from jaxfix.request.entries import Entry
from jaxfix.request.settings import local_path


class Item(NamedTuple):
    dist: Dist
    requested: bool
    extras: tuple[str, ...]
    direct: str | None  # its place, if it does not come from an index
    url: str
    hashes: tuple[str, ...]


def as_arguments(entries: Iterable[Entry], folder: str) -> list[str]:
    """Entries as pip's arguments. Lines from files go back into files, where their options and variables work."""
    import tempfile  # these two imports would slow every plan

    words: list[str] = []
    lines: dict[bool, list[str]] = {False: [], True: []}
    for entry in entries:
        if entry.line or entry.constraint:
            lines[entry.constraint].append(entry.line or entry.text)
        else:
            words.append(f"--editable={entry.text}" if entry.editable else entry.text)
    for constraint, some in lines.items():
        if some:
            descriptor, path = tempfile.mkstemp(".txt", dir=folder)
            with open(descriptor, "w", encoding="utf-8-sig", errors="replace") as file:
                file.write("\n".join(some) + "\n")
            words += ["-c" if constraint else "-r", path]
    return words


def foreign_flags(platform: Platform) -> list[str]:
    """Make pip choose wheels for another machine or Python."""
    python = ".".join(map(str, platform.python))
    flags = ["--only-binary=:all:", "--implementation=cp", f"--python-version={python}", f"--abi={platform.abi}"]
    return flags + [f"--platform={tag}" for tag in platform.platform_tags()]


def write_stand_ins(releases: Iterable[Release], folder: str) -> None:
    """Metadata-only wheels, so that pip can count on a jaxlib that only the legacy page has. None is installed."""
    import zipfile

    os.makedirs(folder, exist_ok=True)
    for release in releases:
        stem = f"{release.name}-{release.version}"
        with zipfile.ZipFile(os.path.join(folder, f"{stem}-py3-none-any.whl"), "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {release.name}\nVersion: {release.version}\n"
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata)
            wheel.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")


def ask(pip: Pip, entries: Sequence[Entry], flags: Sequence[str], folder: str, progress: Progress) -> list[Item]:
    pip.ensure_report()
    path = os.path.join(folder, "report.json")
    passed_on = ["upgrade", "force-reinstall", "ignore-installed", "no-deps", "pre"]
    passed_on += ["require-hashes", "no-require-hashes"]
    arguments = ["install", "--dry-run", "--report", path, *pip.build_flags(resolving=True), *flags]
    arguments += [f"--{name}" for name in passed_on if name in pip.settings]
    arguments += ["--user"] * (pip.environment.user and not any(flag.startswith("--target") for flag in flags))
    arguments += [f"--upgrade-strategy={value}" for value in pip.settings.every("upgrade-strategy")[-1:]]
    # Nothing is written, so PEP 668 has no say yet.
    pip.check([*arguments, *as_arguments(entries, folder)], "resolve the requirements", progress.detail,
              PIP_BREAK_SYSTEM_PACKAGES="1")  # fmt: skip
    try:
        with open(path, encoding="utf-8") as file:
            return [_item(item, entries) for item in json.load(file)["install"]]
    except (OSError, ValueError, KeyError) as error:
        raise JaxfixError("pip-failed", f"pip's report is unreadable ({error!r}).", "Upgrade pip.") from None


def _typed_extras(url: str, entries: Sequence[Entry]) -> tuple[str, ...]:
    """The extras after a path, which the report of an older pip leaves out."""
    place = local_path(url)
    for entry in entries:
        path, _, extras = entry.text.rstrip("]").rpartition("[")
        if path and entry.requirement is None and place and os.path.realpath(path) == os.path.realpath(place):
            return tuple(extra.strip() for extra in extras.split(","))
    return ()


def _item(item: Any, entries: Sequence[Entry]) -> Item:
    metadata, download = item["metadata"], item["download_info"]
    version = str(names.version(metadata["version"]))
    dist = Dist(names.normalise(metadata["name"]), version, tuple(metadata.get("requires_dist", ())))
    place = download["url"]
    if "vcs_info" in download:
        place = f"{download['vcs_info']['vcs']}+{place}@{download['vcs_info']['commit_id']}"
    if "subdirectory" in download:
        place += f"#subdirectory={download['subdirectory']}"
    sha256 = download.get("archive_info", {}).get("hashes", {}).get("sha256")
    return Item(
        dist,
        bool(item.get("requested")),
        tuple(item.get("requested_extras", ())) or _typed_extras(download["url"], entries),
        place if item.get("is_direct") else None,
        download["url"],
        (f"sha256:{sha256}",) if sha256 else (),
    )
