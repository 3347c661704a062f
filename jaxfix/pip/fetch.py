"""Have pip fetch pinned wheels into a folder, several at a time."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
import re
import shutil
import tempfile
from typing import NamedTuple, Sequence
from urllib.parse import quote

from jaxfix.index import pages
from jaxfix.index.model import File
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.progress import Progress
from jaxfix.pip.runner import Pip, failure
from jaxfix.request.settings import local_path
from jaxfix.system import process
from jaxfix.system.files import list_folder

_OWN_PROCESS = 100 * 10**6  # pip hands over nothing until its whole job is done, so large wheels go alone
_WIDTH = 4


class Parcel(NamedTuple):
    name: str
    version: str
    file: File = File("")
    hashes: tuple[str, ...] = ()  # the user's
    build: bool = False  # pip may have to build it
    page: str | None = None  # the page or folder that links to its file, if that is not on an index

    @property
    def pin(self) -> str:
        # `==X` would also match X+cuda….
        return f"{self.name}==={self.version}"

    @property
    def digests(self) -> tuple[str, ...]:
        return self.hashes or ((f"sha256:{self.file.sha256}",) if self.file.sha256 else ())

    @property
    def size(self) -> int:
        return self.file.size or (200 * 10**6 if "+cuda" in self.version else 0)


class FetchFailed(JaxfixError):
    def __init__(self, error: JaxfixError, parcels: Sequence[Parcel]) -> None:
        super().__init__(error.cause, error.message, error.remedy)
        self.parcels = parcels


def digest(path: str, algorithm: str = "sha256") -> str:
    state = hashlib.new(algorithm)
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(2**20), b""):
            state.update(block)
    return state.hexdigest()


def _matches(path: str, hashes: Sequence[str]) -> bool:
    return not hashes or any(f"{kind}:{digest(path, kind)}" in hashes for kind in {h.partition(":")[0] for h in hashes})


def _is_for(parcel: Parcel, filename: str) -> bool:
    link = pages.link_to(filename)
    same = link and (link.name, names.version(link.version)) == (parcel.name, names.version(parcel.version))
    return bool(same) and filename.endswith(".whl")


def arrived(parcel: Parcel, folder: str) -> str | None:
    """The wheel that an earlier run left, if it is the right one."""
    filename = parcel.file.filename
    path = os.path.join(folder, filename)
    return path if filename.endswith(".whl") and os.path.isfile(path) and _matches(path, parcel.digests) else None


def fetch(
    parcels: Sequence[Parcel], folder: str, pip: Pip, progress: Progress, flags: Sequence[str] = (), borrow: bool = True
) -> dict[str, str]:
    """Each parcel's wheel, by name. With `borrow`, a wheel on disk is linked, not copied."""
    found = {}
    for parcel in parcels:
        path = _from_disk(parcel, folder, borrow) or arrived(parcel, folder)
        if path:
            found[parcel.name] = path
    todo = sorted((parcel for parcel in parcels if parcel.name not in found), key=lambda parcel: -parcel.size)
    batches: dict[object, list[Parcel]] = {}
    for parcel in todo:
        alone = parcel.size > _OWN_PROCESS or parcel.file.url
        batches.setdefault(parcel.name if alone else (parcel.build, bool(parcel.hashes)), []).append(parcel)
    total = sum(parcel.size for parcel in todo)
    done: list[int] = []
    work = tempfile.mkdtemp(prefix=".partial-", dir=folder)

    def download(batch: list[Parcel]) -> None:
        job = tempfile.mkdtemp(dir=work)
        found.update(_download(batch, job, folder, pip, progress, flags))
        shutil.rmtree(job, ignore_errors=True)
        done.append(sum(os.path.getsize(found[parcel.name]) for parcel in batch))

    try:
        process.in_parallel(
            download, batches.values(), _WIDTH, lambda: progress.transfer(sum(done) + _bytes_in(work), total)
        )
    finally:
        shutil.rmtree(work, ignore_errors=True)
        if todo:
            progress.transfer(sum(done), total, finished=True)
    return found


def _from_disk(parcel: Parcel, folder: str, borrow: bool) -> str | None:
    source = local_path(parcel.file.url or "")
    if not source or not source.endswith(".whl"):
        return None
    if not os.path.isfile(source) or not _matches(source, parcel.digests):
        problem = "does not have the required hash" if os.path.isfile(source) else "is missing"
        raise FetchFailed(JaxfixError("download-failed", f"{source} {problem}.", "Fetch it again."), [parcel])
    path = os.path.join(folder, parcel.file.filename)
    if os.path.exists(path) and os.path.samefile(source, path):
        return path
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    try:
        (os.symlink if borrow else os.link)(source, path)
    except OSError:
        shutil.copyfile(source, path + ".part")
        os.replace(path + ".part", path)
    return path


def _bytes_in(work: str) -> int:
    """pip downloads into its temporary folder, which shows progress with any version of pip."""
    total = 0
    for path in glob.glob(os.path.join(glob.escape(work), "*", "pip-*", "*.whl")):
        with contextlib.suppress(OSError):
            total += os.path.getsize(path)
    return total


def escaped(url: str) -> str:
    """A URL that brings no options or variables into a requirements file."""
    return re.sub(r"""[\s$;\\'"]""", lambda match: quote(match[0]), url)


def requirement_line(parcel: Parcel, by_url: bool = True) -> str:
    text = parcel.pin
    if by_url and parcel.file.url and re.match(r"https?://|file:", parcel.file.url):
        text = escaped(parcel.file.url)
        text += f"#sha256={parcel.file.sha256}" if parcel.file.sha256 else ""
    return " ".join([text, *(f"--hash={value}" for value in parcel.hashes)])


def _download(
    batch: list[Parcel], job: str, folder: str, pip: Pip, progress: Progress, flags: Sequence[str]
) -> dict[str, str]:
    out = os.path.join(job, "out")
    if batch[0].build:
        arguments = ["wheel", "--wheel-dir", out, *pip.build_flags(), *["--ignore-requires-python"] * bool(flags)]
    else:
        arguments = ["download", "--dest", out, "--only-binary=:all:", *flags]
    # The list may hold a password, so it goes in the private scratch folder, not beside the wheels.
    descriptor, listing = tempfile.mkstemp(".txt", dir=pip.scratch())
    with open(descriptor, "w", encoding="utf-8") as file:
        file.writelines(requirement_line(parcel) + "\n" for parcel in batch)

    def relay(line: str) -> None:
        retrying = re.match(r"\s*WARNING: (Retrying|Attempting to resume|Connection)", line)
        progress.warn(line.strip()[9:200]) if retrying else progress.detail(line)

    done = pip.run([*arguments, "--no-deps", "-r", listing], relay, TMPDIR=job)
    wheels = {parcel.name: name for parcel in batch for name in list_folder(out) if _is_for(parcel, name)}
    if done.code != 0 or len(wheels) < len(batch):
        raise FetchFailed(failure("pip", f"fetch {', '.join(parcel.name for parcel in batch)}", done), batch)
    for filename in wheels.values():
        os.replace(os.path.join(out, filename), os.path.join(folder, filename))
    return {name: os.path.join(folder, filename) for name, filename in wheels.items()}
