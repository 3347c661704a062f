"""Fetch pinned wheels into a folder, several at a time.

Large ones are left to pip, which can resume a download and keeps a cache. For the many small ones, starting pip would
take longer than the download.
"""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
import re
import shutil
import tempfile
from typing import Callable, Sequence

from jaxfix.base import logins
from jaxfix.model import names
from jaxfix.model.errors import JaxfixError
from jaxfix.model.links import link_to
from jaxfix.model.options import InstallerName
from jaxfix.model.wheels import PinnedPackage
from jaxfix.pip import arguments, sdists
from jaxfix.pip.failures import FetchFailed, Operation, ToolFailed, unusable_wheel
from jaxfix.pip.runner import Pip
from jaxfix.system import process
from jaxfix.system.files import list_folder
from jaxfix.system.urls import local_path

_OWN_PROCESS = 100 * 10**6  # pip hands over nothing until its whole job is done, so large wheels go alone
_SMALL = 10 * 10**6
_WIDTH, _WIDTH_FOR_SMALL = 4, 12
_RETRYING = re.compile(r"\s*WARNING: ((?:Retrying|Attempting to resume|Connection).{0,180})")

Save = Callable[[str, str], None]  # downloads a URL to a path, or raises a JaxfixError


def fetch(
    packages: Sequence[PinnedPackage],
    folder: str,
    pip: Pip,
    save: Save | None = None,
    foreign_flags: Sequence[str] = (),
    borrow: bool = True,
) -> dict[str, str]:
    """Each package's wheel, by name. With `borrow`, a wheel on disk gets a symbolic link, not a copy."""
    found = {}
    for package in packages:
        path = _from_disk(package, folder, borrow) or _fetched_while_planning(package, folder, pip)
        path = path or _left_by_earlier_run(package, folder)
        if path:
            found[package.name] = path
    missing = [package for package in packages if package.name not in found]
    if missing:
        found.update(_download_all(missing, folder, pip, save, foreign_flags))
    return found


def digest(path: str, algorithm: str = "sha256") -> str:
    """A file's hash, as pip writes it: ALGORITHM:DIGITS."""
    state = hashlib.new(algorithm)
    with open(path, "rb") as file:
        for block in iter(lambda: file.read(2**20), b""):
            state.update(block)
    return f"{algorithm}:{state.hexdigest()}"


def _matches(path: str, hashes: Sequence[str]) -> bool:
    algorithms = {value.partition(":")[0] for value in hashes}
    return not hashes or any(digest(path, algorithm) in hashes for algorithm in algorithms)


def _left_by_earlier_run(package: PinnedPackage, folder: str) -> str | None:
    """With no hash, it may be another index's file. A +cuda wheel is too large to fetch again on that suspicion."""
    if package.digests or names.has_cuda_tag(package.version):
        return _found_in(folder, package)
    return None


def _found_in(folder: str, package: PinnedPackage) -> str | None:
    path = os.path.join(folder, package.file.filename)
    if path.endswith(".whl") and os.path.isfile(path) and _matches(path, package.digests):
        return path
    return None


def _fetched_while_planning(package: PinnedPackage, folder: str, pip: Pip) -> str | None:
    source = _found_in(pip.downloads, package)
    if source is None:
        return None
    return _placed(os.path.realpath(source), os.path.join(folder, package.file.filename), borrow=False)


def _from_disk(package: PinnedPackage, folder: str, borrow: bool) -> str | None:
    source = local_path(package.url or "")
    if not source or not source.endswith(".whl"):
        return None
    if not os.path.isfile(source):
        raise unusable_wheel(package, f"{source} is missing.")
    if not _matches(source, package.digests):
        raise unusable_wheel(package, f"{source} does not have the required hash.")
    return _placed(source, os.path.join(folder, package.file.filename), borrow)


def _placed(source: str, path: str, borrow: bool) -> str:
    if os.path.exists(path) and os.path.samefile(source, path):
        return path
    with contextlib.suppress(FileNotFoundError):
        os.unlink(path)
    try:
        if borrow:
            os.symlink(source, path)
        else:
            os.link(source, path)
    except OSError:
        shutil.copyfile(source, path + ".part")
        os.replace(path + ".part", path)
    return path


def _batches(packages: Sequence[PinnedPackage]) -> list[list[PinnedPackage]]:
    """One list for each pip process, the largest wheels first."""
    batches: dict[object, list[PinnedPackage]] = {}
    for package in sorted(packages, key=lambda package: -package.size):
        if package.size > _OWN_PROCESS or (package.file.url and not package.size):
            batches[package.name] = [package]
        else:  # building and hash checking are modes of the whole process
            batches.setdefault((package.must_be_built, bool(package.hashes)), []).append(package)
    return list(batches.values())


def _download_all(
    packages: Sequence[PinnedPackage], folder: str, pip: Pip, save: Save | None, flags: Sequence[str]
) -> dict[str, str]:
    found: dict[str, str] = {}
    sizes: list[int] = []
    total = sum(package.size for package in packages)
    partial = tempfile.mkdtemp(prefix=".partial-", dir=folder)

    def download(batch: list[PinnedPackage]) -> None:
        job = tempfile.mkdtemp(dir=partial)
        wheels = _download(batch, job, folder, pip, flags)
        shutil.rmtree(job, ignore_errors=True)
        found.update(wheels)
        sizes.extend(map(os.path.getsize, wheels.values()))

    def download_small(package: PinnedPackage) -> None:
        assert save and package.url
        path = os.path.join(partial, package.file.filename)
        try:
            save(package.url, path)
        except JaxfixError as error:
            raise FetchFailed(error, [package]) from None
        if not _matches(path, package.digests):
            raise unusable_wheel(package, f"{package.file.filename} does not have the required hash.")
        sizes.append(os.path.getsize(path))
        found[package.name] = shutil.move(path, os.path.join(folder, package.file.filename))

    def show_progress() -> None:
        pip.progress.transfer(sum(sizes) + _bytes_in(partial), total)

    try:
        small = [each for each in packages if save and each.url and each.file.is_wheel and _is_small(each)]
        jobs: tuple[Callable[[], object], ...] = (
            lambda: process.in_parallel(download, _batches([each for each in packages if each not in small]), _WIDTH),
            lambda: process.in_parallel(download_small, small, _WIDTH_FOR_SMALL),
        )
        process.in_parallel(lambda job: job(), jobs, tick=show_progress)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        pip.progress.transfer(sum(sizes), total, finished=True)
    return found


def _is_small(package: PinnedPackage) -> bool:
    """Where the index gives no sizes, one of pure Python is taken to be."""
    if package.size:
        return package.size <= _SMALL
    return package.file.filename.endswith("-any.whl")


def _bytes_in(partial: str) -> int:
    """pip downloads into its temporary folder, which shows progress with any version of pip."""
    total = 0
    for path in glob.glob(os.path.join(glob.escape(partial), "*", "pip-*", "*.whl")):
        with contextlib.suppress(OSError):
            total += os.path.getsize(path)
    return total


def _download(batch: list[PinnedPackage], job: str, folder: str, pip: Pip, flags: Sequence[str]) -> dict[str, str]:
    out = os.path.join(job, "out")
    variables: dict[str, str | None] = {"TMPDIR": job}
    lines = list(map(arguments.requirement_line, batch))
    if batch[0].must_be_built:
        operation, words = Operation.BUILD, ["wheel", "--wheel-dir", out, *pip.options.build_flags]
        lines = [line + sdists.options_for(each.name, each.version, pip) for line, each in zip(lines, batch)]
        variables.update(pip.for_builds())
        if any(package.name == "jax" for package in batch):  # the index may give jax no date
            variables["PIP_UPLOADED_PRIOR_TO"] = None
        if flags:  # the wheel is for another Python than the one that builds it
            words.append("--ignore-requires-python")
    else:
        operation, words = Operation.FETCH, ["download", "--dest", out, "--only-binary=:all:", *flags]
        words.append("--ignore-requires-python")  # the planner has judged that
    listing = arguments.requirements_file(lines, pip.scratch)

    def relay(line: str) -> None:
        retrying = _RETRYING.match(logins.hidden(line))
        if retrying:
            pip.progress.warn(retrying[1])
        else:
            pip.progress.detail(line)

    done = pip.run([*words, "--no-deps", "-r", listing], variables, relay)
    wheels = {package.name: name for package in batch for name in list_folder(out) if _is_wheel_of(package, name)}
    if done.code != 0 or len(wheels) < len(batch):
        what = ", ".join(package.name for package in batch)
        raise FetchFailed(ToolFailed(InstallerName.PIP, operation, what, done), batch)
    for filename in wheels.values():
        os.replace(os.path.join(out, filename), os.path.join(folder, filename))
    return {name: os.path.join(folder, filename) for name, filename in wheels.items()}


def _is_wheel_of(package: PinnedPackage, filename: str) -> bool:
    link = link_to(filename)
    if link is None or not link.is_wheel:
        return False
    return link.name == package.name and names.version(link.version) == names.version(package.version)
